"""Reading the XML Schema spellings, which the specification uses. Text that is not one is None."""

import re
from dataclasses import replace

from verdict_analytics.feel.temporal.values import (
    DAY,
    HOUR,
    MAX_OFFSET,
    MINUTE,
    SECOND,
    Date,
    DateTime,
    DaysTime,
    Temporal,
    Time,
    YearsMonths,
    date_from_ordinal,
    is_zone,
    make_date,
)

_DATE = re.compile(r"(-?(?:[1-9]\d{4,8}|\d{4}))-(\d\d)-(\d\d)", re.ASCII)
_TIME = re.compile(
    r"(\d\d):([0-5]\d):([0-5]\d)(?:\.(\d+))?(?:([Zz])|([+-])(\d\d):([0-5]\d)(?::([0-5]\d))?|@([\w/+-]{1,64}))?",
    re.ASCII,
)
_YEARS_MONTHS = re.compile(r"(-?)P(?=\d)(?:(\d{1,20})Y)?(?:(\d{1,20})M)?", re.ASCII)
_DAYS_TIME = re.compile(
    r"(-?)P(?=[\dT])(?:(\d{1,20})D)?(?:T(?=[\d.])(?:(\d{1,20})H)?(?:(\d{1,20})M)?"
    r"(?:(?=\.?\d)(\d{0,20})(?:\.(\d*))?S)?)?",
    re.ASCII,
)


def parse_date(text: str) -> Date | None:
    match = _DATE.fullmatch(text)
    return make_date(*map(int, match.groups())) if match else None


def parse_time(text: str) -> Time | None:
    time = _parse_clock(text)
    return replace(time, nanos=0) if time and time.nanos == DAY else time


def parse_date_time(text: str) -> DateTime | None:
    day, separator, clock = text.partition("T")
    date, time = parse_date(day), _parse_clock(clock) if separator else Time(0)
    if date and time and time.nanos == DAY:
        date, time = date_from_ordinal(date.ordinal + 1), replace(time, nanos=0)
    return DateTime(date, time) if date and time else None


def parse_duration(text: str) -> YearsMonths | DaysTime | None:
    if match := _YEARS_MONTHS.fullmatch(text):
        months = int(match[2] or 0) * 12 + int(match[3] or 0)
        return YearsMonths(-months if match[1] else months)
    if match := _DAYS_TIME.fullmatch(text):
        days, hours, minutes, seconds = (int(part or 0) for part in match.group(2, 3, 4, 5))
        nanos = days * DAY + hours * HOUR + minutes * MINUTE + seconds * SECOND + fraction_nanos(match[6])
        return DaysTime(-nanos if match[1] else nanos)
    return None


def parse_temporal(text: str) -> Temporal | None:
    """The value of the literal `@"text"`."""
    return parse_date(text) or parse_time(text) or parse_date_time(text) or parse_duration(text)


def _parse_clock(text: str) -> Time | None:
    """A time up to and including 24:00:00."""
    if not (match := _TIME.fullmatch(text)):
        return None
    hour, minute, second, fraction, zulu, sign, *shift, zone = match.groups()
    nanos = int(hour) * HOUR + int(minute) * MINUTE + int(second) * SECOND + fraction_nanos(fraction)
    offset = 0 if zulu else None
    if sign:
        offset = int(f"{sign}1") * (int(shift[0]) * 3600 + int(shift[1]) * 60 + int(shift[2] or 0))
    if nanos > DAY or abs(offset or 0) > MAX_OFFSET or (zone and not is_zone(zone)):
        return None
    return Time(nanos, offset, zone)


def fraction_nanos(fraction: str | None) -> int:
    return int((fraction or "")[:9].ljust(9, "0"))
