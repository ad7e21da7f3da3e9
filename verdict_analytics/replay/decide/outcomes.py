"""What became of one decision, in each row of a batch."""

from dataclasses import dataclass, field
from typing import NamedTuple

from verdict_analytics.engine.columnar.arrays import Mask, either, shared_zeros
from verdict_analytics.engine.columnar.categories import Categories
from verdict_analytics.engine.columnar.documents import Documents
from verdict_analytics.engine.columnar.vectors import Coded, Vector
from verdict_analytics.engine.once import once
from verdict_analytics.replay.inputs.gaps import Gap
from verdict_analytics.replay.inputs.recorded import Rules
from verdict_analytics.replay.inputs.steps import Step

FUNCTION_TEXT = r'"function"|"external \w+ function"'  # how a trace writes a value that is a function


class OutcomePiece(NamedTuple):
    """Some rows' values, and the step that made them. Without a vector they are the recording's, not yet decoded."""

    rows: Mask
    vector: Vector | None
    step: Step | None


@dataclass(eq=False)
class Outcome:
    """Its masks may be shared with other objects, so they are replaced and never changed in place."""

    size: int
    pieces: list[OutcomePiece] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    unreadable: list[Gap] = field(default_factory=list)  # it has a value, but later decisions cannot be given it
    matched: list[tuple[Mask, Categories[Rules]]] = field(default_factory=list)
    paths: list[tuple[Mask, str, str | None]] = field(default_factory=list)  # how it was evaluated, and why so
    agent_calls: list[tuple[Mask, str]] = field(default_factory=list)  # by the id of the decision that has the agent
    stale_calls: list[tuple[Mask, str]] = field(default_factory=list)  # those that were given a stale answer
    # The interpreter's values, for rows that were computed as floats and that the interpreter has since had to read.
    exact: tuple[Mask, Coded] | None = None
    # Reused rows whose logic has an `if`, until they are searched for null conditions.
    reused_conditions: list[tuple[Mask, Step]] = field(default_factory=list)
    token: int | None = None  # names it among the outcomes that variants share; None if it is not shared

    def __post_init__(self) -> None:
        self.written = Documents.repeat(None, self.size)
        self.errors: Categories[str] = Categories.repeat(None, self.size)
        nowhere = shared_zeros(self.size)
        self.done = self.failed = self.supplied = self.stale = nowhere
        self.unchecked = nowhere  # an agent's question could not be compared with the recorded one
        self.null_conditions = nowhere  # an `if` took `then` because its condition was null
        self.equal_as_recorded = nowhere  # as a trace writes it, it is what was recorded
        self.identical = nowhere  # so are its type and the digits that a trace does not write

    def give(self, rows: Mask, written: Documents, vector: Vector | None, step: Step | None) -> None:
        if rows.any():
            self.written, self.done = self.written.overlaid(rows, written), either(self.done, rows)
            self.pieces.append(OutcomePiece(rows, vector, step))

    def fail(self, rows: Mask, errors: Categories[str]) -> None:
        if rows.any():
            self.errors, self.failed = self.errors.overlaid(rows, errors), either(self.failed, rows)

    def include(self, other: "Outcome") -> None:
        """Take in what became of other rows."""
        self.written, self.done = self.written.overlaid(other.done, other.written), either(self.done, other.done)
        self.fail(other.failed, other.errors)
        for name in ("pieces", "gaps", "matched", "paths", "agent_calls", "stale_calls", "reused_conditions"):
            getattr(self, name).extend(getattr(other, name))
        for name in ("stale", "unchecked", "null_conditions", "equal_as_recorded", "identical"):
            setattr(self, name, either(getattr(self, name), getattr(other, name)))

    @once
    def rules(self) -> Categories[Rules]:
        """Each row's matched rules. Ask only once the outcome is complete."""
        found: Categories[Rules] = Categories.repeat(None, self.size)
        for rows, rules in self.matched:
            found = found.overlaid(rows, rules)
        return found

    @property
    def may_hold_functions(self) -> bool:
        return bool(self.written.holding(FUNCTION_TEXT).any())
