"""`archive.explore()`: aggregates on the left, and on the right the traces behind whatever was clicked."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

import polars as pl
from markupsafe import Markup

from verdict_analytics.analysis.explore.browse import Browser, Filters, dearest_calls
from verdict_analytics.analysis.explore.picks import Pick, python_of
from verdict_analytics.analysis.explore.trace_index import Version
from verdict_analytics.display import formats
from verdict_analytics.display.chain import chain_view
from verdict_analytics.display.html import collected, render
from verdict_analytics.display.trace.nodes import KnownTrace
from verdict_analytics.display.trace.tree import read_record, tree
from verdict_analytics.display.widgets.aggregates import Aggregates, ExploredView, cost_bars
from verdict_analytics.display.widgets.controls import Controls
from verdict_analytics.display.widgets.panel import Frame, row
from verdict_analytics.errors import VerdictAnalyticsError, counted
from verdict_analytics.garbage_collection import collecting_seldom
from verdict_analytics.store.source import Selection, Source

PAGE = 6
_CALLS_PAGE = 10
_MAX_DIFFERENCES = 8
_MANY_TRACES = 20_000  # from here on, the first trace opens only once the widget is on screen


@dataclass(frozen=True)
class Click:
    """The number that was last clicked. It narrows the list until it is cleared, whatever the filters."""

    action: tuple[object, ...]
    label: str
    pick: Pick
    focus: str | None = None  # the decision to open in a trace
    version: Version | None = None  # of a rule, which traces of other versions could not have hit


class Explorer(Frame):
    """A widget with filters, aggregates, a paged list of traces and one trace's tree. `Archive.explore` opens one."""

    def __init__(self, source: Source, viewing: Callable[[Source], Any]) -> None:
        super().__init__()
        self._source, self._viewing = source, viewing
        self._tab, self._page, self._calls_page, self._total = "Rules", 0, 0, 0
        self._version: Version | None = None  # whose rules show; by default the latest
        self._click: Click | None = None
        self._drill: list[str | None] = []  # a provider, then one of its models
        self._rows: list[dict[str, Any]] = []
        self._opened = ""
        self._record: KnownTrace | None = None
        self._controls = Controls(lambda: self._act("filter"))
        self._filters = self._controls.by_name
        timeline = self._panel("timeline")
        columns = row("va-explorer", self._panel("aggregates"), self._panel("traces"), self._panel("tree"))
        self.children = [row("va-controls", *self._filters.values()), self._error, timeline, columns]
        with self._guarded():
            with collected():  # the tabs show the same warnings
                self._browser = Browser(source)
                self._view = ExploredView(self._browser)
            self._controls.offer(self._view)
            self._totals = self._unfiltered = Aggregates(self._view, Filters())
            self._draw_all(opens_a_trace=self._browser.index.size < _MANY_TRACES)
            self._browser.read_ahead(self._view.versions[0]["model_id"] if self._view.versions else None)

    @property
    def selection(self) -> Any:
        """The traces in the list, on all of its pages.

        Returns:
            An `Archive` view, with all of its methods. Later clicks do not change it.

        Example:
            >>> explorer = archive.where(since="2026-11-29").explore()
            >>> explorer.selection.cases().height == archive.where(since="2026-11-29").cases().height
            True
        """
        if not self._panels["traces"].html:  # the archive could not be opened, which the view's methods will say
            source = self._source
        else:
            filters = self._totals.filters
            by_id = self._click or filters.outcome or filters.search or filters.condition or not self._total
            source = self._browser.as_source(filters, self._browser.mask(self._picks) if by_id else None)
        return self._viewing(source)

    def __repr__(self) -> str:
        return f"<Explorer of {self._source.root.name}: {self._total:,} traces listed>"

    def _still(self) -> str:
        if self._rows and self._record is None and not self._panels["tree"].subject:
            with collecting_seldom():  # the first trace imports the list prices and much of the package
                self._act("trace", self._rows[0]["trace_id"])
        return super()._still()

    @property
    def _picks(self) -> list[Pick]:
        return self._totals.picks + ([self._click.pick] if self._click else [])

    # Filters

    def _on_filter(self) -> None:
        filters = self._controls.filters
        self._totals = self._unfiltered if filters == Filters() else Aggregates(self._view, filters)
        self._calls_page = 0
        self._draw_all()

    def _notes_on(self, filters: Filters) -> list[str]:
        if filters.first and filters.last and filters.first > filters.last:
            return [f"From ({filters.first}) is after To ({filters.last}), so nothing matches."]
        if not filters.search:
            return []
        (found, contains), _ = self._view.search(filters.search)
        notes = [f"Nothing equals {formats.value(filters.search, 60)}. These traces contain it."] if contains else []
        if hidden := int(found.traces.sum() - self._browser.mask(self._picks).sum()):
            notes.append(f"The other filters hide {counted(hidden, 'trace')} that the search found.")
        if not found.traces.any():
            with collected():
                outside = self._browser.matches_outside(filters.search)
            if outside:
                view = formats.filters(self._source)
                notes.append(f"This view's filters ({view}) hide {counted(outside, 'trace')} that the search found.")
        return notes

    # Clicks

    def _on_tab(self, name: str) -> None:
        self._tab = name
        self._draw_aggregates()

    def _on_version(self, model_id: str, model_hash: str | None) -> None:
        self._version = model_id, model_hash
        self._draw_aggregates()

    def _on_table(self, decision_id: str, title: str, kind: str, rule_id: str, position: str) -> None:
        version = self._shown_version()
        key = version["model_id"], version["model_hash"]
        what = {"rule": f"rule {position or rule_id}", "defaulted": "table default used"}.get(kind, "no rule matched")
        label = f"{formats.label(title, 30)}: {what}" + (f", in {version['label']}" if self._view.versions[1:] else "")
        pick = self._browser.table_row(key, decision_id, kind, rule_id)
        self._version = key
        self._choose(Click(("table", decision_id, title, kind, rule_id, position), label, pick, decision_id, key))

    def _on_result(self, place: int, group: int) -> None:
        outcome = self._browser.index.outcomes[place]
        label = f"{formats.label(outcome.name)}: {formats.label(outcome.groups[group].label)}"
        self._choose(Click(("result", place, group), label, self._browser.outcome(place, group), outcome.decision_id))

    def _on_period(self, first: str, last: str, label: str) -> None:
        pick = self._browser.days(date.fromisoformat(first), date.fromisoformat(last))
        self._choose(Click(("period", first, last, label), label, pick))

    def _on_cost(self, path: list[str | None]) -> None:
        self._drill, self._calls_page = path, 0
        if path:
            label = f"Calls to {formats.label(path[-1] or '(no name)')}"
            self._choose(Click(("cost", path), label, self._browser.callers(path), "agent"))
        else:
            self._choose(None)

    def _on_calls(self, page: int) -> None:
        self._calls_page = page
        self._draw_aggregates()

    def _on_clear(self) -> None:
        self._drill = []
        self._choose(None)

    def _on_page(self, page: int, opens_a_trace: bool = True) -> None:
        order = self._browser.index.newest_first(self._browser.mask(self._picks))
        self._page, self._total = page, len(order)
        self._rows = self._browser.rows(order[page * PAGE : (page + 1) * PAGE].tolist())
        if self._rows and opens_a_trace:
            self._on_trace(self._rows[0]["trace_id"])
        else:
            self._draw_list()
            self._panels["tree"].show(render("parts", "empty", "Click a trace to open it.") if self._rows else "")

    def _on_trace(self, trace_id: str, focus: str | None = None) -> None:
        self._opened = trace_id
        self._draw_list()  # which the user can see while the tree is read
        if self._record is None or self._record.trace_id != trace_id:
            self._record = read_record(self._source, trace_id)
        focus = focus or (self._click.focus if self._click else None)
        self._panels["tree"].show(tree(self._record, focus=focus, narrow=True), f"{trace_id} {focus}")

    def _on_statement(self, statement_id: str) -> None:
        self._opened = ""
        self._panels["tree"].show(chain_view(replace(self._source, selection=Selection()), statement_id), statement_id)
        self._draw_list()

    def _choose(self, click: Click | None) -> None:
        self._click = click
        self._draw_all()

    # Drawing

    @property
    def _chosen_action(self) -> tuple[object, ...]:
        return self._click.action if self._click else ()

    def _shown_version(self) -> dict[str, Any]:
        found = self._totals.versions
        return next((each for each in found if (each["model_id"], each["model_hash"]) == self._version), found[0])

    def _draw_all(self, *, opens_a_trace: bool = True) -> None:
        period, columns = self._totals.timeline
        notes = self._notes_on(self._totals.filters) + self._totals.notes
        about = (self._source.tz, formats.filters(self._source), notes, self._totals.refusal)
        self._panels["timeline"].show(render("explorer", "timeline", period, columns, self._chosen_action, *about))
        self._draw_aggregates()
        self._on_page(0, opens_a_trace)

    def _draw_list(self) -> None:
        rows = [each | {"result": formats.result(each["output"])} for each in self._rows]
        paging, label = (self._page, PAGE, self._total), self._click and self._click.label
        code = python_of(self._source, self._picks)
        self._panels["traces"].show(
            render("explorer", "traces", rows, paging, label, self._opened, code, self._source.tz)
        )

    def _draw_aggregates(self) -> None:
        tabs = {"Rules": self._rules, "Outcomes": self._outcomes, "Cost": self._cost, "Differences": self._differences}
        try:
            body = tabs[self._tab]()
        except VerdictAnalyticsError as error:  # the other tabs may well work
            body = render("parts", "notes", [error], "bad")
        shown = self._totals.versions and self._shown_version()["label"]
        self._panels["aggregates"].show(render("explorer", "tabs", list(tabs), self._tab, body), f"{self._tab} {shown}")

    def _rules(self) -> Markup:
        if not self._totals.versions:
            return render("parts", "empty", "No traces, and so no rule hits.")
        version, click = self._shown_version(), self._click
        chosen = click.action if click and click.version == (version["model_id"], version["model_hash"]) else ()
        tables, notes = self._totals.tables(version), self._totals.hits[1]
        return render("explorer", "rules", self._totals.versions, version, tables, chosen, notes)

    def _outcomes(self) -> Markup:
        return render("explorer_tabs", "outcomes", self._totals.results, self._view.gaps, self._chosen_action)

    def _cost(self) -> Markup:
        calls, rows, notes = self._totals.cost
        if not rows.height:
            return render("parts", "notes", notes) + render("parts", "empty", "There are no LLM calls here.")
        rows = rows.filter(pl.col("provider").eq_missing(self._drill[0])) if self._drill else rows
        bars, page = cost_bars(rows, self._drill) if rows.height else [], []
        if len(self._drill) == 2:
            rows = rows.filter(pl.col("model").eq_missing(self._drill[1]))
            page = dearest_calls(calls, self._drill, self._calls_page * _CALLS_PAGE, _CALLS_PAGE)
        total = float(rows["cost_usd"].sum()) if rows["cost_usd"].count() or not rows.height else None
        paging = (self._calls_page, _CALLS_PAGE, int(rows["calls"].sum()))
        notes = notes + formats.cost_notes(rows)
        return render("explorer_tabs", "cost", self._drill, total, bars, page, paging, notes, self._source.tz)

    def _differences(self) -> Markup:
        """A click is compared with the rest of what the filters leave, and filters alone with the rest of the view."""
        listed = self._browser.mask(self._picks)
        if not self._picks or not listed.any():
            text = "Click a rule, a bar or a day, or set a filter, to see what sets those traces apart."
            return render("parts", "empty", text if listed.any() else "No trace is listed.")
        index, click = self._browser.index, self._click
        model_id, *other_models = index.models_among(listed)
        if other_models:
            return render("parts", "empty", "Each model has inputs of its own. Choose one under Model above.")
        around, rest = index.all(), "the view"
        if click and self._totals.picks:
            around, rest = self._totals.chosen, "what the filters leave"
        if click and click.version and len(self._totals.versions) > 1:
            around, rest = around & index.of_versions(*click.version), f"{rest}, in the same version"
        elif index.models_among(around)[1:]:
            rest += ", in the same model"
        try:
            found = self._browser.differences.between(model_id, listed, around & ~listed)
        except VerdictAnalyticsError as error:  # most often too few traces on one side, which is no fault
            return render("parts", "empty", error)
        notes = self._view.gaps + self._view.unseen_inputs(model_id)[1]
        uncompared = found.filter(pl.col("p_value").is_null(), ~pl.col("note").is_in(["constant", "no difference"]))
        if uncompared.height:
            named = [f"`{formats.label(name)}` ({why})" for name, why in uncompared["name", "note"].head(5).rows()]
            more = f" and {uncompared.height - len(named):,} more" if uncompared.height > len(named) else ""
            notes.append(f"Not compared: {', '.join(named)}{more}.")
        if uncompared.height == found.height:
            return render("parts", "empty", "No input could be compared.") + render("parts", "notes", notes)
        ranked = found.filter(pl.col("rank").is_not_null())
        rows, weaker = ranked.head(_MAX_DIFFERENCES).to_dicts(), max(ranked.height - _MAX_DIFFERENCES, 0)
        return render("explorer_tabs", "differences", rows, weaker, int(listed.sum()), rest, notes)
