"""Who served a call that names no provider, where its model's name leaves no doubt."""

import re

UNKNOWN = "unknown"

# Closed models only: anyone can host open weights, at any price.
_MAKERS = {
    "anthropic": re.compile(r"claude($|-)"),
    "openai": re.compile(r"(chat)?gpt-(?!oss|2\b|j\b|neo)\d|o[134]($|-)"),
    "google": re.compile(r"gemini-"),
    "x-ai": re.compile(r"grok-([3-9]|code)"),
    "mistral": re.compile(r"(mi[sn]\w*|code|dev|pix|magi)s?tral-.*latest$"),
    "deepseek": re.compile(r"deepseek-(chat|reasoner)$"),
}
# Prefixes that routers put before a name to choose a host. A maker's name is not enough: `google/gemma-3` is a
# repository, which anyone can serve.
_HOSTS = frozenset({"azure", "bedrock", "groq", "ollama", "openrouter", "together_ai", "fireworks_ai", "vertex_ai"})
_OTHER_SPELLINGS = {"gemini": "google", "xai": "x-ai", "mistralai": "mistral"}


def inferred_provider(model: str) -> str:
    prefix, _, name = model.partition("/") if "/" in model else ("", "", model)
    if prefix in _HOSTS:
        return prefix
    maker = next((maker for maker, pattern in _MAKERS.items() if pattern.match(name)), UNKNOWN)
    return maker if _OTHER_SPELLINGS.get(prefix, prefix) in ("", maker) else UNKNOWN


def own_name(provider: str, model: str) -> str:
    """The model's name without a prefix that only repeats its provider."""
    prefix, slash, name = model.partition("/")
    same = _OTHER_SPELLINGS.get(prefix, prefix) == _OTHER_SPELLINGS.get(provider, provider)
    return name if slash and (same or prefix == "models") else model
