"""The replay explorer's editor: the edits made so far, and what there is to say at each cell."""

import json
from collections.abc import Iterator, Mapping
from typing import Generic, NamedTuple, TypeVar

from markupsafe import Markup

from verdict_analytics.display.html import collected, render
from verdict_analytics.display.tables import sheet_of
from verdict_analytics.engine.program import Program
from verdict_analytics.errors import VerdictAnalyticsError
from verdict_analytics.lint import Finding
from verdict_analytics.loaded.model import program_of
from verdict_analytics.model import elements as el
from verdict_analytics.model.edit import Cell, find_cell
from verdict_analytics.model.walk import owners, walk
from verdict_analytics.replay.edits import lost_comparison, with_text
from verdict_analytics.replay.results.result import Replay, state_of

Result = TypeVar("Result", bound=Replay)

_MAX_RULES = 200
_UNDONE = 10  # edits that can be undone one by one: each holds a whole replay
_TONES = {"error": "bad", "warning": "warn", "note": "info"}


class Address(NamedTuple):
    decision: str
    entry: str
    rule: int | str | None  # a row number, "default", or None for an expression or a whole table
    column: int | None  # from 1, counting the cells of that row


class CellEditor(Generic[Result]):
    def __init__(self, result: Result) -> None:
        self._history: list[tuple[Result, dict[Address, str]]] = [(result, {})]
        self._refusals: dict[Address, str] = {}  # why the text that stands in a box was not applied
        self._remarks: list[tuple[Address, str, str]] = []  # with a tone and a text, as last drawn

    @property
    def result(self) -> Result:
        return self._history[-1][0]

    @property
    def originals(self) -> dict[Address, str]:
        """The first text of each cell that was edited."""
        return self._history[-1][1]

    @property
    def _program(self) -> Program:
        return program_of(self.result.model)

    def apply(self, where: Address, text: str) -> bool:
        """Replay with this text in the cell. Gives whether the cell changed."""
        self._refusals.pop(where, None)
        was = self._cell(where).text
        if text.strip() == was.strip():
            return False
        try:
            with collected():  # the replay's notes say the same
                edited = self.result.edit(where.decision, text, rule=where.rule, column=where.column, entry=where.entry)
        except VerdictAnalyticsError as error:
            self._refusals[where] = f"{text!r} was not applied. {error}"
            raise VerdictAnalyticsError(self._refusals[where]) from None
        self._history.append((edited, {where: was} | self.originals))
        del self._history[1:-_UNDONE]
        return True

    def undo(self) -> None:
        del self._history[max(1, len(self._history) - 1) :]

    def drop_refusals(self, typed: Mapping[str, str]) -> bool:
        """Forget the refusals of boxes that no longer hold typed text. Gives whether there were any."""
        dropped = self._refusals.keys() - map(_address, typed)
        for where in dropped:
            del self._refusals[where]
        return bool(dropped)

    def unapplied(self, typed: Mapping[str, str]) -> list[str]:
        """A sentence for each box whose text is not in the model."""
        found = dict(self._refusals)
        for where, text in ((_address(action), text) for action, text in typed.items()):
            if text.strip() == self._cell(where).text.strip():
                continue
            try:
                with_text(self._program, where.decision, text, where.rule, where.column, where.entry)
            except VerdictAnalyticsError as error:
                found[where] = self._refusals[where] = f"{text!r} was not applied. {error}"
            else:
                found[where] = f"{text!r} is typed but not applied. Press Enter in its box, or Escape to drop it."
        return [f"{self._place(where)}: {text}" for where, text in found.items()]

    def html(self, owner_id: str | None) -> Markup:
        self._remarks = list(self._all_remarks())
        logic = next((owner.logic for owner in owners(self._program.model) if owner.id == owner_id), None)
        pieces: list[tuple[str, object, str]] = []
        for path, node in walk(logic):
            if isinstance(node, el.DecisionTable):
                pieces.append(("/".join(path), sheet_of(node), ""))
            elif isinstance(node, el.LiteralExpression):
                pieces.append(("/".join(path), None, node.text))
        return render("editor", "editor", owner_id, pieces, self, _MAX_RULES)

    def remarks_at(self, decision: str, entry: str, rule: int | str | None) -> list[tuple[str, str]]:
        return [(tone, text) for where, tone, text in self._remarks if where[:3] == (decision, entry, rule)]

    def is_faulty(self, cell: tuple[object, ...]) -> bool:
        return any(where == cell and tone == "bad" for where, tone, _ in self._remarks)

    def _all_remarks(self) -> Iterator[tuple[Address, str, str]]:
        for where, text in self._refusals.items():
            yield where, "bad", text
        for finding in state_of(self.result).added_findings:
            yield self._address_of(finding), _TONES[finding.severity], f"`{finding.code}` {finding.text}"
        for where, was in self.originals.items():
            cell = self._cell(where)
            if remark := lost_comparison(cell, was, cell.text):
                yield where, "warn", remark

    def _address_of(self, finding: Finding) -> Address:
        place = finding.place
        rule = place.rule.position if place.rule else "default" if place.role == "default_value" else None
        column = place.index + 1 if place.role in ("when", "then", "default_value") else None
        if place.rule and place.role == "then":
            column = len(place.rule.when) + place.index + 1
        return Address(place.decision_id or "", "/".join(place.path), rule, column)

    def _cell(self, where: Address) -> Cell:
        return find_cell(self._program.model, where.decision, where.rule, where.column, where.entry)

    def _place(self, where: Address) -> str:
        cell = self._cell(where)
        return ", ".join(filter(None, (cell.owner.title, where.entry, f"rule {where.rule}" if where.rule else "")))


def _address(action: str) -> Address:
    return Address(*json.loads(action)[1:])
