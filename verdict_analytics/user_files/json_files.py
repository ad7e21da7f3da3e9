"""A table in JSON: an array of objects, or an object on each line."""

import json
import re
from collections.abc import Iterator
from typing import Any

import polars as pl

from verdict_analytics.errors import VerdictAnalyticsError
from verdict_analytics.user_files.table import UserTable, WantedColumns

_SPACE = re.compile(r"[\s\ufeff]*")
_SCALAR_TYPES = {str: pl.String, bool: pl.Boolean, int: pl.Int64, float: pl.Float64}


def read_json(text: str, wanted: WantedColumns) -> UserTable:
    """As in a request to Nexus, some of a row's fields may stand together under `inputs`."""
    records = list(json_records(wanted.source, text))
    unit = "line"
    if len(records) == 1 and isinstance(records[0][1], list):
        records, unit = list(enumerate(records[0][1], 1)), "record"
    rows = []
    for place, record in records:
        if not isinstance(record, dict):
            raise VerdictAnalyticsError(f"{wanted.source}, {unit} {place}: it is not an object. Give one for each row.")
        rows.append(record | record.pop("inputs") if isinstance(record.get("inputs"), dict) else record)
    keys = list(dict.fromkeys(key for row in rows for key in row if key != "inputs" or row[key] is not None))
    columns, as_json = [], set()
    for key, name in zip(keys, wanted.names(keys), strict=True):
        values = [row.get(key) for row in rows]
        if (dtype := _scalar_type(values)) is None:
            values = [None if value is None else json.dumps(value, ensure_ascii=False) for value in values]
            as_json.add(name)
        columns.append(pl.Series(name, values, dtype or pl.String))
    places = [place for place, _ in records]
    return UserTable(wanted.source, pl.DataFrame(columns), places, unit, json_columns=frozenset(as_json))


def json_records(source: str, text: str) -> Iterator[tuple[int, Any]]:
    """Each JSON value of the text, with the line where it starts."""
    decoder, line, counted_to, end = json.JSONDecoder(), 1, 0, 0
    while (start := _SPACE.match(text, end).end()) < len(text):  # type: ignore[union-attr]
        line, counted_to = line + text.count("\n", counted_to, start), start
        try:
            record, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            raise VerdictAnalyticsError(
                f"{source}, line {line}: this is not valid JSON ({error}). Correct it."
            ) from None
        yield line, record


def _scalar_type(values: list[Any]) -> type[pl.DataType] | None:
    """The one type that holds every value exactly, if there is one."""
    kinds = {type(value) for value in values if value is not None} or {str}
    largest_whole = max((abs(value) for value in values if type(value) is int), default=0)
    if kinds == {int, float}:
        return pl.Float64 if largest_whole <= 2**53 else None
    return _SCALAR_TYPES.get(kinds.pop()) if len(kinds) == 1 and largest_whole < 2**63 else None
