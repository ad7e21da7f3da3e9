"""Any frame as a table for people to read."""

import polars as pl

from verdict_analytics.display.html import View, grid, render
from verdict_analytics.errors import VerdictAnalyticsError


def show_table(frame: pl.DataFrame, title: str = "", *, rows: int = 50) -> View:
    """Show a frame as a table for a reader who is not a programmer.

    Numbers have no exponent, and thousands separators unless the column is an id or a year. A time keeps its column's
    zone, which the heading names. A column whose name ends in `_usd` shows as dollars, and one that ends in `share` or
    `_rate` as a percentage if its values are from 0 to 1. Unlike a frame's own HTML, the table survives a sanitised
    export.

    Args:
        frame: A Polars frame, such as any answer of an archive.
        title: A heading above the table.
        rows: How many rows to show. The table says how many more there are.

    Returns:
        A view, which shows as a cell's last line.

    Example:
        >>> va.show_table(archive.token_cost().select("provider", "calls", "cost_usd"), "The bill")
        <The bill: shows in a notebook>
    """
    if not isinstance(frame, pl.DataFrame):
        raise VerdictAnalyticsError(
            f"`show_table` takes a Polars frame, not a {type(frame).__name__}. Convert it with pl.DataFrame(...)."
        )
    headings = {name: name.removesuffix("_usd").replace("_", " ") for name in frame.columns}
    for name, kind in frame.schema.items():
        if isinstance(kind, pl.Datetime):
            headings[name] += f" ({kind.time_zone})" if kind.time_zone else ""
            frame = frame.with_columns(frame[name].dt.strftime("%F %T"))
    table = grid(frame, headings, limit=max(rows, 0))
    return View(title or "Table", render("parts", "card", title, "", [table]))
