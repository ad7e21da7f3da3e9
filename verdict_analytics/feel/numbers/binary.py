"""Verdict's arithmetic: binary, with a 272-bit significand, rounding to nearest with ties to even.

The rest of the package still sees Decimals. Each binary number has exactly one Decimal that stands for it:

- its exact value, if it has at most 64 significant bits, as every float64 and every everyday whole number has;
- otherwise its first 70 digits, if those read back as the same number, as they do for any literal of that length;
- otherwise its first 84 digits, which always read back.

So `0.1` stands for the binary number nearest to a tenth, and two such Decimals compare as their binary numbers do.

Writing those digits takes many times as long as an operation, so within one formula results stay `Binary`.
"""

import decimal
import math
from decimal import Decimal, InvalidOperation
from fractions import Fraction
from functools import lru_cache
from typing import Any

import gmpy2

from verdict_analytics.feel.numbers.decimal128 import EXACT, MAX_EXPONENT, too_large, within_limit

Binary = gmpy2.mpfr

_BITS = 272
_MAX_WHOLE_EXPONENT = 65_536  # beyond it, as for a fractional exponent, Verdict computes in float64
_SMALLEST_EXPONENT = -100_000  # of two; a smaller number is zero, which keeps every number quick to write out
_LARGEST_EXPONENT = math.ceil((MAX_EXPONENT + 1) * math.log2(10))
_CONTEXT = gmpy2.context(precision=_BITS, emin=_SMALLEST_EXPONENT)
_SHORT = gmpy2.context(precision=64, emin=-1200, emax=1200)
_ONE = gmpy2.mpfr(1, _BITS)
_FLOAT64 = gmpy2.ieee(64)
_LIMITED = gmpy2.context(precision=_BITS, emin=_SMALLEST_EXPONENT, emax=_LARGEST_EXPONENT, trap_overflow=True)
_OPERATIONS = {"+": _LIMITED.add, "-": _LIMITED.sub, "*": _LIMITED.mul, "/": _LIMITED.div}
_WHOLE_OPERATIONS = {"+": EXACT.add, "-": EXACT.subtract, "*": EXACT.multiply}
_SHORT_DIGITS, _ALL_DIGITS = 70, 84
_GUARDED = gmpy2.context(precision=_BITS + 64)
_FUNCTIONS = {"sqrt": _GUARDED.sqrt, "log": _GUARDED.log, "exp": _GUARDED.exp}
_TINIEST, _PAST_LARGEST = gmpy2.mpfr("1e-6176", _BITS), gmpy2.mpfr(f"{'9' * 34}e6111", _BITS)  # of decimal128
_FACTOR_DIGITS = 60  # Verdict reads a duration's factor to this many digits

# Recent operands and results, by the Decimal's identity. Most operands are a literal or the previous result, and
# reading their digits again would take several times as long as the operation. An entry keeps its Decimal alive.
_recent: dict[int, tuple[Decimal, Any]] = {}
_MAX_RECENT = 4096


class BinaryNumbers:
    def calculate(self, operator: str, left: Decimal, right: Decimal) -> Decimal | None:
        result = self.step(operator, left, right)
        return as_decimal(result) if type(result) is Binary else result

    def step(self, operator: str, left: Any, right: Any) -> Any:
        if operator in _WHOLE_OPERATIONS and _is_small_whole(right) and _is_small_whole(left):
            return _WHOLE_OPERATIONS[operator](left, right)
        a, b = as_binary(left), as_binary(right)
        try:
            if operator == "**":
                return _power(a, b)
            if operator == "%":
                return _LIMITED.plus(gmpy2.mpfr(_cut(a) % abs(_cut(b)), 1)) if _cut(b) else None
            return None if operator == "/" and not b else _OPERATIONS[operator](a, b)
        except gmpy2.OverflowResultError:
            raise too_large() from None

    def rounded(self, rounding: str, number: Decimal, places: int) -> Decimal:
        """Verdict shifts the point by a binary multiplication, whose error can cross a tie or a whole number."""
        shift = _power_of_ten(places)
        units = int(_TO_WHOLE[rounding](_CONTEXT.mul(_read(_digits(as_binary(number), 34)), shift)))
        if places >= 0 and abs(units) < 10**_FACTOR_DIGITS:  # dividing back and printing then gives just these digits
            return _trimmed(Decimal(units).scaleb(-places, EXACT))
        back = Fraction(*map(int, _CONTEXT.div(units, shift).as_integer_ratio()))
        printed = max(places, 0) + 2
        return read_number(_trimmed(Decimal(round(back * 10**printed)).scaleb(-printed, EXACT)))

    def function(self, name: str, number: Decimal) -> Decimal | None:
        result = _FUNCTIONS[name](as_binary(number))
        if result >= _PAST_LARGEST:
            return None
        return _trimmed(Decimal(_digits(result, 34))) if result >= _TINIEST or result < 0 else Decimal(0)

    def significant(self, number: Decimal) -> Decimal:
        return Decimal(_digits(as_binary(number), 34))

    def scaled(self, units: int, operator: str, factor: Decimal) -> int:
        ratio = Fraction(Decimal(_digits(as_binary(factor), _FACTOR_DIGITS)))
        return int(units * ratio if operator == "*" else units / ratio)


def read_number(source: str | Decimal) -> Decimal:
    """A finite number as written. Digits far past the 34th are rounded as Verdict does."""
    try:
        number = within_limit(EXACT.create_decimal(source))
    except InvalidOperation:
        raise too_large() from None
    if number.is_infinite():
        raise too_large()
    if len(str(number)) > _SHORT_DIGITS or number.adjusted() < -MAX_EXPONENT:
        return as_decimal(as_binary(number))
    return number


def _is_small_whole(number: Any) -> bool:
    return type(number) is Decimal and number == number.to_integral_value() and number.adjusted() < 30


def _read(text: str) -> Any:
    return gmpy2.mpfr(text, _BITS, 10, _CONTEXT)


def _digits(number: Any, count: int) -> str:
    """The number's text, rounded to so many significant digits."""
    digits, point, _ = number.digits(10, count)
    return f"{digits}e{point - count}"


def _remember(number: Decimal, binary: Any) -> None:
    if len(_recent) >= _MAX_RECENT:
        _recent.clear()
    _recent[id(number)] = number, binary


def as_binary(number: Any) -> Any:
    """The binary number that a Decimal stands for. One that is binary already is returned as it is."""
    if type(number) is Binary:
        return number
    if entry := _recent.get(id(number)):
        return entry[1]
    _remember(number, binary := gmpy2.mpfr(str(number), _BITS, 10, _CONTEXT))
    return binary


def as_decimal(binary: Any) -> Decimal:
    """The Decimal that stands for a binary number."""
    if _SHORT.plus(binary) != binary:
        digits, point, _ = binary.digits(10, _ALL_DIGITS)
        # The short text can only read back where the next digits are all zeros or all nines.
        may_be_short = digits[_SHORT_DIGITS - _ALL_DIGITS : -4] in ("0000000000", "9999999999")
        if may_be_short and _read(text := _digits(binary, _SHORT_DIGITS)) == binary:
            number = within_limit(_trimmed(Decimal(text)))
        else:
            number = within_limit(Decimal(f"{digits}e{point - _ALL_DIGITS}"))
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
    return Decimal(int(whole)) if whole.adjusted() < _ALL_DIGITS else whole


def _cut(number: Any) -> int:
    return int(_CONTEXT.rint_trunc(number))


def _away_from_zero(number: Any) -> Any:
    return _CONTEXT.rint_floor(number) if number < 0 else _CONTEXT.rint_ceil(number)


def _half_down(number: Any) -> Any:
    is_tie = _CONTEXT.abs(_CONTEXT.frac(number)) == 0.5
    return _CONTEXT.rint_trunc(number) if is_tie else _CONTEXT.rint(number)


_TO_WHOLE = {
    decimal.ROUND_FLOOR: _CONTEXT.rint_floor,
    decimal.ROUND_CEILING: _CONTEXT.rint_ceil,
    decimal.ROUND_DOWN: _CONTEXT.rint_trunc,
    decimal.ROUND_UP: _away_from_zero,
    decimal.ROUND_HALF_EVEN: _CONTEXT.rint,
    decimal.ROUND_HALF_UP: _CONTEXT.rint_round,
    decimal.ROUND_HALF_DOWN: _half_down,
}


@lru_cache(maxsize=64)
def _power_of_ten(exponent: int) -> Any:
    """By repeated multiplication, as Verdict does, since from 1e118 on each product is rounded."""
    power = _ONE
    for _ in range(abs(exponent)):
        power = _CONTEXT.mul(power, 10)
    return power if exponent >= 0 else _CONTEXT.div(1, power)


def _power(base: Any, exponent: Any) -> Any:
    if not (exponent.is_integer() and -_MAX_WHOLE_EXPONENT <= exponent <= _MAX_WHOLE_EXPONENT):
        result = _float_power(float(_FLOAT64.plus(base)), float(_FLOAT64.plus(exponent)))
        return Decimal.from_float(result + 0.0) if math.isfinite(result) else None
    if not base and exponent < 0:
        return None
    product = _ONE
    for bit in reversed(f"{abs(int(exponent)):b}"):
        if bit == "1":
            product = _CONTEXT.mul(product, base)
        base = _CONTEXT.mul(base, base)
    result = _CONTEXT.div(1, product) if exponent < 0 else product
    if gmpy2.is_infinite(result):
        raise too_large()
    return _LIMITED.plus(result)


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
