"""Traces by id, request id, input value, or key of an object in the inputs."""

import re
from datetime import date

import msgspec
import polars as pl

from verdict_analytics.errors import VerdictAnalyticsError, counted, warn
from verdict_analytics.records.caveats import warn_of_gaps
from verdict_analytics.store.session import Session
from verdict_analytics.store.source import Source

_NUMBER = re.compile(r"-?(0|[1-9]\d{0,300})(\.\d+)?([eE][-+]?\d{1,2})?", re.ASCII)
_SHORTEST_ID = 8  # fewer digits would start some trace's id by chance

_STARTS_A_VALUE = " or ".join(f"contains(inputs, '{before}' || $token)" for before in ":[,")
# Each has a test on a whole document, which spares parsing nearly all of them, one on a value in it, and one on a key.
_EQUAL = (
    f"contains(inputs, $quoted) or (contains(inputs, $token) and ({_STARTS_A_VALUE}))",
    "case when type = 'VARCHAR' then atom ->> '$' = $text else atom::varchar = $token end",
    "key = $text",
)
_CONTAINS = (
    # A pattern is found sooner than `lower` is applied. The two agree on letter case in all of ASCII but `i`.
    "if(regexp_matches(inputs, $plain_part, 'il'), contains(lower(inputs), lower($quoted[2:-2])), false)"
    " or contains(inputs, $token)",
    "contains(lower(atom ->> '$'), lower($text)) or atom::varchar = $token",
    # Part of a key counts only if the key looks like an id. Otherwise any syllable would find the names of fields.
    "(lower(key) = lower($text) or contains(lower(key), lower($text)) and regexp_matches(key, '[0-9@]'))",
)
_FIND = r"""
with candidates as (
  select trace_id, inputs, case when depth > 1 or node_kind in ('agentDecision', 'decisionService')
    then decision_id || ': ' else '' end as owner
  from nodes where {documents}
), paths as (
  -- A key at the top is the name of an input, and a list's keys are positions.
  select inputs, fullkey
  from (select distinct inputs from candidates), json_tree(inputs)
  where ({values}) or ({keys} and path <> '$' and not ends_with(fullkey, ']'))
), places as (
  select trace_id, 0 as place, 'trace_id' as path from traces
  where length($text) >= {shortest} and starts_with(trace_id, lower($text))
  union all
  select trace_id, 1, 'request_id' from trace_refs where {requests}
  union all
  select trace_id, 2 + (owner <> '')::int,
    owner || regexp_replace(fullkey, '\."((?:[^"\\]|\\.)*)"', '.\1', 'g')[3:]
  from candidates join paths using (inputs)
), found as (
  select trace_id, list_transform(list_sort(list(distinct (place, path))), lambda pair: pair[2]) as matched_in
  from places group by all
), requests as (
  select trace_id, coalesce(min(request_id) filter ({requests}), min(request_id)) as request_id
  from trace_refs semi join found using (trace_id) group by all
)
select trace_id, started_at, model_id, model_hash, request_id, matched_in, output, error
from traces join found using (trace_id) left join requests using (trace_id)
order by started_at desc, trace_id
"""


def find(source: Source, value: object, *, contains: bool = False) -> pl.DataFrame:
    text = text_of(value)
    with Session.open(source) as session:
        found = search(session, text, contains=contains)
        if matched_an_id(found):
            return found
        warn_of_gaps(session)
        hidden = count_unsearchable(session)
    if hidden:
        warn(f"Not searched: the inputs that redaction or summary mode kept out of {counted(hidden, 'trace')}.")
    return found


def search(session: Session, text: str, *, contains: bool = False) -> pl.DataFrame:
    documents, values, keys = _CONTAINS if contains else _EQUAL
    requests = "contains(lower(request_id), lower($text))" if contains else "request_id = $text"
    sql = _FIND.format(documents=documents, values=values, keys=keys, requests=requests, shortest=_SHORTEST_ID)
    quoted = msgspec.json.encode(text).decode()
    plain = {"plain_part": max(re.split(r"[^ -~]|[iI]", quoted[1:-1]), key=len)} if contains else {}
    return session.frame(sql, {"text": text, "quoted": quoted, "token": _token(text), **plain})


def matched_an_id(found: pl.DataFrame) -> bool:
    return bool(found["matched_in"].list.first().is_in(["trace_id", "request_id"]).any())


def count_unsearchable(session: Session, among: str = "true") -> int:
    """The selected traces, among those that pass an SQL condition, whose inputs are not all recorded."""
    return int(session.rows(f"select count(*) from traces where mode in ('summary', 'redacted') and {among}")[0][0])


def text_of(value: object) -> str:
    if value is None or isinstance(value, list | tuple | set | dict | bytes | pl.Series) or not str(value).strip():
        raise VerdictAnalyticsError(f"Cannot look for {value!r}. Give one request id, trace id or input value.")
    if isinstance(value, bool):
        return str(value).lower()
    return value.isoformat() if isinstance(value, date) else str(value).encode(errors="replace").decode()


def _token(text: str) -> str | None:
    """The number or truth value that the text spells, as the archive stores it."""
    if text in ("true", "false"):
        return text
    if not _NUMBER.fullmatch(text):
        return None
    whole, _, fraction = text.partition(".")
    if "e" not in text.lower() and not fraction.strip("0"):
        return str(int(whole))
    number = float(text)
    return msgspec.json.encode(int(number) if number.is_integer() and abs(number) < 1e21 else number).decode()
