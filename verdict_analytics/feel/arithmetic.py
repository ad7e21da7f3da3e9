"""`+ - * / ** %` and negation, on numbers, strings, dates, times and durations. Any other pairing is null."""

from collections.abc import Callable
from dataclasses import replace
from decimal import Decimal
from functools import partial
from typing import Any

from verdict_analytics.feel import numbers
from verdict_analytics.feel.dialects import Dialect
from verdict_analytics.feel.operators import instant
from verdict_analytics.feel.temporal import (
    DAY,
    Date,
    DateTime,
    DaysTime,
    Time,
    YearsMonths,
    add_months,
    add_nanos,
    date_from_ordinal,
    go_time,
)
from verdict_analytics.feel.values import Value

_MAX_DURATION = 10**30  # in months or nanoseconds; far more than separates any two dates

_Duration = YearsMonths | DaysTime
_Moment = Date | Time | DateTime
_Operation = Callable[[Any, Any, Dialect], Value]


def calculate(operator: str, left: Value, right: Value, dialect: Dialect) -> Value:
    if type(left) is Decimal and type(right) is Decimal:
        return dialect.numbers.calculate(operator, left, right)
    operation = _OPERATIONS.get((type(left), operator, type(right)))
    return operation(left, right, dialect) if operation else None


def negate(value: Value) -> Value:
    if isinstance(value, Decimal):
        return value.copy_negate() if value else value
    return type(value)(-_units(value)) if isinstance(value, _Duration) else None


def cost(operator: str, left: Value, right: Value) -> int:
    """The work of an operation, in list items, where it can take a hundred times as long as an addition."""
    if operator == "**" and isinstance(right, Decimal) and not numbers.is_whole(right):
        return numbers.SERIES_COST
    return numbers.digits(left) + numbers.digits(right)


def _units(duration: _Duration) -> int:
    return duration.months if isinstance(duration, YearsMonths) else duration.nanos


def _duration(kind: type[YearsMonths] | type[DaysTime], units: int, dialect: Dialect) -> Value:
    if dialect.go_time:
        return go_time.held(kind(units))
    return kind(units) if abs(units) < _MAX_DURATION else None


def _add_durations(sign: int, left: _Duration, right: _Duration, dialect: Dialect) -> Value:
    return _duration(type(left), _units(left) + sign * _units(right), dialect)


def _divide_durations(left: _Duration, right: _Duration, dialect: Dialect) -> Value:
    return dialect.numbers.calculate("/", Decimal(_units(left)), Decimal(_units(right)))


def _scale(operator: str, duration: _Duration, factor: Decimal, dialect: Dialect) -> Value:
    if operator == "/" and not factor:
        return None
    return _duration(type(duration), dialect.numbers.scaled(_units(duration), operator, factor), dialect)


def _shift(sign: int, moment: _Moment, duration: _Duration, dialect: Dialect) -> Value:
    units = sign * _units(duration)
    if isinstance(moment, Time):
        return replace(moment, nanos=(moment.nanos + units) % DAY)
    if isinstance(duration, DaysTime):
        if isinstance(moment, Date):
            return date_from_ordinal(moment.ordinal + units // DAY)
        return add_nanos(moment, units)
    if isinstance(moment, Date):
        return add_months(moment, units)
    if (date := add_months(moment.date, units)) is None:
        return None
    return go_time.placed(DateTime(date, moment.time)) if dialect.go_time else DateTime(date, moment.time)


def _elapsed(left: _Moment, right: _Moment, dialect: Dialect) -> Value:
    (end, end_is_local), (start, start_is_local) = instant(left), instant(right)
    if end_is_local == start_is_local or (dialect.date_is_midnight and type(left) is not type(right)):
        return _duration(DaysTime, end - start, dialect)
    return None


def _swapped(operation: _Operation) -> _Operation:
    return lambda left, right, dialect: operation(right, left, dialect)


def _operations() -> dict[tuple[type, str, type], _Operation]:
    table: dict[tuple[type, str, type], _Operation] = {
        (str, "+", str): lambda left, right, _: left + right,
        (Time, "-", Time): _elapsed,
    }
    for span in (YearsMonths, DaysTime):
        table[span, "+", span] = partial(_add_durations, 1)
        table[span, "-", span] = partial(_add_durations, -1)
        table[span, "/", span] = _divide_durations
        table[span, "*", Decimal] = partial(_scale, "*")
        table[Decimal, "*", span] = _swapped(partial(_scale, "*"))
        table[span, "/", Decimal] = partial(_scale, "/")
        for moment in (Date, DateTime, Time) if span is DaysTime else (Date, DateTime):
            table[moment, "+", span] = partial(_shift, 1)
            table[span, "+", moment] = _swapped(partial(_shift, 1))
            table[moment, "-", span] = partial(_shift, -1)
    for moment in (Date, DateTime):
        table[moment, "-", Date] = table[moment, "-", DateTime] = _elapsed
    return table


_OPERATIONS = _operations()
