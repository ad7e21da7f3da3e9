"""The columns of a user's table that say which traces a row is about."""

import json
from collections.abc import Sequence

import polars as pl

from verdict_analytics.user_files.table import UserTable

ID_COLUMNS = ("trace_id", "request_id")


def key_texts(table: UserTable, name: str) -> pl.Series:
    """A key column as text. A whole number is its digits, also where pandas has made it a float."""
    column = table.frame[name]
    if column.dtype.is_nested():
        raise table.fault(0, f"the key {name} holds lists or objects. Use a column of ids.")
    if name in (table.json_columns or ()):
        return pl.Series(name, [text and str(json.loads(text)) for text in column], pl.String)
    if column.dtype.is_float():
        column = column.fill_nan(None)
        if (row := first_row(column.abs() > 2**53)) is not None:
            raise table.fault(row, f"the key {name} is a float too large to hold every digit. Give it as text.")
        return column.cast(pl.String).str.strip_suffix(".0")
    return column.cast(pl.String)


def one_row_per_key(table: UserTable, keys: Sequence[str]) -> UserTable:
    """Without repeated rows. A key that comes again with other values is refused."""
    frame, key = table.frame, pl.struct(keys)
    has_key = pl.all_horizontal(pl.col(name).is_not_null() for name in keys)
    if not frame.select((key.is_duplicated() & has_key).any()).item():
        return table
    table = table.take(frame.select(pl.struct(pl.all()).is_first_distinct()).to_series().arg_true())
    if (row := first_row(table.frame.select(~key.is_first_distinct() & has_key).to_series())) is not None:
        values = table.frame.select(keys).row(row, named=True)
        earlier = table.frame.select(pl.all_horizontal(pl.col(k) == v for k, v in values.items())).to_series()
        shown = ", ".join(f"{name} {value}" for name, value in values.items())
        where = f"{table.unit} {table.lines[first_row(earlier) or 0]}"
        raise table.fault(row, f"{shown} is in an earlier row too ({where}), with other values. Keep one row for it.")
    return table


def first_row(found: pl.Series) -> int | None:
    return found.index_of(True)
