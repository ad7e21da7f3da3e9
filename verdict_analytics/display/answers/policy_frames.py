"""The answers of `outcome_change`, `compare` and `grid`, as the frames that users get."""

from collections.abc import Mapping
from typing import TypeVar

import polars as pl

from verdict_analytics import hints
from verdict_analytics.errors import VerdictAnalyticsError, warn
from verdict_analytics.loaded.model import DecisionModel
from verdict_analytics.policy.outcome_change.split import OutcomeChange
from verdict_analytics.policy.scores.scorecard import Scorecard

_Answer = TypeVar("_Answer")


class OutcomeChangeFrame(pl.DataFrame):
    """A frame with a row per result of a decision, which can also draw itself."""

    _answer: OutcomeChange | None = None

    def chart(self, output: object = None) -> "hints.Chart":
        """Chart one result's share as a waterfall: before, policy, traffic, agent and after.

        Args:
            output: A value in the column `output`. By default, the one whose share moved most.

        Returns:
            The chart.

        Example:
            >>> archive.outcome_change("outcome", "2026-09", "2026-10").chart("decline")
            <Chart Why the share of decline in Outcome changed: ...>
        """
        from verdict_analytics.display.charts.outcome_change import change_chart, row_of

        change = _whole(self._answer)
        return change_chart(change, 0 if output is None else row_of(change, output), change.warnings)


class ScoreFrame(pl.DataFrame):
    """A frame with a row per model, which can also draw itself."""

    _answer: Scorecard | None = None

    def chart(self, better: Mapping[str, str]) -> "hints.Chart":
        """Chart one metric against another, and mark the live model and the frontier.

        A model is on the frontier if no other is better on one metric and as good on the other. One that changes
        unlabelled traces, fails on more, gives new nulls for which a metric has no `coalesce` or `is null`, or cannot
        replay the live model's traces is marked and kept off it.

        Args:
            better: The two metrics, across and then up, each with "higher" or "lower" for what is better.

        Returns:
            The chart. Its `data` is this frame with the columns `frontier` and `doubt` (why a row is kept off).

        Example:
            >>> knobs = {"ceiling": dict(decision="outcome", literal=4, values=[3, 4])}
            >>> metrics = {"kept": "avg((outcome <> 'decline')::int)"}
            >>> metrics["exposure"] = "avg(exposure) filter (outcome <> 'decline')"
            >>> scores = archive.where(since="2026-11-01").grid(demo / "models/working_capital-1.1.vdj", knobs, metrics)
            >>> scores.chart({"kept": "higher", "exposure": "lower"}).data["ceiling", "live", "frontier"].rows()
            [(3, False, True), (4, True, True)]
        """
        from verdict_analytics.display.charts.frontier import frontier_chart

        return frontier_chart(_whole(self._answer), better)

    def model(self, **row: object) -> DecisionModel:
        """Give the model of one row, to replay or to save.

        Args:
            **row: What tells the row from the others: each knob's value, or `model="name"` after `compare`.

        Returns:
            The model, which `save` writes to a file.

        Example:
            >>> live = demo / "models/working_capital-1.1.vdj"
            >>> knobs = {"ceiling": dict(decision="outcome", literal=4, values=[3, 5])}
            >>> print(va.diff_models(live, archive.where(since="2026-11-20").grid(live, knobs).model(ceiling=5)))
            Outcome (outcome)
              rule 1 (outcome_overextended) 'Exposure': > 4 -> > 5...
        """
        return DecisionModel(_whole(self._answer).contenders.named(row))


def outcome_change_frame(change: OutcomeChange) -> OutcomeChangeFrame:
    for message in change.warnings:
        warn(message)
    frame = OutcomeChangeFrame(change.frame)
    frame._answer = change
    return frame


def score_frame(card: Scorecard) -> ScoreFrame:
    for message in card.warnings:
        warn(message)
    frame = ScoreFrame(card.frame)
    frame._answer = card
    return frame


def _whole(answer: _Answer | None) -> _Answer:
    if answer is None:
        raise VerdictAnalyticsError("This frame was made from an answer. Call the method on that answer, as it came.")
    return answer
