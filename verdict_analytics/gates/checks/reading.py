"""What one check measured, and whether that is within its limits."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Reading:
    value: float | None
    limit: float | None  # the one that was broken, or else the upper one
    passed: bool
    message: str


def against_limits(value: float, shown: str, low: float | None, high: float | None, unit: str = "{:,.10g}") -> Reading:
    """`shown` is the start of a sentence that gives the value, and `unit` the format of a limit.

    >>> against_limits(0.5, "It is 0.5", None, 0.4).message
    'It is 0.5, above the limit of 0.4.'
    """
    if low is not None and value < low:
        return Reading(value, low, False, f"{shown}, below the limit of {unit.format(low)}.")
    if high is not None and value > high:
        return Reading(value, high, False, f"{shown}, above the limit of {unit.format(high)}.")
    limits = [
        f"{word} {unit.format(each)}" for word, each in (("at least", low), ("at most", high)) if each is not None
    ]
    allowed = f"; allowed is {' and '.join(limits)}" if limits else ""
    return Reading(value, low if high is None else high, True, f"{shown}{allowed}.")


def all_of(readings: list[Reading], *remarks: str) -> Reading:
    """One reading from several. Those that failed come first, and the first gives the value and the limit."""
    ordered = sorted(readings, key=lambda reading: reading.passed)
    message = " ".join(filter(None, [*(reading.message for reading in ordered), *remarks]))
    return Reading(ordered[0].value, ordered[0].limit, ordered[0].passed, message)
