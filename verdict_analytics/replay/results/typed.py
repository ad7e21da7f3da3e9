"""A decision's results as a typed column, like those of `cases`."""

import numpy as np
import polars as pl

from verdict_analytics.engine.columnar.arrays import combinations, where
from verdict_analytics.engine.columnar.documents import Documents, Numbers
from verdict_analytics.records.case_table.column_types import typed_column
from verdict_analytics.records.case_table.limits import MAX_DEPTH, MAX_KEYS


def typed_series(values: Documents, depth: int = 0) -> pl.Series:
    """The narrowest type that holds every value exactly, and else JSON text. Objects become structs."""
    has_value = values.present & ~values.is_null
    if has_value.any() and np.array_equal(has_value, values.is_object) and depth < MAX_DEPTH:
        keys = [key for key in values.all_keys(has_value)[: 4 * MAX_KEYS] if values.member(key).present.any()]
        if 0 < len(keys) <= MAX_KEYS:
            members = pl.DataFrame({key: typed_series(values.member(key), depth + 1) for key in keys})
            return pl.select(pl.when(pl.Series(has_value)).then(members.to_struct())).to_series().rename("")
    if has_value.any() and np.array_equal(has_value, values.rows_in(Numbers)):
        floats = where(has_value, pl.Series(values.numbers[1]))
        return floats.cast(pl.Int64) if ((floats % 1 == 0) & (floats.abs() < 2**53)).all() else floats
    codes, examples = combinations(values.key_columns(), len(values))
    return typed_column(values.take(examples).texts).gather(codes)
