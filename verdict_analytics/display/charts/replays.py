"""Charts of a replay's transitions and of a sweep."""

from typing import Any

import altair as alt
import polars as pl

from verdict_analytics.display import formats, replay_views
from verdict_analytics.display.charts.chart import AMBER, PALETTE, WIDTH, Chart, base, colours, labels, rows_axis, tips
from verdict_analytics.errors import VerdictAnalyticsError, counted
from verdict_analytics.loaded.model import program_of
from verdict_analytics.records.decision_names import resolve_decision
from verdict_analytics.replay.results.result import Replay
from verdict_analytics.replay.sweep import Sweep

_MAX_MOVES = 15


def transitions(result: Replay, decision: str | None) -> Chart:
    found = replay_views.decisions(result)
    if not found:
        return Chart("Changed results", "No decision was replayed.", result.transitions())
    data = result.transitions(found[0]["decision_id"] if decision is None else decision)
    own = next((row for row in found if decision in (row["decision_id"], row["decision_name"])), found[0])
    title, notes = (
        f"Changed results of {formats.label(own['decision_name'] or own['decision_id'])}",
        result.summary()["notes"],
    )
    if not data.height:
        return Chart(title, "No result of this decision changed.", data, notes=notes)
    rows = []
    for index, row in enumerate(data.sort("traces", descending=True, maintain_order=True).head(_MAX_MOVES).to_dicts()):
        label = f"{formats.label(row['before'], 28)} → {formats.label(row['after'], 28)}" + "\u200b" * index
        tip = f"{row['traces']:,} ({formats.percent(row['traces'] / own['traces'])})"
        rows.append({"label": label, "traces": row["traces"], "tip": tip})
    notes += [f"Showing the {_MAX_MOVES} commonest of {data.height:,} changes."] * (data.height > _MAX_MOVES)
    bands = base(pl.DataFrame(rows)).encode(
        alt.X("traces:Q", title="Traces", axis=alt.Axis(tickMinStep=1)), rows_axis()
    )
    drawn = bands.mark_bar(color=AMBER).encode(**tips()) + bands.mark_text(align="left", dx=5).encode(text="tip:N")
    return Chart(title, replay_views.about(result), data, drawn.properties(width=460, height=alt.Step(26)), notes)


def _of_decision(result: Sweep, decision: str) -> pl.DataFrame:
    """The sweep's outcomes for a decision, or for a field of its output."""
    data = result.outcomes
    model = program_of(result.model(data["value"][0])).model
    field = resolve_decision(decision, {each.id: each.name for each in model.decisions})
    if field.name in data["decision_id"]:
        return data.filter(decision_id=field.name)
    raise VerdictAnalyticsError(
        f"This sweep reports {', '.join(data['decision_id'].unique().sort())}, not {field.name}. "
        f"Run it again with outcome={field.name!r}."
    )


def sweep(result: Sweep, decision: str | None) -> Chart:
    data, title = result.outcomes, f"Sweep of {formats.label(result.label, 120)}"
    if not data.height:
        return Chart(title, "No trace was replayed.", data)
    moves = (pl.col("traces") != pl.col("traces").first().over("decision_id", "outcome", "status")) | (
        pl.len().over("decision_id", "outcome", "status") < pl.col("value").n_unique()
    )
    variety = data.with_columns(still=~moves).group_by("decision_id").agg(pl.all("still"), pl.n_unique("outcome"))
    variety = variety.sort("still", "outcome", "decision_id")
    data = data.filter(decision_id=variety["decision_id"][0]) if decision is None else _of_decision(result, decision)
    if data["outcome"].dtype == pl.String and data["outcome"].str.contains('^".*"$').all():
        data = data.with_columns(pl.col("outcome").str.json_decode(pl.String))  # JSON for another decision's sake
    answered = data.filter(status="answered").group_by("outcome").agg(pl.sum("traces")).sort("traces", "outcome")
    kept = answered["outcome"].tail(len(PALETTE)).sort().to_list()
    names = [
        f"({row['status']})" if row["status"] != "answered" else row["outcome"] if row["outcome"] in kept else "(other)"
        for row in data.iter_rows(named=True)
    ]
    sums = data.with_columns(series=pl.Series(labels(names))).group_by("value", "series").agg(pl.sum("traces", "share"))
    series = sorted(set(sums["series"]), key=lambda name: (name.startswith("("), name))
    # An outcome that a value never gives is a point at zero, not a gap for the line to bridge.
    frame = data.select("value").unique(maintain_order=True).join(pl.DataFrame({"series": series}), how="cross")
    frame = frame.join(sums, on=["value", "series"], how="left", maintain_order="left").fill_null(0)
    texts = [f"{formats.label(v)}, {name}: {n:,} ({formats.percent(share)})" for v, name, n, share in frame.iter_rows()]
    numeric = frame["value"].dtype.is_numeric()
    values = frame["value"].cast(pl.Float64) if numeric else pl.Series(labels(frame["value"].to_list(), 24))
    across = alt.X("value:Q", scale=alt.Scale(zero=False, nice=False)) if numeric else alt.X("value:N", sort=None)
    ticks: dict[str, Any] = (
        {"values": values.unique().sort().to_list(), "format": "~r", "tickCount": 50} if numeric else {}
    )
    lines = base(frame.with_columns(value=values, tip=pl.Series(texts))).encode(
        across.title("Value").axis(alt.Axis(labelAngle=0, labelOverlap="greedy", labelSeparation=8, **ticks)),
        alt.Y("share:Q", title="Share of traces", axis=alt.Axis(format="~%", tickCount=5)),
        colours("series", series),
    )
    drawn = lines.mark_line(aria=False) + lines.mark_circle(size=36, opacity=1).encode(**tips())
    summary = result.summary()
    about = f"Results of {formats.label(data['decision_id'][0])} on {counted(int(summary['traces'][0]), 'trace')}."
    unsure = summary["depends_on_agent"].max()
    notes = (
        [f"Up to {unsure:,} traces depend on what an agent would now answer."]
        if isinstance(unsure, int) and unsure
        else []
    )
    return Chart(title, about, data, drawn.properties(width=WIDTH, height=220), notes)
