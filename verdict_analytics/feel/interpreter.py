"""The exact evaluator: one small function for each kind of node."""

from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from operator import eq, ge, gt, le, lt, ne
from typing import Any

from verdict_analytics.feel import arithmetic, operators
from verdict_analytics.feel import syntax as s
from verdict_analytics.feel.builtins import Builtin, builtins_of
from verdict_analytics.feel.dialects import DMN, Dialect
from verdict_analytics.feel.errors import FeelError, FeelLimitError, HostFunctionError
from verdict_analytics.feel.numbers import Binary, as_binary, as_decimal, digits, is_whole
from verdict_analytics.feel.properties import properties
from verdict_analytics.feel.runtime import (
    CHARACTERS_PER_ITEM,
    MAX_STEPS,
    Function,
    Runtime,
    recursed_too_deeply,
    too_many_steps,
)
from verdict_analytics.feel.temporal import Date, date_from_ordinal
from verdict_analytics.feel.type_checks import as_argument, instance_of
from verdict_analytics.feel.values import Callee, Range, Value, Variables, as_list, kind

_COMPARISONS = {"<": lt, "<=": le, ">": gt, ">=": ge, "=": eq, "!=": ne}
_NUMBERS = (Decimal, Binary)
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
        return operators.equal(value, node.value, runtime.dialect)
    if type(node) is s.Interval and type(node.start) is s.Literal and type(node.end) is s.Literal:
        start, end = node.start.value, node.end.value
        return operators.within(value, start, end, node.start_included, node.end_included, runtime.dialect)
    is_ordering = type(node) is s.Compare and node.operator in s.ORDERINGS
    if is_ordering and type(node) is s.Compare and type(node.right) is s.Literal and _is_input(node.left):
        return operators.compare(node.operator, value, node.right.value, runtime.dialect)
    result = evaluate(node, {**scope, s.INPUT: value}, runtime)
    if type(result) is bool:
        return result
    if is_ordering or isinstance(node, s.In | s.Between):
        return None
    _count_comparison(value, runtime)
    _count_comparison(result, runtime)
    return operators.satisfies(value, result, runtime.dialect)


def _is_input(node: s.Tree) -> bool:
    return type(node) is s.Name and node.name == s.INPUT


def _count_comparison(value: Value, runtime: Runtime) -> None:
    if type(value) is list or type(value) is dict or (type(value) is str and len(value) > 100 * CHARACTERS_PER_ITEM):
        runtime.weigh(value)


# Names and selection


def _literal(node: s.Literal, scope: Variables, runtime: Runtime) -> Value:
    return node.value


def _name(node: s.Name, scope: Variables, runtime: Runtime) -> Value:
    return scope[node.name] if node.name in scope else builtins_of(runtime.dialect).get(node.name)


def _path(node: s.Path, scope: Variables, runtime: Runtime) -> Value:
    base = evaluate(node.base, scope, runtime)
    return base.get(node.key) if type(base) is dict else _member(base, node.key, runtime)


def _member(base: Value, key: str, runtime: Runtime) -> Value:
    if isinstance(base, list):
        runtime.iterate(len(base))
        return [properties(item).get(key) for item in base]
    return properties(base).get(key)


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


# Operators


def _negate(node: s.Negate, scope: Variables, runtime: Runtime) -> Value:
    return arithmetic.negate(evaluate(node.operand, scope, runtime))


def _arithmetic(node: s.Arithmetic, scope: Variables, runtime: Runtime) -> Value:
    return _settled(_formula(node, scope, runtime))


def _formula(node: s.Arithmetic, scope: Variables, runtime: Runtime) -> Any:
    """The operation's value, where a number may still be a `Binary`."""
    left, right = _operand(node.left, scope, runtime), _operand(node.right, scope, runtime)
    if type(left) in _NUMBERS and type(right) in _NUMBERS:
        if node.operator in ("**", "%"):
            runtime.work(arithmetic.cost(node.operator, left, right := _settled(right)))
        return runtime.dialect.numbers.step(node.operator, left, right)
    left, right = _settled(left), _settled(right)
    if type(left) is str and type(right) is str:
        runtime.string(len(left) + len(right))
    else:
        runtime.work(arithmetic.cost(node.operator, left, right))
    return arithmetic.calculate(node.operator, left, right, runtime.dialect)


def _operand(node: s.Tree, scope: Variables, runtime: Runtime) -> Any:
    if type(node) is not s.Arithmetic:
        return evaluate(node, scope, runtime)
    runtime.steps += 1
    return _formula(node, scope, runtime)


def _settled(value: Any) -> Value:
    return as_decimal(value) if type(value) is Binary else value


def _compare(node: s.Compare, scope: Variables, runtime: Runtime) -> Value:
    left, right = _operand(node.left, scope, runtime), _operand(node.right, scope, runtime)
    if type(left) is Binary or type(right) is Binary:
        if type(left) in _NUMBERS and type(right) in _NUMBERS:
            return bool(_COMPARISONS[node.operator](as_binary(left), as_binary(right)))
        left, right = _settled(left), _settled(right)
    elif type(left) is type(right) and type(left) is not Decimal:
        _count_comparison(left, runtime)
        _count_comparison(right, runtime)
    return operators.compare(node.operator, left, right, runtime.dialect)


def _logic(node: s.Logic, scope: Variables, runtime: Runtime) -> Value:
    combine = operators.all_true if node.operator == "and" else operators.any_true
    return combine(evaluate(operand, scope, runtime) for operand in node.operands)


def _between(node: s.Between, scope: Variables, runtime: Runtime) -> Value:
    value, low, high = (evaluate(part, scope, runtime) for part in (node.value, node.low, node.high))
    _count_comparison(value, runtime)
    return operators.between(value, low, high, runtime.dialect)


def _in(node: s.In, scope: Variables, runtime: Runtime) -> Value:
    value = evaluate(node.value, scope, runtime)
    if node.binds_input:
        return operators.any_true(_test(test, value, scope, runtime) for test in node.tests)
    return operators.any_true(_contained(value, evaluate(test, scope, runtime), runtime) for test in node.tests)


def _contained(value: Value, test: Value, runtime: Runtime) -> bool | None:
    _count_comparison(value, runtime)
    _count_comparison(test, runtime)
    return operators.contained(value, test, runtime.dialect)


def _instance_of(node: s.InstanceOf, scope: Variables, runtime: Runtime) -> Value:
    return instance_of(runtime.admit(evaluate(node.value, scope, runtime)), node.type, runtime)


def _if(node: s.If, scope: Variables, runtime: Runtime) -> Value:
    condition = evaluate(node.condition, scope, runtime)
    taken = condition if type(condition) is bool else takes_then(node, condition, runtime.dialect)
    if taken and condition is None:
        runtime.took_then_on_null(node)
    return evaluate(node.then if taken else node.otherwise, scope, runtime)


def takes_then(node: s.If, condition: Value, dialect: Dialect) -> bool:
    """Whether an `if` takes its `then` branch for this value of its condition."""
    if not dialect.truthy_conditions:
        return condition is True
    if condition is None:
        # Verdict has two nulls. Its loops give Go's nil, which is false; all else gives a null object, which is true.
        return not isinstance(node.condition, s.Quantified | s.For)
    return bool(condition)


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
        if key in entries and not runtime.dialect.repeated_key_keeps_last:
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


# Functions


def _lambda(node: s.Lambda, scope: Variables, runtime: Runtime) -> Value:
    def body(arguments: dict[str, Value], runtime: Runtime) -> Value:
        if node.external:
            runtime.note("An external (Java or PMML) function was called; Verdict does not run those, and gives null.")
            return None
        for name, type_ in zip(node.parameters, node.types, strict=False):
            fits, arguments[name] = as_argument(runtime.admit(arguments[name]), type_, runtime)
            if not fits:
                return None
        return evaluate(node.body, {**scope, **arguments}, runtime)

    return Function(node.parameters, body, node.types)


def _call(node: s.Call, scope: Variables, runtime: Runtime) -> Value:
    function = evaluate(node.function, scope, runtime)
    if not isinstance(function, Callee):
        _report_uncallable(node.function, function, scope, runtime)
        return None
    if type(function) is Builtin and function.name == "is defined" and node.names in ((), ("value",)):
        return _look_up(node.arguments[0], scope, runtime)[0] if len(node.arguments) == 1 else None
    arguments = [evaluate(argument, scope, runtime) for argument in node.arguments]
    if not node.names:
        return function.call(arguments, runtime)
    named = dict(zip(node.names, arguments, strict=True))
    return (
        function.call_named(named, runtime)
        if len(named) == len(arguments) or runtime.dialect.repeated_key_keeps_last
        else None
    )


def _report_uncallable(node: s.Tree, value: Value, scope: Variables, runtime: Runtime) -> None:
    if not (path := s.dotted(node)):
        return
    name = ".".join(path)
    if path[0] in scope and value is None:
        runtime.note(f"{name!r} was called where no such function can be reached, so the call is null.")
    elif path[0] in scope:
        runtime.note(f"{name!r} was called, but its value is of type {kind(value)}, so the call is null.")
    elif name in builtins_of(DMN):
        runtime.note(f"Verdict lacks DMN's function {name!r}, so the call is null.")
    else:
        raise HostFunctionError(name)


def _look_up(node: s.Tree, scope: Variables, runtime: Runtime) -> tuple[bool, Value]:
    """For `is defined`: whether a name, an entry or an item is there, even as null, and its value."""
    if isinstance(node, s.Name):
        return node.name in scope or node.name in builtins_of(runtime.dialect), _name(node, scope, runtime)
    if not isinstance(node, s.Path | s.Filter):
        return True, evaluate(node, scope, runtime)
    found, base = _look_up(node.base, scope, runtime)
    if not found or base is None:
        return found, None
    if isinstance(node, s.Filter):
        return _select(base, node.selector, scope, runtime)
    return isinstance(base, list) or node.key in properties(base), _member(base, node.key, runtime)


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
