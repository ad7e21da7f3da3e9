"""The forecast's error and the coverage of its 80% interval, on synthetic months: python -m benchmarks.forecast

Each month has a weekly pattern of its own, 50 to 2,000 calls on a weekday, and 5% to 25% of noise per day. It is
forecast from a day between the 8th and the 25th. The peer divides the cost so far by the days so far.
"""

import sys

import numpy as np

from verdict_analytics.analysis.spend.projection import project

DAYS = 30
KINDS = ("steady", "growing", "wandering", "stepping")


def daily_costs(random: np.random.Generator, kind: str, count: int) -> np.ndarray:
    week = np.roll([*random.uniform(0.85, 1.15, 5), *random.uniform(0.05, 0.6, 2)], random.integers(7))
    days = np.arange(count)
    level = {
        "steady": np.ones(count),
        "growing": np.exp(random.uniform(0.002, 0.015) * days),
        "wandering": np.exp(random.normal(0, 0.03, count).cumsum()),
        "stepping": np.where(days < random.integers(count), 1, random.uniform(0.5, 2)),  # perhaps still to come
    }[kind]
    noise = random.lognormal(0, random.uniform(0.05, 0.25), count)
    return random.poisson(50 * 40 ** random.random() * week[days % 7] * level * noise).astype(float)


def measure(kind: str, earlier_days: int, months: int) -> tuple[float, float, float]:
    """Our mean absolute error, the peer's, and the interval's coverage."""
    random, rows = np.random.default_rng([KINDS.index(kind), earlier_days]), []
    for _ in range(months):
        costs, today = daily_costs(random, kind, earlier_days + DAYS), int(random.integers(7, 25))
        past, month = costs[: earlier_days + today], costs[earlier_days:]
        spent, truth = month[:today].sum(), month.sum()
        expected, low, high = (spent + each[-1] for each in project(past[-56:], np.ones(DAYS - today)))
        rows.append((abs(expected / truth - 1), abs(spent / today * DAYS / truth - 1), low <= truth <= high))
    return tuple(np.mean(rows, axis=0))


if __name__ == "__main__":
    months = int(sys.argv[1]) if len(sys.argv) > 1 else 200
    print("| Traffic | Earlier days | Mean error | The peer's | Coverage |\n|---|---|---|---|---|")
    for kind in KINDS:
        for earlier_days in (0, 42):
            ours, peers, coverage = measure(kind, earlier_days, months)
            print(f"| {kind} | {earlier_days} | {ours:.1%} | {peers:.1%} | {coverage:.0%} |", flush=True)
