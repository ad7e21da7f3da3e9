"""Functions that reduce a list to one value. Each takes a list, or its items as separate arguments."""

from collections import Counter
from collections.abc import Callable
from decimal import Decimal
from functools import partial

from verdict_analytics.feel.arithmetic import calculate
from verdict_analytics.feel.builtins.registry import builtin
from verdict_analytics.feel.dialects import DMN, VERDICT, Dialect
from verdict_analytics.feel.operators import all_true, any_true, order
from verdict_analytics.feel.runtime import Runtime
from verdict_analytics.feel.values import Value, as_list

_COST = 5  # per item: arithmetic takes longer than copying

_Reduction = Callable[[list[Value], Dialect], Value]


def _declare(name: str, reduce: _Reduction) -> None:
    @builtin(name, "list: list", runtime=True, only=DMN)
    def of_list(runtime: Runtime, items: list[Value]) -> Value:
        runtime.work(_COST * len(items))
        return reduce(items, runtime.dialect)

    if name != "count":
        builtin(name, "*list: any", runtime=True, only=DMN)(lambda runtime, *items: of_list(runtime, list(items)))

    @builtin(name, "...list: any", runtime=True, only=VERDICT)
    def of_gathered(runtime: Runtime, given: Value = None) -> Value:
        """Verdict cannot tell `f(x)` from `f(list: [x])`, so it opens a list of one list in both."""
        items = as_list(given)
        if len(items) == 1 and isinstance(items[0], list):
            return of_list(runtime, items[0])
        return None if items == [None] else of_list(runtime, items)


def _of_numbers(reduce: Callable[[list[Decimal], Dialect], Value], items: list[Value], dialect: Dialect) -> Value:
    found = [item for item in items if isinstance(item, Decimal)]
    return reduce(found, dialect) if len(found) == len(items) else None


def _of_booleans(reduce: Callable[[list[Value]], Value], items: list[Value], _: Dialect) -> Value:
    return reduce(items) if all(item is None or isinstance(item, bool) for item in items) else None


def _fold(operator: str, items: list[Decimal], dialect: Dialect) -> Decimal | None:
    result = items[0] if items else None
    for item in items[1:]:
        result = None if result is None else dialect.numbers.calculate(operator, result, item)
    return result


def _extreme(sign: int, items: list[Value], dialect: Dialect) -> Value:
    best = items[0] if items else None
    for item in items:
        if (found := order(item, best, dialect)) is None:
            return None
        if found == sign:
            best = item
    return best


def _mean(items: list[Decimal], dialect: Dialect) -> Value:
    return calculate("/", _fold("+", items, dialect), Decimal(len(items)), dialect)


def _median(items: list[Decimal], dialect: Dialect) -> Value:
    return _mean(sorted(items)[(len(items) - 1) // 2 : len(items) // 2 + 1], dialect)


def _stddev(items: list[Decimal], dialect: Dialect) -> Value:
    """Of a sample."""
    mean = _mean(items, dialect)
    squares = [calculate("*", gap, gap, dialect) for gap in (calculate("-", item, mean, dialect) for item in items)]
    variance = calculate("/", _of_numbers(partial(_fold, "+"), squares, dialect), Decimal(len(items) - 1), dialect)
    return dialect.numbers.function("sqrt", variance) if isinstance(variance, Decimal) else None


def _mode(items: list[Decimal], _: Dialect) -> Value:
    counts = Counter(items)
    most = max(counts.values(), default=0)
    return [item for item in sorted(counts) if counts[item] == most]


_declare("count", lambda items, _: Decimal(len(items)))
_declare("min", partial(_extreme, -1))
_declare("max", partial(_extreme, 1))
_declare("sum", partial(_of_numbers, partial(_fold, "+")))
_declare("product", partial(_of_numbers, partial(_fold, "*")))
_declare("mean", partial(_of_numbers, _mean))
_declare("median", partial(_of_numbers, _median))
_declare("stddev", partial(_of_numbers, _stddev))
_declare("mode", partial(_of_numbers, _mode))
_declare("all", partial(_of_booleans, all_true))
_declare("and", partial(_of_booleans, all_true))
_declare("any", partial(_of_booleans, any_true))
_declare("or", partial(_of_booleans, any_true))
