"""Float64 arithmetic that knows how far it may be from the interpreter's numbers, in either dialect.

Every result carries a bound on its error, and a row is in doubt where that bound reaches across a boundary or a
rounding tie. A number that may reach a result is a sum of two floats, good to 30 digits, so that 100 * 1.1 is 110.
"""

from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal

import numpy as np
import polars as pl

from verdict_analytics.engine.columnar.arrays import where
from verdict_analytics.engine.columnar.vectors import Batch, Coded, Number, Unsupported
from verdict_analytics.feel.numbers import WIDE

ONE_FLOAT = 2.0**-51  # four times the error of an operation, which also covers the rounding of the bounds themselves
TWO_FLOATS = 1e-30
WHOLE_LIMIT = 2.0**53
# Within these no product overflows, or loses digits to underflow.
TINY, HUGE = 1e-100, 1e100

BOUNDARY = "a number is on or next to a boundary"
TIE = "a number is on or next to a rounding tie"
EXTREME = "a number is extremely large or small"
DIGITS = "the result needs more digits than Float64 settles"

_ZERO = pl.lit(0.0, pl.Float64)


def number(
    values: pl.Expr, rest: pl.Expr | None = None, error: pl.Expr | None = None, *, nearest: bool = False
) -> Number:
    return Number("number", values, rest, error, nearest=nearest)


def whole(values: pl.Expr, up_to: float) -> Number:
    return Number("number", values.cast(pl.Float64), whole_up_to=up_to)


def extreme(values: pl.Expr) -> pl.Expr:
    return ~values.abs().is_between(TINY, HUGE) & (values != 0)


def from_floats(values: pl.Series, as_written: bool) -> Number:
    """A number as written, such as 0.1, is only near its float."""
    floats, column = values.to_numpy(), pl.lit(values)
    size = float(np.fmax.reduce(np.abs(floats), initial=0))
    if size < WHOLE_LIMIT and not (np.floor(floats) < floats).any():
        return whole(column, size)
    if not as_written:
        return number(column)
    inexact = (column != column.floor()) | (column.abs() >= WHOLE_LIMIT)
    return Number("number", column, error=column.abs() * ONE_FLOAT * inexact, nearest=True, as_written=True)


def from_decimals(batch: Batch, coded: Coded, values: Sequence[Decimal | None]) -> Number:
    def column(floats: list[float | None]) -> pl.Expr:
        return (
            pl.lit(floats[0], pl.Float64)
            if coded.codes is None
            else pl.lit(coded.series(floats, pl.Float64, batch.size))
        )

    floats = [None if value is None else float(value) for value in values]
    rests = [
        float(WIDE.subtract(v, Decimal(f))) if v is not None and f else 0.0 for v, f in zip(values, floats, strict=True)
    ]
    size = max((abs(f) for f in floats if f), default=0.0)
    as_written = all(v is None or Decimal(repr(f)) == v for v, f in zip(values, floats, strict=True))
    if any(rests):
        errors = [abs(f or 0) * TWO_FLOATS * bool(rest) for f, rest in zip(floats, rests, strict=True)]
        return Number("number", column(floats), column([*rests]), column([*errors]), None, True, as_written)
    is_whole = size < WHOLE_LIMIT and all(f.is_integer() for f in floats if f)
    return whole(column(floats), size) if is_whole else Number("number", column(floats), as_written=as_written)


def literal(value: float) -> Number:
    return whole(pl.lit(value, pl.Float64), abs(value))


def _or_zero(part: pl.Expr | None) -> pl.Expr:
    return _ZERO if part is None else part


def _total(*parts: pl.Expr | None) -> pl.Expr | None:
    given = [part for part in parts if part is not None]
    return sum(given[1:], given[0]) if given else None


def _times(part: pl.Expr | None, factor: pl.Expr | None) -> pl.Expr | None:
    return None if part is None or factor is None else part * factor


def slack(a: Number) -> pl.Expr | None:
    """How far the exact number may be from `values` alone."""
    return _total(a.error, None if a.rest is None else a.rest.abs())


def negate(a: Number) -> Number:
    return replace(a, values=-a.values, rest=None if a.rest is None else -a.rest)


def absolute(batch: Batch, a: Number) -> Number:
    rest = None if a.rest is None else batch.keep(a.rest * a.values.sign())
    return replace(a, values=batch.keep(a.values.abs()), rest=rest)


def add(batch: Batch, a: Number, b: Number) -> Number:
    total = batch.keep(a.values + b.values)
    if a.whole_up_to is not None and b.whole_up_to is not None and a.whole_up_to + b.whole_up_to < WHOLE_LIMIT:
        return whole(total, a.whole_up_to + b.whole_up_to)
    if not batch.fine:
        return _coarse(batch, total, _total(slack(a), slack(b)))
    part = batch.keep(total - a.values)
    lost = (a.values - (total - part)) + (b.values - part)  # Knuth's two-sum: exactly what the addition rounded away
    error = _total(a.error, b.error, (a.values.abs() + b.values.abs()) * TWO_FLOATS)
    return _fine(batch, total, _total(lost, a.rest, b.rest), error, a.exact and b.exact)


def multiply(batch: Batch, a: Number, b: Number) -> Number:
    product = batch.keep(a.values * b.values)
    if a.whole_up_to is not None and b.whole_up_to is not None and a.whole_up_to * b.whole_up_to < WHOLE_LIMIT:
        return whole(product, a.whole_up_to * b.whole_up_to)
    batch.doubt(extreme(product), EXTREME)
    first, second = (a.error, b.error) if batch.fine else (slack(a), slack(b))
    carried = _total(_times(first, b.values.abs()), _times(second, a.values.abs()), _times(first, second))
    if not batch.fine:
        return _coarse(batch, product, carried)
    rest = _total(_lost(batch, a.values, b.values, product), _times(a.rest, b.values), _times(b.rest, a.values))
    return _fine(batch, product, rest, _total(carried, product.abs() * TWO_FLOATS), a.exact and b.exact)


def divide(batch: Batch, a: Number, b: Number) -> Number:
    if (spread := slack(b)) is not None:
        batch.doubt(spread > b.values.abs() * 1e-6, BOUNDARY)
    # Polars divides by a constant through its reciprocal, which is not correctly rounded.
    with np.errstate(all="ignore"):
        floats = batch.column(a.values).to_numpy() / batch.column(b.values).to_numpy()
    quotient = pl.lit(where(np.isfinite(floats), pl.Series(floats)))
    batch.doubt(extreme(quotient), EXTREME)
    first, second = (a.error, b.error) if batch.fine else (slack(a), spread)
    carried = _times(_total(first, _times(second, quotient.abs())), 1.01 / b.values.abs())
    if not batch.fine:
        return _coarse(batch, quotient, carried)
    back = batch.keep(quotient * b.values)
    left = _total((a.values - back) - _lost(batch, quotient, b.values, back), a.rest, _times(b.rest, -quotient))
    error = _total(carried, quotient.abs() * TWO_FLOATS)
    return _fine(batch, quotient, _or_zero(left) / b.values, error, a.exact and b.exact)


def _lost(batch: Batch, a: pl.Expr, b: pl.Expr, product: pl.Expr) -> pl.Expr:
    """Exactly what a multiplication rounded away, by Dekker's split into halves of 26 bits."""
    a_top, b_top = (batch.keep(x * 134217729.0 - (x * 134217729.0 - x)) for x in (a, b))
    a_low, b_low = a - a_top, b - b_top
    return ((a_top * b_top - product) + a_top * b_low + a_low * b_top) + a_low * b_low


def _coarse(batch: Batch, values: pl.Expr, carried: pl.Expr | None, operations: int = 1) -> Number:
    return number(values, error=batch.keep(_or_zero(_total(carried, values.abs() * (ONE_FLOAT * operations)))))


def _fine(batch: Batch, values: pl.Expr, rest: pl.Expr | None, error: pl.Expr | None, nearest: bool) -> Number:
    rest, error = batch.keep(_or_zero(rest)), batch.keep(_or_zero(error))
    if nearest:
        return number(values, rest, error, nearest=True)
    total = batch.keep(values + rest)
    return number(total, batch.keep(rest - (total - values)), error)


def power(batch: Batch, a: Number, b: Number) -> Number:
    logarithm = log(batch, a, of_power=True)
    # Verdict narrows the base to a float and multiplies floats, which can be wrong by an ulp for each factor.
    widened = number(logarithm.values, error=_or_zero(logarithm.error) * 2 + ONE_FLOAT)
    return exp(batch, _coarsely(batch, b, widened))


def whole_power(batch: Batch, a: Number, exponent: int) -> Number:
    result = a
    for bit in bin(abs(exponent))[3:]:
        result = multiply(batch, result, result)
        result = multiply(batch, result, a) if bit == "1" else result
    return divide(batch, literal(1), result) if exponent < 0 else result


def _coarsely(batch: Batch, a: Number, b: Number) -> Number:
    with batch.coarse():
        return multiply(batch, a, b)


def exp(batch: Batch, a: Number) -> Number:
    spread = _or_zero(slack(a))
    batch.doubt((a.values.abs() > 200) | (spread > 1e-6), EXTREME)
    values = batch.keep(a.values.exp())
    return _coarse(batch, values, values * spread * 1.01, operations=4)


def log(batch: Batch, a: Number, *, of_power: bool = False) -> Number:
    spread = _or_zero(slack(a))
    batch.doubt((spread > a.values.abs() * 1e-6) | ((a.values <= 0) & of_power), BOUNDARY)
    return _coarse(
        batch, batch.keep(pl.when(a.values > 0).then(a.values.log())), spread * 1.01 / a.values, operations=4
    )


def sqrt(batch: Batch, a: Number) -> Number:
    spread = _or_zero(slack(a))
    batch.doubt(spread > a.values.abs() * 1e-6, BOUNDARY)
    values = batch.keep(pl.when(a.values >= 0).then(a.values.sqrt()))
    return _coarse(batch, values, (spread / values).fill_nan(0))


def modulo(batch: Batch, a: Number, b: Number) -> Number:
    if a.whole_up_to is None or b.whole_up_to is None:
        raise Unsupported("modulo of fractions")
    return whole(batch.keep(a.values.cast(pl.Int64) % b.values.cast(pl.Int64)), b.whole_up_to)


def rounded(batch: Batch, name: str, a: Number, scale: int) -> Number:
    """`name` is the built-in's. Ties are left to the interpreter, so all ways of rounding half agree here."""
    if not 0 <= scale <= 15:
        raise Unsupported(f"rounding to {scale} places")
    if a.whole_up_to is not None:
        return a
    scaled = _coarsely(batch, a, literal(10**scale)) if scale else a
    values, spread = scaled.values, slack(scaled)
    closest = batch.keep(values.round())
    gap = (values - closest).abs()
    if name == "decimal" or "half" in name:
        batch.doubt(0.5 - gap <= _or_zero(spread), TIE)
        result = closest
    else:
        if spread is not None:
            batch.doubt((gap <= spread) & (spread > 0), BOUNDARY)
        away = values.abs().ceil() if name == "round up" else values.abs().floor()
        result = {"floor": values.floor(), "ceiling": values.ceil()}.get(name, away * values.sign())
    batch.doubt(values.abs() > 1e15, EXTREME)
    units = from_floats(batch.column(result.clip(-1e15, 1e15)), as_written=False)
    # The result has at most 15 digits, and a float prints any such decimal back.
    return replace(divide(batch, units, literal(10**scale)), as_written=True) if scale else units


def sides(batch: Batch, a: Number, b: Number) -> tuple[pl.Expr, pl.Expr]:
    """Two expressions that compare as the exact numbers do."""
    if (a.exact and b.exact) or (a.is_its_text and b.is_its_text):
        return a.values, b.values
    gap = batch.keep(_or_zero(_total(a.values - b.values, a.rest, None if b.rest is None else -b.rest)))
    spread = _or_zero(_total(a.error, b.error))
    batch.doubt((gap.abs() <= spread * 1.01) & (spread > 0), BOUNDARY)
    return gap, _ZERO


def nearest_floats(batch: Batch, a: Number) -> pl.Series:
    """The float nearest to each exact number, which is what a trace writes."""
    values = a.values
    if not (a.exact or a.nearest or a.as_written):
        rest, error = _or_zero(a.rest), _or_zero(a.error)
        batch.doubt((values + (rest + error) != values) | (values + (rest - error) != values), DIGITS)
    if a.whole_up_to is None:
        batch.doubt(values.abs() >= WHOLE_LIMIT, EXTREME)  # these are written with fewer digits than they have
    return batch.column(values)
