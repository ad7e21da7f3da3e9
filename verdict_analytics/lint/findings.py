"""One finding, and the order in which findings are listed."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from verdict_analytics.errors import counted
from verdict_analytics.model import elements as el
from verdict_analytics.model.position import Position

Severity: TypeAlias = Literal["error", "warning", "note"]
Code: TypeAlias = Literal[
    "unparsable",
    "unbound_name",
    "unsupported",
    "dialect",
    "value_not_allowed",
    "gap",
    "overlap",
    "unreachable_rule",
    "not_analysed",
]

SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")


@dataclass(frozen=True, slots=True, eq=False)
class Finding:
    severity: Severity
    code: Code
    place: Position
    text: str  # what is wrong and what to do about it, without the place
    example: dict[str, Any] | None = None  # an input that shows it, as JSON values by column label
    subject: str | None = None  # tells it from others of its code at its place, where `text` can vary between versions
    other_rule: el.Rule | None = None  # the earlier rule of an overlap

    @property
    def message(self) -> str:
        return f"{place}: {self.text}" if (place := str(self.place)) else self.text


def by_severity(findings: Iterable[Finding]) -> list[Finding]:
    """Errors first. Findings of one severity keep their order."""
    return sorted(findings, key=lambda finding: SEVERITIES.index(finding.severity))


def tally(findings: Sequence[Finding]) -> str:
    """The findings counted, in a line that does not read as clean when something was not analysed."""
    if not findings:
        return "No findings."
    counts = ", ".join(counted(sum(f.severity == severity for f in findings), severity) for severity in SEVERITIES)
    if any(finding.code == "not_analysed" for finding in findings):
        return f"{counts}. The analysis is incomplete, so there may be more: see the not_analysed findings."
    return f"{counts}."


def listed(items: Sequence[str], limit: int = 5) -> str:
    """Some items for a message, with a count of the rest."""
    shown = ", ".join(items[:limit])
    return f"{shown} and {len(items) - limit:,} more" if len(items) > limit else shown
