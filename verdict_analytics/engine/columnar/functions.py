"""The built-ins that have a Polars form. Each raises Unsupported for arguments that it does not cover."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import polars as pl

from verdict_analytics.engine.columnar import numbers, operators
from verdict_analytics.engine.columnar.convert import OTHER_TYPE, lane
from verdict_analytics.engine.columnar.operators import number, whole_constant
from verdict_analytics.engine.columnar.vectors import NULL, Batch, Items, Lane, Number, Unsupported, Vector, choose
from verdict_analytics.feel.builtins import builtins_of
from verdict_analytics.feel.dialects import DMN

ROUNDINGS = ("decimal", "floor", "ceiling", "round up", "round down", "round half up", "round half down")


def call(batch: Batch, name: str, arguments: Sequence[Vector]) -> Vector:
    exact = builtins_of(batch.dialect)[name]

    def native(batch: Batch, *given: Vector) -> Vector:
        if name not in _NATIVE or not exact.takes(len(given)):
            raise Unsupported(name)
        return _NATIVE[name](batch, *given)

    try:
        return operators.apply(batch, lambda *values: exact.call(values, batch.runtime()), native, *arguments)
    except Unsupported:
        raise Unsupported(f"{name}() with these arguments") from None


def _of(kind: str, batch: Batch, vector: Vector) -> pl.Expr:
    typed = lane(batch, vector)
    if isinstance(typed, Number) or typed.kind != kind:
        raise Unsupported(typed.kind)
    return typed.values


def _rounded(name: str, batch: Batch, value: Vector, scale: Vector | None = None) -> Vector:
    places = 0 if scale is None else whole_constant(scale)
    if places is None:
        raise Unsupported(name)
    return numbers.rounded(batch, name, number(batch, value), places)


def _numeric(function: Callable[..., Number]) -> Callable[..., Vector]:
    return lambda batch, *arguments: function(batch, *(number(batch, argument) for argument in arguments))


def _listed(batch: Batch, arguments: Sequence[Vector]) -> list[Lane | Number]:
    if not arguments:
        raise Unsupported("no arguments")
    first = arguments[0]
    items = first.items if len(arguments) == 1 and isinstance(first, Items) and first.present is None else arguments
    if not items:
        raise Unsupported("an empty list")
    return [lane(batch, item) for item in items]


def _sum(batch: Batch, *arguments: Vector) -> Number:
    total, *others = (number(batch, item) for item in _listed(batch, arguments))
    for item in others:
        total = numbers.add(batch, total, item)
    return total


def _mean(batch: Batch, *arguments: Vector) -> Vector:
    return numbers.divide(batch, _sum(batch, *arguments), numbers.literal(len(_listed(batch, arguments))))


def _extreme(sign: str, batch: Batch, *arguments: Vector) -> Vector:
    best, *others = _listed(batch, arguments)
    for item in others:
        better = operators.compare(batch, sign, item, best)
        outcomes: list[tuple[bool | None, Vector]] = [(True, item), (False, best), (None, NULL)]
        best = lane(batch, choose([(better.where(partial(_is, truth), batch.size), v) for truth, v in outcomes]))
    return best


def _is(one: object, other: object) -> bool:
    return one is other


def _count(batch: Batch, *arguments: Vector) -> Vector:
    items = arguments[0] if len(arguments) == 1 else None
    if not isinstance(items, Items) or items.present is None:
        raise Unsupported("count")
    return Number(np.sum([np.zeros(batch.size), *items.present], axis=0), whole_up_to=len(items.items))


def _search(method: str, batch: Batch, text: Vector, match: Vector) -> Vector:
    strings, wanted = batch.keep(_of("string", batch, text)).str, _of("string", batch, match)
    return batch.truths(
        strings.contains(wanted, literal=True) if method == "contains" else getattr(strings, method)(wanted)
    )


def _case(method: str, batch: Batch, text: Vector) -> Vector:
    values = _of("string", batch, text)
    if batch.mask(values.str.len_bytes() != values.str.len_chars()).any():
        raise Unsupported("letters beyond ASCII")  # Python and Polars may follow different versions of Unicode
    return Lane("string", batch.keep(getattr(values.str, method)()))


def _substring(batch: Batch, text: Vector, position: Vector, length: Vector | None = None) -> Vector:
    values, start, count = _of("string", batch, text), whole_constant(position), length and whole_constant(length)
    if start is None or start < 1 or (length is not None and not (isinstance(count, int) and count > 0)):
        raise Unsupported("substring")
    size = count if isinstance(count, int) else None
    fits = values.str.len_chars() >= start - 1 + (size or 1)
    return Lane("string", batch.keep(pl.when(fits).then(values.str.slice(start - 1, size))))


def _date(batch: Batch, text: Vector, *others: Vector) -> Vector:
    if others:
        raise Unsupported("date")
    if lane(batch, text).kind == "date":
        return lane(batch, text) if batch.dialect is DMN else NULL
    values = _of("string", batch, text)
    usual = values.str.contains(r"^[1-9][0-9]{3}-[0-9]{2}-[0-9]{2}$")
    batch.doubt(~usual, OTHER_TYPE)
    return Lane("date", batch.keep(pl.when(usual).then(values).str.to_date("%Y-%m-%d", strict=False)))


def _calendar_name(pattern: str, batch: Batch, date: Vector) -> Vector:
    if batch.dialect is not DMN:
        raise Unsupported("a Go enumeration")
    return Lane("string", batch.keep(_of("date", batch, date).dt.strftime(pattern)))


def _months_between(batch: Batch, first: Vector, last: Vector) -> Vector:
    start, end = (_of("date", batch, each).dt for each in (first, last))
    months = batch.keep((end.year() - start.year()).cast(pl.Int64) * 12 + end.month() - start.month())
    short, over = (months > 0) & (end.day() < start.day()), (months < 0) & (end.day() > start.day())
    return Lane("months", batch.keep(months - short.cast(pl.Int64) + over.cast(pl.Int64)))


_NATIVE: dict[str, Callable[..., Vector]] = {
    **{name: partial(_rounded, name) for name in ROUNDINGS},
    "abs": _numeric(numbers.absolute),
    "exp": _numeric(numbers.exp),
    "log": _numeric(numbers.log),
    "sqrt": _numeric(numbers.sqrt),
    "modulo": _numeric(numbers.modulo),
    "sum": _sum,
    "mean": _mean,
    "count": _count,
    "min": partial(_extreme, "<"),
    "max": partial(_extreme, ">"),
    "string length": lambda batch, text: numbers.whole(batch, _of("string", batch, text).str.len_chars(), 2**32),
    "contains": partial(_search, "contains"),
    "starts with": partial(_search, "starts_with"),
    "ends with": partial(_search, "ends_with"),
    "upper case": partial(_case, "to_uppercase"),
    "lower case": partial(_case, "to_lowercase"),
    "substring": _substring,
    "date": _date,
    "years and months duration": _months_between,
    "day of year": lambda batch, date: numbers.whole(batch, _of("date", batch, date).dt.ordinal_day(), 366),
    "week of year": lambda batch, date: numbers.whole(batch, _of("date", batch, date).dt.week(), 53),
    "day of week": partial(_calendar_name, "%A"),
    "month of year": partial(_calendar_name, "%B"),
}
