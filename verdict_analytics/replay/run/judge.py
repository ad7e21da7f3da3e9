"""Replay a batch on one variant, and give each trace its status."""

import numpy as np

from verdict_analytics.engine.columnar.arrays import Integers, Mask
from verdict_analytics.engine.columnar.categories import Categories
from verdict_analytics.engine.columnar.documents import Documents
from verdict_analytics.engine.once import once
from verdict_analytics.replay.compare import same_values
from verdict_analytics.replay.inputs.gaps import ENTRY_GONE, Gap, rows_of
from verdict_analytics.replay.inputs.recorded import Rules
from verdict_analytics.replay.run import trials
from verdict_analytics.replay.run.batch import CaseBatch, Variant
from verdict_analytics.replay.run.sides import EntryResults, recorded_side, replayed_side, same_result

STATUSES = ("unchanged", "changed", "failed", "unreplayable")
UNCHANGED, CHANGED, FAILED, UNREPLAYABLE = range(len(STATUSES))


class Judgement:
    """A variant against the recording, or against a baseline. Every array has a row for each trace of the batch.

    Decisions are named by the variant's ids. `run` and `sides` are None where no trace could be run at all.
    """

    def __init__(self, batch: CaseBatch, variant: Variant, baseline: Variant | None = None) -> None:
        self.batch, self.cases, self.variant = batch, batch.cases, variant
        self.run = run = batch.run(variant)
        self.baseline = batch.run(baseline) if baseline else None
        self.sides: tuple[EntryResults, EntryResults] | None = None
        self.status: Integers = np.full(batch.size, UNREPLAYABLE, np.uint8)  # positions in STATUSES
        self.known = self.stale = self.cases.no_rows()  # `known` has the rows that are not unreplayable
        if run is None or (baseline and self.baseline is None):
            lacking = "baseline" if run else "candidate"
            detail = f"the {lacking} has no decision or service for the entry {self.cases.entry!r}"
            self.gaps = [Gap(self.cases.all_rows(), ENTRY_GONE, detail)]
            return
        after = replayed_side(run, run.route.steps)
        before = replayed_side(self.baseline, run.route.steps) if self.baseline else recorded_side(run)
        self.sides, self.gaps = (before, after), list(run.gaps)
        if self.baseline:
            self.gaps += [gap._replace(detail=f"for the baseline, {gap.detail}") for gap in self.baseline.gaps]
        differs = ~same_result(before, after) & ~rows_of(self.gaps, batch.size)
        self.gaps += batch.not_reproduced(differs)
        self.known = ~rows_of(self.gaps, batch.size)
        differs &= self.known
        flags = (differs, CHANGED), (differs & after.failed, FAILED - CHANGED), (~self.known, UNREPLAYABLE)
        self.status = np.add.reduce([rows.view(np.uint8) * step for rows, step in flags], dtype=np.uint8)
        for each in filter(None, (run, self.baseline)):
            self.stale = self.stale | (each.flagged("stale") & self.known)

    @once
    def depends_on_agent(self) -> Mask:
        """The stale rows in which another answer could change the result. Finding them takes a run for each answer."""
        found = self.cases.no_rows()
        for run in filter(None, (self.run, self.baseline)):
            found |= trials.depends_on_agent(run, self.stale & ~found)
        return found

    @once
    def answered(self) -> Mask:
        """The rows in which the variant gives the caller a result: it neither fails nor is unreplayable."""
        return self.known & ~self.sides[1].failed if self.sides else self.known

    @once
    def reasons(self) -> Categories[tuple[str, str]]:
        """Each unreplayable trace's reason and detail: those of the first gap that stopped it."""
        found: Categories[tuple[str, str]] = Categories.repeat(None, self.batch.size)
        for gap in reversed(self.gaps):
            found = found.overlaid(gap.rows, Categories.repeat((gap.reason, gap.detail), self.batch.size))
        return found

    def before(self, name: str) -> Documents:
        """A decision's results before. A failed trace has none for the entry's outputs, since its caller got none."""
        written = self._written(0, name)
        return written.only(~self.sides[0].failed) if self.sides and self.is_output(name) else written

    def after(self, name: str) -> Documents:
        """A decision's results under the variant, in the rows that are `answered`."""
        return self._written(1, name).only(self.answered)

    def rules_after(self, name: str) -> Categories[Rules]:
        """The ids of the rules that a decision matches under the variant, in the rows that are `known`."""
        if self.sides is None or name not in self.sides[1].decisions:
            return Categories.repeat(None, self.batch.size)
        return self.sides[1].decisions[name].rules.only(self.known)

    def _written(self, side: int, name: str) -> Documents:
        if self.sides is None or name not in self.sides[side].decisions:
            return Documents.repeat(None, self.batch.size)
        return self.sides[side].decisions[name].written

    @once
    def differs(self) -> dict[str, Mask]:
        """By decision, the variant's first. One that a failed recording never reached does not differ."""
        if self.sides is None or (run := self.run) is None:
            return {}
        found, (before, after) = {}, self.sides
        for name in after.decisions | before.decisions:
            old, new, outcome = self._written(0, name), self._written(1, name), run.outcomes.get(name)
            shown = old.present | new.present
            if name in before.decisions and before.failed.any():
                shown &= ~before.failed | old.present | before.decisions[name].errors.present
            if outcome and old is self.cases[run.route.recorded_id(run.route.steps.by_id[name].decision)].written:
                found[name] = shown & ~(outcome.equal_as_recorded & outcome.done)  # the run has compared them
            else:
                found[name] = shown & ~same_values(old, new)
        return found

    def is_output(self, name: str) -> bool:
        return any(side.decisions[name].is_output for side in self.sides or () if name in side.decisions)

    def compared(self, name: str) -> tuple[Mask, Mask]:
        """The rows in which a decision has an "after" to compare, and those of them in which it changed."""
        if self.sides is None or name not in self.differs:
            return self.cases.no_rows(), self.cases.no_rows()
        failed_before, old = self.sides[0].failed, self._written(0, name)
        rows = self.answered & (old.present | self._written(1, name).present)
        newly_reached = failed_before if self.is_output(name) else failed_before & ~old.present
        return rows, rows & (self.differs[name] | newly_reached)
