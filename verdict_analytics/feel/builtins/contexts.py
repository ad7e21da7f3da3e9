"""Context functions."""

from verdict_analytics.feel.builtins.registry import builtin
from verdict_analytics.feel.dialects import VERDICT
from verdict_analytics.feel.runtime import MAX_VALUE_DEPTH, Runtime, nested_too_deeply
from verdict_analytics.feel.values import Value


@builtin("get value", "m/context: context", "key: string")
def get_value(context: dict[str, Value], key: str) -> Value:
    return context.get(key)


@builtin("get value", "context: context", "key: list", only=VERDICT)
def get_nested(context: Value, keys: list[Value]) -> Value:
    for key in keys:
        context = context.get(key) if isinstance(context, dict) and isinstance(key, str) else None
    return context if keys else None


@builtin("get entries", "m/context: context", runtime=True)
def get_entries(runtime: Runtime, context: dict[str, Value]) -> Value:
    keys = sorted(context) if runtime.dialect.sorted_entries else context
    entries: list[Value] = [{"key": key, "value": context[key]} for key in keys]
    return runtime.admit(entries)


@builtin("context", "entries: list", runtime=True)
def from_entries(runtime: Runtime, entries: list[Value]) -> Value:
    context: dict[str, Value] = {}
    for entry in entries:
        if not (isinstance(entry, dict) and "value" in entry):
            return None
        key = entry.get("key")
        if not isinstance(key, str) or key in context:
            return None
        context[key] = entry["value"]
    return runtime.admit(context)


@builtin("context put", "context: context", "key: string", "value: any", runtime=True)
def put(runtime: Runtime, context: dict[str, Value], key: str, value: Value) -> Value:
    return runtime.admit({**context, key: value})


@builtin("context put", "context: context", "keys/key: list", "value: any", runtime=True)
def put_nested(runtime: Runtime, context: Value, keys: list[Value], value: Value) -> Value:
    if not (isinstance(context, dict) and keys and isinstance(key := keys[0], str)):
        return None
    if len(keys) > MAX_VALUE_DEPTH:
        raise nested_too_deeply()
    inner = context.get(key, {} if runtime.dialect.put_creates_levels else None)
    if len(keys) > 1 and (value := put_nested(runtime, inner, keys[1:], value)) is None:
        return None
    return put(runtime, context, key, value)


@builtin("context merge", "contexts: list", runtime=True)
def merge(runtime: Runtime, contexts: list[Value]) -> Value:
    merged: dict[str, Value] = {}
    for context in runtime.admit(contexts):
        if not isinstance(context, dict):
            return None
        merged |= context
    return merged
