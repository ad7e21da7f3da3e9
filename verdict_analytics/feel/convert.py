"""Python values to FEEL values, and FEEL values to the form that a trace writes."""

import datetime as dt
import math
from collections.abc import Mapping
from decimal import Decimal
from numbers import Integral, Real
from typing import Any
from zoneinfo import ZoneInfo

from verdict_analytics.feel.errors import FeelError
from verdict_analytics.feel.numbers import read_number
from verdict_analytics.feel.runtime import MAX_VALUE_DEPTH, nested_too_deeply
from verdict_analytics.feel.temporal import SECOND, Date, DateTime, DaysTime, Temporal, Time
from verdict_analytics.feel.values import CalendarName, Callee, Range, Value

_EXACT_INTEGERS = 2**53
_MICROSECOND = dt.timedelta(microseconds=1)


def from_python(value: object, *, as_written: bool = False) -> Value:
    """An input as Verdict would see it: a float or an int has its float64 value, so 0.95 is a little under 0.95.

    A Decimal is read as written, and with `as_written` so is every number, as suits a recorded decision output
    and the `dmn` dialect.
    NaN, which data frames use for a missing number, is null.
    """
    return _from_python(value, as_written, 0)


def _from_python(value: object, as_written: bool, depth: int) -> Value:
    if value is None or type(value) is str or type(value) is bool:
        return value
    if type(value) is int and -_EXACT_INTEGERS <= value <= _EXACT_INTEGERS:
        return Decimal(value)
    if isinstance(value, float | int | Decimal):
        return _number(value, as_written)
    if depth > MAX_VALUE_DEPTH:
        raise nested_too_deeply()
    if isinstance(value, dict | Mapping):
        return {str(key): _from_python(item, as_written, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_from_python(item, as_written, depth + 1) for item in value]
    if isinstance(value, Temporal | CalendarName | Range | Callee):
        return value
    if isinstance(value, str):
        return str.__str__(value)  # a subclass, such as an enum member
    if isinstance(value, dt.date | dt.time | dt.timedelta):
        return _temporal(value) if value == value else None  # pandas' NaT is a datetime unequal to itself
    if hasattr(value, "dtype") and hasattr(value, "tolist"):  # NumPy's scalars and arrays
        if getattr(value.dtype, "kind", "") in ("M", "m") and hasattr(value, "astype"):
            value = value.astype(value.dtype.str.replace("[ns]", "[us]"))  # or they turn into bare integers
        return _from_python(value.tolist(), as_written, depth + 1)
    if isinstance(value, Real):
        return _number(int(value) if isinstance(value, Integral) else float(value), as_written)
    raise FeelError(
        f"A {type(value).__name__} is not a FEEL value. "
        "Pass None, a bool, str, number, date, time, datetime, timedelta, list or dict."
    )


def _number(value: float | Decimal, as_written: bool) -> Decimal | None:
    if isinstance(value, int):
        if as_written or not _EXACT_INTEGERS < abs(value) < 1e308:
            return read_number(Decimal(value))
        value = float(value)
    if isinstance(value, float):
        if not as_written and math.isfinite(value):
            return Decimal.from_float(value)
        value = Decimal(float.__repr__(value))
    if value.is_infinite():
        raise FeelError("FEEL has no infinite number. Pass a finite one, or None.")
    return None if value.is_nan() else read_number(value)


def _temporal(value: dt.date | dt.time | dt.timedelta) -> Temporal:
    if isinstance(value, dt.timedelta):
        return DaysTime(value // _MICROSECOND * 1000)
    if isinstance(value, dt.datetime):
        time = _time(value)
        return DateTime(Date(value.year, value.month, value.day), time, value.fold if time.zone else 0)
    return _time(value) if isinstance(value, dt.time) else Date(value.year, value.month, value.day)


def _time(value: dt.time | dt.datetime) -> Time:
    nanos = ((value.hour * 60 + value.minute) * 60 + value.second) * SECOND + value.microsecond * 1000
    if isinstance(value.tzinfo, ZoneInfo) and value.tzinfo.key not in (None, "UTC"):
        return Time(nanos, zone=value.tzinfo.key)
    offset = value.utcoffset()
    return Time(nanos, None if offset is None else int(offset.total_seconds()))


def to_wire(value: Value) -> Any:
    """Plain JSON data: numbers narrowed to float64, whole ones as ints; temporals, ranges and functions as text."""
    if type(value) is Decimal:
        return _wire_number(value)
    if value is None or type(value) is str or type(value) is bool:
        return value
    if isinstance(value, dict):
        return {key: to_wire(item) for key, item in value.items()}
    if isinstance(value, list):
        return [to_wire(item) for item in value]
    return value.number if isinstance(value, CalendarName) else str(value)


def _wire_number(value: Decimal) -> int | float:
    if value.adjusted() < 15 and value == value.to_integral_value():  # the usual case, and far quicker than `float`
        return int(value)
    number = float(value)
    if math.isinf(number):
        raise FeelError(f"The number {value:.3e} is past the limit of what a trace can hold, about 1.8e308.")
    if not number.is_integer() or abs(number) >= 1e21:  # from there on Go writes an exponent
        return number
    return int(number) if abs(number) <= _EXACT_INTEGERS else int(Decimal(repr(number)))
