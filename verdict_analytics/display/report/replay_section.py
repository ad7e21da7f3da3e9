"""The report's section on a replay: what a person needs in order to sign a model change off."""

import json
from typing import Any

import polars as pl
from markupsafe import Markup

from verdict_analytics.display import formats, replay_views
from verdict_analytics.display.html import grid, render
from verdict_analytics.display.privacy import Screen, error_code
from verdict_analytics.display.replay_views import Matrix
from verdict_analytics.display.report.draft import Draft
from verdict_analytics.errors import VerdictAnalyticsError, counted, warn
from verdict_analytics.replay.results.result import Replay, source_of

_EXAMPLES, _MATRICES = 3, 6


def replay_section(draft: Draft, result: Replay) -> None:
    summary, screen = result.summary(), draft.screen
    draft.section("The proposed change")
    with draft.block("result.summary()") as block:
        filters = formats.filters(source_of(result))
        about = replay_views.about(result) + (f", with the filters: {filters}." if filters else ".")
        draft.add("Replay", render("parts", "figures", replay_views.statuses(summary)), about)
        hashes = [("Candidate", summary["model_hash"]), ("Baseline", summary["baseline_hash"])]
        block.html += render("parts", "facts", hashes + [("Recorded", each) for each in summary["recorded_hashes"]])
        block.notes += summary["notes"]
    _findings(draft, summary)
    with draft.block("result.diff()") as block:
        block.html = replay_views.changes(result)
    for row in [row for row in replay_views.decisions(result) if row["is_output"] and row["changed"]][:_MATRICES]:
        with draft.block(f"result.transitions({row['decision_id']!r}, unchanged=True)"):
            _transitions(draft, Matrix.of(result, row["decision_id"]), row)
    with draft.block("result.deltas()") as block:
        block.html = replay_views.deltas(result, extremes=screen is None)
    with draft.block("result.causes()") as block:
        block.html = replay_views.causes(result)
    with draft.block("result.traces"):
        _problems(draft, result)
    for trace_id in replay_views.edits(result)["example"].drop_nulls().head(_EXAMPLES):
        with draft.block(f"result.compare('{trace_id[:12]}')"):
            try:
                draft.add("Example", replay_views.before_and_after(result, trace_id, screen))
            except VerdictAnalyticsError as error:
                warn(f"The example {trace_id} is not shown. {'' if screen else error}")
    with draft.block() as block:
        block.html = render("report", "signature", summary["model_hash"])


def _findings(draft: Draft, summary: dict[str, Any]) -> None:
    share = formats.percent(summary["changed"] / summary["traces"] if summary["traces"] else None)
    text = f"The candidate changes the result of {summary['changed']:,} of {counted(summary['traces'], 'trace')}"
    draft.findings.append(("Replay", "info", f"{text} ({share})."))
    for key, tone, text in (
        ("failed", "bad", "It fails on {} that did not fail before."),
        ("unreplayable", "warn", "{} could not be replayed, and may change too."),
        ("depends_on_agent", "warn", "For {}, the result depends on what an agent would now answer."),
    ):
        if summary[key]:
            draft.findings.append(("Replay", tone, text.format(counted(summary[key], "trace"))))


def _transitions(draft: Draft, matrix: Matrix, decision: dict[str, Any]) -> None:
    name = formats.label(decision["decision_name"] or decision["decision_id"])
    screen = draft.screen
    drawn: Markup
    if screen and not all(_may_show(screen, decision["decision_id"], value) for value in matrix.values):
        drawn = render("parts", "empty", "Its results could quote an input, so they are left out.")
    else:
        drawn = matrix.html()
        flips = matrix.frame.filter(pl.col("before").ne_missing(pl.col("after"))).head(3)
        moves = [
            f"{row['traces']:,} from {formats.label(row['before'], 30)} to {formats.label(row['after'], 30)}"
            for row in flips.iter_rows(named=True)
        ]
        if moves and not decision["numeric"]:
            draft.findings.append(("Replay", "info", f"The commonest changes in {name}: {', '.join(moves)}."))
    draft.add(
        f"Results of {name}", drawn, f"Changed in {decision['changed']:,} of {counted(decision['traces'], 'trace')}."
    )


def _may_show(screen: Screen, decision_id: str, value: object) -> bool:
    """`transitions` gives lists, contexts and values of mixed types as JSON text."""
    if screen.result(decision_id, value) == value:
        return True
    try:
        parsed = json.loads(str(value))
    except ValueError:
        return False
    return bool(screen.result(decision_id, parsed) == parsed)


def _problems(draft: Draft, result: Replay) -> None:
    traces = result.traces
    failing = traces.filter(status="failed")
    texts = failing["error_after"].to_list()
    failing = failing.select(why=pl.Series(map(error_code, texts) if draft.screen else texts, dtype=pl.String))
    stuck = traces.filter(status="unreplayable").select(why=pl.col("reason").cast(pl.String).str.replace_all("_", " "))
    for title, rows in (("New failures", failing), ("Not replayable", stuck)):
        if rows.height:
            counts = rows.group_by("why").len("traces").sort("traces", "why", descending=[True, False])
            draft.add(title, grid(counts, {"why": "Reason", "traces": "Traces"}))
