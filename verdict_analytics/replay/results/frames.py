"""The frames that a replay's result gives: its rows, and the counts over them."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import polars as pl

from verdict_analytics.records.decision_names import DecisionField
from verdict_analytics.replay.kept.state import IS_FLIP, State
from verdict_analytics.replay.results import breakdown
from verdict_analytics.replay.results.cases import replayed_cases
from verdict_analytics.replay.results.costs import agent_calls
from verdict_analytics.replay.results.deltas import deltas

_ANY: Any = ...


class ReplayFrames:
    def __init__(self, state: State) -> None:
        self._state, self._tally = state, state.tally

    @cached_property
    def traces(self) -> pl.DataFrame:
        """A row per trace, in time order.

        The columns are `trace_id`, `started_at`, `model_hash`, `entry`, `mode`, `status`, `reason`, `detail`,
        `agent_stale`, `depends_on_agent`, the outputs `before` and `after` as JSON, `error_before`, `error_after`,
        `cause`, `rules_before`, `rules_after`, `edit`, `other_causes`, `candidate_hash` and `baseline_hash`.
        """
        return self._state.scan("traces").sort("started_at", "trace_id").collect()

    @cached_property
    def decisions(self) -> pl.DataFrame:
        """A row per replayed trace and decision.

        The columns are `trace_id`, `decision_id`, the results `before` and `after` as JSON, `changed` (null if the
        candidate fails), `rules_before`, `rules_after`, `path` and `is_output`.
        """
        return self._state.scan("decisions").sort("trace_id", maintain_order=True).collect()

    @property
    def outputs(self) -> list[str]:
        """The ids of the decisions that the entries return."""
        return list(dict.fromkeys(name for name, _, is_output, _, _ in self._tally.rows("decision") if is_output))

    def decision_summary(self) -> pl.DataFrame:
        """Count the traces in which each decision changed, whether or not that reached the caller.

        Returns:
            A row per decision: `decision_id`, `decision_name`, `is_output`, `numeric` (its results are numbers),
            `traces` (those with a result to compare) and `changed`.

        Example:
            >>> result = archive.where(since="2026-10-01").replay(demo / "candidates/working_capital-1.2.dmn")
            >>> result.decision_summary().filter(decision_id="sector_band")["traces", "changed"].row(0)
            (2172, 320)
        """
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
        """Count the traces that went from each result to each other.

        Failed and unreplayable traces are left out.

        Args:
            decision: A decision's id or name, or a field of its result such as `offer.status`. By default, the entry's
                outputs.
            by: Names to split the counts by: an input field ("Loan.amount"), a label, a decision or a field of one (its
                value before), "day", "week", "month", or a column of `traces`.
            weight: A number to add up over each row's traces, named as in `by`.
            labels: A frame or file with `trace_id` or `request_id`, whose columns `by` and `weight` may name. They win
                over stored labels.
            unchanged: Also count the traces whose result stayed the same.
            bands: True, or some of the names in `by`, to group their values as `drift` does: numbers by their deciles
                among all the traces, and rare values together.

        Returns:
            `decision_id`, each name in `by`, `before`, `after` and `traces`. With a weight, also `weight` and
            `unweighted`, which counts the traces that have none.

        Example:
            >>> result = archive.where(since="2026-10-01").replay(demo / "candidates/working_capital-1.2.dmn")
            >>> result.transitions("outcome")["before", "after", "traces"].rows()
            [('refer', 'approve', 82), ('refer', 'decline', 57)]
        """
        segments = _names(by)
        banded = (segments if bands else []) if isinstance(bands, bool) else _names(bands)
        return breakdown.transitions(self._state, self._field(decision), segments, weight, labels, unchanged, banded)

    def flips(self, decision: str | None = None, *, before: Any = _ANY, after: Any = _ANY) -> pl.DataFrame:
        """List the traces that changed or newly fail, or those behind one transition.

        Args:
            decision: A decision's id or name, or a field of its result such as `offer.status`. Only the traces in which
                it changed are listed.
            before: Only those whose result was this value.
            after: Only those whose result becomes this value. With the same value as `before`, those that kept it.

        Returns:
            Rows of `traces`, in time order. `Archive.where(trace_ids=...)` takes them.

        Example:
            >>> result = archive.where(since="2026-10-01").replay(demo / "candidates/working_capital-1.2.dmn")
            >>> len(result.flips("outcome", after="decline"))
            57
        """
        values = {side: value for side, value in (("before", before), ("after", after)) if value is not _ANY}
        return breakdown.flips(self._state, self._field(decision), values)

    def deltas(self, decision: str | None = None) -> pl.DataFrame:
        """Measure how each numeric result moved: after minus before.

        Args:
            decision: A decision's id or name, or a field of its result such as `offer.status`. By default, every
                decision.

        Returns:
            A row per decision and numeric field, over the traces that the candidate answers: `decision_id`, `field`,
            `traces` (with a number on both sides), `changed` (to and from null too), `increased`, `decreased`,
            `not_numeric`, the totals `sum_before`, `sum_after` and `sum_delta` of all the numbers on each side, then
            `mean_delta`, `min_delta`, `median_delta` and `max_delta` over `traces`, and the counts `to_null` and
            `from_null`, of traces with a number only before or only after.

        Example:
            >>> result = archive.where(since="2026-10-01").replay(demo / "candidates/working_capital-1.2.dmn")
            >>> result.deltas("annual_rate")["decreased", "min_delta"].row(0)
            (320, -1.25)
        """
        field = self._field(decision)
        names = dict.fromkeys(row[0] for row in self._tally.rows("decision"))
        frame = deltas(self._state, [field] if field else list(map(DecisionField, names)))
        if field and field.path and frame.is_empty():
            breakdown.compared_rows(self._state, field, per_trace=False, unchanged=True)  # refuses an unknown field
        return frame

    def cases(self, *, flat: bool = False) -> pl.DataFrame:
        """Give the replayed traces as `Archive.cases` does, with the candidate's results. It reads the archive.

        Inputs are as they were recorded, whatever `overrides` and `inputs` gave the candidate. An unreplayable trace
        has null for every result, and one that fails has null for those that it did not reach.

        Args:
            flat: Have no nested column. Each field of a result gets its own, and a list is JSON text.

        Returns:
            The columns of `Archive.cases`, with the candidate's decisions and its `error`, and each trace's `status`.
            An input, decision or label called `status` gets the prefix `input.`, `output.` or `label.`.

        Example:
            >>> result = archive.where(since="2026-10-01").replay(demo / "candidates/working_capital-1.2.dmn")
            >>> result.cases().filter(status="unreplayable")["outcome"].null_count()
            140
        """
        return replayed_cases(self._state, flat=flat)

    def causes(self) -> pl.DataFrame:
        """Group the changed and failed traces by the first decision that differs on the way to the result.

        That is where a difference first shows. Its edit may be neither needed nor enough for the change:
        `attribution` says which edits are.

        Returns:
            `decision_id`, `edit`, `rules_before`, `rules_after`, `other_causes` (other edited decisions on the way),
            the counts `traces`, `changed`, `failed` and `depends_on_agent`, and an `example` trace id.

        Example:
            >>> result = archive.where(since="2026-10-01").replay(demo / "candidates/working_capital-1.2.dmn")
            >>> result.causes()["decision_id", "traces"].row(0)
            ('sector_band', 251)
        """
        keys, status = ["decision_id", "edit", "rules_before", "rules_after", "other_causes"], pl.col("status")
        counts = {"traces": pl.len(), **{name: (status == name).sum() for name in ("changed", "failed")}}
        return (
            self._state.scan("traces", IS_FLIP)
            .rename({"cause": "decision_id"})
            .group_by(keys)
            .agg(**counts, depends_on_agent=pl.col("depends_on_agent").sum(), example=pl.col("trace_id").min())
            .cast(dict.fromkeys((*counts, "depends_on_agent"), pl.Int64))
            .sort("traces", "example", descending=[True, False])
            .collect()
        )

    def rule_hits(self) -> pl.DataFrame:
        """Count how often each rule matched before and after, in the replayed traces.

        Returns:
            A row per rule, paired across the versions: `decision_id`, `rule_id`, `position`, `conditions`,
            `hits_before`, `hits_after`, `delta` and `change` ("added", "edited", "removed" or null).

        Example:
            >>> result = archive.where(since="2026-10-01").replay(demo / "candidates/working_capital-1.2.dmn")
            >>> result.rule_hits().filter(rule_id="rate_cyclical")["hits_before", "hits_after"].row(0)
            (653, 973)
        """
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
        """Count agent calls before and after, each at the mean recorded cost of its decision. It reads the archive.

        Returns:
            A row per agent: `decision_id`, `calls_before`, `calls_after`, `stale_calls`, `cost_before_usd`,
            `cost_after_usd`, `cost_delta_usd`, and `unpriced_calls`, which are in neither cost.

        Example:
            >>> result = archive.where(since="2026-10-01").replay(demo / "candidates/working_capital-1.2.dmn")
            >>> result.agent_calls()["decision_id", "calls_after", "stale_calls"].row(0)
            ('purpose_review', 2172, 305)
        """
        return agent_calls(self._state)

    def paths(self) -> pl.DataFrame:
        """Say how each decision was evaluated, which explains a slow replay.

        Returns:
            `decision_id`, `path` ("reused", "columnar", "interpreter", "agent" or "supplied"), the `reason` that the
            interpreter was needed, and `evaluations`.

        Example:
            >>> result = archive.where(since="2026-10-01").replay(demo / "candidates/working_capital-1.2.dmn")
            >>> result.paths().filter(decision_id="exposure")["path", "evaluations"].rows()
            [('reused', 2172)]
        """
        schema = {"decision_id": pl.String, "path": pl.String, "reason": pl.String, "evaluations": pl.Int64}
        frame = pl.DataFrame(self._tally.rows("path"), schema, orient="row")
        return frame.filter(pl.col("evaluations") > 0).sort("decision_id", "path", "reason")

    def missing_fields(self) -> pl.DataFrame:
        """Count how often each input field that the candidate reads is absent or null.

        Returns:
            `field`, `traces` (the replayed traces that show its input), `absent` and `absent_share`.

        Example:
            >>> result = archive.where(since="2026-10-01").replay(demo / "candidates/working_capital-1.2.dmn")
            >>> result.missing_fields().row(0)
            ('Business.annual_revenue', 2172, 0, 0.0)
        """
        fields = self._tally.pivot("field", {"field": pl.String}, {"traces": "traces", "absent": "absent"})
        return (
            fields.filter(pl.col("traces") > 0)
            .with_columns(absent_share=pl.col("absent") / pl.col("traces"))
            .sort("field")
        )

    def _field(self, decision: str | None) -> DecisionField | None:
        return None if decision is None else self._state.decision_field(decision)


def _names(given: str | Sequence[str] | None) -> list[str]:
    return [given] if isinstance(given, str) else list(dict.fromkeys(given or ()))
