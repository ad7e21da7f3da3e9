"""What both readers share: Verdict's defaults for whatever a document leaves out or misspells."""

import hashlib
from collections.abc import Iterable, Sequence
from pathlib import PurePath
from typing import TypeVar

from verdict_analytics.errors import VerdictAnalyticsError
from verdict_analytics.model.elements import (
    AgentBinding,
    AgentPolicy,
    Expression,
    InputColumn,
    OutputColumn,
    Place,
    Problem,
    Relation,
    Rule,
    Unknown,
)

MAX_NESTING = 64  # levels of elements, or of objects and arrays
TOO_DEEP = f"nested more than {MAX_NESTING} levels deep. Move the inner logic to a decision or BKM of its own."
BOM = b"\xef\xbb\xbf"

_AGGREGATORS = {"SUM": "C+", "MIN": "C<", "MAX": "C>", "COUNT": "C#"}
_POLICIES = {
    **{short: short for short in ("U", "A", "P", "F", "R", "O", "C", *_AGGREGATORS.values())},
    **{long: long[0] for long in ("UNIQUE", "ANY", "PRIORITY", "FIRST", "RULE ORDER", "OUTPUT ORDER", "COLLECT")},
    **_AGGREGATORS,
    **{f"COLLECT {word}": short for word, short in _AGGREGATORS.items()},
    "": "U",
}
_SIMPLE_LEVELS = ("s-feel", "S-FEEL", "level2", "2")
_FULL_LEVELS = ("", "feel", "FEEL", "level3", "3")

T = TypeVar("T")


class ModelError(VerdictAnalyticsError):
    """A document that cannot be read as a model."""

    def __init__(self, filename: str, line: int | None, reason: str) -> None:
        super().__init__(filename, line, reason)
        self.filename, self.line, self.reason = filename, line, reason

    def __str__(self) -> str:
        return f"{self.filename}{f', line {self.line}' if self.line else ''}: {self.reason}"


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def first(*texts: str) -> str:
    """The first text that is not blank."""
    return next((text for text in texts if text.strip()), "")


def input_column(number: int, label: str, expression: str, type_ref: str, values: str, at: Place) -> InputColumn:
    expression = expression.strip()
    return InputColumn(label, expression, type_ref, values.strip(), label or expression or f"input_{number}", at)


def output_column(
    number: int, label: str, name: str, type_ref: str, values: str, default: str, at: Place
) -> OutputColumn:
    return OutputColumn(label, name, type_ref, values.strip(), default.strip(), name or label or f"output_{number}", at)


def function_language(kind: str) -> str:
    return {"JAVA": "Java", "PMML": "PMML"}.get(kind.strip().upper(), "FEEL")


def _fit(cells: Sequence[T], width: int, filler: T) -> tuple[T, ...]:
    return (*cells[:width], *[filler] * (width - len(cells)))


class Builder:
    """Builds the parts of one document, and notes the faults that it tolerates."""

    def __init__(self, filename: str) -> None:
        self.filename = filename
        self.problems: list[Problem] = []
        self._owner_id = self._owner_title = ""

    def enter(self, owner_id: str = "", owner_name: str = "") -> None:
        """What follows belongs to this decision or BKM."""
        self._owner_id, self._owner_title = owner_id, owner_name or owner_id

    def note(self, text: str, *, is_error: bool = False) -> None:
        self.problems.append(Problem(text, self._owner_id, self._owner_title, is_error))

    def model_id(self, given: str, name: str) -> str:
        return first(given, name, PurePath(self.filename).stem)

    def is_simple_feel(self, level: str) -> bool:
        if level.strip() not in _SIMPLE_LEVELS + _FULL_LEVELS:
            self.note(f"conformance level {level!r} is unknown, so full FEEL applies")
        return level.strip() in _SIMPLE_LEVELS

    def check_language(self, language: str) -> None:
        lowered = language.strip().lower()
        if lowered not in ("", "feel") and "/feel" not in lowered:
            self.note(f"expression language {language!r} is not FEEL, but its text runs as FEEL")

    def unknown(self, expression_id: str, detail: str) -> Unknown:
        self.note(f"Verdict does not implement logic of kind {detail!r}, so it yields null")
        return Unknown(expression_id, detail)

    def hit_policy(self, policy: str, aggregation: str) -> str:
        short = _POLICIES.get(policy.strip().upper())
        if short is None:
            self.note(f"hit policy {policy!r} is unknown, so UNIQUE applies")
            return "U"
        aggregator = _AGGREGATORS.get(aggregation.strip().upper())
        if aggregation.strip() and not aggregator:
            self.note(f"aggregation {aggregation!r} is unknown and is ignored")
        return aggregator if aggregator and short.startswith("C") else short

    def rule(
        self,
        position: int,
        rule_id: str,
        description: str,
        cells: tuple[Sequence[str], Sequence[str]],
        widths: tuple[int, int],
        annotations: Iterable[str],
        at: Place,
    ) -> Rule:
        for side, texts, width in zip(("input", "output"), cells, widths, strict=True):
            if len(texts) != width:
                text = f"rule {position} has {len(texts)} {side} cells, but the table has {width} {side} columns"
                self.note(text, is_error=True)
        when, then = (_fit([t.strip() for t in texts], width, "") for texts, width in zip(cells, widths, strict=True))
        rule_id = first(rule_id, f"{self._owner_id}_rule_{position}")
        return Rule(rule_id, position, description.strip(), when, then, tuple(annotations), at)

    def relation(self, relation_id: str, names: Iterable[str], rows: Sequence[Sequence[Expression | None]]) -> Relation:
        columns = tuple(name or f"column_{number}" for number, name in enumerate(names, 1))
        return Relation(relation_id, columns, tuple(_fit(row, len(columns), None) for row in rows))

    def agent_bindings(self, pairs: Iterable[tuple[str, str]]) -> tuple[AgentBinding, ...]:
        kept: dict[str, AgentBinding] = {}
        for number, (name, feel) in enumerate(pairs, 1):
            if not name or not feel.strip():
                self.note(f"agent binding {number} lacks a name or an expression and is dropped")
            elif name in kept:
                self.note(f"agent binding {name!r} is repeated, and only the first is kept")
            else:
                kept[name] = AgentBinding(name, feel.strip())
        return tuple(kept.values())

    def agent_policy(self, latency: str, retries: str, on_failure: str, fallback: str, hint: str) -> AgentPolicy:
        retries, on_failure = retries.strip() or "0", on_failure.strip() or "error"
        if not (retries.isascii() and retries.isdigit() and len(retries) < 19):
            self.note(f"agent retry count {retries!r} is not a whole number from 0 up, so 0 applies")
            retries = "0"
        if on_failure not in ("error", "null", "fallback"):
            self.note(f"agent failure policy {on_failure!r} is not error, null or fallback, so error applies")
            on_failure = "error"
        return AgentPolicy(latency.strip(), int(retries), on_failure, fallback.strip(), hint.strip())
