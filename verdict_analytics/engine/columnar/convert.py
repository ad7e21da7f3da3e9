"""From one form of vector to another: typed lanes, exact values and JSON text."""

import datetime as dt
import json
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl

from verdict_analytics.engine.columnar import numbers
from verdict_analytics.engine.columnar.documents import Mask, Path, json_text, mask, repeated, where
from verdict_analytics.engine.columnar.vectors import (
    NULL,
    NULL_CONDITION,
    Batch,
    Choice,
    Coded,
    Integers,
    Items,
    Json,
    Lane,
    Number,
    Record,
    Stored,
    UncountedNullCondition,
    Unsupported,
    Vector,
    choose,
    combinations,
    distinct,
)
from verdict_analytics.engine.failures import Failure
from verdict_analytics.engine.recording import written
from verdict_analytics.feel.convert import from_python
from verdict_analytics.feel.errors import FeelError
from verdict_analytics.feel.temporal import DAY, Date, DaysTime, YearsMonths
from verdict_analytics.feel.values import Value

OTHER_TYPE = "a value is not of its column's usual type"
FAILS = "the evaluation fails"
UNREADABLE: Any = object()  # stands for JSON that is past FEEL's limits

_NOTHING = Lane("null", pl.lit(None))
_DTYPES = {"string": pl.String, "date": pl.Date, "days": pl.Int64, "months": pl.Int64}
_LONGEST = 10**6  # days or months


def lane(batch: Batch, vector: Vector) -> Lane:
    """The vector as its commonest type. Rows of another type are put in doubt."""
    if isinstance(vector, Lane):
        return vector
    if not isinstance(vector, Stored):
        raise Unsupported("an operation on a list, context, range or function")
    if vector is NULL:  # which batches of every size share
        return _NOTHING
    if vector.typed is None or 2 * np.count_nonzero(vector.typed[1] & batch.active) > np.count_nonzero(batch.active):
        vector.typed = _typed(batch, vector)
    batch.doubt(vector.typed[1], OTHER_TYPE)
    return vector.typed[0]


def _typed(batch: Batch, vector: Vector) -> tuple[Lane, Mask]:
    if isinstance(vector, Coded):
        return _from_coded(batch, vector)
    if isinstance(vector, Json):
        return _from_json(batch, vector)
    if isinstance(vector, Choice):
        return _from_choice(batch, vector)
    return lane(batch, vector), np.zeros(batch.size, np.bool_)


def _commonest(batch: Batch, rows_by_kind: dict[str, Mask]) -> tuple[str, Mask]:
    counts = {kind: np.count_nonzero(rows & batch.active) for kind, rows in rows_by_kind.items()}
    kind = max(counts, key=counts.__getitem__) if any(counts.values()) else "null"
    if kind == "other":
        raise Unsupported("an operation on booleans, times, lists or contexts")
    others = np.zeros(batch.size, np.bool_)
    for name, rows in rows_by_kind.items():
        others |= rows & (name != kind)
    return kind, others


def _plain(value: Value) -> tuple[str, Any]:
    """A value's kind of lane, and its form there."""
    match value:
        case None:
            return "null", None
        case str():
            return "string", value
        case Decimal() if not value or numbers.TINY < value.copy_abs() < numbers.HUGE:
            return "number", value
        case Date() if 1 <= value.year <= 9999:
            return "date", dt.date(value.year, value.month, value.day)
        case DaysTime() if value.nanos % DAY == 0 and abs(value.nanos // DAY) < _LONGEST:
            return "days", value.nanos // DAY
        case YearsMonths() if abs(value.months) < _LONGEST:
            return "months", value.months
    return "other", None


def _from_coded(batch: Batch, vector: Coded) -> tuple[Lane, Mask]:
    kinds, plain = zip(*map(_plain, vector.values), strict=True)
    rows = {kind: Coded(kinds, vector.codes).where(kind.__eq__, batch.size) for kind in sorted(set(kinds) - {"null"})}
    kind, others = _commonest(batch, rows)
    items = [item if own == kind else None for own, item in zip(kinds, plain, strict=True)]
    if kind == "null":
        return _NOTHING, others
    if kind == "number":
        return numbers.from_decimals(batch, vector, items), others
    if vector.codes is None:
        return Lane(kind, pl.lit(items[0], _DTYPES[kind])), others
    return Lane(kind, pl.lit(vector.series(items, _DTYPES[kind], batch.size))), others


def _from_json(batch: Batch, vector: Json) -> tuple[Lane, Mask]:
    texts = vector.texts
    floats = texts.cast(pl.Float64, strict=False)
    rows = {"number": batch.mask(~numbers.extreme(pl.lit(floats)))}
    if np.count_nonzero(rows["number"]) < texts.count():
        rows["string"] = mask(texts.str.starts_with('"'))
        rows["other"] = mask(texts != "null") & ~rows["number"] & ~rows["string"]
    kind, others = _commonest(batch, rows)
    if kind == "number":
        return numbers.from_floats(where(~others, floats), vector.as_written), others
    if kind == "null":
        return _NOTHING, others
    strings = where(rows["string"], texts)
    if strings.str.contains("\\", literal=True).any():
        return Lane(kind, pl.lit(strings.str.json_decode(pl.String))), others
    return Lane(kind, pl.lit(strings.str.strip_chars('"'))), others


def _from_choice(batch: Batch, vector: Choice) -> tuple[Lane, Mask]:
    parts, by_kind = [], {"other": np.zeros(batch.size, np.bool_)}
    for rows, part in vector.parts:
        try:
            with batch.only(rows):
                typed, others = _typed(batch, part)
        except Unsupported:
            typed, others = _NOTHING, rows
        by_kind["other"] = by_kind["other"] | (rows & others)
        if typed.kind != "null":
            by_kind[typed.kind] = (rows & ~others) | by_kind.get(typed.kind, False)
            parts.append((rows, typed))
    kind, others = _commonest(batch, by_kind)
    parts = [(rows, typed) for rows, typed in parts if typed.kind == kind]

    def merged(pieces: Sequence[pl.Expr | None], otherwise: float | None = None) -> pl.Expr:
        result = pl.lit(otherwise)
        for (rows, _), piece in zip(parts, pieces, strict=True):
            result = result if piece is None else pl.when(pl.lit(pl.Series(rows))).then(piece).otherwise(result)
        return batch.keep(result)

    values = merged([typed.values for _, typed in parts])
    if kind != "number":
        return Lane(kind, values), others
    each = [typed for _, typed in parts if isinstance(typed, Number)]
    rest, error = (
        merged(pieces, 0.0) if any(piece is not None for piece in pieces) else None
        for pieces in ([n.rest for n in each], [n.error for n in each])
    )
    sizes = [n.whole_up_to for n in each if n.whole_up_to is not None]
    size = max(sizes) if len(sizes) == len(each) else None
    return Number(kind, values, rest, error, size, all(n.exact or n.nearest for n in each)), others


def decoded(text: str | None, as_written: bool, path: Path = ()) -> Value:
    try:
        value = None if text is None else json.loads(text)
        for key in path:
            value = value.get(key) if isinstance(value, dict) else None
        return from_python(value, as_written=as_written)
    except (FeelError, RecursionError, ValueError):
        return UNREADABLE  # type: ignore[no-any-return]


def coded(batch: Batch, vector: Vector) -> Coded:
    """The vector as exact values. Raises Unsupported for numbers that are only known approximately."""
    match vector:
        case Coded():
            return vector
        case Json():
            codes, texts = distinct(where(batch.active, vector.texts))
            result = Coded([decoded(text, vector.as_written) for text in texts], codes)
            batch.doubt(result.where(lambda value: value is UNREADABLE, batch.size), FAILS)
            return Coded([None if value is UNREADABLE else value for value in result.values], codes)
        case Lane(kind="null"):
            return Coded([None])
        case Lane() if not isinstance(vector, Number) or vector.exact:
            codes, items = distinct(where(batch.active, batch.column(vector.values)))
            makers: dict[str, Any] = {"days": lambda days: DaysTime(days * DAY), "months": YearsMonths}
            make = makers.get(vector.kind, from_python)
            return Coded([None if item is None else make(item) for item in items], codes)
        case Choice():
            parts = []
            for rows, part in vector.parts:
                with batch.only(rows):
                    parts.append((rows, coded(batch, part)))
            return coded(batch, choose(parts))
        case Record(entries):
            return per_value(batch, lambda *values: dict(zip(entries, values, strict=True)), *entries.values())
        case Items(items, None):
            return per_value(batch, lambda *values: list(values), *items)
    raise Unsupported("a function that has no columnar form, on computed values")


def per_value(batch: Batch, function: Callable[..., Any], *vectors: Vector) -> Coded:
    """Apply an exact function once to each distinct combination of values."""
    operands = [coded(batch, vector) for vector in vectors]
    varying = [(each.codes, len(each.values)) for each in operands if each.codes is not None]
    codes: Integers | None
    if len(varying) > 1 or (varying and varying[0][1] > 16):
        codes, examples = combinations([(np.where(batch.active, c, 0), count) for c, count in varying], batch.size)
        places = [None if o.codes is None else np.where(batch.active, o.codes, 0)[examples].tolist() for o in operands]
        count = len(examples)
    else:
        codes, count = varying[0] if varying else (None, 1)
        places = [None if each.codes is None else range(count) for each in operands]
    results: list[Any] = []
    unsettled: dict[str, set[int]] = {}
    for n in range(count):
        try:
            results.append(function(*(o.values[at[n] if at else 0] for o, at in zip(operands, places, strict=True))))
        except (FeelError, Failure) as error:
            results.append(None)
            reason = NULL_CONDITION if isinstance(error, UncountedNullCondition) else FAILS
            unsettled.setdefault(reason, set()).add(n)
    for reason, numbered in unsettled.items():
        batch.doubt(Coded(range(count), codes).where(numbered.__contains__, batch.size), reason)
    return Coded(results, codes)


def value_text(value: Value) -> str:
    return json_text(written(value)).decode()


def text(batch: Batch, vector: Vector) -> pl.Series:
    """Each value as JSON, just as the interpreter's would be written."""
    match vector:
        case Coded():
            return vector.series([value_text(value) for value in vector.values], pl.String, batch.size)
        case Json():
            # Long whole numbers lose digits on their way through a float, and escapes have several spellings.
            batch.doubt(mask(vector.texts.str.contains(r"(?:^|[^.0-9])[0-9]{16}|\\u|\[\[\[\[")), OTHER_TYPE)
            return vector.texts.fill_null("null")
        case Number():
            return batch.column(numbers.text(batch, vector).fill_null("null"))
        case Lane(kind="string"):
            batch.doubt(vector.values.str.contains(r"[\x00-\x08\x0b\x0c\x0e-\x1f]"), OTHER_TYPE)
            wrapped = batch.column(vector.values).to_frame("s").to_struct().struct.json_encode()
            return wrapped.str.strip_prefix('{"s":').str.strip_suffix("}")
        case Lane():
            return text(batch, coded(batch, vector))
        case Choice():
            result = repeated("null", batch.size)
            for rows, part in vector.parts:
                with batch.only(rows):
                    result = where(rows, text(batch, part), result)
            return result
        case Record(entries):
            return joined(
                "{}", [f"{value_text(key)}:" + text(batch, entries[key]) for key in sorted(entries)], batch.size
            )
        case Items(items, present):
            pieces = []
            for item, rows in zip(items, present or [batch.active] * len(items), strict=True):
                with batch.only(rows):
                    pieces.append(where(rows, text(batch, item)))
            return joined("[]", pieces, batch.size)
    raise Unsupported("a range or a function as a result")


def joined(brackets: str, pieces: Sequence[pl.Series], size: int) -> pl.Series:
    """JSON texts between brackets, leaving out the null ones."""
    if not pieces:
        return repeated(brackets, size)
    inner = pl.concat_str([pl.lit(piece) for piece in pieces], separator=",", ignore_nulls=True)
    return pl.select(pl.concat_str(pl.lit(brackets[0]), inner, pl.lit(brackets[1]))).to_series()
