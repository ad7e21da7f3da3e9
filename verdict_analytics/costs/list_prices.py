"""A model's dated list prices, from genai-prices.

Models are found and rates are measured through `calc_price`, so our costs follow its arithmetic in any release of it.
Its result is read only for the names that a model goes by, and for the dates, hours and sizes at which a price changes.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, time
from decimal import Decimal
from typing import Any, NamedTuple

from genai_prices import Usage, calc_price

from verdict_analytics.costs.model_names import host_and_maker, own_name, seller, without_release, without_variant
from verdict_analytics.errors import warn
from verdict_analytics.times import nanoseconds

DAY = 86_400  # seconds
# The catalogue would take `openai-compatible` for OpenAI.
_SELF_HOSTED = re.compile(r"compat|ollama|local|vllm|self|lm.?studio")


class Rates(NamedTuple):
    """US dollars per million tokens, and per call."""

    input_per_mtok: float
    output_per_mtok: float
    cache_read_per_mtok: float
    cache_write_per_mtok: float
    per_call: float


@dataclass
class Changes:
    """Where a model's rates can change."""

    instants: set[int] = field(default_factory=set)  # nanoseconds
    seconds: set[int] = field(default_factory=set)  # of the day, in UTC
    sizes: set[int] = field(default_factory=set)  # input tokens, above which another tier applies


@dataclass(frozen=True)
class ListedModel:
    provider: str
    name: str  # a name under which the catalogue finds it
    id: str
    changes: Changes

    def rates(self, moment: datetime, tokens_in: int) -> Rates | None:
        """The rates of a call of about this size, or None where the model is sold by another unit than tokens."""
        size = max(tokens_in, 1)

        def price(**counts: int) -> Any:
            usage = Usage(**{"input_tokens": size, **counts})
            return calc_price(usage, self.name, provider_id=self.provider, genai_request_timestamp=moment)

        plain = price()

        def added(**counts: int) -> Decimal:
            return Decimal(price(**counts).total_price - plain.total_price)

        sent = added(input_tokens=size + 1)
        per_token = (
            sent,
            added(output_tokens=1),
            sent + added(cache_read_tokens=1),
            sent + added(cache_write_tokens=1),
        )
        rates = Rates._make([*(float(each * 10**6) for each in per_token), float(plain.total_price - sent * size)])
        # No price at all is how the catalogue says free. A price only for audio or pages says nothing about tokens.
        return rates if any(rates) or not any(_amounts(plain.model_price)) else None


def listed_model(provider: str, model: str) -> ListedModel | None:
    """The catalogue's entry for a model, and never that of a neighbour whose name starts alike."""
    if _SELF_HOSTED.search(provider):
        return None
    for provider_id in dict.fromkeys(
        (provider,) if provider.startswith("huggingface") else (seller(provider), provider)
    ):
        for name in dict.fromkeys((model, own_name(provider, model))):
            if (entry := _entry(provider_id, name)) is not None and _is_own_entry(provider_id, name, entry):
                changes = _changes(entry)
                return None if changes is None else ListedModel(provider_id, name, entry.id, changes)
    return None


def _entry(provider: str, name: str) -> Any:
    try:
        return calc_price(Usage(input_tokens=1), name, provider_id=provider).model
    except LookupError:
        return None


def _is_own_entry(provider: str, name: str, entry: Any) -> bool:
    """The catalogue matches many names by their start, which would give `x-mini` the price of `x`.

    So a name must be spelt out there, or stop matching when it loses its first or last letter.
    """
    core = without_release(without_variant(name))
    spelt_out = (entry.id.lower(), *_names_in(getattr(entry, "match", None)))
    if core in {without_release(each) for each in spelt_out} or (core.startswith("ft:") and entry.id.startswith("ft:")):
        return True
    start = len(host_and_maker(core))
    shortened = (_entry(provider, each) for each in (core[:-1], core[:start] + core[start + 1 :]))
    return all(other is None or other.id != entry.id for other in shortened)


def _names_in(clause: object) -> Iterator[str]:
    for each in getattr(clause, "or_", ()):
        yield from _names_in(each)
    for kind in ("equals", "starts_with", "contains"):
        if text := getattr(clause, kind, None):
            yield text.lower()


def _changes(entry: Any) -> Changes | None:
    changes = Changes()
    for version in entry.prices if isinstance(entry.prices, list) else [entry]:
        condition: Any = getattr(version, "constraint", None)
        fields = set() if condition is None else set(vars(condition))
        if fields == {"start_date"}:
            changes.instants.add(nanoseconds(datetime.combine(condition.start_date, time(), UTC)))
        elif fields == {"start_time", "end_time"}:
            changes.seconds.update(map(_second_of_day, (condition.start_time, condition.end_time)))
        elif condition is not None:
            warn(
                f"genai-prices gives {entry.id} a kind of price rule that this release cannot apply, so it has no "
                "list price. Upgrade verdict-analytics, or give its price with `prices` (--prices)."
            )
            return None
        for amount in _amounts(version.prices):
            changes.sizes.update(tier.start for tier in getattr(amount, "tiers", ()))
    return changes


def _amounts(prices: object) -> list[object]:
    return [amount for name, amount in vars(prices).items() if not name.startswith("_")]


def _second_of_day(moment: time) -> int:
    return int(datetime.combine(datetime(2000, 1, 2), moment, moment.tzinfo or UTC).timestamp()) % DAY
