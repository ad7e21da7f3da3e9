"""Why the bill changed: volume, model mix, tokens per call, cached share and price, which add up to the change."""

from datetime import date

import polars as pl

from verdict_analytics.analysis.compare.sides import SideSpec, described, two_sides
from verdict_analytics.analysis.spend.spending import read_calls
from verdict_analytics.costs.session import PricedSession
from verdict_analytics.errors import VerdictAnalyticsError, counted, warn
from verdict_analytics.store.source import Source

_EFFECTS = ("volume", "model_mix", "tokens_per_call", "cached_share", "price")
_LLM = ["provider", "model"]
_CACHE_KINDS = ("read", "written")
_COLUMNS = """provider, model, tokens_in, tokens_out, cache_read_tokens, cache_write_tokens, input_per_mtok,
    output_per_mtok, cache_read_per_mtok, cache_write_per_mtok"""


def _mean_price(tokens: str, rate: str) -> str:
    """SQL for what a token cost on average, over price changes and size tiers."""
    weighted = f"fsum(({tokens}) * {rate}) filter (priced) / nullif(sum({tokens}) filter (priced), 0)"
    return f"coalesce({weighted}, avg({rate}), 0) / 1e6"


_BY_MODEL = f"""
select
  provider, model, count(cost_usd) as calls, count(*) - calls as unpriced_calls, coalesce(fsum(cost_usd), 0) as cost,
  coalesce(sum(tokens_in) filter (priced), 0)::bigint as sent,
  coalesce(sum(tokens_out) filter (priced), 0)::bigint as received,
  coalesce(sum(cache_read_tokens) filter (priced), 0)::bigint as read,
  coalesce(sum(cache_write_tokens) filter (priced), 0)::bigint as written,
  count(cost_usd) filter (cache_read_tokens is null) as calls_silent_on_caching,
  {_mean_price("tokens_in - coalesce(cache_read_tokens + cache_write_tokens, 0)", "input_per_mtok")} as sent_price,
  {_mean_price("tokens_out", "output_per_mtok")} as received_price,
  {_mean_price("cache_read_tokens", "cache_read_per_mtok")} as read_price,
  {_mean_price("cache_write_tokens", "cache_write_per_mtok")} as written_price
from (select *, cost_usd is not null as priced from _calls) group by all
"""


def cost_change(
    source: Source, before: SideSpec | None, after: SideSpec | None, at: str | date | None, detail: bool
) -> pl.DataFrame:
    old, new = map(_by_model, ("before", "after"), two_sides(source, before, after, at))
    models = old.join(new, on=_LLM, how="full", coalesce=True, nulls_equal=True, suffix="_after")
    models = _effects(_with_baseline(models.with_columns(pl.exclude(_LLM).fill_null(0)))).sort(_LLM)
    has_cache = any(side[kind].sum() for side in (old, new) for kind in _CACHE_KINDS)
    silent = [int(side["calls_silent_on_caching"].sum()) for side in (old, new)]
    if has_cache and any(silent):
        warn(
            f"Only spans tell cached tokens. {counted(silent[0], 'call')} before and {silent[1]:,} after have no span "
            "and count as uncached, so `cached_share` also shows a change in what is recorded."
        )
    if detail:
        return models.select(
            *_LLM,
            before_calls="calls",
            after_calls="calls_after",
            before_usd=pl.when(pl.col("calls").gt(0) | pl.col("unpriced_calls").eq(0)).then("cost"),
            after_usd=pl.when(pl.col("calls_after").gt(0) | pl.col("unpriced_calls_after").eq(0)).then("cost_after"),
            **{f"{effect}_usd": pl.col(effect) for effect in _EFFECTS if effect != "cached_share"},
            before_unpriced_calls="unpriced_calls",
            after_unpriced_calls="unpriced_calls_after",
            cached_share_usd="cached_share",
        ).with_columns(pl.col(pl.Float64).round(12).replace(-0.0, 0.0))
    unpriced = [int(side["unpriced_calls"].sum()) for side in (old, new)]
    if any(unpriced):
        warn(f"Left out, with no price or token count: {counted(unpriced[0], 'call')} before, {unpriced[1]:,} after.")
    rows, running = [], float(old["cost"].sum())
    for effect in (each for each in _EFFECTS if has_cache or each != "cached_share"):
        change, start = round(float(models[effect].sum()), 12) + 0.0, running
        running += change
        rows.append((effect, change, round(start, 12), round(running, 12), _explanation(models, effect)))
    return pl.DataFrame(rows, ["effect", "change_usd", "from_usd", "to_usd", "explanation"], orient="row")


def _by_model(name: str, side: Source) -> pl.DataFrame:
    with PricedSession.open(side) as session:
        read_calls(session, _COLUMNS)
        models = session.frame(_BY_MODEL)
    if not models["calls"].sum():
        unpriced = int(models["unpriced_calls"].sum())
        remedy = "Give their prices with `prices` (--prices)." if unpriced else "Choose a period that has some."
        found = f"{counted(unpriced, 'LLM call')}, none with a cost" if unpriced else "no LLM calls"
        raise VerdictAnalyticsError(f"{described(name, side)} has {found}, so there is no change to explain. {remedy}")
    return models


def _with_baseline(models: pl.DataFrame) -> pl.DataFrame:
    """Adds each LLM's tokens per call, cached shares and prices before.

    A new LLM has none of its own. It takes the means of all earlier calls, and its own later prices.
    """
    is_new = pl.col("calls") == 0

    def ratio(part: str, whole: str) -> pl.Expr:
        own, overall = pl.col(part) / pl.col(whole), pl.sum(part) / pl.sum(whole)
        return pl.when(is_new).then(overall).otherwise(own).fill_nan(0)

    prices = [f"{kind}_price" for kind in ("sent", "received", *_CACHE_KINDS)]
    return models.with_columns(
        **{f"{way}_per_call": ratio(way, "calls") for way in ("sent", "received")},
        **{f"{kind}_share": ratio(kind, "sent") for kind in _CACHE_KINDS},
        **{name: pl.when(is_new).then(f"{name}_after").otherwise(name) for name in prices},
    )


def _effects(models: pl.DataFrame) -> pl.DataFrame:
    """Moves one factor at a time from its value before to its value after."""
    calls, later, cost, sent = pl.col("calls"), pl.col("calls_after"), pl.col("cost"), pl.col("sent_after")
    extra_price = {kind: pl.col(f"{kind}_price") - pl.col("sent_price") for kind in _CACHE_KINDS}
    input_price = pl.col("sent_price") + pl.sum_horizontal(pl.col(f"{k}_share") * extra_price[k] for k in _CACHE_KINDS)
    more_sent = sent - pl.col("sent_per_call") * later
    more_received = pl.col("received_after") - pl.col("received_per_call") * later
    tokens = more_sent * input_price + more_received * pl.col("received_price")
    cached = pl.sum_horizontal(
        (pl.col(f"{kind}_after") - pl.col(f"{kind}_share") * sent) * extra_price[kind] for kind in _CACHE_KINDS
    )
    scaled = cost * later.sum() / calls.sum()
    mixed = pl.when(calls > 0).then(cost * later / calls).otherwise(pl.col("cost_after") - tokens - cached)
    return models.with_columns(
        volume=scaled - cost,
        model_mix=mixed - scaled,
        tokens_per_call=tokens,
        cached_share=cached,
        price=pl.col("cost_after") - mixed - tokens - cached,
    )


def _explanation(models: pl.DataFrame, effect: str) -> str | None:
    """Describes the LLM that pulls hardest in the direction of the whole effect."""
    calls, later = int(models["calls"].sum()), int(models["calls_after"].sum())
    if effect == "volume":
        return f"{calls:,} priced calls, then {later:,}"
    direction = -1 if models[effect].sum() < 0 else 1
    row = models.sort(pl.col(effect) * direction, descending=True, maintain_order=True).row(0, named=True)
    if row[effect] * direction <= 1e-12:
        return None
    if effect == "model_mix":
        return f"{row['model']}: {row['calls'] / calls:.0%} of calls, then {row['calls_after'] / later:.0%}"
    name = row["model"] if row["calls"] else f"{row['model']}, against the earlier mean"
    if effect == "tokens_per_call":
        sent, received = (row[f"{way}_after"] / row["calls_after"] for way in ("sent", "received"))
        before = f"{row['sent_per_call']:,.0f} in and {row['received_per_call']:,.0f} out"
        return f"{name}: {before}, then {sent:,.0f} and {received:,.0f}"
    if effect == "cached_share":
        read, written = (row[f"{kind}_after"] / row["sent_after"] for kind in _CACHE_KINDS)
        before = f"{row['read_share']:.0%} of input read from the cache and {row['written_share']:.0%} written"
        return f"{name}: {before}, then {read:.0%} and {written:.0%}"
    kinds = {"sent": "in", "received": "out"} | {k: f"cache {k}" for k in _CACHE_KINDS if row[k] or row[f"{k}_after"]}
    before = " and ".join(f"${row[f'{kind}_price'] * 1e6:.4g} {label}" for kind, label in kinds.items())
    after = " and ".join(f"${row[f'{kind}_price_after'] * 1e6:.4g}" for kind in kinds)
    return f"{name}: {before} per million, then {after}"
