"""What a model's name tells: who served it, where there is no doubt, and which other names are the same model."""

import re

UNKNOWN = "unknown"

# Closed models only: anyone can host open weights, at any price.
_MAKERS = {
    "anthropic": re.compile(r"claude($|-)"),
    "openai": re.compile(r"(ft:)?((chat)?gpt-(?!oss|2\b|j\b|neo)\d|o[134]($|-))|text-embedding-(3|ada)-"),
    "google": re.compile(r"gemini-"),
    "x-ai": re.compile(r"grok-([3-9]|code)"),
    "mistral": re.compile(r"(mi[sn]\w*|code|dev|pix|magi)s?tral-.*latest$"),
    "deepseek": re.compile(r"deepseek-(chat|reasoner)$"),
}
# Only Bedrock writes a region, or a maker and a dot, before a name.
_BEDROCK = re.compile(
    r"(us|eu|apac|jp|au|ca|global|us-gov)\.[a-z]+\.|anthropic\.claude|amazon\.(nova|titan)|[a-z]+\..*-v\d:\d$"
)
# Prefixes that routers put before a name to choose a host. A maker's name is not enough: `google/gemma-3` is a
# repository, which anyone can serve.
_HOSTS = frozenset({"azure", "bedrock", "groq", "ollama", "openrouter", "together_ai", "fireworks_ai", "vertex_ai"})
_OTHER_SPELLINGS = {
    "gemini": "google", "xai": "x-ai", "x_ai": "x-ai", "mistralai": "mistral", "mistral_ai": "mistral",
    "fireworks_ai": "fireworks", "togetherai": "together", "bedrock": "aws", "amazon-bedrock": "aws",
    # OpenTelemetry's names, whose first part is a cloud.
    "az": "azure", "gcp": "google",
}  # fmt: skip
# Endings that name a release of the same model.
_RELEASE = re.compile(r"([-@](\d{8}|(\d{4}-)?\d\d-\d\d|\d\d-\d{4}|\d{4}|0\d\d|latest|preview)|-v\d:\d)+$")
# A fine-tune's owner and id, and the size of a context window: the price list gives these the price of their start.
_VARIANT = re.compile(r"(?<=\.ft-).*|\[\d+[km]\]$")
_HOST_AND_MAKER = re.compile(r"(.*/)?([a-z-]+\.)*")


def inferred_provider(model: str) -> str:
    prefix, _, name = model.partition("/") if "/" in model else ("", "", model)
    if prefix in _HOSTS:
        return prefix
    if not prefix and _BEDROCK.match(name):
        return "bedrock"
    maker = next((maker for maker, pattern in _MAKERS.items() if pattern.match(name)), UNKNOWN)
    return maker if seller(prefix) in ("", maker) else UNKNOWN


def seller(provider: str) -> str:
    """One name for a provider's spellings, such as `azure` for `az.ai.openai` and `openai` for `openai.chat`."""
    company = provider.partition(".")[0] if provider not in ("x.ai", "z.ai") else provider.replace(".", "")
    return _OTHER_SPELLINGS.get(company, company)


def own_name(provider: str, model: str) -> str:
    """The model's name without a prefix that only repeats its provider."""
    prefix, slash, name = model.partition("/")
    return name if slash and (seller(prefix) == seller(provider) or prefix == "models") else model


def without_release(model: str) -> str:
    return _RELEASE.sub("", model)


def without_variant(model: str) -> str:
    return ":".join(model.split(":")[:2]) if model.startswith("ft:") else _VARIANT.sub("", model)


def host_and_maker(model: str) -> str:
    """The start of a name that says where it runs and who made it, such as `us.anthropic.` or `openai/`."""
    found = _HOST_AND_MAKER.match(model)
    return found[0] if found else ""


def comparable_name(model: str) -> str:
    """The name by which two records of one call agree, though only one has the release date or the host."""
    name = without_release(model.strip().lower())
    return name.removeprefix(host_and_maker(name))
