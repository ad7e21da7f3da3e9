"""Context functions."""

from verdict_analytics.feel.builtins.registry import builtin
from verdict_analytics.feel.request import Request
from verdict_analytics.feel.values import Value


@builtin("get value", "m: context", "key: string")
def get_value(context: dict[str, Value], key: str) -> Value:
    return context.get(key)


@builtin("get entries", "m: context", request=True)
def get_entries(request: Request, context: dict[str, Value]) -> Value:
    entries: list[Value] = [{"key": key, "value": value} for key, value in context.items()]
    return request.admit(entries)


@builtin("context", "entries: list", request=True)
def from_entries(request: Request, entries: list[Value]) -> Value:
    context: dict[str, Value] = {}
    for entry in entries:
        if not (isinstance(entry, dict) and "value" in entry):
            return None
        key = entry.get("key")
        if not isinstance(key, str) or key in context:
            return None
        context[key] = entry["value"]
    return request.admit(context)


@builtin("context put", "context: context", "key: string", "value: any", request=True)
def put(request: Request, context: dict[str, Value], key: str, value: Value) -> Value:
    return request.admit({**context, key: value})


@builtin("context put", "context: context", "keys: list", "value: any", request=True)
def put_nested(request: Request, context: Value, keys: list[Value], value: Value) -> Value:
    if not (isinstance(context, dict) and keys and isinstance(key := keys[0], str)):
        return None
    if len(keys) > 1 and (value := put_nested(request, context.get(key), keys[1:], value)) is None:
        return None
    return put(request, context, key, value)


@builtin("context merge", "contexts: list", request=True)
def merge(request: Request, contexts: list[Value]) -> Value:
    merged: dict[str, Value] = {}
    for context in request.admit(contexts):
        if not isinstance(context, dict):
            return None
        merged |= context
    return merged
