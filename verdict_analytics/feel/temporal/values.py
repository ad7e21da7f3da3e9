"""Dates, times and durations. Python's own stop at the year 9999 and at microseconds; FEEL's do not.

`str()` gives the FEEL spelling. `==` is identity of representation, FEEL's `is()`; `operators.equal` is FEEL's `=`.
"""

import datetime as dt
from dataclasses import dataclass, replace
from functools import lru_cache
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

SECOND = 10**9
MINUTE, HOUR, DAY = 60 * SECOND, 3600 * SECOND, 86400 * SECOND
MAX_YEAR = 999_999_999
MAX_OFFSET = 18 * 3600
_CYCLE_YEARS, _CYCLE_DAYS = 400, 146_097  # the Gregorian calendar repeats, weekdays included


@dataclass(frozen=True, slots=True)
class Date:
    year: int
    month: int
    day: int

    @property
    def ordinal(self) -> int:
        """As `datetime.date.toordinal`, for any year."""
        return twin(self).toordinal() + (self.year // _CYCLE_YEARS - 5) * _CYCLE_DAYS

    def __str__(self) -> str:
        return f"{'-' * (self.year < 0)}{abs(self.year):04}-{self.month:02}-{self.day:02}"


@dataclass(frozen=True, slots=True)
class Time:
    """Nanoseconds since midnight, with an offset from UTC in seconds, or an IANA zone, or neither."""

    nanos: int
    offset: int | None = None
    zone: str | None = None

    def __str__(self) -> str:
        clock = f"{self.nanos // HOUR:02}:{self.nanos // MINUTE % 60:02}:{self.nanos // SECOND % 60:02}"
        return clock + _fraction(self.nanos) + (f"@{self.zone}" if self.zone else _offset_text(self.offset))


@dataclass(frozen=True, slots=True)
class DateTime:
    date: Date
    time: Time
    fold: int = 0  # 1 in the second pass through an hour that a clock change repeats

    @property
    def wall_nanos(self) -> int:
        return self.date.ordinal * DAY + self.time.nanos

    def __str__(self) -> str:
        return f"{self.date}T{self.time}"


@dataclass(frozen=True, slots=True)
class YearsMonths:
    months: int

    def __str__(self) -> str:
        years, months = divmod(abs(self.months), 12)
        return f"{'-' * (self.months < 0)}P{_part(years, 'Y') + _part(months, 'M') or '0M'}"


@dataclass(frozen=True, slots=True)
class DaysTime:
    nanos: int

    def __str__(self) -> str:
        size = abs(self.nanos)
        if not size:
            return "PT0S"
        seconds = f"{size // SECOND % 60}{_fraction(size)}S" if size % MINUTE else ""
        clock = _part(size // HOUR % 24, "H") + _part(size // MINUTE % 60, "M") + seconds
        return f"{'-' * (self.nanos < 0)}P{_part(size // DAY, 'D')}{'T' * bool(clock)}{clock}"


Temporal = Date | Time | DateTime | YearsMonths | DaysTime
UTC_MIDNIGHT = Time(0, 0)


def _part(amount: int, unit: str) -> str:
    return f"{amount}{unit}" if amount else ""


def _fraction(nanos: int) -> str:
    return f".{nanos % SECOND:09}".rstrip("0").rstrip(".")


def _offset_text(offset: int | None) -> str:
    if not offset:
        return "" if offset is None else "Z"
    minutes, seconds = divmod(abs(offset), 60)
    return f"{'-' if offset < 0 else '+'}{minutes // 60:02}:{minutes % 60:02}" + (f":{seconds:02}" if seconds else "")


# Calendar and clock arithmetic. A result outside FEEL's years is None.


def twin(date: Date) -> dt.date:
    """The same day of the 400-year cycle, in a year that Python can hold."""
    return dt.date(2000 + date.year % _CYCLE_YEARS, date.month, date.day)


def make_date(year: int, month: int, day: int) -> Date | None:
    valid = abs(year) <= MAX_YEAR and 1 <= month <= 12 and 1 <= day <= _days_in_month(year, month)
    return Date(year, month, day) if valid else None


def _days_in_month(year: int, month: int) -> int:
    if month == 2:
        return 29 if year % 4 == 0 and (year % 100 != 0 or year % 400 == 0) else 28
    return 30 if month in (4, 6, 9, 11) else 31


def date_from_ordinal(ordinal: int) -> Date | None:
    cycles, rest = divmod(ordinal - 1, _CYCLE_DAYS)
    day = dt.date.fromordinal(rest + 1)
    return make_date(day.year + cycles * _CYCLE_YEARS, day.month, day.day)


def add_months(date: Date, months: int) -> Date | None:
    """A day that the new month lacks becomes its last day."""
    year, month = divmod(date.year * 12 + date.month - 1 + months, 12)
    return make_date(year, month + 1, min(date.day, _days_in_month(year, month + 1)))


def add_nanos(moment: DateTime, nanos: int) -> DateTime | None:
    """Add elapsed time, so in a named zone the wall clock follows any clock change on the way."""
    wall, fold = wall_nanos(moment) + nanos, 0
    if moment.time.zone:
        utc = wall - (utc_offset(moment) or 0) * SECOND
        local = _python_moment(utc).replace(tzinfo=dt.UTC).astimezone(ZoneInfo(moment.time.zone))
        wall, fold = utc + _seconds(local.utcoffset()) * SECOND, local.fold
    date = date_from_ordinal(wall // DAY)
    return DateTime(date, replace(moment.time, nanos=wall % DAY), fold) if date else None


def wall_nanos(value: Time | DateTime) -> int:
    return value.nanos if isinstance(value, Time) else value.wall_nanos


def utc_offset(value: Time | DateTime) -> int | None:
    """Seconds east of UTC, or None for a local time. With no date to go by, a zone has its standard offset."""
    time = value if isinstance(value, Time) else value.time
    if time.zone is None:
        return time.offset
    if isinstance(value, Time):
        reference = dt.datetime(2025, 1, 1, tzinfo=ZoneInfo(time.zone))
        return _seconds(reference.utcoffset()) - _seconds(reference.dst())
    return _seconds(_python_moment(wall_nanos(value)).replace(tzinfo=ZoneInfo(time.zone), fold=value.fold).utcoffset())


def zone_offset_at(zone: str, instant: int) -> int:
    """Seconds east of UTC, at an instant given as the `wall_nanos` of its UTC reading."""
    return _seconds(_python_moment(instant).replace(tzinfo=dt.UTC).astimezone(ZoneInfo(zone)).utcoffset())


def _python_moment(nanos: int) -> dt.datetime:
    """A moment with the same zone rules, moved by whole cycles into the years 401 to 9600 if it lies outside."""
    days, first, last = nanos // DAY - 1, _CYCLE_DAYS, 23 * _CYCLE_DAYS
    if not first <= days < last:
        days = days % _CYCLE_DAYS + (first if days < first else last)
    return dt.datetime.min + dt.timedelta(days, nanos % DAY // SECOND)


def _seconds(delta: dt.timedelta | None) -> int:
    return int(delta.total_seconds()) if delta else 0


@lru_cache(maxsize=1024)
def is_zone(name: str) -> bool:
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        return False
    return True
