"""Replays and sweeps as users hold them. The `replay` command imports this, so notebook libraries load on first use."""

from concurrent.futures import Executor

import polars as pl

from verdict_analytics import hints
from verdict_analytics.display.trace.stored_trace import Trace
from verdict_analytics.loaded.model import program_of
from verdict_analytics.policy.attribution.tables import attribution_table
from verdict_analytics.replay.results.result import Replay, state_of
from verdict_analytics.replay.sweep import Sweep
from verdict_analytics.showing import Shown


class ReplayResult(Replay, Shown):
    """What a candidate model would have decided, trace by trace."""

    def attribution(self, decision: str | None = None, *, executor: Executor | None = None) -> pl.DataFrame:
        """Say which edits are behind each transition, by replaying its traces on every mix of the edits.

        An edit is all the changes within one decision or BKM, against the baseline or else each trace's own version.
        `overrides`, `dialect` and `agents` each count as one. A mix of edits *moves* a trace if it gives that trace's
        `after`. It reads the archive.

        Args:
            decision: A decision's id or name, or a field of its result such as `offer.status`. By default, the entry's
                outputs.
            executor: Runs the tasks, as in `Archive.replay`.

        Returns:
            A row per transition (`decision_id`, `before`, `after`, `traces`) and edit (`edited_id`, `edit`, and last
            `edited_name`). `needed` counts the traces that stop moving when this edit alone is taken back, and `alone`
            those that it moves by itself. `share` is its Shapley value: a transition's shares add up to its `traces`,
            and an edit that works against it has a negative one. Beyond 8 edits, shares are sampled, with a warning.
            `status` is "changed", or "failed" for new failures, whose `after` is null. `mix_failed` and
            `mix_unreplayable` count the traces that some mix fails on or cannot replay; that mix does not move them.

        Example:
            >>> result = archive.where(since="2026-10-01").replay(demo / "candidates/working_capital-1.2.dmn")
            >>> declines = result.attribution("outcome").filter(pl.col("needed") > 0, after="decline")
            >>> declines["edited_id", "traces", "needed"].rows()
            [('outcome', 57, 57)]
        """
        return attribution_table(self, decision, executor)

    def explore(self) -> "hints.ReplayExplorer[ReplayResult]":
        """Open a widget with the model's changes, the transition matrix and its traces. Its tables can be edited.

        Returns:
            The widget. Its `result` is the replay with the edits made so far.

        Example:
            >>> result = archive.where(since="2026-10-01").replay(demo / "candidates/working_capital-1.2.dmn")
            >>> result.explore().result is result
            True
        """
        from verdict_analytics.display.widgets.replay_explorer import ReplayExplorer

        return ReplayExplorer(self)

    def chart(self, decision: str | None = None) -> "hints.Chart":
        """Chart the commonest changes in one decision's result.

        Args:
            decision: A decision's id or name, or a field of its result such as `offer.status`. By default, one of the
                entry's outputs.

        Returns:
            The chart.

        Example:
            >>> result = archive.where(since="2026-10-01").replay(demo / "candidates/working_capital-1.2.dmn")
            >>> result.chart("outcome").data["traces"].sum()
            139
        """
        from verdict_analytics.display.charts import replays

        return replays.transitions(self, decision)

    def fairness(self, group: str, decision: str, favourable: object) -> "hints.FairnessFrame":
        """Compare each group's rate of the favourable result, before and after. It reads the archive.

        Failed and unreplayable traces are left out of both sides, and counted.

        Args:
            group: A column of `cases` as it was recorded, such as a stored label, or a SQL expression on such columns.
            decision: A decision's id or name, or a field of its result such as `offer.status`.
            favourable: The result that counts as favourable, or a list of such results.

        Returns:
            The columns of `Archive.fairness` under the candidate, with `rate_before`, `impact_ratio_before` and
            `depends_on_agent` (traces whose outcome rests on a stale answer). The frame's `chart()` draws it.

        Example:
            >>> result = archive.where(since="2026-10-01").replay(demo / "candidates/working_capital-1.2.dmn")
            >>> rates = result.fairness("Business.sector", "outcome", "approve").filter(group="e-commerce")
            >>> (rates["rate"] > rates["rate_before"]).item()
            True
        """
        from verdict_analytics.display.answers.fairness_frame import fairness_frame
        from verdict_analytics.policy.fairness import replayed_fairness

        return fairness_frame(replayed_fairness(state_of(self), group, decision, favourable))

    def trace(self, trace_id: str) -> Trace:
        """Show one trace as the candidate would have written it.

        Args:
            trace_id: The trace's id, or the start of it.

        Returns:
            The trace, which shows as a tree.

        Example:
            >>> result = archive.where(since="2026-10-01").replay(demo / "candidates/working_capital-1.2.dmn")
            >>> "Sector Band" in result.trace(result.flips()["trace_id"][0]).text()
            True
        """
        return Trace(self.replayed(trace_id), model=program_of(self.model).model)

    def compare(self, trace_id: str) -> "hints.View":
        """Show one trace before and after, side by side.

        Args:
            trace_id: The trace's id, or the start of it.

        Returns:
            A view of the two trees.

        Example:
            >>> result = archive.where(since="2026-10-01").replay(demo / "candidates/working_capital-1.2.dmn")
            >>> view = result.compare(result.flips()["trace_id"][0])
        """
        from verdict_analytics.display.html import View
        from verdict_analytics.display.replay_views import BeforeAndAfter

        return View("A trace before and after", BeforeAndAfter(self, trace_id).html(self))

    def _repr_html_(self) -> str:
        from verdict_analytics.display.html import themed
        from verdict_analytics.display.replay_views import card

        return themed(card(self))


class SweepResult(Sweep, Shown):
    """The outcomes at each value of one cell or threshold."""

    def chart(self, decision: str | None = None) -> "hints.Chart":
        """Chart each outcome's share against the swept value.

        Args:
            decision: One of the decisions in `outcomes`. By default, one whose outcomes move.

        Returns:
            The chart.

        Example:
            >>> model = demo / "models/working_capital-1.1.vdj"
            >>> swept = archive.where(since="2026-10-01").sweep(model, "outcome", [3, 5], literal=4, outcome="outcome")
            >>> sorted(set(swept.chart().data["value"]))
            [3, 5]
        """
        from verdict_analytics.display.charts import replays

        return replays.sweep(self, decision)

    def _repr_html_(self) -> str:
        return self.chart()._repr_html_()
