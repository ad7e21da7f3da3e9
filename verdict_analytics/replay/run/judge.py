"""Replay traces of one version and entry, and give each its status."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from verdict_analytics.engine.columnar.documents import Mask, mask, repeated, where
from verdict_analytics.engine.columnar.vectors import Coded, Integers
from verdict_analytics.engine.once import once
from verdict_analytics.engine.program import Plan, Program
from verdict_analytics.replay.compare import same_texts
from verdict_analytics.replay.inputs.recorded import CANCELLED, Cases
from verdict_analytics.replay.inputs.route import route_to
from verdict_analytics.replay.inputs.supplied import Columns
from verdict_analytics.replay.outcomes import ENTRY_GONE, NOT_REPRODUCED, Gap, among, rows_of
from verdict_analytics.replay.run import trials
from verdict_analytics.replay.run.before_side import BeforeSide, recorded_side, replayed_side, same_result
from verdict_analytics.replay.run.rerun import Options, Rerun
from verdict_analytics.replay.tally import STATUSES

UNCHANGED, CHANGED, FAILED, UNREPLAYABLE = range(len(STATUSES))


@dataclass(frozen=True)
class Group:
    """Traces that ran one plan of one version."""

    cases: Cases
    plan: Plan | None
    own: Program | None
    columns: Columns

    def run(self, program: Program, options: Options) -> Rerun | None:
        route = route_to(program, self.cases, self.plan, self.own if self.plan else None)
        return Rerun(route, self.columns, options) if route else None

    def run_baseline(self, program: Program, options: Options) -> Rerun | None:
        """The question "what if there were no agent" is asked of the candidate alone."""
        return self.run(program, replace(options, agents="recorded") if options.agents == "fallback" else options)


class Judgement:
    """`sides` is None where no trace could be run at all."""

    def __init__(self, group: Group, candidate: Program, baseline: Program | None, options: Options) -> None:
        self.cases = cases = group.cases
        self.own = group.own
        self.run = run = group.run(candidate, options)
        self.baseline = group.run_baseline(baseline, options) if baseline else None
        self.sides: tuple[BeforeSide, BeforeSide] | None = None
        self.status: Integers = np.full(cases.size, UNREPLAYABLE, np.int8)
        self.stale = self.depends = cases.none()
        if run is None or (baseline and self.baseline is None):
            detail = (
                f"the {'baseline' if run else 'candidate'} has no decision or service for the entry {cases.entry!r}"
            )
            self.gaps = [Gap(~cases.none(), ENTRY_GONE, detail)]
            return
        runs = [run, self.baseline] if self.baseline else [run]
        after = replayed_side(run, run.route.steps)
        before = replayed_side(self.baseline, run.route.steps) if self.baseline else recorded_side(run)
        self.sides = before, after
        self.gaps = [*run.gaps, *(g._replace(detail=f"for the baseline, {g.detail}") for r in runs[1:] for g in r.gaps)]
        differs = ~same_result(before, after) & ~rows_of(self.gaps, cases.size)
        self.gaps += self._self_check(run, differs)
        known = ~rows_of(self.gaps, cases.size)
        self.status[known] = np.where(differs, np.where(after.failed, FAILED, CHANGED), UNCHANGED)[known]
        for each in runs:
            self.stale = self.stale | (each.flagged("stale") & known)
            self.depends = self.depends | trials.depends_on_agent(each, known & self.stale & ~self.depends)

    def _self_check(self, run: Rerun, rows: Mask) -> list[Gap]:
        """A difference says nothing about the candidate where the trace's own model differs from it too."""
        gaps, cases = [], self.cases
        if (rows & cases.failed).any():
            errors = cases.traces["error"].str
            stopped = mask(errors.ends_with(CANCELLED) | errors.ends_with("context deadline exceeded"))
            stopped &= ~mask(errors.contains("VERDICT_"))
            gaps += among([Gap(stopped, NOT_REPRODUCED, "the recorded request was cancelled")], rows)
        if rows.any() and (check := run.on_own_model(rows, "where_needed")):
            wrong = cases.none()
            wrong[rows] = ~same_result(recorded_side(check), replayed_side(check, check.route.steps)) & ~check.unknown
            gaps += among([Gap(wrong, NOT_REPRODUCED, "the trace's own model does not give the recorded result")], rows)
        return gaps

    @once
    def known(self) -> Mask:
        return np.asarray(self.status != UNREPLAYABLE)

    @once
    def reasons(self) -> Coded:
        """Each trace's reason and detail: the first that stopped it."""
        codes = np.zeros(self.cases.size, np.int32)
        for number, gap in reversed(list(enumerate(self.gaps, 1))):
            codes[gap.rows] = number
        return Coded([(None, None), *((gap.reason, gap.detail) for gap in self.gaps)], codes)

    def texts(self, name: str) -> tuple[pl.Series, pl.Series]:
        """One decision's outputs before and after."""
        assert self.sides is not None
        nothing = repeated(None, self.cases.size)
        before, after = (side.results[name].texts if name in side.results else nothing for side in self.sides)
        return before, after

    @once
    def differs(self) -> dict[str, Mask]:
        """By decision, the candidate's first. One that a failed recording never reached does not differ."""
        if self.sides is None or (run := self.run) is None:
            return {}
        found, (before, after) = {}, self.sides
        for name in after.results | before.results:
            old, new = self.texts(name)
            shown = mask(old.is_not_null() | new.is_not_null())
            if name in before.results and before.failed.any():
                result = before.results[name]
                shown &= ~before.failed | mask(old.is_not_null() | result.errors.is_not_null())
            outcome = run.outcomes.get(name)
            if outcome and old is self.cases[run.route.recorded_id(run.route.steps.by_id[name].decision)].texts:
                found[name] = shown & ~(outcome.alike & outcome.done)  # compared already
            else:
                found[name] = shown & ~same_texts(old, new)
        return found

    def is_output(self, name: str) -> bool:
        return any(side.results[name].is_output for side in self.sides or () if name in side.results)

    def compared(self, name: str) -> tuple[Mask, Mask]:
        """The rows in which a decision has an "after" to compare, and those of them in which it changed."""
        assert self.sides is not None
        (before, after), (old, new) = self.sides, self.texts(name)
        rows = self.known & ~after.failed & mask(old.is_not_null() | new.is_not_null())
        changed = rows & (self.differs[name] | (before.failed & mask(old.is_null())))
        if self.is_output(name) and before.failed.any():
            changed |= rows & before.failed  # the caller got no outputs at all
        return rows, changed

    def shown_before(self, name: str) -> pl.Series:
        assert self.sides is not None
        old = self.texts(name)[0]
        return where(~self.sides[0].failed, old) if self.is_output(name) else old
