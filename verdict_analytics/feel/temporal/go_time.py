"""Dates, times and durations as Verdict reads and holds them, through Go's `time` package.

Malformed text is None. Well-formed text that Go cannot hold raises FeelError, since Verdict's evaluation fails there.
"""

import re
from dataclasses import replace
from typing import TypeVar
from zoneinfo import ZoneInfo

from verdict_analytics.feel.errors import FeelError
from verdict_analytics.feel.temporal import xml_schema
from verdict_analytics.feel.temporal.values import (
    DAY,
    HOUR,
    MINUTE,
    SECOND,
    Date,
    DateTime,
    DaysTime,
    Temporal,
    Time,
    YearsMonths,
    add_nanos,
    is_zone,
    utc_offset,
    zone_offset_at,
)

MAX_WHOLE_DAYS = 2**63 // DAY
_Duration = TypeVar("_Duration", bound=YearsMonths | DaysTime)

# Go takes a one-digit hour and a decimal comma, but neither 24:00:00 nor seconds in an offset.
_CLOCK = re.compile(
    r"([01]?\d|2[0-3]):([0-5]\d):([0-5]\d)(?:[.,](\d+))?(?:([Zz])|([+-])([01]\d|2[0-4]):([0-5]\d|60)|@([^@]+))?",
    re.ASCII,
)
_FINER_THAN_NANOS = re.compile(r"\.\d{9}0*[1-9]", re.ASCII)


def parse_date(text: str) -> Date | None:
    """The year has exactly four digits and no sign."""
    return xml_schema.parse_date(text) if len(text) == 10 else None


def parse_time(text: str) -> Time | None:
    """Without a date, only a zone that has always had one offset is usable."""
    time = _parse_clock(text)
    return None if time and time.zone and not _has_one_offset(time.zone) else time


def parse_date_time(text: str) -> DateTime | None:
    day, _, clock = text.partition("T")
    if (date := parse_date(day)) and (time := _parse_clock(clock)):
        return placed(DateTime(date, time))
    return None


def parse_duration(text: str) -> YearsMonths | DaysTime | None:
    if (duration := xml_schema.parse_duration(text)) is None:
        return None
    if _FINER_THAN_NANOS.search(text):
        raise too_fine()
    return held(duration)


def parse_temporal(text: str) -> Temporal | None:
    """The value of the literal `@"text"`."""
    return parse_date(text) or parse_time(text) or parse_date_time(text) or parse_duration(text)


def held(duration: _Duration) -> _Duration:
    """The same duration, checked to fit in 64 bits of months or nanoseconds."""
    if abs(duration.months if isinstance(duration, YearsMonths) else duration.nanos) >= 2**63:
        raise FeelError("A duration exceeds Verdict's limit, which for days and time is about 292 years.")
    return duration


def too_fine() -> FeelError:
    return FeelError("A fraction of a second is finer than Verdict's limit of a nanosecond. Round it to 9 places.")


def placed(moment: DateTime) -> DateTime | None:
    """A wall clock in its named zone. Where a clock change skips or repeats it, Go picks the offset in two steps."""
    zone, wall = moment.time.zone, moment.wall_nanos
    if zone is None:
        return moment
    guess = wall - zone_offset_at(zone, wall) * SECOND
    instant = wall - zone_offset_at(zone, guess) * SECOND
    return add_nanos(moment, instant - (wall - (utc_offset(moment) or 0) * SECOND))


def time_of_day(moment: DateTime) -> Time:
    """A zone whose offset varies gives way to its offset at that moment."""
    if moment.time.zone and not _has_one_offset(moment.time.zone):
        return replace(moment.time, offset=utc_offset(moment), zone=None)
    return moment.time


def _parse_clock(text: str) -> Time | None:
    if not (match := _CLOCK.fullmatch(text)):
        return None
    hour, minute, second, fraction, zulu, sign, offset_hours, offset_minutes, zone = match.groups()
    if zone and not is_zone(zone):
        raise FeelError(f"The time zone {zone[:80]!r} is unknown. Use an IANA name, such as Europe/Paris.")
    nanos = int(hour) * HOUR + int(minute) * MINUTE + int(second) * SECOND + xml_schema.fraction_nanos(fraction)
    if sign:
        return Time(nanos, int(f"{sign}1") * (int(offset_hours) * 3600 + int(offset_minutes) * 60))
    return Time(nanos, 0 if zulu else None, zone)


def _has_one_offset(zone: str) -> bool:
    return ZoneInfo(zone).utcoffset(None) is not None
