"""Equality, order, membership and arithmetic. None is FEEL's null: the answer for kinds that do not go together."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from typing import Any

from verdict_analytics.feel import numbers
from verdict_analytics.feel.temporal import (
    DAY,
    HOUR,
    SECOND,
    UTC_MIDNIGHT,
    Date,
    DateTime,
    DaysTime,
    Time,
    YearsMonths,
    add_months,
    add_nanos,
    date_from_ordinal,
    utc_offset,
    wall_nanos,
)
from verdict_analytics.feel.values import Callee, Range, Value

_MILLISECOND = SECOND // 1000
_ANY_ZONE = 14 * HOUR
_MAX_DURATION = 10**30  # in months or nanoseconds; far more than separates any two dates
_SIGNS = {"<": (-1,), "<=": (-1, 0), ">": (1,), ">=": (0, 1)}


def order(left: Any, right: Any) -> int | None:
    """-1, 0 or 1, or None for values that have no order between them."""
    kind = type(left)
    if kind is not type(right):
        return None
    if kind is Decimal or kind is str:
        pass
    elif kind is Date:
        left, right = (left.year, left.month, left.day), (right.year, right.month, right.day)
    elif kind is DateTime or kind is Time:
        return _order_moments(left, right)
    elif kind is YearsMonths or kind is DaysTime:
        left, right = _amount(left), _amount(right)
    else:
        return None
    return -1 if left < right else int(left > right)


def _order_moments(left: Time | DateTime, right: Time | DateTime) -> int | None:
    """To the millisecond. As in XML Schema, a local time has an order against a zoned one if no zone could alter it."""
    (first, first_is_local), (second, second_is_local) = _instant(left), _instant(right)
    if first_is_local != second_is_local and abs(first - second) <= _ANY_ZONE:
        return None
    gap = first // _MILLISECOND - second // _MILLISECOND
    return (gap > 0) - (gap < 0)


def _instant(value: Time | DateTime) -> tuple[int, bool]:
    """Nanoseconds on the UTC line, and whether that only assumes UTC."""
    offset = utc_offset(value)
    return wall_nanos(value) - (offset or 0) * SECOND, offset is None


def equal(left: Value, right: Value) -> bool | None:
    """FEEL's `=`. Null equals only null; other values of different kinds give null."""
    kind = type(left)
    if kind is not type(right):
        comparable = left is None or right is None or (isinstance(left, Callee) and isinstance(right, Callee))
        return False if comparable else None
    if kind is str or kind is Decimal or kind is bool:
        return left == right
    if kind is Time or kind is DateTime:
        sign = order(left, right)
        return None if sign is None else sign == 0
    return identity(left) == identity(right)


def identity(value: Value) -> Hashable:
    """A key that two values share exactly when they are `equal`."""
    if type(value) is str or type(value) is Decimal:
        return value
    match value:
        case bool():
            return bool, value
        case list():
            return list, tuple(map(identity, value))
        case dict():
            return dict, frozenset((key, identity(item)) for key, item in value.items())
        case Range(start, end, start_included, end_included, operator):
            return Range, identity(start), identity(end), start_included, end_included, operator
        case Time() | DateTime():
            nanos, is_local = _instant(value)
            return isinstance(value, Time), nanos // _MILLISECOND, is_local
    return value


def compare(operator: str, left: Value, right: Value) -> bool | None:
    if operator == "=":
        return equal(left, right)
    if operator == "!=":
        same = equal(left, right)
        return None if same is None else not same
    sign = order(left, right)
    return None if sign is None else sign in _SIGNS[operator]


def in_range(value: Value, interval: Range) -> bool | None:
    if interval.operator:
        return compare(interval.operator, value, interval.operand)
    return within(value, interval.start, interval.end, interval.start_included, interval.end_included)


def within(value: Value, start: Value, end: Value, start_included: bool, end_included: bool) -> bool | None:
    above, below = order(value, start), order(end, value)
    if above is None or below is None:
        return None
    return above + start_included > 0 and below + end_included > 0


def satisfies(value: Value, test: Value) -> bool | None:
    """Whether a value is in a range, is in a list or is that list, or else equals the test."""
    if isinstance(test, Range) and not isinstance(value, Range):
        return in_range(value, test)
    if isinstance(test, list):
        key = identity(value)
        found = any(satisfies(value, item) if isinstance(item, Range) else identity(item) == key for item in test)
        return found or equal(value, test) is True
    return equal(value, test)


def any_true(values: Iterable[Value]) -> bool | None:
    """Three-valued `or`, which stops at the first true."""
    return _decide(values, True)


def all_true(values: Iterable[Value]) -> bool | None:
    """Three-valued `and`, which stops at the first false."""
    return _decide(values, False)


def _decide(values: Iterable[Value], decisive: bool) -> bool | None:
    result: bool | None = not decisive
    for value in values:
        if value is decisive:
            return decisive
        if type(value) is not bool:
            result = None
    return result


def negate(value: Value) -> Value:
    if isinstance(value, Decimal):
        return value.copy_negate() if value else value
    return type(value)(-_amount(value)) if isinstance(value, YearsMonths | DaysTime) else None


def arithmetic(operator: str, left: Value, right: Value) -> Value:
    operation = _ARITHMETIC.get((type(left), operator, type(right)))
    return operation(left, right) if operation else None


def cost(operator: str, left: Value, right: Value) -> int:
    """The work of an operation, in list items, where it can take a hundred times as long as an addition."""
    if operator == "**" and isinstance(right, Decimal) and not numbers.is_whole(right):
        return numbers.SERIES_COST
    return numbers.digits(left) + numbers.digits(right)


def _amount(duration: YearsMonths | DaysTime) -> int:
    return duration.months if isinstance(duration, YearsMonths) else duration.nanos


def _duration(like: YearsMonths | DaysTime, amount: int | Fraction) -> Value:
    return type(like)(int(amount)) if -_MAX_DURATION < amount < _MAX_DURATION else None


def _scaled(duration: YearsMonths | DaysTime, amount: Fraction) -> Value:
    """Whole months or nanoseconds, towards zero, but `P1Y * (1/3)` is not cut short by the factor's last digit."""
    return _duration(duration, round(amount, 15))


def _shift(moment: Date | Time | DateTime, duration: YearsMonths | DaysTime, sign: int = 1) -> Value:
    amount = sign * _amount(duration)
    if isinstance(moment, Time):
        return replace(moment, nanos=(moment.nanos + amount) % DAY)
    if isinstance(duration, DaysTime):
        if isinstance(moment, Date):
            return date_from_ordinal(moment.ordinal + amount // DAY)
        return add_nanos(moment, amount)
    if isinstance(moment, Date):
        return add_months(moment, amount)
    date = add_months(moment.date, amount)
    return DateTime(date, moment.time) if date else None


def _elapsed(left: Date | Time | DateTime, right: Date | Time | DateTime) -> Value:
    (end, end_is_local), (start, start_is_local) = (
        _instant(DateTime(side, UTC_MIDNIGHT) if isinstance(side, Date) else side) for side in (left, right)
    )
    return DaysTime(end - start) if end_is_local == start_is_local else None


def _arithmetic_table() -> dict[tuple[type, str, type], Callable[[Any, Any], Value]]:
    table: dict[tuple[type, str, type], Callable[[Any, Any], Value]] = {
        (Decimal, "+", Decimal): numbers.add,
        (Decimal, "-", Decimal): numbers.subtract,
        (Decimal, "*", Decimal): numbers.multiply,
        (Decimal, "/", Decimal): numbers.divide,
        (Decimal, "**", Decimal): numbers.power,
        (Decimal, "%", Decimal): numbers.integer_modulo,
        (str, "+", str): str.__add__,
        (Time, "-", Time): _elapsed,
    }
    for span in (YearsMonths, DaysTime):
        table[span, "+", span] = lambda a, b: _duration(a, _amount(a) + _amount(b))
        table[span, "-", span] = lambda a, b: _duration(a, _amount(a) - _amount(b))
        table[span, "/", span] = lambda a, b: numbers.divide(Decimal(_amount(a)), Decimal(_amount(b)))
        table[span, "*", Decimal] = lambda a, b: _scaled(a, _amount(a) * Fraction(b))
        table[Decimal, "*", span] = lambda a, b: _scaled(b, _amount(b) * Fraction(a))
        table[span, "/", Decimal] = lambda a, b: _scaled(a, _amount(a) / Fraction(b)) if b else None
        for moment in (Date, DateTime, Time) if span is DaysTime else (Date, DateTime):
            table[moment, "+", span] = _shift
            table[span, "+", moment] = lambda a, b: _shift(b, a)
            table[moment, "-", span] = lambda a, b: _shift(a, b, -1)
    for moment in (Date, DateTime):
        table[moment, "-", Date] = table[moment, "-", DateTime] = _elapsed
    return table


_ARITHMETIC = _arithmetic_table()
