"""Functions that search and rearrange lists. Positions count from 1, or from -1 at the end."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from decimal import Decimal
from functools import cmp_to_key
from typing import TypeVar

from verdict_analytics.feel.builtins.registry import BUILTINS, builtin
from verdict_analytics.feel.operators import identity
from verdict_analytics.feel.request import Request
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


@builtin("sublist", "list: list", "start position: number", "length?: number", request=True)
def sublist(request: Request, items: list[Value], position: Decimal, length: Decimal | None = None) -> Value:
    return request.admit(part(items, position, length))


@builtin("list contains", "list: list", "element: any", request=True)
def list_contains(request: Request, items: list[Value], element: Value) -> bool:
    return bool(index_of(request, items, element))


@builtin("index of", "list: list", "match: any", request=True)
def index_of(request: Request, items: list[Value], match: Value) -> list[Value]:
    wanted = identity(request.admit(match))
    return [Decimal(at) for at, item in enumerate(request.admit(items), 1) if identity(item) == wanted]


@builtin("append", "list: list", "*item: any", request=True)
def append(request: Request, items: list[Value], *more: Value) -> Value:
    return request.admit([*items, *more])


@builtin("append", "list: list", "items: list", request=True)
def append_named(request: Request, items: list[Value], more: list[Value]) -> Value:
    """Verdict's name for the rest of the arguments, which it takes as a list of them."""
    return append(request, items, *more)


@builtin("concatenate", "*list: list", request=True)
def concatenate(request: Request, *lists: list[Value]) -> list[Value]:
    size = 0
    for items in lists:
        size = request.weigh(items, beside=size)
    return [item for items in lists for item in items]


@builtin("insert before", "list: list", "position: number", "newItem: any", request=True)
def insert_before(request: Request, items: list[Value], position: Decimal, new: Value) -> Value:
    at = _index(items, position)
    return None if at is None else request.admit([*items[:at], new, *items[at:]])


@builtin("remove", "list: list", "position: number", request=True)
def remove(request: Request, items: list[Value], position: Decimal) -> Value:
    at = _index(items, position)
    return None if at is None else request.admit(items[:at] + items[at + 1 :])


@builtin("list replace", "list: list", "position: number", "newItem: any", request=True)
def replace_at(request: Request, items: list[Value], position: Decimal, new: Value) -> Value:
    at = _index(items, position)
    return None if at is None else request.admit([*items[:at], new, *items[at + 1 :]])


@builtin("list replace", "list: list", "match: function", "newItem: any", request=True)
def replace_matching(request: Request, items: list[Value], match: Callee, new: Value) -> Value:
    request.work(_CALL_COST * len(items))
    outcomes = [match.call([item, new], request) for item in items]
    if not match.takes(2) or not all(isinstance(outcome, bool) for outcome in outcomes):
        return None
    return request.admit([new if outcome else item for item, outcome in zip(items, outcomes, strict=True)])


@builtin("reverse", "list: list", request=True)
def reverse(request: Request, items: list[Value]) -> Value:
    return request.admit(items[::-1])


@builtin("distinct values", "list: list", request=True)
def distinct_values(request: Request, items: list[Value]) -> list[Value]:
    first: dict[Hashable, Value] = {}
    for item in request.admit(items):
        first.setdefault(identity(item), item)
    return list(first.values())


@builtin("duplicate values", "list: list", request=True)
def duplicate_values(request: Request, items: list[Value]) -> Value:
    counts = Counter(map(identity, request.admit(items)))
    return [item for item in distinct_values(request, items) if counts[identity(item)] > 1]


@builtin("union", "*list: list", request=True)
def union(request: Request, *lists: list[Value]) -> Value:
    return distinct_values(request, concatenate(request, *lists))


@builtin("concatenate", "lists: list", request=True)
def concatenate_named(request: Request, lists: list[Value]) -> Value:
    """Verdict's name for the arguments, which it takes as a list of them."""
    return BUILTINS["concatenate"].call(lists, request)


@builtin("union", "lists: list", request=True)
def union_named(request: Request, lists: list[Value]) -> Value:
    return BUILTINS["union"].call(lists, request)


@builtin("flatten", "list: list", request=True)
def flatten(request: Request, items: list[Value]) -> Value:
    return list(_leaves(request.admit(items)))


def _leaves(items: list[Value]) -> Iterator[Value]:
    for item in items:
        yield from _leaves(item) if isinstance(item, list) else (item,)


@builtin("sort", "list: list", "precedes|predicates: function", request=True)
def sort(request: Request, items: list[Value], precedes: Callee) -> Value:
    """Stable. Python's sort only ever asks whether one item is less than another."""

    def before(left: Value, right: Value) -> int:
        request.work(_CALL_COST)
        return -1 if precedes.call([left, right], request) is True else 0

    return sorted(items, key=cmp_to_key(before)) if precedes.takes(2) else None
