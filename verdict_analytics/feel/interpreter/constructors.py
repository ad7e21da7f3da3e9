"""Literals, ranges, lists and contexts."""

from decimal import Decimal

from verdict_analytics.feel import syntax as s
from verdict_analytics.feel.interpreter.dispatch import evaluate, rule
from verdict_analytics.feel.runtime import (
    Runtime,
)
from verdict_analytics.feel.values import Range, Value, Variables


@rule(s.Literal)
def _literal(node: s.Literal, scope: Variables, runtime: Runtime) -> Value:
    return node.value


@rule(s.Interval)
def _interval(node: s.Interval, scope: Variables, runtime: Runtime) -> Value:
    start, end = evaluate(node.start, scope, runtime), evaluate(node.end, scope, runtime)
    interval = Range(start, end, node.start_included, node.end_included)
    return interval if type(start) is type(end) is Decimal else runtime.admit(interval)


@rule(s.Comparator)
def _comparator(node: s.Comparator, scope: Variables, runtime: Runtime) -> Value:
    return runtime.admit(Range.compared(node.operator, evaluate(node.operand, scope, runtime)))


@rule(s.ListOf)
def _list(node: s.ListOf, scope: Variables, runtime: Runtime) -> Value:
    return runtime.admit([evaluate(item, scope, runtime) for item in node.items])


@rule(s.ContextOf)
def _context(node: s.ContextOf, scope: Variables, runtime: Runtime) -> Value:
    inner = dict(scope)
    entries: dict[str, Value] = {}
    for key, value in zip(node.keys, node.values, strict=True):
        if key in entries and not runtime.dialect.repeated_key_keeps_last:
            return None
        entries[key] = inner[key] = evaluate(value, inner, runtime)
    return runtime.admit(entries)
