"""What became of one decision, in each row of a batch."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl

from verdict_analytics.engine.columnar.documents import Mask, repeated, where
from verdict_analytics.engine.columnar.vectors import Coded, Vector
from verdict_analytics.replay.inputs.steps import Step

NOT_RECORDED, REDACTED, NO_ANSWER = "input_not_recorded", "input_redacted", "no_agent_answer"
ENTRY_GONE, NOT_REPRODUCED, UNSUPPORTED = "entry_gone", "not_reproduced", "unsupported"


class Gap(NamedTuple):
    """Rows whose result cannot be known, and why."""

    rows: Mask
    reason: str
    detail: str


class Piece(NamedTuple):
    """Some rows' values, and the step that made them. Without a vector they are the recording's, not yet decoded."""

    rows: Mask
    vector: Vector | None
    step: Step | None


def rows_of(gaps: list[Gap], size: int) -> Mask:
    found = np.zeros(size, np.bool_)
    for gap in gaps:
        found |= gap.rows
    return found


def among(gaps: list[Gap], rows: Mask) -> list[Gap]:
    return [gap._replace(rows=gap.rows & rows) for gap in gaps if (gap.rows & rows).any()]


@dataclass(eq=False)
class Outcome:
    size: int
    pieces: list[Piece] = field(default_factory=list)
    exact: list[tuple[Mask, Coded]] = field(default_factory=list)  # worked out later, for rows that have a lane
    gaps: list[Gap] = field(default_factory=list)
    unreadable: list[Gap] = field(default_factory=list)  # it has a value, but later decisions cannot be given it
    rules: list[tuple[Mask, Coded]] = field(default_factory=list)
    paths: list[tuple[Mask, str, str | None]] = field(default_factory=list)  # how it was evaluated, and why so
    asked: list[tuple[Mask, str]] = field(default_factory=list)  # each call of an agent, by the decision that has it
    open: list[tuple[Mask, str]] = field(default_factory=list)  # those with a stale answer

    def __post_init__(self) -> None:
        self.texts = self.errors = repeated(None, self.size)
        nowhere = np.zeros(self.size, np.bool_)  # masks are replaced, never changed
        self.done = self.failed = self.supplied = self.stale = self.unchecked = nowhere
        self.alike = nowhere  # as written, it is what was recorded
        self.same = nowhere  # and so are its type and its unwritten digits

    def give(self, rows: Mask, texts: pl.Series, vector: Vector | None, step: Step | None) -> None:
        if rows.any():
            self.texts, self.done = where(rows, texts, self.texts), self.done | rows
            self.pieces.append(Piece(rows, vector, step))

    def fail(self, rows: Mask, errors: pl.Series) -> None:
        if rows.any():
            self.errors, self.failed = where(rows, errors, self.errors), self.failed | rows

    def include(self, other: "Outcome") -> None:
        """Take in what became of other rows."""
        if other.done.any():
            self.texts = where(other.done, other.texts, self.texts) if self.done.any() else other.texts
            self.done = self.done | other.done
        self.fail(other.failed, other.errors)
        for name in ("pieces", "gaps", "rules", "paths", "asked", "open"):
            getattr(self, name).extend(getattr(other, name))
        self.stale, self.unchecked = self.stale | other.stale, self.unchecked | other.unchecked
        self.alike, self.same = self.alike | other.alike, self.same | other.same
