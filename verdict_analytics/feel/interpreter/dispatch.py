"""Evaluating a node by the rule for its kind."""

from collections.abc import Callable
from typing import Any, TypeVar

from verdict_analytics.feel import syntax as s
from verdict_analytics.feel.runtime import (
    MAX_STEPS,
    Runtime,
    recursed_too_deeply,
    too_many_steps,
)
from verdict_analytics.feel.values import Value, Variables

_Rule = TypeVar("_Rule", bound=Callable[[Any, Variables, Runtime], Value])
_RULES: dict[type, Callable[[Any, Variables, Runtime], Value]] = {}


def rule(kind: type[s.Tree]) -> Callable[[_Rule], _Rule]:
    """Declare the function that evaluates one kind of node."""

    def register(function: _Rule) -> _Rule:
        _RULES[kind] = function
        return function

    return register


def evaluate(node: s.Tree, scope: Variables, runtime: Runtime) -> Value:
    """The expression's value. The scope holds FEEL values, and is neither changed nor checked."""
    runtime.steps += 1
    if runtime.steps > MAX_STEPS:
        raise too_many_steps()
    try:
        return _RULES[type(node)](node, scope, runtime)
    except RecursionError:
        raise recursed_too_deeply() from None
