"""Charts of the LLM bill: by group, over time, and why it changed."""

from datetime import date
from typing import Any

import altair as alt
import polars as pl

from verdict_analytics.analysis.compare.sides import SideSpec
from verdict_analytics.analysis.snapshot import Snapshot
from verdict_analytics.analysis.spend.cost_change import cost_change
from verdict_analytics.display import formats
from verdict_analytics.display.charts.changes import compared
from verdict_analytics.display.charts.chart import (
    AMBER,
    BLUE,
    GREEN,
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
from verdict_analytics.errors import counted

_EFFECTS = {
    "volume": "Volume",
    "model_mix": "Model mix",
    "tokens_per_call": "Tokens per call",
    "cached_share": "Cached share",
    "price": "Price",
}


def cost(snapshot: Snapshot, *, by: str = "model") -> Chart:
    timed = by in PERIODS
    data = snapshot.query("token_cost", [by, "model"] if timed else ["provider", by] if by == "model" else [by])
    title = f"LLM cost by {'provider and model' if by == 'model' else by.replace('_', ' ')}"
    if not data.height:
        return Chart(title, "There are no LLM calls here.", data)
    calls, priced = int(data["calls"].sum()), data["cost_usd"].count()
    total = f"An estimated {formats.money(float(data['cost_usd'].sum()))}" if priced else "No known cost"
    about = f"{total} for {counted(calls, 'call')}."
    drawn = _cost_bars(data, by) if not timed else cost_over_time(snapshot, data, by) if priced else None
    return Chart(title, about, data, drawn, formats.cost_notes(data))


def _cost_bars(data: pl.DataFrame, by: str) -> Any:
    frame = first_bars(data.sort("cost_usd", "calls", by, descending=[True, True, False], nulls_last=True), "groups")
    rows = []
    for index, row in enumerate(frame.iter_rows(named=True)):
        unpriced = row["unpriced_calls"] if row["cost_usd"] is not None else 0
        text = f"{formats.money(row['cost_usd'])} · {counted(row['calls'], 'call')}"
        text += f", {unpriced:,} unpriced" if unpriced else ""
        name = formats.label(row[by] if row[by] is not None else "(none)", 40) + "\u200b" * (index + 1)
        name = f"{formats.label(row['provider'], 20)} / {name}" if by == "model" else name
        tip = f"{text}; {row['tokens_in']:,} tokens in, {row['tokens_out']:,} out"
        rows.append({"label": name, "amount": row["cost_usd"] or 0.0, "text": text, "tip": tip})
    providers = labels(frame["provider"].to_list()) if by == "model" else [""] * len(rows)
    colour = colours("provider", list(dict.fromkeys(providers))).legend(None) if by == "model" else alt.ColorValue(BLUE)
    amount = alt.X("amount:Q", title="Estimated cost", axis=alt.Axis(format="$,f", tickCount=5))
    bands = base(pl.DataFrame(rows).with_columns(provider=pl.Series(providers))).encode(amount, rows_axis())
    drawn = bands.mark_bar().encode(colour, **tips()) + bands.mark_text(align="left", dx=5).encode(text="text:N")
    return drawn.properties(width=WIDTH - 220, height=alt.Step(26))


def cost_over_time(snapshot: Snapshot, data: pl.DataFrame, by: str) -> Any:
    """Of `token_cost` by a period and by model."""
    priced = data.filter(pl.col("cost_usd").is_not_null()).with_columns(pl.col("model").fill_null("(no name)"))
    frame = pooled(priced, "model", "cost_usd").group_by(by, "series").agg(pl.sum("calls"), amount=pl.sum("cost_usd"))
    frame = tipped(frame, by, lambda row: f"{formats.money(row['amount'])}, {counted(row['calls'], 'call')}")
    axis = alt.Axis(format="$,f", tickCount=5, title=f"Estimated cost per {by}")
    drawn = stacked(frame, by, axis, snapshot.source.tz, -pl.sum("amount"))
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
    frame = pl.DataFrame(steps, ["label", "start", "end", "kind", "tip"], orient="row")
    bands = base(frame).encode(rows_axis())
    colour = alt.Color("kind:N", legend=None).scale(domain=["total", "rise", "fall"], range=[BLUE, AMBER, GREEN])
    amount = alt.X("start:Q", title="Estimated cost", axis=alt.Axis(format="$,f", tickCount=5))
    bars = bands.mark_bar().encode(amount, colour, x2="end:Q", **tips())
    drawn = bars + bands.mark_text(align="left", dx=10).encode(x=alt.value("width"), text="tip:N")
    about = compared(snapshot, before, after, at)
    return Chart("Why the bill changed", about, data, drawn.properties(width=340, height=alt.Step(28)))
