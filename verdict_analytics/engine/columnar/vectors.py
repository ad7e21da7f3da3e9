"""A FEEL value for each row of a batch, in the forms that the compiler works with."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, ClassVar, TypeAlias

import numpy as np
import polars as pl

from verdict_analytics.engine.columnar.arrays import Floats, Integers, Mask, code_type, mask, rows_with
from verdict_analytics.engine.columnar.documents import Documents, Path
from verdict_analytics.feel.dialects import VERDICT, Dialect
from verdict_analytics.feel.errors import FeelError
from verdict_analytics.feel.runtime import Runtime
from verdict_analytics.feel.syntax import If
from verdict_analytics.feel.values import Value

NULL_CONDITION = "a condition is null"


class Unsupported(Exception):
    """This logic has no columnar form. `str()` of it says what, for users."""


@dataclass(eq=False)
class Lane:
    """One Polars expression of one type: string, date, days or months (both whole), or null throughout."""

    kind: str
    values: pl.Expr


@dataclass(eq=False)
class Number:
    """The lane of numbers. Each exact number lies within `error` of `values + rest`, where None stands for zero."""

    kind: ClassVar[str] = "number"
    values: Floats  # NaN for null; a constant has one item
    rest: Floats | None = None
    error: Floats | None = None
    whole_up_to: float | None = None  # all are exact whole numbers, of at most this size
    nearest: bool = False  # `values` is known to be the float nearest to the exact number
    as_written: bool = False  # each exact number is the decimal that its float prints as, like 0.1

    @property
    def is_its_text(self) -> bool:
        """Whether a trace would write every number with no loss. Such numbers compare as their floats do."""
        return self.as_written or self.whole_up_to is not None

    @property
    def exact(self) -> bool:
        return self.rest is None and self.error is None


@dataclass(eq=False)
class Stored:
    """A form that is costly to turn into a lane. `typed` keeps that lane, and the rows that are of another type."""

    typed: tuple[Lane | Number, Mask] | None = field(default=None, kw_only=True, repr=False)


@dataclass(eq=False)
class Coded(Stored):
    """Exact values, and each row's place among them. Without `codes` it is a constant."""

    values: Sequence[Any]
    codes: Integers | None = None

    @property
    def has_only_labels(self) -> bool:
        """Whether every value is a string, a boolean or null, which a trace writes with no loss."""
        return all(value is None or isinstance(value, str | bool) for value in self.values)

    def where(self, test: Callable[[Any], object], size: int) -> Mask:
        passed = [bool(test(value)) for value in self.values]
        return np.full(size, passed[0]) if self.codes is None else rows_with(passed, self.codes)

    def series(self, items: Sequence[Any], dtype: pl.DataType | type[pl.DataType], size: int) -> pl.Series:
        """A column, from one item for each of `values`."""
        few = pl.Series(items, dtype=dtype)
        return few.new_from_index(0, size) if self.codes is None else few.gather(self.codes)


@dataclass(eq=False)
class Json(Stored):
    """What JSON values hold at a path. A number has the exact value of its float, unless it is read `as_written`."""

    documents: Documents
    path: Path = ()
    as_written: bool = False
    _members: dict[str, "Json"] = field(default_factory=dict, repr=False)

    @property
    def written(self) -> Documents:
        return self.documents.at(self.path)

    def member(self, key: str) -> "Json":
        return self._members.setdefault(key, Json(self.documents, (*self.path, key), self.as_written))


@dataclass(eq=False)
class Choice(Stored):
    """Different forms for different rows."""

    parts: list[tuple[Mask, "Vector"]]


@dataclass(eq=False)
class Record:
    entries: dict[str, "Vector"]


@dataclass(eq=False)
class Items:
    """A list. With `present`, each item is in some rows' lists only."""

    items: list["Vector"]
    present: list[Mask] | None = None


@dataclass(eq=False)
class Span:
    start: "Vector"
    end: "Vector"
    start_included: bool
    end_included: bool


@dataclass(eq=False)
class Inlined:
    """A function of the model's own, compiled at each call."""

    parameters: tuple[str, ...]
    body: Callable[[dict[str, "Vector"]], "Vector"]


Vector: TypeAlias = Lane | Number | Coded | Json | Choice | Record | Items | Span | Inlined

NULL = Coded((None,))
TRUTHS = (False, True, None)


def constant(value: Value) -> Coded:
    return Coded((value,))


def is_constant(vector: Vector) -> bool:
    return isinstance(vector, Coded) and vector.codes is None


def choose(parts: Sequence[tuple[Mask, Vector]]) -> Vector:
    """One vector from parts whose rows do not overlap. What it holds in other rows is undefined."""
    # Each vector stands once, however many rules pass it on; else a chain of tables would multiply its parts.
    merged: dict[Vector, Mask] = {}
    for rows, vector in parts:
        for own, each in [(rows & r, v) for r, v in vector.parts] if isinstance(vector, Choice) else [(rows, vector)]:
            merged[each] = own | merged[each] if each in merged else own
    used = [(rows, vector) for vector, rows in merged.items() if rows.any()]
    coded = [(rows, vector) for rows, vector in used if isinstance(vector, Coded)]
    if len(coded) > 1:
        values: list[Any] = []
        dtype = code_type(sum(len(each.values) for _, each in coded))
        codes, covered = np.zeros(len(coded[0][0]), dtype), np.zeros(len(coded[0][0]), np.bool_)
        for rows, each in coded:
            first = dtype(len(values))
            codes += rows.view(np.uint8) * (first if each.codes is None else each.codes.astype(dtype) + first)
            values += each.values
            covered |= rows
        used = [(covered, Coded(values, codes)), *(part for part in used if not isinstance(part[1], Coded))]
    return Choice(used) if len(used) > 1 else used[0][1] if used else NULL


class _Timeless(Runtime):
    """For work that many rows share, which therefore cannot read one row's clock."""

    @property
    def now(self) -> None:
        raise Unsupported("now() or today() in this place")

    def took_then_on_null(self, conditional: If) -> None:
        raise UncountedNullCondition


class UncountedNullCondition(FeelError):
    """Work that many rows share met a null condition. The interpreter redoes those rows, and counts it for each."""


class Batch:
    """The rows being evaluated, and those of them that the interpreter must do instead."""

    def __init__(self, rows: Mask, clock: pl.Series, types: Any = None, dialect: Dialect = VERDICT) -> None:
        self.dialect = dialect
        self.size, self.active = len(rows), rows
        self.clock = clock  # local time, as nanoseconds since 1970
        self.doubts: dict[str, Mask] = {}  # by reason
        self.fine = True  # numbers may reach the result, so they need every digit
        self.null_conditions: Mask = np.zeros(self.size, np.bool_)  # rows where a null condition took `then`
        self._skippable = False
        self._types = types

    def runtime(self) -> Runtime:
        return _Timeless(0, self._types, self.dialect)

    def doubt(self, rows: Mask | pl.Expr, reason: str) -> None:
        found = (self.mask(rows) if isinstance(rows, pl.Expr) else rows) & self.active
        if found.any():
            self.doubts = self.doubts | {reason: found | self.doubts.get(reason, False)}

    def took_then_on_null(self, rows: Mask) -> None:
        if self._skippable:
            self.doubt(rows, NULL_CONDITION)
        else:
            self.null_conditions = self.null_conditions | (rows & self.active)

    @contextmanager
    def skippable(self) -> Iterator[None]:
        """For work that is done here for every row, but that the interpreter skips once it knows the outcome."""
        outer, self._skippable = self._skippable, True
        try:
            yield
        finally:
            self._skippable = outer

    @contextmanager
    def only(self, rows: Mask) -> Iterator[None]:
        outer, self.active = self.active, self.active & rows
        try:
            yield
        finally:
            self.active = outer

    @contextmanager
    def coarse(self) -> Iterator[None]:
        """For numbers that are only compared or rounded, where one float is nearly always enough."""
        outer, self.fine = self.fine, False
        try:
            yield
        finally:
            self.fine = outer

    def column(self, expression: pl.Expr) -> pl.Series:
        values = pl.select(expression).to_series()
        return values if len(values) == self.size else values.new_from_index(0, self.size)

    def mask(self, expression: pl.Expr) -> Mask:
        return mask(self.column(expression))

    def keep(self, expression: pl.Expr) -> pl.Expr:
        """Compute it now, so that each later use is free."""
        return pl.lit(self.column(expression))

    def is_null(self, typed: Lane | Number) -> Mask:
        if isinstance(typed, Number):
            return np.broadcast_to(np.isnan(typed.values), self.size)
        return self.mask(typed.values.is_null())

    def truths_of(self, true: Mask, null: Mask) -> Coded:
        """From the rows that are true, and those that are null instead."""
        return Coded(TRUTHS, np.broadcast_to((true & ~null).view(np.uint8) + null.view(np.uint8) * 2, self.size))

    def truths(self, expression: pl.Expr) -> Coded:
        return Coded(TRUTHS, self.column(expression.cast(pl.UInt8).fill_null(2)).to_numpy())
