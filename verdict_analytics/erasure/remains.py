"""What an archive still holds of a person after an erasure."""

import re

import msgspec
import pyarrow as pa

from verdict_analytics.errors import counted
from verdict_analytics.store.database import identifier
from verdict_analytics.store.schemas import TABLES, TEXT, TEXTS
from verdict_analytics.store.session import Session

_FEW_TRACES = 1000  # an erasure for one person; retention erases far more, and is about nobody in particular
_SHOWN_AS = {"statement_copies": "statements", "artifact_copies": "artifacts", "event_copies": "session_events"}
# These repeat what other tables hold, or have nothing but hashes.
_NOT_SEARCHED = ("table_runs", "agent_calls", "statement_copies", "forgotten_ids")

_RELATED_REQUESTS = """
with erased_values as (
  select request_id as text from trace_refs where trace_id in (select trace_id from _erased)
  union
  select atom ->> '$'
  from (select distinct inputs from nodes where trace_id in (select trace_id from _erased)), json_tree(inputs)
)
select report_id from _all_untraced where request_id in (from erased_values)
"""
_RELATED_EVENTS = """
select count(distinct event_id) from _all_agent_events
join (select request_id from trace_refs where request_id <> '' and trace_id in (select trace_id from _erased))
  on contains(call_id, request_id) or contains(session_ref, request_id)
where request_id is distinct from $text
"""


def whole_word(text: str) -> str:
    """A pattern for the text, plain or as JSON spells it, where it is not part of a longer word or number."""
    spellings = sorted({text, msgspec.json.encode(text).decode()[1:-1]})
    escaped = "|".join(re.sub(r"[^\w\x80-\U0010ffff]", lambda char: rf"\x{ord(char[0]):02x}", s) for s in spellings)
    return rf"(?:^|[^0-9A-Za-z]|\\[nrt])(?:{escaped})(?:$|[^0-9A-Za-z])"


def related_requests(session: Session, erased_traces: int) -> set[str]:
    """Untraced requests whose id is the request id, or an input, of a trace that is being erased."""
    if not session.count("untraced") or not 0 < erased_traces <= _FEW_TRACES:
        return set()
    return {report_id for (report_id,) in session.rows(_RELATED_REQUESTS)}


def related_events(session: Session, erased_traces: int, text: str | None) -> int:
    """How many journal events have in their ids the request id of an erased trace, other than `text`."""
    if not session.count("agent_events") or not 0 < erased_traces <= _FEW_TRACES:
        return 0
    return int(session.rows(_RELATED_EVENTS, {"text": text})[0][0])


def places_of(session: Session, text: str) -> list[str]:
    """Each stored column that holds the text as a whole word, in the whole archive, with its number of rows."""
    places = []
    for table, spec in TABLES.items():
        if table in _NOT_SEARCHED or not session.count(table):
            continue
        columns = [field for field in spec.schema if field.type in (TEXT, TEXTS, pa.binary())]
        if columns:
            counts = ", ".join(f"count(*) filter (regexp_matches({identifier(c.name)}::text, $word))" for c in columns)
            (found,) = session.rows(f"select {counts} from _all_{table}", {"word": whole_word(text)})
            places += [
                f"{_SHOWN_AS.get(table, table)}.{column.name} ({counted(count, 'row')})"
                for column, count in zip(columns, found, strict=True)
                if count
            ]
    return places
