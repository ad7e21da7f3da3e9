"""`result.explore()`: edit the candidate on the left, and see on the right what that does."""

from pathlib import Path, PurePath
from typing import Any, Generic, TypeVar

import ipywidgets
import polars as pl
from markupsafe import Markup

from verdict_analytics.display import formats, replay_views
from verdict_analytics.display.html import collected, render
from verdict_analytics.display.replay_views import STATUSES, Matrix
from verdict_analytics.display.tables import sheet_of
from verdict_analytics.display.trace.tree import read_record, tree
from verdict_analytics.display.widgets.panel import Frame, row
from verdict_analytics.errors import VerdictAnalyticsError
from verdict_analytics.loaded.model import program_of
from verdict_analytics.model import elements as el
from verdict_analytics.model.edit import cells, find_cell
from verdict_analytics.model.walk import owners, walk
from verdict_analytics.replay.results.result import Replay, source_of

Result = TypeVar("Result", bound=Replay)
Address = tuple[str, str, int | str | None, int | None]  # decision, entry, rule, column

_PAGE, _MAX_RULES = 5, 200
_UNDONE = 10  # edits that can be undone one by one: each holds a whole replay


class ReplayExplorer(Frame, Generic[Result]):
    """A replay's changes, transitions and traces, with a candidate that can be edited and saved."""

    def __init__(self, result: Result) -> None:
        super().__init__()
        self._history: list[tuple[Result, dict[Address, str]]] = [(result, {})]  # with the texts replaced so far
        self._status: str | None = None
        self._pair: tuple[Any, Any] | None = None  # the chosen cell's before and after
        self._tab, self._page, self._opened, self._saved = "Changes", 0, "", set[Path]()
        self._listed, self._label = pl.DataFrame(), ""
        self._matrix: Matrix | None = None
        model, found = program_of(result.model).model, replay_views.decisions(result)
        editable = [(formats.label(owner.title), owner.id) for owner in owners(model) if cells(owner)]
        results = [(formats.label(each["decision_name"] or each["decision_id"]), each["decision_id"]) for each in found]
        self._decision = ipywidgets.Dropdown(description="Transitions of", options=results)
        self._owner = ipywidgets.Dropdown(description="Edit", options=editable)
        if results and results[0] in editable:
            self._owner.value = results[0][1]
        self._path = ipywidgets.Text(f"{PurePath(model.filename).stem}-edited.{model.format}", description="Save as")
        self._undo = ipywidgets.Button(description="Undo edit", disabled=True)
        save = ipywidgets.Button(description="Save model", button_style="primary")
        for control in (self._decision, self._owner, self._path):
            control.layout.flex = "2 1 200px" if control is self._path else "1 1 140px"
        self._decision.observe(lambda _: self._act("status", None), "value")
        self._owner.observe(lambda _: self._act("tab", "Edit"), "value")
        self._undo.on_click(lambda _: self._act("undo"))
        save.on_click(lambda _: self._act("save"))
        headline, self._told = self._panel("headline"), self._panel("told")
        left, right = self._panel("model", "480px"), ipywidgets.VBox([self._panel("matrix"), self._panel("traces")])
        controls = row("va-controls", self._decision, self._owner, self._undo, self._path, save)
        self.children = [
            headline,
            controls,
            self._error,
            self._told,
            row("va-columns", left, right),
            self._panel("pair"),
        ]
        self._act("status", None)

    @property
    def result(self) -> Result:
        """The replay with the edits made so far."""
        return self._history[-1][0]

    def __repr__(self) -> str:
        return f"<Explorer of a replay: {replay_views.about(self.result)}>"

    def _on_tab(self, name: str) -> None:
        self._tab = name
        self._draw_model()

    def _on_status(self, status: str | None) -> None:
        self._status, self._pair = status, None
        self._draw_all()

    def _on_cell(self, index: int) -> None:
        assert self._matrix is not None
        cell = self._matrix.frame.row(index, named=True)
        self._status, self._pair = None, (cell["before"], cell["after"])
        self._draw_all()

    def _on_page(self, page: int) -> None:
        self._page = page
        if self._listed.height:
            self._on_trace(self._listed["trace_id"][page * _PAGE])
        else:
            self._draw_list()
            self._panels["pair"].show("")

    def _on_trace(self, trace_id: str) -> None:
        self._opened = trace_id
        self._draw_list()
        self._panels["pair"].show("")  # should the next line fail, no other trace's trees may stand in
        found = self._listed.filter(trace_id=trace_id).row(0, named=True)
        if found["status"] == "unreplayable":
            record = read_record(source_of(self.result), trace_id)
            record.notes.insert(
                0, f"Not replayed, so this is the recording alone: {found['detail'] or found['reason']}"
            )
            self._panels["pair"].show(tree(record))
        else:
            self._panels["pair"].show(replay_views.before_and_after(self.result, trace_id))

    def _on_edit(self, decision: str, entry: str, rule: int | str | None, column: int | None, text: str) -> None:
        result, originals = self._history[-1]
        was = find_cell(program_of(result.model).model, decision, rule, column, entry).text
        if text == was:
            return
        try:
            with collected():  # the summary's notes say the same
                edited = result.edit(decision, text, rule=rule, column=column, entry=entry)
        except VerdictAnalyticsError as error:
            self._panels["model"].html = ""  # or the refused text would stay in its box
            self._draw_model()
            raise VerdictAnalyticsError(f"{text!r} was not applied. {error}") from None
        self._history.append((edited, {(decision, entry, rule, column): was} | originals))
        del self._history[1:-_UNDONE]
        self._draw_all()

    def _on_undo(self) -> None:
        del self._history[max(1, len(self._history) - 1) :]
        self._draw_all()

    def _on_save(self) -> None:
        self._told.show("")
        path = Path(self._path.value.strip()).expanduser().resolve()
        if path.exists() and path not in self._saved:
            raise VerdictAnalyticsError(f"{path} exists, and was not overwritten. Give a new file name.")
        self.result.model.save(path)
        self._saved.add(path)
        self._told.show(render("parts", "notes", [f"Saved {path}, version {self.result.model.hash[:12]}."], "good"))

    def _draw_all(self) -> None:
        summary, edits = self.result.summary(), len(self._history[-1][1])
        figures, about = replay_views.statuses(summary), replay_views.about(self.result)
        headline = render("replay", "headline", about, edits, list(STATUSES), figures, self._status, summary["notes"])
        self._panels["headline"].show(headline)
        self._undo.disabled = not edits
        self._told.show("")
        self._draw_model()
        with collected() as notes:
            self._draw_matrix()
        self._panels["matrix"].html += str(render("parts", "notes", [n for n in notes if n not in summary["notes"]]))
        self._on_page(0)

    def _draw_matrix(self) -> None:
        """An edit can empty the chosen cell, which is then let go."""
        result, decision = self.result, self._decision.value
        self._matrix = Matrix.of(result, decision) if decision else None
        chosen = self._matrix.cells.get(self._pair) if self._matrix and self._pair else None
        if self._pair and chosen is not None:
            before, after = self._pair
            self._listed = result.flips(decision, before=before, after=after)
            self._label = f"{formats.label(before, 24)} → {formats.label(after, 24)}"
        elif self._status:
            flag = self._status in result.traces.columns
            self._listed = result.traces.filter(pl.col(self._status) if flag else pl.col("status") == self._status)
            self._label = STATUSES[self._status][0]
        else:
            self._listed, self._label = result.flips(), "changed or newly failing"
        if self._matrix is None:
            self._panels["matrix"].show(render("parts", "empty", "No decision was replayed."))
        else:
            drawn, hint = self._matrix.html(clickable=True, chosen=chosen), "Click a number to list its traces."
            self._panels["matrix"].show(render("parts", "titled", f"Results of {self._decision.label}", drawn, hint))

    def _draw_list(self) -> None:
        rows = self._listed.slice(self._page * _PAGE, _PAGE).to_dicts()
        paging, tz = (self._listed.height, self._page, _PAGE), source_of(self.result).tz
        self._panels["traces"].show(render("replay", "flips", rows, *paging, self._label, self._opened, tz))

    def _draw_model(self) -> None:
        bodies = {"Changes": replay_views.changes, "Causes": self._causes, "Edit": self._editor}
        tabs = render("explorer", "tabs", list(bodies), self._tab, bodies[self._tab](self.result))
        self._panels["model"].show(tabs, f"{self._tab} {self._owner.value}")

    def _causes(self, result: Result) -> Markup:
        return replay_views.causes(result) + replay_views.deltas(result) or render("parts", "empty", "Nothing changed.")

    def _editor(self, result: Result) -> Markup:
        logic = next((o.logic for o in owners(program_of(result.model).model) if o.id == self._owner.value), None)
        parts: list[tuple[str, object, str]] = []
        for path, node in walk(logic):
            if isinstance(node, el.DecisionTable):
                parts.append(("/".join(path), sheet_of(node), ""))
            elif isinstance(node, el.LiteralExpression):
                parts.append(("/".join(path), None, node.text))
        return render("replay", "editor", self._owner.value, parts, self._history[-1][1], _MAX_RULES)
