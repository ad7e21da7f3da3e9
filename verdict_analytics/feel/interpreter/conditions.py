"""A table's cells, `in`, `between`, `and`, `or`, `instance of` and `if`."""

from verdict_analytics.feel import operators
from verdict_analytics.feel import syntax as s
from verdict_analytics.feel.dialects import Dialect
from verdict_analytics.feel.interpreter.dispatch import evaluate, rule
from verdict_analytics.feel.interpreter.formulas import count_comparison
from verdict_analytics.feel.runtime import (
    Runtime,
)
from verdict_analytics.feel.type_checks import instance_of
from verdict_analytics.feel.values import Value, Variables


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
    count_comparison(value, runtime)
    count_comparison(result, runtime)
    return operators.satisfies(value, result, runtime.dialect)


def _is_input(node: s.Tree) -> bool:
    return type(node) is s.Name and node.name == s.INPUT


@rule(s.In)
def _in(node: s.In, scope: Variables, runtime: Runtime) -> Value:
    value = evaluate(node.value, scope, runtime)
    if node.binds_input:
        return operators.any_true(_test(test, value, scope, runtime) for test in node.tests)
    return operators.any_true(_contained(value, evaluate(test, scope, runtime), runtime) for test in node.tests)


def _contained(value: Value, test: Value, runtime: Runtime) -> bool | None:
    count_comparison(value, runtime)
    count_comparison(test, runtime)
    return operators.contained(value, test, runtime.dialect)


@rule(s.Between)
def _between(node: s.Between, scope: Variables, runtime: Runtime) -> Value:
    value, low, high = (evaluate(part, scope, runtime) for part in (node.value, node.low, node.high))
    count_comparison(value, runtime)
    return operators.between(value, low, high, runtime.dialect)


@rule(s.Logic)
def _logic(node: s.Logic, scope: Variables, runtime: Runtime) -> Value:
    combine = operators.all_true if node.operator == "and" else operators.any_true
    return combine(evaluate(operand, scope, runtime) for operand in node.operands)


@rule(s.InstanceOf)
def _instance_of(node: s.InstanceOf, scope: Variables, runtime: Runtime) -> Value:
    return instance_of(runtime.admit(evaluate(node.value, scope, runtime)), node.type, runtime)


@rule(s.If)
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
