"""The exact evaluator: one small function for each kind of node."""

from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from typing import Any

from verdict_analytics.feel import operators
from verdict_analytics.feel import syntax as s
from verdict_analytics.feel.builtins import BUILTINS
from verdict_analytics.feel.errors import HostFunctionError
from verdict_analytics.feel.numbers import digits, is_whole
from verdict_analytics.feel.properties import conforms, instance_of, properties
from verdict_analytics.feel.runtime import CHARACTERS_PER_ITEM, MAX_STEPS, Runtime, recursed_too_deeply, too_many_steps
from verdict_analytics.feel.temporal import Date, date_from_ordinal
from verdict_analytics.feel.values import Callee, Function, Range, Value, Variables, kind

_INPUT = s.Name(s.INPUT)
_CONDITIONS = (s.Compare, s.Logic, s.Between, s.In, s.InstanceOf, s.Quantified)


def evaluate(node: s.Tree, scope: Variables, runtime: Runtime) -> Value:
    """The expression's value. The scope holds FEEL values, and is neither changed nor checked."""
    runtime.steps += 1
    if runtime.steps > MAX_STEPS:
        raise too_many_steps()
    try:
        return _RULES[type(node)](node, scope, runtime)
    except RecursionError:
        raise recursed_too_deeply() from None


def matches(cell: s.Cell, value: Value, scope: Variables, runtime: Runtime) -> bool:
    """Whether a table's input entry accepts a value. A negated cell needs every alternative to be false."""
    if not cell.alternatives:
        return not cell.negated
    unknown = False
    for alternative in cell.alternatives:
        outcome = _test(alternative, value, scope, runtime)
        if outcome:
            return not cell.negated
        unknown |= outcome is None
    return cell.negated and not unknown


def _test(node: s.Tree, value: Value, scope: Variables, runtime: Runtime) -> bool | None:
    # Most cells are one of these three, which need no scope.
    if type(node) is s.Literal:
        return operators.equal(value, node.value)
    if type(node) is s.Interval and type(node.start) is s.Literal and type(node.end) is s.Literal:
        return operators.within(value, node.start.value, node.end.value, node.start_included, node.end_included)
    is_ordering = type(node) is s.Compare and node.operator in s.ORDERINGS
    if is_ordering and type(node) is s.Compare and type(node.right) is s.Literal and node.left == _INPUT:
        return operators.compare(node.operator, value, node.right.value)
    result = evaluate(node, {**scope, s.INPUT: value}, runtime)
    if type(result) is bool:
        return result
    return None if is_ordering or isinstance(node, s.In | s.Between) else _satisfies(value, result, runtime)


def _satisfies(value: Value, test: Value, runtime: Runtime) -> bool | None:
    _count_comparison(value, runtime)
    _count_comparison(test, runtime)
    return operators.satisfies(value, test)


def _count_comparison(value: Value, runtime: Runtime) -> None:
    if type(value) is list or type(value) is dict or (type(value) is str and len(value) > 100 * CHARACTERS_PER_ITEM):
        runtime.weigh(value)


# Names and selection


def _literal(node: s.Literal, scope: Variables, runtime: Runtime) -> Value:
    return node.value


def _name(node: s.Name, scope: Variables, runtime: Runtime) -> Value:
    return scope[node.name] if node.name in scope else BUILTINS.get(node.name)


def _path(node: s.Path, scope: Variables, runtime: Runtime) -> Value:
    base = evaluate(node.base, scope, runtime)
    if isinstance(base, list):
        runtime.iterate(len(base))
        return [properties(item).get(node.key) for item in base]
    return (base if type(base) is dict else properties(base)).get(node.key)


def _filter(node: s.Filter, scope: Variables, runtime: Runtime) -> Value:
    base = evaluate(node.base, scope, runtime)
    if base is None:
        return None
    items: list[Value] = base if isinstance(base, list) else [base]
    outcomes: list[Value] = []
    if not isinstance(node.selector, _CONDITIONS):
        # Only its value tells an index from a condition. In `rows[n]`, the scope's number outranks a field `n`.
        selector = scope.get(node.selector.name) if isinstance(node.selector, s.Name) else None
        if not isinstance(selector, Decimal | str):
            selector = evaluate(node.selector, _item_scope(scope, items[0] if items else None), runtime)
        if isinstance(selector, Decimal):
            return items[int(selector) - (selector > 0)] if _is_position(selector, items) else None
        if isinstance(selector, str) and isinstance(base, dict):
            return base.get(selector)
        outcomes.append(selector)
    runtime.iterate(len(items))
    outcomes += [evaluate(node.selector, _item_scope(scope, item), runtime) for item in items[len(outcomes) :]]
    return [item for item, outcome in zip(items, outcomes, strict=False) if outcome is True]


def _is_position(number: Decimal, items: list[Value]) -> bool:
    return 1 <= number.copy_abs() <= len(items) and is_whole(number)


def _item_scope(scope: Variables, item: Value) -> Variables:
    return {**scope, "item": item, **item} if isinstance(item, dict) else {**scope, "item": item}


# Operators


def _negate(node: s.Negate, scope: Variables, runtime: Runtime) -> Value:
    return operators.negate(evaluate(node.operand, scope, runtime))


def _arithmetic(node: s.Arithmetic, scope: Variables, runtime: Runtime) -> Value:
    left, right = evaluate(node.left, scope, runtime), evaluate(node.right, scope, runtime)
    if type(left) is str and type(right) is str:
        runtime.string(len(left) + len(right))
    elif node.operator in ("**", "%") or type(left) is not type(right):
        runtime.work(operators.cost(node.operator, left, right))
    return operators.arithmetic(node.operator, left, right)


def _compare(node: s.Compare, scope: Variables, runtime: Runtime) -> Value:
    left, right = evaluate(node.left, scope, runtime), evaluate(node.right, scope, runtime)
    if type(left) is type(right) and type(left) is not Decimal:
        _count_comparison(left, runtime)
        _count_comparison(right, runtime)
    return operators.compare(node.operator, left, right)


def _logic(node: s.Logic, scope: Variables, runtime: Runtime) -> Value:
    combine = operators.all_true if node.operator == "and" else operators.any_true
    return combine(evaluate(operand, scope, runtime) for operand in node.operands)


def _between(node: s.Between, scope: Variables, runtime: Runtime) -> Value:
    value, low, high = (evaluate(part, scope, runtime) for part in (node.value, node.low, node.high))
    _count_comparison(value, runtime)
    return operators.within(value, low, high, True, True)


def _in(node: s.In, scope: Variables, runtime: Runtime) -> Value:
    value = evaluate(node.value, scope, runtime)
    if node.binds_input:
        return operators.any_true(_test(test, value, scope, runtime) for test in node.tests)
    return operators.any_true(_satisfies(value, evaluate(test, scope, runtime), runtime) for test in node.tests)


def _instance_of(node: s.InstanceOf, scope: Variables, runtime: Runtime) -> Value:
    return instance_of(runtime.admit(evaluate(node.value, scope, runtime)), node.type, runtime.types)


def _if(node: s.If, scope: Variables, runtime: Runtime) -> Value:
    # Verdict's truthiness is Python's: null, false, zero and empty strings, lists and contexts are false.
    return evaluate(node.then if evaluate(node.condition, scope, runtime) else node.otherwise, scope, runtime)


# Constructors


def _interval(node: s.Interval, scope: Variables, runtime: Runtime) -> Value:
    start, end = evaluate(node.start, scope, runtime), evaluate(node.end, scope, runtime)
    interval = Range(start, end, node.start_included, node.end_included)
    return interval if type(start) is type(end) is Decimal else runtime.admit(interval)


def _comparator(node: s.Comparator, scope: Variables, runtime: Runtime) -> Value:
    return runtime.admit(Range.compared(node.operator, evaluate(node.operand, scope, runtime)))


def _list(node: s.ListOf, scope: Variables, runtime: Runtime) -> Value:
    return runtime.admit([evaluate(item, scope, runtime) for item in node.items])


def _context(node: s.ContextOf, scope: Variables, runtime: Runtime) -> Value:
    inner = dict(scope)
    entries: dict[str, Value] = {}
    for key, value in zip(node.keys, node.values, strict=True):
        if key in entries:
            return None
        entries[key] = inner[key] = evaluate(value, inner, runtime)
    return runtime.admit(entries)


# Loops


class _NotIterable(Exception):
    """Makes the whole loop null."""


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


def _quantified(node: s.Quantified, scope: Variables, runtime: Runtime) -> Value:
    combine = operators.all_true if node.quantifier == "every" else operators.any_true
    try:
        return combine(evaluate(node.body, inner, runtime) for inner in _bindings(node.iterations, scope, runtime))
    except _NotIterable:
        return None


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
    if isinstance(domain, Range) and operators.compare("<=", domain.start, domain.end):
        return _steps(domain, runtime)
    if isinstance(domain, Range):
        raise _NotIterable
    elements = domain if isinstance(domain, list) else [domain]  # null too, as in Verdict
    runtime.iterate(len(elements))
    return iter(elements)


def _steps(span: Range, runtime: Runtime) -> Iterator[Value]:
    """Whole numbers or days, upwards or downwards."""
    make: Callable[[int], Value]
    match span.start, span.end:
        case Decimal() as start, Decimal() as end if is_whole(start) and is_whole(end):
            runtime.work(digits(start) + digits(end))
            first, last, make = int(start), int(end), Decimal
        case Date() as start_day, Date() as end_day:
            first, last, make = start_day.ordinal, end_day.ordinal, date_from_ordinal
        case _:
            raise _NotIterable
    runtime.iterate(abs(last - first) + 1)
    step = 1 if first <= last else -1
    return map(make, range(first + step * (not span.start_included), last + step * span.end_included, step))


# Functions


def _lambda(node: s.Lambda, scope: Variables, runtime: Runtime) -> Value:
    def body(arguments: dict[str, Value], runtime: Runtime) -> Value:
        if node.external:
            runtime.note("An external (Java or PMML) function was called; Verdict does not run those, and gives null.")
            return None
        for name, type_ in zip(node.parameters, node.types, strict=False):
            if conforms(runtime.admit(arguments[name]), type_, runtime.types) is False:
                return None
        return evaluate(node.body, {**scope, **arguments}, runtime)

    return Function(node.parameters, body)


def _call(node: s.Call, scope: Variables, runtime: Runtime) -> Value:
    function = evaluate(node.function, scope, runtime)
    if not isinstance(function, Callee):
        _report_uncallable(node.function, function, scope, runtime)
        return None
    if function is BUILTINS["is defined"] and len(node.arguments) == 1:
        return _is_defined(node.arguments[0], scope, runtime)
    arguments = [evaluate(argument, scope, runtime) for argument in node.arguments]
    if not node.names:
        return function.call(arguments, runtime)
    named = dict(zip(node.names, arguments, strict=True))
    return function.call_named(named, runtime) if len(named) == len(arguments) else None


def _report_uncallable(node: s.Tree, value: Value, scope: Variables, runtime: Runtime) -> None:
    if path := s.dotted(node):
        if path[0] not in scope:
            raise HostFunctionError(".".join(path))
        runtime.note(f"{'.'.join(path)!r} was called, but its value is of type {kind(value)}, so the call is null.")


def _is_defined(node: s.Tree, scope: Variables, runtime: Runtime) -> bool:
    """Unlike a function, this tells a null that is there from a name or an entry that is not."""
    if isinstance(node, s.Name):
        return node.name in scope or node.name in BUILTINS
    if isinstance(node, s.Path):
        base = evaluate(node.base, scope, runtime)
        if base is None:
            return _is_defined(node.base, scope, runtime)
        return isinstance(base, list) or node.key in properties(base)
    if evaluate(node, scope, runtime) is not None or not isinstance(node, s.Filter):
        return True
    base, selector = evaluate(node.base, scope, runtime), evaluate(node.selector, scope, runtime)
    if isinstance(base, dict) and isinstance(selector, str):
        return selector in base
    return isinstance(base, list) and isinstance(selector, Decimal) and _is_position(selector, base)


_RULES: dict[type, Callable[[Any, Variables, Runtime], Value]] = {
    s.Literal: _literal,
    s.Name: _name,
    s.Path: _path,
    s.Filter: _filter,
    s.Negate: _negate,
    s.Arithmetic: _arithmetic,
    s.Compare: _compare,
    s.Logic: _logic,
    s.Between: _between,
    s.In: _in,
    s.InstanceOf: _instance_of,
    s.If: _if,
    s.Interval: _interval,
    s.Comparator: _comparator,
    s.ListOf: _list,
    s.ContextOf: _context,
    s.For: _for,
    s.Quantified: _quantified,
    s.Lambda: _lambda,
    s.Call: _call,
}
