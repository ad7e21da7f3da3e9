"""Charts of the LLM bill: by group, over time, and why it changed."""

from collections.abc import Sequence
from datetime import date
from typing import Any, cast

import altair as alt
import polars as pl

from verdict_analytics.analysis.compare.sides import SideSpec
from verdict_analytics.analysis.snapshot import Snapshot
from verdict_analytics.analysis.spend.cost_change import cost_change
from verdict_analytics.display import formats
from verdict_analytics.display.charts.changes import compared, waterfall
from verdict_analytics.display.charts.chart import (
    BLUE,
    PALETTE,
    WIDTH,
    Chart,
    base,
    colours,
    first_bars,
    labels,
    rows_axis,
    tips,
)
from verdict_analytics.display.charts.over_time import PERIODS, pooled, stacked, tipped, with_versions
from verdict_analytics.display.models import versions
from verdict_analytics.errors import VerdictAnalyticsError, counted

# Writes "$0.2" as "$0.20".
_CENTS = r"replace(datum.label, /(\.\d)$/, '$10')"
_EFFECTS = {
    "volume": "Volume",
    "model_mix": "Model mix",
    "tokens_per_call": "Tokens per call",
    "cached_share": "Cached share",
    "price": "Price",
}


def cost(snapshot: Snapshot, *, by: Sequence[str] = ("model",)) -> Chart:
    """Bars per group; with a period among `by`, bars per period, stacked by the other columns or else by model."""
    by = [f"meta.{each[5:]}" if each.lower().startswith("meta.") else each.lower() for each in by]
    periods, groups = [each for each in by if each in PERIODS], [each for each in by if each not in PERIODS]
    if len(periods) > 1:
        raise VerdictAnalyticsError(f"The cost chart has one time axis. Choose one of: {', '.join(periods)}.")
    if not periods and groups == ["model"]:
        by = groups = ["provider", "model"]
    groups = groups or ["model"]
    data = snapshot.query("token_cost", periods + groups)
    title = f"LLM cost by {' and '.join(by).replace('_', ' ')}"
    if not data.height:
        return Chart(title, "There are no LLM calls here.", data)
    calls, priced = int(data["calls"].sum()), data["cost_usd"].count()
    total = f"An estimated {formats.money(float(data['cost_usd'].sum()))}" if priced else "No known cost"
    about = f"{total} for {counted(calls, 'call')}."
    if periods:
        drawn = cost_over_time(snapshot, data, periods[0], groups) if priced else None
    else:
        drawn = _cost_bars(snapshot, data, groups)
    return Chart(title, about, data, drawn, formats.cost_notes(data))


def colours_of(snapshot: Snapshot, column: str) -> dict[str, str]:
    """An LLM or a provider keeps its colour in every chart of an archive, whatever the filters and prices."""
    names = snapshot.busiest_llms(column, len(PALETTE)) if column in ("model", "provider") else []
    return dict(zip(labels(names), PALETTE, strict=False))


def _cost_bars(snapshot: Snapshot, data: pl.DataFrame, groups: list[str]) -> Any:
    order = data.sort("cost_usd", "calls", *groups, descending=[True, True] + [False] * len(groups), nulls_last=True)
    frame, rows = first_bars(order, "groups"), []
    for index, row in enumerate(frame.iter_rows(named=True)):
        unpriced = row["unpriced_calls"] if row["cost_usd"] is not None else 0
        text = f"{formats.money(row['cost_usd'])} · {counted(row['calls'], 'call')}"
        text += f", {unpriced:,} unpriced" if unpriced else ""
        name = " / ".join(formats.label("(none)" if row[each] is None else row[each], 40) for each in groups)
        tip = f"{text}; {row['tokens_in']:,} tokens in, {row['tokens_out']:,} out"
        rows.append(
            {"label": name + "\u200b" * (index + 1), "amount": row["cost_usd"] or 0.0, "text": text, "tip": tip}
        )
    bars, colour = pl.DataFrame(rows), cast("Any", alt.ColorValue(BLUE))
    if column := next((each for each in ("model", "provider") if each in groups), None):
        bars = bars.with_columns(series=pl.Series(labels(frame[column].to_list())))
        names = bars["series"].unique(maintain_order=True).to_list()
        colour = colours("series", names, fixed=colours_of(snapshot, column)).legend(None)
    amount = alt.X("amount:Q", title="Estimated cost", axis=alt.Axis(format="$,f", tickCount=5))
    bands = base(bars).encode(amount, rows_axis())
    drawn = bands.mark_bar().encode(colour, **tips()) + bands.mark_text(align="left", dx=5).encode(text="text:N")
    return drawn.properties(width=WIDTH - 220, height=alt.Step(26))


def cost_over_time(snapshot: Snapshot, data: pl.DataFrame, by: str, groups: Sequence[str] = ("model",)) -> Any:
    """Of `token_cost` by a period and by these groups."""
    name = pl.concat_str([pl.col(each).cast(pl.String).fill_null("(no name)") for each in groups], separator=" / ")
    priced = data.filter(pl.col("cost_usd").is_not_null()).with_columns(group=name)
    frame = pooled(priced, "group", "cost_usd").group_by(by, "series").agg(pl.sum("calls"), amount=pl.sum("cost_usd"))
    frame = tipped(frame, by, lambda row: f"{formats.money(row['amount'])}, {counted(row['calls'], 'call')}")
    axis = alt.Axis(format="$,f", labelExpr=_CENTS, tickCount=5, title=f"Estimated cost per {by}")
    fixed = colours_of(snapshot, groups[0]) if len(groups) == 1 else {}
    drawn = stacked(frame, by, axis, snapshot.source.tz, -pl.sum("amount"), fixed)
    return with_versions(drawn, versions(snapshot), snapshot.source.tz)


def bill(
    snapshot: Snapshot, *, before: SideSpec | None = None, after: SideSpec | None = None, at: str | date | None = None
) -> Chart:
    data = cost_change(snapshot.source, before, after, at, False)
    steps = [("Before", 0.0, data["from_usd"][0], "total", formats.money(data["from_usd"][0]))]
    for row in data.iter_rows(named=True):
        text = " · ".join(filter(None, (formats.signed_money(row["change_usd"]), row["explanation"])))
        kind = "rise" if row["change_usd"] > 0 else "fall"
        steps.append((_EFFECTS[row["effect"]], row["from_usd"], row["to_usd"], kind, formats.label(text, 90)))
    steps.append(("After", 0.0, data["to_usd"][-1], "total", formats.money(data["to_usd"][-1])))
    drawn = waterfall(steps, "Estimated cost", "$,f")
    return Chart("Why the bill changed", compared(snapshot, before, after, at), data, drawn)
