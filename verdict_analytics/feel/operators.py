"""Equality, order and membership. None is FEEL's null: the answer for kinds that do not go together."""

from collections.abc import Hashable, Iterable
from decimal import Decimal
from typing import Any

from verdict_analytics.feel.dialects import VERDICT, Dialect
from verdict_analytics.feel.errors import FeelError
from verdict_analytics.feel.temporal import (
    HOUR,
    SECOND,
    UTC_MIDNIGHT,
    Date,
    DateTime,
    DaysTime,
    Time,
    YearsMonths,
    utc_offset,
    wall_nanos,
)
from verdict_analytics.feel.values import CalendarName, Callee, Range, Value

_ANY_ZONE = 14 * HOUR
_SIGNS = {"<": (-1,), "<=": (-1, 0), ">": (1,), ">=": (0, 1)}


def order(left: Any, right: Any, dialect: Dialect = VERDICT) -> int | None:
    """-1, 0 or 1, or None for values that have no order between them."""
    kind = type(left)
    if kind is not type(right):
        if not _is_date_with_date_time(left, right, dialect):
            return None
        left, right = instant(left)[0], instant(right)[0]
    elif kind is Decimal or kind is str:
        pass
    elif kind is Date:
        left, right = (left.year, left.month, left.day), (right.year, right.month, right.day)
    elif kind is DateTime or kind is Time:
        return _order_moments(left, right, dialect)
    elif kind is YearsMonths:
        left, right = left.months, right.months
    elif kind is DaysTime:
        left, right = left.nanos, right.nanos
    else:
        return None
    return -1 if left < right else int(left > right)


def _is_date_with_date_time(left: Value, right: Value, dialect: Dialect) -> bool:
    return dialect.date_is_midnight and isinstance(left, Date | DateTime) and isinstance(right, Date | DateTime)


def _order_moments(left: Time | DateTime, right: Time | DateTime, dialect: Dialect) -> int | None:
    (first, first_is_local), (second, second_is_local) = instant(left), instant(right)
    if first_is_local != second_is_local:
        if dialect.local_time_borrows_offset:
            first, second = wall_nanos(left), wall_nanos(right)
        elif abs(first - second) <= _ANY_ZONE:  # as in XML Schema, there is an order only if no zone could alter it
            return None
    gap = first // dialect.clock_tick - second // dialect.clock_tick
    return (gap > 0) - (gap < 0)


def instant(value: Date | Time | DateTime) -> tuple[int, bool]:
    """Nanoseconds on the UTC line, and whether the value is local, so that UTC is only assumed."""
    moment = DateTime(value, UTC_MIDNIGHT) if isinstance(value, Date) else value
    offset = utc_offset(moment)
    return wall_nanos(moment) - (offset or 0) * SECOND, offset is None


def _borrows_offset(left: Value, right: Value, dialect: Dialect) -> bool:
    """Whether one side is local and the other zoned, in the dialect where `=` between such times is always null."""
    if isinstance(left, Time | DateTime) and isinstance(right, Time | DateTime) and dialect.local_time_borrows_offset:
        return (utc_offset(left) is None) != (utc_offset(right) is None)
    return False


def equal(left: Any, right: Any, dialect: Dialect = VERDICT) -> bool | None:
    """FEEL's `=`. Null equals only null; other values of different kinds give null."""
    kind = type(left)
    if kind is not type(right):
        if left is None or right is None or (isinstance(left, Callee) and isinstance(right, Callee)):
            return False
        return order(left, right, dialect) == 0 if _is_date_with_date_time(left, right, dialect) else None
    if kind is str or kind is Decimal or kind is bool:
        return bool(left == right)
    if kind is Time or kind is DateTime:
        sign = None if _borrows_offset(left, right, dialect) else order(left, right, dialect)
        return None if sign is None else sign == 0
    if kind is list:
        return len(left) == len(right) and _all_equal(left, right, dialect)
    if kind is dict:
        return left.keys() == right.keys() and _all_equal(left.values(), map(right.get, left), dialect)
    if kind is Range:
        shapes = [(span.start_included, span.end_included, span.operator) for span in (left, right)]
        return shapes[0] == shapes[1] and _all_equal((left.start, left.end), (right.start, right.end), dialect)
    return kind is not CalendarName and bool(left == right)


def _all_equal(left: Iterable[Value], right: Iterable[Value], dialect: Dialect) -> bool | None:
    outcome = all_true(equal(a, b, dialect) for a, b in zip(left, right, strict=True))
    return outcome if dialect.nested_mismatch_is_null else outcome is True


def bucket(value: Value, dialect: Dialect) -> Hashable:
    """A key that `equal` values share. A few unequal ones share it too, such as a local time and the same in UTC."""
    if type(value) is str or type(value) is Decimal:
        return value
    match value:
        case list():
            return tuple(bucket(item, dialect) for item in value)
        case dict():
            return frozenset((key, bucket(item, dialect)) for key, item in value.items())
        case Range():
            return Range, bucket(value.start, dialect), bucket(value.end, dialect)
        case Date() | Time() | DateTime():
            return Time, instant(value)[0] // dialect.clock_tick
    return value


def compare(operator: str, left: Value, right: Value, dialect: Dialect = VERDICT) -> bool | None:
    kind = type(left)
    if type(left) is CalendarName and type(right) is CalendarName and left.function == right.function:
        if operator == "!=":
            return False
        raise FeelError(f"Verdict cannot compare two results of `{right.function}`. Compare their string().")
    if operator == "=":
        return equal(left, right, dialect)
    if operator == "!=":
        same = equal(left, right, dialect)
        return None if same is None else not same
    sign = order(left, right, dialect)
    if sign is None:
        return None
    if (kind is DateTime or kind is Time) and operator[-1] == "=" and _borrows_offset(left, right, dialect):
        return sign in _SIGNS[operator[0]] or None  # `<=` is `<` or `=`, and that `=` is null
    return sign in _SIGNS[operator]


def between(value: Value, low: Value, high: Value, dialect: Dialect) -> bool | None:
    return all_true((compare(">=", value, low, dialect), compare("<=", value, high, dialect)))


def within(
    value: Value, start: Value, end: Value, start_included: bool, end_included: bool, dialect: Dialect = VERDICT
) -> bool | None:
    above, below = order(value, start, dialect), order(end, value, dialect)
    if above is None or end is None:
        return None
    if type(value) is not Decimal and (_borrows_offset(value, start, dialect) or _borrows_offset(value, end, dialect)):
        after_start = compare(">=" if start_included else ">", value, start, dialect)
        return all_true((after_start, compare("<=" if end_included else "<", value, end, dialect)))
    if above <= 0 and dialect.range_start_decides:
        return above == 0 and start_included
    return None if below is None else above + start_included > 0 and below + end_included > 0


def contained(value: Value, test: Value, dialect: Dialect) -> bool | None:
    """FEEL's `in`: whether a value is in a range or a list, or else equals the test."""
    if not isinstance(test, list):
        return _meets(value, test, dialect)
    found = any_true(_meets(value, item, dialect) for item in test)
    return found if dialect.nested_mismatch_is_null else found is True or equal(value, test, dialect) is True


def satisfies(value: Value, test: Value, dialect: Dialect) -> bool | None:
    """Whether a cell's value accepts an input. It is `in`, but a list also accepts an equal list."""
    if isinstance(value, list) and isinstance(test, list):
        return any_true((contained(value, test, dialect), equal(value, test, dialect)))
    return contained(value, test, dialect)


def _meets(value: Value, test: Value, dialect: Dialect) -> bool | None:
    if not isinstance(test, Range) or (isinstance(value, Range) and (value.operator or not test.operator)):
        return equal(value, test, dialect)
    if test.operator:
        return compare(test.operator, value, test.operand, dialect)
    return within(value, test.start, test.end, test.start_included, test.end_included, dialect)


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
