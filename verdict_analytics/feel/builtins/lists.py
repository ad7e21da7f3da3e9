"""Functions that search and rearrange lists. Positions count from 1, or from -1 at the end."""

from collections.abc import Hashable, Iterator, Sequence
from decimal import Decimal
from functools import cmp_to_key
from typing import TypeVar

from verdict_analytics.feel.builtins.registry import builtin
from verdict_analytics.feel.dialects import DMN, VERDICT
from verdict_analytics.feel.operators import bucket, equal
from verdict_analytics.feel.runtime import Runtime
from verdict_analytics.feel.values import Callee, Value, as_list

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


@builtin("sublist", "list: list", "start position: position", "length?: position", runtime=True)
def sublist(runtime: Runtime, items: list[Value], position: Decimal, length: Decimal | None = None) -> Value:
    return runtime.admit(part(items, position, length))


@builtin("list contains", "list: list", "element: any", runtime=True)
def list_contains(runtime: Runtime, items: list[Value], element: Value) -> bool:
    return bool(index_of(runtime, items, element))


@builtin("index of", "list: list", "match: any", runtime=True)
def index_of(runtime: Runtime, items: list[Value], match: Value) -> list[Value]:
    runtime.admit(match)
    return [Decimal(at) for at, item in enumerate(runtime.admit(items), 1) if equal(item, match, runtime.dialect)]


@builtin("append", "list: list", "*item: any", runtime=True, only=DMN)
def append(runtime: Runtime, items: list[Value], *more: Value) -> Value:
    return runtime.admit([*items, *more])


@builtin("append", "list: list", "...items: any", runtime=True, only=VERDICT)
def append_gathered(runtime: Runtime, items: list[Value], *given: Value) -> Value:
    return append(runtime, items, *(given[0] if given and isinstance(given[0], list) else given))


@builtin("concatenate", "*list: list", runtime=True, only=DMN)
def concatenate(runtime: Runtime, *lists: list[Value]) -> list[Value]:
    size = 0
    for items in lists:
        size = runtime.weigh(items, beside=size)
    return [item for items in lists for item in items]


@builtin("insert before", "list: list", "position: position", "newItem: any", runtime=True)
def insert_before(runtime: Runtime, items: list[Value], position: Decimal, new: Value) -> Value:
    at = _index(items, position)
    return None if at is None else runtime.admit([*items[:at], new, *items[at:]])


@builtin("remove", "list: list", "position: position", runtime=True)
def remove(runtime: Runtime, items: list[Value], position: Decimal) -> Value:
    at = _index(items, position)
    return None if at is None else runtime.admit(items[:at] + items[at + 1 :])


@builtin("list replace", "list: list", "position: position", "newItem: any", runtime=True)
def replace_at(runtime: Runtime, items: list[Value], position: Decimal, new: Value) -> Value:
    at = _index(items, position)
    return None if at is None else runtime.admit([*items[:at], new, *items[at + 1 :]])


@builtin("list replace", "list: list", "match: function", "newItem: any", runtime=True, only=VERDICT)
def replace_where_true(runtime: Runtime, items: list[Value], match: Callee, new: Value) -> Value:
    runtime.work(_CALL_COST * len(items))
    if items and not match.takes(2):
        return None
    return runtime.admit([new if match.call([item, new], runtime) is True else item for item in items])


@builtin("list replace", "list: list", "match: function", "newItem: any", runtime=True, only=DMN)
def replace_matching(runtime: Runtime, items: list[Value], match: Callee, new: Value) -> Value:
    runtime.work(_CALL_COST * len(items))
    outcomes = [match.call([item, new], runtime) for item in items]
    if not match.takes(2) or not all(isinstance(outcome, bool) for outcome in outcomes):
        return None
    return runtime.admit([new if outcome else item for item, outcome in zip(items, outcomes, strict=True)])


@builtin("reverse", "list: list", runtime=True)
def reverse(runtime: Runtime, items: list[Value]) -> Value:
    return runtime.admit(items[::-1])


def _groups(runtime: Runtime, items: list[Value]) -> list[list[Value]]:
    """The items, each with the earliest one that it equals."""
    groups: list[list[Value]] = []
    buckets: dict[Hashable, list[list[Value]]] = {}
    for item in runtime.admit(items):
        candidates = buckets.setdefault(bucket(item, runtime.dialect), [])
        runtime.work(len(candidates))
        group = next((group for group in candidates if equal(group[0], item, runtime.dialect)), None)
        if group is None:
            groups.append(group := [])
            candidates.append(group)
        group.append(item)
    return groups


@builtin("distinct values", "list: list", runtime=True)
def distinct_values(runtime: Runtime, items: list[Value]) -> list[Value]:
    return [group[0] for group in _groups(runtime, items)]


@builtin("duplicate values", "list: list", runtime=True)
def duplicate_values(runtime: Runtime, items: list[Value]) -> Value:
    return [group[0] for group in _groups(runtime, items) if len(group) > 1]


@builtin("union", "*list: list", runtime=True, only=DMN)
def union(runtime: Runtime, *lists: list[Value]) -> Value:
    return distinct_values(runtime, concatenate(runtime, *lists))


@builtin("concatenate", "...lists: any", runtime=True, only=VERDICT)
def concatenate_gathered(runtime: Runtime, given: Value = None) -> list[Value] | None:
    lists = given if isinstance(given, list) else []
    if None in lists:
        return None
    return concatenate(runtime, *map(as_list, lists))


@builtin("union", "...lists: any", runtime=True, only=VERDICT)
def union_gathered(runtime: Runtime, given: Value = None) -> Value:
    items = concatenate_gathered(runtime, given)
    return None if items is None else distinct_values(runtime, items)


@builtin("flatten", "list: list", runtime=True)
def flatten(runtime: Runtime, items: list[Value]) -> Value:
    return list(_leaves(runtime.admit(items)))


def _leaves(items: list[Value]) -> Iterator[Value]:
    for item in items:
        yield from _leaves(item) if isinstance(item, list) else (item,)


@builtin("sort", "list: list", "precedes: function", runtime=True)
def sort(runtime: Runtime, items: list[Value], precedes: Callee) -> Value:
    """Stable. Python's sort only ever asks whether one item is less than another."""

    def before(left: Value, right: Value) -> int:
        runtime.work(_CALL_COST)
        return -1 if precedes.call([left, right], runtime) is True else 0

    return sorted(items, key=cmp_to_key(before)) if precedes.takes(2) else None
