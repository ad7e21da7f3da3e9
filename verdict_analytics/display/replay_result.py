"""Replays and sweeps as users hold them. The `replay` command imports this, so notebook libraries load on first use."""

from typing import TYPE_CHECKING, Self

from verdict_analytics.display.trace.stored_trace import Trace
from verdict_analytics.loaded.model import program_of
from verdict_analytics.replay.results.result import Replay
from verdict_analytics.replay.sweep import Sweep
from verdict_analytics.showing import Shown

if TYPE_CHECKING:
    from verdict_analytics.display.charts.chart import Chart
    from verdict_analytics.display.html import View
    from verdict_analytics.display.widgets.replay_explorer import ReplayExplorer


class ReplayResult(Replay, Shown):
    """What a candidate model would have decided, trace by trace."""

    def explore(self) -> "ReplayExplorer[Self]":
        """A widget with the model's changes, the transition matrix and its traces. Its tables can be edited."""
        from verdict_analytics.display.widgets.replay_explorer import ReplayExplorer

        return ReplayExplorer(self)

    def chart(self, decision: str | None = None) -> "Chart":
        """The commonest changes in one decision's result; by default, in one of the entry's outputs."""
        from verdict_analytics.display.charts import replays

        return replays.transitions(self, decision)

    def trace(self, trace_id: str) -> Trace:
        """One trace as the candidate would have written it."""
        return Trace(self.replayed(trace_id), model=program_of(self.model).model)

    def compare(self, trace_id: str) -> "View":
        """One trace before and after, side by side."""
        from verdict_analytics.display.html import View
        from verdict_analytics.display.replay_views import before_and_after

        return View("A trace before and after", before_and_after(self, trace_id))

    def _repr_html_(self) -> str:
        from verdict_analytics.display.html import themed
        from verdict_analytics.display.replay_views import card

        return themed(card(self))


class SweepResult(Sweep, Shown):
    """The outcomes at each value of one cell or threshold."""

    def chart(self, decision: str | None = None) -> "Chart":
        """Each outcome's share against the value; by default, for a decision whose outcomes move."""
        from verdict_analytics.display.charts import replays

        return replays.sweep(self, decision)

    def _repr_html_(self) -> str:
        return self.chart()._repr_html_()
