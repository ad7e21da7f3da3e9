"""`cases` under a variant: the recorded inputs and labels, beside that variant's results.

It has only the columns that the metrics read.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from verdict_analytics.costs.session import PricedSession
from verdict_analytics.engine.columnar.arrays import Mask, mask
from verdict_analytics.engine.program import Program
from verdict_analytics.policy.scores.metrics import Metric, measure
from verdict_analytics.policy.scores.replays import Replayed, Wanted
from verdict_analytics.records.cases.caveats import warn_of_named_columns
from verdict_analytics.records.cases.columns import TRACE_COLUMNS
from verdict_analytics.records.decision_names import DecisionField
from verdict_analytics.replay.results.typed import typed_series
from verdict_analytics.store.database import identifier, literal

_LISTED = 8


def results_read(metrics: Sequence[Metric], labels: Sequence[str], program: Program) -> Wanted:
    """The program's decisions that the metrics name, and the fields that they name as in "offer.status"."""
    taken, wanted = {name.lower() for name in (*TRACE_COLUMNS, *labels)}, {}
    for decision in program.decisions:
        name = decision.id
        while name.lower() in taken:
            name = f"output.{name}"
        taken.add(name.lower())
        if any(metric.reads(name) for metric in metrics):
            wanted[name] = DecisionField(decision.id)
        for column in {column for metric in metrics for column in metric.columns}:
            if column.lower().startswith(f"{name.lower()}."):
                wanted.setdefault(column, DecisionField(decision.id, tuple(column[len(name) + 1 :].split("."))))
    return wanted


class VariantCases:
    def __init__(self, session: PricedSession, metrics: Sequence[Metric], trace_ids: pl.Series) -> None:
        self._session, self._metrics = session, metrics
        self.labels = [name for name in session.label_names if any(metric.reads(name) for metric in metrics)]
        self._recorded = self._recorded_columns(trace_ids)
        self.labelled: Mask = np.ones(len(trace_ids), np.bool_)  # the traces that have every label that is read
        for name in self.labels:
            self.labelled &= mask(self._recorded[name].is_not_null())
        self._types: dict[str, pl.DataType] = {}  # of each result, in the first variant that had a value for it
        self._never_given = {pair for metric in metrics for pair in metric.compared_texts}
        self._given: dict[str, set[str]] = {}

    def frame(self, replayed: Replayed) -> pl.DataFrame:
        """A row for every trace, whether or not the variant answers it."""
        columns = []
        for name, values in replayed.results.items():
            # A field that no result has is more likely misspelt than null, so the metric should fail.
            if "." not in name or values.present.any() or name in self._types:
                columns.append(column := _typed_like(typed_series(values).alias(name), self._types.get(name)))
                if column.dtype != pl.Null:
                    self._types.setdefault(name, column.dtype)
        taken = {column.name.lower() for column in columns}
        frame = self._recorded.select(name for name in self._recorded.columns if name.lower() not in taken)
        self._look_for_compared_texts(columns)
        return frame.hstack(columns)

    def measure(self, frame: pl.DataFrame, rows: Mask, where: str) -> pl.DataFrame:
        """One row of metrics. Over no traces each is null, even a count."""
        if not (self._metrics and rows.any()):
            return pl.DataFrame({metric.name: [None] for metric in self._metrics})
        return measure(self._session, self._metrics, frame if rows.all() else frame.filter(rows), where)

    def labelled_share(self, metric: Metric) -> tuple[list[str], float]:
        """The labels that a metric reads, and the share of all traces that have them."""
        labels = [name for name in self.labels if metric.reads(name)]
        lacking = len(self._recorded) - len(self._recorded.drop_nulls(labels)) if labels else 0
        return labels, 1 - lacking / len(self._recorded)

    def texts_never_given(self) -> list[str]:
        """A sentence for each text that a metric compares a result with, and that no variant gave."""
        found = []
        for name, text in sorted(self._never_given):
            if given := sorted(self._given.get(name, ())):
                metric = next(each for each in self._metrics if (name, text) in each.compared_texts)
                found.append(
                    f"The metric {metric.name!r} compares {name} with {literal(text)}, which no model gave on these "
                    f"traces. They gave: {', '.join(map(literal, given[:_LISTED]))}."
                )
        return found

    def _recorded_columns(self, trace_ids: pl.Series) -> pl.DataFrame:
        session, frame = self._session, trace_ids.to_frame("trace_id")
        inputs = {
            name: column
            for name, column in session.case_columns().items()
            if all(own.kind == "input" for own in column.of_model.values()) and self._is_read(name)
        }
        warn_of_named_columns(inputs)
        own = [name for name in TRACE_COLUMNS if name not in ("trace_id", "error") and self._is_read(name)]
        if names := [*own, *inputs, *self.labels]:
            cases = session.cases_sql(joins=bool(self.labels) or "request_id" in own)
            recorded = session.frame(f"select trace_id, {', '.join(map(identifier, names))} from ({cases})")
            frame = frame.join(recorded, on="trace_id", how="left", maintain_order="left")
        # A trace that fails under the variant is left out, so none of those that remain has an error.
        frame = frame.with_columns(error=pl.lit(None, pl.String), __row=pl.lit(True))
        return frame.drop(name for name in ("trace_id", "error") if not self._is_read(name))

    def _is_read(self, column: str) -> bool:
        return any(metric.reads(column) for metric in self._metrics)

    def _look_for_compared_texts(self, results: Sequence[pl.Series]) -> None:
        columns = {column.name.lower(): column for column in results}
        for name in {name for name, _ in self._never_given}:
            first, *keys = [name] if name.lower() in columns else name.split(".")
            column = columns.get(first.lower())
            for key in keys:
                has_key = column is not None and column.dtype == pl.Struct and key in column.struct.fields
                column = column.struct.field(key) if column is not None and has_key else None
            if column is not None and column.dtype == pl.String:
                given = column.drop_nulls().unique()
                self._never_given -= {(name, text) for own, text in self._never_given if own == name and text in given}
                self._given.setdefault(name, set()).update(given.sort().head(_LISTED))


def _typed_like(column: pl.Series, known: pl.DataType | None) -> pl.Series:
    """Gives what has no value here the type that it has under another variant, so that one metric reads both."""
    if column.null_count() == len(column):
        return pl.repeat(None, len(column), dtype=known or pl.Null, eager=True).alias(column.name)
    if isinstance(column.dtype, pl.List) and isinstance(known, pl.List) and not column.list.len().sum():
        return column.cast(known)
    if not isinstance(column.dtype, pl.Struct):
        return column
    types = {field.name: field.dtype for field in known.fields} if isinstance(known, pl.Struct) else {}
    members = {name: pl.repeat(None, len(column), eager=True).alias(name) for name in types}
    members |= {member.name: member for member in column.struct.unnest()}
    typed = pl.DataFrame([_typed_like(each, types.get(name)) for name, each in members.items()])  # type: ignore[arg-type]
    return pl.select(pl.when(column.is_not_null()).then(typed.to_struct()).alias(column.name)).to_series()
