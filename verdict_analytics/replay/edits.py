"""Candidates made from a model by replacing a cell, or a number in several cells."""

import math
import re
from collections.abc import Iterator, Mapping
from decimal import Decimal
from functools import partial
from numbers import Real

from verdict_analytics.engine.program import Program
from verdict_analytics.errors import VerdictAnalyticsError, warn
from verdict_analytics.lint import added_findings, faults_at_load
from verdict_analytics.model import elements as el
from verdict_analytics.model.edit import Cell, cells, find_cell, find_cells, replace, replace_all
from verdict_analytics.model.walk import owners
from verdict_analytics.records.decision_names import resolve_decision

# A string or a comment, which is passed over; or a number, with a minus that cannot be a subtraction.
_NUMBER = re.compile(
    r'"(?:[^"\\]|\\.)*"|//.*|/\*[\s\S]*?\*/|[^\W\d]\w*'
    r"|(?P<lead>(?:^|\.\.|[<>=(\[,*/+])\s*(?=-))?(?P<number>(?(lead)-)(?:\d+(?:\.\d+)?|(?<!\.)\.\d+))|\.\.",
)
_BARE_NUMBER = re.compile(r"-?\d*\.?\d+")


def with_text(
    program: Program, decision: str, text: object, rule: str | int | None, column: str | int | None, entry: str
) -> Program:
    """Text replaces the whole cell. A number replaces the cell's number, so that `> 0.45` stays a comparison."""
    cell = find_cell(program.model, decision, rule, column, entry)
    if isinstance(text, Decimal | Real):
        numbers = set(_numbers(cell.text))
        if len(numbers) > 1 and not isinstance(text, bool):
            raise VerdictAnalyticsError(
                f"The cell {cell.text!r} has {len(numbers)} different numbers. Give the cell's whole new text."
            )
        if numbers or isinstance(text, bool):
            return Knob(program, decision, rule, column, entry, None).set_to(text)
        text = format(_decimal(text), "f")
    return _checked(program, replace(program.model, cell, str(text)))


def doubts(old: Program, new: Program, cell: Cell, text: object) -> Iterator[str]:
    """What an edit of one cell may have done by mistake. An overlap is left to show as failing traces, as at load."""
    if isinstance(text, str) and (remark := lost_comparison(cell, cell.text, text)):
        yield f"{remark} To move its number alone, pass a number instead of text."
    for finding in added_findings(new, old) if faults_at_load(new) else ():  # the quick check spares the full one
        if finding.severity == "error" and finding.code != "overlap":
            yield f"The edit adds the lint error `{finding.code}`. {finding.message}"


def lost_comparison(cell: Cell, was: str, text: str) -> str:
    """A sentence if a comparison or a range has become a bare number, which tests for equality. Else it is empty."""
    if cell.role == "when" and _BARE_NUMBER.fullmatch(text.strip()) and was.lstrip().startswith(tuple("<>[(]")):
        return f"The cell now matches exactly {text.strip()} and nothing else. It was `{was}`."
    return ""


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
        decision, column, entry = _place_named(program.model, decision, column, entry)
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

    def warn_of_other_side(self) -> None:
        """Where another rule has the cell's number in the same column, as the other side of a boundary."""
        first, numbers = self._cells[0], set(_numbers(self._cells[0].text))
        if self._literal is None and first.role == "when" and len(numbers) == 1:
            column = (c for c in cells(first.owner) if (c.path, c.role, c.index) == (first.path, "when", first.index))
            if any(cell.rule != first.rule and numbers.intersection(_numbers(cell.text)) for cell in column):
                number = numbers.pop()
                warn(
                    f"Another rule has {number} in the same column and stays as it is, which may leave a gap or an "
                    f"overlap. To move both, pass literal={number} (--literal) and no rule."
                )

    def set_to(self, value: object) -> Program:
        return set_together(self._program, {self: value})

    def replacements(self, value: object) -> Iterator[tuple[Cell, Decimal | None, str]]:
        """Each cell, the number in it that is replaced (None for its whole text), and what replaces that."""
        for cell in self._cells:
            if self._literal is None and isinstance(value, str | bool):
                yield cell, None, value if isinstance(value, str) else str(value).lower()
                continue
            numbers, written = set(_numbers(cell.text)), format(_decimal(value), "f")
            if self._literal is None and len(numbers) != 1:
                raise VerdictAnalyticsError(
                    f"The cell {cell.text!r} has {len(numbers)} different numbers. Say which to move with `literal`, "
                    "or give each value as the cell's whole text."
                )
            yield cell, numbers.pop() if self._literal is None else self._literal, written


def _place_named(
    model: el.Model, decision: str, column: str | int | None, entry: str
) -> tuple[str, str | int | None, str]:
    """A field of a result, as in `offer.status`, stands for the context entry or the output column that gives it."""
    known = {owner.id: owner for owner in owners(model)}
    owner_id, path = resolve_decision(decision, {key: owner.name for key, owner in known.items()})
    if path and isinstance(known[owner_id].logic, el.DecisionTable):
        return owner_id, ".".join(path) if column is None else column, entry
    return owner_id, column, entry or "/".join(path)


def set_together(program: Program, values: Mapping[Knob, object]) -> Program:
    """The program with each of its knobs at a value. All move at once, so none moves a number that another wrote."""
    planned: dict[Cell, dict[Decimal | None, str]] = {}
    for knob, value in values.items():
        for cell, old, new in knob.replacements(value):
            if (others := planned.setdefault(cell, {})) and (old is None or old in others or None in others):
                raise VerdictAnalyticsError(
                    f"Two knobs move the same thing in the cell {cell.text!r} of {cell.owner.title}. Drop one, or "
                    "narrow them with `rule`, `column` or `literal`."
                )
            others[old] = new
    texts = {
        cell: new_of[None] if None in new_of else _NUMBER.sub(partial(_swapped, new_of), cell.text)
        for cell, new_of in planned.items()
    }
    changed = {cell: text for cell, text in texts.items() if text != cell.text}
    return _checked(program, replace_all(program.model, changed))


def _swapped(new_of: Mapping[Decimal | None, str], match: re.Match[str]) -> str:
    """A number that keeps its value keeps its spelling too, so that the model keeps its hash."""
    if not match["number"] or (old := Decimal(match["number"])) not in new_of or Decimal(new_of[old]) == old:
        return match[0]
    return (match["lead"] or "") + new_of[old]


def _numbers(text: str) -> Iterator[Decimal]:
    return (Decimal(match["number"]) for match in _NUMBER.finditer(text) if match["number"])


def _decimal(value: object) -> Decimal:
    """A float is cut to 15 digits, so that 0.1 + 0.2 from a range of steps is 0.3."""
    if isinstance(value, Decimal | Real) and not isinstance(value, bool) and math.isfinite(value):
        return Decimal(value) if isinstance(value, Decimal | int) else Decimal(f"{float(value):.15g}")
    if isinstance(value, str) and _BARE_NUMBER.fullmatch(value.strip()):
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
