"""What `value.name` selects from dates, times, durations and ranges."""

from decimal import Decimal

from verdict_analytics.feel.numbers import DECIMAL128
from verdict_analytics.feel.temporal import (
    DAY,
    HOUR,
    MINUTE,
    SECOND,
    Date,
    DateTime,
    DaysTime,
    Time,
    YearsMonths,
    twin,
    utc_offset,
)
from verdict_analytics.feel.values import Range, Value, Variables


def properties(value: Value) -> Variables:
    """A context's entries, or the properties of any other value."""
    match value:
        case dict():
            return value
        case Date():
            return _numbers(year=value.year, month=value.month, day=value.day, weekday=twin(value).isoweekday())
        case Time():
            return _clock(value, utc_offset(value))
        case DateTime():
            return {**properties(value.date), **_clock(value.time, utc_offset(value))}
        case YearsMonths(months):
            sign = -1 if months < 0 else 1
            return _numbers(years=sign * (abs(months) // 12), months=sign * (abs(months) % 12))
        case DaysTime(nanos):
            sign, size = -1 if nanos < 0 else 1, abs(nanos)
            days, hours, minutes = size // DAY, size // HOUR % 24, size // MINUTE % 60
            whole = _numbers(days=sign * days, hours=sign * hours, minutes=sign * minutes)
            return {**whole, "seconds": _seconds(sign * (size % MINUTE))}
        case Range(start, end, start_included, end_included):
            return {"start": start, "end": end, "start included": start_included, "end included": end_included}
    return {}


def _numbers(**parts: int) -> dict[str, Value]:
    return {name: Decimal(part) for name, part in parts.items()}


def _seconds(nanos: int) -> Decimal:
    return DECIMAL128.divide(nanos, SECOND)


def _clock(time: Time, offset: int | None) -> dict[str, Value]:
    return {
        **_numbers(hour=time.nanos // HOUR, minute=time.nanos // MINUTE % 60),
        "second": _seconds(time.nanos % MINUTE),
        "time offset": None if offset is None else DaysTime(offset * SECOND),
        "timezone": time.zone,
        "timezone offset": None if offset is None else Decimal(offset),
    }
