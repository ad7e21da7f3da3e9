"""Functions that search and rearrange lists. Positions count from 1, or from -1 at the end."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from decimal import Decimal
from functools import cmp_to_key
from typing import TypeVar

from verdict_analytics.feel.builtins.registry import BUILTINS, builtin
from verdict_analytics.feel.operators import identity
from verdict_analytics.feel.runtime import Runtime
from verdict_analytics.feel.values import Callee, Value

_CALL_COST = 12  # of a function given as an argument, in list items
_S = TypeVar("_S", str, list[Value])


def _index(items: Sequence[object], position: Decimal) -> int | None:
    """A position's fraction is dropped."""
    if not 1 <= position.copy_abs() < len(items) + 1:
        return None
    return int(position) - 1 if position > 0 else len(items) + int(position)


def part(items: _S, position: Decimal, length: Decimal | None) -> _S | None:
    """A stretch that lies wholly inside a list or a string."""
    start = _index(items, position)
    if start is None or length is None:
        return None if start is None else items[start:]
    return items[start : start + int(length)] if 0 <= length < len(items) - start + 1 else None


@builtin("sublist", "list: list", "start position: number", "length?: number", runtime=True)
def sublist(runtime: Runtime, items: list[Value], position: Decimal, length: Decimal | None = None) -> Value:
    return runtime.admit(part(items, position, length))


@builtin("list contains", "list: list", "element: any", runtime=True)
def list_contains(runtime: Runtime, items: list[Value], element: Value) -> bool:
    return bool(index_of(runtime, items, element))


@builtin("index of", "list: list", "match: any", runtime=True)
def index_of(runtime: Runtime, items: list[Value], match: Value) -> list[Value]:
    wanted = identity(runtime.admit(match))
    return [Decimal(at) for at, item in enumerate(runtime.admit(items), 1) if identity(item) == wanted]


@builtin("append", "list: list", "*item: any", runtime=True)
def append(runtime: Runtime, items: list[Value], *more: Value) -> Value:
    return runtime.admit([*items, *more])


@builtin("append", "list: list", "items: list", runtime=True)
def append_named(runtime: Runtime, items: list[Value], more: list[Value]) -> Value:
    """Verdict's name for the rest of the arguments, which it takes as a list of them."""
    return append(runtime, items, *more)


@builtin("concatenate", "*list: list", runtime=True)
def concatenate(runtime: Runtime, *lists: list[Value]) -> list[Value]:
    size = 0
    for items in lists:
        size = runtime.weigh(items, beside=size)
    return [item for items in lists for item in items]


@builtin("insert before", "list: list", "position: number", "newItem: any", runtime=True)
def insert_before(runtime: Runtime, items: list[Value], position: Decimal, new: Value) -> Value:
    at = _index(items, position)
    return None if at is None else runtime.admit([*items[:at], new, *items[at:]])


@builtin("remove", "list: list", "position: number", runtime=True)
def remove(runtime: Runtime, items: list[Value], position: Decimal) -> Value:
    at = _index(items, position)
    return None if at is None else runtime.admit(items[:at] + items[at + 1 :])


@builtin("list replace", "list: list", "position: number", "newItem: any", runtime=True)
def replace_at(runtime: Runtime, items: list[Value], position: Decimal, new: Value) -> Value:
    at = _index(items, position)
    return None if at is None else runtime.admit([*items[:at], new, *items[at + 1 :]])


@builtin("list replace", "list: list", "match: function", "newItem: any", runtime=True)
def replace_matching(runtime: Runtime, items: list[Value], match: Callee, new: Value) -> Value:
    runtime.work(_CALL_COST * len(items))
    outcomes = [match.call([item, new], runtime) for item in items]
    if not match.takes(2) or not all(isinstance(outcome, bool) for outcome in outcomes):
        return None
    return runtime.admit([new if outcome else item for item, outcome in zip(items, outcomes, strict=True)])


@builtin("reverse", "list: list", runtime=True)
def reverse(runtime: Runtime, items: list[Value]) -> Value:
    return runtime.admit(items[::-1])


@builtin("distinct values", "list: list", runtime=True)
def distinct_values(runtime: Runtime, items: list[Value]) -> list[Value]:
    first: dict[Hashable, Value] = {}
    for item in runtime.admit(items):
        first.setdefault(identity(item), item)
    return list(first.values())


@builtin("duplicate values", "list: list", runtime=True)
def duplicate_values(runtime: Runtime, items: list[Value]) -> Value:
    counts = Counter(map(identity, runtime.admit(items)))
    return [item for item in distinct_values(runtime, items) if counts[identity(item)] > 1]


@builtin("union", "*list: list", runtime=True)
def union(runtime: Runtime, *lists: list[Value]) -> Value:
    return distinct_values(runtime, concatenate(runtime, *lists))


@builtin("concatenate", "lists: list", runtime=True)
def concatenate_named(runtime: Runtime, lists: list[Value]) -> Value:
    """Verdict's name for the arguments, which it takes as a list of them."""
    return BUILTINS["concatenate"].call(lists, runtime)


@builtin("union", "lists: list", runtime=True)
def union_named(runtime: Runtime, lists: list[Value]) -> Value:
    return BUILTINS["union"].call(lists, runtime)


@builtin("flatten", "list: list", runtime=True)
def flatten(runtime: Runtime, items: list[Value]) -> Value:
    return list(_leaves(runtime.admit(items)))


def _leaves(items: list[Value]) -> Iterator[Value]:
    for item in items:
        yield from _leaves(item) if isinstance(item, list) else (item,)


@builtin("sort", "list: list", "precedes|predicates: function", runtime=True)
def sort(runtime: Runtime, items: list[Value], precedes: Callee) -> Value:
    """Stable. Python's sort only ever asks whether one item is less than another."""

    def before(left: Value, right: Value) -> int:
        runtime.work(_CALL_COST)
        return -1 if precedes.call([left, right], runtime) is True else 0

    return sorted(items, key=cmp_to_key(before)) if precedes.takes(2) else None
