"""The archive's charts, by name. Each aggregates in DuckDB, so Altair sees a few rows of any archive."""

from collections.abc import Callable
from inspect import signature
from math import floor, log10
from typing import Any

import altair as alt
import polars as pl

from verdict_analytics.analysis.snapshot import Snapshot
from verdict_analytics.display import formats
from verdict_analytics.display.charts import changes, cost, fairness, forecast, outcome_change, over_time
from verdict_analytics.display.charts.chart import (
    BLUE,
    INK,
    RED,
    SOFT,
    WIDTH,
    Chart,
    base,
    colours,
    first_bars,
    labels,
    rows_axis,
    tips,
)
from verdict_analytics.display.html import collected
from verdict_analytics.display.models import about_version, decision_in, no_hit_flag, of_version, others_note, versions
from verdict_analytics.errors import VerdictAnalyticsError, counted, unknown, warn
from verdict_analytics.store.source import Source


def chart(source: Source, name: str, **given: object) -> Chart:
    if name not in CHARTS:
        raise unknown("chart", name, CHARTS)
    options = {key: value for key, value in given.items() if value is not None}
    taken = list(signature(CHARTS[name]).parameters)[1:]
    for key in options.keys() - taken:
        raise VerdictAnalyticsError(f"The {name} chart takes no `{key}`. It takes: {', '.join(taken) or 'no options'}.")
    if "by" in options and name != "fairness":
        options["by"] = _grouping(name, options["by"])
    with collected() as notes, Snapshot.open(source) as snapshot:
        drawn = CHARTS[name](snapshot, **options)
    drawn._notes += notes
    return drawn


def _grouping(name: str, by: object) -> str | list[str]:
    """The cost chart takes a list of columns, and the charts over time one period."""
    given = by if isinstance(by, list | tuple) else [by]
    columns = list(dict.fromkeys(column.strip() for each in given for column in str(each).split(",")))
    if name == "cost":
        return columns or ["model"]
    if len(columns) != 1:
        raise VerdictAnalyticsError(
            f"The {name} chart is drawn by one period, not by {by!r}. Choose day, week or month."
        )
    return columns[0].lower()


def rule_hits(snapshot: Snapshot, *, by: str | None = None, decision: str | None = None) -> Chart:
    found = versions(snapshot)
    data = snapshot.query("rule_hits", by and over_time.period(by, found))
    if decision is not None and data.height:
        data = data.filter(decision_id=decision_in(data, decision, "decision table").decision_id)
    found = [each for each in found if of_version(data, each).height]
    if not found:
        return Chart("Rule hits", "No decision table ran here.", data)
    data = of_version(data, found[0])
    name = pl.coalesce("decision_name", "decision_id").str.head(24)
    rule = pl.coalesce(" " + pl.concat_str("position", "conditions", separator=": "), ": " + pl.col("rule_id"))
    keys = data.select(pl.concat_str(name + rule, "decision_id", "rule_id", separator="\0")).to_series()
    unique = keys.unique(maintain_order=True)
    shown = first_bars(unique.to_frame("key"), "rules")["key"]
    frame = data.with_columns(key=keys).filter(pl.col("key").is_in(shown.implode()))
    texts = {key: formats.cut(key.partition("\0")[0], 64) + "\u200b" * index for index, key in enumerate(shown)}
    rows = [{"label": formats.label(texts[row["key"]], 200), **row} for row in frame.iter_rows(named=True)]
    dead_rules = snapshot.dead_rules()
    for row in rows:
        hits = f"{'at least ' * row['lower_bound']}{row['hits']:,} ({formats.percent(row['hit_rate'])})"
        flag = no_hit_flag(row, dead_rules)
        row["text"], row["dead"] = flag[0] if flag else hits, bool(flag and flag[1])
        row["tip"] = formats.label(f"{f'{row[by]}: ' if by else ''}{hits}. {row['annotation'] or row['rule_id']}", 200)
    frame = pl.DataFrame(rows, infer_schema_length=None)
    if by and data["lower_bound"].any():
        warn("Some tables are nested, cached or called from FEEL text, so their hits are lower bounds.")
    drawn = _hits_over_time(frame, by, snapshot.source.tz) if by else _hit_bars(frame)
    return Chart("Rule hits", about_version(found[0]), data, drawn, others_note(found, found[0]))


def _hit_bars(frame: pl.DataFrame) -> Any:
    frame = frame.select("label", "text", "tip", "dead", share=pl.col("hit_rate").fill_null(0), table="decision_id")
    frame = frame.with_columns(table=pl.Series(labels(frame["table"].to_list())))
    share = alt.X("share:Q", title="Share of the table's evaluations", axis=alt.Axis(format="%", tickCount=5))
    rows = base(frame).encode(share, rows_axis())
    colour = colours("table", frame["table"].unique(maintain_order=True).to_list()).legend(None)
    flag = alt.when("datum.dead").then(alt.value(RED)).otherwise(alt.value(SOFT))
    bars = rows.mark_bar().encode(colour, **tips()) + rows.mark_text(align="left", dx=5).encode(
        text="text:N", color=flag
    )
    return bars.properties(width=380, height=alt.Step(19))


def _hits_over_time(frame: pl.DataFrame, by: str, tz: str) -> Any:
    order = frame["label"].unique(maintain_order=True).to_list()
    frame = over_time.spans(frame, by)
    cells = frame.filter(pl.col("hits") > 0).select("start", "end", "label", "tip", "hit_rate")
    depth = alt.Opacity("hit_rate:Q", title="Share of the table's evaluations; blank for no hit")
    depth = depth.scale(domain=[0, 1], range=[0.12, 1]).legend(format="%", values=[0.01, 0.25, 0.5, 1], titleLimit=400)
    return (
        base(cells)
        .mark_rect(color=BLUE)
        .encode(over_time.time_axis("start", frame, by, tz), rows_axis().scale(domain=order, paddingInner=0.12), depth)
        .encode(x2="end:T", **tips())
        .properties(width=480, height=alt.Step(17))
    )


def latency(snapshot: Snapshot) -> Chart:
    data = snapshot.query("latency")
    if not data.height:
        return Chart("Latency", "No decision ran here.", data)
    frame = first_bars(data.sort("p99_ms", "decision_id", descending=[True, False]), "decisions")
    several = data["model_id"].n_unique() > 1
    rows: list[dict[str, Any]] = []
    for index, row in enumerate(frame.iter_rows(named=True)):
        low, mid, high = (formats.elapsed(row[f"p{n}_ms"] * 1e6) for n in (50, 95, 99))
        name = formats.label(f"{row['model_id']} / " * several + row["decision_id"], 48) + "\u200b" * (index + 1)
        times = {f"p{n}": max(row[f"p{n}_ms"], 1e-3) for n in (50, 99)}  # a logarithmic scale has no zero
        tip = f"{counted(row['evaluations'], 'evaluation')}: median {low}, 95% within {mid}, 99% within {high}"
        rows.append({"label": name, "text": f"{low} to {high}", "tip": tip, **times})
    unit = "datum.value >= 1000 ? datum.value / 1000 + ' s' : datum.value >= 1 ? datum.value + ' ms' : "
    least, most = floor(log10(min(row["p50"] for row in rows))), floor(log10(max(row["p99"] for row in rows)))
    decades = [10.0**n for n in range(least, most + 2)]
    axis = alt.Axis(values=decades, tickCount=len(decades), labelExpr=unit + "round(datum.value * 1000) + ' µs'")
    bands = base(pl.DataFrame(rows)).encode(rows_axis())
    median = alt.X(
        "p50:Q",
        scale=alt.Scale(type="log", domain=[decades[0], decades[-1]]),
        axis=axis,
        title="Duration, on a logarithmic scale",
    )
    drawn = alt.layer(
        bands.mark_bar(color=BLUE, height=8, cornerRadius=4).encode(median, x2="p99:Q", **tips()),
        bands.mark_circle(color=INK, size=60, opacity=1).encode(median, **tips()),
        bands.mark_text(align="left", dx=8, color=SOFT).encode(x="p99:Q", text="text:N"),
    )
    about = "From the median (the dot) to the 99th percentile. Decisions overlap, so durations do not add up."
    return Chart("Latency", about, data, drawn.properties(width=WIDTH - 140, height=alt.Step(24)))


CHARTS: dict[str, Callable[..., Chart]] = {
    "rule_hits": rule_hits,
    "table_defaults": over_time.table_defaults,
    "outcomes": over_time.outcomes,
    "latency": latency,
    "cost": cost.cost,
    "cost_change": cost.bill,
    "cost_forecast": forecast.forecast,
    "drift": changes.drift,
    "fairness": fairness.fairness,
    "outcome_change": outcome_change.by_name,
}
