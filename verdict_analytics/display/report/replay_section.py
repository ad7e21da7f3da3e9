"""The report's pages on a replay: the first page, and the section with the detail behind it."""

from markupsafe import Markup

from verdict_analytics.display import formats, replay_views
from verdict_analytics.display.attribution_view import overview_of
from verdict_analytics.display.html import grid, render
from verdict_analytics.display.privacy import Screen
from verdict_analytics.display.report.draft import Draft
from verdict_analytics.display.report.first_page import first_page
from verdict_analytics.errors import VerdictAnalyticsError, warn
from verdict_analytics.policy.attribution.overview import Overview
from verdict_analytics.replay.results import notes
from verdict_analytics.replay.results.result import Replay, state_of

_EXAMPLES = 3


def replay_section(draft: Draft, result: Replay) -> Markup:
    """Adds the section to the draft, and gives the first page."""
    state = state_of(result)
    screen = replay_views.screen_of(result) if draft.screen else None
    overview = overview_of(result, screen)
    draft.section("The proposed change in detail")
    caveats = [each.text if screen else str(each) for each in notes.caveats(state)]
    caveats += [overview] if isinstance(overview, str) else overview.notes
    draft.caveats += [f"The replay: {text}" for text in caveats]
    with draft.block("result.diff()") as block:
        recorded = sorted(full for full, *_ in state.tally.rows("version") if full)
        hashes = [("Candidate", result.model.hash), ("Baseline", result.baseline and result.baseline.hash)]
        block.html = render("parts", "facts", hashes + [("Recorded", each) for each in recorded])
        block.html += replay_views.changes(result)
    for name, matrix in replay_views.matrices(result, overview, screen).items():
        with draft.block(f"result.transitions({name!r}, unchanged=True)") as block:
            block.html = matrix
    with draft.block("result.deltas()") as block:
        block.html = replay_views.deltas(result, screen)
    if screen is None:
        _messages(draft, result)
    for title, trace_id in _examples(result, overview).items():
        _example(draft, result, title, trace_id, screen)
    return first_page(result, overview, screen)


def _messages(draft: Draft, result: Replay) -> None:
    """These can quote inputs. The first page counts the same traces by their kind of problem."""
    for title, status, column in (
        ("New failures", "failed", "error_after"),
        ("Not replayable", "unreplayable", "detail"),
    ):
        counts = state_of(result).count("traces", ["status", column]).filter(status=status).collect()
        if counts.height:
            with draft.block("result.traces"):
                ranked = counts.sort("traces", column, descending=[True, False])
                draft.add(title, grid(ranked, {column: "Reason", "traces": "Traces"}))


def _examples(result: Replay, overview: Overview | str) -> dict[str, str]:
    """A trace of each of the first groups, by title."""
    if isinstance(overview, str):
        first = state_of(result).flipped["trace_id"].min()
        return {"Example": str(first)} if first else {}
    ids = {group.label(formats.label): overview.trace_ids(n) for n, group in enumerate(overview.groups[:_EXAMPLES])}
    return {f"Example. {label}": str(each.min()) for label, each in ids.items() if len(each)}


def _example(draft: Draft, result: Replay, title: str, trace_id: str, screen: Screen | None) -> None:
    with draft.block(f"result.compare('{trace_id[:12]}')"):
        try:
            draft.add(title, replay_views.BeforeAndAfter(result, trace_id).html(result, values=screen is None))
        except VerdictAnalyticsError as error:
            warn(f"The example {trace_id} is not shown. {'' if screen else error}")
