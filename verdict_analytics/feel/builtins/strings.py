"""String functions. Lengths and positions count code points."""

from decimal import Decimal

from verdict_analytics.feel.builtins.lists import part
from verdict_analytics.feel.builtins.registry import builtin
from verdict_analytics.feel.dialects import DMN, VERDICT
from verdict_analytics.feel.runtime import Runtime
from verdict_analytics.feel.values import Value

_TEXT_AND_MATCH = ("string: string", "match: string")

builtin("string length", "string: string")(lambda text: Decimal(len(text)))
builtin("upper case", "string: string", only=DMN)(str.upper)
builtin("lower case", "string: string", only=DMN)(str.lower)
builtin("contains", *_TEXT_AND_MATCH)(str.__contains__)
builtin("starts with", *_TEXT_AND_MATCH)(str.startswith)
builtin("ends with", *_TEXT_AND_MATCH)(str.endswith)


@builtin("upper case", "string: string", only=VERDICT)
def upper_by_letter(text: str) -> str:
    """Go changes each letter by itself, and never into two, so "ß" stays."""
    if len(upper := text.upper()) == len(text):
        return upper
    return "".join(next(form for form in (c.upper(), c.title(), c) if len(form) == 1) for c in text)


@builtin("lower case", "string: string", only=VERDICT)
def lower_by_letter(text: str) -> str:
    """These two are the only letters that Python lowers by their neighbours, or into two."""
    return text.replace("Σ", "σ").replace("İ", "i").lower()


@builtin("substring", "string: string", "start position: position", "length?: position")
def substring(text: str, position: Decimal, length: Decimal | None = None) -> str | None:
    return part(text, position, length) or None


@builtin("substring before", *_TEXT_AND_MATCH)
def substring_before(text: str, match: str) -> str:
    return text[: max(text.find(match), 0)]


@builtin("substring after", *_TEXT_AND_MATCH)
def substring_after(text: str, match: str) -> str:
    return text.partition(match)[2] if match else text


@builtin("string join", "list: list", "delimiter?: string|null", runtime=True)
def string_join(runtime: Runtime, items: list[Value], delimiter: str | None = None) -> str | None:
    runtime.work(len(items))
    texts = [item for item in items if isinstance(item, str)]
    if len(texts) + items.count(None) < len(items):
        return None
    runtime.string(sum(map(len, texts)) + len(delimiter or "") * max(len(texts) - 1, 0))
    return (delimiter or "").join(texts)
