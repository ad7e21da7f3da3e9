"""Fields that follow the clock, such as the date of an application. They differ between any two periods."""

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from verdict_analytics.records.case_table.kinds import NO_VALUE, Kind
from verdict_analytics.records.case_table.values import Integers, Values, plain

_SAMPLE = 20_000
_CLEAR = 4.0  # standard errors by which the rank correlation with the clock must exceed zero
_DAY, _YEAR = 86_400, 365 * 86_400
_DATE = r"^\d{4}-\d\d-\d\d$"
_TIME = r"^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d)(:\d\d)?(?:\.\d+)?(?:Z|([+-]\d\d):?(\d\d))?(?:[@\[].*)?$"


def distance_from_start(values: Values, starts: Integers, tz: str) -> tuple[Values, str] | None:
    """Each value's distance from its trace's start, and the unit. None unless the values rise with the starts.

    The values are dates, times, or seconds or milliseconds since 1970. `starts` are nanoseconds.
    """
    valued = values.present - NO_VALUE
    if not valued or not (valued == {Kind.TEXT} or valued <= {Kind.WHOLE, Kind.FRACTION}):
        return None
    rows = np.flatnonzero(~values.are(*NO_VALUE))
    sample = rows[:: len(rows) // _SAMPLE + 1]
    if values.typed is None or not _may_be_instants(some := plain(values.typed.take(sample))):
        return None
    if (read := _instants(some, starts[sample])) is None:
        return None
    ranks = pl.DataFrame({"value": read[0], "start": starts[sample]}).drop_nulls().select(pl.all().rank())
    correlation = ranks.select(pl.corr("value", "start").fill_nan(0)).item() or 0
    if correlation * len(ranks) ** 0.5 < _CLEAR or (read := _instants(values.typed, starts)) is None:
        return None
    instants, unit = read
    if unit == "days":
        days = pl.Series(starts).cast(pl.Datetime("ns", "UTC")).dt.convert_time_zone(tz).dt.date().cast(pl.Int64)
        distances = instants // _DAY - days
    else:
        distances = instants - pl.Series(starts // 10**9)
    timed = distances.is_not_null().to_numpy()
    # Whatever is no date, such as "unknown", stays as it is.
    others = values.only(~timed & ~values.are(*NO_VALUE)).json()
    return Values(np.where(timed, np.uint8(Kind.WHOLE), values.kinds), distances.to_arrow(), others), unit


def _may_be_instants(column: pa.Array) -> bool:
    """A quick test that nearly every field fails."""
    is_text = column.type == pa.string()
    return bool(pc.any(pc.match_substring_regex(column, _DATE[:-1]) if is_text else pc.greater(column, 10**8)).as_py())


def _instants(column: pa.Array, starts: Integers) -> tuple[pl.Series, str] | None:
    """Seconds since 1970, and the unit that suits the values. None where most of them are no instants."""
    series = pl.Series("value", plain(column))
    if series.dtype != pl.String:
        for per_second in (1, 1000):
            seconds = (series.cast(pl.Float64) // per_second).cast(pl.Int64, strict=False)
            if 2 * ((seconds.cast(pl.Float64) - pl.Series(starts // 10**9)).abs() < _YEAR).sum() > series.count():
                return seconds, "seconds"
        return None
    if 2 * series.str.contains(_DATE).sum() > series.count():
        return series.str.to_date("%Y-%m-%d", strict=False).cast(pl.Int64) * _DAY, "days"
    if 2 * series.str.contains(_TIME).sum() <= series.count():
        return None
    day, clock, second, hours, minutes = series.str.extract_groups(_TIME).struct.unnest()
    spelled = day + " " + clock + second.fill_null(":00") + hours.fill_null("+00") + minutes.fill_null("00")
    return spelled.str.to_datetime("%Y-%m-%d %H:%M:%S%z", strict=False, time_unit="ms").dt.epoch("s"), "seconds"
