"""Columns of several batches, put end to end."""

from collections.abc import Sequence
from itertools import accumulate, zip_longest
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from verdict_analytics.engine.columnar.arrays import Mask, no_rows
from verdict_analytics.engine.columnar.categories import Categories
from verdict_analytics.engine.columnar.documents import Documents, Form, Numbers, Objects, Strings, Texts


def joined(parts: Sequence[Any]) -> Any:
    """The parts are all arrays, all `Documents`, or series and `Categories`. If any is a series, so is the result."""
    if len(parts) == 1:
        return parts[0]
    if isinstance(parts[0], Documents):
        return Documents(joined([each.coded for each in parts]), _forms(parts))
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts)
    if all(isinstance(each, Categories) for each in parts):
        starts = accumulate((len(each.values) for each in parts), initial=0)
        codes = np.concatenate(
            [each.codes.astype(np.int32) + start for each, start in zip(parts, starts, strict=False)]
        )
        return Categories.of([value for each in parts for value in each.values], codes)
    return pl.concat([each.series() if isinstance(each, Categories) else each for each in parts], rechunk=True)


def _forms(parts: Sequence[Documents]) -> list[tuple[Mask, Form]]:
    """Forms of one kind become one, as each further form would cost a pass over the rows in all that follows."""
    found, sizes = [], [len(each) for each in parts]
    for kind in (Numbers, Strings, Texts, Objects):
        of_kind = [[(rows, form) for rows, form in each.forms if isinstance(form, kind)] for each in parts]
        for layer in zip_longest(*of_kind):
            masks = [each[0] if each else no_rows(size) for each, size in zip(layer, sizes, strict=True)]
            found.append((np.concatenate(masks), _form(kind, [each and each[1] for each in layer], sizes)))
    return found


def _form(kind: type[Form], forms: list[Any], sizes: list[int]) -> Form:
    """A part that has no such form has None in `forms`."""
    pairs = list(zip(forms, sizes, strict=True))

    def member(key: str) -> Any:
        return joined(
            [form.member(key) if form and key in form.keys else Documents.repeat(None, n) for form, n in pairs]
        )

    def strings() -> pa.Array | Categories[str]:
        parts: list[Any] = [form.data if form else Categories.repeat(None, size) for form, size in pairs]
        whole = joined([each if isinstance(each, Categories) else pl.Series("", each) for each in parts])
        return whole if isinstance(whole, Categories) else whole.to_arrow()

    if kind is Objects:
        return Objects(dict.fromkeys(key for form in forms if form for key in form.keys), member)
    if kind is Numbers:
        return Numbers(lambda: joined([form.data if form else np.zeros(size) for form, size in pairs]))
    if kind is Texts:
        return Texts(lambda: joined([form.data if form else Documents.repeat(None, n).texts for form, n in pairs]))
    return Strings(strings)
