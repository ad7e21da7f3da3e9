"""FEEL's operators on vectors."""

import datetime as dt
import math
import operator
from collections.abc import Callable, Sequence
from decimal import Decimal
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from verdict_analytics.engine.columnar import numbers
from verdict_analytics.engine.columnar.arrays import no_rows
from verdict_analytics.engine.columnar.convert import FAILS, OTHER_TYPE, coded, coded_if_few, lane, per_value
from verdict_analytics.engine.columnar.vectors import (
    NULL,
    Batch,
    Choice,
    Coded,
    Items,
    Json,
    Lane,
    Number,
    Record,
    Span,
    Unsupported,
    Vector,
    choose,
    constant,
    is_constant,
)
from verdict_analytics.feel import arithmetic as exact_arithmetic
from verdict_analytics.feel import operators as exact
from verdict_analytics.feel.dialects import Dialect
from verdict_analytics.feel.properties import properties
from verdict_analytics.feel.temporal import go_time
from verdict_analytics.feel.values import Range, Value

FEW_VALUES = 500  # up to this many, exact work on each distinct value is quicker than a pass over the rows

_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_LONGEST_POWER = 64


def apply(batch: Batch, function: Callable[..., Value], native: Callable[..., Vector], *operands: Vector) -> Vector:
    """One operation: as a Polars expression where that exists and pays, else exactly, on each distinct value."""
    counts = [len(each.values) for each in operands if isinstance(each, Coded)]
    if len(counts) < len(operands) or math.prod(counts) > FEW_VALUES:
        doubts = batch.doubts
        try:
            return native(batch, *operands)
        except Unsupported:
            batch.doubts = doubts
    return per_value(batch, function, *operands)


def member(batch: Batch, base: Vector, key: str) -> Vector:
    match base:
        case Json():
            found = base.member(key)
            batch.doubt(base.documents.lists_above(found.path), "a path leads through a list")
            return coded_if_few(found, FEW_VALUES)
        case Record(entries):
            return entries.get(key, NULL)
        case Choice(parts):
            members = []
            for rows, part in parts:
                with batch.only(rows):
                    members.append((rows, member(batch, part, key)))
            return choose(members)
        case Number() | Lane(kind="string" | "null"):
            return NULL
        case Lane(kind="date") if key in ("year", "month", "day", "weekday"):
            return numbers.whole(batch, getattr(base.values.dt, key)(), 9999)
        case Lane(kind="days") if key == "days":
            return numbers.whole(batch, base.values, 1e9)
    return per_value(batch, partial(_member, key), base)


def _member(key: str, base: Value) -> Value:
    return [properties(item).get(key) for item in base] if isinstance(base, list) else properties(base).get(key)


def negate(batch: Batch, operand: Vector) -> Vector:
    return apply(batch, exact_arithmetic.negate, lambda batch, a: numbers.negate(number(batch, a)), operand)


def number(batch: Batch, vector: Vector) -> Number:
    typed = lane(batch, vector)
    if typed.kind == "null":
        return numbers.literal(np.nan)
    if not isinstance(typed, Number):
        raise Unsupported(f"arithmetic on a {typed.kind}")
    return typed


def whole_constant(vector: Vector) -> int | None:
    value = vector.values[0] if isinstance(vector, Coded) and vector.codes is None else None
    return int(value) if isinstance(value, Decimal) and value.copy_abs() < 10**9 and value == int(value) else None


def arithmetic(batch: Batch, sign: str, left: Vector, right: Vector) -> Vector:
    exactly = partial(exact_arithmetic.calculate, sign, dialect=batch.dialect)
    return apply(batch, exactly, partial(_arithmetic, sign), left, right)


def _arithmetic(sign: str, batch: Batch, left: Vector, right: Vector) -> Vector:
    a, b = lane(batch, left), lane(batch, right)
    if "null" in (a.kind, b.kind):
        return NULL
    if isinstance(a, Number) and isinstance(b, Number):
        if sign == "**" and (exponent := whole_constant(right)) is not None and abs(exponent) <= _LONGEST_POWER:
            return numbers.whole_power(batch, a, exponent)
        if sign == "%":
            return numbers.modulo(batch, a, numbers.absolute(batch, b))
        operation = {"*": numbers.multiply, "/": numbers.divide, "**": numbers.power}.get(sign, numbers.add)
        return operation(batch, a, numbers.negate(b) if sign == "-" else b)
    if isinstance(a, Number) or isinstance(b, Number):
        raise Unsupported(f"{a.kind} {sign} {b.kind}")
    match a.kind, sign, b.kind:
        case "string", "+", "string":
            return Lane("string", batch.keep(a.values + b.values))
        case "date", "-", "date":
            days = batch.keep(a.values.cast(pl.Int64) - b.values.cast(pl.Int64))
            if batch.dialect.go_time:
                batch.doubt(days.abs() > go_time.MAX_WHOLE_DAYS, FAILS)
            return Lane("days", days)
        case "date", "+" | "-", "days" | "months":
            amount = (b.values if sign == "+" else -b.values).cast(pl.String) + ("d" if b.kind == "days" else "mo")
            moved = batch.keep(batch.keep(a.values).dt.offset_by(amount))
            usual = moved.is_between(dt.date.min, dt.date.max)
            batch.doubt(~usual, OTHER_TYPE)
            return Lane("date", batch.keep(pl.when(usual).then(moved)))
    raise Unsupported(f"{a.kind} {sign} {b.kind}")


def compare(batch: Batch, sign: str, left: Vector, right: Vector) -> Coded:
    exactly = partial(exact.compare, sign, dialect=batch.dialect)
    return coded(batch, apply(batch, exactly, partial(_compare, sign), left, right))


def _compare(sign: str, batch: Batch, left: Vector, right: Vector) -> Vector:
    a, b = lane(batch, left), lane(batch, right)
    if isinstance(a, Number) and isinstance(b, Number):
        x, y = numbers.sides(batch, a, b)
        if sign in _ORDERINGS:
            return batch.truths_of(_ORDERINGS[sign](x, y), np.isnan(x) | np.isnan(y))
        same = (x == y) | (batch.is_null(a) & batch.is_null(b))
        return batch.truths_of(same if sign == "=" else ~same, no_rows(1))
    if isinstance(a, Lane) and isinstance(b, Lane) and a.kind == b.kind != "null":
        if sign in _ORDERINGS:
            return batch.truths(_ORDERINGS[sign](a.values, b.values))
        return batch.truths(a.values.eq_missing(b.values) if sign == "=" else a.values.ne_missing(b.values))
    if sign in _ORDERINGS:
        return NULL
    # Values of different types cannot be compared, unless one of them is null.
    first, second = batch.is_null(a), batch.is_null(b)
    return batch.truths_of((first & second) ^ (sign != "="), ~(first | second))


def logic(batch: Batch, combine: Callable[[Any], Value], operands: Sequence[Vector]) -> Coded:
    """`all_true` or `any_true`, two operands at a time."""
    result = per_value(batch, lambda *values: combine(values), *operands[:2])
    for operand in operands[2:]:
        result = per_value(batch, lambda *values: combine(values), result, operand)
    return result


def _within(batch: Batch, value: Vector, span: Span) -> Coded:
    above = compare(batch, ">=" if span.start_included else ">", value, span.start)
    below = compare(batch, "<=" if span.end_included else "<", value, span.end)
    inside = per_value(batch, lambda a, b: None if a is None or b is None else a and b, above, below)
    if not batch.dialect.range_start_decides or _is_ascending(span, batch.dialect):
        return inside
    past_start = compare(batch, ">", value, span.start)
    lacks_end = compare(batch, "=", span.end, NULL)

    def outcome(inside: Value, above: Value, past_start: Value, lacks_end: Value) -> Value:
        return inside if past_start or lacks_end else above

    return per_value(batch, outcome, inside, above, past_start, lacks_end)


def _is_ascending(span: Span, dialect: Dialect) -> bool:
    """Whether the ends are constants in strict order, as in nearly every cell."""
    match span.start, span.end:
        case Coded([start], None), Coded([end], None):
            return exact.order(start, end, dialect) == -1
    return False


def satisfies(batch: Batch, value: Vector, test: Vector) -> Coded:
    return coded(batch, apply(batch, partial(exact.satisfies, dialect=batch.dialect), _satisfies, value, test))


def contained(batch: Batch, value: Vector, test: Vector) -> Coded:
    """It differs from `satisfies` only where the value is a list, and no lane holds those."""
    return coded(batch, apply(batch, partial(exact.contained, dialect=batch.dialect), _satisfies, value, test))


def _satisfies(batch: Batch, value: Vector, test: Vector) -> Vector:
    value, test = lane(batch, value), _opened(test)
    if isinstance(test, Span):
        return _within(batch, value, test)
    if isinstance(test, Items) and test.present is None:
        found = [
            _satisfies(batch, value, item) if _is_range(item) else _compare("=", batch, value, item)
            for item in test.items
        ]
        if batch.dialect.nested_mismatch_is_null:
            return logic(batch, exact.any_true, found)
        return logic(batch, lambda outcomes: any(outcome is True for outcome in outcomes), found)
    if isinstance(test, Coded) and is_constant(test) and isinstance(half := test.values[0], Range) and half.operator:
        return _compare(half.operator, batch, value, constant(half.operand))
    return _compare("=", batch, value, test)


def _is_range(vector: Vector) -> bool:
    return isinstance(vector, Span) or (
        isinstance(vector, Coded) and is_constant(vector) and isinstance(vector.values[0], Range)
    )


def _opened(vector: Vector) -> Vector:
    """A constant list or interval, as its parts."""
    match vector:
        case Coded([list(items)], None):
            return Items([constant(item) for item in items])
        case Coded([Range(start, end, start_included, end_included, None)], None):
            return Span(constant(start), constant(end), start_included, end_included)
    return vector
