"""Numbers, dates and booleans as people write them in a CSV. A spelling that could mean two things is refused."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime

import polars as pl

from verdict_analytics.errors import warn
from verdict_analytics.times import nanoseconds, parse_instant
from verdict_analytics.user_files.table import UserTable

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
WRITTEN_DATE = (
    rf"(?i:\d\d?[/.-]\d\d?[/.-]\d{{4}}|\d{{4}}[/.]\d\d?[/.]\d\d?|(?:\d\d?[ -]{_MONTH}|{_MONTH} \d\d?,?)[ -]\d{{2,4}})"
)
# A leading zero marks a code, such as a postcode, which must stay text.
PLAIN_NUMBER = r"[+-]?(?:(?:0|[1-9][0-9]*)(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]{1,3})?"
WRITTEN_NUMBER = r"[$€£+-]*[0-9]+(?:[,. '\u00a0\u202f][0-9]+)*(?: ?[%$€£])?"
HOW_TO_WRITE_NUMBERS = "Write it like 1234.5, with no unit or grouping; or, for text, use Parquet."

_MISSING = "(?i:na|n/a|#n/a|nan|null|none)"
_WHOLE_NUMBER = r"[+-]?(?:0|[1-9][0-9]*)"
_SPACES = " '\u00a0\u202f"
_WITH_POINT = rf"(?:{_WHOLE_NUMBER}|[+-]?[1-9][0-9]{{0,2}}(?:[,{_SPACES}][0-9]{{3}})+)(?:\.[0-9]+)?"
_WITH_COMMA = rf"(?:{_WHOLE_NUMBER}|[+-]?[1-9][0-9]{{0,2}}(?:[.{_SPACES}][0-9]{{3}})+)(?:,[0-9]+)?"
_DAY_NANOSECONDS = 86_400 * 10**9
_DAY = rf"(?:\d{{4}}-\d\d?-\d\d?|\d\d?[/.]\d\d?[/.]\d\d|{WRITTEN_DATE})"
_MIDNIGHT = r"(?:[ T]0?0:00(?::00)?|\s+12:00(?::00)? ?AM)"
_CLEAR_DAYS = (
    "%Y/%m/%d", "%Y.%m.%d", "%Y-%m-%d", "%d.%m.%Y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d-%b-%Y",
    "%d-%b-%y",
)  # fmt: skip
_DAY_FIRST, _MONTH_FIRST = ("%d/%m/%Y", "%d-%m-%Y"), ("%m/%d/%Y", "%m-%d-%Y")


def as_it_looks(table: UserTable, name: str) -> pl.Series:
    """A CSV's column as booleans, numbers or dates, where all its cells are such. Other columns are as they were."""
    column = table.frame[name]
    if name not in table.untyped_columns:
        return column
    # R and spreadsheets write a word for a missing value. In a column of text it may be a value, as NA is Namibia.
    given = column.set(_spelt(column, _MISSING).fill_null(False), None)
    if not given.count():
        return column
    if _spelt(given, "(?i:true|false)").all():
        return given.str.to_lowercase() == "true"
    if _spelt(given, _DAY + f"{_MIDNIGHT}?").all():
        days = [
            None if start is None else start // _DAY_NANOSECONDS for start in instants(table, name, given.to_list())
        ]
        return pl.Series(name, days, pl.Int32).cast(pl.Date)
    numbers = _numbers(table, given)
    return column.str.replace_all("\u00a0", " ") if numbers is None else numbers


def instants(table: UserTable, name: str, texts: Sequence[str | None]) -> Iterator[int | None]:
    """Nanoseconds since the epoch; a date starts at midnight UTC. The whole column settles if the day comes first."""
    distinct = {text for text in texts if text}
    readings = [
        {text: _instant(text, (*_CLEAR_DAYS, *order)) for text in distinct} for order in (_DAY_FIRST, _MONTH_FIRST)
    ]
    possible = [reading for reading in readings if None not in reading.values()] or readings
    for row, text in enumerate(texts):
        found = {reading[text] for reading in possible} if text else {None}
        if len(found) > 1 or (text and found == {None}):
            problem = "could have the day or the month first" if len(found) > 1 else "is not a date"
            raise table.fault(row, f"`{name}` {text!r} {problem}. Write it like 2026-03-01.")
        yield found.pop()


def _instant(text: str, formats: tuple[str, ...]) -> int | None:
    with suppress(ValueError):
        return parse_instant(text, UTC)
    day = re.sub(f"{_MIDNIGHT}$|,", "", text)
    for each in formats:
        with suppress(ValueError):
            return nanoseconds(datetime.strptime(day, each).replace(tzinfo=UTC))
    return None


def _numbers(table: UserTable, column: pl.Series) -> pl.Series | None:
    """None where the column is text."""
    if _spelt(column, _WHOLE_NUMBER).all():
        whole = column.cast(pl.Int64, strict=False)
        return whole if whole.count() == column.count() else None  # past 64 bits it is an id, and text is exact
    with_point, with_comma = _spelt(column, _WITH_POINT), _spelt(column, _WITH_COMMA)
    # Where both readings fit every cell, as with 1,250, only the separator can tell: semicolons go with decimal commas.
    if with_comma.all() and (not with_point.all() or (table.separator == ";" and not _spelt(column, r".*\..*").any())):
        return column.str.replace_all(f"[.{_SPACES}]", "").str.replace(",", ".").cast(pl.Float64)
    plain = _spelt(column, PLAIN_NUMBER)
    if plain.all() or (with_point.all() and not with_comma.all()):
        return column.str.replace_all(f"[,{_SPACES}]", "").cast(pl.Float64)
    others = column.filter(~plain)
    if (_spelt(others, WRITTEN_NUMBER) & ~_spelt(others, "0[0-9 ]+")).all():
        message = f"`{column.name}` {others[0]!r} is not a plain number. {HOW_TO_WRITE_NUMBERS}"
        raise table.fault(column.index_of(others[0]) or 0, message)
    if plain.any() and not _spelt(others, "[0-9]+").all():
        warn(f"The column {column.name} of {table.name} has numbers, and text such as {others[0]!r}, so all is text.")
    return None


def _spelt(column: pl.Series, pattern: str) -> pl.Series:
    return column.str.contains(f"^(?:{pattern})$")
