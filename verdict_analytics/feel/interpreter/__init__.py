"""The exact evaluator: one small function for each kind of node. Importing a module declares its rules."""

from verdict_analytics.feel.interpreter import calls, constructors, formulas, loops, selection  # noqa: F401
from verdict_analytics.feel.interpreter.conditions import matches, takes_then
from verdict_analytics.feel.interpreter.dispatch import evaluate

__all__ = ["evaluate", "matches", "takes_then"]
