"""Functions that reduce a list to one value. Each takes a list, or its items as separate arguments."""

from collections import Counter
from collections.abc import Callable
from decimal import Decimal
from functools import partial

from verdict_analytics.feel import numbers
from verdict_analytics.feel.builtins.registry import builtin
from verdict_analytics.feel.operators import all_true, any_true, arithmetic, order
from verdict_analytics.feel.runtime import Runtime
from verdict_analytics.feel.values import Value

_COST = 5  # per item: arithmetic takes longer than copying


def _declare(name: str, reduce: Callable[[list[Value]], Value]) -> None:
    @builtin(name, "list: list", runtime=True)
    def of_list(runtime: Runtime, items: list[Value]) -> Value:
        runtime.work(_COST * len(items))
        return reduce(items)

    builtin(name, "*list: any")(lambda *items: reduce(list(items)))


def _of_numbers(reduce: Callable[[list[Decimal]], Value], items: list[Value]) -> Value:
    found = [item for item in items if isinstance(item, Decimal)]
    return reduce(found) if len(found) == len(items) else None


def _of_booleans(reduce: Callable[[list[Value]], Value], items: list[Value]) -> Value:
    return reduce(items) if all(item is None or isinstance(item, bool) for item in items) else None


def _fold(operation: numbers.Operation, items: list[Decimal]) -> Decimal | None:
    result = items[0] if items else None
    for item in items[1:]:
        result = None if result is None else operation(result, item)
    return result


def _extreme(sign: int, items: list[Value]) -> Value:
    best = items[0] if items else None
    for item in items:
        if (found := order(item, best)) is None:
            return None
        if found == sign:
            best = item
    return best


def _mean(items: list[Decimal]) -> Value:
    return arithmetic("/", _fold(numbers.add, items), Decimal(len(items)))


def _median(items: list[Decimal]) -> Value:
    return _mean(sorted(items)[(len(items) - 1) // 2 : len(items) // 2 + 1])


def _stddev(items: list[Decimal]) -> Value:
    """Of a sample."""
    mean = _mean(items)
    squares = [arithmetic("*", gap, gap) for gap in (arithmetic("-", item, mean) for item in items)]
    variance = arithmetic("/", _of_numbers(partial(_fold, numbers.add), squares), Decimal(len(items) - 1))
    return numbers.DECIMAL128.sqrt(variance) if isinstance(variance, Decimal) else None


def _mode(items: list[Decimal]) -> Value:
    counts = Counter(items)
    most = max(counts.values(), default=0)
    return [item for item in sorted(counts) if counts[item] == most]


_declare("min", partial(_extreme, -1))
_declare("max", partial(_extreme, 1))
_declare("sum", partial(_of_numbers, partial(_fold, numbers.add)))
_declare("product", partial(_of_numbers, partial(_fold, numbers.multiply)))
_declare("mean", partial(_of_numbers, _mean))
_declare("median", partial(_of_numbers, _median))
_declare("stddev", partial(_of_numbers, _stddev))
_declare("mode", partial(_of_numbers, _mode))
_declare("all", partial(_of_booleans, all_true))
_declare("and", partial(_of_booleans, all_true))
_declare("any", partial(_of_booleans, any_true))
_declare("or", partial(_of_booleans, any_true))
builtin("count", "list: list")(lambda items: Decimal(len(items)))
