"""Which attributes of an LLM call's span or resource are kept as `meta`: short labels, and never a prompt or answer.

Instrumentations put conversations under many names, so in their own namespaces only listed labels are kept. An
application's attribute is kept if it is a short value whose name does not suggest content or a secret.
"""

import re
from functools import lru_cache

import msgspec

from verdict_analytics.ingest.spans.otlp import Attribute, scalar
from verdict_analytics.ingest.values import JsonObject

_MAX_LABEL = 128  # characters

# fmt: off
_INSTRUMENTATIONS = frozenset({
    "gen_ai", "llm", "ai", "openinference", "traceloop", "logfire", "pydantic_ai", "langfuse", "langsmith", "mlflow",
    "embedding", "retrieval", "reranker", "tool", "exception", "openai", "anthropic", "telemetry", "process", "code",
})
_THEIR_LABELS = frozenset({
    "gen_ai.operation.name", "gen_ai.request.model", "gen_ai.agent.name", "gen_ai.agent.id", "gen_ai.workflow.name",
    "gen_ai.conversation.id", "gen_ai.prompt.name", "gen_ai.openai.response.service_tier",
    "openai.response.service_tier", "traceloop.workflow.name", "ai.telemetry.functionId", "langfuse.user.id",
    "langfuse.session.id", "langfuse.environment", "telemetry.sdk.language",
})
# Instrumentations pass on the application's own labels under these prefixes.
_PASSED_ON = (
    "traceloop.association.properties.", "ai.telemetry.metadata.", "langfuse.trace.metadata.",
    "langfuse.observation.metadata.", "langsmith.metadata.",
)
_CONTENT_WORDS = frozenset({
    "prompt", "completion", "message", "msg", "content", "input", "output", "request", "response", "text", "body",
    "payload", "query", "question", "answer", "reply", "result", "arg", "argument", "param", "parameter",
    "instruction", "choice", "event", "document", "context", "history", "transcript", "summary", "description",
    "reasoning", "thought", "data", "statement", "url", "uri", "target", "header", "command", "stacktrace",
})
# `request.id` and `prompt_version` name a thing without quoting it.
_NAMING_WORDS = frozenset({"id", "name", "version", "type", "kind", "tier", "team", "tenant", "customer", "region"})
# fmt: on
_SECRET = re.compile(r"secret|password|passwd|credential|authorization|cookie|(api|access|private)[._-]?key|token$")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
_JSON_OF_LABELS = "metadata"  # OpenInference's attribute for an application's labels


@lru_cache(maxsize=256)  # every export of a service repeats its resource
def labels_of_resource(attributes: tuple[Attribute, ...]) -> str:
    """As JSON, which is quicker to look up in a cache than a mapping."""
    return meta_of({each.key: scalar(each.value) for each in attributes}, "{}") or "{}"


def meta_of(attributes: JsonObject, resource_labels: str) -> str | None:
    """The JSON of a span's labels, laid over those of its resource."""
    labels: JsonObject = msgspec.json.decode(resource_labels)
    for key, value in attributes.items():
        if key == _JSON_OF_LABELS:
            labels |= _labels_in_json(value)
        elif is_label(key) and _is_short(value):
            labels[key] = value
    return msgspec.json.encode(labels).decode() if labels else None


def _labels_in_json(text: object) -> JsonObject:
    try:
        given = msgspec.json.decode(str(text), type=JsonObject)
    except (msgspec.MsgspecError, RecursionError):
        return {}
    return {f"{_JSON_OF_LABELS}.{key}": value for key, value in given.items() if is_label(key) and _is_short(value)}


def _is_short(value: object) -> bool:
    if isinstance(value, str):
        return len(value) <= _MAX_LABEL and "\n" not in value and not value.startswith(("{", "["))
    return isinstance(value, int | float)


@lru_cache(maxsize=4096)
def is_label(key: str) -> bool:
    if key in _THEIR_LABELS:
        return True
    if prefix := next((each for each in _PASSED_ON if key.startswith(each)), None):
        key = key.removeprefix(prefix)
    elif "." in key and key.partition(".")[0] in _INSTRUMENTATIONS:
        return False
    words = [word.lower().removesuffix("s") for word in _WORD.findall(key)]
    if not key or len(key) > _MAX_LABEL or _SECRET.search(key.lower()):
        return False
    return _CONTENT_WORDS.isdisjoint(words) or (words[-1] in _NAMING_WORDS and "mime" not in words)
