"""Numbers and values as people read them. Nothing here is escaped: the templates do that."""

import json
import re
from collections.abc import Iterator
from datetime import datetime
from decimal import Decimal
from itertools import islice
from typing import TYPE_CHECKING, Any
from zoneinfo import ZoneInfo

from verdict_analytics.display.terminal import plain_text
from verdict_analytics.errors import counted

if TYPE_CHECKING:
    import polars as pl

    from verdict_analytics.store.source import Source

_NUMBER = re.compile(r"-?\d+(\.\d+)?([eE][-+]?\d+)?")
_RESULT_FIELDS = 4


def count(number: int | None) -> str:
    return "–" if number is None else f"{number:,}"


def percent(share: float | None) -> str:
    """Never 0% for something that happened, nor 100% for something that sometimes did not."""
    if share is None:
        return "–"
    if 0 < share < 0.0005:
        return "<0.1%"
    return ">99.9%" if 0.9995 <= share < 1 else f"{share:.1%}".replace(".0%", "%")


def money(dollars: float | None) -> str:
    """Cents, or two significant digits of an amount that cents would blur."""
    if dollars is None:
        return "unpriced"
    size = abs(dollars)
    places = 2 if size >= 0.1 or size < 1e-9 else 1 - int(f"{size:e}".partition("e")[2])
    return f"{'−' if dollars <= -1e-9 else ''}${size:,.{places}f}"


def signed_money(dollars: float | None) -> str:
    return ("+" if dollars is not None and dollars >= 1e-9 else "") + money(dollars)


def number(value: float | None) -> str:
    if value is None:
        return "–"
    if abs(value) >= 1 or not value:
        return f"{value:,.2f}".rstrip("0").rstrip(".")
    return format(Decimal(f"{value:.3g}"), "f" if abs(value) >= 1e-9 else "g")


def elapsed(nanoseconds: float) -> str:
    for unit, size in (("s", 1e9), ("ms", 1e6), ("µs", 1e3)):
        if nanoseconds >= size:
            amount = nanoseconds / size
            return f"{amount:,.0f} {unit}" if amount >= 100 else f"{amount:.3g} {unit}"
    return f"{nanoseconds:.0f} ns"


def moment(when: datetime | None, tz: str) -> str:
    return "–" if when is None else f"{when.astimezone(ZoneInfo(tz)):%Y-%m-%d %H:%M:%S}"


def cut(text: str, limit: int) -> str:
    """The text's start. A number is never cut, since it would then read as another."""
    if len(text) <= limit:
        return text
    around = next((found for found in _NUMBER.finditer(text[: limit + 3]) if found.end() > limit), None)
    return text[: min(limit, around.start()) if around else limit] + "…"


def value(data: object, limit: int = 300) -> str:
    """A trace's value as JSON on one line. A lone number is always whole."""
    try:
        text = json.dumps(data, ensure_ascii=False, default=str)
    except RecursionError:
        return "(nested too deeply to show)"
    return text if isinstance(data, int | float) else plain_text(cut(text, limit))


def label(data: object, limit: int = 60) -> str:
    """The same, with no quotes around text."""
    if isinstance(data, float) and data.is_integer() and abs(data) < 1e15:
        return str(int(data))
    return plain_text(cut(data, limit)) or '""' if isinstance(data, str) else value(data, limit)


def leaves(data: Any, *, lists: bool = False) -> Iterator[tuple[str, Any]]:
    """Each field of nested contexts under its dotted name; with `lists`, each item of a list too."""
    pending = [("", data)]
    while pending:
        path, item = pending.pop()
        if isinstance(item, dict) and item:
            pending += [(f"{path}.{key}" if path else key, inner) for key, inner in reversed(item.items())]
        elif lists and isinstance(item, list):
            pending += [(path, inner) for inner in reversed(item)]
        else:
            yield path, item


def result(text: str | None) -> str:
    """An entry's outputs, from their JSON text, in a few words. Text comes first, as it is likelier to be a verdict."""
    try:
        fields = list(islice(leaves(json.loads(text or "null")), 100))
    except RecursionError:
        return "(nested too deeply to show)"
    fields.sort(key=lambda field: not isinstance(field[1], str))
    if len(fields) == 1:
        return label(fields[0][1], 40)
    shown = [f"{label(name)}: {label(item, 40)}" for name, item in fields[:_RESULT_FIELDS]]
    return ", ".join([*shown, "…"] if len(fields) > _RESULT_FIELDS else shown)


def filters(source: "Source") -> str:
    """A view's filters in words, with a day's start written as the day."""
    return re.sub(r"T00:00:00(Z|[-+]\d\d:\d\d)", "", source.selection.describe(source.tz))


def version(model_hash: str | None, name: str | None = None) -> str:
    """A model version: what its document calls it, and the start of its hash."""
    if not model_hash:
        return "no hash"
    return f"{cut(name, 20)} ({model_hash[:8]})" if name else model_hash[:8]


def cost_notes(data: "pl.DataFrame") -> list[str]:
    """What rows of `token_cost` leave out or doubt."""
    texts = {
        "unpriced_calls": "{} with no price or token count: not in the cost.",
        "partly_recorded_calls": "{} retried, with an attempt that no record gives tokens for: it is not in the cost.",
        "possible_duplicate_calls": "{} may be one half of a call recorded twice. Both halves are counted.",
    }
    said = [text.format(counted(int(data[name].sum()), "call")) for name, text in texts.items() if data[name].sum()]
    if cached := int(data["cache_read_tokens"].sum()) + int(data["cache_write_tokens"].sum()):
        saved = float(data["cache_savings_usd"].sum())
        effect = f"saved {money(saved)}" if saved >= 0 else f"cost {money(-saved)} more than it saved"
        priced = f"; on priced calls, caching {effect}" if data["cache_savings_usd"].count() else ""
        said.append(f"{percent(cached / int(data['tokens_in'].sum()))} of input tokens were cached{priced}.")
    return [" ".join(said)] if said else []
