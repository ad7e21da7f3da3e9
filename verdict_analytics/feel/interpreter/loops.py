"""`for`, `some` and `every`."""

from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal

from verdict_analytics.feel import operators
from verdict_analytics.feel import syntax as s
from verdict_analytics.feel.interpreter.dispatch import evaluate, rule
from verdict_analytics.feel.numbers import digits, is_whole
from verdict_analytics.feel.runtime import (
    Runtime,
)
from verdict_analytics.feel.temporal import Date, date_from_ordinal
from verdict_analytics.feel.values import Range, Value, Variables, as_list


class _NotIterable(Exception):
    """Makes the whole loop null."""


@rule(s.For)
def _for(node: s.For, scope: Variables, runtime: Runtime) -> Value:
    results: list[Value] = []
    size = 0
    try:
        for inner in _bindings(node.iterations, scope, runtime):
            if node.reads_partial:
                runtime.work(len(results) // 20)  # a copy is quick
                inner["partial"] = results.copy()
            results.append(result := evaluate(node.body, inner, runtime))
            if type(result) is not Decimal:
                size = runtime.weigh(result, beside=size)
    except _NotIterable:
        return None
    return results


@rule(s.Quantified)
def _quantified(node: s.Quantified, scope: Variables, runtime: Runtime) -> Value:
    combine = operators.all_true if node.quantifier == "every" else operators.any_true
    first, rest = node.iterations[0], node.iterations[1:]
    body = s.Quantified(node.quantifier, rest, node.body) if rest else node.body
    try:
        elements = _domain(first, scope, runtime)
    except _NotIterable:
        return None
    return combine(evaluate(body, {**scope, first.name: element}, runtime) for element in elements)


def _bindings(iterations: Sequence[s.Iteration], scope: Variables, runtime: Runtime) -> Iterator[dict[str, Value]]:
    """A fresh scope for each combination, so that a function made in the loop keeps its own element."""
    first, rest = iterations[0], iterations[1:]
    for element in _domain(first, scope, runtime):
        inner = {**scope, first.name: element}
        if rest:
            yield from _bindings(rest, inner, runtime)
        else:
            yield inner


def _domain(iteration: s.Iteration, scope: Variables, runtime: Runtime) -> Iterator[Value]:
    domain = evaluate(iteration.domain, scope, runtime)
    if iteration.end is not None:
        return _steps(Range(domain, evaluate(iteration.end, scope, runtime), True, True), runtime)
    if isinstance(domain, Range) and runtime.dialect.iterates_ranges_and_dates:
        if not operators.compare("<=", domain.start, domain.end, runtime.dialect):
            raise _NotIterable
        return _steps(domain, runtime)
    elements = as_list(domain)
    runtime.iterate(len(elements))
    return iter(elements)


def _steps(span: Range, runtime: Runtime) -> Iterator[Value]:
    """Whole numbers or days, upwards or downwards."""
    make: Callable[[int], Value]
    match span.start, span.end:
        case Decimal() as start, Decimal() as end if is_whole(start) and is_whole(end):
            runtime.work(digits(start) + digits(end))
            first, last, make = int(start), int(end), Decimal
        case Date() as start_day, Date() as end_day if runtime.dialect.iterates_ranges_and_dates:
            first, last, make = start_day.ordinal, end_day.ordinal, date_from_ordinal
        case _:
            raise _NotIterable
    runtime.iterate(abs(last - first) + 1)
    step = 1 if first <= last else -1
    return map(make, range(first + step * (not span.start_included), last + step * span.end_included, step))
