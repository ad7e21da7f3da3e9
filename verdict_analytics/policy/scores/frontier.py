"""The models that no other beats on both of two metrics."""

import math
from collections.abc import Mapping

import polars as pl

from verdict_analytics.errors import VerdictAnalyticsError, unknown
from verdict_analytics.policy.scores.scorecard import Scorecard

NO_VALUE, UNLABELLED = "a metric has no value", "changes unlabelled traces"
FAILS, OTHER_TRACES = "fails on more traces", "measured on other traces"
NULLS = "gives new nulls"

_SIGNS = {"higher": 1, "lower": -1}
_DIGITS = 12  # floats that were added in another order differ after these


def with_frontier(card: Scorecard, better: object) -> pl.DataFrame:
    """The card's frame with `frontier`, and with `doubt`: why a row's metrics cannot be set against the others'."""
    signs = _signs(card, better)
    doubts, points = [], {}
    for place, row in enumerate(card.frame.iter_rows(named=True)):
        point = _point(row, signs)
        flags = {
            NO_VALUE: point is None,
            FAILS: card.fails_more[place],
            OTHER_TRACES: card.on_other_traces[place],
            NULLS: not card.skipping_nulls[place].isdisjoint(signs),
            UNLABELLED: row["unlabelled_changed"],
        }
        doubts.append(next((doubt for doubt, holds in flags.items() if holds), None))
        if point and not doubts[-1]:
            points[place] = point
    # The live model is a choice too, even where it is not a row, so what it beats is off the frontier.
    live = _point(card.live, signs) if card.live else None
    best, highest = set(), -math.inf
    for point in sorted({*points.values(), *filter(None, [live])}, reverse=True):
        if point[1] > highest:
            best.add(point)
            highest = point[1]
    on_frontier = [points.get(place) in best for place in range(len(doubts))]
    return card.frame.with_columns(frontier=pl.Series(on_frontier), doubt=pl.Series(doubts, dtype=pl.String))


def _signs(card: Scorecard, better: object) -> dict[str, int]:
    if not isinstance(better, Mapping) or len(better) != 2 or not all(str(v) in _SIGNS for v in better.values()):
        first, second, *_ = [*card.metrics, "approval", "bad_rate"]
        raise VerdictAnalyticsError(
            f'Name two metrics, and say what is better for each, like {{"{first}": "higher", "{second}": "lower"}}.'
        )
    for name in better:
        if name not in card.metrics:
            raise unknown("metric", name, card.metrics)
        if not card.frame[name].dtype.is_numeric():
            raise VerdictAnalyticsError(f"The metric {name!r} is not a number. Chart two that are.")
    return {name: _SIGNS[direction] for name, direction in better.items()}


def _point(row: Mapping[str, object], signs: dict[str, int]) -> tuple[float, ...] | None:
    """The two metrics, turned so that higher is better."""
    point = []
    for name, sign in signs.items():
        if not isinstance(value := row[name], int | float) or not math.isfinite(value):
            return None
        point.append(sign * float(f"{value:.{_DIGITS}g}"))
    return tuple(point)
