"""Why the bill changed: volume, model mix, tokens per call and price, which add up to the change."""

from collections.abc import Callable
from datetime import date

import polars as pl

from verdict_analytics.analysis.compare.sides import SideSpec, described, two_sides
from verdict_analytics.analysis.spend.spending import read_calls
from verdict_analytics.costs.session import PricedSession
from verdict_analytics.errors import VerdictAnalyticsError, counted, warn
from verdict_analytics.store.source import Source

_EFFECTS = ("volume", "model_mix", "tokens_per_call", "price")
_LLM = ["provider", "model"]
_BY_MODEL = """
select
  provider, model, count(cost_usd) as calls, count(*) - calls as unpriced_calls, coalesce(fsum(cost_usd), 0) as cost,
  coalesce(sum(tokens_in) filter (priced), 0)::bigint as sent,
  coalesce(sum(tokens_out) filter (priced), 0)::bigint as received,
  -- What a token cost on average, over price changes and size tiers.
  coalesce(fsum(tokens_in * input_per_mtok) filter (priced) / nullif(sent, 0), avg(input_per_mtok), 0) / 1e6
    as sent_price,
  coalesce(fsum(tokens_out * output_per_mtok) filter (priced) / nullif(received, 0), avg(output_per_mtok), 0) / 1e6
    as received_price
from (select *, cost_usd is not null as priced from _calls) group by all
"""


def cost_change(
    source: Source, before: SideSpec | None, after: SideSpec | None, at: str | date | None, detail: bool
) -> pl.DataFrame:
    old, new = map(_by_model, ("before", "after"), two_sides(source, before, after, at))
    models = old.join(new, on=_LLM, how="full", coalesce=True, nulls_equal=True, suffix="_after")
    models = _effects(models.with_columns(pl.exclude(_LLM).fill_null(0))).sort(_LLM)
    unpriced = [int(side["unpriced_calls"].sum()) for side in (old, new)]
    if detail:
        return models.select(
            *_LLM,
            before_calls="calls",
            after_calls="calls_after",
            before_usd=pl.when(pl.col("calls").gt(0) | pl.col("unpriced_calls").eq(0)).then("cost"),
            after_usd=pl.when(pl.col("calls_after").gt(0) | pl.col("unpriced_calls_after").eq(0)).then("cost_after"),
            **{f"{effect}_usd": pl.col(effect) for effect in _EFFECTS},
            before_unpriced_calls="unpriced_calls",
            after_unpriced_calls="unpriced_calls_after",
        ).with_columns(pl.col(pl.Float64).round(12).replace(-0.0, 0.0))
    if any(unpriced):
        warn(f"Left out, with no price or token count: {counted(unpriced[0], 'call')} before, {unpriced[1]:,} after.")
    rows, running = [], float(old["cost"].sum())
    for effect, explanation in zip(_EFFECTS, _explanations(models), strict=True):
        change = round(float(models[effect].sum()), 12) + 0.0
        rows.append((effect, change, round(running, 12), round(running := running + change, 12), explanation))
    return pl.DataFrame(rows, ["effect", "change_usd", "from_usd", "to_usd", "explanation"], orient="row")


def _by_model(name: str, side: Source) -> pl.DataFrame:
    with PricedSession.open(side) as session:
        read_calls(session, "provider, model, tokens_in, tokens_out, input_per_mtok, output_per_mtok")
        models = session.frame(_BY_MODEL)
    if not models["calls"].sum():
        unpriced = int(models["unpriced_calls"].sum())
        remedy = "Give their prices with `prices` (--prices)." if unpriced else "Choose a period that has some."
        found = f"{counted(unpriced, 'LLM call')}, none with a cost" if unpriced else "no LLM calls"
        raise VerdictAnalyticsError(f"{described(name, side)} has {found}, so there is no change to explain. {remedy}")
    return models


def _effects(models: pl.DataFrame) -> pl.DataFrame:
    """Moves one factor at a time from its value before to its value after."""
    calls, later, cost = pl.col("calls"), pl.col("calls_after"), pl.col("cost")
    scaled = cost * later.sum() / calls.sum()
    # A model with no earlier calls has no earlier size or price to differ from: all of its cost is mix.
    mixed = pl.when(calls > 0).then(cost * later / calls).otherwise("cost_after")
    grown = [
        (pl.col(f"{way}_after") - pl.col(way) * later / calls) * pl.col(f"{way}_price") for way in ("sent", "received")
    ]
    tokens = pl.when(calls > 0).then(grown[0] + grown[1]).otherwise(0.0)
    return models.with_columns(
        volume=scaled - cost,
        model_mix=mixed - scaled,
        tokens_per_call=tokens,
        price=pl.col("cost_after") - mixed - tokens,
    )


def _explanations(models: pl.DataFrame) -> list[str | None]:
    calls, later = int(models["calls"].sum()), int(models["calls_after"].sum())

    def largest(effect: str, sides: list[pl.Expr], text: str) -> str | None:
        # Of the models that pull the way the whole effect does, the strongest.
        direction = -1 if models[effect].sum() < 0 else 1
        rows = models.select("model", a=sides[0], b=sides[1], pull=pl.col(effect) * direction)
        model, a, b, pull = rows.sort("pull", descending=True, maintain_order=True).row(0)
        return f"{model}: {text.format(a, b)}" if pull > 1e-12 else None

    def pair(names: str, scale: Callable[[str], pl.Expr | float]) -> list[pl.Expr]:
        ways = ("sent", "received")
        return [pl.concat_list(pl.col(names.format(way) + s) * scale(s) for way in ways) for s in ("", "_after")]

    shares = [pl.col("calls") / calls, pl.col("calls_after") / later]
    sizes, prices = pair("{}", lambda side: 1 / pl.col(f"calls{side}")), pair("{}_price", lambda _: 1e6)
    return [
        f"{calls:,} priced calls, then {later:,}",
        largest("model_mix", shares, "{:.0%} of calls, then {:.0%}"),
        largest("tokens_per_call", sizes, "{0[0]:,.0f} in and {0[1]:,.0f} out, then {1[0]:,.0f} and {1[1]:,.0f}"),
        largest("price", prices, "${0[0]:.4g} in and ${0[1]:.4g} out per million, then ${1[0]:.4g} and ${1[1]:.4g}"),
    ]
