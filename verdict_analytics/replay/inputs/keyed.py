"""A user's frame or file whose rows belong to traces, by `trace_id` or by `request_id`."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import polars as pl

from verdict_analytics.errors import VerdictAnalyticsError, counted, warn
from verdict_analytics.store.session import Session
from verdict_analytics.user_files import UserTable, read_table

KEYS = ("trace_id", "request_id")

_REQUESTS = "select distinct request_id, trace_id from trace_refs where request_id in (from _wanted)"
_TRACES = "select trace_id from traces where trace_id in (from _wanted)"


@dataclass(frozen=True)
class Keyed:
    frame: pl.DataFrame  # a row per trace that the user's table has, with its `trace_id`
    is_text: bool  # it came from a CSV, so no column has a type
    fault: Callable[[int, str], VerdictAnalyticsError]  # for a row of `frame`


def by_trace(session: Session, given: object, name: str, columns: Sequence[str] = ()) -> Keyed:
    """Warns of rows that match no trace of the selection. Refuses a key that could mean two things.

    A file's header may spell `columns` in another letter case or spacing.
    """
    table = given if isinstance(given, UserTable) else None
    table = read_table(given, [KEYS], columns) if isinstance(given, str | os.PathLike) else table
    frame = table.frame if table else _frame(given, name)

    def fault(row: int, message: str) -> VerdictAnalyticsError:
        return table.fault(row, message) if table else VerdictAnalyticsError(f"`{name}`, row {row + 1}: {message}")

    key = next((key for key in KEYS if key in frame.columns), None)
    if key is None:
        raise VerdictAnalyticsError(
            f"`{name}` has no column trace_id or request_id, only: {', '.join(frame.columns[:12])}. Add or rename one."
        )
    ids = frame[key].cast(pl.Int64) if frame[key].dtype.is_float() else frame[key]
    frame = frame.with_columns(ids.cast(pl.String))
    rows = frame.select(key).with_row_index("row")
    if frame[key].drop_nulls().is_duplicated().any():
        rows = rows.filter(frame.select(pl.struct(pl.all()).is_first_distinct()).to_series())
        for row, value in rows.filter(pl.col(key).is_not_null() & ~pl.col(key).is_first_distinct()).head(1).rows():
            raise fault(row, f"{key} {value} is in an earlier row too, with other values. Keep one row for it.")
    session.register("_wanted", rows.select(key).to_arrow())
    matched = rows.join(session.frame(_TRACES if key == "trace_id" else _REQUESTS), on=key).sort("row", "trace_id")
    if missing := len(rows) - matched["row"].n_unique():
        example = rows.join(matched, on="row", how="anti")[key][0]
        warn(f"Left out: {counted(missing, 'row')} of `{name}` matching no replayed trace, such as {key} {example}.")
    # Twirp's ids restart with its process, and a caller may send one id twice.
    if shared := (unsure := matched["row"].is_duplicated() | matched["trace_id"].is_duplicated()).sum():
        warn(f"Left out: `{name}` for {counted(int(shared), 'trace')} with a shared request id. Key it by trace_id.")
        matched = matched.filter(~unsure)
    places = matched["row"]
    frame = frame[places].with_columns(matched["trace_id"])
    return Keyed(frame, bool(table and table.separator), lambda row, message: fault(places[row], message))


def _frame(given: object, name: str) -> pl.DataFrame:
    if isinstance(given, pl.LazyFrame | pl.DataFrame):
        return given.lazy().collect()
    try:
        return pl.DataFrame(given)  # type: ignore[arg-type]
    except (TypeError, ValueError, pl.exceptions.PolarsError) as error:
        raise VerdictAnalyticsError(f"`{name}` is a frame, or the path of a CSV or Parquet file. ({error})") from None
