"""The reasons found in one batch, each with the traces that it holds for."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from verdict_analytics.engine.columnar.arrays import Integers, Mask
from verdict_analytics.engine.columnar.documents import Documents
from verdict_analytics.errors import VerdictAnalyticsError
from verdict_analytics.replay.inputs.recorded import Cases

MAX_ROWS = 30_000_000  # an answer takes about 200 bytes a row

RULE, DEFAULT, NO_MATCH, EMPTY = "rule", "default", "no_match", "empty"
AGENT, AGENT_FAILED, EXPRESSION, SUPPLIED, UNKNOWN = "agent", "agent_failed", "expression", "supplied", "unknown"


class Reason(NamedTuple):
    """What a row says whichever trace it is about."""

    decision_id: str
    kind: str
    rule_id: str | None = None
    position: int | None = None
    passed_over: bool = False
    conditions: str | None = None
    outputs: str | None = None
    annotation: str | None = None
    note: str | None = None


_OF_REASON: dict[str, Any] = dict.fromkeys(Reason._fields, pl.String) | {
    "position": pl.Int64,
    "passed_over": pl.Boolean,
}
_OF_TRACE: dict[str, Any] = {"row": pl.Int64, "depth": pl.Int64, "values": pl.String, "reason": pl.Int64}
SCHEMA: dict[str, Any] = {"trace_id": pl.String} | _OF_TRACE | _OF_REASON


class _Piece(NamedTuple):
    reason: int  # its place among the reasons
    rows: Integers
    depths: Integers


class ReasonRows:
    def __init__(self, cases: Cases, rows_so_far: int) -> None:
        self._cases, self._count = cases, rows_so_far
        self._reasons: list[Reason] = []
        # By the values that they show, so that the rules of a large table have their JSON written together.
        self._pieces: dict[tuple[tuple[str, Documents], ...] | None, list[_Piece]] = {}
        self.explained, self.incomplete, self.lacking_values = cases.no_rows(), cases.no_rows(), cases.no_rows()

    def add(self, reason: Reason, rows: Mask, depths: Integers, values: Mapping[str, Documents] | None = None) -> None:
        if not len(places := np.flatnonzero(rows)):
            return
        self._count += len(places)
        if self._count > MAX_ROWS:
            raise VerdictAnalyticsError(
                f"The reasons would take more than the limit of {MAX_ROWS:,} rows. Ask for fewer traces at a time, "
                "with where(...), or leave out the rules passed over, with passed_over=False (--no-passed-over)."
            )
        self.explained = self.explained | rows
        if reason.kind == UNKNOWN or (reason.passed_over and reason.conditions is None):
            self.incomplete = self.incomplete | rows
        for each in (values or {}).values():
            self.lacking_values = self.lacking_values | (rows & ~each.present)
        shown = None if values is None else tuple(values.items())
        self._pieces.setdefault(shown, []).append(_Piece(len(self._reasons), places, depths.take(places)))
        self._reasons.append(reason)

    def frame(self) -> pl.DataFrame:
        """The rows with `started_at`, by which they are sorted, and within a trace the nearest reasons first."""
        traces = pl.DataFrame([self._cases.column(name) for name in ("started_at", "trace_id")])
        ranks = np.argsort(traces.select(pl.arg_sort_by("started_at", "trace_id")).to_series().to_numpy())
        frames = [_rows(pieces, None if shown is None else dict(shown)) for shown, pieces in self._pieces.items()]
        rows = pl.concat([pl.DataFrame(schema=_OF_TRACE), *frames], rechunk=True)
        rows = rows[np.lexsort((rows["reason"].to_numpy(), rows["depth"].to_numpy(), ranks[rows["row"].to_numpy()]))]
        reasons = pl.DataFrame(self._reasons, _OF_REASON, orient="row")
        return traces[rows["row"]].hstack(rows["depth", "values"]).hstack(reasons[rows["reason"]])


def _rows(pieces: list[_Piece], values: Mapping[str, Documents] | None) -> pl.DataFrame:
    """`values` become a JSON object. One that is not known is left out, and with none known there is no object."""
    places = np.concatenate([piece.rows for piece in pieces])
    texts: pl.Series | str | None = None if values is None else "{}"
    if values:
        any_known = np.logical_or.reduce([each.present for each in values.values()])
        texts = Documents.objects(any_known, values).take(places).texts
    frame = pl.DataFrame({"row": places, "depth": np.concatenate([piece.depths for piece in pieces])})
    reasons = np.repeat([piece.reason for piece in pieces], [len(piece.rows) for piece in pieces])
    return frame.with_columns(values=pl.lit(texts), reason=reasons).cast(pl.Schema(_OF_TRACE))
