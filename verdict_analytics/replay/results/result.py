"""The result of a replay, as users hold it."""

import json
import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Self

import polars as pl

from verdict_analytics.errors import unknown, warn
from verdict_analytics.loaded.diff import ModelDiff, diff_models
from verdict_analytics.loaded.model import DecisionModel
from verdict_analytics.model.edit import find_cell
from verdict_analytics.replay import edits
from verdict_analytics.replay.kept import saved, state
from verdict_analytics.replay.kept.tally import FLAGS
from verdict_analytics.replay.results import notes
from verdict_analytics.replay.results.frames import ReplayFrames
from verdict_analytics.replay.results.tree import OneTrace
from verdict_analytics.replay.run.job import Job
from verdict_analytics.replay.run.judge import STATUSES
from verdict_analytics.store.locations import folder_to_write, locate
from verdict_analytics.store.overwriting import refuse_to_overwrite
from verdict_analytics.store.session import Session
from verdict_analytics.store.source import Source

WAIVABLE = ("unreplayable", "depends_on_agent")


class Replay(ReplayFrames):
    """How the traces came out on a candidate model. `Archive.replay` makes one."""

    @property
    def model(self) -> DecisionModel:
        """The candidate."""
        return DecisionModel(self._state.job.candidate)

    @property
    def baseline(self) -> DecisionModel | None:
        """The model whose replay is "before", or None if that is the recording."""
        return DecisionModel(self._state.job.baseline) if self._state.job.baseline else None

    def summary(self) -> dict[str, Any]:
        """Give the counts, and notes on what the replay left out or assumed, and on new lint findings.

        Returns:
            `traces`, and the four statuses that add up to it: `unchanged`, `changed`, `failed` and `unreplayable`. The
            flags `agent_stale` and `depends_on_agent` are counted on top of those. Then `transitions` of the entry's
            outputs, `reasons` for unreplayable traces, `evaluations` by path, `model_id`, `model_hash`,
            `baseline_hash`, `recorded_hashes` and `notes`.

        Example:
            >>> result = archive.where(since="2026-10-01").replay(demo / "candidates/working_capital-1.2.dmn")
            >>> result.summary()["changed"], result.summary()["reasons"]
            (397, {'input_not_recorded': 140})
        """
        moves = self._state.scan("transitions").group_by("decision_id", "before", "after").agg(pl.col("traces").sum())
        values = (
            (pl.col(s).cast(pl.Float64, strict=False), pl.col(s).str.strip_suffix('"')) for s in ("before", "after")
        )
        frame = moves.sort("decision_id", *(key for keys in values for key in keys)).collect()
        before, after = (json.loads(f"[{frame[side].str.join(',').item()}]") for side in ("before", "after"))
        rows = zip(frame["decision_id"].to_list(), before, after, frame["traces"].to_list(), strict=True)
        evaluations = Counter[str]()
        for _, path, _, count in self._tally.rows("path"):
            evaluations[path] += count
        return {
            **self._tally.statuses(),
            "transitions": [{"decision_id": name, "before": a, "after": b, "traces": n} for name, a, b, n in rows],
            "reasons": dict(sorted(self._tally.rows("reason"))),
            "evaluations": dict(sorted((+evaluations).items())),
            "model_id": next(iter(self._state.job.source.selection.model_ids or ())),
            "model_hash": self.model.hash,
            "baseline_hash": self.baseline and self.baseline.hash,
            "recorded_hashes": sorted(full for full, _, _ in self._tally.rows("version") if full),
            "notes": notes.all_notes(self._state),
        }

    def share_at_risk(self, waive: str | Iterable[str] = ()) -> float:
        """Give the share of traces that are changed, failed, unreplayable or depend on an agent.

        Args:
            waive: "unreplayable", "depends_on_agent" or both, which are then not counted. Waived unreplayable traces
                leave the total too.

        Returns:
            A share from 0 to 1. It is 1 if no trace is left to judge by.

        Example:
            >>> result = archive.where(since="2026-10-01").replay(demo / "candidates/working_capital-1.2.dmn")
            >>> round(result.share_at_risk(), 3)
            0.232
        """
        waived = [waive] if isinstance(waive, str) else list(waive)
        if others := [name for name in waived if name not in WAIVABLE]:
            raise unknown("waiver", others[0], WAIVABLE)
        rows = [row for row in self._tally.rows("status") if row[0] not in waived]
        safe = sum(
            n for status, _, depends, n in rows if status == "unchanged" and (not depends or WAIVABLE[1] in waived)
        )
        total = sum(row[-1] for row in rows)
        return float((total - safe) / total) if total else 1.0

    def diff(self) -> list[ModelDiff]:
        """Compare the candidate's logic with that of "before".

        Returns:
            One diff against the baseline, or else one against each recorded version that the archive has.

        Example:
            >>> result = archive.where(since="2026-10-01").replay(demo / "candidates/working_capital-1.2.dmn")
            >>> print(result.diff()[0])
            Sector Band (sector_band)
              rule 3 (sector_online) added: ...
        """
        return [diff_models(DecisionModel(old), self.model) for old in self._state.earlier_programs]

    def replayed(self, trace_id: str, *, baseline: bool = False) -> dict[str, Any]:
        """Give one trace as the candidate would have written it. It reads the archive.

        Args:
            trace_id: The trace's id, or the start of it.
            baseline: Give its "before" instead: the baseline's replay, or else the recording.

        Returns:
            The trace, in Verdict's format.

        Example:
            >>> result = archive.where(since="2026-10-01").replay(demo / "candidates/working_capital-1.2.dmn")
            >>> result.replayed(result.flips("outcome", after="decline")["trace_id"][0])["root"]["output"]["Outcome"]
            'decline'
        """
        return OneTrace(self._state.job, str(trace_id)).replayed(self._state, baseline=baseline)

    def edit(
        self,
        decision: str,
        text: str | float,
        *,
        rule: str | int | None = None,
        column: str | int | None = None,
        entry: str = "",
    ) -> Self:
        """Replay the candidate with one cell or literal expression replaced.

        Only the decisions that the edit can affect are computed again. This result stays as it is. It warns of
        lint errors that the edit adds.

        Args:
            decision: The id or name of the decision or BKM.
            text: The cell's new FEEL text. A number, given as a number, replaces only the cell's number, so `0.4` makes
                `> 0.45` into `> 0.4`.
            rule: The rule's id, its row number from 1, or "default".
            column: The column's label, or its number from 1.
            entry: The context entry or argument that holds the cell.

        Returns:
            A new result, with the same traces, baseline and settings. Its `model.save` writes the edited model.

        Example:
            >>> result = archive.where(since="2026-10-01").replay(demo / "candidates/working_capital-1.2.dmn")
            >>> result.edit("outcome", "> 4", rule=1, column=1).summary()["changed"]
            345
        """
        job = self._state.job
        candidate = edits.with_text(job.candidate, decision, text, rule, column, entry)
        for message in edits.doubts(
            job.candidate, candidate, find_cell(job.candidate.model, decision, rule, column, entry), text
        ):
            warn(message)
        with Session.open(job.source) as session:
            return type(self)(state.replay(session, replace(job, candidate=candidate)))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the result to a folder as Parquet, with the models. `load_replay` reads it back.

        Args:
            path: A folder or `s3://` address that is new, empty or holds an earlier replay, which is replaced.

        Example:
            >>> result = archive.where(since="2026-10-01").replay(demo / "candidates/working_capital-1.2.dmn")
            >>> result.save("signed-off")
            >>> va.load_replay("signed-off").summary() == result.summary()
            True
        """
        refuse_to_overwrite(path, archive=self._state.job.source.root)
        with folder_to_write(locate(path), index=saved.INDEX) as folder:
            saved.save(self._state, folder)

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
