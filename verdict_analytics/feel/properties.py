"""What `value.name` selects from dates, times, durations and ranges, and what `instance of` accepts."""

from collections.abc import Mapping
from decimal import Decimal

from verdict_analytics.feel.numbers import DECIMAL128
from verdict_analytics.feel.syntax import Type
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
from verdict_analytics.feel.values import Callee, Range, Value, Variables, kind

_SYNONYMS = {
    "dateTime": "date and time",
    "dayTimeDuration": "days and time duration",
    "yearMonthDuration": "years and months duration",
}
_SIMPLE_TYPES = frozenset({"boolean", "string", "number", "date", "time", *_SYNONYMS.values()})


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
    }


def instance_of(value: Value, type_: Type, named: Mapping[str, Type]) -> bool | None:
    """Null is an instance of nothing, though it may stand inside a list or context. An unknown type gives null."""
    if value is None:
        return type_.name == "Null"
    return conforms(value, type_, named)


def conforms(value: Value, type_: Type, named: Mapping[str, Type]) -> bool | None:
    """Whether a value may stand where the type is declared, as null always may."""
    for _ in range(len(named)):  # bounded, since definitions may go round in a circle
        if type_.arguments or type_.name in _SIMPLE_TYPES or type_.name not in named:
            break
        type_ = named[type_.name]
    name, arguments = _SYNONYMS.get(type_.name, type_.name), type_.arguments
    if value is None or name == "Any":
        return True
    if name not in _SIMPLE_TYPES and name not in ("list", "range", "context", "function", "Null"):
        return None
    if kind(value) != name or not arguments:
        return kind(value) == name
    if isinstance(value, Callee):
        return value.takes(len(arguments) - 1)
    if isinstance(value, dict):
        fields = zip(type_.keys, arguments, strict=True)
        return all(key in value and conforms(value[key], field, named) for key, field in fields)
    items = [value.start, value.end] if isinstance(value, Range) else value
    return isinstance(items, list) and all(conforms(item, arguments[0], named) for item in items)
