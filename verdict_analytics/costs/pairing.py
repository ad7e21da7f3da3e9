"""One-to-one pairing of two records of the same thing, by their values and their time."""

import heapq
from collections.abc import Iterator, Sequence
from itertools import product

import polars as pl

WINDOW_NS = 5 * 60 * 10**9

_Pairs = list[tuple[int, int]]


def pair(left: pl.DataFrame, right: pl.DataFrame, equal: Sequence[str], agreeing: Sequence[str] = ()) -> pl.DataFrame:
    """Row numbers `left` and `right` of records at most five minutes apart.

    `equal` columns must be known and equal. `agreeing` ones must be equal where both sides know them, and records
    that share more of them pair first. Each frame has `at`, in nanoseconds, and `tie`, which settles equal times so
    that the order of rows never matters.
    """
    found = pl.DataFrame(schema={"left": pl.get_index_type(), "right": pl.get_index_type()})
    if left.is_empty() or right.is_empty():
        return found
    sides = [_by_knowledge(frame.with_row_index("row").drop_nulls(equal), agreeing) for frame in (left, right)]
    rounds = [([name for name in a if name in b], a, b) for a, b in product(*map(sorted, sides))]
    for shared, a, b in sorted(rounds, key=lambda each: -len(each[0])):
        free = [
            sides[0][a].join(found, left_on="row", right_on="left", how="anti"),
            sides[1][b].join(found, left_on="row", right_on="right", how="anti"),
        ]
        found = pl.concat([found, _pair_equal(free, [*equal, *shared]).cast(found.schema)])
    return found


def _by_knowledge(frame: pl.DataFrame, columns: Sequence[str]) -> dict[tuple[str, ...], pl.DataFrame]:
    """The rows, grouped by which of the columns they know."""
    known = pl.sum_horizontal(0, *(pl.col(name).is_not_null() * 2**bit for bit, name in enumerate(columns)))
    groups = frame.with_columns(known=known).partition_by("known", as_dict=True)
    return {tuple(n for bit, n in enumerate(columns) if mask >> bit & 1): rows for (mask,), rows in groups.items()}


def _pair_equal(sides: list[pl.DataFrame], keys: list[str]) -> pl.DataFrame:
    left, right = (side.select("row", "at", "tie", key=pl.struct(keys).hash()) for side in sides)
    left = left.join(right, on="key", how="semi").with_columns(is_right=False)
    right = right.join(left, on="key", how="semi").with_columns(is_right=True)
    rows = pl.concat([left, right]).sort("key", "at", "is_right", "tie")
    opens = (pl.col("key") != pl.col("key").shift()) | (pl.col("at").diff() > WINDOW_NS)
    rows = rows.with_columns(burst=opens.fill_null(True).cum_sum())
    rows = rows.filter(pl.col("is_right").any().over("burst") & ~pl.col("is_right").all().over("burst"))
    is_couple = pl.len().over("burst") == 2
    couples = rows.filter(is_couple)
    plain = pl.DataFrame(
        {"left": couples.filter(~pl.col("is_right"))["row"], "right": couples.filter("is_right")["row"]}
    )
    bursts = rows.filter(~is_couple).group_by("burst").agg("row", "at", "is_right").drop("burst").iter_rows()
    crowded = [(row[a], row[b]) for row, at, is_right in bursts for a, b in _pair_burst(at, is_right)]
    return pl.concat([plain, pl.DataFrame(crowded, plain.schema, orient="row")])


def _pair_burst(times: list[int], is_right: list[bool]) -> _Pairs:
    """The nearest in time, unless that strands records which pairing in order would not: each would count twice."""
    return max(list(_nearest_first(times, is_right)), list(_in_order(times, is_right)), key=len)


def _nearest_first(times: list[int], is_right: list[bool]) -> Iterator[tuple[int, int]]:
    count = len(times)
    before, after, taken = list(range(-1, count - 1)), list(range(1, count + 1)), [False] * count
    gaps: list[tuple[int, int, int]] = []

    def offer(a: int, b: int) -> None:
        if a >= 0 and b < count and is_right[a] != is_right[b] and times[b] - times[a] <= WINDOW_NS:
            heapq.heappush(gaps, (times[b] - times[a], a, b))

    for index in range(count - 1):
        offer(index, index + 1)
    while gaps:
        _, a, b = heapq.heappop(gaps)
        if not (taken[a] or taken[b]):
            taken[a] = taken[b] = True
            yield (b, a) if is_right[a] else (a, b)
            if before[a] >= 0:
                after[before[a]] = after[b]
            if after[b] < count:
                before[after[b]] = before[a]
            offer(before[a], after[b])


def _in_order(times: list[int], is_right: list[bool]) -> Iterator[tuple[int, int]]:
    """Earliest with earliest, which pairs as many as can be paired."""
    lefts, rights = (iter([i for i, each in enumerate(is_right) if each is side]) for side in (False, True))
    a, b = next(lefts, None), next(rights, None)
    while a is not None and b is not None:
        if abs(times[a] - times[b]) <= WINDOW_NS:
            yield a, b
            a, b = next(lefts, None), next(rights, None)
        elif times[a] < times[b]:
            a = next(lefts, None)
        else:
            b = next(rights, None)
