"""Templates, the theme, and the object that holds a finished piece of HTML."""

import json
import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from decimal import Decimal
from functools import cache
from math import isfinite
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from verdict_analytics.display import formats
from verdict_analytics.errors import VerdictAnalyticsWarning, counted
from verdict_analytics.records.redaction import MARKER
from verdict_analytics.showing import Shown

if TYPE_CHECKING:
    import polars as pl

_HERE = Path(__file__).parent
_NOT_A_QUANTITY = re.compile(r"(^|[._ ])(id|year)$", re.IGNORECASE)  # a column's name


def _action(*parts: object) -> Markup:
    """Attributes that make an element clickable in a panel, which hands these parts back to Python."""
    return Markup(' data-act="{}" tabindex="0"').format(json.dumps(parts))


def _ticked(text: str) -> Markup:
    """A message in which `names` are set as code."""
    pieces = re.split(r"`([^`\n]+)`", text)
    return Markup().join(Markup("<code>{}</code>").format(each) if n % 2 else each for n, each in enumerate(pieces))


def _breakable(text: str) -> Markup:
    """A cell's text, which may wrap between the items of a list that was typed with no spaces."""
    return Markup("<wbr>").join(re.split(r'(?<=",)(?=")', text))


_templates = Environment(
    loader=FileSystemLoader(_HERE / "templates"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
    optimized=False,  # folding constants would double the time that a template takes to compile
)
_FILTERS = ("count", "percent", "money", "signed_money", "number", "elapsed", "moment", "cut", "value", "label")
_templates.filters.update({name: getattr(formats, name) for name in _FILTERS}, counted=counted, ticked=_ticked)
_templates.filters.update(breakable=_breakable)
_templates.globals.update(action=_action, version=formats.version, REDACTED=MARKER)


def render(template: str, macro: str, *arguments: object, **named: object) -> Markup:
    """Call one macro of a template."""
    return Markup(getattr(_templates.get_template(f"{template}.html").module, macro)(*arguments, **named))


@cache
def static(name: str) -> str:
    return " ".join((_HERE / "static" / name).read_text(encoding="utf-8").split())


def themed(body: Markup) -> str:
    """HTML that needs nothing else, for a notebook's output. The classes keep MathJax off dollar amounts."""
    wrapper = Markup('<div class="va tex2jax_ignore mathjax_ignore"><style>{}</style>{}</div>')
    return str(wrapper.format(Markup(static("theme.css")), body))


@contextmanager
def collected() -> Iterator[list[str]]:
    """Our warnings of the block, once each, to show beside its numbers. The list is full when the block ends."""
    notes: list[str] = []
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", VerdictAnalyticsWarning)
            yield notes
    finally:
        for each in caught:
            if not issubclass(each.category, VerdictAnalyticsWarning):
                warnings.warn_explicit(each.message, each.category, each.filename, each.lineno)
            elif str(each.message) not in notes:
                notes.append(str(each.message))


def grid(frame: "pl.DataFrame", headings: Mapping[str, str], *, limit: int = 20, tz: str = "UTC") -> Markup:
    """Some columns of a frame as a table. A column's name says how to write its numbers."""
    columns = [(heading, frame.schema[name].is_numeric()) for name, heading in headings.items()]
    shown = frame.head(limit).select(list(headings)).iter_rows(named=True)
    shares = {name for name in headings if _is_share(frame[name])}
    rows = [
        [formats.percent(item) if name in shares else _cell(name, item, tz) for name, item in row.items()]
        for row in shown
    ]
    return render("parts", "grid", columns, rows, frame.height - len(rows))


def _is_share(column: "pl.Series") -> bool:
    """A rate of 9.5 is an interest rate or the like, so the values have to fit too."""
    return column.name.endswith(("share", "_rate")) and column.dtype.is_float() and bool(column.is_between(0, 1).all())


def _cell(column: str, item: Any, tz: str) -> str:
    if isinstance(item, Decimal):
        item = float(item)
    if isinstance(item, float) and not isfinite(item):
        return str(item)
    is_number = isinstance(item, int | float) and not isinstance(item, bool)
    if column.endswith("_usd") and (is_number or (item is None and column == "cost_usd")):
        return formats.signed_money(item) if "change" in column or "delta" in column else formats.money(item)
    if item is None:
        return "–"
    if isinstance(item, bool):
        return "yes" if item else "no"
    if isinstance(item, int) and _NOT_A_QUANTITY.search(column):
        return str(item)
    if isinstance(item, int):
        return f"{item:+,}" if "delta" in column and item else formats.count(item)
    if isinstance(item, float):
        return ("+" if "delta" in column and item > 0 else "") + formats.number(item)
    if isinstance(item, datetime):
        return formats.moment(item, tz)
    return formats.cut(", ".join(map(str, item)) if isinstance(item, list) else str(item), 400)


class View(Shown):
    """A drawing that shows as a cell's last line, and stays readable when the notebook is shared or exported.

    Example:
        >>> archive.show_rules("Outcome")
        <Rule hits: shows in a notebook>
    """

    def __init__(self, title: str, body: Markup) -> None:
        self._title, self._body = title, body

    def _repr_html_(self) -> str:
        return themed(self._body)

    def __repr__(self) -> str:
        return f"<{self._title}: shows in a notebook>"
