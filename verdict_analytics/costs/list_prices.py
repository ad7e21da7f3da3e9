"""Finding a model in genai-prices' dated list prices, without taking a neighbour's."""

import re
from collections.abc import Iterator
from functools import lru_cache

from genai_prices.data_snapshot import find_provider_by_id, get_snapshot
from genai_prices.types import ModelInfo

from verdict_analytics.costs.providers import own_name

# Endings that name a release of the same model.
_RELEASE = re.compile(r"([-@](\d{8}|(\d{4}-)?\d\d-\d\d|\d\d-\d{4}|\d{4}|0\d\d|latest|preview)|-v\d:\d)+$")
# The catalogue would take `openai-compatible` for OpenAI.
_SELF_HOSTED = re.compile(r"compat|ollama|local|vllm|self|lm.?studio")
_VENDOR = re.compile(r"(.*/)?([a-z-]+\.)*")


@lru_cache(maxsize=4096)
def listed_model(provider: str, model: str) -> ModelInfo | None:
    providers = get_snapshot().providers
    if _SELF_HOSTED.search(provider) or (seller := find_provider_by_id(providers, provider)) is None:
        return None

    def find(name: str) -> ModelInfo | None:
        return seller.find_model(name, all_providers=providers)

    for name in dict.fromkeys((own_name(provider, model), model)):
        if (found := find(name)) is None:
            continue
        # The catalogue matches many names by their start, which would give `x-mini` the price of `x`. So a name must
        # be spelt out there, or stop matching when it loses its first or last letter.
        core = without_release(name)
        vendor = _VENDOR.match(core).end()  # type: ignore[union-attr]
        shortened = (core[:-1], core[:vendor] + core[vendor + 1 :])
        spelt_out = {without_release(each) for each in (found.id.lower(), *_exact_names(found.match))}
        if core in spelt_out or all(find(each) is not found for each in shortened):
            return found
    return None


def without_release(model: str) -> str:
    return _RELEASE.sub("", model)


def _exact_names(clause: object) -> Iterator[str]:
    for each in getattr(clause, "or_", ()):
        yield from _exact_names(each)
    for kind in ("equals", "starts_with", "contains"):
        if text := getattr(clause, kind, None):
            yield text.lower()
