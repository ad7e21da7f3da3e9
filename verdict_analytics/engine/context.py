"""What every part of one evaluation shares."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

from verdict_analytics.engine.failures import diagnostic, from_feel
from verdict_analytics.engine.program import Program
from verdict_analytics.feel import interpreter
from verdict_analytics.feel.errors import FeelError
from verdict_analytics.feel.runtime import Runtime
from verdict_analytics.feel.temporal import DateTime
from verdict_analytics.feel.values import Value, Variables
from verdict_analytics.model import elements as el


@dataclass(frozen=True, slots=True)
class Question:
    """One attempt at an agent decision."""

    decision: el.Decision  # the one being evaluated, or standing in as a fallback
    agent: el.AgentDecision
    bindings: dict[str, Value]
    prompt: str | None  # None where the template uses something unsupported
    attempt: int  # from 0


@dataclass(frozen=True, slots=True)
class Reply:
    value: Any  # plain Python or FEEL values, not yet coerced
    tokens: dict[str, Any] | None = None
    session_ref: str = ""


class NoReply(Exception):
    """Raised by a bridge. `str()` of it is the error that the trace records; a `final` one is not retried."""

    def __init__(self, error: str, final: bool = True) -> None:
        super().__init__(error)
        self.final = final


Bridge: TypeAlias = Callable[[Question], Reply]


class Context:
    """The clock, the limits and the diagnostics of one request, and the way to its agents."""

    def __init__(self, program: Program, bridge: Bridge | None = None, now: DateTime | int | None = None) -> None:
        self.program, self.bridge = program, bridge
        self.runtime = Runtime(now, program.parsed.types, program.dialect)
        self.decision: el.Decision | None = None  # the one being evaluated
        self._warnings: dict[str, None] = {}

    @property
    def diagnostics(self) -> list[str]:
        return [*self._warnings, *(diagnostic("warning", "", note) for note in self.runtime.diagnostics)]

    def warn(self, code: str, message: str, element: str = "") -> None:
        where = element or (self.decision.title if self.decision else "")
        self._warnings[diagnostic("warning", code, message, where)] = None

    def feel(self, text: str, scope: Variables) -> Value:
        """The value of one of the model's texts: null where it is blank or does not parse."""
        tree = self.program.parsed.expression(text)
        try:
            return None if tree is None else interpreter.evaluate(tree, scope, self.runtime)
        except FeelError as error:
            raise from_feel(error, text) from None
