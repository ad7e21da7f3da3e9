"""One-to-one pairing of two records of the same thing, by their values and their time."""

import heapq
from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np
import numpy.typing as npt
import polars as pl

WINDOW_NS = 5 * 60 * 10**9

_Pairs = list[tuple[int, int]]
_Rows = npt.NDArray[np.int64]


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
        if sides[0][a].is_empty() or sides[1][b].is_empty():
            continue
        lefts, rights = _pair_equal(sides[0][a], sides[1][b], [*equal, *shared])
        paired = pl.DataFrame({"left": sides[0][a]["row"][lefts], "right": sides[1][b]["row"][rights]})
        found = pl.concat([found, paired])
        sides[0][a], sides[1][b] = _without(sides[0][a], lefts), _without(sides[1][b], rights)
    return found


def _by_knowledge(frame: pl.DataFrame, columns: Sequence[str]) -> dict[tuple[str, ...], pl.DataFrame]:
    """The rows, grouped by which of the columns they know."""
    groups: dict[tuple[str, ...], pl.DataFrame] = {(): frame}
    for name in columns:
        split = {}
        for known, rows in groups.items():
            is_known = rows[name].is_not_null()
            split[known], split[*known, name] = rows.filter(~is_known), rows.filter(is_known)
        groups = {known: rows for known, rows in split.items() if rows.height}
    return groups


def _without(frame: pl.DataFrame, rows: _Rows) -> pl.DataFrame:
    keep = np.ones(frame.height, np.bool_)
    keep[rows] = False
    return frame.filter(keep)


def _pair_equal(left: pl.DataFrame, right: pl.DataFrame, keys: list[str]) -> tuple[_Rows, _Rows]:
    """Positions in each frame. A burst is a run of records with equal keys and no gap of over five minutes."""
    ours, theirs = (side.select("at", "tie", key=side.select(keys).hash_rows()) for side in (left, right))
    rows = pl.concat([ours, theirs]).with_row_index("place").filter(pl.col("key").is_in(theirs["key"].implode()))
    # Records come nearly in time order, so two sorts take less time than one by both columns.
    place, at, tie, key = (column.to_numpy() for column in rows.sort("at").sort("key", maintain_order=True))
    is_right = place >= left.height
    starts = np.flatnonzero(np.append(True, (key[1:] != key[:-1]) | (at[1:] - WINDOW_NS > at[:-1])))
    sizes, rights = np.diff(starts, append=len(key)), np.add.reduceat(is_right, starts, dtype=np.int64)
    # Nearly every burst with both sides is one couple, which needs no choice.
    couples = starts[(sizes == 2) & (rights == 1)]
    found = [np.column_stack([couples + is_right[couples], couples + is_right[couples + 1]])]
    is_crowded = (sizes > 2) & (rights > 0) & (rights < sizes)
    for start, stop in zip(starts[is_crowded].tolist(), (starts + sizes)[is_crowded].tolist(), strict=True):
        burst = start + np.lexsort((tie[start:stop], is_right[start:stop], at[start:stop]))
        found.append(burst[np.array(_pair_burst(at[burst].tolist(), is_right[burst].tolist()))])
    places = place[np.concatenate(found)].astype(np.int64)
    return places[:, 0], places[:, 1] - left.height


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
