"""Candidates made from a model by replacing a cell, or a number in several cells."""

import math
import re
from collections.abc import Iterator
from decimal import Decimal
from numbers import Real

from verdict_analytics.engine.program import Program
from verdict_analytics.errors import VerdictAnalyticsError
from verdict_analytics.model import elements as el
from verdict_analytics.model.edit import Cell, cells, find_cell, find_cells, replace

# A string or a comment, which is passed over; or a number, with a minus that cannot be a subtraction.
_NUMBER = re.compile(
    r'"(?:[^"\\]|\\.)*"|//.*|/\*[\s\S]*?\*/|[^\W\d]\w*'
    r"|(?P<lead>(?:^|\.\.|[<>=(\[,*/+])\s*(?=-))?(?P<number>(?(lead)-)(?:\d+(?:\.\d+)?|(?<!\.)\.\d+))|\.\.",
)


def with_text(
    program: Program, decision: str, text: str, rule: str | int | None, column: str | int | None, entry: str
) -> Program:
    return _checked(program, replace(program.model, find_cell(program.model, decision, rule, column, entry), text))


class Knob:
    """One cell, or one number wherever it stands in some cells of a decision."""

    def __init__(
        self,
        program: Program,
        decision: str,
        rule: str | int | None,
        column: str | int | None,
        entry: str,
        literal: object,
    ) -> None:
        self._program, self._literal = program, None if literal is None else _decimal(literal)
        if self._literal is None:
            self._cells = [find_cell(program.model, decision, rule, column, entry)]
        else:
            found = find_cells(program.model, decision, rule, column, entry)
            self._cells = [cell for cell in found if self._literal in _numbers(cell.text)]
            if not self._cells:
                known = ", ".join(map(str, sorted({n for cell in found for n in _numbers(cell.text)})[:20])) or "none"
                raise VerdictAnalyticsError(f"The number {literal} is not in {decision!r}. Its numbers are: {known}.")

    def __str__(self) -> str:
        first = self._cells[0]
        if self._literal is not None:
            return f"{first.owner.title}: {self._literal}"
        place = [
            first.owner.title,
            "/".join(first.path),
            f"rule {first.rule.position}" if first.rule else "",
            first.column,
        ]
        return f"{', '.join(filter(None, place))}: {first.text}"

    def left_behind(self) -> Decimal | None:
        """The swept cell's number, where another rule has it in the same column, as the other side of a boundary."""
        first, numbers = self._cells[0], set(_numbers(self._cells[0].text))
        if self._literal is None and first.role == "when" and len(numbers) == 1:
            column = (c for c in cells(first.owner) if (c.path, c.role, c.index) == (first.path, "when", first.index))
            if any(cell.rule != first.rule and numbers.intersection(_numbers(cell.text)) for cell in column):
                return numbers.pop()
        return None

    def set_to(self, value: object) -> Program:
        model = self._program.model
        for cell in self._cells:
            model = replace(model, cell, self._text(cell, value))
        return _checked(self._program, model)

    def _text(self, cell: Cell, value: object) -> str:
        if self._literal is None and isinstance(value, str | bool):
            return value if isinstance(value, str) else str(value).lower()
        numbers, written = set(_numbers(cell.text)), format(_decimal(value), "f")
        if self._literal is None and len(numbers) != 1:
            raise VerdictAnalyticsError(
                f"The cell {cell.text!r} has {len(numbers)} different numbers. Say which to move with `literal`, or "
                "give each value as the cell's whole text."
            )
        old = numbers.pop() if self._literal is None else self._literal

        def swapped(match: re.Match[str]) -> str:
            return (match["lead"] or "") + written if match["number"] and Decimal(match["number"]) == old else match[0]

        return _NUMBER.sub(swapped, cell.text)


def _numbers(text: str) -> Iterator[Decimal]:
    return (Decimal(match["number"]) for match in _NUMBER.finditer(text) if match["number"])


def _decimal(value: object) -> Decimal:
    """A float is cut to 15 digits, so that 0.1 + 0.2 from a range of steps is 0.3."""
    if isinstance(value, Decimal | Real) and not isinstance(value, bool) and math.isfinite(value):
        return Decimal(value) if isinstance(value, Decimal | int) else Decimal(f"{float(value):.15g}")
    if isinstance(value, str) and re.fullmatch(r"-?\d*\.?\d+", value.strip()):
        return Decimal(value)
    raise VerdictAnalyticsError(f"{value!r} is not a number. Give numbers, or the whole text of one cell.")


def _checked(old: Program, model: el.Model) -> Program:
    program, known = Program(model, old.dialect), {fault.source.text for fault in old.parsed.unparsable}
    for fault in program.parsed.unparsable:
        if fault.source.text not in known:
            raise VerdictAnalyticsError(
                f"{fault.source.text!r} is not FEEL: {str(fault.error).rstrip('.')}. Correct it."
            )
    return program
