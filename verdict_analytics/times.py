"""Instants as nanoseconds since the epoch, which Python's datetime cannot hold."""

import re
import time
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from verdict_analytics.errors import VerdictAnalyticsError, unknown

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_FRACTION = re.compile(r":\d\d[.,](\d+)")
_SPAN = re.compile(r"(\d{1,9}(?:\.\d{1,9})?) ?(s|sec|second|min|minute|h|hour|d|day|w|week)(?:(?<=[a-z]{3})s)?")
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 7 * 86_400}
EARLIEST, LATEST = -(2**63) + 2, 2**63 - 2  # the years 1677 to 2262


def nanoseconds(moment: datetime) -> int:
    return (moment - _EPOCH) // timedelta(microseconds=1) * 1000


def parse_instant(text: str, zone: tzinfo | None = None) -> int:
    """An ISO 8601 time. Without `zone`, one that has no offset is ambiguous, and refused with ValueError."""
    try:
        moment = datetime.fromisoformat(text.strip().upper())
    except ValueError:
        raise ValueError("is not a time like 2026-03-05T10:00:00Z") from None
    if moment.tzinfo is None:
        if zone is None:
            raise ValueError("has no time zone; add Z or an offset")
        moment = moment.replace(tzinfo=zone)
    fraction = _FRACTION.search(text)
    return nanoseconds(moment) + (int(fraction[1][6:9].ljust(3, "0")) if fraction else 0)


def utc_offset(text: str) -> int:
    """Seconds east of UTC, in a time that `parse_instant` accepts."""
    offset = None if text.endswith("Z") else datetime.fromisoformat(text.strip().upper()).utcoffset()
    return int(offset.total_seconds()) if offset else 0


def span_nanoseconds(text: object) -> int | None:
    """The length of a span, or None for any other text. A bare `m` is none, since it could mean minutes or months.

    >>> span_nanoseconds("90min") == span_nanoseconds("1.5 hours") == 5400 * 10**9, span_nanoseconds("3m")
    (True, None)
    """
    found = _SPAN.fullmatch(str(text).strip().lower())
    return round(float(found[1]) * _SECONDS[found[2][0]] * 1000) * 10**6 if found else None


def bound(name: str, value: str | date, tz: str, now: int | None = None) -> int:
    """A user's `since` or `until`. A span counts back from `now`, and a time with no offset is read in `tz`."""
    if (span := span_nanoseconds(value)) is not None:
        return max(EARLIEST, (time.time_ns() if now is None else now) - span)
    try:
        instant = parse_instant(value.isoformat() if isinstance(value, date) else str(value), ZoneInfo(tz))
    except ValueError:
        raise VerdictAnalyticsError(
            f"{name}={value!r} is not a date or time. Write it like 2026-10-01 or 2026-10-01T09:30:00+02:00, or as a "
            "span before now: 90min, 26h, 7d or 2w."
        ) from None
    return max(EARLIEST, min(LATEST, instant))


def checked_zone(tz: str) -> str:
    """The zone's own spelling of its name."""
    if tz == "UTC":
        return tz
    try:
        return ZoneInfo(tz).key
    except (ZoneInfoNotFoundError, ValueError, OSError, TypeError):
        names = {name.lower(): name for name in available_timezones()}
        if str(tz).lower() in names:
            return names[tz.lower()]
        raise unknown("time zone", tz, names.values()) from None


def format_instant(instant: int, tz: str | int = "UTC") -> str:
    """RFC 3339 as Go writes it: every nanosecond, without trailing zeros. `tz` may be seconds east of UTC."""
    zone = ZoneInfo(tz) if isinstance(tz, str) else timezone(timedelta(seconds=tz))
    seconds, nanos = divmod(instant, 10**9)
    text = (_EPOCH + timedelta(seconds=seconds)).astimezone(zone).isoformat()
    return text[:19] + f".{nanos:09d}".rstrip("0").rstrip(".") + text[19:].replace("+00:00", "Z")
