"""Names, paths, indexes and filters."""

from decimal import Decimal

from verdict_analytics.feel import syntax as s
from verdict_analytics.feel.builtins import builtins_of
from verdict_analytics.feel.errors import FeelError, FeelLimitError
from verdict_analytics.feel.interpreter.dispatch import evaluate, rule
from verdict_analytics.feel.numbers import is_whole
from verdict_analytics.feel.properties import properties
from verdict_analytics.feel.runtime import (
    Runtime,
)
from verdict_analytics.feel.values import Value, Variables, as_list

_CONDITIONS = (s.Compare, s.Logic, s.Between, s.In, s.InstanceOf, s.Quantified)


@rule(s.Name)
def _name(node: s.Name, scope: Variables, runtime: Runtime) -> Value:
    return scope[node.name] if node.name in scope else builtins_of(runtime.dialect).get(node.name)


@rule(s.Path)
def _path(node: s.Path, scope: Variables, runtime: Runtime) -> Value:
    base = evaluate(node.base, scope, runtime)
    return base.get(node.key) if type(base) is dict else _member(base, node.key, runtime)


def _member(base: Value, key: str, runtime: Runtime) -> Value:
    if isinstance(base, list):
        runtime.iterate(len(base))
        return [properties(item).get(key) for item in base]
    return properties(base).get(key)


@rule(s.Filter)
def _filter(node: s.Filter, scope: Variables, runtime: Runtime) -> Value:
    return _select(evaluate(node.base, scope, runtime), node.selector, scope, runtime)[1]


def _select(base: Value, selector: s.Tree, scope: Variables, runtime: Runtime) -> tuple[bool, Value]:
    """Whether `base[selector]` is there, and its value."""
    if base is None:
        return True, None
    items = as_list(base)
    tried_outside = runtime.dialect.selector_is_tried_outside
    outcomes: list[Value] = []
    key: Value
    if not isinstance(selector, _CONDITIONS):  # only its value tells an index from a condition
        if tried_outside:
            key = _as_key(selector, scope, runtime)
        else:
            # In `rows[n]`, the scope's number outranks a field `n`.
            key = scope.get(selector.name) if isinstance(selector, s.Name) else None
            if not isinstance(key, Decimal | str):
                key = evaluate(selector, _item_scope(scope, items[0] if items else None), runtime)
            outcomes.append(key)
        if isinstance(key, Decimal):
            found = 1 <= key.copy_abs() <= len(items) and is_whole(key)
            if not found or (tried_outside and key < 0 and not isinstance(base, list)):
                return False, None
            return True, items[int(key) - (key > 0)]
        if isinstance(key, str) and isinstance(base, dict):
            return key in base, base.get(key)
    runtime.iterate(len(items))
    outcomes += [evaluate(selector, _item_scope(scope, item), runtime) for item in items[len(outcomes) :]]
    if tried_outside and outcomes and not any(outcome is None or type(outcome) is bool for outcome in outcomes):
        return False, None
    return True, [item for item, outcome in zip(items, outcomes, strict=False) if outcome is True]


def _as_key(selector: s.Tree, scope: Variables, runtime: Runtime) -> Decimal | str | None:
    """The selector's value without any item, if it could be an index or a key. Otherwise the attempt leaves no mark."""
    null_conditions, notes = runtime.null_conditions, len(runtime.diagnostics)
    try:
        if isinstance(key := evaluate(selector, scope, runtime), Decimal | str):
            return key
    except FeelLimitError:
        raise
    except FeelError:
        pass
    runtime.null_conditions = null_conditions
    del runtime.diagnostics[notes:]
    return None


def _item_scope(scope: Variables, item: Value) -> Variables:
    return {**scope, "item": item, **item} if isinstance(item, dict) else {**scope, "item": item}


def look_up(node: s.Tree, scope: Variables, runtime: Runtime) -> tuple[bool, Value]:
    """For `is defined`: whether a name, an entry or an item is there, even as null, and its value."""
    if isinstance(node, s.Name):
        return node.name in scope or node.name in builtins_of(runtime.dialect), _name(node, scope, runtime)
    if not isinstance(node, s.Path | s.Filter):
        return True, evaluate(node, scope, runtime)
    found, base = look_up(node.base, scope, runtime)
    if not found or base is None:
        return found, None
    if isinstance(node, s.Filter):
        return _select(base, node.selector, scope, runtime)
    return isinstance(base, list) or node.key in properties(base), _member(base, node.key, runtime)
