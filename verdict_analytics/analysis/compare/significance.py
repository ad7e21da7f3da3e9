"""Whether a difference between two sets of counts could be chance."""

import math

import numpy as np
import numpy.typing as npt

# Over all the comparisons in one answer: with nothing to find, a few answers in a thousand rank something.
LEVEL = 0.001

Floats = npt.NDArray[np.float64]


def g_statistic(one: npt.ArrayLike, other: npt.ArrayLike) -> Floats:
    """The likelihood-ratio statistic of two rows of counts. Their first axis is the bin."""
    table = np.array([one, other], np.float64)
    expected = table.sum(0, keepdims=True) * table.sum(1, keepdims=True) / table.sum((0, 1))
    ratio = np.divide(table, expected, out=np.ones_like(table), where=table > 0)
    statistic: Floats = np.maximum(2 * (table * np.log(ratio)).sum((0, 1)), 0)
    return statistic


def chi_squared_tail(statistic: float, freedom: int) -> float:
    """P(X >= statistic), by the finite series that whole degrees of freedom allow."""
    if statistic <= 0:
        return 1.0
    half, odd = statistic / 2, freedom % 2
    powers = (step + odd / 2 for step in range(freedom // 2))
    series = sum(math.exp(power * math.log(half) - half - math.lgamma(power + 1)) for power in powers)
    return min(1.0, series + odd * math.erfc(math.sqrt(half)))
