"""The user's own prices."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from verdict_analytics.times import EARLIEST, LATEST
from verdict_analytics.user_files.read import read_table
from verdict_analytics.user_files.spellings import instants
from verdict_analytics.user_files.table import UserTable

_AMOUNTS = ("input_per_mtok", "output_per_mtok")
_CACHE_AMOUNTS = ("cache_read_per_mtok", "cache_write_per_mtok")
_AMOUNT = re.compile(r"(?:US\$|\$|USD)?\s*\+?((?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d{1,2})?)\s*(?:\$|USD)?", re.IGNORECASE)

_LOOKALIKES = {
    "provider": "prov|vendor",
    "valid_from": "valid|from|date|since|start|effective",
    "cache_read_per_mtok": "^(?!.*(writ|creat)).*cache",
    "cache_write_per_mtok": "cache.*(writ|creat)",
}


@dataclass(frozen=True)
class OwnPrice:
    provider: str | None  # None for any
    model: str
    valid_from: int
    input_per_mtok: float
    output_per_mtok: float
    cache_read_per_mtok: float | None
    cache_write_per_mtok: float | None
    place: str = field(compare=False)  # such as "line 3"


def read_prices(path: Path) -> list[OwnPrice]:
    table = read_table(path, ["model", *_AMOUNTS], ["provider", "valid_from", *_CACHE_AMOUNTS])
    ours = ("provider", "model", *_AMOUNTS, "valid_from", *_CACHE_AMOUNTS)
    # A misspelt optional column would silently apply a price to every provider, to all time or to cached tokens.
    strangers = [name for name in table.frame.columns if name not in ours]
    for name, hint in _LOOKALIKES.items():
        alike = [other for other in strangers if re.search(hint, other, re.IGNORECASE)]
        if alike and name not in table.frame.columns and table.lines:
            raise table.fault(0, f"the file has a column {alike[0]!r} but no {name}. Rename it, or remove it.")
    rows = table.frame.select(pl.selectors.by_name(ours, require_all=False).cast(pl.String)).to_dicts()
    # A date starts at midnight UTC, as list prices do, so that no total depends on the time zone.
    given = instants(table, "valid_from", [row.get("valid_from") for row in rows])
    starts = [EARLIEST if start is None else max(EARLIEST, min(LATEST, start)) for start in given]
    prices: dict[tuple[str | None, str, int], OwnPrice] = {}
    for index, (row, start) in enumerate(zip(rows, starts, strict=True)):
        if not row["model"]:
            raise table.fault(index, "`model` is empty. Name the LLM, or remove the row.")
        if not f"{row.get('provider')}{row['model']}".isprintable():
            raise table.fault(index, "a name holds an invisible character, so it would match no call. Type it again.")
        key = ((row.get("provider") or "").lower() or None, row["model"].lower(), start)
        sent, received = (_amount(table, index, name, row[name]) for name in _AMOUNTS)
        read, written = (_amount(table, index, name, row[name]) if row.get(name) else None for name in _CACHE_AMOUNTS)
        price = OwnPrice(*key, sent, received, read, written, place=f"{table.unit} {table.lines[index]}")
        if (earlier := prices.setdefault(key, price)) != price:
            raise table.fault(
                index, f"{earlier.place} gives {row['model']} another price from the same date. Keep one."
            )
    return list(prices.values())


def _amount(table: UserTable, row: int, name: str, text: str | None) -> float:
    if not (found := _AMOUNT.fullmatch(text or "")):
        problem = f"{text!r} is not an amount" if text else "is empty"
        raise table.fault(row, f"`{name}` {problem}. Give US dollars per million tokens, such as 2.5, or 0 if free.")
    # A file is separated by semicolons where the comma marks decimals.
    if table.separator != ";" and re.fullmatch(r"[1-9]\d{0,2},\d{3}", found[1]):
        raise table.fault(row, f"`{name}` {text!r} could hold decimals or thousands. Use a point for decimals.")
    return float(found[1].replace(",", "."))
