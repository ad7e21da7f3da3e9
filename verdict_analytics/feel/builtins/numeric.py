"""Functions of single numbers."""

import decimal
from decimal import Decimal
from functools import partial

from verdict_analytics.feel.builtins.registry import builtin
from verdict_analytics.feel.numbers import DECIMAL128, EXACT, SERIES_COST, is_whole, too_large
from verdict_analytics.feel.runtime import Runtime
from verdict_analytics.feel.temporal import DaysTime, YearsMonths

_MIN_SCALE, _MAX_SCALE = -6111, 6176


def rounded(rounding: str, runtime: Runtime, number: Decimal, scale: Decimal = Decimal(0)) -> Decimal | None:
    if not _MIN_SCALE <= scale <= _MAX_SCALE:
        return None
    if abs(places := int(scale)) > DECIMAL128.prec:
        runtime.work(abs(places))
    return runtime.dialect.numbers.rounded(rounding, number, places)


for _name, _rounding in {
    "decimal": decimal.ROUND_HALF_EVEN,
    "floor": decimal.ROUND_FLOOR,
    "ceiling": decimal.ROUND_CEILING,
    "round up": decimal.ROUND_UP,
    "round down": decimal.ROUND_DOWN,
    "round half up": decimal.ROUND_HALF_UP,
    "round half down": decimal.ROUND_HALF_DOWN,
}.items():
    _scale = "scale?: number" if _name in ("floor", "ceiling") else "scale: number"
    builtin(_name, "n: formula", _scale, runtime=True)(partial(rounded, _rounding))


@builtin("abs", "n: number|months|days")
def abs_(value: Decimal | YearsMonths | DaysTime) -> Decimal | YearsMonths | DaysTime:
    if isinstance(value, Decimal):
        return value.copy_abs()
    return YearsMonths(abs(value.months)) if isinstance(value, YearsMonths) else DaysTime(abs(value.nanos))


@builtin("modulo", "dividend: number", "divisor: number", runtime=True)
def modulo(runtime: Runtime, dividend: Decimal, divisor: Decimal) -> Decimal | None:
    """The remainder with the sign of the divisor."""
    dividend, divisor = runtime.dialect.numbers.significant(dividend), runtime.dialect.numbers.significant(divisor)
    if dividend.adjusted() - divisor.adjusted() >= EXACT.prec:
        raise too_large()
    if not divisor:
        return None
    remainder = EXACT.remainder(dividend, divisor)
    if remainder and remainder.is_signed() != divisor.is_signed():
        return DECIMAL128.add(remainder, divisor)
    return DECIMAL128.plus(remainder)


@builtin("sqrt", "number: formula", runtime=True)
def sqrt(runtime: Runtime, number: Decimal) -> Decimal | None:
    return runtime.dialect.numbers.function("sqrt", number) if number >= 0 else None


@builtin("log", "number: formula", runtime=True)
def log(runtime: Runtime, number: Decimal) -> Decimal | None:
    runtime.work(SERIES_COST)
    return runtime.dialect.numbers.function("log", number) if number > 0 else None


@builtin("exp", "number: formula", runtime=True)
def exp(runtime: Runtime, number: Decimal) -> Decimal | None:
    runtime.work(SERIES_COST)
    return runtime.dialect.numbers.function("exp", number)


@builtin("odd", "number: number")
def odd(number: Decimal) -> bool | None:
    return bool(EXACT.remainder(number, 2)) if is_whole(number) else None


@builtin("even", "number: number")
def even(number: Decimal) -> bool | None:
    return not odd(number) if is_whole(number) else None
