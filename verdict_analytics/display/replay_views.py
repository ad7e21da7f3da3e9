"""A replay as HTML: its headline, what changed in the model, the transition matrix, and a trace before and after."""

from dataclasses import dataclass, replace
from typing import Any

import polars as pl
from markupsafe import Markup

from verdict_analytics.display import formats
from verdict_analytics.display.attribution_view import attribution, overview_of
from verdict_analytics.display.html import grid, render
from verdict_analytics.display.privacy import Screen
from verdict_analytics.display.reprs import diff_table
from verdict_analytics.display.tables import fits_as_a_matrix
from verdict_analytics.display.trace.nodes import KnownTrace
from verdict_analytics.display.trace.tree import comparison, read_record
from verdict_analytics.engine.program import Program
from verdict_analytics.errors import VerdictAnalyticsError, counted
from verdict_analytics.loaded.model import program_of
from verdict_analytics.policy.attribution.overview import Overview, fields_of
from verdict_analytics.policy.attribution.tables import decision_titles
from verdict_analytics.records.decision_names import DecisionField
from verdict_analytics.replay.results import notes
from verdict_analytics.replay.results.breakdown import compared_rows
from verdict_analytics.replay.results.result import Replay, job_of, source_of, state_of
from verdict_analytics.replay.results.tree import OneTrace

Object = dict[str, Any]

MAX_SIDE = 8  # results along a side of the matrix; with more, the commonest changes are listed instead
_MAX_MOVES, _MAX_NUMBERS, _MATRICES, _TOTALS = 12, 20, 6, 4
_FEWEST_IN_A_SHARE = 10  # traces; with fewer, the share by which a total moves could tell one trace's value
_AMOUNTS = ("sum_before", "sum_after", "mean_delta")
STATUSES = {
    "failed": ("newly failing", "bad"),
    "unreplayable": ("not replayable", "warn"),
    "changed": ("changed", "warn"),
    "unchanged": ("unchanged", ""),
    "agent_stale": ("stale agent answer", ""),
    "depends_on_agent": ("depend on the agent", "warn"),
}


def about(result: Replay) -> str:
    model, traces = program_of(result.model).model, state_of(result).tally.statuses()["traces"]
    before = f"version {result.baseline.hash[:8]} replayed" if result.baseline else "what was recorded"
    candidate = formats.version(model.hash, model.version)
    return f"{model.name or model.id} {candidate} on {counted(traces, 'trace')}, against {before}"


def statuses(result: Replay) -> dict[str, tuple[str, str, str]]:
    """A figure for each of STATUSES. Where nothing was replayed, a count of 0 would claim too much."""
    counts, found = state_of(result).tally.statuses(), {}
    for key, (caption, tone) in STATUSES.items():
        if counts[key]:
            found[key] = (
                formats.count(counts[key]),
                f"{caption} ({formats.percent(counts[key] / counts['traces'])})",
                tone,
            )
        else:
            found[key] = "?" if counts["traces"] == counts["unreplayable"] > 0 else "0", caption, ""
    return found


def screen_of(result: Replay) -> Screen:
    """For the values on both sides of a replay."""
    state = state_of(result)
    lacks_a_version = not state.job.baseline and not all(is_known for _, is_known, _ in state.tally.rows("version"))
    return Screen([state.job.candidate, *state.earlier_programs, *([None] if lacks_a_version else [])])


def changes(result: Replay) -> Markup:
    diffs, settings = result.diff(), []
    has_settings = any(each.topic == "setting" for each in notes.caveats(state_of(result)))
    if has_settings and not all(diff.logic_changed for diff in diffs):
        settings = ["Under this replay's settings, results can change even where the model's logic does not."]
    if not diffs:
        return render("parts", "empty", "The recorded model is not in the archive, so its changes cannot be listed.")
    blocks = [render("parts", "titled", f"Changes from version {d.old_hash[:8]}", diff_table(d)) for d in diffs[:5]]
    more = [f"Changes from {counted(len(diffs) - 5, 'more version')} are in diff()."] if len(diffs) > 5 else []
    return render("parts", "notes", settings) + Markup().join(blocks) + render("parts", "notes", more)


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
        try:
            frame = result.transitions(decision, unchanged=True).sort("traces", descending=True, maintain_order=True)
        except VerdictAnalyticsError:
            if not state_of(result).decision_field(decision).path:
                raise
            return cls(pl.DataFrame(), [], {})  # the model can give this field, but no replayed trace has it
        values = pl.concat([frame["before"], frame["after"]]).unique().sort(nulls_last=True).to_list()
        shown = frame.with_row_index()
        if not _fit_a_matrix(values):
            shown = shown.filter(pl.col("before").ne_missing(pl.col("after"))).head(_MAX_MOVES)
        return cls(frame, values, {(row["before"], row["after"]): row["index"] for row in shown.to_dicts()})

    def traces(self, index: int) -> int:
        return int(self.frame["traces"][index])

    def html(self, *, clickable: bool = False, chosen: int | None = None) -> Markup:
        if not self.frame.height:
            return render("parts", "empty", "No trace has this result both before and after.")
        flips = self.frame.filter(pl.col("before").ne_missing(pl.col("after")))
        most = flips["traces"].max() or 1
        if _fit_a_matrix(self.values):
            return render("replay", "matrix", self, most, clickable, chosen)
        rest = flips.slice(_MAX_MOVES)
        return render("replay", "moves", self, most, clickable, chosen, rest.height, int(rest["traces"].sum()))


def _fit_a_matrix(values: list[Any]) -> bool:
    return len(values) <= MAX_SIDE and fits_as_a_matrix([formats.label(each, 30) for each in values])


def matrices(result: Replay, overview: Overview | str, screen: Screen | None = None) -> dict[str, Markup]:
    """A table for each changed field of the outputs, by its name. Fields with many numbers are left to `deltas`."""
    if isinstance(overview, str):
        changed = (row for row in decisions(result) if row["is_output"] and row["changed"] and not row["numeric"])
        titles = fields_of(result, [row["decision_id"] for row in changed])
    else:
        titles = {field: overview.fields[field] for field in overview.fields_with_few_values}
    found = {}
    for field, title in list(titles.items())[:_MATRICES]:
        matrix = Matrix.of(result, field.name)
        if screen and matrix.values and not _shows_every_value(result, field, screen):
            drawn = render("parts", "empty", "Some of its values are not the model's own, so they are left out.")
        else:
            drawn = matrix.html()
        found[field.name] = render("parts", "titled", f"Results of {title}", drawn)
    return found


def _shows_every_value(result: Replay, field: DecisionField, screen: Screen) -> bool:
    rows = compared_rows(state_of(result), field, per_trace=False, unchanged=True)
    return all(screen.shows(field, text) for text in pl.concat([rows["before"], rows["after"]]).unique())


def _moved_numbers(result: Replay, screen: Screen | None, decision_ids: list[str]) -> list[Object]:
    """Rows of `deltas`, ready to show. With a `screen`, amounts are shown only of numbers that are the model's own."""
    titles, rows = decision_titles(result), []
    changed = {
        name for name, _, _, what, count in state_of(result).tally.rows("decision") if what == "changed" and count
    }
    for row in (row for name in decision_ids if name in changed for row in result.deltas(name).to_dicts()):
        field = DecisionField(row["decision_id"], tuple(row["field"].split(".")) if row["field"] else ())
        inside = screen.field_name(row["field"]) if screen and field.path else row["field"]
        is_shown = screen is None or screen.is_closed(field)
        has_share = row["sum_before"] > 0 and (is_shown or row["changed"] >= _FEWEST_IN_A_SHARE)
        share = row["sum_delta"] / row["sum_before"] if has_share else 0
        texts = {side: formats.number(row[side]) if is_shown else "left out" for side in _AMOUNTS}
        texts["name"] = ".".join(filter(None, (titles[field.decision_id], inside)))
        moved = f"{'+' if share > 0 else '−'}{formats.percent(abs(share))}" if share else None
        if row["changed"]:
            rows.append(row | texts | {"moved": moved})
    return rows


def deltas(result: Replay, screen: Screen | None = None) -> Markup:
    if not (rows := _moved_numbers(result, screen, list(decision_titles(result)))):
        return Markup()
    headings = {"name": "Number", "changed": "Changed", "increased": "Up", "decreased": "Down"}
    if any(row["to_null"] or row["from_null"] for row in rows):
        headings |= {"to_null": "To null", "from_null": "From null"}
    headings |= {
        "sum_before": "Total before",
        "sum_after": "Total after",
        "moved": "Total moves by",
        "mean_delta": "Mean change",
    }
    about = "Over the traces that the candidate answers. Inner decisions are included."
    columns = [(heading, key != "name") for key, heading in headings.items()]
    cells = [[f"{row[key]:,}" if isinstance(row[key], int) else row[key] or "–" for key in headings] for row in rows]
    table = render("parts", "grid", columns, cells[:_MAX_NUMBERS], len(cells[_MAX_NUMBERS:]))
    return render("parts", "titled", "Numbers that moved", table, about)


def totals(result: Replay, screen: Screen | None) -> list[str]:
    """A sentence for each number among the outputs that moves, in all the traces and not only those of its group."""
    found = []
    for row in _moved_numbers(result, screen, result.outputs)[:_TOTALS]:
        ways = {"increased": "rises", "decreased": "falls", "to_null": "becomes null", "from_null": "stops being null"}
        counts = ", ".join(f"{words} in {row[key]:,}" for key, words in ways.items() if row[key])
        total = f" Its sum over the answered traces moves by {row['moved']}." if row["moved"] else ""
        found.append(f"Among all the changed traces, {row['name']} {counts}.{total}")
    return found


def first_differences(result: Replay) -> pl.DataFrame:
    """`causes`, with a row per edit, whichever rules matched."""
    sums = pl.sum("traces", "changed", "failed", "depends_on_agent")
    grouped = result.causes().group_by("decision_id", "edit", maintain_order=True).agg(sums, pl.first("example"))
    return grouped.sort("traces", descending=True, maintain_order=True)


def causes(result: Replay) -> Markup:
    frame = first_differences(result)
    if not frame.height:
        return Markup()
    headings = {"decision_id": "Decision", "edit": "Edit there", "changed": "Changed", "failed": "Failing"}
    about = "Where each trace first departs from its old course. That edit need not be what changed its result."
    return render("parts", "titled", "First differences", grid(frame, headings, limit=12), about)


def card(result: Replay) -> Markup:
    state, overview = state_of(result), overview_of(result)
    blocks = [
        render("parts", "figures", list(statuses(result).values())),
        render("parts", "notes", notes.all_notes(state)),
        attribution(overview),
    ]
    blocks += [*matrices(result, overview).values(), deltas(result)]
    if inner := notes.inner_changes(state):
        blocks.append(render("report", "text", inner))
    return render("parts", "card", "Replay", about(result), blocks)


class BeforeAndAfter:
    """One trace, to draw beside its replay under a result, or under any that is edited from it."""

    def __init__(self, result: Replay, trace_id: str) -> None:
        self.recorded = read_record(source_of(result), trace_id)
        self._trace = OneTrace(job_of(result), self.recorded.trace_id or trace_id, self.recorded.wire)

    def html(self, result: Replay, *, values: bool = True) -> Markup:
        """Without `values`, each side shows only what its own model gives."""
        recorded = self.recorded
        if not values:
            recorded = replace(recorded, screen=Screen([Program(recorded.model) if recorded.model else None]))

        def replayed(*, baseline: bool) -> KnownTrace:
            program = program_of(result.baseline if baseline and result.baseline else result.model)
            wire = self._trace.replayed(state_of(result), baseline=baseline)
            screen = None if values else Screen([program])
            return replace(recorded, wire=wire, model=program.model, calls={}, notes=[], screen=screen)

        after = replayed(baseline=False)
        if result.baseline is None:
            return comparison(recorded, after, ("Recorded", "Candidate"))
        return comparison(replayed(baseline=True), after, ("Baseline", "Candidate"))
