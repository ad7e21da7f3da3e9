"""`archive.explore()`: aggregates on the left, and on the right the traces behind whatever was clicked."""

import json
from collections.abc import Callable
from datetime import timedelta
from typing import Any

import ipywidgets
import polars as pl
from markupsafe import Markup

from verdict_analytics.analysis.explore import browse
from verdict_analytics.analysis.explore.browse import FAILED, PAGE, Filters, Pick
from verdict_analytics.analysis.explore.find import find
from verdict_analytics.display import formats
from verdict_analytics.display.html import collected, render
from verdict_analytics.display.trace.nodes import Record
from verdict_analytics.display.trace.tree import read_record, tree
from verdict_analytics.display.widgets.aggregates import Aggregates, cost_bars
from verdict_analytics.display.widgets.panel import Frame, row
from verdict_analytics.errors import VerdictAnalyticsError
from verdict_analytics.store.lookup import narrowed
from verdict_analytics.store.source import Source

_TABS = ("Rules", "Outcomes", "Cost")
_CALLS_PAGE = 10


class Explorer(Frame):
    """Filters, aggregates, a paged list of traces and one trace's tree."""

    def __init__(self, source: Source, viewing: Callable[[Source], Any]) -> None:
        super().__init__()
        self._source, self._viewing = source, viewing
        self._whole = self._totals = Aggregates(Filters(source))
        self._tab, self._version, self._pick, self._page = _TABS[0], 0, Pick(), 0
        self._drill: list[str | None] = []  # a provider, then one of its models
        self._calls_page, self._opened, self._setting = 0, "", False
        self._record: Record | None = None
        self._filter_notes: list[str] = []
        self._listed: tuple[int, list[dict[str, Any]]] = (0, [])
        self._filters = {
            "model": ipywidgets.Dropdown(description="Model"),
            "version": ipywidgets.Dropdown(description="Version"),
            "first": ipywidgets.DatePicker(description="From"),
            "last": ipywidgets.DatePicker(description="To"),
            "outcome": ipywidgets.Dropdown(description="Outcome"),
            "search": ipywidgets.Text(description="Search", placeholder="Id or input value", continuous_update=False),
        }
        for name, control in self._filters.items():
            control.layout.flex = "0 0 128px" if name in ("first", "last") else "1 1 130px"
            control.observe(self._filtered, "value")
        timeline, aggregates = self._panel("timeline"), self._panel("aggregates", "750px")
        traces = ipywidgets.VBox([self._panel("traces"), self._panel("tree", "545px")])
        controls = row("va-controls", *self._filters.values())
        self.children = [controls, self._error, timeline, row("va-columns", aggregates, traces)]
        with self._guarded():
            self._offer_choices()
            self._draw_all()

    @property
    def selection(self) -> Any:
        """The traces in the list, on all of its pages, as an Archive view."""
        return self._viewing(browse.as_source(self._totals.scope, self._pick))

    def __repr__(self) -> str:
        return f"<Explorer of {self._source.root.name}: {self._listed[0]:,} traces listed>"

    # Filters

    def _offer_choices(self) -> None:
        """Versions and outcomes are those of the chosen model."""
        model, found = self._filters["model"].value, self._whole.versions
        offered = browse.outcome_choices(Filters(narrowed(self._source, model)))
        outcomes = [(_outcome_label(*each), each) for each in offered]
        own = [each for each in found if model in (None, each["model_id"])]
        choices = {
            "model": [(formats.label(each), each) for each in sorted({each["model_id"] for each in found})],
            "version": [(each["label"], each["model_hash"]) for each in own if each["model_hash"]],
            "outcome": outcomes + [("Failed", FAILED)] * any(each["failed_traces"] for each in own),
        }
        self._setting = True
        try:
            for name, options in choices.items():
                control, chosen = self._filters[name], self._filters[name].value
                control.options = [(f"All {name}s", None), *options]
                control.index = next((n for n, (_, value) in enumerate(options, 1) if value == chosen), 0)
        finally:
            self._setting = False

    def _filtered(self, change: dict[str, Any]) -> None:
        if self._setting:
            return
        with self._guarded():
            if change["owner"] is self._filters["model"]:
                self._offer_choices()
            with collected() as notes:
                scope = self._scope(notes)
            self._totals = self._whole if scope == self._whole.scope else Aggregates(scope, self._whole)
            self._filter_notes, self._version, self._pick, self._drill = notes, 0, Pick(), []
            self._draw_all()

    def _scope(self, notes: list[str]) -> Filters:
        model, version, first, last, outcome, search = (control.value for control in self._filters.values())
        if first and last and first > last:
            notes.append(f"From ({first}) is after To ({last}), so nothing matches.")
            return Filters(narrowed(self._source, trace_ids=[]))
        scope = Filters(narrowed(self._source, model, version, first, last and last + timedelta(days=1)))
        models = frozenset(each["model_id"] for each in self._whole.versions)
        if text := search.strip():
            found = find(scope.source, text)
            if not found.height and (found := find(scope.source, text, contains=True)).height:
                notes.append(f"Nothing equals {formats.value(text, 60)}. These traces contain it.")
            scope = scope.keeping(found.select("trace_id").to_arrow(), models)
        if outcome:
            with scope.open() as session:
                scope = scope.keeping(browse.with_outcome(session, outcome), models)
        return scope

    # Clicks

    def _on_tab(self, name: str) -> None:
        self._tab = name
        self._draw_aggregates()

    def _on_version(self, index: int) -> None:
        self._version = index
        self._draw_aggregates()

    def _on_table(self, index: int, decision_id: str, title: str, kind: str, rule_id: str, position: str) -> None:
        version = self._totals.versions[index]
        with self._totals.scope.open() as session:
            sql, values = browse.table_pick(session, version, decision_id, kind, rule_id)
        what = {"rule": f"rule {position or rule_id}", "defaulted": "table default used"}.get(kind, "no rule matched")
        label = f"{formats.label(title, 30)}: {what}" + f", in {version['label']}" * (len(self._totals.versions) > 1)
        self._choose(
            Pick(("table", index, decision_id, title, kind, rule_id, position), label, sql, values, decision_id)
        )

    def _on_result(self, model_id: str, decision_id: str, outputs: list[str], among: bool, label: str) -> None:
        sql, values = browse.result_pick(model_id, decision_id, outputs, inside=among)
        self._choose(Pick(("result", model_id, decision_id, outputs, among, label), label, sql, values, decision_id))

    def _on_period(self, start: str, end: str, label: str) -> None:
        self._choose(Pick(("period", start, end, label), label, *browse.period_pick(start, end)))

    def _on_cost(self, path: list[str | None]) -> None:
        self._drill, self._calls_page = path, 0
        if not path:
            self._choose(Pick())
            return
        sql, values = browse.calls_pick(path)
        label = f"Calls to {formats.label(path[-1] or '(no name)')}"
        self._choose(Pick(("cost", path), label, sql, values, "agent"), toggle=False)

    def _on_calls(self, page: int) -> None:
        self._calls_page = page
        self._draw_aggregates()

    def _on_clear(self) -> None:
        self._drill = []
        self._choose(Pick())

    def _on_page(self, page: int) -> None:
        self._list(page)

    def _on_trace(self, trace_id: str, focus: str | None = None) -> None:
        self._opened = trace_id
        self._draw_list()  # which the user can see while the tree is read
        if self._record is None or self._record.trace_id != trace_id:
            self._record = read_record(self._source, trace_id)
        self._panels["tree"].show(tree(self._record, focus=focus or self._pick.focus, narrow=True), trace_id)

    def _on_statement(self, statement_id: str) -> None:
        from verdict_analytics.display.chain import chain_view

        whole = Source(self._source.root, tz=self._source.tz, prices=self._source.prices)
        self._opened = ""
        self._panels["tree"].show(chain_view(whole, statement_id), statement_id)
        self._draw_list()

    def _choose(self, pick: Pick, *, toggle: bool = True) -> None:
        """A second click on the same thing lets go of it."""
        self._pick = Pick() if toggle and pick.action == self._pick.action else pick
        self._draw_all()

    # Drawing

    def _draw_all(self) -> None:
        with self._totals.scope.open():
            self._draw_timeline()
            self._draw_aggregates()
            self._list(0)

    def _draw_timeline(self) -> None:
        period, columns = self._totals.timeline
        about = (self._source.tz, formats.filters(self._source), self._filter_notes)
        self._panels["timeline"].show(render("explorer", "timeline", period, columns, self._pick.action, *about))

    def _list(self, page: int) -> None:
        known = (
            self._listed[0] if page else None if self._pick.action else sum(v["traces"] for v in self._totals.versions)
        )
        with collected(), self._totals.scope.open() as session:  # the tabs show the same warnings
            self._listed, self._page = browse.page_of(session, self._pick, page, known), page
        if self._listed[1]:
            self._on_trace(self._listed[1][0]["trace_id"])
        else:
            self._draw_list()
            self._panels["tree"].show("")

    def _draw_list(self) -> None:
        total, found = self._listed
        rows = [each | {"result": formats.result(each["output"])} for each in found]
        listing = render("explorer", "traces", rows, total, self._page, PAGE, self._pick, self._opened, self._source.tz)
        self._panels["traces"].show(listing)

    def _draw_aggregates(self) -> None:
        panel, subject = self._panels["aggregates"], f"{self._tab} {self._version}"
        try:
            body = {"Rules": self._rules, "Outcomes": self._outcomes, "Cost": self._cost}[self._tab]()
        except VerdictAnalyticsError as error:  # the other tabs may well work
            body = render("parts", "notes", [error], "bad")
        panel.show(render("explorer", "tabs", _TABS, self._tab, body), subject)

    def _rules(self) -> Markup:
        found = self._totals.versions
        if not found:
            return render("parts", "empty", "No traces, and so no rule hits.")
        tables = self._totals.tables(self._version)
        return render("explorer", "rules", found, self._version, tables, self._pick.action, self._totals.hits[1])

    def _outcomes(self) -> Markup:
        return render("explorer", "outcomes", *self._totals.results, self._pick.action)

    def _cost(self) -> Markup:
        rows, notes = self._totals.cost
        if not rows.height:
            return render("parts", "notes", notes) + render("parts", "empty", "There are no LLM calls here.")
        rows = rows.filter(provider=self._drill[0]) if self._drill else rows
        bars, calls = cost_bars(rows, self._drill), []
        if len(self._drill) == 2:
            rows = rows.filter(pl.col("model").eq_missing(self._drill[1]))
            with collected():
                calls = browse.calls_page(self._totals.scope, self._drill, self._calls_page, _CALLS_PAGE)
        total = float(rows["cost_usd"].sum()) if rows["cost_usd"].count() else None
        paging = (self._calls_page, _CALLS_PAGE, int(rows["calls"].sum()))
        notes = notes + formats.cost_notes(rows)
        return render("explorer", "cost", self._drill, total, bars, calls, paging, notes, self._source.tz)


def _outcome_label(path: str, value: str) -> str:
    name = path.removeprefix("$").removeprefix(".").replace('"', "")
    return f"{formats.label(name, 40)}: {formats.label(json.loads(value), 40)}"
