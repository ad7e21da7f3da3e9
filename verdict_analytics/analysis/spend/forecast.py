"""This month's LLM cost so far, and what the whole month is likely to cost."""

import time
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from verdict_analytics.analysis.spend.projection import WEEK, Projection, project
from verdict_analytics.analysis.spend.spending import read_calls
from verdict_analytics.costs.session import PricedSession
from verdict_analytics.errors import VerdictAnalyticsError, counted, warn
from verdict_analytics.store.lookup import narrowed
from verdict_analytics.store.source import Source
from verdict_analytics.times import nanoseconds

ALL_PROVIDERS = "all"
_HISTORY_DAYS = 8 * WEEK
_AMOUNTS: dict[str, pl.DataType] = dict.fromkeys(
    ("cost_usd", "forecast_usd", "forecast_low", "forecast_high"), pl.Float64()
)
_TOTALS = pl.Schema({"provider": pl.String(), **_AMOUNTS, "unpriced_calls": pl.Int64(), "note": pl.String()})
_RUNNING = pl.Schema({"provider": pl.String(), "at": pl.Datetime("us"), **_AMOUNTS})
_HOUR = timedelta(hours=1)
_SATURDAY = 5


@dataclass(frozen=True)
class Forecast:
    month: date  # its first day
    now: datetime  # in the archive's time zone
    totals: pl.DataFrame  # the rows of `Archive.cost_forecast`
    # The running total at local times: `cost_usd` up to the end of the data, and the forecast's columns from there on.
    running: pl.DataFrame


def cost_forecast(source: Source, now: str | date | None = None, *, by_provider: bool = True) -> Forecast:
    """Without `by_provider`, there is one row for the whole bill, since providers' intervals do not add up."""
    moment = _moment(source, now)
    zone = ZoneInfo(source.tz)
    local_now = datetime.fromtimestamp(moment // 10**9, zone).replace(tzinfo=None)
    month = local_now.date().replace(day=1)
    with PricedSession.open(source) as session:
        read_calls(session, '"timestamp", provider')
        calls = session.frame(
            f'select "timestamp", provider, cost_usd from _calls where epoch_ns("timestamp") < {moment}'
        )
    if calls.is_empty():
        warn(f"There are no LLM calls before {local_now:%Y-%m-%d %H:%M}, so there is nothing to forecast.")
        return Forecast(month, local_now, _TOTALS.to_frame(), _RUNNING.to_frame())
    local = pl.col("timestamp").dt.convert_time_zone(source.tz).dt.replace_time_zone(None).dt.cast_time_unit("us")
    calls = calls.select("cost_usd", at=local, provider=pl.col("provider") if by_provider else pl.lit(ALL_PROVIDERS))
    outlook = _Outlook(month, local_now, _end_of_data(calls["at"], local_now), calls.select(pl.min("at")).item())
    recent = pl.col("at").max() >= outlook.end_of_data - timedelta(_HISTORY_DAYS)
    groups = calls.filter(recent.over("provider")).partition_by("provider", as_dict=True)
    totals, running = [], []
    for (provider,), rows in sorted(groups.items()):
        total, points = outlook.of(rows)
        totals.append((provider, *total))
        running += [(provider, *point) for point in points]
    rounded = pl.col(pl.Float64).round(10)
    return Forecast(
        month,
        local_now,
        pl.DataFrame(totals, _TOTALS, orient="row").with_columns(rounded),
        pl.DataFrame(running, _RUNNING, orient="row"),
    )


def _moment(source: Source, now: str | date | None) -> int:
    if now is None:
        return time.time_ns()
    try:
        moment = narrowed(Source(source.root, tz=source.tz), until=now).selection.until
    except VerdictAnalyticsError:
        moment = None
    if moment is None or not 0 < moment < nanoseconds(datetime(2260, 1, 1, tzinfo=ZoneInfo("UTC"))):
        raise VerdictAnalyticsError(f"now={now!r} is not a date or time. Write it like 2026-10-15 or 2026-10-15T12:00.")
    return moment


def _end_of_data(times: pl.Series, now: datetime) -> datetime:
    """Now, unless the calls stop for much longer than they ever paused: then the rest is a gap in the records."""
    last: datetime = times.max()  # type: ignore[assignment]
    hours = times.filter(times >= last - timedelta(_HISTORY_DAYS)).dt.truncate("1h").unique().sort()
    longest_pause: timedelta = hours.diff().max() or timedelta(1)  # type: ignore[assignment]
    # The first weekend has no earlier one to show that such a pause is usual.
    silent_days = _days(last.date() + timedelta(1), now.date())
    if last - hours[0] < timedelta(WEEK) and silent_days and all(day.weekday() >= _SATURDAY for day in silent_days):
        return now
    return now if now - last <= 1.5 * longest_pause + _HOUR else last


@dataclass(frozen=True)
class _Outlook:
    """What all providers' forecasts share. Times are local."""

    month: date
    now: datetime
    end_of_data: datetime
    start_of_data: datetime

    @property
    def is_stale(self) -> bool:
        return self.now - self.end_of_data > timedelta(WEEK)

    def of(self, calls: pl.DataFrame) -> tuple[tuple[object, ...], list[tuple[object, ...]]]:
        """One provider's row of the totals, and its rows of the running total."""
        this_month = calls.filter(pl.col("at") >= _midnight(self.month))
        unpriced = this_month["cost_usd"].null_count()
        spent = None if unpriced and unpriced == this_month.height else float(this_month["cost_usd"].sum())
        if self.is_stale and self.end_of_data < _midnight(self.month):
            spent = None  # the month is not in the archive, which does not make it free
        points = [] if spent is None else self._running_cost(this_month)
        notes = self._notes(unpriced)
        found = self._projection(calls, has_price=spent is not None)
        if isinstance(found, str) or spent is None:
            return (spent, None, None, None, unpriced, " ".join([f"No forecast. {found}", *notes])), points
        ends, projection = found
        points.append((max(self.end_of_data, _midnight(self.month)), None, spent, spent, spent))
        points += [(end, None, *(spent + each)) for end, each in zip(ends, np.transpose(projection), strict=True)]
        points = [point for point in points if point[0] >= _midnight(self.month)]  # type: ignore[operator]
        return (spent, *(spent + float(each[-1]) for each in projection), unpriced, " ".join(notes) or None), points

    def _running_cost(self, this_month: pl.DataFrame) -> list[tuple[object, ...]]:
        by_day = dict(this_month.group_by(pl.col("at").dt.date()).agg(pl.sum("cost_usd")).iter_rows())
        points: list[tuple[object, ...]] = [(_midnight(self.month), 0.0, None, None, None)]
        total = 0.0
        for day in _days(self.month, self.end_of_data.date() + timedelta(1)):
            total += by_day.get(day, 0.0)
            points.append((min(_midnight(day + timedelta(1)), self.end_of_data), total, None, None, None))
        return points

    def _projection(self, calls: pl.DataFrame, *, has_price: bool) -> tuple[list[datetime], Projection] | str:
        """The end of each day to come, with the cost up to it; or the reason why there is no forecast."""
        today, priced = self.end_of_data.date(), calls.drop_nulls("cost_usd")
        if self.is_stale:
            return "The archive is more than a week behind."
        if priced.is_empty() or not has_price:
            return "The calls have no price."
        first: date = priced.select(pl.min("at")).item().date()
        if (known := (today - first).days) < WEEK:
            return f"It needs a week of data, and there are priced calls from {counted(known, 'whole day')}."
        # Recording seldom starts at midnight, so the first day is left out where a week remains without it.
        past = _days(max(first + timedelta(known > WEEK), today - timedelta(_HISTORY_DAYS)), today)
        priced = priced.filter(pl.col("at").is_between(_midnight(past[0]), _midnight(today), closed="left"))
        by_day = dict(priced.group_by(pl.col("at").dt.date()).agg(pl.sum("cost_usd")).iter_rows())
        history = np.array([by_day.get(day, 0.0) for day in past])
        future = _days(today, (self.month + timedelta(31)).replace(day=1))
        shares = np.array([float(day >= self.month) for day in future])
        # The rest of today is the share of the usual day's cost that falls after this time of day.
        clock = pl.col("at").dt.time()
        is_later = clock >= self.now.time() if self.end_of_data == self.now else clock > self.end_of_data.time()
        shares[0] *= float(priced.filter(is_later)["cost_usd"].sum()) / (history.sum() or 1.0)
        return [_midnight(day + timedelta(1)) for day in future], project(history, shares)

    def _notes(self, unpriced: int) -> list[str]:
        notes = []
        if self.end_of_data < self.now:
            notes.append(
                f"The time since the last call, on {self.end_of_data:%Y-%m-%d %H:%M}, is taken as a gap in the records."
            )
        if self.start_of_data.date() > self.month:
            notes.append(
                f"The data starts on {self.start_of_data:%Y-%m-%d}, so any earlier cost this month is left out."
            )
        if unpriced:
            notes.append("Unpriced calls are in neither the cost nor the forecast.")
        return notes


def _midnight(day: date) -> datetime:
    return datetime(day.year, day.month, day.day)


def _days(first: date, stop: date) -> list[date]:
    return [first + timedelta(offset) for offset in range((stop - first).days)]
