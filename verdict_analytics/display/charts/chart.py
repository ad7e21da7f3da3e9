"""A chart that shows with no network: Altair describes it, and vl-convert draws it here as SVG."""

import os
import re
import textwrap
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import cycle
from pathlib import Path
from typing import Any

import altair as alt
import polars as pl
import vl_convert
from markupsafe import Markup

from verdict_analytics.display import formats
from verdict_analytics.display.html import render, themed
from verdict_analytics.errors import VerdictAnalyticsError, warn
from verdict_analytics.showing import Shown
from verdict_analytics.store.overwriting import refuse_to_overwrite

# theme.css replaces the first three in the dark theme. The rest read on both backgrounds.
INK, SOFT, LINE = "#1c2430", "#5b6677", "#dde2ea"
BLUE, AMBER, GREEN, RED, GREY = "#4d7fd9", "#e0a030", "#3aa889", "#e0605a", "#98a1b0"
PALETTE = (BLUE, AMBER, GREEN, "#9a72d9", "#d9749f", "#4fb0cf", "#a0a83c", "#b07b5a")
WIDTH = 660
_MAX_BARS = 40
_LEGEND_LETTERS = 130  # that fit across a chart

_BLUES = ("#cfe0fa", "#a9c5f2", "#82a8e8", BLUE, "#3a66b8", "#2c4f96", "#243c70")
_RESERVED = {"(absent)": "#c4cad4", "(other)": GREY, "(failed)": RED, "(unreplayable)": "#c4cad4"}
_TEXT = {"labelColor": SOFT, "titleColor": SOFT, "labelFontSize": 11, "titleFontSize": 11, "titleFontWeight": "normal"}
_CONFIG: Any = {
    "font": "Arial, Liberation Sans, Helvetica, sans-serif",
    "view": {"stroke": None},
    "axis": {**_TEXT, "gridColor": LINE, "domainColor": LINE, "tickColor": LINE, "labelLimit": 0, "titlePadding": 8},
    "axisX": {"grid": False, "tickCount": 5},
    "axisYBand": {"labelColor": INK, "ticks": False, "domain": False, "labelPadding": 8},
    "legend": {**_TEXT, "labelColor": INK, "orient": "bottom", "columns": 4, "labelLimit": 0, "columnPadding": 16},
    "title": {"color": INK, "subtitleColor": SOFT, "anchor": "start", "fontSize": 13},
    "text": {"color": INK, "fontSize": 11},
}
_DESCRIBED = re.compile(r'<(path|line) aria-label="([^"]*)"([^>]*)/>')


def base(frame: pl.DataFrame) -> alt.Chart:
    """A chart of a few aggregated rows. Named data is not subject to Altair's global row limit."""
    rows = frame.with_columns(pl.col(pl.Date).cast(pl.String)).to_dicts()
    return alt.Chart({"values": rows})


def tips() -> dict[str, Any]:
    """Channels that show the column `tip` under the pointer, here and wherever else the chart is drawn."""
    return {"description": "tip:N", "tooltip": "tip:N"}


def labels(texts: Sequence[object], limit: int = 48) -> list[str]:
    """Users' values as category names. Values that differ stay apart, however they are cut."""
    given: dict[object, str] = {}
    for text in texts:
        if text not in given:
            name = formats.label(text, limit)
            # Vega keeps categories as keys of plain objects, where a name such as `constructor` is taken.
            while name in given.values() or re.fullmatch(
                r"__\w+__|constructor|valueOf|to\w*String|\w+(Of|Property\w*)", name
            ):
                name += "\u200b"
            given[text] = name
    return [given[text] for text in texts]


def colours(
    field: str, names: Sequence[str], title: str | None = None, *, fixed: Mapping[str, str] | None = None
) -> alt.Color:
    """A colour for each name, in order. `fixed` has the colours that some names must have."""
    given = {name: colour for name, colour in {**(fixed or {}), **_RESERVED}.items() if name in names}
    free = cycle([colour for colour in PALETTE if colour not in given.values()] or [GREY])
    scale = alt.Scale(domain=list(names), range=[given.get(name) or next(free) for name in names])
    # A legend that is wider than its chart would shrink the whole drawing.
    columns = min(max(_LEGEND_LETTERS // (max(map(len, names), default=0) + 6), 1), 4)
    return alt.Color(f"{field}:N", scale=scale, title=title, legend=alt.Legend(columns=columns))


def ramp(count: int) -> list[str]:
    """Up to seven blues from light to dark, for bands of a number."""
    return [_BLUES[round(step * (len(_BLUES) - 1) / max(count - 1, 1))] for step in range(count)]


def rows_axis(field: str = "label") -> alt.Y:
    """A band per row, in the frame's order."""
    return alt.Y(f"{field}:N", sort=None, title=None)


def first_bars(frame: pl.DataFrame, what: str) -> pl.DataFrame:
    if frame.height > _MAX_BARS:
        warn(f"Showing the first {_MAX_BARS} of {frame.height:,} {what}. The chart's `data` has them all.")
    return frame.head(_MAX_BARS)


class Chart(Shown):
    """A chart, which shows as a cell's last line with no network.

    Attributes:
        data: The chart's numbers as a Polars frame, with any rows that the drawing leaves out.

    Example:
        >>> "cost_usd" in archive.chart("cost").data.columns
        True
    """

    def __init__(
        self, title: str, about: str, data: pl.DataFrame, drawn: Any = None, notes: Sequence[str] = ()
    ) -> None:
        """With nothing `drawn`, `about` says why."""
        self.data = data
        self._title, self._about, self._drawn, self._notes = title, about, drawn, list(notes)

    @property
    def altair(self) -> alt.TopLevelMixin:
        """The chart as Altair holds it, to restyle or combine.

        Returns:
            An Altair chart with the title and notes. Altair's own renderer shows it, by default from a CDN.

        Example:
            >>> archive.chart("latency").altair.title.text
            'Latency'
        """
        drawn = self._drawn or alt.Chart({"values": []}).mark_text().properties(width=WIDTH, height=1)
        lines = [line for text in (self._about, *self._notes) for line in textwrap.wrap(text, 120)]
        heading = alt.Title(self._title, subtitle=lines, fontSize=15, offset=12)
        chart: alt.TopLevelMixin = drawn.properties(title=heading, config=_CONFIG)
        return chart

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the chart to a file. No format needs the network.

        Args:
            path: The file. Its ending gives the format: .svg, .png, .pdf, .html or .json (Vega-Lite).

        Example:
            >>> archive.chart("latency").save("latency.json")
        """
        target = Path(path).expanduser()
        writers: dict[str, Any] = {
            ".svg": lambda: vl_convert.vegalite_to_svg(self.altair.to_dict()).encode(),
            ".png": lambda: vl_convert.vegalite_to_png(self.altair.to_dict(), scale=2),
            ".pdf": lambda: vl_convert.vegalite_to_pdf(self.altair.to_dict()),
            ".html": lambda: f'<!doctype html><meta charset="utf-8">{self._repr_html_()}'.encode(),
            ".json": lambda: self.altair.to_json().encode(),
        }
        if target.suffix.lower() not in writers:
            raise VerdictAnalyticsError(f"{target.name} names no chart format. End it in one of {', '.join(writers)}.")
        refuse_to_overwrite(target)
        try:
            target.write_bytes(writers[target.suffix.lower()]())
        except OSError as error:
            raise VerdictAnalyticsError(f"{target} cannot be written: {error.strerror}.") from None

    @cached_property
    def _svg(self) -> Markup:
        spec = self._drawn.properties(config=_CONFIG, background="transparent").to_dict(validate=False)
        # Vega escapes the text of the SVG that it writes.
        return Markup(_DESCRIBED.sub(r"<\1\3><title>\2</title></\1>", vl_convert.vegalite_to_svg(spec)))

    def _repr_html_(self) -> str:
        return themed(Markup('<div class="card">{}</div>').format(figure(self)))

    def __repr__(self) -> str:
        return f"<Chart {self._title}: {self._about}>"


def figure(chart: Chart) -> Markup:
    """The chart as inline SVG, with its title and notes."""
    if chart._drawn is None:
        return render("parts", "figure", chart._title, "", render("parts", "empty", chart._about), chart._notes)
    return render("parts", "figure", chart._title, chart._about, chart._svg, chart._notes)
