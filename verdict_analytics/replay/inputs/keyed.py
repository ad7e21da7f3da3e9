"""A user's frame or file whose rows belong to traces, by `trace_id` or by `request_id`."""

from collections.abc import Sequence
from dataclasses import replace

from verdict_analytics.errors import counted, warn
from verdict_analytics.store.session import Session
from verdict_analytics.user_files.keys import ID_COLUMNS, key_texts, one_row_per_key
from verdict_analytics.user_files.read import read_table
from verdict_analytics.user_files.table import UserTable

_REQUESTS = "select distinct request_id, trace_id from trace_refs where request_id in (from _wanted)"
_TRACES = "select trace_id from traces where trace_id in (from _wanted)"


def by_trace(session: Session, given: object, name: str, columns: Sequence[str] = ()) -> UserTable:
    """A row for each trace that the user's table has, with its `trace_id`.

    Warns of rows that match no trace of the selection. Refuses a key that could mean two things. A header may spell
    `columns` in another letter case or spacing.
    """
    table = read_table(given, [ID_COLUMNS], columns, argument=name)
    key = next(key for key in ID_COLUMNS if key in table.frame.columns)
    table = one_row_per_key(replace(table, frame=table.frame.with_columns(key_texts(table, key))), [key])
    rows = table.frame.select(key).with_row_index("row")
    session.register("_wanted", rows.select(key).to_arrow())
    matched = rows.join(session.frame(_TRACES if key == "trace_id" else _REQUESTS), on=key).sort("row", "trace_id")
    if missing := len(rows) - matched["row"].n_unique():
        example = rows.join(matched, on="row", how="anti")[key][0]
        warn(f"Left out: {counted(missing, 'row')} of `{name}` matching no replayed trace, such as {key} {example}.")
    # Twirp's ids restart with its process, and a caller may send one id twice.
    if shared := (unsure := matched["row"].is_duplicated() | matched["trace_id"].is_duplicated()).sum():
        warn(f"Left out: `{name}` for {counted(int(shared), 'trace')} with a shared request id. Key it by trace_id.")
        matched = matched.filter(~unsure)
    table = table.take(matched["row"])
    return replace(table, frame=table.frame.with_columns(matched["trace_id"]))
