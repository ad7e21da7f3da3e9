"""Between the JSON text in a replay's tables and the plain values that users see and pass."""

from collections.abc import Sequence
from decimal import Decimal
from itertools import accumulate

import polars as pl

from verdict_analytics.engine.columnar.arrays import mask, where
from verdict_analytics.engine.columnar.documents import Documents
from verdict_analytics.engine.columnar.spelling import json_text
from verdict_analytics.errors import unknown
from verdict_analytics.records.case_table.column_types import typed_column
from verdict_analytics.records.decision_names import DecisionField


def plain(*columns: pl.Series) -> list[pl.Series]:
    """JSON texts as the one type that holds them all exactly.

    Where there is none they stay text, and strings lose their quotes unless that would make "7" look like 7.
    """
    texts = [column.replace("null", None) for column in columns]
    every = pl.concat([column.rename("") for column in texts]).drop_nulls()
    if every.str.starts_with('"').all():
        return [column.str.json_decode(pl.String) for column in texts]
    if every.is_in(["true", "false"]).all():
        return [column == "true" for column in texts]
    if not every.cast(pl.Float64, strict=False).has_nulls():
        numbers = typed_column(pl.concat([column.rename("") for column in texts]))
        starts = accumulate(map(len, texts), initial=0)
        return [numbers.slice(start, len(each)).alias(each.name) for start, each in zip(starts, texts, strict=False)]
    bare = [where(mask(column.str.starts_with('"')), column).str.json_decode(pl.String) for column in texts]
    if pl.concat([column.rename("") for column in bare]).is_in(every.implode()).any():
        return texts
    return [strings.fill_null(column) for strings, column in zip(bare, texts, strict=True)]


def holds(column: str, value: object) -> pl.Expr:
    """Whether JSON text is this value, as `plain` or a summary shows it."""
    texts = pl.col(column).fill_null("null")
    if isinstance(value, int | float | Decimal) and not isinstance(value, bool):
        is_long = not isinstance(value, float) and abs(int(value)) >= 2**53  # a float would also match its neighbours
        return texts == str(value) if is_long else texts.cast(pl.Float64, strict=False) == float(value)
    spelled = texts == json_text(value)
    # Text is itself JSON where the decision's values are of several types.
    return (
        pl.when((texts == value).any()).then(texts == value).otherwise(spelled) if isinstance(value, str) else spelled
    )


def at_field(columns: Sequence[pl.Series], field: DecisionField) -> list[Documents]:
    """A field of each result, which is null where the result lacks it. Refuses a field that no result has."""
    results = [Documents(column) for column in columns]
    found = results
    for end, key in enumerate(field.path):
        if any(each.present.any() for each in results) and not any(each.member(key).present.any() for each in found):
            above = DecisionField(field.decision_id, field.path[:end]).name
            keys = {key for each in found for key in each.all_keys(each.present)}
            raise unknown("field of a result", field.name, (f"{above}.{key}" for key in keys))
        found = [each.member(key) for each in found]
    return [each.or_null(result.present) for each, result in zip(found, results, strict=True)]
