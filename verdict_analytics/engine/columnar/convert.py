"""From one form of vector to another: typed lanes, exact values, and values as a trace writes them."""

import datetime as dt
import json
import math
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl

from verdict_analytics.engine.columnar import numbers, spelling
from verdict_analytics.engine.columnar.arrays import (
    Floats,
    Integers,
    Mask,
    combinations,
    distinct,
    joint_codes,
    where,
)
from verdict_analytics.engine.columnar.categories import Categories
from verdict_analytics.engine.columnar.documents import Documents, Numbers, Strings
from verdict_analytics.engine.columnar.vectors import (
    NULL,
    NULL_CONDITION,
    Batch,
    Choice,
    Coded,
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
)
from verdict_analytics.engine.failures import Failure
from verdict_analytics.engine.recording import written
from verdict_analytics.feel.convert import from_python
from verdict_analytics.feel.errors import FeelError, FeelLimitError
from verdict_analytics.feel.temporal import DAY, Date, DaysTime, YearsMonths
from verdict_analytics.feel.values import Value

OTHER_TYPE = "a value is not of its column's usual type"
FAILS = "the evaluation fails"
UNREADABLE: Any = object()  # stands for JSON that is past FEEL's limits

_NOTHING = Lane("null", pl.lit(None))
_DTYPES = {"string": pl.String, "date": pl.Date, "days": pl.Int64, "months": pl.Int64}
_ALL_COMBINATIONS = 16  # up to this many, it is quicker to try every combination than to find those that occur
_LONGEST = 10**6  # days or months


def lane(batch: Batch, vector: Vector) -> Lane | Number:
    """The vector as its commonest type. Rows of another type are put in doubt."""
    if isinstance(vector, Lane | Number):
        return vector
    if not isinstance(vector, Stored):
        raise Unsupported("an operation on a list, context, range or function")
    if vector is NULL:  # which batches of every size share
        return _NOTHING
    if vector.typed is None or 2 * np.count_nonzero(vector.typed[1] & batch.active) > np.count_nonzero(batch.active):
        vector.typed = _typed(batch, vector)
    batch.doubt(vector.typed[1], OTHER_TYPE)
    return vector.typed[0]


def _typed(batch: Batch, vector: Vector) -> tuple[Lane | Number, Mask]:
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
        if name != kind:
            others |= rows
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


def _from_coded(batch: Batch, vector: Coded) -> tuple[Lane | Number, Mask]:
    kinds, plain = zip(*map(_plain, vector.values), strict=True)
    rows = {kind: Coded(kinds, vector.codes).where(kind.__eq__, batch.size) for kind in sorted(set(kinds) - {"null"})}
    kind, others = _commonest(batch, rows)
    items = [item if own == kind else None for own, item in zip(kinds, plain, strict=True)]
    if kind == "null":
        return _NOTHING, others
    if kind == "number":
        return numbers.from_decimals(vector, items), others
    if vector.codes is None:
        return Lane(kind, pl.lit(items[0], _DTYPES[kind])), others
    return Lane(kind, pl.lit(vector.series(items, _DTYPES[kind], batch.size))), others


def _from_json(batch: Batch, vector: Json) -> tuple[Lane | Number, Mask]:
    values = vector.written
    is_number, floats = values.numbers
    is_number = is_number & ~numbers.extreme(floats)
    is_string = values.matching('^"') | values.rows_in(Strings)
    is_other = values.present & ~values.is_null & ~is_number & ~is_string
    kind, others = _commonest(batch, {"number": is_number, "string": is_string, "other": is_other})
    if kind == "number":
        if not np.array_equal(is_number, ~np.isnan(floats)):
            floats = np.where(is_number, floats, np.nan)
        return numbers.from_floats(floats, vector.as_written), others
    if kind == "null":
        return _NOTHING, others
    for rows, form in values.forms:
        if isinstance(form, Strings) and np.array_equal(rows, is_string):
            return Lane(kind, pl.lit(where(rows, form.series))), others
    return Lane(kind, pl.lit(values.only(is_string).texts.str.json_decode(pl.String))), others


def _from_choice(batch: Batch, vector: Choice) -> tuple[Lane | Number, Mask]:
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
    if kind == "number":
        return _merged_numbers([(rows, typed) for rows, typed in parts if isinstance(typed, Number)]), others
    merged = pl.lit(None)
    for rows, typed in parts:
        if isinstance(typed, Lane) and typed.kind == kind:
            merged = pl.when(pl.lit(pl.Series(rows))).then(typed.values).otherwise(merged)
    return Lane(kind, batch.keep(merged)), others


def _merged_numbers(parts: Sequence[tuple[Mask, Number]]) -> Number:
    def merged(pieces: Sequence[Floats | None], otherwise: float) -> Floats:
        result = np.full(len(parts[0][0]), otherwise)
        for (rows, _), piece in zip(parts, pieces, strict=True):
            if piece is not None:
                np.copyto(result, piece, where=rows)
        return result

    each = [typed for _, typed in parts]
    rest, error = (
        merged(pieces, 0.0) if any(piece is not None for piece in pieces) else None
        for pieces in ([n.rest for n in each], [n.error for n in each])
    )
    sizes = [n.whole_up_to for n in each if n.whole_up_to is not None]
    size = max(sizes) if len(sizes) == len(each) else None
    nearest, as_written = all(n.exact or n.nearest for n in each), all(n.is_its_text for n in each)
    return Number(merged([n.values for n in each], np.nan), rest, error, size, nearest, as_written)


def decoded(text: str | None, as_written: bool) -> Value:
    """The value of one JSON text, or UNREADABLE."""
    try:
        return from_python(None if text is None else json.loads(text), as_written=as_written)
    except (FeelError, RecursionError, ValueError):
        return UNREADABLE  # type: ignore[no-any-return]


def coded_if_few(vector: Json, limit: int) -> Coded | Json:
    """As exact values, if the JSON is held as codes for no more than `limit` texts."""
    categories = vector.written.categories
    if categories is None or len(categories.values) > limit:
        return vector
    values = [decoded(text, vector.as_written) for text in categories.values]
    return vector if any(value is UNREADABLE for value in values) else Coded(values, categories.codes)


def coded(batch: Batch, vector: Vector) -> Coded:
    """The vector as exact values. Raises Unsupported for numbers that are only known approximately."""
    match vector:
        case Coded():
            return vector
        case Json():
            values = vector.written.only(batch.active)
            codes, examples = combinations(values.key_columns(), batch.size)
            texts = values.take(examples).texts
            result = Coded([decoded(text, vector.as_written) for text in texts], codes)
            batch.doubt(result.where(lambda value: value is UNREADABLE, batch.size), FAILS)
            return Coded([None if value is UNREADABLE else value for value in result.values], codes)
        case Lane(kind="null"):
            return Coded([None])
        case Number() if vector.exact or vector.as_written:
            floats = pl.Series(np.where(batch.active, vector.values, np.nan) + 0.0).fill_nan(None)
            codes, items = distinct(floats)
            plain = (
                int(item) if item is not None and item.is_integer() and abs(item) < 2**53 else item for item in items
            )
            return Coded([from_python(item, as_written=not vector.exact) for item in plain], codes)
        case Lane():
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
        case Items(items, list(present)):
            flags = [Coded((False, True), rows.view(np.uint8)) for rows in present]
            return per_value(batch, _present_items, *flags, *items)
    raise Unsupported("a function that has no columnar form, on computed values")


def _present_items(*flags_then_items: Any) -> list[Value]:
    count = len(flags_then_items) // 2
    return [item for flag, item in zip(flags_then_items[:count], flags_then_items[count:], strict=True) if flag]


def per_value(batch: Batch, function: Callable[..., Any], *vectors: Vector) -> Coded:
    """Apply an exact function once to each distinct combination of values."""
    operands = [coded(batch, vector) for vector in vectors]
    codes, places, count = combinations_of(operands, batch.active)
    results: list[Any] = []
    unsettled: dict[str, set[int]] = {}
    for n in range(count):
        try:
            results.append(function(*(o.values[at[n]] for o, at in zip(operands, places, strict=True))))
        except FeelLimitError:
            # Each value may take seconds to reach the limit, and the interpreter's caller knows when to give up.
            raise Unsupported("an expression that is past the limits") from None
        except (FeelError, Failure) as error:
            results.append(None)
            reason = NULL_CONDITION if isinstance(error, UncountedNullCondition) else FAILS
            unsettled.setdefault(reason, set()).add(n)
    for reason, numbered in unsettled.items():
        batch.doubt(Coded(range(count), codes).where(numbered.__contains__, batch.size), reason)
    return Coded(results, codes)


def combinations_of(operands: Sequence[Coded], rows: Mask) -> tuple[Integers | None, list[list[int]], int]:
    """Number the combinations of values in these rows.

    Gives each row's number, each operand's code in each combination, and how many combinations there are.
    """
    varying = [(each.codes, len(each.values)) for each in operands if each.codes is not None]
    limits = [1 if each.codes is None else len(each.values) for each in operands]
    if not varying:
        return None, [[0] for _ in operands], 1
    if (count := math.prod(limits)) <= _ALL_COMBINATIONS:
        codes = varying[0][0] if len(varying) == 1 else joint_codes(varying, len(rows))
        places = [[n // math.prod(limits[at + 1 :]) % limit for n in range(count)] for at, limit in enumerate(limits)]
        return codes, places, count
    codes, examples = combinations([(each * rows.view(np.uint8), limit) for each, limit in varying], len(rows))
    places = [
        [0] * len(examples) if each.codes is None else (each.codes[examples] * rows[examples]).tolist()
        for each in operands
    ]
    return codes, places, len(examples)


def value_text(value: Value) -> str:
    return spelling.json_text(written(value))


def documents(batch: Batch, vector: Vector) -> Documents:
    """Each value just as the interpreter's would be written."""
    every_row = np.ones(batch.size, np.bool_)
    match vector:
        case Coded(values, None):
            return Documents.repeat(value_text(values[0]), batch.size)
        case Coded(values, codes) if codes is not None:
            return Documents(Categories.of(map(value_text, values), codes))
        case Json():
            # Long whole numbers lose digits on their way through a float, and escapes have several spellings.
            batch.doubt(vector.written.holding(r"(?:^|[^.0-9])[0-9]{16}|\\u|\[\[\[\["), OTHER_TYPE)
            return vector.written.or_null()
        case Number():
            floats = numbers.nearest_floats(batch, vector)
            return Documents.of(~np.isnan(floats), Numbers(lambda: floats)).or_null()
        case Lane(kind="string"):
            return Documents(batch.column(spelling.string_texts(batch.keep(vector.values)))).or_null()
        case Lane():
            return documents(batch, coded(batch, vector))
        case Choice():
            result = Documents.repeat("null", batch.size)
            for rows, part in vector.parts:
                with batch.only(rows):
                    result = result.overlaid(rows, documents(batch, part))
            return result
        case Record(entries):
            return Documents.objects(every_row, {key: documents(batch, entry) for key, entry in entries.items()})
        case Items(items, present):
            pieces = []
            for item, rows in zip(items, present or [batch.active] * len(items), strict=True):
                with batch.only(rows):
                    pieces.append(documents(batch, item).only(rows).spelled(pl.lit))
            return Documents(batch.column(spelling.list_texts(pieces)))
    raise Unsupported("a range or a function as a result")
