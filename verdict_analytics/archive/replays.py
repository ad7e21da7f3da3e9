"""Methods that re-evaluate the archive."""

import os
from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

from verdict_analytics.archive.base import Base
from verdict_analytics.errors import warn
from verdict_analytics.store.locations import folder_to_read, folder_to_write, locate

if TYPE_CHECKING:
    from verdict_analytics.display.replay_result import ReplayResult, SweepResult
    from verdict_analytics.loaded.model import ModelSource
    from verdict_analytics.replay.run.context import Agents


def _replay_class() -> "type[ReplayResult]":
    from verdict_analytics.display.replay_result import ReplayResult

    return ReplayResult


def _sweep_class() -> "type[SweepResult]":
    from verdict_analytics.display.replay_result import SweepResult

    return SweepResult


class Replays(Base):
    def replay(
        self,
        model: "ModelSource",
        baseline: "ModelSource | None" = None,
        inputs: object = None,
        *,
        agents: "Agents" = "recorded",
        recompute: bool = False,
        allow_unparsable: bool = False,
        out: str | os.PathLike[str] | None = None,
        executor: Executor | None = None,
        dialect: str | None = None,
        overrides: Mapping[str, object] | None = None,
    ) -> "ReplayResult":
        """Re-evaluate the traces of a candidate's model id on that candidate, and compare.

        A model is a file, a loaded model or the hash of one in the archive. "Before" is the recording, or else
        `baseline`'s replay. `inputs` is a frame or file, keyed by `trace_id` or `request_id`, with what traces lack.
        `agents` is "recorded", "fallback" (no agent answers) or a function that answers stale questions.
        `recompute` reuses no recorded output but agents' answers. `out` is a folder to save the result in.
        """
        from verdict_analytics.replay.results import notes, saved, state
        from verdict_analytics.replay.run import start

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
        return _replay_class()(result)

    def sweep(
        self,
        model: "ModelSource",
        decision: str,
        values: Iterable[Any],
        *,
        literal: float | str | None = None,
        rule: str | int | None = None,
        column: str | int | None = None,
        entry: str = "",
        outcome: str | None = None,
        baseline: "ModelSource | None" = None,
        inputs: object = None,
        agents: "Agents" = "recorded",
        recompute: bool = False,
        allow_unparsable: bool = False,
        executor: Executor | None = None,
        dialect: str | None = None,
        overrides: Mapping[str, object] | None = None,
    ) -> "SweepResult":
        """Replay a model with each of `values` in one place, and give the share of each outcome.

        With `literal`, that number moves wherever it stands in the decision or BKM, and so on both sides of a boundary.
        Otherwise `rule`, `column` and `entry` name one cell: a number replaces its number, and text all of it.
        `outcome` is the decision to report, in place of the entry's outputs. The rest is as in `replay`.
        """
        from verdict_analytics.replay import edits, sweep
        from verdict_analytics.replay.run import start

        options = start.options(agents, recompute)
        started = start.started(self._source, model, baseline, inputs, options, allow_unparsable, dialect, overrides)
        with started as (session, job):
            knob = edits.Knob(job.candidate, decision, rule, column, entry, literal)
            return _sweep_class()(sweep.sweep(session, job, knob, values, outcome, executor))


def load_replay(path: str | os.PathLike[str]) -> "ReplayResult":
    """Load a replay from the folder that `out` or `save` wrote."""
    from verdict_analytics.replay.results import saved

    return _replay_class()(saved.load(folder_to_read(locate(path), index=saved.INDEX)))
