"""Replays the traces that changed on each mix of edits, and notes which mixes move each of them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from verdict_analytics.engine.columnar.arrays import Integers, Mask, combinations
from verdict_analytics.engine.columnar.documents import Documents
from verdict_analytics.policy.attribution.edits import Edit, Edits, edits_between
from verdict_analytics.policy.attribution.shapley import Design, design
from verdict_analytics.records.decision_names import DecisionField
from verdict_analytics.replay.compare import same_values
from verdict_analytics.replay.variants import CHANGED, FAILED, CaseBatch, Job, Judgement, Variant

# A row per trace and field that changed, with JSON texts; a trace that newly fails has one row, under the first field.
# Traces that the same mixes move have the same `pattern`.
TRACES: dict[str, Any] = {
    **dict.fromkeys(("trace_id", "field", "before", "after"), pl.String),
    **dict.fromkeys(("failed", "failed_before", "mix_failed", "mix_unreplayable"), pl.Boolean),
    "pattern": pl.Int64,
}
# A row per pattern and edit, with that edit's part in one trace.
PARTS: dict[str, Any] = {
    "pattern": pl.Int64,
    **dict.fromkeys(("edited_id", "edited_name", "edit"), pl.String),
    **dict.fromkeys(("needed", "alone"), pl.Boolean),
    "share": pl.Float64,
}

# What is credited where a trace moves with no edit at all.
_SUPPLIED = Edit("inputs", "Supplied inputs", "the values that `inputs` adds change the old model's result too")
_UNEXPLAINED = Edit("(unexplained)", "No edit", "the result differs although the logic does not")


@dataclass(frozen=True)
class BatchMoves:
    """What is found in one batch. Each pair of frames numbers its own patterns from 0."""

    size: int
    flipped: pl.Series  # the ids of the changed and the newly failing traces
    frames: list[tuple[pl.DataFrame, pl.DataFrame]]  # of TRACES and of PARTS
    sampled_edits: int = 0  # how many edits there are, where that is too many to try every mix


class _Change:
    """The traces in which one field changed, or which newly fail, and the mixes that do the same to each."""

    def __init__(self, judged: Judgement, field: DecisionField, rows: Mask, *, failed: bool) -> None:
        self.field, self.rows, self.failed = field, rows, failed
        assert judged.sides is not None
        positions = np.flatnonzero(rows)
        self._ids = judged.batch.trace_ids.gather(positions)
        self._before = _values(judged.before(field.decision_id), field).take(positions)
        self._after = _values(judged.after(field.decision_id), field).take(positions)
        self._failed_before = judged.sides[0].failed[positions]
        self._patterns: Integers = np.zeros(len(positions), np.uint8)
        self._moved_by = np.zeros((1, 0), np.bool_)  # a row per pattern and a column per mix
        self._mix_failed, self._mix_unreplayable = np.zeros((2, len(positions)), np.bool_)

    def record(self, moved: Mask | bool) -> None:
        """Note which of the traces the next mix moves."""
        moved = np.broadcast_to(moved, len(self._ids))
        patterns, examples = combinations([(self._patterns, len(self._moved_by)), (moved, 2)], len(moved))
        self._moved_by = np.column_stack([self._moved_by[self._patterns[examples]], moved[examples]])
        self._patterns = patterns

    def record_mix(self, mix: Judgement, positions: Integers) -> None:
        """`positions` are those of the traces in the mix's batch."""
        fails = mix.status.take(positions) == FAILED
        self._mix_unreplayable |= ~mix.known.take(positions)
        if self.failed:
            self.record(fails)
            return
        self._mix_failed |= fails
        values = _values(mix.after(self.field.decision_id), self.field).take(positions)
        is_after = same_values(values, self._after) | ~(values.present | self._after.present)
        self.record(is_after & mix.answered.take(positions))

    def traces(self) -> pl.DataFrame:
        columns = {"trace_id": self._ids, "before": self._before.texts, "after": self._after.texts}
        frame = pl.DataFrame(columns).with_columns(
            pl.col("before", "after").fill_null("null"),
            field=pl.lit(self.field.name),
            failed=pl.lit(self.failed),
            failed_before=pl.Series(self._failed_before),
            mix_failed=pl.Series(self._mix_failed),
            mix_unreplayable=pl.Series(self._mix_unreplayable),
            pattern=pl.Series(self._patterns, dtype=pl.Int64),
        )
        return frame.select(*TRACES)

    def parts(self, edits: list[Edit], plan: Design, no_edit: Edit) -> pl.DataFrame:
        moved_by = dict(zip(plan.mixes, self._moved_by.T, strict=True))
        shares = self._moved_by @ plan.weights / plan.scale
        everything = frozenset(range(len(edits)))
        found = [
            (edit, ~moved_by[everything - {n}], moved_by[frozenset([n])], shares[:, n]) for n, edit in enumerate(edits)
        ]
        if (unedited := moved_by[frozenset()]).any():
            found.append((no_edit, unedited & (shares == 0).all(axis=1), unedited, unedited.astype(np.float64)))
        rows = [
            (pattern, edit.id, edit.title, edit.text, *measures)
            for edit, *columns in found
            for pattern, measures in enumerate(zip(*(column.tolist() for column in columns), strict=True))
        ]
        return pl.DataFrame(rows, PARTS, orient="row")


def moving_rows(fields: tuple[DecisionField, ...], outputs_only: bool, job: Job, batch: CaseBatch) -> Mask:
    """The rows that `moves_in_batch` has anything to say of."""
    judged = job.judge(batch)
    rows: Mask = judged.status == CHANGED
    for _, changed, _ in _wanted(judged, fields, outputs_only):
        rows |= changed
    return rows


def _wanted(
    judged: Judgement, fields: tuple[DecisionField, ...], outputs_only: bool
) -> list[tuple[DecisionField, Mask, bool]]:
    """Each field with the rows in which it changed. The last item, which alone says True, has those that newly fail."""
    own = [field for field in fields if judged.is_output(field.decision_id) or not outputs_only]
    failing = (own or fields)[0], judged.status == FAILED, True
    return [*((field, _changed(judged, field), False) for field in own), failing]


def moves_in_batch(fields: tuple[DecisionField, ...], outputs_only: bool, job: Job, batch: CaseBatch) -> BatchMoves:
    judged = job.judge(batch)
    flipped = batch.trace_ids.filter((judged.status == FAILED) | (judged.status == CHANGED))
    wanted = _wanted(judged, fields, outputs_only)
    changes = [_Change(judged, field, rows, failed=failed) for field, rows, failed in wanted if rows.any()]
    if not changes:
        return BatchMoves(batch.size, flipped, [])
    recorded = Variant(batch.recorded_program) if batch.recorded_program else None
    edits = edits_between(job.baseline_variant or recorded, job.variant)
    plan = design(len(edits.all))
    _replay_mixes(job, batch, changes, edits, plan)
    no_edit = _SUPPLIED if job.supplement else _UNEXPLAINED
    frames = [(change.traces(), change.parts(edits.all, plan, no_edit)) for change in changes]
    return BatchMoves(batch.size, flipped, frames, len(edits.all) if plan.is_sampled else 0)


def _replay_mixes(job: Job, batch: CaseBatch, changes: list[_Change], edits: Edits, plan: Design) -> None:
    rows = np.logical_or.reduce([change.rows for change in changes])
    if callable(job.options.agents):  # the whole batch has that function's answers, which would be asked for again
        rows = batch.cases.all_rows()
    taken = batch if rows.all() else batch.take(rows)
    positions = [np.flatnonzero(change.rows[rows]) for change in changes]
    may_move_unedited = bool(job.supplement and not job.baseline and batch.recorded_program)
    for mix in plan.mixes:
        is_candidate = len(mix) == len(edits.all)
        if is_candidate or not (mix or may_move_unedited):
            for change in changes:
                change.record(is_candidate)
            continue
        judged = job.judge(taken, edits.mix(mix))
        for change, own in zip(changes, positions, strict=True):
            change.record_mix(judged, own)


def _changed(judged: Judgement, field: DecisionField) -> Mask:
    changed = judged.compared(field.decision_id)[1]
    if not (field.path and changed.any()):
        return changed
    before, after = (_values(side(field.decision_id), field) for side in (judged.before, judged.after))
    return changed & ~same_values(before, after)


def _values(results: Documents, field: DecisionField) -> Documents:
    return results.at(field.path).or_null() if field.path else results
