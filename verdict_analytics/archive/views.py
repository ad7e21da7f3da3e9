"""Methods that draw the archive. docs/notebook.md describes each view."""

import os
from copy import copy
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Self

from verdict_analytics.archive.analyses import Side, _unwrapped
from verdict_analytics.archive.base import Base
from verdict_analytics.store.source import Source

if TYPE_CHECKING:
    from verdict_analytics.display.charts.chart import Chart
    from verdict_analytics.display.html import View
    from verdict_analytics.display.replay_result import ReplayResult
    from verdict_analytics.display.widgets.explorer import Explorer


class Views(Base):
    def explore(self) -> "Explorer":
        """A widget in which every number leads to its traces. Its `selection` is the listed traces, as a view."""
        from verdict_analytics.display.widgets.explorer import Explorer

        return Explorer(self._source, self._viewing)

    def chart(
        self,
        name: str,
        *,
        by: str | None = None,
        decision: str | None = None,
        field: str | None = None,
        before: Side | None = None,
        after: Side | None = None,
        at: str | date | None = None,
    ) -> "Chart":
        """Draw rule_hits, table_defaults, outcomes, latency, cost, cost_change or drift.

        `by` is "day", "week" or "month", or for cost any column of `token_cost`. `decision` is an id or a name.
        cost_change and drift take sides, as the methods of those names do; `field` shows the bins of one drift.
        """
        from verdict_analytics.display.charts.by_name import chart

        sides = {"before": _unwrapped(before), "after": _unwrapped(after), "at": at}
        return chart(self._source, name, by=by, decision=decision, field=field, **sides)

    def show_rules(self, decision: str | None = None) -> "View":
        """The decision tables, or one by id or name, with a hit bar on each rule and dead rules flagged."""
        from verdict_analytics.display.html import View
        from verdict_analytics.display.models import tables_view

        return View("Rule hits", tables_view(self._source, decision))

    def show_graph(self) -> "View":
        """The model's requirements graph, with each decision's runs, failures and fallbacks."""
        from verdict_analytics.display.graph import graph_view
        from verdict_analytics.display.html import View

        return View("Requirements graph", graph_view(self._source))

    def show_chain(self, statement_id: str, *, signed_only: bool = False) -> "View":
        """A Treeship statement among its ancestors and descendants. The start of its id is enough."""
        from verdict_analytics.display.chain import chain_view
        from verdict_analytics.display.html import View

        return View("Statement chain", chain_view(self._source, statement_id, signed_only))

    def report(
        self, path: str | os.PathLike[str], *, replay: "ReplayResult | None" = None, values: bool = False
    ) -> Path:
        """Write one self-contained HTML file, and give its path. `replay` is a result of `replay`, to sign off.

        Input values and prompts are left out, unless `values` is true.
        """
        from verdict_analytics.display.report.write import write_report

        return write_report(self._source, Path(path).expanduser(), replay, values)

    def _viewing(self, source: Source) -> Self:
        view = copy(self)
        view._source = source
        return view

    def _repr_html_(self) -> str:
        from verdict_analytics.display.html import themed
        from verdict_analytics.display.reprs import archive_card

        return themed(archive_card(self._source))
