"""Methods that draw the archive. docs/concepts/notebook.md describes each view."""

import os
from collections.abc import Sequence
from copy import copy
from datetime import date
from pathlib import Path
from typing import Self

from verdict_analytics import hints
from verdict_analytics.archive.analyses import Side, _unwrapped
from verdict_analytics.archive.base import Base
from verdict_analytics.garbage_collection import collecting_seldom
from verdict_analytics.showing import Shown
from verdict_analytics.store.backends.address import parse
from verdict_analytics.store.locations import file_to_write
from verdict_analytics.store.source import Source


class Views(Base, Shown):
    def explore(self) -> "hints.Explorer":
        """Open a widget in which every number leads to its traces.

        Returns:
            The widget, which shows as a cell's last line. Its `selection` is the listed traces, as a view.

        Example:
            >>> archive.where(since="2026-11-01").explore()  # doctest: +ELLIPSIS
            <Explorer of ...: ... traces listed>
        """
        with collecting_seldom():
            from verdict_analytics.display.widgets.explorer import Explorer

            return Explorer(self._source, self._viewing)

    def chart(
        self,
        name: str,
        *,
        by: str | Sequence[str] | None = None,
        decision: str | None = None,
        field: str | None = None,
        before: Side | None = None,
        after: Side | None = None,
        at: str | date | None = None,
        now: str | date | None = None,
        favourable: object = None,
    ) -> "hints.Chart":
        """Draw one of the archive's charts.

        Args:
            name: "rule_hits", "table_defaults", "outcomes", "latency", "cost", "cost_change", "cost_forecast",
                "fairness", "outcome_change" or "drift".
            by: "day", "week" or "month". The cost chart takes any columns that `token_cost` can group by.
            decision: An id or a name. The outcomes chart also takes a field of an output, such as "offer.status".
            field: For drift, the input or output whose distribution to show before and after.
            before: For cost_change, outcome_change and drift, the earlier side, as the methods of those names take it.
            after: The later side.
            at: A date that splits this view in two, in place of `before` and `after`.
            now: For cost_forecast, the date or time to forecast from. By default, the present.
            favourable: For fairness, the favourable result of `decision`. `by` is then the group.

        Returns:
            A chart, which shows as a cell's last line. Its `data` has the numbers, and `save` writes it to a file.

        Example:
            >>> archive.chart("outcomes", decision="Outcome", by="month")
            <Chart Results of Outcome: 3,528 evaluations, by month.>
        """
        from verdict_analytics.display.charts.by_name import chart

        sides = {"before": _unwrapped(before), "after": _unwrapped(after), "at": at}
        return chart(self._source, name, by=by, decision=decision, field=field, now=now, favourable=favourable, **sides)

    def show_rules(self, decision: str | None = None) -> "hints.View":
        """Show the latest version's decision tables, with a hit bar on each rule and dead rules flagged.

        Args:
            decision: One decision's id or name. By default, every table shows.

        Returns:
            A view, which shows as a cell's last line. `rule_hits` gives its numbers.

        Example:
            >>> archive.show_rules("Sector Band")
            <Rule hits: shows in a notebook>
        """
        from verdict_analytics.display.html import View
        from verdict_analytics.display.models import tables_view

        return View("Rule hits", tables_view(self._source, decision))

    def show_graph(self) -> "hints.View":
        """Show the latest version's requirements graph, with each decision's runs, failures and fallbacks.

        Returns:
            A view, which shows as a cell's last line.

        Example:
            >>> archive.show_graph()
            <Requirements graph: shows in a notebook>
        """
        from verdict_analytics.display.graph import graph_view
        from verdict_analytics.display.html import View

        return View("Requirements graph", graph_view(self._source))

    def show_chain(self, statement_id: str, *, signed_only: bool = False) -> "hints.View":
        """Show a Treeship statement among its ancestors and descendants.

        Args:
            statement_id: The statement's id. The start of it is enough.
            signed_only: Whether to follow only the links that a signature covers.

        Returns:
            A view, which shows as a cell's last line. `chain` gives its rows.

        Example:
            >>> archive.show_chain(archive.sql("select min(statement_id) from statements").item())
            <Statement chain: shows in a notebook>
        """
        from verdict_analytics.display.chain import chain_view
        from verdict_analytics.display.html import View

        return View("Statement chain", chain_view(self._source, statement_id, signed_only))

    def report(
        self, path: str | os.PathLike[str], *, replay: "hints.ReplayResult | None" = None, values: bool = False
    ) -> Path | str:
        """Write the report: one HTML file with no script and no outside reference.

        Args:
            path: The file to write, or a URL such as `s3://bucket/report.html`. An earlier report is replaced, but
                never a model, an input or a file of the archive.
            replay: A result of `replay`, which makes this a report to sign a change off.
            values: Whether to show input values and prompts. By default they are left out.

        Returns:
            The file's path, which a notebook shows as a link; or the URL.

        Example:
            >>> archive.where(since="2026-11-29").report("report.html").name
            'report.html'
        """
        from verdict_analytics.display.outputs.files import LinkedPath
        from verdict_analytics.display.report.write import write_report
        from verdict_analytics.store.overwriting import refuse_to_overwrite

        place = parse(path)
        refuse_to_overwrite(place, archive=self._source.root, inputs=[self._source.prices])
        with file_to_write(place) as file:
            written = write_report(self._source, file.expanduser(), replay, values)
        return LinkedPath(written) if isinstance(place, Path) else str(place)

    def _viewing(self, source: Source) -> Self:
        view = copy(self)
        view._source = source
        return view

    def _repr_html_(self) -> str:
        from verdict_analytics.display.html import themed
        from verdict_analytics.display.reprs import archive_card

        return themed(archive_card(self._source))
