"""The report's section on the LLM bill, with the prices that it rests on."""

import hashlib
from datetime import timedelta
from importlib.metadata import version

import polars as pl

from verdict_analytics.display import formats
from verdict_analytics.display.charts import cost
from verdict_analytics.display.charts.chart import Chart, figure
from verdict_analytics.display.html import grid
from verdict_analytics.display.report.draft import Draft
from verdict_analytics.errors import VerdictAnalyticsError, counted, warn
from verdict_analytics.paths import read_bytes

_ROWS = 200


def cost_section(draft: Draft) -> tuple[str, str, str]:
    """Gives the headline figure."""
    draft.section("LLM cost")
    with draft.block() as block:
        draft.cite("token_cost", ["provider", "model"])
        by_model = cost.cost(draft.snapshot)
        block.html, data = figure(by_model), by_model.data
    if not data.height:
        return "0", "LLM calls", ""
    calls, unpriced = int(data["calls"].sum()), int(data["unpriced_calls"].sum())
    total = formats.money(float(data["cost_usd"].sum()) if unpriced < calls else None)
    with draft.block():
        prices = draft.ask("prices")
        _price_basis(draft, prices, has_cache=bool((data["cache_read_tokens"] + data["cache_write_tokens"]).sum()))
    if unpriced < calls:
        top = data.sort("cost_usd", descending=True, nulls_last=True).row(0, named=True)
        dearest = f"{formats.label(top['model'])} accounts for {formats.money(top['cost_usd'])}"
        draft.findings.append(
            ("Cost", "info", f"{counted(calls - unpriced, 'priced LLM call')} cost about {total}; {dearest}.")
        )
        _over_time(draft, prices)
    if unpriced:
        text = f"{counted(unpriced, 'LLM call')} of {calls:,} had no price or token count, and so no part in the cost."
        draft.findings.append(("Cost", "warn", text))
    blocks = draft.sections[-1].blocks
    blocks.append(blocks.pop(1))  # the price basis closes the section
    draft.caveats += formats.cost_notes(data)
    return total, "LLM cost, estimated" + f"; {counted(unpriced, 'call')} unpriced" * (unpriced > 0), ""


def _price_basis(draft: Draft, prices: pl.DataFrame, *, has_cache: bool) -> None:
    basis = f"List prices are those of genai-prices {version('genai-prices')}, as they stood on each call's day."
    if path := draft.source.prices:
        basis += f" {path.name} (SHA-256 {hashlib.sha256(read_bytes(path)).hexdigest()[:16]}) overrides them."
    basis += (
        " Rates are US dollars per million tokens. Only spans tell cached tokens; all other input has the full rate."
    )
    if has_cache:
        basis += " Read and Write are the cache's rates."
    rates = pl.col("^.*_price$").map_elements(lambda rate: f"{rate:g}", pl.String)
    cache = {"cache_read_price": "Read", "cache_write_price": "Write"} if has_cache else {}
    source = pl.coalesce("unpriced: " + pl.col("unpriced_reason"), "price_source")
    headings = {
        "provider": "Provider", "model": "LLM", "basis": "Price", "input_price": "In", "output_price": "Out",
        **cache, "calls": "Calls", "first_day": "From", "last_day": "To",
    }  # fmt: skip
    draft.add("Price basis", grid(prices.with_columns(rates, basis=source), headings, limit=_ROWS), basis)


def _over_time(draft: Draft, prices: pl.DataFrame) -> None:
    first, last = prices.select(pl.min("first_day"), pl.max("last_day")).row(0)
    days = (last - first).days + 1
    if days < 2:
        return
    by = "day" if days <= 120 else "week" if days <= 800 else "month"
    with draft.block() as block:
        data = draft.ask("token_cost", [by, "model"])
        chart = Chart(f"LLM cost by {by}", "Priced calls only.", data, cost.cost_over_time(draft.snapshot, data, by))
        block.html = figure(chart)
    # Two stretches of equal length, so that volume is compared fairly: the last 30 days, where there are twice that.
    length, end = timedelta(days=min(days // 2, 30)), last + timedelta(days=1)
    before, after = f"{end - 2 * length}..{end - length}", f"{end - length}..{end}"
    with draft.block(f"archive.cost_change('{before}', '{after}')", topic="Why the bill changed") as block:
        try:
            chart = cost.bill(draft.snapshot, before=before, after=after)
        except VerdictAnalyticsError as error:
            warn(f"The change in the bill is not shown. {error}")
            return
        block.html, steps = figure(chart), chart.data
    largest = steps.sort(pl.col("change_usd").abs()).row(-1, named=True)
    old, new = steps["from_usd"][0], steps["to_usd"][-1]
    if abs(new - old) > 0.1 * old:
        text = f"The last {counted(length.days, 'day')} cost {formats.money(new)}, against {formats.money(old)} before."
        effect = f"{largest['effect'].replace('_', ' ')}, {formats.signed_money(largest['change_usd'])}"
        draft.findings.append(("Cost", "info", f"{text} The largest effect is {effect}."))
