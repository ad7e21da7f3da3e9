"""Errors and warnings of an evaluation, with Verdict's codes and in its spelling."""

import json
import re

from verdict_analytics.feel.errors import FeelError, FeelLimitError, HostFunctionError

NOT_A_BKM = "VERDICT_LOAD_004"
BAD_TEMPLATE = "VERDICT_LOAD_012"
BAD_BINDING = "VERDICT_LOAD_013"
NO_MATCH = "VERDICT_EVAL_001"
OVERLAP = "VERDICT_EVAL_002"
DISAGREEMENT = "VERDICT_EVAL_003"
MISSING_INPUT = "VERDICT_EVAL_004"
BAD_EXPRESSION = "VERDICT_EVAL_005"
WRONG_TYPE = "VERDICT_EVAL_006"
AGENT_FAILED = "VERDICT_EVAL_007"
AGENT_TIMEOUT = "VERDICT_EVAL_008"
REJECTED = "VERDICT_EVAL_009"
FALLBACK_USED = "VERDICT_EVAL_010"
STUB_CALLED = "VERDICT_EVAL_011"
TOO_DEEP = "VERDICT_EVAL_012"

_CODED = re.compile(r"\[error\] (VERDICT_\w+): (.*?)(?: \(([^()]+)\))?", re.S)


def diagnostic(severity: str, code: str, message: str, element: str = "") -> str:
    return f"[{severity}] {code + ': ' if code else ''}{message}{f' ({element})' if element else ''}"


class Failure(Exception):
    """Ends an evaluation. It reaches users as a run's `error`, never as an exception."""

    def __init__(self, code: str, message: str, element: str = "") -> None:
        super().__init__(code, message, element)
        self.code, self.message, self.element = code, message, element

    def __str__(self) -> str:
        if self.code:
            return diagnostic("error", self.code, self.message, self.element)
        return f"decision {quoted(self.element)}: {self.message}" if self.element else self.message

    @classmethod
    def from_text(cls, error: str) -> "Failure":
        """The failure that a trace records as this text."""
        coded = _CODED.fullmatch(error)
        return cls(coded[1], coded[2], coded[3] or "") if coded else cls("", error)

    def inside(self, decision: str) -> "Failure":
        """The same failure, placed at this decision unless it has a place already."""
        return self if self.element else type(self)(self.code, self.message, decision)


class Unpredictable(Failure):
    """Verdict may well succeed here, but what it would answer cannot be known. No agent policy absorbs this."""


def from_feel(error: FeelError, text: str) -> Failure:
    message = f"feel: evaluating {quoted(text if len(text) <= 200 else text[:200] + '...')}: {error}"
    if isinstance(error, HostFunctionError):
        return Unpredictable("", message)
    return Failure(BAD_EXPRESSION if isinstance(error, FeelLimitError) else "", message)


def quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
