"""The checks on what an archive recorded. One that has nothing to measure raises, and so never passes."""

import math
from collections.abc import Mapping
from datetime import date
from decimal import Decimal
from typing import Any

import polars as pl

from verdict_analytics.analysis import catalogue
from verdict_analytics.analysis.compare.drift import drift as drift_between
from verdict_analytics.analysis.spend.forecast import cost_forecast
from verdict_analytics.costs.session import PricedSession
from verdict_analytics.errors import VerdictAnalyticsError, counted
from verdict_analytics.gates.checks.reading import Reading, against_limits, all_of
from verdict_analytics.policy.scores.metrics import measure_recorded, read_metric
from verdict_analytics.store.lookup import narrowed
from verdict_analytics.store.session import Session
from verdict_analytics.store.source import Source
from verdict_analytics.times import format_instant, span_nanoseconds

Settings = Mapping[str, Any]

_HOUR = 3600 * 10**9
_LISTED = 8
_DOLLARS = "${:,.2f}"


def fresh(source: Source, settings: Settings) -> Reading:
    """The newest trace's age in hours. Future traces are left out, or one wrong clock would hide a dead feed."""
    now = source.present()
    with Session.open(source) as session:
        [(newest, later)] = session.rows(
            f"select max(start) filter (start <= {now}), count(*) filter (start > {now}) "
            "from (select epoch_ns(started_at) as start from traces)"
        )
    if newest is None:
        raise _no_data(source, "traces")
    age, limit = (now - newest) / _HOUR, (span_nanoseconds(settings["fresh"]) or 0) / _HOUR
    shown = f"The newest trace, of {format_instant(newest // 10**9 * 10**9, source.tz)}, is {age:,.1f} hours old"
    remark = f"Left out: {counted(later, 'trace')} dated in the future." if later else ""
    return all_of([against_limits(age, shown, None, limit, "{:,.4g} hours")], remark)


def metric(source: Source, settings: Settings) -> Reading:
    with PricedSession.open(source) as session:
        traces, failed, value = measure_recorded(session, read_metric(session, "", settings["metric"]))
    if not traces:
        raise _no_data(source, "traces")
    if not isinstance(value, int | float | Decimal) or not math.isfinite(value):
        found = "null" if value is None else repr(value)
        raise VerdictAnalyticsError(f"The metric is {found} on {counted(traces, 'trace')}, which is not a number.")
    shown = f"It is {float(value):,.6g} on {counted(traces, 'trace')}"
    remark = f"{failed:,} of them failed, and their missing results are null." if failed else ""
    return all_of([against_limits(float(value), shown, settings.get("min"), settings.get("max"))], remark)


def drift(source: Source, settings: Settings) -> Reading:
    sides = settings["drift"]
    shifts = drift_between(
        source, sides.get("before"), sides.get("after"), sides.get("at"), False, sides.get("ignore", ())
    )
    inputs = shifts.filter(kind="input")
    compared = inputs.drop_nulls("psi").sort("psi", descending=True)
    # Drift's notes quote input values, which must not reach a pull request or a CI log.
    others = inputs.filter(pl.col("psi").is_null())["name"].to_list()
    not_compared = f"Not compared, since their values are too few or too varied: {_listed(others)}." if others else ""
    if compared.is_empty():
        raise VerdictAnalyticsError(f"No input could be compared. {not_compared}".strip())
    name, psi = compared.select("name", "psi").row(0)
    shown = f"The greatest PSI among {counted(len(compared), 'input')} is {psi:.3f}, of {name}"
    also = [f"{n} ({p:.3f})" for n, p in compared.select("name", "psi").rows()[1:] if p > settings["max"]]
    also_above = f"Also above it: {_listed(also)}." if also else ""
    return all_of([against_limits(psi, shown, None, settings["max"])], also_above, not_compared)


def budget(source: Source, settings: Settings) -> Reading:
    now = format_instant(source.present(), source.tz)
    month = date.fromisoformat(now[:10]).replace(day=1)
    this_month = narrowed(narrowed(source, since=month), until=now)
    days = catalogue.answer(this_month, "token_cost", "day")
    if days.is_empty():
        raise _no_data(this_month, "LLM calls")
    calls, unpriced, spent = int(days["calls"].sum()), int(days["unpriced_calls"].sum()), float(days["cost_usd"].sum())
    shown = f"{month:%B %Y} has cost {_DOLLARS.format(spent)} up to the last call, on {days['day'].max()!s}"
    left_out = f"{unpriced:,} of {counted(calls, 'call')} have no price and are not in that figure." if unpriced else ""
    if unpriced > settings.get("max_unpriced", 0) or unpriced == calls:
        known = "" if unpriced == calls else f"{shown}, but "
        raise VerdictAnalyticsError(
            f"The bill is not known: {known}{unpriced:,} of {counted(calls, 'call')} have no price. Give their prices "
            "with --prices, or allow some with `max_unpriced`."
        )
    if not settings.get("forecast"):
        return all_of([against_limits(spent, shown, None, settings["max"], _DOLLARS)], left_out)
    outlook = cost_forecast(source, now, by_provider=False).totals.row(0, named=True)
    if outlook["forecast_usd"] is None:
        raise VerdictAnalyticsError(f"{outlook['note']} {shown}.")
    amounts = (_DOLLARS.format(outlook[name]) for name in ("forecast_usd", "forecast_low", "forecast_high"))
    shown += ", and is forecast to cost {} (80% interval: {} to {})".format(*amounts)
    reading = against_limits(outlook["forecast_usd"], shown, None, settings["max"], _DOLLARS)
    return all_of([reading], left_out, outlook["note"])


def _no_data(source: Source, what: str) -> VerdictAnalyticsError:
    return VerdictAnalyticsError(
        f"There are no {what} to check ({source.selection.describe(source.tz) or 'no filter'})."
    )


def _listed(names: list[str]) -> str:
    return ", ".join(names[:_LISTED]) + (f" and {len(names) - _LISTED:,} more" if len(names) > _LISTED else "")
