"""The rates of some models, as a table that SQL can join on time, time of day and size."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime, time
from itertools import pairwise, product

import polars as pl
from genai_prices.types import ModelInfo, ModelPrice, StartDateConstraint, TieredPrices, TimeOfDateConstraint

from verdict_analytics.costs.list_prices import listed_model, without_release
from verdict_analytics.costs.price_file import OwnPrice
from verdict_analytics.costs.providers import UNKNOWN, inferred_provider, own_name
from verdict_analytics.times import EARLIEST, LATEST, nanoseconds

_DAY = 86_400  # seconds
_SCHEMA = pl.Schema(
    dict.fromkeys(("given_provider", "given_model", "provider"), pl.String)
    | {"provider_inferred": pl.Boolean}
    | dict.fromkeys(("from_ns", "to_ns", "from_second", "to_second", "above_tokens", "up_to_tokens"), pl.Int64)
    | dict.fromkeys(("input_per_mtok", "output_per_mtok", "per_call"), pl.Float64)
    | {"price_source": pl.String}
)
_Rate = tuple[float | None, float | None, float | None, str | None]


def rate_table(names: Iterable[tuple[str, str]], own: Sequence[OwnPrice]) -> pl.DataFrame:
    """For each (provider, model) as recorded, empty where it was not, rows of which every call fits exactly one."""
    rows = []
    for given_provider, given_model in names:
        model = given_model.strip().lower()
        recorded = given_provider.strip().lower()
        provider = recorded or inferred_provider(model)
        known = (given_provider, given_model, provider, not recorded and provider != UNKNOWN)
        rows += [(*known, *row) for row in _rows(provider, model, own)]
    return pl.DataFrame(rows, _SCHEMA, orient="row")


def _rows(provider: str, model: str, own: Sequence[OwnPrice]) -> Iterator[tuple[object, ...]]:
    listed = listed_model(provider, model) if model else None
    overrides = _overrides(provider, model, listed, own)
    instants, seconds, sizes = {EARLIEST, LATEST + 1}, {0, _DAY}, {-1, LATEST}
    instants.update(price.valid_from for price in overrides)
    for constraint, prices in _versions(listed):
        if isinstance(constraint, StartDateConstraint):
            instants.add(nanoseconds(datetime.combine(constraint.start_date, time(), UTC)))
        elif isinstance(constraint, TimeOfDateConstraint):
            seconds.update(map(_second_of_day, (constraint.start_time, constraint.end_time)))
        for amount in (prices.input_mtok, prices.output_mtok):
            sizes.update(tier.start for tier in getattr(amount, "tiers", ()))
    for when, daily, size in product(*(pairwise(sorted(cuts)) for cuts in (instants, seconds, sizes))):
        rate: _Rate = (None, None, None, None)
        if override := next((price for price in overrides if price.valid_from <= when[0]), None):
            rate = (override.input_per_mtok, override.output_per_mtok, 0.0, "file")
        elif listed:
            moment = datetime.fromtimestamp(max(when[0] // 10**9 // _DAY * _DAY, 0) + daily[0], UTC)
            rate = _list_rate(listed.get_prices(moment), size[0] + 1)
        yield *when, *daily, *size, *rate


def _overrides(provider: str, model: str, listed: ModelInfo | None, own: Sequence[OwnPrice]) -> list[OwnPrice]:
    """The user's prices that apply, in order of precedence: a named provider, the closest name, the latest date."""
    names = [model, own_name(provider, model)]
    # A dated release takes the price of its plain name, unless the list prices the two apart.
    if (plain := without_release(names[1])) != names[1] and listed in (None, listed_model(provider, plain)):
        names.append(plain)
    fitting = [each for each in own if each.provider in (None, provider) and own_name(provider, each.model) in names]

    def precedence(price: OwnPrice) -> tuple[bool, bool, int]:
        return price.provider is None, own_name(provider, price.model) not in names[:2], -price.valid_from

    return sorted(fitting, key=precedence)


def _versions(listed: ModelInfo | None) -> list[tuple[object, ModelPrice]]:
    if listed is None:
        return []
    if isinstance(listed.prices, ModelPrice):
        return [(None, listed.prices)]
    return [(each.constraint, each.prices) for each in listed.prices]


def _second_of_day(moment: time) -> int:
    return int(datetime.combine(datetime(2000, 1, 2), moment, moment.tzinfo or UTC).timestamp()) % _DAY


def _list_rate(prices: ModelPrice, tokens_in: int) -> _Rate:
    def amount(price: object) -> float:
        if isinstance(price, TieredPrices):
            price = next((tier.price for tier in reversed(price.tiers) if tokens_in > tier.start), price.base)
        return float(str(price or 0))

    # No price at all is how the catalogue says free; prices only for images or audio say nothing about tokens.
    if prices.input_mtok is None and prices.output_mtok is None and prices != ModelPrice():
        return None, None, None, None
    return amount(prices.input_mtok), amount(prices.output_mtok), amount(prices.requests_kcount) / 1000, "list"
