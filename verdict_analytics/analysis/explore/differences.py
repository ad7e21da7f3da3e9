"""`contrast` for the explorer: the view's inputs are ranked once, and each comparison then only counts."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import polars as pl
import pyarrow.compute as pc

from verdict_analytics.analysis.compare.contrast import RankedField, contrast_of, ranked
from verdict_analytics.analysis.compare.fields import case_fields
from verdict_analytics.analysis.explore.trace_index import TraceIndex
from verdict_analytics.errors import VerdictAnalyticsError
from verdict_analytics.records.case_table.reader import selected_pieces
from verdict_analytics.records.case_table.values import Integers, Mask
from verdict_analytics.records.cases.caveats import warn_of_unseen_inputs
from verdict_analytics.records.cases.columns import ModelCases
from verdict_analytics.records.cases.session import CaseSession
from verdict_analytics.store.source import Source

_MAX_KEPT = 25_000_000  # traces times inputs, at four bytes each. A larger model is read again for each comparison.


class Differences:
    def __init__(self, source: Source, index: TraceIndex) -> None:
        self._source, self._index = source, index
        self._kept: tuple[str, Integers, list[RankedField]] | None = None  # of the model that was last compared
        self._reading = threading.Lock()

    def between(self, model_id: str, listed: Mask, rest: Mask) -> pl.DataFrame:
        """The rows of `contrast` for two sets of traces. Those of other models are ignored."""
        with self._inputs(model_id) as (rows, fields):
            return contrast_of(fields, _picked(listed, rows), _picked(rest, rows))

    def read_ahead(self, model_id: str) -> None:
        with self._inputs(model_id):
            pass

    def warn_of_unseen_inputs(self, model_id: str) -> None:
        with self._cases(model_id) as model:
            warn_of_unseen_inputs(model)

    @contextmanager
    def _cases(self, model_id: str) -> Iterator[ModelCases]:
        with CaseSession.open(self._source) as session:
            pieces = [each for each in selected_pieces(session) if each.section.model_id == model_id]
            if not pieces:
                raise VerdictAnalyticsError("These traces are no longer in the archive. Run the cell again.")
            yield ModelCases(session, pieces)

    @contextmanager
    def _inputs(self, model_id: str) -> Iterator[tuple[Integers, Iterable[RankedField]]]:
        """The model's inputs, and the row in the index of each of their traces; -1 for one that was ingested since."""
        with self._reading:
            if self._kept and self._kept[0] == model_id:
                yield self._kept[1:]
                return
            with self._cases(model_id) as model:
                rows = pc.index_in(model.trace("trace_id"), self._index.ids).fill_null(-1).to_numpy()
                fields: Iterable[RankedField] = map(ranked, case_fields(model, outputs=False))
                if model.size * len(model.inputs) <= _MAX_KEPT:
                    fields = [_narrowed(each) for each in fields]
                    self._kept = model_id, rows, fields
                yield rows, fields


def _narrowed(field: RankedField) -> RankedField:
    return field._replace(scale=replace(field.scale, codes=field.scale.codes.astype(np.int32)))


def _picked(traces: Mask, rows: Integers) -> Mask:
    return np.asarray(traces[rows] & (rows >= 0))
