"""A column of values that repeat, such as labels, error messages or lists of matched rules."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
import polars as pl

from verdict_analytics.engine.columnar.arrays import (
    Integers,
    Mask,
    code_counts,
    code_type,
    combinations,
    recoded,
    rows_with,
    shared_zeros,
)

T = TypeVar("T", bound=Hashable)
U = TypeVar("U", bound=Hashable)
V = TypeVar("V", bound=Hashable)


@dataclass(frozen=True, eq=False)
class Categories(Generic[T]):
    """Row `n` holds `values[codes[n]]`. Code 0 means that the row has no value, and no value is listed twice.

    A listed value need not occur in any row.
    """

    values: list[T | None]
    codes: Integers

    @staticmethod
    def of(values: Iterable[U | None], codes: Integers) -> "Categories[U]":
        """From values in any order, which may repeat."""
        positions: dict[U | None, int] = {None: 0}
        new_codes = [positions.setdefault(value, len(positions)) for value in values]
        if len(positions) == 1:
            return Categories.repeat(None, len(codes))
        return Categories(list(positions), recoded(new_codes, codes))

    @staticmethod
    def repeat(value: U | None, size: int) -> "Categories[U]":
        if value is None:
            return Categories([None], shared_zeros(size).view(np.uint8))
        return Categories([None, value], np.ones(size, np.uint8))

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, row: int) -> T | None:
        return self.values[int(self.codes[row])]

    @property
    def present(self) -> Mask:
        """The rows that have a value. The mask must not be changed in place."""
        return self.codes != 0 if len(self.values) > 1 else shared_zeros(len(self))

    def where(self, test: Callable[[T], object]) -> Mask:
        """The rows whose value passes the test."""
        return rows_with([value is not None and bool(test(value)) for value in self.values], self.codes)

    def counts(self, rows: Mask) -> list[tuple[T, int]]:
        """Each value that occurs in these rows, and how often."""
        counts = code_counts(self.only(rows).codes, len(self.values)).tolist()
        return [(value, n) for value, n in zip(self.values, counts, strict=True) if n and value is not None]

    def map(self, function: Callable[[T], U | None]) -> "Categories[U]":
        return Categories.of((None if value is None else function(value) for value in self.values), self.codes)

    def combine(self, other: "Categories[U]", function: Callable[[T, U], V | None]) -> "Categories[V]":
        """A function of the two columns' values, in the rows where both have one."""
        codes, examples = combinations([(self.codes, len(self.values)), (other.codes, len(other.values))], len(self))
        pairs = ((self[row], other[row]) for row in examples.tolist())
        return Categories.of((None if a is None or b is None else function(a, b) for a, b in pairs), codes)

    def take(self, positions: Integers) -> "Categories[T]":
        return Categories(self.values, self.codes.take(positions))

    def only(self, rows: Mask) -> "Categories[T]":
        """The same values in these rows, and none in the others."""
        if len(self.values) == 1 or rows.all():
            return self
        return Categories(self.values, self.codes * rows.view(np.uint8))

    def overlaid(self, rows: Mask, other: "Categories[T]") -> "Categories[T]":
        """With `other`'s values in these rows."""
        if len(self.values) == 1 or rows.all():
            return other.only(rows)
        if not rows.any():
            return self
        positions = {value: code for code, value in enumerate(self.values)}
        new_codes = [positions.setdefault(value, len(positions)) for value in other.values]
        codes = self.only(~rows).codes.astype(code_type(len(positions)))
        np.add(codes, recoded(new_codes, other.codes) * rows.view(np.uint8), out=codes, casting="unsafe")
        return Categories(list(positions), codes)

    def series(self, dtype: Any = pl.String) -> pl.Series:
        return pl.Series(self.values, dtype=dtype).gather(self.codes)
