"""An evaluation that also notes where each compared value lies among the thresholds that it is compared with.

Two inputs with the same notes have no threshold between them, unless a computed value goes past one and comes back. So
a search needs to look closely only between inputs whose notes differ.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Hashable, Iterable, Iterator
from contextlib import suppress
from decimal import Decimal
from typing import NamedTuple

from verdict_analytics.engine.evaluation import Evaluation
from verdict_analytics.engine.program import Program
from verdict_analytics.engine.recording import NodeWriter
from verdict_analytics.feel import interpreter, operators, syntax
from verdict_analytics.feel.errors import FeelError
from verdict_analytics.feel.temporal import Temporal
from verdict_analytics.feel.values import Value, Variables
from verdict_analytics.model import elements as el

_BINDS_NAMES = (syntax.For, syntax.Quantified, syntax.Lambda, syntax.Filter)
_COMPARES = (syntax.Compare, syntax.Between, syntax.In)
_HOLDS_LIMITS = (syntax.Cell, syntax.Interval, syntax.Comparator, syntax.ListOf, syntax.Logic, *_COMPARES)


class _ColumnLimits(NamedTuple):
    """What the cells of one column compare it with."""

    numbers: list[Decimal]  # in order, since a large table can have thousands
    others: list[syntax.Tree]


def _column_limits(cells: Iterable[syntax.Cell]) -> _ColumnLimits:
    numbers, others = set[Decimal](), set[syntax.Tree]()
    for limit in (limit for cell in cells for limit in _limits_in(cell)):
        if isinstance(limit, syntax.Literal) and isinstance(limit.value, Decimal):
            numbers.add(limit.value)
        else:
            others.add(limit)
    return _ColumnLimits(sorted(numbers), list(others))


class WatchedEvaluation(Evaluation):
    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self.positions: list[Hashable] = []
        self.lost: set[syntax.Tree] = set()  # operations that made null out of values, as a division by zero does
        self.rules_tried = 0
        self._latest: dict[str, Value] = {}
        self._limits: dict[int, tuple[object, list[_ColumnLimits]]] = {}  # by the id of a table, which is kept

    def feel(self, text: str, scope: Variables) -> Value:
        value = self._latest[text] = super().feel(text, scope)
        if tree := self.program.parsed.expression(text):
            self._watch(tree, scope)
            if value is None:
                self._find_loss(tree, scope)
        return value

    def expression(self, logic: el.Expression | None, scope: Variables, node: NodeWriter) -> Value:
        try:
            return super().expression(logic, scope, node)
        finally:
            if isinstance(logic, el.DecisionTable):
                self.rules_tried += len(logic.rules)
                for column, limits in zip(logic.inputs, self._limits_of(logic), strict=True):
                    value = self._latest.get(column.expression)
                    if isinstance(value, Decimal):
                        self.positions += bisect_left(limits.numbers, value), bisect_right(limits.numbers, value)
                    self.note(value, [self._value(each, scope) for each in limits.others])

    def note(self, value: Value, limits: list[Value]) -> None:
        """Note which of the limits the value is below, and which it is above."""
        if isinstance(value, Decimal | Temporal):
            dialect = self.program.dialect
            self.positions += [operators.compare(sign, value, limit, dialect) for limit in limits for sign in "<>"]
        else:
            self.positions.append(len(value) if isinstance(value, list) else tuple(value == each for each in limits))

    def _limits_of(self, table: el.DecisionTable) -> list[_ColumnLimits]:
        if id(table) not in self._limits:
            columns = ({rule.when[index] for rule in table.rules} for index in range(len(table.inputs)))
            limits = [_column_limits(map(self.program.parsed.cell, texts)) for texts in columns]
            self._limits[id(table)] = table, limits
        return self._limits[id(table)][1]

    def _value(self, tree: syntax.Tree, scope: Variables) -> Value:
        with suppress(FeelError):
            return interpreter.evaluate(tree, scope, self.runtime)
        return None

    def _watch(self, tree: syntax.Tree, scope: Variables) -> None:
        if isinstance(tree, _COMPARES):
            subject, *tests = syntax.children(tree)
            operands = [subject, *(limit for test in tests for limit in _limits_in(test))]
            value, *limits = values = [self._value(operand, scope) for operand in operands]
            self.note(value, limits)
            for operand, each in zip(operands, values, strict=True):
                if each is None:
                    self._find_loss(operand, scope)
        for part, own_scope in self._parts_run(tree, scope):
            self._watch(part, own_scope)

    def _parts_run(self, tree: syntax.Tree, scope: Variables) -> Iterator[tuple[syntax.Tree, Variables]]:
        """The parts that count towards the tree's value, each with its scope. The inside of a loop is not watched."""
        if isinstance(tree, syntax.If):
            yield tree.condition, scope
            taken = interpreter.takes_then(tree, self._value(tree.condition, scope), self.program.dialect)
            yield tree.then if taken else tree.otherwise, scope
        elif isinstance(tree, syntax.Logic):
            for operand in tree.operands:
                yield operand, scope
                if self._value(operand, scope) is (tree.operator == "or"):
                    break
        elif isinstance(tree, syntax.ContextOf):
            for key, entry in zip(tree.keys, tree.values, strict=True):
                yield entry, scope
                scope = {**scope, key: self._value(entry, scope)}
        elif not isinstance(tree, _BINDS_NAMES):
            yield from ((child, scope) for child in syntax.children(tree))

    def _find_loss(self, tree: syntax.Tree, scope: Variables) -> None:
        """Where a null came from. One that the model spells out, passes on, or makes of an empty list is no loss."""
        parts = [(part, own, self._value(part, own)) for part, own in self._parts_run(tree, scope)]
        for part, own_scope, value in parts:
            if value is None:
                self._find_loss(part, own_scope)
        is_builtin = isinstance(tree, syntax.Call) and scope.keys().isdisjoint(syntax.free_names(tree.function))
        if (is_builtin or isinstance(tree, syntax.Arithmetic)) and all(
            value not in (None, []) for _, _, value in parts
        ):
            self.lost.add(tree)


def _limits_in(test: syntax.Tree) -> Iterator[syntax.Tree]:
    """The expressions that a test compares its subject with."""
    if isinstance(test, _HOLDS_LIMITS):
        for child in syntax.children(test):
            yield from _limits_in(child)
    elif syntax.INPUT not in syntax.free_names(test):
        yield test
