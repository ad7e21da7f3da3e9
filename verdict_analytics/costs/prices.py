"""The rates of some models, from the user's file or the list, as a table that SQL can join on time and size."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from difflib import get_close_matches
from itertools import pairwise, product
from pathlib import Path

import polars as pl

from verdict_analytics.costs.list_prices import DAY, Changes, ListedModel, Rates, listed_model
from verdict_analytics.costs.model_names import UNKNOWN, inferred_provider, own_name, seller, without_release
from verdict_analytics.costs.price_file import OwnPrice, read_prices
from verdict_analytics.times import EARLIEST, LATEST

RecordedName = tuple[str | None, str | None]  # a provider and a model

_SCHEMA = pl.Schema(
    dict.fromkeys(("given_provider", "given_model", "provider"), pl.String)
    | {"provider_inferred": pl.Boolean}
    | dict.fromkeys(("from_ns", "to_ns", "from_second", "to_second", "above_tokens", "up_to_tokens"), pl.Int64)
    | dict.fromkeys(Rates._fields, pl.Float64)
    | {"price_source": pl.String}
)


class PriceList:
    """List prices, overridden by those of a price file."""

    def __init__(self, path: Path | None) -> None:
        self.own_prices = read_prices(path) if path else []
        self._applied: set[OwnPrice] = set()  # the rows that fit a model which has been priced
        self._rows: dict[RecordedName, list[tuple[object, ...]]] = {}

    def rate_table(self, names: Iterable[RecordedName]) -> pl.DataFrame:
        """For each provider and model as recorded, rows of which every call fits exactly one."""
        rows = []
        for name in {(provider or "", model or "") for provider, model in names}:
            if name not in self._rows:
                provider, model = _normalised(name)
                inferred = not name[0].strip() and provider != UNKNOWN
                self._rows[name] = [(*name, provider, inferred, *row) for row in self._rates(provider, model)]
            rows += self._rows[name]
        return pl.DataFrame(rows, _SCHEMA, orient="row")

    def own_prices_of(self, name: RecordedName) -> list[OwnPrice]:
        provider, model = _normalised(name)
        return self._overrides(provider, model, listed_model(provider, model))

    def unused_rows(self) -> list[OwnPrice]:
        """The file's rows that fit none of the models priced so far."""
        return [price for price in self.own_prices if price not in self._applied]

    def nearest_name(self, price: OwnPrice) -> str | None:
        """The priced model that an unused row was most likely meant for."""
        providers = {model: provider for provider, model in sorted(map(_normalised, self._rows)) if model}
        plain = {without_release(model): model for model in providers} | {model: model for model in providers}
        near = [plain[name] for name in get_close_matches(price.model, plain, n=1)]
        return f"{near[0]} from {providers[near[0]]}" if near else None

    def _rates(self, provider: str, model: str) -> Iterator[tuple[object, ...]]:
        listed = listed_model(provider, model) if model else None
        overrides = self._overrides(provider, model, listed)
        self._applied.update(overrides)
        changes = listed.changes if listed else Changes()
        instants = {EARLIEST, LATEST + 1, *changes.instants, *(price.valid_from for price in overrides)}
        cuts = (instants, {0, DAY, *changes.seconds}, {-1, LATEST, *changes.sizes})
        for when, daily, size in product(*(pairwise(sorted(each)) for each in cuts)):
            rates, source = None, "list"
            if override := next((price for price in overrides if price.valid_from <= when[0]), None):
                rates, source = _own_rates(override), "file"
            elif listed:
                moment = datetime.fromtimestamp(max(when[0] // 10**9 // DAY * DAY, 0) + daily[0], UTC)
                rates = listed.rates(moment, size[0] + 1)
            yield *when, *daily, *size, *((*rates, source) if rates else [None] * (len(Rates._fields) + 1))

    def _overrides(self, provider: str, model: str, listed: ListedModel | None) -> list[OwnPrice]:
        """The user's prices that apply, in order of precedence: a named provider, the closest name, the latest date."""
        if not self.own_prices:
            return []
        names = [model, own_name(provider, model)]
        # A dated release takes the price of its plain name, unless the list prices the two apart.
        if (plain := without_release(names[1])) != names[1]:
            plain_listed = listed_model(provider, plain)
            if listed is None or (plain_listed is not None and plain_listed.id == listed.id):
                names.append(plain)
        fitting = [
            price
            for price in self.own_prices
            if (price.provider is None or seller(price.provider) == seller(provider))
            and own_name(provider, price.model) in names
        ]

        def precedence(price: OwnPrice) -> tuple[bool, bool, bool, int]:
            is_plain_name = own_name(provider, price.model) not in names[:2]
            return price.provider is None, price.provider != provider, is_plain_name, -price.valid_from

        return sorted(fitting, key=precedence)


def _normalised(name: RecordedName) -> tuple[str, str]:
    provider, model = ((part or "").strip().lower() for part in name)
    return provider or inferred_provider(model), model


def _own_rates(price: OwnPrice) -> Rates:
    """With no rate of their own, cached tokens cost as much as other input, as they do in the list."""
    given = (price.cache_read_per_mtok, price.cache_write_per_mtok)
    read, write = (price.input_per_mtok if rate is None else rate for rate in given)
    return Rates(price.input_per_mtok, price.output_per_mtok, read, write, 0.0)
