"""The ways in which a FEEL expression fails. A value outside an operation's domain is null, not an error."""

from verdict_analytics.errors import VerdictAnalyticsError

_SHOWN = 30


class FeelError(VerdictAnalyticsError):
    """An expression could not be parsed or evaluated."""


class FeelSyntaxError(FeelError):
    """Text that is not FEEL. `position` counts characters from 1."""

    def __init__(self, reason: str, text: str, position: int) -> None:
        super().__init__(reason, text, position)
        self.reason, self.text, self.position = reason, text, position

    def __str__(self) -> str:
        start, end = max(self.position - _SHOWN, 0), self.position + _SHOWN
        excerpt = "..." * (start > 0) + self.text[start:end] + "..." * (end < len(self.text))
        return f"FEEL syntax error at position {self.position} of {excerpt!r}: {self.reason}"


class FeelLimitError(FeelError):
    """An evaluation passed one of the limits in `runtime.py`, or the range of numbers."""


class HostFunctionError(FeelError):
    """A call of a function that neither FEEL nor the model defines."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.name = name

    def __str__(self) -> str:
        return (
            f"The function {self.name!r} is neither built into FEEL nor defined in the model. If the host application "
            "provides it, define it as a business knowledge model or supply its result; otherwise check its spelling."
        )
