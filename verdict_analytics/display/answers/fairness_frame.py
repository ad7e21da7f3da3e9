"""The answer of `fairness`, as the frame that users get."""

import polars as pl

from verdict_analytics import hints
from verdict_analytics.policy.fairness import GroupRates


class FairnessFrame(pl.DataFrame):
    """A frame with a row per group, which can also draw itself."""

    _rates: GroupRates | None = None  # a frame that is derived from this one, as by `filter`, has none

    def chart(self) -> "hints.Chart":
        """Chart each group's rate with its interval, and after a replay its rate before.

        Returns:
            The chart.

        Example:
            >>> archive.fairness("Business.sector", "outcome", "approve").chart()
            <Chart How often outcome is "approve", by Business.sector: ...>
        """
        from verdict_analytics.display.charts.fairness import rates_chart
        from verdict_analytics.display.html import collected

        question = self._rates.question if self._rates else "each group gets the favourable result"
        with collected() as notes:
            drawn = rates_chart(pl.DataFrame(self), question, self._rates.notes if self._rates else [])
        drawn._notes += notes
        return drawn


def fairness_frame(rates: GroupRates) -> FairnessFrame:
    frame = FairnessFrame(rates.frame)
    frame._rates = rates
    return frame
