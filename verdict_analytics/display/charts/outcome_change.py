"""The waterfall from a result's share before to its share after."""

from collections.abc import Sequence
from datetime import date

from verdict_analytics.analysis.compare.sides import SideSpec
from verdict_analytics.analysis.snapshot import Snapshot
from verdict_analytics.display import formats
from verdict_analytics.display.charts.changes import waterfall
from verdict_analytics.display.charts.chart import Chart
from verdict_analytics.errors import VerdictAnalyticsError, counted
from verdict_analytics.policy.named_results import never_given, texts_meant
from verdict_analytics.policy.outcome_change.split import OutcomeChange, outcome_change

_CAUSES = {
    "policy": ("Policy", "the model changed"),
    "traffic": ("Traffic", "the requests changed"),
    "agent": ("Agent", "its effect over its fallback changed"),
}


def by_name(
    snapshot: Snapshot,
    *,
    decision: str | None = None,
    before: SideSpec | None = None,
    after: SideSpec | None = None,
    at: str | date | None = None,
) -> Chart:
    if decision is None:
        raise VerdictAnalyticsError("The outcome_change chart needs a `decision`. Give its id or its name.")
    change = outcome_change(snapshot.source, decision, before, after, at)
    return change_chart(change, 0, change.warnings)


def row_of(change: OutcomeChange, output: object) -> int:
    if len(meant := texts_meant(output, change.results)) != 1:
        raise never_given(change.field, output, change.results)
    return change.results.index(meant.pop())


def points(change: float) -> str:
    """A difference of two shares."""
    size = f"{abs(change) * 100:.1f}"
    return f"{'' if size == '0.0' else '+' if change > 0 else '−'}{size} points"


def change_chart(change: OutcomeChange, place: int, notes: Sequence[str], sides: Sequence[str] = ()) -> Chart:
    """Of the row at `place`. `sides` describes the two sides, by default by their filters."""
    row = change.frame.row(place, named=True)
    level, end = row["share_before"], row["share_after"]
    steps = [("Before", 0.0, level, "total", f"{formats.percent(level)} of {counted(row['traces_before'], 'trace')}")]
    parts = [(*words, row[cause]) for cause, words in _CAUSES.items() if row[cause] is not None]
    if row["traffic"] is None:
        parts.append(("Not split", "see the note", end - level))
    elif row["agent"] is None and change.has_agent:
        parts[-1] = ("Traffic and agent", "with no fallback, they cannot be told apart", row["traffic"])
    for label, meaning, amount in parts:
        text = points(amount) + (f" · {meaning}" if amount else "")
        if label == "Policy" and row["depends_on_agent"] and row["policy_agent_off"] is not None:
            text += f" ({points(row['policy_agent_off'])} with the agent off)"
        steps.append((label, level, level + amount, "rise" if amount > 0 else "fall", text))
        level += amount
    steps.append(("After", 0.0, end, "total", f"{formats.percent(end)} of {counted(row['traces_after'], 'trace')}"))
    before, after = sides or [formats.filters(side) for side in change.sides]
    title = f"Why the share of {formats.label(row['output'], 40)} in {formats.label(change.title)} changed"
    about = f"Before: {before}. After: {after}. Old model: {formats.version(change.old_hash)}."
    return Chart(title, about, change.frame, waterfall(steps, "Share of traces", "~%"), notes)
