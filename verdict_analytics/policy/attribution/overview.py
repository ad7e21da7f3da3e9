"""What screens lead with: each changed or failing trace counted once, under its main change, with the edits behind it.

A result can have several fields, and a number can move in thousands of ways. So a trace stands under the first field
that changed, fields with few values coming first, and numbers are grouped by the direction in which they moved.
"""

import json
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import polars as pl

from verdict_analytics.policy.attribution.tables import EDIT, MEASURES, attribute, decision_titles, output_ids, sums
from verdict_analytics.records.decision_names import DecisionField
from verdict_analytics.records.result_shapes import ResultShapes
from verdict_analytics.replay.results.result import Replay, state_of

MayShow = Callable[[DecisionField, str], bool]  # whether a field's value, given as JSON, may be named
Measure = Literal["needed", "alone", "share"]

_MAX_FIELDS = 12  # of one output
_FEW_NUMBERS = 8
_MAX_TRANSITIONS = 6  # that are named, of all fields together


class EditPart(NamedTuple):
    """An edit's part in some traces."""

    number: int  # of the edit, the same in every group
    edited_id: str
    edited_name: str
    edit: str
    needed: int
    alone: int
    share: float


@dataclass
class Group:
    """Traces that changed alike."""

    title: str  # of the field; empty where the change is not in one field
    change: str  # in words, unless `transition` gives it
    transition: tuple[Any, Any] | None = None
    unchanged: tuple[str, ...] = ()  # the titles of the fields that come first, and so did not change in these traces
    failed: bool = False
    traces: int = 0
    parts: list[EditPart] = field(default_factory=list)

    def label(self, spell: Callable[[Any], str]) -> str:
        """The change in a few words, with values as `spell` writes them."""
        if self.transition:
            return f"{self.title}: {' → '.join(map(spell, self.transition))}"
        return f"{self.title} {self.change}" if self.title else self.change.capitalize()


def fields_of(result: Replay, decision_ids: list[str]) -> dict[DecisionField, str]:
    """The fields that either side gives these decisions' results, each with a title; else the whole result."""
    state, titles, found = state_of(result), decision_titles(result), {}
    sides = [ResultShapes(program) for program in (state.job.candidate, *state.earlier_programs)]
    for name in decision_ids:
        paths = list(dict.fromkeys(path for side in sides for path in side.of_id(name).field_paths()))
        for path in paths[:_MAX_FIELDS] or [()]:
            found[DecisionField(name, path)] = ".".join((titles.get(name, name), *path))
    return found


class Overview:
    """`groups` add up to the replay's changed and newly failing traces, and `edits` has their totals by edit."""

    def __init__(self, result: Replay, may_show: MayShow | None = None, executor: Executor | None = None) -> None:
        outputs, names = output_ids(result), decision_titles(result)
        self._titles = fields_of(result, outputs)
        leaves = list(self._titles)
        wholes = [whole for name in outputs if (whole := DecisionField(name)) not in leaves]
        # A change that is in none of the listed fields still counts, under the whole result.
        self._titles |= {whole: names[whole.decision_id] for whole in wholes}
        found = attribute(result, tuple(self._titles), outputs_only=True, executor=executor)
        self._may_show, self.notes = may_show, found.notes
        self.groups: list[Group] = []
        self._grouped = [found.traces.clear().select("trace_id", "pattern", group=pl.lit(0, pl.Int64))]
        self._add(Group("", "newly failing", failed=True), found.traces.filter("failed"))
        answered = found.traces.filter(~pl.col("failed"))
        self._add(Group("", "no longer failing"), answered.filter("failed_before").unique("trace_id", keep="first"))
        rows = {each: answered.filter(~pl.col("failed_before"), field=each.name) for each in self._titles}
        changed = sorted((leaf for leaf in leaves if rows[leaf].height), key=lambda leaf: _variety(rows[leaf]))
        # The fields that changed, the main one first, and those of them that a matrix can show.
        self.fields = {each: self._titles[each] for each in changed}
        self.fields_with_few_values = [each for each in changed if not _is_many_numbers(rows[each])]
        earlier: list[str] = []
        for each in (*changed, *wholes):
            own = rows[each].join(pl.concat(self._grouped), on="trace_id", how="anti") if earlier else rows[each]
            self._add_field(each, own, tuple(earlier))
            earlier += [self._titles[each]] if rows[each].height else []
        self._traces = pl.concat(self._grouped)
        counts = state_of(result).tally.statuses()
        if (rest := counts["changed"] + counts["failed"] - self._traces.height) > 0:
            self.groups.append(Group("", "changed in another way, and not attributed", traces=rest))
        totals = sums(self._traces, found.parts, ()).sort(-pl.col("share"), *EDIT).with_row_index("number")
        self.edits = [EditPart(*row) for row in totals.select(*EditPart._fields).rows()]
        self._parts = found.parts.join(totals.select("number", *EDIT), on=EDIT)
        by_group = sums(self._traces, found.parts, ("group",)).join(totals.select("number", *EDIT), on=EDIT)
        for group, *row in by_group.sort(-pl.col("share"), "number").select("group", *EditPart._fields).rows():
            if any(row[-len(MEASURES) :]):
                self.groups[group].parts.append(EditPart(*row))

    def trace_ids(self, group: int | None = None, edit: int | None = None, measure: Measure = "share") -> pl.Series:
        """A group's traces, or all; and of those, the ones that count in an edit's measure."""
        rows = self._traces if group is None else self._traces.filter(group=group)
        if edit is not None:
            counting = self._parts.filter(pl.col(measure).cast(pl.Float64) != 0, number=edit)
            rows = rows.join(counting, on="pattern", how="semi")
        return rows["trace_id"]

    def parts_in(self, trace_ids: list[str]) -> dict[str, list[EditPart]]:
        """The edits that have a share in each of a few traces, the greatest first."""
        rows = self._traces.filter(pl.col("trace_id").is_in(trace_ids)).join(self._parts, on="pattern")
        found: dict[str, list[EditPart]] = {}
        ranked = rows.filter(pl.col("share") != 0).sort(-pl.col("share"), "number")
        for trace_id, *row in ranked.select("trace_id", *EditPart._fields).rows():
            found.setdefault(trace_id, []).append(EditPart(*row))
        return found

    def _add(self, group: Group, rows: pl.DataFrame) -> None:
        if rows.height:
            group.traces = rows.height
            self._grouped.append(rows.select("trace_id", "pattern", group=pl.lit(len(self.groups), pl.Int64)))
            self.groups.append(group)

    def _add_field(self, each: DecisionField, rows: pl.DataFrame, unchanged: tuple[str, ...]) -> None:
        title, room = self._titles[each], _MAX_TRANSITIONS - sum(bool(group.transition) for group in self.groups)
        pairs = rows.group_by("before", "after").len().sort(-pl.col("len").cast(pl.Int64), "before", "after")
        if pairs.height > room and (_is_numeric(pairs) or pairs.head(room)["len"].sum() < rows.height / 2):
            room = 0
        left = rows
        for before, after, _ in pairs.head(room).rows():
            if self._may_show is None or (self._may_show(each, before) and self._may_show(each, after)):
                is_pair = (pl.col("before") == before) & (pl.col("after") == after)
                self._add(Group(title, "", (json.loads(before), json.loads(after)), unchanged), left.filter(is_pair))
                left = left.filter(~is_pair)
        old, new = (pl.col(side).cast(pl.Float64, strict=False) for side in ("before", "after"))
        is_rest = left.height < rows.height
        ways = {
            "goes up": new > old,
            "goes down": new < old,
            "becomes null": pl.col("after") == "null",
            "is no longer null": pl.col("before") == "null",
            "changes": pl.lit(True),
        }
        for words, test in ways.items():
            change = f"{words}, in other ways than above" if is_rest else words
            self._add(Group(title, change, None, unchanged), left.filter(test))
            left = left.filter(~test.fill_null(False))


def _is_numeric(rows: pl.DataFrame) -> bool:
    return any(rows[side].cast(pl.Float64, strict=False).count() for side in ("before", "after"))


def _is_many_numbers(rows: pl.DataFrame) -> bool:
    is_numeric, values = _variety(rows)
    return is_numeric and values > _FEW_NUMBERS


def _variety(rows: pl.DataFrame) -> tuple[bool, int]:
    return _is_numeric(rows), pl.concat([rows["before"], rows["after"]]).n_unique()
