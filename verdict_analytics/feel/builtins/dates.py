"""Functions that make dates, times and durations, or read the calendar or the request's clock."""

import calendar
from dataclasses import replace
from decimal import ROUND_HALF_EVEN, Context, Decimal

from verdict_analytics.feel import temporal
from verdict_analytics.feel.builtins.registry import builtin
from verdict_analytics.feel.dialects import DMN, VERDICT
from verdict_analytics.feel.numbers import WIDE, is_whole
from verdict_analytics.feel.operators import instant
from verdict_analytics.feel.runtime import Runtime
from verdict_analytics.feel.temporal import HOUR, MINUTE, SECOND, Date, DateTime, DaysTime, Time, YearsMonths, go_time
from verdict_analytics.feel.values import CalendarName

# Not from `calendar`, whose names follow the locale.
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
_MAX_VERDICT_OFFSET = 14 * HOUR
_SIXTY_DIGITS = Context(60, ROUND_HALF_EVEN, traps=[])
_CLOCK_PARTS = ("hour: number", "minute: number", "second: number", "offset?: days|null")

for _reader, _dialect in ((temporal, DMN), (go_time, VERDICT)):
    builtin("date", "from: string", only=_dialect)(_reader.parse_date)
    builtin("time", "from: string", only=_dialect)(_reader.parse_time)
    builtin("date and time", "from: string", only=_dialect)(_reader.parse_date_time)
    builtin("duration", "from: string", only=_dialect)(_reader.parse_duration)


@builtin("date", "from: date", only=DMN)
@builtin("date", "from: datetime")
def date_of(value: Date | DateTime) -> Date:
    return value if isinstance(value, Date) else value.date


@builtin("date", "year: number", "month: number", "day: number")
def date_from_parts(*parts: Decimal) -> Date | None:
    return temporal.make_date(*map(int, parts)) if all(map(is_whole, parts)) else None


builtin("time", "from: time")(lambda time: time)
builtin("time", "from: date", only=DMN)(lambda _: temporal.UTC_MIDNIGHT)
builtin("time", "from: datetime", only=DMN)(lambda moment: moment.time)
builtin("time", "from: datetime", only=VERDICT)(go_time.time_of_day)


@builtin("time", *_CLOCK_PARTS, only=DMN)
def time_from_parts(hour: Decimal, minute: Decimal, second: Decimal, offset: DaysTime | None = None) -> Time | None:
    if not (0 <= hour < 24 and 0 <= minute < 60 and 0 <= second < 60 and is_whole(hour) and is_whole(minute)):
        return None
    time = Time(int(hour) * HOUR + int(minute) * MINUTE + int(WIDE.multiply(second, SECOND)))
    if offset is None:
        return time
    return replace(time, offset=offset.nanos // SECOND) if abs(offset.nanos) <= temporal.MAX_OFFSET * SECOND else None


@builtin("time", *_CLOCK_PARTS, only=VERDICT)
def go_time_from_parts(hour: Decimal, minute: Decimal, second: Decimal, offset: DaysTime | None = None) -> Time | None:
    second = _SIXTY_DIGITS.plus(second)  # which drops the binary error of a computed number
    if (time := time_from_parts(hour, minute, second, offset)) is None:
        return None
    if not is_whole(WIDE.multiply(second, SECOND)):
        raise go_time.too_fine()
    return None if offset and (offset.nanos % SECOND or abs(offset.nanos) > _MAX_VERDICT_OFFSET) else time


@builtin("date and time", "date: date|datetime", "time: time")
def combine(date: Date | DateTime, time: Time) -> DateTime:
    return DateTime(date_of(date), time)


@builtin("years and months duration", "from: date|datetime", "to: date|datetime", only=DMN)
@builtin("years and months duration", "from: date", "to: date", only=VERDICT)
def whole_months(first: Date | DateTime, last: Date | DateTime) -> YearsMonths:
    """By the calendar dates alone."""
    start, end = date_of(first), date_of(last)
    months = (end.year - start.year) * 12 + end.month - start.month
    return YearsMonths(months - (months > 0 and end.day < start.day) + (months < 0 and end.day > start.day))


@builtin("years and months duration", "from: datetime", "to: datetime", only=VERDICT)
def whole_months_by_instant(first: DateTime, last: DateTime) -> YearsMonths:
    """Verdict counts by the calendar dates too, but takes the sign from the instants."""
    months = whole_months(first, last).months
    return YearsMonths(min(months, 0) if instant(last)[0] < instant(first)[0] else max(months, 0))


@builtin("day of year", "date: date|datetime")
def day_of_year(value: Date | DateTime) -> Decimal:
    return Decimal(temporal.twin(date_of(value)).timetuple().tm_yday)


@builtin("week of year", "date: date|datetime")
def week_of_year(value: Date | DateTime) -> Decimal:
    return Decimal(temporal.twin(date_of(value)).isocalendar().week)


@builtin("day of week", "date: date|datetime", only=DMN)
def day_of_week(value: Date | DateTime) -> str:
    return _WEEKDAYS[temporal.twin(date_of(value)).weekday()]


@builtin("day of week", "date: date|datetime", only=VERDICT)
def go_weekday(value: Date | DateTime) -> CalendarName:
    """Go counts from Sunday, as 0."""
    return CalendarName("day of week", day_of_week(value), temporal.twin(date_of(value)).isoweekday() % 7)


@builtin("month of year", "date: date|datetime", only=DMN)
def month_of_year(value: Date | DateTime) -> str:
    return _MONTHS[date_of(value).month - 1]


@builtin("month of year", "date: date|datetime", only=VERDICT)
def go_month(value: Date | DateTime) -> CalendarName:
    return CalendarName("month of year", month_of_year(value), date_of(value).month)


@builtin("last day of month", "date: date|datetime")
def last_day_of_month(value: Date | DateTime) -> Decimal:
    day = temporal.twin(date_of(value))
    return Decimal(calendar.monthrange(day.year, day.month)[1])


@builtin("now", runtime=True)
def now(runtime: Runtime) -> DateTime | None:
    return runtime.now


@builtin("today", runtime=True)
def today(runtime: Runtime) -> Date | None:
    return moment.date if (moment := runtime.now) else None
