"""The one reader of tables that users save or type: prices, labels and inputs."""

import csv
import io
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import polars as pl

from verdict_analytics.errors import VerdictAnalyticsError

Required = Sequence[str | tuple[str, ...]]  # a tuple means any one of its names

_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 50  # rows; a title and notes may stand above it


@dataclass(frozen=True)
class UserTable:
    """In a CSV, every cell is trimmed text, or null where it is empty."""

    path: Path
    frame: pl.DataFrame
    lines: Sequence[int]  # each row's line in the file
    separator: str | None  # None for Parquet

    def fault(self, row: int, message: str) -> VerdictAnalyticsError:
        return VerdictAnalyticsError(f"{self.path}, {'line' if self.separator else 'row'} {self.lines[row]}: {message}")


def read_table(path: str | os.PathLike[str], required: Required, optional: Sequence[str] = ()) -> UserTable:
    """A CSV or Parquet file. Columns that are asked for get the spelling asked for; others keep their own."""
    file = Path(path).expanduser()
    choices = [(each,) if isinstance(each, str) else each for each in required]
    known = {_plain(name): name for names in (*choices, optional) for name in names}
    try:
        data = file.read_bytes()
        if data.startswith(b"PAR1"):
            frame = pl.read_parquet(data)
            frame.columns = _names(file, frame.columns, known)
            if missing := _missing(frame.columns, choices):
                raise _no_header(file, missing, frame.columns)
            return UserTable(file, frame, range(1, frame.height + 1), None)
        return _read_csv(file, data.decode("utf-8-sig"), choices, known)
    except OSError as error:
        raise VerdictAnalyticsError(f"Cannot read {file}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise VerdictAnalyticsError(f"{file} is not UTF-8 text. Save it as CSV UTF-8, or as Parquet.") from None
    except pl.exceptions.PolarsError as error:
        raise VerdictAnalyticsError(f"{file} is not a sound Parquet file ({error}). Save it again.") from None


def _read_csv(file: Path, text: str, choices: list[tuple[str, ...]], known: dict[str, str]) -> UserTable:
    heads = [
        (len(_missing(cells, choices)), line, -len(cells), separator, cells)
        for separator in _SEPARATORS
        for line, cells in islice(_rows(file, text, separator, strict=False), _HEADER_WITHIN)
    ]
    lacking, first, _, separator, header = min(heads, default=(1, 0, 0, ",", []))
    if lacking:
        raise _no_header(file, _missing(header, choices), header)
    named = [index for index, name in enumerate(header) if name]
    width, lines, rows = named[-1] + 1, [], []
    for line, cells in _rows(file, text, separator, strict=True):
        if line > first and cells != header:  # files that were joined repeat their header
            if any(cells[width:]):
                raise VerdictAnalyticsError(
                    f"{file}, line {line}: more cells than the header's {width}. Put quotes round a cell that holds "
                    f"{separator!r}."
                )
            cells += [""] * (width - len(cells))
            lines.append(line)
            rows.append([cells[index] or None for index in named])
    schema = dict.fromkeys(_names(file, [header[index] for index in named], known), pl.String)
    return UserTable(file, pl.DataFrame(rows, schema, orient="row"), lines, separator)


def _rows(file: Path, text: str, separator: str, *, strict: bool) -> Iterator[tuple[int, list[str]]]:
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
            raise VerdictAnalyticsError(f"{file}, line {line}: {error}. Check the quotes in this row.") from None


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]", "", name.casefold())


def _missing(names: Sequence[str], choices: list[tuple[str, ...]]) -> list[str]:
    present = set(map(_plain, names))
    return [" or ".join(each) for each in choices if present.isdisjoint(map(_plain, each))]


def _names(file: Path, header: Sequence[str], known: dict[str, str]) -> list[str]:
    names = [known.get(_plain(name), name) for name in header]
    if twice := [name for index, name in enumerate(names) if name in names[:index]]:
        raise VerdictAnalyticsError(f"{file} has two columns named {twice[0]}. Rename or remove one.")
    return names


def _no_header(file: Path, missing: list[str], header: Sequence[str]) -> VerdictAnalyticsError:
    found = f"Its header seems to be: {', '.join(header)[:200]}." if header else "It is empty."
    return VerdictAnalyticsError(f"{file} has no column {', '.join(missing)}. {found} Add or rename the column.")
