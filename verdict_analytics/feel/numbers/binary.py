"""Verdict's arithmetic: binary, with a 272-bit significand, rounding to nearest with ties to even.

The rest of the package still sees Decimals. Each binary number has exactly one Decimal that stands for it:

- its exact value, if it has at most 64 significant bits, as every float64 and every everyday whole number has;
- otherwise its first 81 digits, if those read back as the same number, as they do for any literal of that length;
- otherwise its first 84 digits, which always read back.

So `0.1` stands for the binary number nearest to a tenth, and two such Decimals compare as their binary numbers do.
"""

import math
from decimal import Decimal, InvalidOperation
from fractions import Fraction
from functools import lru_cache
from typing import Any, TypeAlias

import gmpy2  # type: ignore[import-untyped]

from verdict_analytics.feel.numbers.decimal128 import EXACT, MAX_EXPONENT, too_large, within_limit

Binary: TypeAlias = Any  # gmpy2.mpfr, which has no type stubs

_BITS = 272
_MAX_WHOLE_EXPONENT = 65_536  # beyond it, as for a fractional exponent, Verdict computes in float64
_SMALLEST_EXPONENT = -100_000  # of two; a smaller number is zero, which keeps every number quick to write out
_CONTEXT = gmpy2.context(precision=_BITS, emin=_SMALLEST_EXPONENT)
_SHORT = gmpy2.context(precision=64, emin=-1200, emax=1200)
_FLOAT64 = gmpy2.ieee(64)
_OPERATIONS = {"+": _CONTEXT.add, "-": _CONTEXT.sub, "*": _CONTEXT.mul, "/": _CONTEXT.div}
_WHOLE_OPERATIONS = {"+": EXACT.add, "-": EXACT.subtract, "*": EXACT.multiply}
_FACTOR_DIGITS = 60  # Verdict reads a duration's factor to this many digits

# Recent operands and results, by the Decimal's identity. Most operands are a literal or the previous result, and
# reading their digits again would take several times as long as the operation. An entry keeps its Decimal alive.
_recent: dict[int, tuple[Decimal, Binary]] = {}
_MAX_RECENT = 4096


class BinaryNumbers:
    def calculate(self, operator: str, left: Decimal, right: Decimal) -> Decimal | None:
        if operator in _WHOLE_OPERATIONS and _is_small_whole(left) and _is_small_whole(right):
            return _WHOLE_OPERATIONS[operator](left, right)
        a, b = _binary(left), _binary(right)
        if operator == "**":
            return _power(a, b)
        if operator == "%":
            return _decimal(_CONTEXT.plus(gmpy2.mpfr(_cut(a) % abs(_cut(b)), 1))) if _cut(b) else None
        return None if operator == "/" and not b else _decimal(_OPERATIONS[operator](a, b))

    def rounded(self, rounding: str, number: Decimal, places: int) -> Decimal:
        """Verdict shifts the point by a binary multiplication, whose error can cross a tie or a whole number."""
        shift = _power_of_ten(places)
        shifted = _CONTEXT.mul(_read(_digits(_binary(number), 34)), shift)
        units = _whole(rounding, *map(int, shifted.as_integer_ratio()))
        if places >= 0 and abs(units) < 10**70:  # dividing back and printing then gives just these digits
            return _trimmed(Decimal(units).scaleb(-places, EXACT))
        back = Fraction(*map(int, _CONTEXT.div(units, shift).as_integer_ratio()))
        printed = max(places, 0) + 2
        return read_number(_trimmed(Decimal(round(back * 10**printed)).scaleb(-printed, EXACT)))

    def significant(self, number: Decimal) -> Decimal:
        return Decimal(_digits(_binary(number), 34))

    def scaled(self, units: int, operator: str, factor: Decimal) -> int:
        ratio = Fraction(Decimal(_digits(_binary(factor), _FACTOR_DIGITS)))
        return int(units * ratio if operator == "*" else units / ratio)


def read_number(source: str | Decimal) -> Decimal:
    """A finite number as written. Digits past the 81st, which neither dialect keeps, are rounded as Verdict does."""
    try:
        number = within_limit(EXACT.create_decimal(source))
    except InvalidOperation:
        raise too_large() from None
    if number.is_infinite():
        raise too_large()
    if len(str(number)) > 81 or number.adjusted() < -MAX_EXPONENT:
        return _decimal(_binary(number))
    return number


def _is_small_whole(number: Decimal) -> bool:
    return number == number.to_integral_value() and number.adjusted() < 30


def _read(text: str) -> Binary:
    return gmpy2.mpfr(text, _BITS, 10, _CONTEXT)


def _digits(number: Binary, count: int) -> str:
    """The number's text, rounded to so many significant digits."""
    digits, point, _ = number.digits(10, count)
    return f"-.{digits[1:].rstrip('0')}0e{point}" if digits[0] == "-" else f".{digits.rstrip('0')}0e{point}"


def _remember(number: Decimal, binary: Binary) -> None:
    if len(_recent) >= _MAX_RECENT:
        _recent.clear()
    _recent[id(number)] = number, binary


def _binary(number: Decimal) -> Binary:
    if entry := _recent.get(id(number)):
        return entry[1]
    _remember(number, binary := _read(str(number)))
    return binary


def _decimal(binary: Binary) -> Decimal:
    """The Decimal that stands for a binary number."""
    if _SHORT.plus(binary) != binary:
        text = _digits(binary, 81)
        number = within_limit(_trimmed(Decimal(text if _read(text) == binary else _digits(binary, 84))))
    elif gmpy2.is_finite(binary):
        numerator, denominator = binary.as_integer_ratio()
        halvings = denominator.bit_length() - 1
        number = Decimal(f"{numerator * 5**halvings}e-{halvings}")
    else:
        raise too_large()
    _remember(number, binary)
    return number


def _trimmed(number: Decimal) -> Decimal:
    """Without zeros at the end of its fraction."""
    whole = number.to_integral_value()
    if number != whole:
        return EXACT.normalize(number)
    return Decimal(int(whole)) if whole.adjusted() < 81 else whole


def _cut(number: Binary) -> int:
    return int(_CONTEXT.rint_trunc(number))


def _whole(rounding: str, numerator: int, denominator: int) -> int:
    """A fraction, rounded to a whole number."""
    units, rest = divmod(abs(numerator), denominator)
    if rest:
        # One further digit is enough to say whether the rest is below, at or above a half.
        digit = 5 if 2 * rest == denominator else 1 if 2 * rest < denominator else 9
        last = Decimal(f"{'-' if numerator < 0 else ''}{units % 2}.{digit}")
        units += abs(int(last.to_integral_value(rounding))) - units % 2
    return -units if numerator < 0 else units


@lru_cache(maxsize=64)
def _power_of_ten(exponent: int) -> Binary:
    """By repeated multiplication, as Verdict does, since from 1e118 on each product is rounded."""
    power = _read("1")
    for _ in range(abs(exponent)):
        power = _CONTEXT.mul(power, 10)
    return power if exponent >= 0 else _CONTEXT.div(1, power)


def _power(base: Binary, exponent: Binary) -> Decimal | None:
    if not (exponent.is_integer() and -_MAX_WHOLE_EXPONENT <= exponent <= _MAX_WHOLE_EXPONENT):
        result = _float_power(float(_FLOAT64.plus(base)), float(_FLOAT64.plus(exponent)))
        return Decimal.from_float(result + 0.0) if math.isfinite(result) else None
    if not base and exponent < 0:
        return None
    product = _read("1")
    for bit in reversed(f"{abs(int(exponent)):b}"):
        if bit == "1":
            product = _CONTEXT.mul(product, base)
        base = _CONTEXT.mul(base, base)
    return _decimal(_CONTEXT.div(1, product) if exponent < 0 else product)


def _float_power(base: float, exponent: float) -> float:
    """Go's `math.Pow`, which is a few last digits less exact than C's: it multiplies the whole part out."""
    try:
        if abs(exponent) == 0.5 and base > 0:
            return math.sqrt(base) if exponent > 0 else 1 / math.sqrt(base)
        if not 0 < abs(base) < math.inf or abs(exponent) >= 2**63 or (base < 0 and not exponent.is_integer()):
            return math.pow(base, exponent)
        fraction, whole = math.modf(abs(exponent))
        if fraction > 0.5:
            fraction, whole = fraction - 1, whole + 1
        product, twos = math.exp(fraction * math.log(base)) if fraction else 1.0, 0
        square, square_twos = math.frexp(base)
        for bit in reversed(f"{int(whole):b}"):
            if bit == "1":
                product, twos = product * square, twos + square_twos
            square, carry = math.frexp(square * square)
            square_twos = 2 * square_twos + carry
        return math.ldexp(1 / product, -twos) if exponent < 0 else math.ldexp(product, twos)
    except (OverflowError, ValueError):
        return math.nan
