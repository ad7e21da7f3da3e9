"""Find the traces of a batch whose results a changed model would alter."""

import math
from dataclasses import replace
from decimal import Decimal

import numpy as np

from verdict_analytics.engine.columnar.arrays import Floats, Integers, Mask
from verdict_analytics.engine.columnar.documents import Documents
from verdict_analytics.engine.once import once
from verdict_analytics.gates.regression.model_texts import PlacedText, with_texts
from verdict_analytics.gates.regression.mutations import Texts, Threshold
from verdict_analytics.model import elements as el
from verdict_analytics.replay.compare import same_values
from verdict_analytics.replay.decide.compute import compute
from verdict_analytics.replay.decide.context import Options
from verdict_analytics.replay.decide.shared_outcomes import SharedOutcomes
from verdict_analytics.replay.inputs.route import route_to
from verdict_analytics.replay.run.batch import CaseBatch
from verdict_analytics.replay.run.rerun import Rerun

_SAMPLE = 128  # a search narrows a move down on this many traces, and then asks the rest whether any is nearer
_RESOLUTION = 200_000_000  # two moves that differ by less than one part in this many count as one


class Trial:
    """A batch as its own version decides it, with nothing taken from the recording but the agents' answers."""

    def __init__(self, batch: CaseBatch) -> None:
        run = batch.run_as_recorded(Options("never", fill=False))
        assert run is not None
        self.batch, self.run = batch, run
        self.rows = batch.cases.all_rows()  # those that can become test cases
        self._columns: dict[tuple[str, int], Documents] = {}

    def noticing(self, texts: Texts, rows: Mask) -> Mask:
        """Those of these rows in which the model with these texts gives any decision another result."""
        run, cases, steps = self.run, self.batch.cases, self.run.route.steps
        found, owner = cases.no_rows(), next(iter(texts)).owner
        affected = {name for name, step in steps.by_id.items() if owner.id in step.owners}
        if not affected or not all(_parses(run, placed, text) for placed, text in texts.items()):
            return found
        route = route_to(with_texts(steps.program, texts), cases, steps.plan, steps.program)
        assert route is not None
        # Every decision's result is compared, so a change need not be followed downstream.
        kept = {name: outcome for name, outcome in run.outcomes.items() if name not in affected}
        context = replace(run.context, route=route, outcomes={}, evaluations={})
        changed = Rerun(context, SharedOutcomes(), lambda: None, rows, kept)
        for name in affected:
            old, new = run.outcomes[name], changed.outcomes[name]
            found |= cases[name].finished & (new.failed | (new.done & ~same_values(old.written, new.written)))
            found |= cases[name].failed & new.done
        return found & rows

    def column(self, placed: PlacedText) -> Documents | None:
        """The values that a cell tests, if its table is the whole logic of one of the entry's decisions."""
        step, table = self.run.route.steps.by_id.get(placed.owner.id), placed.node
        if step is None or placed.path or placed.source.role != "when" or not isinstance(table, el.DecisionTable):
            return None
        if (key := (placed.owner.id, placed.source.index)) not in self._columns:
            logic = el.LiteralExpression("", table.inputs[placed.source.index].expression)
            tested = replace(step, decision=replace(step.decision, logic=logic))
            self._columns[key] = compute(self.run.context, tested, self.rows).written
        return self._columns[key]

    def nearest(self, threshold: Threshold, within: int | None) -> tuple[int, Mask] | None:
        """The largest move that no row notices, and rows that notice the next. None if no move is noticed.

        Only moves of up to `within` steps are tried.
        """
        unnoticed, found = 0, None
        # A large move of a formula's constant can leave every row to the interpreter, so a sample bounds it first.
        if within is None and self.batch.size > _SAMPLE and self.column(threshold.literals[0].placed) is None:
            sample, trial = self._spread_sample
            if found := trial.nearest(threshold, None):
                within, found = found[0], (found[0], _among(sample, found[1]))
        if within == 0:
            return found
        for noticed in threshold.reaches if within is None else (within,):
            if (rows := self.noticing(threshold.moved(noticed), self.rows)).any():
                break
            unnoticed = noticed
        while rows.any():
            found = self._narrowed(threshold, rows, unnoticed, noticed)
            if (noticed := found[0]) <= unnoticed:
                break
            rows = self.noticing(threshold.moved(noticed), self.rows)
        return found

    @once
    def _spread_sample(self) -> tuple[Mask, "Trial"]:
        return self._sample(np.flatnonzero(self.rows))

    def _sample(self, positions: Integers) -> tuple[Mask, "Trial"]:
        sample = self.batch.cases.no_rows()
        sample[positions[:: math.ceil(len(positions) / _SAMPLE)]] = True
        return sample, Trial(self.batch.take(sample))

    def _narrowed(self, threshold: Threshold, rows: Mask, unnoticed: int, noticed: int) -> tuple[int, Mask]:
        """Halve the range of moves, on a sample of the rows that notice the largest."""
        if noticed - unnoticed == 1:
            return unnoticed, rows
        positions, guesses = np.flatnonzero(rows), []
        if (distances := self._distances(threshold, rows)) is not None and np.isfinite(nearest := distances.min()):
            positions = positions[np.argsort(distances, kind="stable")[:_SAMPLE]]
            guesses = [int(nearest * (1 + 1e-9)) + 1, int(nearest * (1 - 1e-9)) - 1]
        sample, trial = self._sample(positions)
        left = trial.rows
        while noticed - unnoticed > max(1, noticed // _RESOLUTION):
            guesses = [guess for guess in guesses if unnoticed < guess < noticed]
            middle = guesses[0] if guesses else _between(unnoticed, noticed)
            if (nearer := trial.noticing(threshold.moved(middle), left)).any():
                left, noticed = nearer, middle
            else:
                unnoticed = middle
        return unnoticed, _among(sample, left)

    def _distances(self, threshold: Threshold, rows: Mask) -> Floats | None:
        """How many steps each row's tested value is from a cell's number. This only guides the search."""
        column = self.column(threshold.literals[0].placed)
        if column is None or not isinstance(threshold.value, Decimal):
            return None
        is_number, values = column.numbers
        distances = np.abs(values[rows] - float(threshold.value)) / float(threshold.step)
        return np.where(is_number[rows], distances, np.inf)


def _among(sample: Mask, rows: Mask) -> Mask:
    """Rows of a sample, as rows of the batch that it was taken from."""
    found = sample.copy()
    found[sample] = rows
    return found


def _between(low: int, high: int) -> int:
    """The middle in orders of magnitude while the two are far apart."""
    return max(low + 1, int((max(low, 1) * high) ** 0.5)) if high > 4 * max(low, 1) else (low + high) // 2


def _parses(run: Rerun, placed: PlacedText, text: str) -> bool:
    parsed = run.route.steps.program.parsed
    return (parsed.test_meaning(text) if placed.source.is_test else parsed.expression_meaning(text)) != text
