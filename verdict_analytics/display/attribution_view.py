"""Attribution as HTML: what changes, in how many traces, and because of which edit."""

from collections.abc import Mapping

from markupsafe import Markup

from verdict_analytics.display import formats
from verdict_analytics.display.html import collected, render
from verdict_analytics.display.privacy import Screen
from verdict_analytics.errors import VerdictAnalyticsError
from verdict_analytics.policy.attribution.overview import Measure, Overview
from verdict_analytics.replay.results.result import Replay, job_of

Chosen = tuple[int | None, int | None, Measure]  # a group, an edit and a measure, as `Overview.trace_ids` takes them

# How many edits are listed under a group and in all, and how many characters describe one.
_LIMITS, _BRIEF_LIMITS = (6, 12, 400), (3, 6, 200)


def overview_of(result: Replay, screen: Screen | None = None) -> Overview | str:
    """The overview, or why there is none. A view is still of use without it, as when the archive has moved."""
    if callable(job_of(result).options.agents):
        return "No edit is named here, as that would put new questions to the `agents` function. Call `attribution()`."
    try:
        with collected():  # the replay has warned of the archive's gaps already
            return Overview(result, screen.shows if screen else None)
    except VerdictAnalyticsError as error:
        return str(error)


def attribution_tables(
    overview: Overview,
    *,
    brief: bool = False,
    remarks: Mapping[int, str] | None = None,
    clickable: bool = False,
    chosen: Chosen | None = None,
) -> Markup:
    """The groups with their edits, and then what each edit is. `remarks` stand beside groups, by their numbers."""
    groups, (max_parts, *edit_limits) = list(enumerate(overview.groups)), _BRIEF_LIMITS if brief else _LIMITS
    total = "Changed or newly failing" if overview.groups[0].failed else "Changed"
    return (
        render("attribution", "table", groups, formats.label, remarks or {}, max_parts, total, clickable, chosen)
        + render("attribution", "key")
        + render("attribution", "edits", overview.edits, *edit_limits, clickable, chosen)
    )


def attribution(overview: Overview | str, *, clickable: bool = False, chosen: Chosen | None = None) -> Markup:
    if isinstance(overview, str):
        return render("parts", "notes", [overview])
    if not overview.groups:
        return Markup()
    body = attribution_tables(overview, clickable=clickable, chosen=chosen) + render("parts", "notes", overview.notes)
    hint = "Click a change, an edit or a number to list its traces." if clickable else ""
    return render("parts", "titled", "What changes, and because of which edit", body, hint)
