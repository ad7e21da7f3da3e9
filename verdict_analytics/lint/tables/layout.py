"""Turns a decision table into axes and boxes."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from verdict_analytics.engine.sources import Parsed
from verdict_analytics.feel import syntax
from verdict_analytics.feel.convert import to_wire
from verdict_analytics.feel.values import Value, kind, spell
from verdict_analytics.lint.constants import Constants, NotConstant
from verdict_analytics.lint.declared import TEMPORAL_TYPES, Declared
from verdict_analytics.lint.tables.axis import KINDS, Axis, can_be_placed, survives_json
from verdict_analytics.lint.tables.boxes import Box, RuleBoxes
from verdict_analytics.model import elements as el

MAX_RULES = 10_000
MAX_CONSTANTS = 20_000  # different ones in a column


class TooLarge(Exception):
    """Carries the limit that a table passes, in words."""


class Dimension:
    """One value that a table tests. Columns that have the same expression share a dimension."""

    def __init__(self, constants: Constants, cells: Sequence[syntax.Cell], declared: Declared, allowed: syntax.Cell):
        self._constants = constants
        self._outcomes: dict[tuple[syntax.Tree, bool], int] = {}
        self._bounds: dict[syntax.Tree, list[Value]] = {}  # only of the tests that can be analysed
        self.type = declared.type
        for test in dict.fromkeys(test for cell in (*cells, allowed) for test in cell.alternatives):
            try:
                bounds = constants.bounds(test)
            except NotConstant:
                continue
            if all(map(can_be_placed, bounds)):
                self._bounds[test] = bounds
        all_bounds = [bound for bounds in self._bounds.values() for bound in bounds]
        if len(set(all_bounds)) > MAX_CONSTANTS:
            raise TooLarge(f"a column has more than {MAX_CONSTANTS:,} constants")
        used = [name for name in KINDS if any(kind(bound) == name for bound in all_bounds)]
        if self.type in TEMPORAL_TYPES and used == ["string"]:
            self.type = ""  # JSON carries a date as text, and this table compares it as text.
        declared_kind = "number" if self.type == "integer" else self.type
        if declared_kind and declared_kind not in KINDS:
            self._bounds = {test: bounds for test, bounds in self._bounds.items() if not bounds}
        kinds = [declared_kind] if declared_kind in KINDS else used or ["string"]
        self.tested_instead = [] if set(kinds).intersection(used) or declared_kind not in KINDS else used
        self.has_samples = not declared_kind or declared_kind in KINDS
        self.axis = Axis(kinds, all_bounds if self.has_samples else (), whole_numbers=self.type == "integer")
        declared_segments = (self.segments(allowed) or 0) & self.axis.non_null if allowed.alternatives else 0
        self.has_declared_values = bool(declared_segments)
        self.domain = declared_segments or self.axis.non_null

    def segments(self, cell: syntax.Cell) -> int | None:
        """The segments that a cell matches, or None if it is not a constant test."""
        everything = self.axis.non_null | self.axis.null
        if not cell.alternatives:
            return 0 if cell.negated else everything
        found = everything if cell.negated else 0
        for test in cell.alternatives:
            if (segments := self._test_segments(test, cell.negated)) is None:
                return None
            found = found & segments if cell.negated else found | segments
        return found

    def undeclared_bounds(self, cell: syntax.Cell) -> Iterator[Value]:
        """The values in those tests of a cell that no declared value passes."""
        for test in cell.alternatives if self.has_declared_values else ():
            if (segments := self._test_segments(test, False)) is not None and not segments & self.domain:
                yield from self._bounds[test]

    def _test_segments(self, test: syntax.Tree, negated: bool) -> int | None:
        if (found := self._outcomes.get((test, negated))) is None and (bounds := self._bounds.get(test)) is not None:
            cell = syntax.Cell((test,), negated)
            found = self.axis.where(lambda value: self._constants.matches(cell, value), bounds)
            self._outcomes[test, negated] = found
        return found


@dataclass(frozen=True, slots=True)
class Example:
    values: dict[str, Any]
    caveat: str  # a sentence to append to the message, or ""


class Layout:
    """A cell that cannot be analysed is taken to match everything, so its rule's box may be too large."""

    def __init__(
        self, parsed: Parsed, constants: Constants, table: el.DecisionTable, declared: Sequence[Declared]
    ) -> None:
        if len(table.rules) > MAX_RULES:
            raise TooLarge(f"the table has more than {MAX_RULES:,} rules")
        self._columns = table.inputs
        groups: dict[Hashable, list[int]] = {}
        for index, column in enumerate(table.inputs):
            groups.setdefault(parsed.expression(column.expression) or index, []).append(index)
        self.columns_of = list(groups.values())  # for each dimension
        self.dimensions: list[Dimension] = []
        self.skipped_cells: list[tuple[int, int]] = []  # rule and column, counted from 0
        by_dimension = []
        for expression, columns in groups.items():
            cells = {text: parsed.cell(text) for text in {rule.when[n] for rule in table.rules for n in columns}}
            allowed = parsed.cell(next((declared[n].values for n in columns if declared[n].values), ""))
            if isinstance(expression, syntax.Literal):
                allowed = syntax.Cell((expression,))
            typed = next((declared[n] for n in columns if declared[n].type), Declared())
            dimension = Dimension(constants, [cells[text] for text in sorted(cells)], typed, allowed)
            self.dimensions.append(dimension)
            segments = {text: dimension.segments(cell) for text, cell in cells.items()}
            by_dimension.append(list(self._matched(table, columns, dimension, segments)))
        self.domain: Box = tuple(dimension.domain for dimension in self.dimensions)
        boxes = [tuple(matched[n] for matched in by_dimension) for n in range(len(table.rules))]
        self.rules = RuleBoxes(boxes, [len(dimension.axis.segments) for dimension in self.dimensions])
        self.exact_rules = (1 << len(boxes)) - 1 - sum(1 << rule for rule in {rule for rule, _ in self.skipped_cells})

    def example(self, box: Box) -> Example:
        values: dict[str, Any] = {}
        caveat = ""
        for dimension, columns, segments in zip(self.dimensions, self.columns_of, box, strict=True):
            value = dimension.axis.example(segments)
            if isinstance(value, Decimal) and not survives_json(value):
                caveat = f" Only a computed value is exactly {spell(value)}: in a JSON request it is slightly off."
            if dimension.has_samples or value is None:
                values |= {self._columns[n].key: to_wire(value) for n in columns}
        return Example(values, caveat)

    def describe(self, box: Box) -> str:
        """A box as conditions on its columns, leaving out those that can have any value."""
        conditions = [
            f"{self._columns[columns[0]].key} is {dimension.axis.describe(segments, dimension.domain)}"
            for dimension, columns, segments in zip(self.dimensions, self.columns_of, box, strict=True)
            if segments != dimension.domain
        ]
        return f"when {' and '.join(conditions)}" if conditions else "for every input"

    def _matched(
        self, table: el.DecisionTable, columns: list[int], dimension: Dimension, segments: dict[str, int | None]
    ) -> Iterator[int]:
        """For each rule, the segments of one dimension that all of its cells match."""
        for number, rule in enumerate(table.rules):
            matched = dimension.domain | dimension.axis.null
            for column in columns:
                if (found := segments[rule.when[column]]) is None:
                    self.skipped_cells.append((number, column))
                else:
                    matched &= found
            yield matched
