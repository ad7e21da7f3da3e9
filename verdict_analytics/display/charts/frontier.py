"""One metric against another, with a point for each model, the live one and the frontier."""

from collections.abc import Mapping
from typing import Any

import altair as alt
import polars as pl

from verdict_analytics.display import formats
from verdict_analytics.display.charts.chart import AMBER, BLUE, GREY, INK, PALETTE, RED, SOFT, WIDTH, Chart, base, tips
from verdict_analytics.errors import counted
from verdict_analytics.policy.scores.frontier import FAILS, NO_VALUE, OTHER_TRACES, UNLABELLED, with_frontier
from verdict_analytics.policy.scores.scorecard import Scorecard

Row = dict[str, Any]

_LIVE, _FRONTIER, _BEATEN = "live model", "on the frontier", "another is better"
_MARKS = {
    _LIVE: (INK, "diamond"),
    _FRONTIER: (BLUE, "circle"),
    _BEATEN: (GREY, "circle"),
    UNLABELLED: (AMBER, "triangle-up"),
    OTHER_TRACES: (PALETTE[3], "square"),
    FAILS: (RED, "cross"),
}
_PLOT_WIDTH, _PLOT_HEIGHT = WIDTH - 80, 320
_CHARACTER, _LINE = 6, 13  # the room that a label takes, in pixels
_MAX_NAMED = 12  # up to this many points are all named, and beyond it only the frontier's


def frontier_chart(card: Scorecard, better: Mapping[str, str]) -> Chart:
    data = with_frontier(card, better)
    across, up = better
    title = f"{formats.label(up)} against {formats.label(across)}"
    rows = []
    for name, row in zip(card.contenders.titles, data.iter_rows(named=True), strict=True):
        if row["doubt"] != NO_VALUE:
            kind = row["doubt"] or (_FRONTIER if row["frontier"] else _BEATEN)
            rows.append(_point(f"{name} (live)" if row["live"] else name, kind, row, across, up))
    notes = _notes(card, data, len(rows))
    if not rows:
        return Chart(title, "No model has a value for both metrics.", data, notes=notes)
    live = []
    if card.live and all(isinstance(card.live[name], int | float) for name in better):
        live = [_point("" if data["live"].any() else _LIVE, _LIVE, card.live, across, up)]
    else:
        notes.append("The live model is not marked: the archive lacks it, or these metrics have no value for it.")
    about = f"{counted(len(data), 'model')} on {counted(data['traces'][0], 'trace')}. Better is " + " and ".join(
        f"{direction} {formats.label(name)}" for name, direction in better.items()
    )
    return Chart(title, f"{about}.", data, _drawn(rows, live, across, up), notes)


def _point(name: str, kind: str, values: Mapping[str, Any], across: str, up: str) -> Row:
    shown = ", ".join(f"{formats.label(each)} {formats.number(values[each])}" for each in (across, up))
    tip = f"{formats.label(name or _LIVE, 120)}: {shown}"
    if values.get("unlabelled_changed"):
        tip += f"; changes {counted(values['unlabelled_changed'], 'unlabelled trace')}"
    label = formats.label(name, 40) if name else ""
    return {"x": float(values[across]), "y": float(values[up]), "kind": kind, "name": label, "tip": tip}


def _notes(card: Scorecard, data: pl.DataFrame, drawn: int) -> list[str]:
    notes = list(card.warnings)
    if drawn < len(data):
        notes.append(f"Not drawn: {counted(len(data) - drawn, 'model')} for which a metric has no value.")
    if UNLABELLED in data["doubt"]:
        notes.append("Nobody knows how unlabelled cases would have turned out, so triangles are kept off the frontier.")
    if unsure := max(data["depends_on_agent"]):
        notes.append(f"In a model, up to {counted(unsure, 'trace')} depend on what an agent would now answer.")
    return notes


def _drawn(rows: list[Row], live: list[Row], across: str, up: str) -> Any:
    every = [*rows, *live]
    domains = {axis: _domain([row[axis] for row in every]) for axis in "xy"}
    x, y = (
        channel(f"{axis}:Q", title=formats.label(name), scale=alt.Scale(domain=domains[axis], nice=False, zero=False))
        for channel, axis, name in ((alt.X, "x", across), (alt.Y, "y", up))
    )
    kinds = [kind for kind in _MARKS if any(row["kind"] == kind for row in every)]
    colour = alt.Color("kind:N", title=None).scale(domain=kinds, range=[_MARKS[kind][0] for kind in kinds])
    shape = alt.Shape("kind:N", title=None).scale(domain=kinds, range=[_MARKS[kind][1] for kind in kinds])
    size = alt.when(f"datum.kind == '{_LIVE}'").then(alt.value(220)).otherwise(alt.value(60))
    # The live model is drawn first, so that a row at the same place shows inside its mark.
    ordered = [*live, *sorted(rows, key=lambda row: row["kind"] == _FRONTIER)]
    layers = [
        base(pl.DataFrame(ordered)).mark_point(filled=True, opacity=1).encode(x, y, colour, shape, size=size, **tips())
    ]
    if frontier := [row for row in rows if row["kind"] == _FRONTIER]:
        layers.insert(0, base(pl.DataFrame(frontier)).mark_line(color=BLUE, strokeWidth=1, aria=False).encode(x, y))
    named = [*live, *(row for row in rows if row["name"].endswith("(live)")), *frontier]
    if labels := _spaced(named + (rows if len(rows) <= _MAX_NAMED else []), domains):
        texts = base(pl.DataFrame(labels)).mark_text(align="left", dx=10, color=SOFT, aria=False)
        layers.append(texts.encode(x, y, text="name:N"))
    return alt.layer(*layers).properties(width=_PLOT_WIDTH, height=_PLOT_HEIGHT)


def _domain(values: list[float]) -> list[float]:
    margin = (max(values) - min(values)) * 0.06 or abs(values[0]) * 0.05 or 1
    return [min(values) - margin, max(values) + margin]


def _spaced(rows: list[Row], domains: dict[str, list[float]]) -> list[Row]:
    """The rows whose labels do not run into an earlier one's."""
    kept, boxes = [], list[tuple[float, float, float]]()
    for row in filter(lambda each: each["name"], rows):
        left, height = (
            (row[axis] - domains[axis][0]) / (domains[axis][1] - domains[axis][0]) * size
            for axis, size in (("x", _PLOT_WIDTH), ("y", _PLOT_HEIGHT))
        )
        right = left + 10 + _CHARACTER * len(row["name"])
        if not any(left < end and start < right and abs(height - level) < _LINE for start, end, level in boxes):
            kept.append(row)
            boxes.append((left, right, height))
    return kept
