"""Methods that re-evaluate the archive."""

import os
from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from contextlib import nullcontext
from typing import Any

from verdict_analytics import hints
from verdict_analytics.archive.base import Base
from verdict_analytics.errors import warn
from verdict_analytics.store.locations import folder_to_read, folder_to_write, locate


class Replays(Base):
    def replay(
        self,
        model: "hints.ModelSource",
        baseline: "hints.ModelSource | None" = None,
        inputs: object = None,
        *,
        agents: "hints.Agents" = "recorded",
        recompute: bool = False,
        allow_unparsable: bool = False,
        out: str | os.PathLike[str] | None = None,
        executor: Executor | None = None,
        dialect: str | None = None,
        overrides: Mapping[str, object] | None = None,
    ) -> "hints.ReplayResult":
        """Re-evaluate the traces of a candidate's model id on that candidate, and compare.

        Args:
            model: The candidate. A file, a loaded model, or the hash of a model in the archive.
            baseline: A model whose replay is "before", in place of the recording. Use it when the traces span several
                versions.
            inputs: A frame or file, keyed by `trace_id` or `request_id`, with inputs that the traces lack. It never
                replaces a recorded value, and warns where it conflicts with one.
            agents: "recorded" feeds each recorded answer back in, and "fallback" lets no agent answer. A function is
                called with each stale or new question, and returns the answer.
            recompute: Reuse no recorded output but agents' answers.
            allow_unparsable: Run a candidate with a cell that does not parse, which then matches everything.
            out: A folder or `s3://` address to save the result in.
            executor: Runs the tasks, as a Dask client's `get_executor()` does. By default they run on threads here.
            dialect: The candidate's FEEL: "verdict", or "dmn" for that of the specification. By default it is
                "verdict", unless a loaded model has another.
            overrides: Input fields to replace for the candidate only, each by FEEL over the recorded inputs, like
                `{"Applicant.credit_score": "Applicant.credit_score - 50"}`.

        Returns:
            The result. Start with its `summary()`, `attribution()` and `flips()`, or `explore()` in a notebook.

        Example:
            >>> result = archive.where(since="2026-10-01").replay(demo / "candidates/working_capital-1.2.dmn")
            >>> result.summary()["changed"]
            397
        """
        from verdict_analytics.replay.kept import saved, state
        from verdict_analytics.replay.results import notes
        from verdict_analytics.replay.run import start
        from verdict_analytics.store.overwriting import refuse_to_overwrite

        if out is not None:
            refuse_to_overwrite(out, archive=self._source.root)
        options = start.options(agents, recompute)
        started = start.started(self._source, model, baseline, inputs, options, allow_unparsable, dialect, overrides)
        with (
            started as (session, job),
            nullcontext() if out is None else folder_to_write(locate(out), index=saved.INDEX) as folder,
        ):
            if folder:
                saved.require_free(folder)
            result = state.replay(session, job, executor, folder)
            result = saved.save(result, folder, move=True) if folder else result
        for message in notes.warnings(result):
            warn(message)
        return hints.ReplayResult(result)

    def sweep(
        self,
        model: "hints.ModelSource",
        decision: str,
        values: Iterable[Any],
        *,
        literal: float | str | None = None,
        rule: str | int | None = None,
        column: str | int | None = None,
        entry: str = "",
        outcome: str | None = None,
        baseline: "hints.ModelSource | None" = None,
        inputs: object = None,
        agents: "hints.Agents" = "recorded",
        recompute: bool = False,
        allow_unparsable: bool = False,
        executor: Executor | None = None,
        dialect: str | None = None,
        overrides: Mapping[str, object] | None = None,
    ) -> "hints.SweepResult":
        """Replay a model with each of some values in one place, and give the share of each outcome.

        Args:
            model: A file, a loaded model, or the hash of a model in the archive.
            decision: The id or name of the decision or BKM to edit.
            values: Up to 1,000 of them. A number replaces the cell's number, and text replaces the whole cell.
            literal: Move this number wherever it stands in the decision, and so on both sides of a boundary. Without
                it, `rule`, `column` and `entry` name one cell.
            rule: The rule's id, its row number from 1, or "default".
            column: The column's label, or its number from 1.
            entry: The context entry or argument that holds the cell.
            outcome: The decision to report, or a field of it. By default, the entry's outputs.
            baseline, inputs, agents, recompute, allow_unparsable, executor, dialect, overrides: As in `replay`.

        Returns:
            The sweep, with its `outcomes`, `summary()` and `chart()`.

        Example:
            >>> model = demo / "models/working_capital-1.1.vdj"
            >>> swept = archive.where(since="2026-10-01").sweep(model, "outcome", [3, 5], literal=4, outcome="outcome")
            >>> swept.outcomes.filter(outcome="decline")["value", "traces"].rows()
            [(3, 517), (5, 251)]
        """
        from verdict_analytics.replay import edits, sweep
        from verdict_analytics.replay.run import start

        options = start.options(agents, recompute)
        started = start.started(self._source, model, baseline, inputs, options, allow_unparsable, dialect, overrides)
        with started as (session, job):
            knob = edits.Knob(job.candidate, decision, rule, column, entry, literal)
            return hints.SweepResult(sweep.sweep(session, job, knob, values, outcome, executor))


def load_replay(path: str | os.PathLike[str]) -> "hints.ReplayResult":
    """Load a saved replay.

    Its counts and rows need no archive. `attribution`, `edit`, `cases`, `replayed`, `agent_calls` and segments by an
    input or a label read the archive, at the place where it was.

    Args:
        path: The folder or `s3://` address that `out` or `save` wrote.

    Returns:
        The result, as `Archive.replay` gave it.

    Example:
        >>> candidate = demo / "candidates/working_capital-1.2.dmn"
        >>> _ = archive.where(since="2026-10-01").replay(candidate, out="signed-off")
        >>> va.load_replay("signed-off").summary()["changed"]
        397
    """
    from verdict_analytics.replay.kept import saved

    return hints.ReplayResult(saved.load(folder_to_read(locate(path), index=saved.INDEX)))
