"""Whether two values, as JSON text, are the same answer.

A trace keeps 17 digits of a number that Verdict computed in binary and we compute in decimal, so fractions that agree
to 14 digits are equal. Whole numbers must agree exactly.
"""

import json
from typing import Any

import numpy as np
import polars as pl

from verdict_analytics.engine.columnar.documents import Mask, mask

_RELATIVE, _ABSOLUTE = 1e-14, 1e-30
_NUMBER = r"-?[0-9]+(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?"
_MAY_VARY = r"[0-9.]{14}|[0-9]e-?[0-9]|\\u"  # other texts have one spelling


def same_texts(before: pl.Series, after: pl.Series) -> Mask:
    """False where either is missing."""
    equal = before == after
    same = mask(equal).copy()
    if equal.all():
        return same
    places = (~equal).arg_true()
    before, after, a, b = before.gather(places), after.gather(places), pl.col("a"), pl.col("b")
    if not (_any_may_vary(before) or _any_may_vary(after)):
        return same
    plain = _far(a.cast(pl.Float64, strict=False), b.cast(pl.Float64, strict=False)).fill_null(False)
    pairs = pl.DataFrame({"index": places, "a": before, "b": after})
    pairs = pairs.filter(~plain).filter(a.str.contains(_MAY_VARY) | b.str.contains(_MAY_VARY))
    if len(pairs) > 100:  # most of these differ plainly in some number, which needs no parsing
        numbers = pairs.with_columns(pl.col("a", "b").str.extract_all(_NUMBER).cast(pl.List(pl.Float64)))
        numbers = numbers.filter((a.list.len() == b.list.len()) & (a.list.len() > 0)).explode("a", "b")
        pairs = pairs.join(numbers.filter(_far(a, b)), on="index", how="anti")
    rows = [row for row, first, second in pairs.iter_rows() if same_text(first, second)]
    same[np.array(rows, np.int64)] = True
    return same


def _any_may_vary(texts: pl.Series) -> bool:
    """Most outputs are a few labels, and finding those is much quicker than a search of every row."""
    return bool(texts.unique().str.contains(_MAY_VARY).any())


def _far(a: pl.Expr, b: pl.Expr) -> pl.Expr:
    return (a - b).abs() > a.abs() * (2 * _RELATIVE) + _ABSOLUTE


def same_text(before: str, after: str) -> bool:
    try:
        return same_value(json.loads(before, parse_int=float), json.loads(after, parse_int=float))
    except RecursionError:
        return False


def same_value(a: Any, b: Any) -> bool:
    if type(a) in (int, float) and type(b) in (int, float):
        close = abs(a - b) <= max(abs(a), abs(b)) * _RELATIVE + _ABSOLUTE
        return bool(float(a) == float(b) or (close and not (float(a).is_integer() and float(b).is_integer())))
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(same_value(a[key], b[key]) for key in a)
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(same_value, a, b))
    return type(a) is type(b) and bool(a == b)
