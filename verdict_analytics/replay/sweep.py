"""Replay a list of values for one cell or number."""

from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import partial
from numbers import Integral, Real
from typing import Any

import numpy as np
import polars as pl

from verdict_analytics.engine.columnar.arrays import code_counts, combinations
from verdict_analytics.engine.columnar.documents import Documents
from verdict_analytics.engine.program import Program
from verdict_analytics.errors import VerdictAnalyticsError, unknown, warn
from verdict_analytics.loaded.model import DecisionModel
from verdict_analytics.records.decision_names import DecisionField, resolve_decision
from verdict_analytics.replay.edits import Knob
from verdict_analytics.replay.kept import counting
from verdict_analytics.replay.kept.state import State
from verdict_analytics.replay.kept.tally import ReplayCounts
from verdict_analytics.replay.results import notes
from verdict_analytics.replay.results.plain_values import plain
from verdict_analytics.replay.variants import CaseBatch, Job, Judgement, for_each_batch
from verdict_analytics.store.session import Session

MAX_VALUES = 1000

_KEYS: dict[str, Any] = {"place": pl.Int64, "decision_id": pl.String, "outcome": pl.String, "status": pl.String}
_COUNTS = _KEYS | {"traces": pl.Int64, "depends_on_agent": pl.Int64}


@dataclass(frozen=True)
class Swept:
    label: str
    values: pl.Series
    programs: list[Program]
    tallies: list[ReplayCounts]
    counts: pl.DataFrame


class Sweep:
    """How the outcomes move with one value of a model. `Archive.sweep` makes one."""

    def __init__(self, state: Swept) -> None:
        self._state = state

    @property
    def label(self) -> str:
        """What was swept."""
        return self._state.label

    @property
    def outcomes(self) -> pl.DataFrame:
        """A row per value and outcome. Failed and unreplayable traces have rows too, so shares add up to 1.

        The columns are `value`, `decision_id`, `outcome`, `status` ("answered", "failed" or "unreplayable"), `traces`,
        `share` and `depends_on_agent`.
        """
        counts = self._state.counts
        return (
            counts.with_columns(*plain(counts["outcome"]), value=self._state.values.gather(counts["place"]))
            .with_columns(share=pl.col("traces") / pl.col("traces").sum().over("place", "decision_id"))
            .sort("place", "decision_id", "status", "outcome", nulls_last=True)
            .select("value", "decision_id", "outcome", "status", "traces", "share", "depends_on_agent")
        )

    def summary(self) -> pl.DataFrame:
        """Give a replay's counts for each value.

        Returns:
            `value`, `traces`, `unchanged`, `changed`, `failed`, `unreplayable`, `agent_stale` and `depends_on_agent`.

        Example:
            >>> model = demo / "models/working_capital-1.1.vdj"
            >>> swept = archive.where(since="2026-10-01").sweep(model, "outcome", [3, 5], literal=4, outcome="outcome")
            >>> swept.summary()["value", "changed"].rows()
            [(3, 201), (5, 65)]
        """
        return pl.DataFrame([tally.statuses() for tally in self._state.tallies]).insert_column(0, self._state.values)

    def model(self, value: object) -> DecisionModel:
        """Give the model with one of the swept values.

        Args:
            value: One of the values.

        Returns:
            The model, which `save` writes to a file.

        Example:
            >>> model = demo / "models/working_capital-1.1.vdj"
            >>> swept = archive.where(since="2026-10-01").sweep(model, "outcome", [3, 5], literal=4, outcome="outcome")
            >>> print(va.diff_models(model, swept.model(5)))
            Outcome (outcome)
              rule 1 (outcome_overextended) 'Exposure': > 4 -> > 5...
        """
        values = self._state.values.to_list()
        if (wanted := value_series([value])[0] if self._state.values.dtype.is_numeric() else str(value)) not in values:
            raise unknown("swept value", value, map(str, values))
        return DecisionModel(self._state.programs[values.index(wanted)])

    def __repr__(self) -> str:
        return f"Sweep of {self.label}\n{self.outcomes}"


def sweep(
    session: Session, job: Job, knob: Knob, values: Iterable[Any], outcome: str | None, executor: Executor | None
) -> Swept:
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise VerdictAnalyticsError("`values` is a list, such as range(700, 790, 10).")
    listed = list(dict.fromkeys(value for value, _ in zip(values, range(MAX_VALUES + 1), strict=False)))
    if not 0 < len(listed) <= MAX_VALUES:
        raise VerdictAnalyticsError(f"A sweep takes from 1 to {MAX_VALUES:,} values. Change the range or its step.")
    shown = resolve_decision(outcome, {each.id: each.name for each in job.candidate.decisions}) if outcome else None
    programs, tallies, frames = (
        [knob.set_to(v) for v in listed],
        [ReplayCounts() for _ in listed],
        [pl.DataFrame(schema=_COUNTS)],
    )
    knob.warn_of_other_side()
    fields_seen: set[str] = set()
    work = partial(_sweep, programs, shown)
    for own, counts, found in for_each_batch(work, session, replace(job, kept=None), executor, "Sweep"):
        fields_seen |= found
        frames.append(pl.DataFrame(counts, _COUNTS, orient="row"))
        for total, tally in zip(tallies, own, strict=True):
            total.counts.update(tally.counts)
    if shown and shown.path and shown.name not in fields_seen and fields_seen:
        raise unknown("field of a result", outcome, fields_seen)
    for message in notes.warnings(State(job, tallies[0], {})):
        warn(message)
    return Swept(str(knob), value_series(listed), programs, tallies, pl.concat(frames).group_by(*_KEYS).sum())


def value_series(values: Sequence[Any]) -> pl.Series:
    if any(isinstance(value, bool) or not isinstance(value, Real | Decimal) for value in values):
        return pl.Series("value", list(map(str, values)))
    if all(isinstance(value, Integral) for value in values):
        return pl.Series("value", list(map(int, values)))
    return pl.Series("value", [float(f"{float(value):.15g}") for value in values])


def _sweep(
    programs: list[Program], shown: DecisionField | None, job: Job, batch: CaseBatch
) -> tuple[list[ReplayCounts], list[tuple[Any, ...]], set[str]]:
    """Each value's counts, the rows of `outcomes`, and the names of the fields on the way to the one shown."""
    tallies, counts, fields = [ReplayCounts() for _ in programs], [], set[str]()
    for place, (program, tally) in enumerate(zip(programs, tallies, strict=True)):
        judged = job.judge(batch, replace(job.variant, program=program))
        counting.count_statuses(judged, tally)
        plan = judged.run.route.steps.plan if judged.run else program.plan()
        if shown and shown.decision_id not in {decision.id for decision in plan.decisions}:
            continue
        for field in [shown] if shown else [DecisionField(decision.id) for decision in plan.returns]:
            results = judged.after(field.decision_id)
            if field.path and field.name not in fields:
                fields.update(_fields_towards(field, results))
            shown_results = results.at(field.path).or_null(results.present)
            counts += [(place, field.name, *row) for row in _outcomes(judged, shown_results)]
    return tallies, counts, fields


def _fields_towards(field: DecisionField, results: Documents) -> list[str]:
    """The field, if any result has it; otherwise those that the user may have meant."""
    if results.at(field.path).present.any():
        return [field.name]
    above = [DecisionField(field.decision_id, field.path[:end]) for end in range(len(field.path))]
    names = [f"{each.name}.{key}" for each in above for key in results.at(each.path).keys]
    return [field.decision_id, *(name for name in names if name != field.name)] if results.present.any() else []


def _outcomes(judged: Judgement, results: Documents) -> list[tuple[Any, ...]]:
    """Each outcome as JSON text, its status, its traces, and how many of them depend on an agent."""
    status = judged.known.view(np.uint8) + judged.answered.view(np.uint8)
    codes, examples = combinations([(status, 3), *results.key_columns()], judged.batch.size)
    statuses = [("unreplayable", "failed", "answered")[code] for code in status[examples]]
    counts = (code_counts(each, len(examples)).tolist() for each in (codes, codes[judged.depends_on_agent]))
    return list(zip(results.take(examples).listed(), statuses, *counts, strict=True))
