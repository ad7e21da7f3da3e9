"""Row masks and small integer codes, which are what most of the work on a batch is done with.

Codes are kept in the narrowest type that holds them, and are combined by arithmetic. On one byte per row that is tens
of times quicker than `np.where` or a lookup.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import numpy.typing as npt
import polars as pl

Mask = npt.NDArray[np.bool_]
Integers = npt.NDArray[np.integer[Any]]
Floats = npt.NDArray[np.float64]

_FEW_COMPARISONS = 6  # this many comparisons of every code take as long as one lookup


def no_rows(size: int) -> Mask:
    return np.zeros(size, np.bool_)


def all_rows(size: int) -> Mask:
    return np.ones(size, np.bool_)


@lru_cache(maxsize=32)
def shared_zeros(size: int) -> Mask:
    """An empty mask that cannot be changed, and so can stand for every empty mask of its size."""
    zeros = np.zeros(size, np.bool_)
    zeros.flags.writeable = False
    return zeros


def either(first: Mask, second: Mask) -> Mask:
    """The rows in either mask. The result may be one of the two, so it must not be changed in place."""
    nothing = shared_zeros(len(first))
    return second if first is nothing else first if second is nothing or second is first else first | second


def mask(flags: pl.Series) -> Mask:
    """A boolean column as a mask, in which null is false."""
    if flags.null_count() == len(flags):
        return no_rows(len(flags))
    return (flags.fill_null(False) if flags.has_nulls() else flags).to_numpy()


def where(rows: Mask, values: pl.Series) -> pl.Series:
    """The values in these rows, and null in the others."""
    if rows.all() or values.null_count() == len(values):
        return values
    return values.zip_with(pl.Series(rows), pl.Series([None], dtype=values.dtype))


def code_type(count: int) -> type[np.integer[Any]]:
    """The narrowest type that holds every number up to and including `count`."""
    return np.uint8 if count < 2**8 else np.uint16 if count < 2**16 else np.int32 if count < 2**31 else np.int64


def rows_with(passed: Sequence[bool] | Mask, codes: Integers) -> Mask:
    """The rows whose code is the position of a true item in `passed`."""
    passed = np.asarray(passed, np.bool_)
    wanted, unwanted = np.flatnonzero(passed), np.flatnonzero(~passed)
    if min(len(wanted), len(unwanted)) > _FEW_COMPARISONS:
        return passed.take(codes)
    is_inverted = len(unwanted) < len(wanted)
    listed = (unwanted if is_inverted else wanted).tolist()
    found: Mask = codes == listed[0] if listed else no_rows(len(codes))
    for code in listed[1:]:
        found |= codes == code
    return ~found if is_inverted else found


def recoded(new_codes: Sequence[int] | Integers, codes: Integers) -> Integers:
    """Each code replaced by the item of `new_codes` at that position."""
    table = np.asarray(new_codes)
    table = table.astype(code_type(int(table.max(initial=0))))
    if np.array_equal(table, np.arange(len(table))):
        return codes.astype(table.dtype, copy=False)
    if np.count_nonzero(table) > _FEW_COMPARISONS:
        return table.take(codes)
    result = np.zeros(len(codes), table.dtype)
    for code in np.flatnonzero(table).tolist():
        result += (codes == code).view(np.uint8) * table[code]
    return result


def code_counts(codes: Integers, limit: int) -> Integers:
    """How many rows have each code below `limit`."""
    if limit > 2 * _FEW_COMPARISONS:
        return np.bincount(codes, minlength=limit)
    return np.array([np.count_nonzero(codes == code) for code in range(limit)], np.int64)


def joint_codes(columns: Sequence[tuple[Integers | Mask, int]], size: int) -> Integers:
    """One code for each row's combination of codes, as `np.ravel_multi_index` gives. Columns come with limits."""
    codes = np.zeros(size, code_type(math.prod(limit for _, limit in columns)))
    for column, limit in columns:
        codes *= limit
        np.add(codes, column, out=codes, casting="unsafe")
    return codes


def combinations(columns: Sequence[tuple[Integers | Mask, int]], size: int) -> tuple[Integers, Integers]:
    """Number the combinations of codes that occur, from 0. Gives each row's number, and a row that has each number."""
    pending: list[tuple[Integers | Mask, int]] = []
    limit = 1
    for column, count in columns:
        if limit * count >= 2**62:
            codes, examples = _renumbered(joint_codes(pending, size), limit)
            pending, limit = [(codes, len(examples))], len(examples)
        pending.append((column, count))
        limit *= count
    return _renumbered(joint_codes(pending, size), limit)


def _renumbered(codes: Integers, limit: int) -> tuple[Integers, Integers]:
    if limit > 4 * len(codes) + 1024:
        _, examples, fresh = np.unique(codes, return_index=True, return_inverse=True)
        return fresh, examples
    if limit <= 2 * _FEW_COMPARISONS and len(codes):
        firsts = [int((codes == code).argmax()) for code in range(limit)]
        example_of = np.array([row if codes[row] == code else -1 for code, row in enumerate(firsts)])
    else:
        example_of = np.full(limit, -1, np.int32)
        example_of[codes] = np.arange(len(codes), dtype=np.int32)
    occurs = example_of >= 0
    return recoded((np.cumsum(occurs) - 1) * occurs, codes), example_of[occurs]


def distinct(values: pl.Series) -> tuple[Integers, pl.Series]:
    """Each row's position among the column's distinct values, and those values. Null is one of them."""
    encoded = values.to_physical().to_arrow(compat_level=pl.CompatLevel.newest()).dictionary_encode()
    few = pl.Series(encoded.dictionary).cast(values.dtype)
    if values.has_nulls():
        return encoded.indices.fill_null(len(few)).to_numpy(), few.extend_constant(None, 1)
    return encoded.indices.to_numpy(), few
