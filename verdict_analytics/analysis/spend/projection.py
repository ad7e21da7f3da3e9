"""Projecting daily costs: a pattern over the days of the week, times a level that may hold, wander, grow or step.

Each of those four accounts of the level is a linear model with correlated errors, fitted by generalised least squares.
They are weighted by how well they explain the past days, so the interval also covers not knowing which is true.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

Floats = npt.NDArray[np.float64]

WEEK = 7
_DRAWS = 4000
# With fewer spare days than this, the differences among the five busiest days stand in for the day-to-day noise.
_MIN_SPARE_DAYS = 3


class Projection(NamedTuple):
    """The cost still to come, added up to the end of each future day."""

    expected: Floats
    low: Floats  # the 10th percentile
    high: Floats  # the 90th


def project(history: Floats, shares: Floats) -> Projection:
    """`history` has at least seven whole days. `shares` says how much of each following day is still to be counted."""
    days = np.arange(len(history) + len(shares))
    weekday_means = np.array([history[weekday::WEEK].mean() for weekday in range(WEEK)])
    if not weekday_means.any():
        return Projection(*np.zeros((3, len(shares))))
    scale = weekday_means.mean()
    pattern = _pattern(history)[days % WEEK]
    # A weekday that has never had a cost is expected to have none, and says nothing about the noise.
    past, future = np.flatnonzero(pattern[: len(history)]), days[len(history) :]
    design = (days[:, None] % WEEK == np.flatnonzero(weekday_means)).astype(float)
    adding_up = np.tril(np.ones((len(shares), len(shares)))) * shares
    # Noise grows with a day's traffic: as its root where calls arrive independently, in proportion where they do not.
    noise = np.diag(pattern**1.5)
    spare_days = len(past) - design.shape[1]
    assumed_days = max(_MIN_SPARE_DAYS - spare_days, 0)
    assumed_error = assumed_days * _spread_of_busy_days(weekday_means / scale)

    fits = []
    for prior, level in _levels(days, len(history)):
        covariance = noise + np.outer(pattern, pattern) * level
        fit = _fit(history[past] / scale, design, covariance, past, future, adding_up)
        score = np.log(prior) - (fit.log_volume + spare_days * np.log(fit.error + 1e-12)) / 2
        fits.append(
            (score, fit.mean, np.sqrt(fit.variance * (fit.error + assumed_error) / (spare_days + assumed_days)))
        )
    scores, means, spreads = map(np.array, zip(*fits, strict=True))
    weights = np.exp(scores - scores.max())
    weights /= weights.sum()

    random = np.random.default_rng(0)  # seeded, so that the same data gives the same interval
    chosen = random.choice(len(weights), _DRAWS, p=weights)
    draws = means[chosen] + spreads[chosen] * random.standard_t(spare_days + assumed_days, (_DRAWS, 1))
    expected = weights @ means
    low, high = np.quantile(draws, [0.1, 0.9], axis=0)
    # Money that is spent stays spent, so no total falls from one day to the next.
    totals = (expected, np.minimum(low, expected), np.maximum(high, expected))
    return Projection(*(np.maximum.accumulate(each.clip(0)) * scale for each in totals))


def _pattern(history: Floats) -> Floats:
    """Each weekday's cost against the mean. A day is compared with the week around it, so growth does not count."""
    weekly = np.convolve(history, np.ones(WEEK) / WEEK, "valid")
    around = np.pad(weekly, WEEK // 2, "edge")
    ratios = np.array([history[day::WEEK].sum() / max(around[day::WEEK].sum(), 1e-300) for day in range(WEEK)])
    return np.asarray(ratios / ratios.mean())


def _spread_of_busy_days(weekday_means: Floats) -> float:
    busiest = np.sort(weekday_means[weekday_means > 0])[-5:]
    return float(busiest.var(ddof=1) / busiest.mean() ** 1.5) if len(busiest) > 1 else float(busiest[0] ** 0.5)


def _levels(days: npt.NDArray[np.int64], known: int) -> Iterator[tuple[float, Floats]]:
    """Each account of the level: its prior weight, and the covariance that it adds, in units of a day's noise."""
    walk, line = np.minimum.outer(days, days).astype(float), np.outer(days, days).astype(float)
    yield 0.25, 0 * walk
    for weight, size in ((0.15, 0.03), (0.12, 0.15), (0.03, 1.0)):
        yield weight, size * walk
    for weight, size in ((0.14, 0.003), (0.14, 0.02), (0.02, 1.0)):
        yield weight, size * line
    for start in range(1, known):
        step = np.outer(days >= start, days >= start).astype(float)
        yield 0.12 / known, 16 * step
        yield 0.03 / known, 1000 * step


class _Fit(NamedTuple):
    mean: Floats
    variance: Floats  # in units of a day's noise
    error: float  # the weighted sum of squared residuals
    log_volume: float  # the log determinants of the restricted likelihood, which penalise a flexible account


def _fit(
    costs: Floats,
    design: Floats,
    covariance: Floats,
    past: npt.NDArray[np.int64],
    future: npt.NDArray[np.int64],
    adding_up: Floats,
) -> _Fit:
    """The best linear unbiased prediction of the future's running totals."""
    among_past, known = covariance[np.ix_(past, past)], design[past]
    precision = np.linalg.inv(among_past)
    information = known.T @ precision @ known
    weekday_costs = np.linalg.solve(information, known.T @ precision @ costs)
    residuals = costs - known @ weekday_costs
    shared = adding_up @ covariance[np.ix_(future, past)]
    carried = shared @ precision
    unexplained = adding_up @ design[future] - carried @ known
    variance = adding_up @ covariance[np.ix_(future, future)] @ adding_up.T - carried @ shared.T
    variance += unexplained @ np.linalg.solve(information, unexplained.T)
    return _Fit(
        mean=adding_up @ design[future] @ weekday_costs + carried @ residuals,
        variance=np.diag(variance).clip(0),
        error=max(float(residuals @ precision @ residuals), 0.0),
        log_volume=float(np.linalg.slogdet(among_past)[1] + np.linalg.slogdet(information)[1]),
    )
