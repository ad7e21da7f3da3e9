"""One metric against another, with a point for each model, the live one and the frontier."""

from collections.abc import Mapping
from typing import Any, Literal

import altair as alt
import polars as pl

from verdict_analytics.display import formats
from verdict_analytics.display.charts.chart import AMBER, BLUE, GREY, INK, PALETTE, RED, SOFT, WIDTH, Chart, base, tips
from verdict_analytics.errors import counted
from verdict_analytics.policy.scores.frontier import FAILS, NO_VALUE, NULLS, OTHER_TRACES, UNLABELLED, with_frontier
from verdict_analytics.policy.scores.scorecard import Scorecard

Row = dict[str, Any]

_LIVE, _FRONTIER, _BEATEN = "live model", "on the frontier", "another is better"
_MARKS = {
    _LIVE: (INK, "diamond"),
    _FRONTIER: (BLUE, "circle"),
    _BEATEN: (GREY, "circle"),
    UNLABELLED: (AMBER, "triangle-up"),
    OTHER_TRACES: (PALETTE[3], "square"),
    NULLS: (RED, "triangle-down"),
    FAILS: (RED, "cross"),
}
_PLOT_WIDTH, _PLOT_HEIGHT = WIDTH - 80, 320
_CHARACTER, _LINE = 5.5, 10  # the room that a label takes, in pixels
_SIDES: list[tuple[Literal["left", "right"], int]] = [("left", 11), ("right", -11)]  # a label's alignment and offset
_MAX_NAMED = 12  # up to this many points are all named, and beyond it only the frontier's


def frontier_chart(card: Scorecard, better: Mapping[str, str]) -> Chart:
    data = with_frontier(card, better)
    across, up = better
    title = f"{formats.label(up)} against {formats.label(across)}"
    rows, keys = [], card.contenders.keys.columns
    for name, row in zip(card.contenders.titles, data.iter_rows(named=True), strict=True):
        if row["doubt"] != NO_VALUE:
            kind = row["doubt"] or (_FRONTIER if row["frontier"] else _BEATEN)
            label = " · ".join(formats.label(row[key], 40) for key in keys) + (" (live)" if row["live"] else "")
            rows.append(_point(name, label, kind, row, across, up))
    notes = _notes(card, data, len(rows))
    if not rows:
        return Chart(title, "No model has a value for both metrics.", data, notes=notes)
    live = []
    if card.live and all(isinstance(card.live[name], int | float) for name in better):
        live = [_point(_LIVE, "" if data["live"].any() else "live", _LIVE, card.live, across, up)]
    else:
        notes.append("The live model is not marked: the archive lacks it, or these metrics have no value for it.")
    about = f"{counted(len(data), 'model')} on {counted(data['traces'][0], 'trace')}. Better is " + " and ".join(
        f"{direction} {formats.label(name)}" for name, direction in better.items()
    )
    about += f". Labels: {' · '.join(map(formats.label, keys))}"
    return Chart(title, f"{about}.", data, _drawn(rows, live, across, up), notes)


def _point(name: str, label: str, kind: str, values: Mapping[str, Any], across: str, up: str) -> Row:
    shown = ", ".join(f"{formats.label(each)} {formats.number(values[each])}" for each in (across, up))
    tip = f"{formats.label(name, 120)}: {shown}"
    if values.get("unlabelled_changed"):
        tip += f"; changes {counted(values['unlabelled_changed'], 'unlabelled trace')}"
    return {"x": float(values[across]), "y": float(values[up]), "kind": kind, "name": label, "tip": tip}


def _notes(card: Scorecard, data: pl.DataFrame, drawn: int) -> list[str]:
    notes = list(card.warnings)
    if drawn < len(data):
        notes.append(f"Not drawn: {counted(len(data) - drawn, 'model')} for which a metric has no value.")
    if UNLABELLED in data["doubt"]:
        notes.append("Nobody knows how unlabelled cases would have turned out, so amber marks are off the frontier.")
    if NULLS in data["doubt"]:
        notes.append("A model with new nulls is kept off the frontier. To say what null means, use coalesce.")
    if unsure := max(data["depends_on_agent"]):
        notes.append(f"The result of up to {counted(unsure, 'trace')} depends on what an agent would now answer.")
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
    labels = _placed(named + (rows if len(rows) <= _MAX_NAMED else []), every, domains)
    for align, shift in _SIDES:
        if own := [row for row in labels if row["align"] == align]:
            texts = base(pl.DataFrame(own)).mark_text(align=align, dx=shift, color=SOFT, aria=False)
            layers.append(texts.encode(x, y, text="name:N"))
    return alt.layer(*layers).properties(width=_PLOT_WIDTH, height=_PLOT_HEIGHT)


def _domain(values: list[float]) -> list[float]:
    margin = (max(values) - min(values)) * 0.06 or abs(values[0]) * 0.05 or 1
    return [min(values) - margin, max(values) + margin]


def _placed(rows: list[Row], every: list[Row], domains: dict[str, list[float]]) -> list[Row]:
    """The rows whose label has room, on the right or else on the left, clear of all points and earlier labels."""

    def pixels(row: Row) -> list[float]:
        sizes = {"x": _PLOT_WIDTH, "y": _PLOT_HEIGHT}
        return [(row[axis] - low) / (high - low) * sizes[axis] for axis, (low, high) in domains.items()]

    placed, taken = [], [(x - 4, x + 4, y) for x, y in map(pixels, every)]
    for row in {id(row): row for row in rows if row["name"]}.values():
        (x, y), width = pixels(row), _CHARACTER * len(row["name"])
        for align, shift in _SIDES:
            left = x + shift - (width if shift < 0 else 0)
            if left > 0 and not any(
                left < end and start < left + width and abs(y - at) < _LINE for start, end, at in taken
            ):
                placed.append(row | {"align": align})
                taken.append((left, left + width, y))
                break
    return placed
