"""Reading an LLM call from a span's attributes, under the names that each instrumentation gives them."""

from functools import lru_cache
from typing import NamedTuple

from verdict_analytics.ingest.spans.labels import label_places, labels_at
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

_Places = tuple[int, ...]


class _Layout(NamedTuple):
    """Where each meaning stands in a list of attributes."""

    counts: tuple[tuple[str, _Places], ...]
    kind: _Places
    provider: _Places
    model: _Places
    labels: _Places
    has_error: bool


def call_of(attributes: list[Attribute]) -> tuple[JsonObject, JsonObject] | None:
    """The columns and the labels of a span that may be an LLM call. Whether it is one depends on its descendants."""
    layout = _layout(tuple([each.key for each in attributes]))
    if layout is None:
        return None
    kinds = [str(scalar(attributes[place].value)).lower() for place in layout.kind]
    if not _NEVER_A_CALL.isdisjoint(kinds) or (not layout.counts and _INFERENCE.isdisjoint(kinds)):
        return None
    values = _token_counts(attributes, layout, is_embedding=not _EMBEDDING.isdisjoint(kinds))
    values["provider"] = _name(attributes, layout.provider, _FRAMEWORKS)
    values["model"] = _name(attributes, layout.model, frozenset())
    values["failed"] = layout.has_error
    return values, labels_at(attributes, layout.labels)


@lru_cache(maxsize=1024)  # an instrumentation writes the same keys in the same order, span after span
def _layout(keys: tuple[str, ...]) -> _Layout | None:
    place_of = {key: place for place, key in enumerate(keys)}

    def places(names: tuple[str, ...]) -> _Places:
        return tuple(place_of[name] for name in names if name in place_of)

    counts = tuple((column, found) for column, names in _COUNTS.items() if (found := places(names)))
    kind = places(_KIND) or places(_VENDORS_KIND)[:1]
    if not counts and not kind:
        return None
    return _Layout(counts, kind, places(_PROVIDER), places(_MODEL), label_places(keys), "error.type" in place_of)


def _token_counts(attributes: list[Attribute], layout: _Layout, *, is_embedding: bool) -> JsonObject:
    """An impossible count becomes null, and is named in `flags`."""
    counts: JsonObject = {}
    impossible = []
    for column, places in layout.counts:
        for place in places:
            if (given := scalar(attributes[place].value)) is None:
                continue
            try:
                number = float(given)
            except (ValueError, OverflowError):
                number = -1.0
            if 0 <= number <= MAX_TOKENS and number.is_integer():
                counts[column] = int(number)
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


def _name(attributes: list[Attribute], places: _Places, ignored: frozenset[str]) -> str | None:
    for place in places:
        name = scalar(attributes[place].value)
        if type(name) is str and 0 < len(name := name.strip()) <= _MAX_NAME and name.lower() not in ignored:
            return name
    return None
