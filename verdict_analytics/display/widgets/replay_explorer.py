"""`result.explore()`: edit the candidate on the left, and see on the right what that does."""

from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any, Generic

import ipywidgets
import polars as pl
from markupsafe import Markup

from verdict_analytics.display import formats, replay_views
from verdict_analytics.display.attribution_view import Chosen, attribution, overview_of
from verdict_analytics.display.html import collected, render
from verdict_analytics.display.replay_views import STATUSES, BeforeAndAfter, Matrix
from verdict_analytics.display.trace.tree import tree
from verdict_analytics.display.widgets.cell_editor import Address, CellEditor, Result
from verdict_analytics.display.widgets.panel import Frame, row
from verdict_analytics.errors import VerdictAnalyticsError
from verdict_analytics.loaded.model import program_of
from verdict_analytics.model.edit import cells
from verdict_analytics.model.walk import owners
from verdict_analytics.policy.attribution.overview import Measure, Overview, fields_of
from verdict_analytics.policy.attribution.tables import decision_titles
from verdict_analytics.replay.kept.tally import FLAGS
from verdict_analytics.replay.results import notes
from verdict_analytics.replay.results.result import source_of, state_of

_PAGE = 5
_ORDER = ["started_at", "trace_id"]
_OF_THE_RESULT = ("attribution", "matrix", "traces", "pair")  # panels that take more than the counts to draw
_MEASURES = {"needed": "{} is needed", "alone": "{} is enough alone", "share": "{} has a share"}


class ReplayExplorer(Frame, Generic[Result]):
    """A replay's changes, the edits behind them and their traces, with a candidate that can be edited and saved."""

    def __init__(self, result: Result) -> None:
        super().__init__()
        self._editor, self._overview = CellEditor(result), overview_of(result)
        # At most one of these three says which traces are listed.
        self._status: str | None = None
        self._pair: tuple[Any, Any] | None = None  # the chosen cell's before and after
        self._chosen: Chosen | None = None
        self._tab, self._page, self._opened, self._saved = "Changes", 0, "", set[Path]()
        self._listed, self._label = pl.DataFrame(), ""  # `_listed` has only `trace_id` and `started_at`
        self._rows: dict[str, dict[str, Any]] = {}  # the page's rows of `traces` by id, in time order
        self._matrix: Matrix | None = None
        self._trees: BeforeAndAfter | None = None  # of the open trace, which an edit often leaves first in the list
        controls = self._controls()
        headline, self._told = self._panel("headline"), self._panel("told")
        left = self._panel("model", "480px")
        left.is_editor = True
        left.observe(self._on_typing, "typed")
        right = ipywidgets.VBox([self._panel(name) for name in _OF_THE_RESULT[:-1]])
        self.children = [
            headline,
            controls,
            self._error,
            self._told,
            row("va-columns", left, right),
            self._panel("pair"),
        ]
        with self._guarded():
            self._draw_counts()
            self._draw_traces()

    @property
    def result(self) -> Result:
        """The replay with the edits made so far."""
        return self._editor.result

    def __repr__(self) -> str:
        return f"<Explorer of a replay: {replay_views.about(self.result)}>"

    def _controls(self) -> ipywidgets.HBox:
        result, model = self.result, program_of(self.result.model).model
        replayed = {name for name, *_ in state_of(result).tally.rows("decision")}
        inner = [name for name in decision_titles(result) if name in replayed and name not in result.outputs]
        changed = {} if isinstance(self._overview, str) else self._overview.fields
        fields = changed | fields_of(result, [*result.outputs, *inner])
        editable = [(formats.label(owner.title), owner.id) for owner in owners(model) if cells(owner)]
        results = [(formats.label(title), field.name) for field, title in fields.items()]
        self._decision = ipywidgets.Dropdown(description="Transitions of", options=results)
        self._owner = ipywidgets.Dropdown(description="Edit", options=editable)
        if fields and (main := next(iter(fields)).decision_id) in dict(editable).values():
            self._owner.value = main
        self._path = ipywidgets.Text(f"{PurePath(model.filename).stem}-edited.{model.format}", description="Save as")
        self._undo = ipywidgets.Button(description="Undo edit", disabled=True)
        save = ipywidgets.Button(description="Save model", button_style="primary")
        for control in (self._decision, self._owner, self._path):
            control.layout.flex = "2 1 200px" if control is self._path else "1 1 140px"
        self._decision.observe(lambda _: self._act("status", None), "value")
        self._owner.observe(lambda _: self._act("tab", "Edit"), "value")
        self._undo.on_click(lambda _: self._act("undo"))
        save.on_click(lambda _: self._act("save"))
        return row("va-controls", self._decision, self._owner, self._undo, self._path, save)

    def _on_tab(self, name: str) -> None:
        self._tab = name
        self._draw_model()

    def _on_status(self, status: str | None) -> None:
        self._choose(status=status)

    def _on_cell(self, index: int) -> None:
        assert self._matrix is not None
        cell = self._matrix.frame.row(index, named=True)
        self._choose(pair=(cell["before"], cell["after"]))

    def _on_traces_of(self, group: int | None, edit: int | None, measure: Measure) -> None:
        self._choose(chosen=(group, edit, measure))

    def _choose(
        self, status: str | None = None, pair: tuple[Any, Any] | None = None, chosen: Chosen | None = None
    ) -> None:
        self._status, self._pair, self._chosen = status, pair, chosen
        self._draw_headline()
        self._draw_traces()

    def _on_page(self, page: int) -> None:
        ids = self._listed.lazy().sort(_ORDER).slice(page * _PAGE, _PAGE).collect()["trace_id"].to_list()
        rows = state_of(self.result).scan("traces", pl.col("trace_id").is_in(ids)).sort(_ORDER)
        self._page, self._rows = page, {each["trace_id"]: each for each in rows.collect().to_dicts()} if ids else {}
        if ids:
            self._on_trace(ids[0])
        else:
            self._draw_list()
            self._panels["pair"].show("")

    def _on_trace(self, trace_id: str) -> None:
        self._opened = trace_id
        self._draw_list()
        found = self._rows[trace_id]
        self._panels["pair"].show("")  # should the next line fail, no other trace's trees may stand in
        if self._trees is None or self._trees.recorded.trace_id != trace_id:
            self._trees = BeforeAndAfter(self.result, trace_id)
        if found["status"] == "unreplayable":
            note = f"Not replayed, so this is the recording alone: {found['detail'] or found['reason']}"
            record = self._trees.recorded
            self._panels["pair"].show(tree(replace(record, notes=[note, *record.notes])))
        else:
            self._panels["pair"].show(self._trees.html(self.result))

    def _on_edit(self, decision: str, entry: str, rule: int | str | None, column: int | None, text: str) -> None:
        self._told.show("")
        try:
            is_changed = self._editor.apply(Address(decision, entry, rule, column), text)
        except VerdictAnalyticsError:
            self._draw_model()  # with the refusal at its cell
            raise
        if is_changed:
            self._draw_another_result()
        else:
            self._draw_model()

    def _on_typing(self, _change: object) -> None:
        self._told.show("")  # "Saved" no longer describes what is on the screen
        if self._editor.drop_refusals(self._panels["model"].typed):
            self._act("tab", self._tab)

    def _on_undo(self) -> None:
        self._editor.undo()
        self._told.show("")
        self._draw_another_result()

    def _on_save(self) -> None:
        self._told.show("")
        if unapplied := self._editor.unapplied(self._panels["model"].typed):
            self._draw_model()
            raise VerdictAnalyticsError("\n".join(["Nothing was written.", *unapplied]))
        path = Path(self._path.value.strip()).expanduser().resolve()
        if path.exists() and path not in self._saved:
            raise VerdictAnalyticsError(f"{path} exists, and was not overwritten. Give a new file name.")
        self.result.model.save(path)
        self._saved.add(path)
        text, tone = f"Saved {path}, version {self.result.model.hash[:12]}.", "good"
        if any(finding.severity == "error" for finding in state_of(self.result).added_findings):
            text, tone = f"{text} It has the lint errors that are listed above.", "warn"
        self._told.show(render("parts", "notes", [text], tone))

    def _draw_another_result(self) -> None:
        """The counts reach the browser at once. Each other panel stays faded until its turn has come."""
        self._chosen = None  # groups and edits are numbered anew
        for name in _OF_THE_RESULT:
            self._panels[name].fade()
        self._draw_counts()
        self._draw_matrix()
        # Attribution replays every mix of the edits, which can take many times as long as the edit itself.
        self._overview = "Attribution was interrupted. `result.attribution()` gives it."
        with self._guarded():
            self._list_traces()
        self._overview = overview_of(self.result)
        self._draw_attribution()
        self._draw_list()  # which now names each trace's edits

    def _draw_counts(self) -> None:
        self._draw_headline()
        self._undo.disabled = not self._editor.originals
        self._draw_model()

    def _draw_headline(self) -> None:
        result, state = self.result, state_of(self.result)
        figures = replay_views.about(result), len(self._editor.originals), replay_views.statuses(result)
        remarks = notes.inner_changes(state), notes.all_notes(state)
        self._panels["headline"].show(render("replay", "headline", *figures, self._status, *remarks))

    def _draw_model(self) -> None:
        bodies = {"Changes": replay_views.changes, "Edit": self._cells, "Details": _details}
        tabs = render("explorer", "tabs", list(bodies), self._tab, bodies[self._tab](self.result))
        self._panels["model"].show(tabs, f"{self._tab} {self._owner.value}")

    def _cells(self, _result: Result) -> Markup:
        return self._editor.html(self._owner.value)

    def _draw_matrix(self) -> None:
        """An edit can empty the chosen cell, which is then let go."""
        if self._decision.value is None:
            self._panels["matrix"].show(render("parts", "empty", "No decision was replayed."))
            return
        with collected() as warnings:
            self._matrix = Matrix.of(self.result, self._decision.value)
        chosen = self._matrix.cells.get(self._pair) if self._pair else None
        self._pair = None if chosen is None else self._pair
        drawn = self._matrix.html(clickable=True, chosen=chosen) + render("parts", "notes", warnings)
        hint = "Click a number to list its traces."
        self._panels["matrix"].show(render("parts", "titled", f"Results of {self._decision.label}", drawn, hint))

    def _draw_traces(self) -> None:
        self._draw_attribution()
        self._draw_matrix()
        self._list_traces()

    def _draw_attribution(self) -> None:
        self._panels["attribution"].show(attribution(self._overview, clickable=True, chosen=self._chosen))

    def _list_traces(self) -> None:
        (self._label, test), state = self._selection(), state_of(self.result)
        self._listed = state.flipped if test is None else state.scan("traces", test).select(_ORDER).collect()
        self._on_page(0)

    def _selection(self) -> tuple[str, pl.Expr | None]:
        """The traces to list, in words and as a test of `traces`. With no test, they are the flips."""
        if self._pair:
            before, after = self._pair
            ids = self.result.flips(self._decision.value, before=before, after=after)["trace_id"]
            return f"{formats.label(before, 24)} → {formats.label(after, 24)}", pl.col("trace_id").is_in(ids.implode())
        if self._chosen and isinstance(self._overview, Overview):
            ids = self._overview.trace_ids(*self._chosen)
            return _in_words(self._overview, self._chosen), pl.col("trace_id").is_in(ids.implode())
        if self._status:
            test = pl.col(self._status) if self._status in FLAGS else pl.col("status") == self._status
            return STATUSES[self._status][0], test
        return "changed or newly failing", None

    def _draw_list(self) -> None:
        ids, rows = list(self._rows), list(self._rows.values())
        edits = self._overview.parts_in(ids) if isinstance(self._overview, Overview) else {}
        paging, tz = (self._listed.height, self._page, _PAGE), source_of(self.result).tz
        self._panels["traces"].show(render("replay", "flips", rows, edits, *paging, self._label, self._opened, tz))


def _details(result: Result) -> Markup:
    return replay_views.deltas(result) + replay_views.causes(result) or render("parts", "empty", "Nothing changed.")


def _in_words(overview: Overview, chosen: Chosen) -> str:
    group, edit, measure = chosen
    words = [] if group is None else [overview.groups[group].label(formats.label)]
    if edit is not None:
        words.append(_MEASURES[measure].format(formats.label(overview.edits[edit].edited_name, 40)))
    return ", ".join(words)
