"""Recognises the expressions and tests whose result depends on no input, and evaluates them."""

from collections.abc import Iterator

from verdict_analytics.engine.program import Program
from verdict_analytics.feel import interpreter, syntax
from verdict_analytics.feel.builtins import builtins_of
from verdict_analytics.feel.dialects import VERDICT, Dialect
from verdict_analytics.feel.errors import FeelError
from verdict_analytics.feel.runtime import Runtime
from verdict_analytics.feel.values import Range, Value

INPUT = syntax.Name(syntax.INPUT)

_CLOCK_FUNCTIONS = ("now", "today")
_NOT_FOLDED = (syntax.Name, syntax.For, syntax.Quantified, syntax.Lambda)  # a loop can take long to run
_COMBINATIONS = (syntax.Compare, syntax.Logic, syntax.Between, syntax.In, syntax.If)


class NotConstant(Exception):
    """The expression reads a name, or cannot be evaluated."""


class Constants:
    def __init__(self, program: Program) -> None:
        redefined = {name for element in program.graph.by_id.values() for name in (element.name, element.binding)}
        self.functions = set(builtins_of(VERDICT)).difference(_CLOCK_FUNCTIONS, redefined)
        self._types = program.parsed.types

    def is_constant(self, tree: syntax.Tree) -> bool:
        if isinstance(tree, syntax.Literal):
            return True
        if isinstance(tree, syntax.Call):
            return called_name(tree) in self.functions and all(map(self.is_constant, tree.arguments))
        return not isinstance(tree, _NOT_FOLDED) and all(map(self.is_constant, syntax.children(tree)))

    def value(self, tree: syntax.Tree, dialect: Dialect = VERDICT) -> Value:
        """Raises NotConstant."""
        if isinstance(tree, syntax.Literal):
            return tree.value
        if not self.is_constant(tree):
            raise NotConstant
        try:
            return interpreter.evaluate(tree, {}, Runtime(0, self._types, dialect))
        except FeelError:
            raise NotConstant from None

    def bounds(self, test: syntax.Tree) -> list[Value]:
        """The values that a test compares its input with. Its result is the same for all inputs between two of them.

        Raises NotConstant for a test that does anything else with its input, or that reads another name.
        """
        if test == INPUT:
            return []
        if isinstance(test, syntax.If) and test.condition == INPUT:
            raise NotConstant  # Its result changes at zero and at the empty string, which it does not name.
        if isinstance(test, syntax.Call) and called_name(test) == "not":
            return [bound for argument in test.arguments for bound in self.bounds(argument)]
        if isinstance(test, _COMBINATIONS) and not self.is_constant(test):
            return [bound for child in syntax.children(test) for bound in self.bounds(child)]
        return list(_single_values(self.value(test)))

    def matches(self, cell: syntax.Cell, value: Value) -> bool:
        """Whether a cell that has `bounds` accepts a value."""
        return interpreter.matches(cell, value, {}, Runtime(0, self._types, VERDICT))


def called_name(call: syntax.Call) -> str:
    return ".".join(syntax.dotted(call.function) or ())


def _single_values(value: Value) -> Iterator[Value]:
    if isinstance(value, Range):
        value = [value.start, value.end]
    if isinstance(value, list):
        for item in value:
            yield from _single_values(item)
    elif value is not None:
        yield value
