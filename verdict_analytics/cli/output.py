"""Printing data as a table, JSON or CSV."""

import csv
import math
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from typing import TYPE_CHECKING, Any

import msgspec

from verdict_analytics.cli.options import Format
from verdict_analytics.display.terminal import plain_text
from verdict_analytics.times import format_instant
from verdict_analytics.user_files.formulas import guarded

if TYPE_CHECKING:
    import polars as pl

_ENCODER = msgspec.json.Encoder(decimal_format="number")
_NARROWEST = 24  # a column of text is cut to fit the terminal, but no further than this


def print_frame(frame: "pl.DataFrame", format: Format, *, title: str | None = None) -> None:
    """Print every row. `title` heads a table, and is left out of JSON and CSV."""
    rows = _rows(frame)
    if format is Format.json:
        print_json([dict(zip(frame.columns, row, strict=True)) for row in rows])
    elif format is Format.csv:
        _print_csv(frame.columns, rows)
    else:
        if title:
            print(f"{plain_text(title)}\n")
        _print_table(frame.columns, list(rows))


def print_record(record: Mapping[str, object], format: Format) -> None:
    """Print one object: as it is in JSON, as one row in CSV, and as a line per key in a table."""
    if format is Format.json:
        print_json(record)
    elif format is Format.csv:
        _print_csv(list(record), iter([tuple(record.values())]))
    else:
        width = max(map(len, record), default=0)
        for key, value in record.items():
            print(f"{key:<{width}}  {_shown(key, value)}")


def print_json(value: object) -> None:
    print(msgspec.json.format(_ENCODER.encode(value), indent=2).decode())


def _rows(frame: "pl.DataFrame") -> Iterator[tuple[Any, ...]]:
    """Rows in which an instant is RFC 3339 text, since a datetime would drop its nanoseconds."""
    import polars as pl

    for name, dtype in frame.schema.items():
        if isinstance(dtype, pl.Datetime) and dtype.time_zone and dtype.time_unit == "ns":
            texts = [None if ns is None else format_instant(ns) for ns in frame[name].dt.epoch("ns")]
            frame = frame.with_columns(pl.Series(name, texts, pl.String))
    return frame.iter_rows()


def _text(value: object) -> str:
    if isinstance(value, str):
        return value
    built = value if isinstance(value, Decimal | list | dict) else msgspec.to_builtins(value)
    return built if isinstance(built, str) else _ENCODER.encode(built).decode()


def _print_csv(columns: Sequence[str], rows: Iterator[tuple[Any, ...]]) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(map(_csv_cell, columns))
    writer.writerows(map(_csv_cell, row) for row in rows)


def _csv_cell(value: object) -> str:
    if isinstance(value, str):
        return guarded(value)
    return "" if value is None else _text(value)


def _is_number(value: object) -> bool:
    return isinstance(value, int | float | Decimal) and not isinstance(value, bool)


def _shown(column: str, value: object) -> str:
    if value is None:
        return "-"
    if isinstance(value, float) and math.isfinite(value):
        if column.endswith(("rate", "share")) and 0 <= value <= 1 and column.isidentifier():
            return f"{value:.1%}" if value == 0 or 0.001 <= value <= 0.999 or value == 1 else f"{value:.4%}"
        if column.endswith("_usd") and (value == 0 or abs(value) >= 0.01):
            return f"{value:,.4f}"
        return f"{value:,.2f}" if abs(value) >= 1000 else f"{value:.6g}"
    if column.endswith("model_hash") and isinstance(value, str):
        return plain_text(value[:12])
    return plain_text(_text(value))


def _print_table(columns: Sequence[str], rows: list[tuple[Any, ...]]) -> None:
    from rich.cells import cell_len, set_cell_size

    if not rows:
        print(f"{'  '.join(map(plain_text, columns))}\n(no rows)")
        return
    cells = [[_shown(column, value) for column, value in zip(columns, row, strict=True)] for row in rows]
    heads = [plain_text(column) for column in columns]
    numeric = [all(v is None or _is_number(v) for v in values) for values in zip(*rows, strict=True)]
    widths = [max(map(cell_len, texts)) for texts in zip(heads, *cells, strict=True)]
    if sys.stdout.isatty():
        widths = _fitted(widths, [n or c.endswith(("_id", "_at")) for n, c in zip(numeric, columns, strict=True)])

    def line(texts: Sequence[str]) -> str:
        fitted = []
        for text, width, right in zip(texts, widths, numeric, strict=True):
            room = width - cell_len(text)
            cut = set_cell_size(text, width - 1) + "…" if room < 0 else text
            fitted.append(" " * room + cut if right else cut + " " * room)
        return "  ".join(fitted).rstrip()

    print(line(heads), line(["─" * width for width in widths]), *map(line, cells), sep="\n")


def _fitted(widths: list[int], whole: list[bool]) -> list[int]:
    """Widths that fit the terminal where they can. Numbers, ids and times are never cut."""
    room = shutil.get_terminal_size().columns - 2 * len(widths)
    for cap in range(min(max(widths), room), _NARROWEST, -1):
        capped = [width if keep else min(width, cap) for width, keep in zip(widths, whole, strict=True)]
        if sum(capped) <= room:
            return capped
    return [width if keep else min(width, _NARROWEST) for width, keep in zip(widths, whole, strict=True)]
