"""Columns of the case table, in the forms that a replay computes with."""

from functools import partial

import numpy as np
import polars as pl
import pyarrow as pa

from verdict_analytics.engine.columnar.arrays import Floats, Mask, rows_with
from verdict_analytics.engine.columnar.categories import Categories
from verdict_analytics.engine.columnar.documents import MAX_CATEGORIES, Documents, Form, Numbers, Objects, Strings
from verdict_analytics.records.case_table.kinds import NO_VALUE, Kind
from verdict_analytics.records.case_table.values import Values, dictionary_codes, flags, plain
from verdict_analytics.records.redaction import MARKER_JSON

_NUMBERS = {Kind.WHOLE, Kind.FRACTION}
_MARKERS = {Kind.NULL: "null", Kind.REDACTED: MARKER_JSON}


def categories_of(column: pa.Array) -> Categories[str]:
    """A column of texts that repeat, such as error messages."""
    if column.null_count == len(column):
        return Categories.repeat(None, len(column))
    codes, distinct = dictionary_codes(column)
    return Categories.of(distinct.to_pylist(), codes)


def documents_of_json(column: pa.Array) -> Documents:
    if pa.types.is_dictionary(column.type) and len(column.dictionary) <= MAX_CATEGORIES:
        return Documents(categories_of(column))
    return Documents(pl.Series(plain(column)))


def documents_of(values: Values) -> Documents:
    """Where the values are all numbers or all strings, their column is not read until it is used."""

    def are(*kinds: Kind) -> Mask:
        return rows_with([kind in kinds for kind in Kind], values.kinds)

    coded = Categories.of((_MARKERS.get(kind) if kind in values.present else None for kind in Kind), values.kinds)
    forms: list[tuple[Mask, Form]] = [
        (are(Kind.OBJECT), Objects(values.members.keys(), lambda key: documents_of(values.members[key])))
    ]
    kinds = values.present - NO_VALUE - {Kind.OBJECT}
    rows = are(*kinds)
    if kinds <= _NUMBERS:
        return Documents(coded, [*forms, (rows, Numbers(partial(_floats, values)))])
    if kinds == {Kind.TEXT}:
        return Documents(coded, [*forms, (rows, Strings(partial(_strings, values)))])
    typed = values.typed
    if typed is not None and pa.types.is_boolean(typed.type):
        truths = Categories.of(["false", "true"], flags(typed).view(np.uint8))
        coded, rows = coded.overlaid(are(Kind.BOOLEAN), truths), rows & ~are(Kind.BOOLEAN)
    elif typed is not None and (pa.types.is_integer(typed.type) or pa.types.is_floating(typed.type)):
        numbers = are(*_NUMBERS) & flags(typed.is_valid())
        forms.append((numbers, Numbers(partial(_floats, values))))
        rows &= ~numbers
    if not rows.any():
        return Documents(coded, forms)
    others = documents_of_json(values.take(np.flatnonzero(rows)).json())
    return Documents(coded, forms).overlaid(rows, others.take(np.maximum(np.cumsum(rows) - 1, 0)))


def _floats(values: Values) -> Floats:
    assert values.typed is not None
    return np.asarray(values.typed.to_numpy(zero_copy_only=False), np.float64)


def _strings(values: Values) -> pa.Array | Categories[str]:
    assert values.typed is not None
    if pa.types.is_dictionary(values.typed.type) and len(values.typed.dictionary) <= MAX_CATEGORIES:
        return categories_of(values.typed)
    return plain(values.typed)
