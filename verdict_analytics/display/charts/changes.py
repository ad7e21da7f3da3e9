"""Charts that compare two periods or versions: drift, and the change in the bill."""

from collections.abc import Sequence
from datetime import date
from typing import Any

import altair as alt
import polars as pl

from verdict_analytics.analysis.compare import drift as analysis
from verdict_analytics.analysis.compare.sides import SideSpec, two_sides
from verdict_analytics.analysis.snapshot import Snapshot
from verdict_analytics.display import formats
from verdict_analytics.display.charts.chart import (
    AMBER,
    BLUE,
    GREEN,
    GREY,
    RED,
    SOFT,
    Chart,
    base,
    labels,
    rows_axis,
    tips,
)
from verdict_analytics.errors import unknown, warn

_MAX_FIELDS = 12
_SHIFTS = {"major": RED, "moderate": AMBER, "slight": BLUE, "within noise": GREY}


def compared(snapshot: Snapshot, before: SideSpec | None, after: SideSpec | None, at: str | date | None) -> str:
    sides = [formats.filters(side) or "everything" for side in two_sides(snapshot.source, before, after, at)]
    return f"Before: {sides[0]}. After: {sides[1]}."


def waterfall(steps: Sequence[tuple[str, float, float, str, str]], title: str, format: str) -> Any:
    """Each step is a label, its start and end, "total", "rise" or "fall", and the text beside it."""
    bands = base(pl.DataFrame(steps, ["label", "start", "end", "kind", "tip"], orient="row")).encode(rows_axis())
    colour = alt.Color("kind:N", legend=None).scale(domain=["total", "rise", "fall"], range=[BLUE, AMBER, GREEN])
    amount = alt.X("start:Q", title=title, axis=alt.Axis(format=format, tickCount=5))
    bars = bands.mark_bar().encode(amount, colour, x2="end:Q", **tips())
    drawn = bars + bands.mark_text(align="left", dx=10).encode(x=alt.value("width"), text="tip:N")
    return drawn.properties(width=340, height=alt.Step(28))


def drift(
    snapshot: Snapshot,
    *,
    before: SideSpec | None = None,
    after: SideSpec | None = None,
    at: str | date | None = None,
    field: str | None = None,
) -> Chart:
    data = analysis.drift(snapshot.source, before, after, at, field is not None)
    about = compared(snapshot, before, after, at)
    if field is None:
        return shifts_chart(data, about)
    if field not in data["name"]:
        raise unknown("field", field, data["name"])
    data = data.filter(name=field)
    data = data.filter(kind=data["kind"][0])
    return Chart(f"Drift in {formats.label(field)}", about, data, _bins(data))


def shifts_chart(data: pl.DataFrame, about: str) -> Chart:
    """Of the summary of `drift`."""
    measured = data.filter(pl.col("psi").is_not_null())
    if unmeasured := data.height - measured.height:
        warn(
            f"{unmeasured:,} of {data.height:,} inputs, outputs and rules could not be compared. See `note` in drift()."
        )
    if not measured.height:
        return Chart("Drift", f"Nothing could be compared. {about}", data)
    rows = []
    for index, row in enumerate(measured.head(_MAX_FIELDS).iter_rows(named=True)):
        moved = " → ".join(formats.percent(row[f"{side}_share"]) for side in ("before", "after"))
        value = f"{formats.label(row['value'], 28)}: " if row["value"] and row["kind"] != "rule" else ""
        text = f"{row['psi']:.2f}" + (f" · {value}{moved}" if value or row["kind"] == "rule" else "")
        label = formats.label(row["name"], 52) + f" ({row['kind']})" * (row["kind"] != "rule") + "\u200b" * index
        rows.append(
            {"label": label, "psi": row["psi"], "tip": text, "shift": row["shift"].replace("none", "within noise")}
        )
    bands = base(pl.DataFrame(rows)).encode(alt.X("psi:Q", title="Population stability index"), rows_axis())
    colour = alt.Color("shift:N", title="Shift").scale(domain=list(_SHIFTS), range=list(_SHIFTS.values()))
    drawn = bands.mark_bar().encode(colour, **tips()) + bands.mark_text(align="left", dx=5, color=SOFT).encode(
        text="tip:N"
    )
    about = f"The {len(rows)} largest shifts of {measured.height:,}. {about}"
    return Chart("Drift", about, data, drawn.properties(width=380, height=alt.Step(22)))


def _bins(data: pl.DataFrame) -> Any:
    names, rows = labels(data["value"].to_list()), []
    for name, row in zip(names, data.iter_rows(named=True), strict=True):
        for side in ("before", "after"):
            tip = f"{formats.percent(row[f'{side}_share'])} ({row[f'{side}_count']:,})"
            rows.append({"label": name, "side": side, "share": row[f"{side}_share"] or 0.0, "tip": tip})
    share = alt.X("share:Q", title="Share of traces", axis=alt.Axis(format="~%", tickCount=5))
    bands = base(pl.DataFrame(rows)).encode(share, rows_axis(), alt.YOffset("side:N", sort=None))
    colour = alt.Color("side:N", title=None).scale(domain=["before", "after"], range=[GREY, BLUE])
    drawn = bands.mark_bar().encode(colour, **tips()) + bands.mark_text(align="left", dx=5, color=SOFT).encode(
        text="tip:N"
    )
    return drawn.properties(width=480, height=alt.Step(13))
