"""Arithmetic and comparison. Within a formula, Verdict's numbers stay binary, which saves writing their digits."""

from decimal import Decimal
from operator import eq, ge, gt, le, lt, ne
from typing import Any

from verdict_analytics.feel import arithmetic, operators
from verdict_analytics.feel import syntax as s
from verdict_analytics.feel.interpreter.dispatch import evaluate, rule
from verdict_analytics.feel.numbers import Binary, as_binary, as_decimal
from verdict_analytics.feel.runtime import (
    CHARACTERS_PER_ITEM,
    Runtime,
)
from verdict_analytics.feel.values import Value, Variables

_COMPARISONS = {"<": lt, "<=": le, ">": gt, ">=": ge, "=": eq, "!=": ne}
_NUMBERS = (Decimal, Binary)


@rule(s.Negate)
def _negate(node: s.Negate, scope: Variables, runtime: Runtime) -> Value:
    return arithmetic.negate(evaluate(node.operand, scope, runtime))


@rule(s.Arithmetic)
def _arithmetic(node: s.Arithmetic, scope: Variables, runtime: Runtime) -> Value:
    return _settled(_formula(node, scope, runtime))


def _formula(node: s.Arithmetic, scope: Variables, runtime: Runtime) -> Any:
    """The operation's value, where a number may still be a `Binary`."""
    left, right = operand(node.left, scope, runtime), operand(node.right, scope, runtime)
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


def operand(node: s.Tree, scope: Variables, runtime: Runtime) -> Any:
    """As `evaluate`, but the result of arithmetic may still be a `Binary`."""
    if type(node) is not s.Arithmetic:
        return evaluate(node, scope, runtime)
    runtime.steps += 1
    return _formula(node, scope, runtime)


def _settled(value: Any) -> Value:
    return as_decimal(value) if type(value) is Binary else value


@rule(s.Compare)
def _compare(node: s.Compare, scope: Variables, runtime: Runtime) -> Value:
    left, right = operand(node.left, scope, runtime), operand(node.right, scope, runtime)
    if type(left) is Binary or type(right) is Binary:
        if type(left) in _NUMBERS and type(right) in _NUMBERS:
            return bool(_COMPARISONS[node.operator](as_binary(left), as_binary(right)))
        left, right = _settled(left), _settled(right)
    elif type(left) is type(right) and type(left) is not Decimal:
        count_comparison(left, runtime)
        count_comparison(right, runtime)
    return operators.compare(node.operator, left, right, runtime.dialect)


def count_comparison(value: Value, runtime: Runtime) -> None:
    """Count the work of comparing a value, where it is large enough to matter."""
    if type(value) is list or type(value) is dict or (type(value) is str and len(value) > 100 * CHARACTERS_PER_ITEM):
        runtime.weigh(value)
