"""Functions that make dates, times and durations, or read the calendar or the request's clock."""

from dataclasses import replace
from decimal import Decimal

from verdict_analytics.feel import temporal
from verdict_analytics.feel.builtins.registry import builtin
from verdict_analytics.feel.numbers import WIDE, is_whole
from verdict_analytics.feel.runtime import Runtime
from verdict_analytics.feel.temporal import HOUR, MINUTE, SECOND, Date, DateTime, DaysTime, Time, YearsMonths

# Not from `calendar`, whose names follow the locale.
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)

builtin("date", "from: string")(temporal.parse_date)
builtin("time", "from: string")(temporal.parse_time)
builtin("date and time", "from: string")(temporal.parse_date_time)
builtin("duration", "from: string")(temporal.parse_duration)


@builtin("date", "from: date|datetime")
def date_of(value: Date | DateTime) -> Date:
    return value if isinstance(value, Date) else value.date


@builtin("date", "year: number", "month: number", "day: number")
def date_from_parts(*parts: Decimal) -> Date | None:
    return temporal.make_date(*map(int, parts)) if all(map(is_whole, parts)) else None


@builtin("time", "from: time|datetime|date")
def time_of(value: Time | DateTime | Date) -> Time:
    if isinstance(value, Date):
        return temporal.UTC_MIDNIGHT
    return value if isinstance(value, Time) else value.time


@builtin("time", "hour: number", "minute: number", "second: number", "offset?: days|null")
def time_from_parts(hour: Decimal, minute: Decimal, second: Decimal, offset: DaysTime | None = None) -> Time | None:
    if not (0 <= hour < 24 and 0 <= minute < 60 and 0 <= second < 60 and is_whole(hour) and is_whole(minute)):
        return None
    time = Time(int(hour) * HOUR + int(minute) * MINUTE + int(WIDE.multiply(second, SECOND)))
    if offset is None:
        return time
    return replace(time, offset=offset.nanos // SECOND) if abs(offset.nanos) <= temporal.MAX_OFFSET * SECOND else None


@builtin("date and time", "date: date|datetime", "time: time")
def combine(date: Date | DateTime, time: Time) -> DateTime:
    return DateTime(date_of(date), time)


@builtin("years and months duration", "from: date|datetime", "to: date|datetime")
def whole_months(first: Date | DateTime, last: Date | DateTime) -> YearsMonths:
    """By the calendar dates alone."""
    start, end = date_of(first), date_of(last)
    months = (end.year - start.year) * 12 + end.month - start.month
    return YearsMonths(months - (months > 0 and end.day < start.day) + (months < 0 and end.day > start.day))


@builtin("day of year", "date: date|datetime")
def day_of_year(value: Date | DateTime) -> Decimal:
    return Decimal(temporal.twin(date_of(value)).timetuple().tm_yday)


@builtin("week of year", "date: date|datetime")
def week_of_year(value: Date | DateTime) -> Decimal:
    return Decimal(temporal.twin(date_of(value)).isocalendar().week)


@builtin("day of week", "date: date|datetime")
def day_of_week(value: Date | DateTime) -> str:
    return _WEEKDAYS[temporal.twin(date_of(value)).weekday()]


@builtin("month of year", "date: date|datetime")
def month_of_year(value: Date | DateTime) -> str:
    return _MONTHS[date_of(value).month - 1]


@builtin("now", runtime=True)
def now(runtime: Runtime) -> DateTime | None:
    return runtime.now


@builtin("today", runtime=True)
def today(runtime: Runtime) -> Date | None:
    return moment.date if (moment := runtime.now) else None
