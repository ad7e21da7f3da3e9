"""A user's table once it is read, and the matching of its header with the columns that are wanted."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import polars as pl

from verdict_analytics.errors import VerdictAnalyticsError

Required = Sequence[str | tuple[str, ...]]  # a tuple means any one of its names


@dataclass(frozen=True)
class UserTable:
    """In a CSV, every cell is trimmed text, or null where it is empty. Other sources have types of their own."""

    name: str  # the file's path, or the argument that held the frame
    frame: pl.DataFrame
    lines: Sequence[int]  # each row's place in the source, counted in `unit`
    unit: str = "row"
    separator: str | None = None  # only a CSV has one
    untyped_columns: frozenset[str] = frozenset()  # CSV columns whose text may stand for numbers, dates or booleans
    json_columns: frozenset[str] | None = None  # in a JSON file, the columns of nested or mixed values, as JSON text
    header_line: int | None = None

    def fault(self, row: int, message: str) -> VerdictAnalyticsError:
        return VerdictAnalyticsError(f"{self.name}, {self.unit} {self.lines[row]}: {message}")

    def header_fault(self, message: str) -> VerdictAnalyticsError:
        return VerdictAnalyticsError(
            f"{self.name}{f', line {self.header_line}' if self.header_line else ''}: {message}"
        )

    def take(self, rows: pl.Series) -> Self:
        """These rows, which still know their lines."""
        return replace(self, frame=self.frame[rows], lines=[self.lines[row] for row in rows])


class WantedColumns:
    """A header may spell these in another letter case or spacing. Other columns keep their own spelling."""

    def __init__(self, source: str, required: Required, optional: Sequence[str]) -> None:
        self.source = source
        self._choices = [(each,) if isinstance(each, str) else each for each in required]
        self._spellings = {_folded(name): name for names in (*self._choices, optional) for name in names}

    def missing_from(self, header: Sequence[str]) -> list[str]:
        present = set(map(_folded, header))
        return [" or ".join(each) for each in self._choices if present.isdisjoint(map(_folded, each))]

    def names(self, header: Sequence[str], line: int | None = None) -> list[str]:
        """The header in the wanted spelling. One that lacks a required column, or repeats a name, is refused."""
        place = f"{self.source}, line {line}: the header" if line else self.source
        if missing := self.missing_from(header):
            found = f"It seems to have: {', '.join(header)[:200]}." if header else "It is empty."
            raise VerdictAnalyticsError(
                f"{place} has no column {', '.join(missing)}. {found} Add or rename the column."
            )
        names = [self._spellings.get(_folded(name), name) for name in header]
        if twice := [name for index, name in enumerate(names) if name in names[:index]]:
            raise VerdictAnalyticsError(f"{place} has two columns named {twice[0]}. Rename or remove one.")
        return names


def _folded(name: str) -> str:
    return re.sub(r"[\s_-]", "", name.casefold())
