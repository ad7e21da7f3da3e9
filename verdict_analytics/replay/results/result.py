"""The result of a replay, as users hold it."""

import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import polars as pl

from verdict_analytics.errors import unknown
from verdict_analytics.loaded.diff import ModelDiff, diff_models
from verdict_analytics.loaded.model import DecisionModel
from verdict_analytics.records.decision_names import DecisionField
from verdict_analytics.replay import edits
from verdict_analytics.replay.results import breakdown, notes, saved, state
from verdict_analytics.replay.results.tally import FLAGS
from verdict_analytics.replay.run.job import Job
from verdict_analytics.replay.run.judge import STATUSES
from verdict_analytics.store.locations import folder_to_write, locate
from verdict_analytics.store.session import Session
from verdict_analytics.store.source import Source

WAIVABLE = ("unreplayable", "depends_on_agent")

_ANY: Any = ...


class Replay:
    """How the traces came out on a candidate model. `Archive.replay` makes one."""

    def __init__(self, _state: state.State) -> None:
        self._state, self._tally = _state, _state.tally

    @property
    def model(self) -> DecisionModel:
        """The candidate."""
        return DecisionModel(self._state.job.candidate)

    @property
    def baseline(self) -> DecisionModel | None:
        return DecisionModel(self._state.job.baseline) if self._state.job.baseline else None

    def summary(self) -> dict[str, Any]:
        """The counts. The four statuses add up to `traces`; `agent_stale` and `depends_on_agent` are flags on top."""
        moves = self._state.scan("transitions").group_by("decision_id", "before", "after").agg(pl.col("traces").sum())
        values = (
            (pl.col(s).cast(pl.Float64, strict=False), pl.col(s).str.strip_suffix('"')) for s in ("before", "after")
        )
        frame = moves.sort("decision_id", *(key for keys in values for key in keys)).collect()
        before, after = (json.loads(f"[{frame[side].str.join(',').item()}]") for side in ("before", "after"))
        rows = zip(frame["decision_id"].to_list(), before, after, frame["traces"].to_list(), strict=True)
        evaluations = self.paths().group_by("path").agg(pl.col("evaluations").sum()).sort("path")
        return {
            **self._tally.statuses(),
            "transitions": [{"decision_id": name, "before": a, "after": b, "traces": n} for name, a, b, n in rows],
            "reasons": dict(sorted(self._tally.rows("reason"))),
            "evaluations": dict(evaluations.rows()),
            "model_id": next(iter(self._state.job.source.selection.model_ids or ())),
            "model_hash": self.model.hash,
            "baseline_hash": self.baseline and self.baseline.hash,
            "recorded_hashes": sorted(full for full, _, _ in self._tally.rows("version") if full),
            "notes": notes.warnings(self._state) + notes.remarks(self._state),
        }

    def share_at_risk(self, waive: str | Iterable[str] = ()) -> float:
        """The share of traces that are changed, failed, unreplayable or depend on an agent; 1 where there are none.

        `waive` takes "unreplayable" and "depends_on_agent". Waived unreplayable traces leave the total too.
        """
        waived = [waive] if isinstance(waive, str) else list(waive)
        for name in (name for name in waived if name not in WAIVABLE):
            raise unknown("waiver", name, WAIVABLE)
        rows = [row for row in self._tally.rows("status") if row[0] not in waived]
        safe = sum(
            n for status, _, depends, n in rows if status == "unchanged" and (not depends or WAIVABLE[1] in waived)
        )
        total = sum(row[-1] for row in rows)
        return float((total - safe) / total) if total else 1.0

    @cached_property
    def traces(self) -> pl.DataFrame:
        """A row per trace, in time order: its status, its outputs before and after as JSON, and the cause."""
        return self._state.scan("traces").sort("started_at", "trace_id").collect()

    @cached_property
    def decisions(self) -> pl.DataFrame:
        """A row per replayed trace and decision: the output, as JSON, and the matched rules, before and after."""
        return self._state.scan("decisions").sort("trace_id", maintain_order=True).collect()

    @property
    def outputs(self) -> list[str]:
        """The ids of the decisions that the entries return."""
        return list(dict.fromkeys(name for name, _, is_output, _, _ in self._tally.rows("decision") if is_output))

    def decision_summary(self) -> pl.DataFrame:
        """A row per decision: in how many traces its output changed, whether or not that reached the result."""
        keys = {"decision_id": pl.String, "decision_name": pl.String, "is_output": pl.Boolean}
        counts = self._tally.pivot("decision", keys, {"traces": "traces", "changed": "changed"})
        after = pl.col("after").filter(pl.col("after") != "null")
        is_number = after.cast(pl.Float64, strict=False).is_not_null()
        numeric = (
            self._state.count("decisions", ["decision_id", "after"])
            .group_by("decision_id")
            .agg(numeric=is_number.all() & is_number.any())
        )
        return (
            counts.group_by("decision_id", maintain_order=True)
            .agg(pl.col("decision_name").first(), pl.col("is_output").any(), pl.col("traces", "changed").sum())
            .join(numeric.collect(), on="decision_id", how="left", maintain_order="left")
            .select(*keys, "numeric", "traces", "changed")
        )

    def transitions(
        self,
        decision: str | None = None,
        *,
        by: str | Sequence[str] = (),
        weight: str | None = None,
        labels: object = None,
        unchanged: bool = False,
        bands: bool | str | Sequence[str] = False,
    ) -> pl.DataFrame:
        """How many traces went from each output to each other: of the entry's outputs, or of one decision.

        `by` and `weight` name an input ("Loan.amount"), a column of `labels`, a decision (its value before), "day",
        "week", "month" or a column of `traces`. `labels` is a frame or file with `trace_id` or `request_id`.
        """
        segments = _names(by)
        banded = (segments if bands else []) if isinstance(bands, bool) else _names(bands)
        return breakdown.transitions(self._state, self._field(decision), segments, weight, labels, unchanged, banded)

    def flips(self, decision: str | None = None, *, before: Any = _ANY, after: Any = _ANY) -> pl.DataFrame:
        """The changed and failed rows of `traces`; or those behind a decision's changes, or one of its transitions."""
        values = {side: value for side, value in (("before", before), ("after", after)) if value is not _ANY}
        return breakdown.flips(self._state, self._field(decision), values)

    def deltas(self, decision: str | None = None) -> pl.DataFrame:
        """After minus before, for each decision and each field of one that is a number on both sides."""
        field = self._field(decision)
        names = [field.decision_id] if field else dict.fromkeys(row[0] for row in self._tally.rows("decision"))
        rows = {name: self._state.scan("decisions", pl.col("changed").is_not_null(), [name]) for name in names}
        found = [frame for name in names for frame in breakdown.deltas(rows[name], name)]
        frame = pl.concat([pl.DataFrame(schema=breakdown.DELTAS), *found])
        if field and field.path:
            wanted = ".".join(field.path)
            if (frame := frame.filter((pl.col("field") + ".").str.starts_with(f"{wanted}."))).is_empty():
                breakdown.compared_rows(self._state, field, per_trace=False, unchanged=True)  # refuses an unknown field
        return frame

    def cases(self, *, flat: bool = False) -> pl.DataFrame:
        """The replayed traces as `Archive.cases` gives them, with the candidate's results and a `status`."""
        from verdict_analytics.replay.results.cases import replayed_cases

        return replayed_cases(self._state, flat=flat)

    def causes(self) -> pl.DataFrame:
        """Changed and failed traces, grouped by the first decision that differs on the way, and the edit there."""
        keys, status = ["decision_id", "edit", "rules_before", "rules_after", "other_causes"], pl.col("status")
        counts = {"traces": pl.len(), **{name: (status == name).sum() for name in ("changed", "failed")}}
        return (
            self._state.scan("traces", status.is_in(["changed", "failed"]))
            .rename({"cause": "decision_id"})
            .group_by(keys)
            .agg(**counts, depends_on_agent=pl.col("depends_on_agent").sum(), example=pl.col("trace_id").min())
            .cast(dict.fromkeys((*counts, "depends_on_agent"), pl.Int64))
            .sort("traces", "example", descending=[True, False])
            .collect()
        )

    def rule_hits(self) -> pl.DataFrame:
        """How often each rule matched before and after, in the replayed traces. Rules are paired across versions."""
        keys = {"decision_id": pl.String, "rule_id": pl.String, "position": pl.Int64, "conditions": pl.String}
        hits = self._tally.pivot("hits", keys | {"change": pl.String}, {"before": "hits_before", "after": "hits_after"})
        return (
            hits.group_by(*keys, pl.col("change").eq_missing("removed").alias("gone"))
            .agg(pl.col("hits_before", "hits_after").sum(), pl.col("change").min())
            .sort("decision_id", "gone", "position", "rule_id", "conditions")
            .select(
                *keys,
                "hits_before",
                "hits_after",
                (pl.col("hits_after") - pl.col("hits_before")).alias("delta"),
                "change",
            )
        )

    def agent_calls(self) -> pl.DataFrame:
        """Agent calls before and after, each at the mean recorded cost of its decision. It reads the archive."""
        from verdict_analytics.replay.results.costs import agent_calls

        return agent_calls(self._state)

    def paths(self) -> pl.DataFrame:
        """How each decision was evaluated: reused, columnar, interpreter (with the reason), agent or supplied."""
        schema = {"decision_id": pl.String, "path": pl.String, "reason": pl.String, "evaluations": pl.Int64}
        frame = pl.DataFrame(self._tally.rows("path"), schema, orient="row")
        return frame.filter(pl.col("evaluations") > 0).sort("decision_id", "path", "reason")

    def missing_fields(self) -> pl.DataFrame:
        """For each input field that the candidate reads: how often it is absent or null, where the input shows."""
        fields = self._tally.pivot("field", {"field": pl.String}, {"traces": "traces", "absent": "absent"})
        return (
            fields.filter(pl.col("traces") > 0)
            .with_columns(absent_share=pl.col("absent") / pl.col("traces"))
            .sort("field")
        )

    def diff(self) -> list[ModelDiff]:
        """The candidate against the baseline, or against each recorded version that the archive has."""
        job = self._state.job
        known = [job.versions[full] for full, is_known, _ in self._tally.rows("version") if is_known]
        return [diff_models(DecisionModel(old), self.model) for old in ([job.baseline] if job.baseline else known)]

    def replayed(self, trace_id: str, *, baseline: bool = False) -> dict[str, Any]:
        """One trace as the candidate would have written it; with `baseline`, its "before". It reads the archive."""
        from verdict_analytics.replay.results.tree import replayed_tree

        return replayed_tree(self._state, trace_id, baseline=baseline)

    def edit(
        self,
        decision: str,
        text: str,
        *,
        rule: str | int | None = None,
        column: str | int | None = None,
        entry: str = "",
    ) -> Self:
        """The replay of the candidate with one cell or literal expression replaced. `.model.save` writes that model.

        `rule` is an id, a row number or "default"; `column` a label or a number; `entry` a context entry or argument.
        """
        job = self._state.job
        candidate = edits.with_text(job.candidate, decision, str(text), rule, column, entry)
        with Session.open(job.source) as session:
            return type(self)(state.replay(session, replace(job, candidate=candidate)))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it to a folder as Parquet, with the models. `load_replay` reads that."""
        with folder_to_write(locate(path), index=saved.INDEX) as folder:
            saved.save(self._state, folder)

    def _field(self, decision: str | None) -> DecisionField | None:
        return None if decision is None else self._state.decision_field(decision)

    def __repr__(self) -> str:
        counts = self._tally.statuses()
        listed = ", ".join(f"{counts[name]:,} {name}" for name in (*STATUSES, *FLAGS))
        return f"<Replay of {counts['traces']:,} traces on {self.model.id} ({self.model.hash[:12]}): {listed}>"


def source_of(result: Replay) -> Source:
    """The archive and filters that a replay ran on. It is a function so that users are not offered it."""
    return result._state.job.source


def job_of(result: Replay) -> Job:
    """What a replay ran, with the batches that it keeps in memory. It is for questions that replay further variants."""
    return result._state.job


def state_of(result: Replay) -> state.State:
    """A replay's counts and tables, for the package's own displays."""
    return result._state


def _names(given: str | Sequence[str] | None) -> list[str]:
    return [given] if isinstance(given, str) else list(dict.fromkeys(given or ()))
