"""Reading an LLM call from a span's attributes, under the names that each instrumentation gives them."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from operator import attrgetter, itemgetter
from typing import Any, NamedTuple

from verdict_analytics.ingest.spans.labels import is_label, meta_of
from verdict_analytics.ingest.spans.otlp import Attribute, scalar
from verdict_analytics.ingest.values import MAX_TOKENS, JsonObject

# The attributes for each meaning, best first: the GenAI conventions, their older and vendors' forms, OpenInference,
# and Vercel's AI SDK.
# fmt: off
_COUNTS = {
    "tokens_in": (
        "gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt", "llm.usage.prompt_tokens",
        "ai.usage.inputTokens", "ai.usage.promptTokens",
    ),
    "tokens_out": (
        "gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion",
        "llm.usage.completion_tokens", "ai.usage.outputTokens", "ai.usage.completionTokens",
    ),
    "cache_read_tokens": (
        "gen_ai.usage.cache_read.input_tokens", "gen_ai.usage.cache_read_input_tokens",
        "gen_ai.usage.cached_input_tokens", "gen_ai.usage.cache_read_tokens", "gen_ai.usage.input_tokens.cached",
        "gen_ai.usage.details.cache_read_tokens", "gen_ai.usage.details.cache_read_input_tokens",
        "gen_ai.usage.details.cached_tokens", "gen_ai.usage.details.cached_content_tokens",
        "llm.token_count.prompt_details.cache_read", "ai.usage.inputTokenDetails.cacheReadTokens",
        "ai.usage.cachedInputTokens",
    ),
    "cache_write_tokens": (
        "gen_ai.usage.cache_creation.input_tokens", "gen_ai.usage.cache_write.input_tokens",
        "gen_ai.usage.cache_creation_input_tokens", "gen_ai.usage.cache_write_input_tokens",
        "gen_ai.usage.cache_write_tokens", "gen_ai.usage.input_tokens.cache_write",
        "gen_ai.usage.details.cache_write_tokens", "gen_ai.usage.details.cache_creation_input_tokens",
        "llm.token_count.prompt_details.cache_write", "ai.usage.inputTokenDetails.cacheWriteTokens",
    ),
    "total": ("gen_ai.usage.total_tokens", "llm.token_count.total", "llm.usage.total_tokens", "ai.usage.tokens"),
}
_PROVIDER = ("gen_ai.provider.name", "gen_ai.system", "llm.provider", "llm.system", "llm.vendor", "ai.model.provider")
_MODEL = (
    "gen_ai.response.model", "gen_ai.request.model", "llm.model_name", "llm.response.model_name",
    "llm.request.model_name", "embedding.model_name", "llm.response.model", "llm.request.model", "ai.response.model",
    "ai.model.id",
)
_KIND = ("gen_ai.operation.name", "openinference.span.kind")
# These are read only where the span has neither of the above.
_VENDORS_KIND = ("llm.request.type", "ai.operationId", "traceloop.span.kind", "langsmith.span.kind")

_EMBEDDING = frozenset({"embeddings", "embedding", "aembedding", "ai.embed.doembed", "ai.embedmany.doembed"})
_INFERENCE = _EMBEDDING | {
    "chat", "text_completion", "generate_content", "llm", "completion", "acompletion", "ai.generatetext.dogenerate",
    "ai.streamtext.dostream", "ai.generateobject.dogenerate", "ai.streamobject.dostream",
}
# Usage on these is the total of the calls beneath them.
_NEVER_A_CALL = frozenset({
    "invoke_agent", "create_agent", "execute_tool", "invoke_workflow", "execute_task", "agent", "tool", "chain",
    "workflow", "task", "ai.generatetext", "ai.streamtext", "ai.generateobject", "ai.streamobject", "ai.embed",
    "ai.embedmany",
})
# Some frameworks write their own name as the provider. They sell no tokens, so the span names no provider.
_FRAMEWORKS = frozenset({
    "langchain", "langgraph", "llamaindex", "llama_index", "strands-agents", "crewai", "autogen", "litellm",
    "openai_agents", "pydantic_ai", "_other", "unknown",
})
# fmt: on
_MAX_NAME = 256  # characters in a model's or a provider's name

_key_of = attrgetter("key")


class _Layout(NamedTuple):
    """Where things stand in a list of attributes."""

    counts: tuple[tuple[str, tuple[int, ...]], ...]  # for each column, its attributes' places, best first
    descriptive: Callable[[list[Attribute]], tuple[Attribute, ...]]  # picks the kind, provider, model and labels
    has_error: bool


class _Description(NamedTuple):
    provider: str | None
    model: str | None
    meta: str | None
    is_embedding: bool


def call_of(attributes: list[Attribute], resource_labels: str) -> JsonObject | None:
    """The columns of a span that may be an LLM call. Whether it is one depends on its descendants."""
    if (layout := _layout(tuple(map(_key_of, attributes)))) is None:
        return None
    if (described := _description(layout.descriptive(attributes), resource_labels, bool(layout.counts))) is None:
        return None
    values = _token_counts(attributes, layout, is_embedding=described.is_embedding)
    values["provider"], values["model"], values["meta"], _ = described
    values["failed"] = layout.has_error
    return values


@lru_cache(maxsize=1024)  # an instrumentation writes the same keys in the same order, span after span
def _layout(keys: tuple[str, ...]) -> _Layout | None:
    place_of = {key: place for place, key in enumerate(keys)}
    places = {column: tuple(place_of[key] for key in names if key in place_of) for column, names in _COUNTS.items()}
    counts = tuple((column, found) for column, found in places.items() if found)
    if not counts and place_of.keys().isdisjoint(_KIND + _VENDORS_KIND):
        return None
    named = {*_KIND, *_VENDORS_KIND, *_PROVIDER, *_MODEL}
    descriptive = [place for key, place in place_of.items() if key in named or is_label(key)]
    # `itemgetter` gives a tuple only for two places or more.
    picker: Any = (
        itemgetter(*descriptive) if len(descriptive) > 1 else lambda given: tuple(given[n] for n in descriptive)
    )
    return _Layout(counts, picker, "error.type" in place_of)


@lru_cache(maxsize=4096)  # most spans differ only in their ids, counts and conversation
def _description(attributes: tuple[Attribute, ...], resource_labels: str, has_usage: bool) -> _Description | None:
    given = {each.key: value for each in attributes if (value := scalar(each.value)) is not None}
    kind_keys = [key for key in _KIND if key in given] or [key for key in _VENDORS_KIND if key in given][:1]
    kinds = [str(given[key]).lower() for key in kind_keys]
    if not _NEVER_A_CALL.isdisjoint(kinds) or (not has_usage and _INFERENCE.isdisjoint(kinds)):
        return None
    provider = next((name for name in _names(given, _PROVIDER) if name.lower() not in _FRAMEWORKS), None)
    model = next(_names(given, _MODEL), None)
    return _Description(provider, model, meta_of(given, resource_labels), not _EMBEDDING.isdisjoint(kinds))


def _names(given: JsonObject, keys: tuple[str, ...]) -> Iterator[str]:
    texts = (given[key].strip() for key in keys if isinstance(given.get(key), str))
    return (text for text in texts if 0 < len(text) <= _MAX_NAME)


def _token_counts(attributes: list[Attribute], layout: _Layout, *, is_embedding: bool) -> JsonObject:
    """An impossible count becomes null, and is named in `flags`."""
    counts: JsonObject = {}
    impossible = []
    for column, places in layout.counts:
        for place in places:
            value = attributes[place].value
            if value is None or (given := value.int_value or scalar(value)) is None:
                continue
            try:
                count = int(given) if type(given) is str and given.isdecimal() else _whole_number(given)
            except (ValueError, OverflowError):
                count = -1
            if 0 <= count <= MAX_TOKENS:
                counts[column] = count
            else:
                impossible.append(column)
            break
    total, tokens_in = counts.pop("total", None), counts.get("tokens_in")
    if impossible and impossible != ["total"]:
        # The input cannot be priced without knowing how much of it was cached.
        if any(column.startswith("cache") for column in impossible):
            counts.pop("tokens_in", None)
        return counts | {"flags": f"{', '.join(impossible)} is not a possible count"}
    if "tokens_out" not in counts:
        if is_embedding and tokens_in is None:
            tokens_in = counts["tokens_in"] = total
        if tokens_in is not None and (is_embedding or total == tokens_in):
            counts["tokens_out"] = 0
    if tokens_in is not None:
        cached = counts.setdefault("cache_read_tokens", 0) + counts.setdefault("cache_write_tokens", 0)
        if cached > tokens_in:
            counts["flags"] = "cached tokens are above the input count"
    return counts


def _whole_number(given: str | float) -> int:
    """A count written in another way than as digits, such as 12.0. Anything else gives -1."""
    number = float(given)
    return int(number) if number.is_integer() and not isinstance(given, bool) else -1
