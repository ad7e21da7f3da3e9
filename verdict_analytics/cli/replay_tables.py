"""A replay as tables in a terminal."""

from concurrent.futures import Executor

import polars as pl

from verdict_analytics.cli.options import Format
from verdict_analytics.cli.output import print_frame
from verdict_analytics.display import formats
from verdict_analytics.display.terminal import plain_text
from verdict_analytics.policy.attribution.overview import Overview
from verdict_analytics.replay.results import notes
from verdict_analytics.replay.results.result import Replay, state_of

_SHOWN = 15
_KEY = (
    "needed: stop changing so without this edit. alone: change so by this edit alone. share: its part; the shares add "
    "up to the traces."
)


def print_replay(result: Replay, executor: Executor | None) -> None:
    state = state_of(result)
    counts = state.tally.statuses()
    total = counts.pop("traces")
    against = f"the baseline {result.baseline.hash[:12]}" if result.baseline else "the recording"
    statuses = pl.DataFrame({"status": list(counts), "traces": list(counts.values())})
    title = f"{total:,} traces on {result.model.id} {result.model.hash[:12]}, against {against}"
    print_frame(statuses.with_columns(share=pl.col("traces") / max(total, 1)), Format.table, title=title)
    overview = Overview(result, executor=executor)
    for remark in filter(None, [notes.inner_changes(state), *notes.remarks(state), *overview.notes]):
        print(f"\n{plain_text(remark)}")
    if overview.groups:
        _print_attribution(overview)
    unreplayable = state.count("traces", ["reason", "detail"]).drop_nulls("reason").collect()
    deltas = result.deltas().filter(pl.col("changed") > 0)
    paths = result.paths().group_by("path", "reason").agg(pl.col("evaluations").sum())
    tables = {
        "Unreplayable": unreplayable.sort(-pl.col("traces"), "reason", "detail"),
        "Numbers that changed": deltas.select(
            "decision_id",
            "field",
            "changed",
            "to_null",
            "from_null",
            "sum_before",
            "sum_after",
            "min_delta",
            "max_delta",
        ),
        "Agent calls (estimated cost, US dollars)": result.agent_calls()
        if state.tally.rows("calls")
        else pl.DataFrame(),
        "Absent input fields": result.missing_fields().filter(pl.col("absent") > 0),
        "Evaluations": paths.sort("path", "reason"),
    }
    for title, frame in tables.items():
        if len(frame):
            print()
            more = f" (the first {_SHOWN} of {len(frame):,} rows)" if len(frame) > _SHOWN else ""
            print_frame(frame.head(_SHOWN), Format.table, title=title + more)


def _print_attribution(overview: Overview) -> None:
    """A float column that is called `share` would be printed as a percentage, so this one is `share of traces`."""
    rows: list[tuple[object, ...]] = []
    for group in overview.groups:
        label = group.label(formats.label) + (f" (same {', '.join(group.unchanged)})" if group.unchanged else "")
        rows += [(label, group.traces, p.edited_name, p.needed, p.alone, round(p.share, 2)) for p in group.parts]
        if not group.parts:
            rows.append((label, group.traces, None, None, None, None))
    columns = ["change", "traces", "edit", "needed", "alone", "share of traces"]
    print()
    print_frame(
        pl.DataFrame(rows, columns, orient="row"), Format.table, title="What changes, and because of which edit"
    )
    print(f"\n{_KEY}\n")
    for edit in overview.edits:
        print(plain_text(f"{edit.edited_name}: {formats.cut(edit.edit, 400)}"))
