"""The chart of this month's LLM cost: the running total so far, and its forecast to the month's end."""

from datetime import date, datetime, timedelta
from typing import Any

import altair as alt
import polars as pl

from verdict_analytics.analysis.snapshot import Snapshot
from verdict_analytics.analysis.spend.forecast import Forecast, cost_forecast
from verdict_analytics.display import formats
from verdict_analytics.display.charts.chart import PALETTE, WIDTH, Chart, base, colours, labels, tips
from verdict_analytics.display.charts.cost import colours_of
from verdict_analytics.errors import counted


def forecast(snapshot: Snapshot, *, now: str | date | None = None) -> Chart:
    found = cost_forecast(snapshot.source, now)
    title, totals = f"LLM cost in {found.month:%B %Y}", found.totals
    if not totals["cost_usd"].count():
        return Chart(title, "No cost is known for this month.", totals, None, _notes(totals))
    priced = totals.drop_nulls("cost_usd")
    about = f"{formats.money(float(priced['cost_usd'].sum()))} by {found.now:%-d %B %H:%M}"
    if not priced["forecast_usd"].null_count():
        about += f", and about {formats.money(float(priced['forecast_usd'].sum()))} by the month's end"
    about += ". Dashes are forecasts, with 80% intervals." if priced["forecast_usd"].count() else "."
    largest = priced.sort(pl.coalesce("forecast_usd", "cost_usd"), descending=True).head(len(PALETTE))
    notes = _notes(totals)
    if largest.height < priced.height:
        notes.append(f"Showing the {largest.height} largest of {priced.height} providers.")
    drawn = _lines(found, largest, snapshot) if found.running.height > priced.height else None
    return Chart(title, about, totals, drawn, notes)


def _notes(totals: pl.DataFrame) -> list[str]:
    """Each distinct note once, with the providers that it is about."""
    noted = totals.drop_nulls("note").group_by("note", maintain_order=True).agg("provider")
    notes = [f"{', '.join(labels(providers))}: {note}" for note, providers in noted.iter_rows()]
    unpriced = int(totals["unpriced_calls"].sum())
    return notes + ([f"{counted(unpriced, 'call')} this month had no price or token count."] if unpriced else [])


def _lines(found: Forecast, shown: pl.DataFrame, snapshot: Snapshot) -> Any:
    names = {}
    for row, name in zip(shown.iter_rows(named=True), labels(shown["provider"].to_list(), 24), strict=True):
        expected, low, high = (formats.money(row[f"forecast_{each}"]) for each in ("usd", "low", "high"))
        outlook = "no forecast" if row["forecast_usd"] is None else f"{expected} ({low} to {high})"
        names[row["provider"]] = f"{name}: {outlook}"
    points = found.running.filter(pl.col("provider").is_in(list(names)))
    tip = [
        f"{formats.label(provider)}, {at:%-d %b %H:%M}: "
        + (formats.money(spent) if expected is None else f"about {formats.money(expected)}")
        for provider, at, spent, expected in points.select("provider", "at", "cost_usd", "forecast_usd").iter_rows()
    ]
    # Times are already in the archive's zone, so they are drawn as UTC: the host's zone must not shift them.
    points = points.with_columns(
        pl.col("provider").replace_strict(names), pl.col("at").dt.strftime("%FT%TZ"), tip=pl.Series(tip)
    )
    end = (found.month + timedelta(31)).replace(day=1)
    ticks = [_utc(found.month + timedelta(days)) for days in range(0, 29, 7)]
    scale = alt.Scale(type="utc", domain=[_utc(found.month), _utc(end)])
    x = alt.X("at:T", scale=scale, axis=alt.Axis(format="%-d %b", values=ticks), title=snapshot.source.tz)
    usual = colours_of(snapshot, "provider")
    fixed = {name: usual[key] for key, name in zip(labels(list(names)), names.values(), strict=True) if key in usual}
    colour = colours("provider", list(names.values()), fixed=fixed)
    colour = colour.legend(columns=2, symbolOpacity=1, symbolType="stroke")

    def y(column: str) -> alt.Y:
        return alt.Y(f"{column}:Q", title="Running total", axis=alt.Axis(format="$,f", tickCount=5))

    past, future = (base(points.drop_nulls(column)).encode(x, colour) for column in ("cost_usd", "forecast_usd"))
    return alt.layer(
        future.mark_area(opacity=0.18, aria=False).encode(y("forecast_low"), y2="forecast_high:Q"),
        future.mark_line(strokeDash=[5, 4], aria=False).encode(y("forecast_usd")),
        past.mark_line(aria=False).encode(y("cost_usd")),
        future.mark_circle(size=60, opacity=0).encode(y("forecast_usd"), **tips()),
        past.mark_circle(size=14, opacity=1).encode(y("cost_usd"), **tips()),
    ).properties(width=WIDTH, height=240)


def _utc(day: date | datetime) -> alt.DateTime:
    return alt.DateTime(year=day.year, month=day.month, date=day.day, utc=True)
