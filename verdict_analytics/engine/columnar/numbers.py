"""Float64 arithmetic that knows how far it may be from the interpreter's numbers, in either dialect.

Every result carries a bound on its error, and a row is in doubt where that bound reaches across a boundary or a
rounding tie. A number that may reach a result is a sum of two floats, good to 30 digits, so that 100 * 1.1 is 110.

NaN stands for null, and a constant is an array of one item. The caller turns NumPy's warnings off.
"""

from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal

import numpy as np
import polars as pl

from verdict_analytics.engine.columnar.arrays import Floats, Mask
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

_ZERO = np.zeros(1)


def literal(value: float) -> Number:
    """A whole constant, or null for NaN."""
    return Number(np.array([value], np.float64), whole_up_to=0 if np.isnan(value) else abs(value))


def whole(batch: Batch, values: pl.Expr, up_to: float) -> Number:
    return Number(batch.column(values.cast(pl.Float64)).to_numpy(), whole_up_to=up_to)


def extreme(values: Floats) -> Mask:
    sizes = np.abs(values)
    return (sizes > HUGE) | ((sizes < TINY) & (sizes > 0))


def from_floats(values: Floats, as_written: bool) -> Number:
    """A number as written, such as 0.1, is only near its float."""
    sizes, is_fraction = np.abs(values), np.floor(values) < values
    largest = float(np.fmax.reduce(sizes, initial=0))
    if largest < WHOLE_LIMIT and not is_fraction.any():
        return Number(values, whole_up_to=largest)
    if not as_written:
        return Number(values)
    error = sizes * ONE_FLOAT * (is_fraction | (sizes >= WHOLE_LIMIT))
    return Number(values, error=error, nearest=True, as_written=True)


def from_decimals(coded: Coded, values: Sequence[Decimal | None]) -> Number:
    """`values` has an item for each of the coded values."""

    def column(items: Sequence[float] | Floats) -> Floats:
        few = np.asarray(items, np.float64)
        return few[:1] if coded.codes is None else few.take(coded.codes)

    floats = [np.nan if value is None else float(value) for value in values]
    pairs = list(zip(values, floats, strict=True))
    rests = np.array([float(WIDE.subtract(value, Decimal(near))) if value else 0.0 for value, near in pairs])
    as_written = all(value is None or Decimal(repr(near)) == value for value, near in pairs)
    if rests.any():
        errors = np.abs(floats) * TWO_FLOATS * (rests != 0)
        return Number(column(floats), column(rests), column(errors), nearest=True, as_written=as_written)
    largest = from_floats(np.array(floats), as_written=False).whole_up_to
    return Number(column(floats), whole_up_to=largest, as_written=as_written)


def _or_zero(part: Floats | None) -> Floats:
    return _ZERO if part is None else part


def _total(*parts: Floats | None) -> Floats | None:
    given = [part for part in parts if part is not None]
    return sum(given[1:], given[0]) if given else None


def _times(part: Floats | None, factor: Floats | None) -> Floats | None:
    return None if part is None or factor is None else part * factor


def _times_size(part: Floats | None, factor: Floats) -> Floats | None:
    return None if part is None else part * np.abs(factor)


def _null_unless(rows: Mask, values: Floats) -> Floats:
    return values if rows.all() else np.where(rows, values, np.nan)


def slack(a: Number) -> Floats | None:
    """How far the exact number may be from `values` alone."""
    return _total(a.error, None if a.rest is None else np.abs(a.rest))


def negate(a: Number) -> Number:
    return replace(a, values=-a.values, rest=None if a.rest is None else -a.rest)


def absolute(batch: Batch, a: Number) -> Number:
    return replace(a, values=np.abs(a.values), rest=_times(a.rest, np.sign(a.values)))


def add(batch: Batch, a: Number, b: Number) -> Number:
    total = a.values + b.values
    if a.whole_up_to is not None and b.whole_up_to is not None and a.whole_up_to + b.whole_up_to < WHOLE_LIMIT:
        return Number(total, whole_up_to=a.whole_up_to + b.whole_up_to)
    if not batch.fine:
        return _coarse(total, _total(slack(a), slack(b)))
    part = total - a.values
    lost = (a.values - (total - part)) + (b.values - part)  # Knuth's two-sum: exactly what the addition rounded away
    error = _total(a.error, b.error, (np.abs(a.values) + np.abs(b.values)) * TWO_FLOATS)
    return _fine(total, _total(lost, a.rest, b.rest), error, a.exact and b.exact)


def multiply(batch: Batch, a: Number, b: Number) -> Number:
    product = a.values * b.values
    if a.whole_up_to is not None and b.whole_up_to is not None and a.whole_up_to * b.whole_up_to < WHOLE_LIMIT:
        return Number(product, whole_up_to=a.whole_up_to * b.whole_up_to)
    batch.doubt(extreme(product), EXTREME)
    first, second = (a.error, b.error) if batch.fine else (slack(a), slack(b))
    carried = _total(_times_size(first, b.values), _times_size(second, a.values), _times(first, second))
    if not batch.fine:
        return _coarse(product, carried)
    rest = _total(_lost(a.values, b.values, product), _times(a.rest, b.values), _times(b.rest, a.values))
    return _fine(product, rest, _total(carried, np.abs(product) * TWO_FLOATS), a.exact and b.exact)


def divide(batch: Batch, a: Number, b: Number) -> Number:
    if (spread := slack(b)) is not None:
        batch.doubt(spread > np.abs(b.values) * 1e-6, BOUNDARY)
    quotient = a.values / b.values
    quotient[np.isinf(quotient)] = np.nan
    batch.doubt(extreme(quotient), EXTREME)
    first, second = (a.error, b.error) if batch.fine else (slack(a), spread)
    carried = _total(first, _times_size(second, quotient))
    carried = None if carried is None else carried * (1.01 / np.abs(b.values))
    if not batch.fine:
        return _coarse(quotient, carried)
    back = quotient * b.values
    left = _total((a.values - back) - _lost(quotient, b.values, back), a.rest, _times(b.rest, -quotient))
    error = _total(carried, np.abs(quotient) * TWO_FLOATS)
    return _fine(quotient, _or_zero(left) / b.values, error, a.exact and b.exact)


def _lost(a: Floats, b: Floats, product: Floats) -> Floats:
    """Exactly what a multiplication rounded away, by Dekker's split into halves of 26 bits."""
    a_top, b_top = ((scaled := x * 134217729.0) - (scaled - x) for x in (a, b))
    a_low, b_low = a - a_top, b - b_top
    return ((a_top * b_top - product) + a_top * b_low + a_low * b_top) + a_low * b_low


def _coarse(values: Floats, carried: Floats | None, operations: int = 1) -> Number:
    return Number(values, error=_total(np.abs(values) * (ONE_FLOAT * operations), carried))


def _fine(values: Floats, rest: Floats | None, error: Floats | None, nearest: bool) -> Number:
    rest, error = _or_zero(rest), _or_zero(error)
    if nearest:
        return Number(values, rest, error, nearest=True)
    total = values + rest
    return Number(total, rest - (total - values), error)


def power(batch: Batch, a: Number, b: Number) -> Number:
    logarithm = log(batch, a, of_power=True)
    # Verdict narrows the base to a float and multiplies floats, which can be wrong by an ulp for each factor.
    widened = Number(logarithm.values, error=_or_zero(logarithm.error) * 2 + ONE_FLOAT)
    return exp(batch, _coarsely(batch, b, widened))


def whole_power(batch: Batch, a: Number, exponent: int) -> Number:
    if not exponent:
        return Number(a.values * 0 + 1, whole_up_to=1)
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
    batch.doubt((np.abs(a.values) > 200) | (spread > 1e-6), EXTREME)
    values = np.exp(a.values)
    return _coarse(values, values * spread * 1.01, operations=4)


def log(batch: Batch, a: Number, *, of_power: bool = False) -> Number:
    spread = _or_zero(slack(a))
    batch.doubt((spread > np.abs(a.values) * 1e-6) | ((a.values <= 0) & of_power), BOUNDARY)
    return _coarse(np.log(_null_unless(a.values > 0, a.values)), spread * 1.01 / a.values, operations=4)


def sqrt(batch: Batch, a: Number) -> Number:
    spread = _or_zero(slack(a))
    batch.doubt(spread > np.abs(a.values) * 1e-6, BOUNDARY)
    values = np.sqrt(a.values)
    return _coarse(values, np.nan_to_num(spread / values))


def modulo(batch: Batch, a: Number, b: Number) -> Number:
    if a.whole_up_to is None or b.whole_up_to is None:
        raise Unsupported("modulo of fractions")
    return Number(np.mod(a.values, b.values), whole_up_to=b.whole_up_to)


def rounded(batch: Batch, name: str, a: Number, scale: int) -> Number:
    """`name` is the built-in's. Ties are left to the interpreter, so all ways of rounding half agree here."""
    if not 0 <= scale <= 15:
        raise Unsupported(f"rounding to {scale} places")
    if a.whole_up_to is not None:
        return a
    scaled = _coarsely(batch, a, literal(10**scale)) if scale else a
    values, spread = scaled.values, slack(scaled)
    closest = np.rint(values)
    gap = np.abs(values - closest)
    if name == "decimal" or "half" in name:
        batch.doubt(0.5 - gap <= _or_zero(spread), TIE)
        result = closest
    else:
        if spread is not None:
            batch.doubt((gap <= spread) & (spread > 0), BOUNDARY)
        if name in ("floor", "ceiling"):
            result = np.floor(values) if name == "floor" else np.ceil(values)
        else:
            result = np.copysign(np.ceil(np.abs(values)), values) if name == "round up" else np.trunc(values)
    batch.doubt(np.abs(values) > 1e15, EXTREME)
    units = from_floats(result.clip(-1e15, 1e15), as_written=False)
    # The result has at most 15 digits, and a float prints any such decimal back.
    return replace(divide(batch, units, literal(10**scale)), as_written=True) if scale else units


def sides(batch: Batch, a: Number, b: Number) -> tuple[Floats, Floats]:
    """Two arrays that compare as the exact numbers do."""
    if (a.exact and b.exact) or (a.is_its_text and b.is_its_text):
        return a.values, b.values
    gap = _or_zero(_total(a.values - b.values, a.rest, None if b.rest is None else -b.rest))
    spread = _or_zero(_total(a.error, b.error))
    batch.doubt((np.abs(gap) <= spread * 1.01) & (spread > 0), BOUNDARY)
    return gap, _ZERO


def nearest_floats(batch: Batch, a: Number) -> Floats:
    """The float nearest to each exact number, which is what a trace writes."""
    values = a.values
    if not (a.exact or a.nearest or a.as_written):
        rest, error = _or_zero(a.rest), _or_zero(a.error)
        moves = (values + (rest + error) != values) | (values + (rest - error) != values)
        batch.doubt(moves & ~np.isnan(values), DIGITS)
    if a.whole_up_to is None:
        batch.doubt(np.abs(values) >= WHOLE_LIMIT, EXTREME)  # these are written with fewer digits than they have
    return np.broadcast_to(values, batch.size)
