"""Whether two values, as a trace writes them, are the same answer.

A trace keeps 17 digits of a number, and what is computed from such a number again can differ in the last of them. So
fractions that agree to 14 digits are equal. Whole numbers must agree exactly.
"""

import json
import re
from typing import Any

import numpy as np
import polars as pl

from verdict_analytics.engine.columnar.arrays import Floats, Mask, combinations, mask, recoded
from verdict_analytics.engine.columnar.categories import Categories
from verdict_analytics.engine.columnar.documents import Documents, Numbers, Texts

_RELATIVE, _ABSOLUTE = 1e-14, 1e-30
_NUMBER = r"-?[0-9]+(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?"
_MAY_VARY = r"[0-9.]{14}|[0-9]e-?[0-9]|\\u"  # other texts have one spelling
_VARIES = re.compile(_MAY_VARY)


def same_values(before: Documents, after: Documents, *, exactly: bool = False) -> Mask:
    """The rows in which both have a value, and it is the same. With `exactly`, every digit of a number counts."""
    if before is after:
        return before.present
    same = _same_codes(before.coded, after.coded, exactly)
    if not (before.forms or after.forms):
        return same
    left = before.present & after.present & ~(before.coded.present & after.coded.present)
    as_text = left & (before.rows_in(Texts) | after.rows_in(Texts))
    left &= ~as_text
    if (left & (before.rows_in(Numbers) | after.rows_in(Numbers))).any():
        (old_rows, old), (new_rows, new) = before.numbers, after.numbers
        same |= left & old_rows & new_rows & (old == new if exactly else _same_numbers(old, new))
        left &= ~(old_rows | new_rows)
    if (objects := left & before.is_object & after.is_object).any():
        for key in {*before.keys, *after.keys}:
            old_member, new_member = before.member(key), after.member(key)
            objects &= same_values(old_member, new_member, exactly=exactly) | ~(old_member.present | new_member.present)
        same |= objects
    left &= ~(before.is_object | after.is_object)
    if left.any() and before.categories is not None and after.categories is not None:
        return same | (left & _same_codes(before.categories, after.categories, exactly))
    if len(rows := np.flatnonzero(as_text | left)):
        old_texts, new_texts = before.take(rows).texts, after.take(rows).texts
        same[rows] = mask(old_texts == new_texts) if exactly else _same_texts(old_texts, new_texts)
    return same


def _same_codes(before: Categories[str], after: Categories[str], exactly: bool) -> Mask:
    positions = {text: code for code, text in enumerate(before.values)}
    codes = recoded([positions.get(text, 0) for text in after.values], after.codes)
    same: Mask = (before.codes == codes) & before.present
    if not exactly and any(text and _VARIES.search(text) for text in (*before.values, *after.values)):
        rows = np.flatnonzero(~same & before.present & after.present)
        pairs, examples = combinations([(each.codes[rows], len(each.values)) for each in (before, after)], len(rows))
        old, new = (each.take(rows[examples]).series() for each in (before, after))
        same[rows] = _same_texts(old, new).take(pairs)
    return same


def _same_numbers(before: Floats, after: Floats) -> Mask:
    same: Mask = before == after
    with np.errstate(invalid="ignore", over="ignore"):
        close = np.abs(before - after) <= np.abs(before) * _RELATIVE + _ABSOLUTE
    rows = np.flatnonzero(close & ~same)
    same[rows] = (before[rows] % 1 != 0) | (after[rows] % 1 != 0)
    return same


def _same_texts(before: pl.Series, after: pl.Series) -> Mask:
    equal = before == after
    same = mask(equal).copy()
    if equal.all():
        return same
    places = (~equal).arg_true()
    before, after, a, b = before.gather(places), after.gather(places), pl.col("a"), pl.col("b")
    plain = _far(a.cast(pl.Float64, strict=False), b.cast(pl.Float64, strict=False)).fill_null(False)
    pairs = pl.DataFrame({"index": places, "a": before, "b": after})
    pairs = pairs.filter(~plain).filter(a.str.contains(_MAY_VARY) | b.str.contains(_MAY_VARY))
    if len(pairs) > 100:  # most of these differ plainly in some number, which needs no parsing
        numbers = pairs.with_columns(pl.col("a", "b").str.extract_all(_NUMBER).cast(pl.List(pl.Float64)))
        numbers = numbers.filter((a.list.len() == b.list.len()) & (a.list.len() > 0)).explode("a", "b")
        pairs = pairs.join(numbers.filter(_far(a, b)), on="index", how="anti")
    rows = [row for row, first, second in pairs.iter_rows() if _same_text(first, second)]
    same[np.array(rows, np.int64)] = True
    return same


def _far(a: pl.Expr, b: pl.Expr) -> pl.Expr:
    return (a - b).abs() > a.abs() * (2 * _RELATIVE) + _ABSOLUTE


def _same_text(before: str, after: str) -> bool:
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
