"""A replay as HTML: its headline, what changed in the model, the transition matrix, and a trace before and after."""

from dataclasses import dataclass, replace
from typing import Any

import polars as pl
from markupsafe import Markup

from verdict_analytics.display import formats
from verdict_analytics.display.html import grid, render
from verdict_analytics.display.privacy import Screen
from verdict_analytics.display.reprs import diff_table
from verdict_analytics.display.trace.nodes import Record
from verdict_analytics.display.trace.tree import comparison, read_record
from verdict_analytics.errors import counted
from verdict_analytics.loaded.model import program_of
from verdict_analytics.replay.results.result import Replay, source_of

Object = dict[str, Any]

MAX_SIDE = 8  # results along a side of the matrix; with more, the commonest changes are listed instead
_MAX_MOVES = 12
STATUSES = {
    "unchanged": ("unchanged", ""),
    "changed": ("changed", "warn"),
    "failed": ("newly failing", "bad"),
    "unreplayable": ("not replayable", "warn"),
    "agent_stale": ("stale agent answer", ""),
    "depends_on_agent": ("depend on the agent", "warn"),
}


def about(result: Replay) -> str:
    model, summary = program_of(result.model).model, result.summary()
    before = f"version {summary['baseline_hash'][:8]} replayed" if summary["baseline_hash"] else "what was recorded"
    candidate = formats.version(model.hash, model.version)
    return f"{model.name or model.id} {candidate} on {counted(summary['traces'], 'trace')}, against {before}"


def statuses(summary: Object) -> list[tuple[str, str, str]]:
    """Figures in the order of STATUSES."""
    shares = {key: formats.percent(summary[key] / summary["traces"]) for key in STATUSES if summary[key]}
    return [
        (
            formats.count(summary[key]),
            f"{text} ({shares[key]})" if key in shares else text,
            tone if key in shares else "",
        )
        for key, (text, tone) in STATUSES.items()
    ]


def changes(result: Replay) -> Markup:
    diffs = result.diff()
    if not diffs:
        return render("parts", "empty", "The recorded model is not in the archive, so its changes cannot be listed.")
    blocks = [render("parts", "titled", f"Changes from version {d.old_hash[:8]}", diff_table(d)) for d in diffs[:5]]
    more = [f"Changes from {counted(len(diffs) - 5, 'more version')} are in diff()."] * (len(diffs) > 5)
    return Markup().join(blocks) + render("parts", "notes", more)


def decisions(result: Replay) -> list[Object]:
    """Rows of `decision_summary`: outputs first, and among them those that make a readable matrix."""
    rows = result.decision_summary().to_dicts()
    return sorted(rows, key=lambda row: (not row["is_output"], not row["changed"], row["numeric"]))


@dataclass
class Matrix:
    """One decision's transitions. A cell is a row's index in `frame`."""

    frame: pl.DataFrame
    values: list[Any]
    cells: dict[tuple[Any, Any], int]

    @classmethod
    def of(cls, result: Replay, decision: str) -> "Matrix":
        frame = result.transitions(decision, unchanged=True).sort("traces", descending=True, maintain_order=True)
        values = pl.concat([frame["before"], frame["after"]]).unique().sort(nulls_last=True).to_list()
        shown = frame.with_row_index()
        if len(values) > MAX_SIDE:
            shown = shown.filter(pl.col("before").ne_missing(pl.col("after"))).head(_MAX_MOVES)
        return cls(frame, values, {(row["before"], row["after"]): row["index"] for row in shown.to_dicts()})

    def traces(self, index: int) -> int:
        return int(self.frame["traces"][index])

    def html(self, *, clickable: bool = False, chosen: int | None = None) -> Markup:
        if not self.frame.height:
            return render("parts", "empty", "No trace gave this decision a result both before and after.")
        flips = self.frame.filter(pl.col("before").ne_missing(pl.col("after")))
        most = flips["traces"].max() or 1
        if len(self.values) <= MAX_SIDE:
            return render("replay", "matrix", self, most, clickable, chosen)
        rest = flips.slice(_MAX_MOVES)
        return render("replay", "moves", self, most, clickable, chosen, rest.height, int(rest["traces"].sum()))


def deltas(result: Replay, *, extremes: bool = True) -> Markup:
    """Without `extremes`, nothing that is a single trace's value."""
    frame = result.deltas().filter(pl.col("changed") > 0)
    if not frame.height:
        return Markup()
    frame = frame.with_columns(name=pl.concat_str("decision_id", "field", separator=".", ignore_nulls=True))
    headings = {"name": "Number", "changed": "Changed", "increased": "Up", "decreased": "Down"}
    headings |= {"mean_delta": "Mean change, over all traces"} | (
        {"min_delta": "Least", "max_delta": "Greatest"} if extremes else {}
    )
    if not extremes:
        frame = frame.with_columns(pl.when(pl.col("changed") >= 5).then("mean_delta"))
    return render("parts", "titled", "Numbers that moved", grid(frame, headings))


def edits(result: Replay) -> pl.DataFrame:
    """`causes`, with a row per edit, whichever rules matched."""
    sums = pl.sum("traces", "changed", "failed", "depends_on_agent")
    grouped = result.causes().group_by("decision_id", "edit", maintain_order=True).agg(sums, pl.first("example"))
    return grouped.sort("traces", descending=True, maintain_order=True)


def causes(result: Replay) -> Markup:
    frame = edits(result)
    if not frame.height:
        return Markup()
    headings = {"decision_id": "Decision", "edit": "Edit", "changed": "Changed", "failed": "Failing"}
    headings |= {"depends_on_agent": "Depend on the agent"} if frame["depends_on_agent"].sum() else {}
    about = "Each trace counts once, at the first decision that differs."
    return render("parts", "titled", "Causes", grid(frame, headings, limit=12), about)


def card(result: Replay) -> Markup:
    summary = result.summary()
    blocks = [render("parts", "figures", statuses(summary))]
    for row in [row for row in decisions(result) if row["is_output"] and row["changed"] and not row["numeric"]][:4]:
        title = f"Results of {row['decision_name'] or row['decision_id']}"
        blocks.append(render("parts", "titled", title, Matrix.of(result, row["decision_id"]).html()))
    return render("parts", "card", "Replay", about(result), [*blocks, deltas(result), causes(result)], summary["notes"])


def before_and_after(result: Replay, trace_id: str, screen: Screen | None = None) -> Markup:
    recorded = read_record(source_of(result), trace_id)
    recorded.screen = screen

    def replayed(*, baseline: bool) -> Record:
        model = program_of(result.baseline if baseline and result.baseline else result.model).model
        wire = result.replayed(recorded.trace_id or trace_id, baseline=baseline)
        return replace(recorded, wire=wire, model=model, calls={}, notes=[])

    after = replayed(baseline=False)
    if result.baseline is None:
        return comparison(recorded, after, ("Recorded", "Candidate"))
    return comparison(replayed(baseline=True), after, ("Baseline", "Candidate"))
