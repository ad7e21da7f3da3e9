"""String functions. Lengths and positions count code points."""

from decimal import Decimal

from verdict_analytics.feel.builtins.lists import part
from verdict_analytics.feel.builtins.registry import builtin
from verdict_analytics.feel.runtime import Runtime
from verdict_analytics.feel.values import Value

_TEXT_AND_MATCH = ("string: string", "match: string")

builtin("string length", "string: string")(lambda text: Decimal(len(text)))
builtin("upper case", "string: string")(str.upper)
builtin("lower case", "string: string")(str.lower)
builtin("contains", *_TEXT_AND_MATCH)(str.__contains__)
builtin("starts with", *_TEXT_AND_MATCH)(str.startswith)
builtin("ends with", *_TEXT_AND_MATCH)(str.endswith)


@builtin("substring", "string: string", "start position: number", "length?: number")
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
