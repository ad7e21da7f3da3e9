"""A Treeship statement among its ancestors and descendants."""

from collections import Counter
from typing import Any

import polars as pl
from markupsafe import Markup

from verdict_analytics.analysis.audit.chains import chain
from verdict_analytics.display import formats
from verdict_analytics.display.html import collected, render
from verdict_analytics.errors import counted
from verdict_analytics.store.source import Source

_MAX_ROWS, _MAX_INDENT = 60, 8


def chain_view(source: Source, statement_id: str, signed_only: bool = False) -> Markup:
    with collected() as notes:
        whole = chain(source, statement_id, signed_only)
    whole = whole.with_columns(is_call=pl.col("type").str.contains("decision").fill_null(False))
    own = int(whole["distance"].abs().arg_min() or 0)
    rows = whole.slice(max(0, min(own - _MAX_ROWS // 2, whole.height - _MAX_ROWS)), _MAX_ROWS).to_dicts()
    _indent(rows)
    calls = whole.filter("is_call")
    unpriced = calls["cost_usd"].null_count()
    about = [counted(whole.height, "statement"), counted(calls.height, "LLM call")]
    about += [f"an estimated {formats.money(float(calls['cost_usd'].sum()))}"] * (calls.height > unpriced)
    notes += [f"{counted(unpriced, 'call')} with no price or token count: not in the cost."] * (unpriced > 0)
    notes += [f"The chain's start has a problem: {problem}." for problem in whole["problem"].drop_nulls()]
    table = render("model", "chain", rows, whole.height - len(rows), source.tz)
    return render("parts", "card", "Statement chain", ", ".join(about), [table], notes)


def _indent(rows: list[dict[str, Any]]) -> None:
    """Only a fork indents, so that a long straight chain stays at the margin."""
    children, indents = Counter(row["parent_id"] for row in rows), dict[str, int]()
    for row in rows:
        indent = indents.get(row["parent_id"], 0) + (children[row["parent_id"]] > 1)
        row["indent"] = indents[row["artifact_id"]] = min(indent, _MAX_INDENT)
        row["kind"] = formats.cut((row["type"] or "").removeprefix("treeship/").removesuffix("/v1"), 30)
