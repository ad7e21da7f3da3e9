"""Each group's rate of the favourable result, with its interval, and under a replay its rate before."""

from typing import Any

import altair as alt
import polars as pl

from verdict_analytics.analysis.snapshot import Snapshot
from verdict_analytics.display import formats
from verdict_analytics.display.charts.chart import (
    AMBER,
    BLUE,
    GREY,
    SOFT,
    Chart,
    base,
    first_bars,
    labels,
    rows_axis,
    tips,
)
from verdict_analytics.errors import VerdictAnalyticsError, counted
from verdict_analytics.policy.fairness import HIGHEST, NO_GROUP, SMALL, recorded_fairness

_FOUR_FIFTHS = 0.8  # the usual screening threshold for an impact ratio
_ABOVE, _BELOW, _APART = "ratio of 0.8 or more", "ratio under 0.8", f"{SMALL}, or no ratio"
_COLOURS = {_ABOVE: BLUE, _BELOW: AMBER, _APART: GREY}


def fairness(
    snapshot: Snapshot, *, by: str | None = None, decision: str | None = None, favourable: object = None
) -> Chart:
    if by is None or decision is None or favourable is None:
        raise VerdictAnalyticsError("The fairness chart needs `by` (the group), `decision` and `favourable`.")
    rates = recorded_fairness(snapshot.source, by, decision, favourable)
    return rates_chart(rates.frame, rates.question, [])


def rates_chart(data: pl.DataFrame, question: str, notes: list[str]) -> Chart:
    title = f"How often {formats.label(question, 140)}"
    measured = data.filter(pl.col("traces") > 0)
    if measured.is_empty():
        return Chart(title, "No trace has a result.", data, notes=notes)
    shown = first_bars(measured, "groups")
    names = labels(["(no group)" if group is None else str(group) for group in shown["group"]])
    frame = pl.DataFrame(
        [_row(name, row) for name, row in zip(names, shown.iter_rows(named=True), strict=True)],
        infer_schema_length=None,
    )
    edge = min(1.0, 1.04 * max(frame.select(pl.max_horizontal("high", "before")).to_series()))
    scale, axis = alt.Scale(domain=[0, edge], nice=False), alt.Axis(format="~%", tickCount=6, grid=True)

    def across(field: str) -> alt.X:
        return alt.X(f"{field}:Q", title="Share with the favourable result", scale=scale, axis=axis)

    used = [kind for kind in _COLOURS if kind in frame["kind"]]
    colour = alt.Color("kind:N", title=None).scale(domain=used, range=[_COLOURS[kind] for kind in used])
    rows = base(frame).encode(rows_axis().scale(domain=names))
    layers = [
        rows.mark_rule(strokeWidth=3, opacity=0.55).encode(across("low"), colour, x2="high:Q", **tips()),
        rows.mark_circle(size=90, opacity=1).encode(across("rate"), colour, **tips()),
        rows.mark_text(align="left", dx=12).encode(x=alt.value(400), text="text:N"),
    ]
    about = ["Dots are rates, and lines their 95% intervals."]
    if "rate_before" in data.columns:
        layers.insert(1, rows.mark_point(size=70, color=SOFT, strokeWidth=1.5).encode(across("before"), **tips()))
        about.append("Rings are the rates before.")
    for highest in measured.filter(note=HIGHEST)["rate"].head(1):
        line = base(pl.DataFrame({"rate": [_FOUR_FIFTHS * highest]})).mark_rule(color=SOFT, strokeDash=[4, 3])
        layers.append(line.encode(across("rate")))
        about.append("The dashed line is four fifths of the highest rate.")
    about.append("This is a screen, and not a legal finding.")
    return Chart(title, " ".join(about), data, alt.layer(*layers).properties(width=400, height=alt.Step(26)), notes)


def _row(name: str, row: dict[str, Any]) -> dict[str, Any]:
    rate, ratio = formats.percent(row["rate"]), row["impact_ratio"]
    kind = _APART if ratio is None or row["note"] in (SMALL, NO_GROUP) else _BELOW if ratio < _FOUR_FIFTHS else _ABOVE
    moved = rate if row.get("rate_before") is None else f"{formats.percent(row['rate_before'])} → {rate}"
    text = f"{moved} of {row['traces']:,}"
    if ratio is not None:
        ratios = (each for each in (row.get("impact_ratio_before"), ratio) if each is not None)
        # A ratio just under the threshold must not be rounded up to it.
        text += " · ratio " + " → ".join("0.79" if 0.795 <= each < _FOUR_FIFTHS else f"{each:.2f}" for each in ratios)
    interval = f"{formats.percent(row['rate_low'])} to {formats.percent(row['rate_high'])}"
    tip = f"{name}: {row['favourable']:,} of {counted(row['traces'], 'trace')}, {rate} ({interval})"
    numbers = {"rate": row["rate"], "low": row["rate_low"], "high": row["rate_high"], "before": row.get("rate_before")}
    return {"label": name, "kind": kind, "text": text, "tip": tip, **numbers}
