"""CSV as people and spreadsheets save it: any common separator, a title above the header, and empty rows."""

import csv
import io
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice

import polars as pl

from verdict_analytics.errors import VerdictAnalyticsError
from verdict_analytics.user_files.formulas import GUARDED
from verdict_analytics.user_files.table import UserTable, WantedColumns

_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 50  # rows; a title and notes may stand above it


def read_csv(text: str, wanted: WantedColumns) -> UserTable:
    with _cells_as_long_as(text):
        header_line, separator, header = _find_header(text, wanted)
        named = [index for index, name in enumerate(header) if name]
        names = wanted.names([header[index] for index in named], header_line)
        width, lines, rows = named[-1] + 1, [], []
        for line, cells in _rows(wanted.source, text, separator, strict=True):
            if line > header_line and cells != header:  # files that were joined repeat their header
                if any(cells[width:]):
                    raise VerdictAnalyticsError(
                        f"{wanted.source}, line {line}: more cells than the header's {width}. Put quotes round a cell "
                        f"that holds {separator!r}."
                    )
                cells += [""] * (width - len(cells))
                lines.append(line)
                rows.append([cells[index] or None for index in named])
    frame = pl.DataFrame(rows, dict.fromkeys(names, pl.String), orient="row")
    # Only text is ever guarded, so such a column stays text even where it looks like a number, as +441234 does.
    unguarded = {
        column.name: column.str.slice(1).zip_with(is_guarded, column)
        for column in frame
        if (is_guarded := column.str.contains(GUARDED).fill_null(False)).any()
    }
    untyped = frozenset(names) - unguarded.keys()
    return UserTable(
        wanted.source, frame.with_columns(**unguarded), lines, "line", separator, untyped, None, header_line
    )


def _find_header(text: str, wanted: WantedColumns) -> tuple[int, str, list[str]]:
    """The first row that has the most of the required columns, with its line and the separator that splits it."""
    candidates = [
        (len(wanted.missing_from(cells)), line, -len(cells), separator, cells)
        for separator in _SEPARATORS
        for line, cells in islice(_rows(wanted.source, text, separator, strict=False), _HEADER_WITHIN)
    ]
    _, line, _, separator, header = min(candidates, default=(0, 0, 0, ",", []))
    return line, separator, header


def _rows(source: str, text: str, separator: str, *, strict: bool) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not empty, with the line where it starts."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for row in reader:
            if any(cells := [cell.strip().removeprefix("\ufeff") for cell in row]):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        if strict:
            raise VerdictAnalyticsError(f"{source}, line {line}: {error}. Check the quotes in this row.") from None


@contextmanager
def _cells_as_long_as(text: str) -> Iterator[None]:
    """Python's limit on a cell's length belongs to the whole process, so it is put back afterwards."""
    earlier = csv.field_size_limit(max(len(text), csv.field_size_limit()))
    try:
        yield
    finally:
        csv.field_size_limit(earlier)
