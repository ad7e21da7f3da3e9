"""The specification's arithmetic: decimal, with 34 digits. It is independent of the caller's `decimal` context."""

from collections.abc import Callable
from decimal import ROUND_HALF_EVEN, Context, Decimal, DivisionByZero, InvalidOperation, Overflow
from fractions import Fraction
from typing import Any, Protocol

from verdict_analytics.feel.errors import FeelLimitError

MAX_EXPONENT = 6144
SERIES_COST = 400  # the work of a logarithm, an exponential or a fractional power, in list items


def _context(digits: int) -> Context:
    traps = [DivisionByZero, InvalidOperation, Overflow]
    return Context(digits, ROUND_HALF_EVEN, Emin=1 - MAX_EXPONENT, Emax=MAX_EXPONENT, clamp=0, traps=traps)


DECIMAL128 = _context(34)
WIDE = _context(82)
# Holds any whole quotient of two numbers, and any number at any scale.
EXACT = Context(3 * MAX_EXPONENT, ROUND_HALF_EVEN, Emin=-999_999, Emax=999_999, clamp=0, traps=[InvalidOperation])


class NumberSystem(Protocol):
    """What the dialects compute differently. A result that does not exist, such as 1 / 0, is None."""

    def calculate(self, operator: str, left: Decimal, right: Decimal) -> Decimal | None:
        """One of `+ - * / **`, or `%`, which drops both fractions and is never negative."""

    def step(self, operator: str, left: Any, right: Any) -> Any:
        """As `calculate`, within a formula: an operand or the result may be a `Binary`, and not yet a Decimal."""

    def rounded(self, rounding: str, number: Decimal, places: int) -> Decimal:
        """`rounding` is one of the `decimal` module's modes."""

    def function(self, name: str, number: Decimal) -> Decimal | None:
        """`sqrt`, `log` or `exp` of a number in its domain, to 34 digits. It is None if too large for those."""

    def significant(self, number: Decimal) -> Decimal:
        """The number to 34 digits, as `string` prints it."""

    def scaled(self, units: int, operator: str, factor: Decimal) -> int:
        """A duration's months or nanoseconds, times or divided by a factor, cut towards zero."""


class DecimalNumbers:
    def calculate(self, operator: str, left: Decimal, right: Decimal) -> Decimal | None:
        try:
            return _OPERATIONS[operator](left, right)
        except Overflow:
            raise too_large() from None
        except (DivisionByZero, InvalidOperation):
            return None

    step = calculate

    def rounded(self, rounding: str, number: Decimal, places: int) -> Decimal:
        number = DECIMAL128.plus(number)
        if places >= DECIMAL128.prec - number.adjusted():  # it has no digit that far to the right
            return number
        result = number.quantize(Decimal((0, (1,), -places)), rounding, EXACT)
        return within_limit(result.quantize(1, context=EXACT) if places < 0 else result) if result else Decimal(0)

    def function(self, name: str, number: Decimal) -> Decimal | None:
        try:
            return _FUNCTIONS[name](number)
        except Overflow:
            return None

    def significant(self, number: Decimal) -> Decimal:
        return DECIMAL128.plus(number)

    def scaled(self, units: int, operator: str, factor: Decimal) -> int:
        # Rounded first, so that `P1Y * (1/3)` is not cut short by the factor's last digit.
        return int(round(units * Fraction(factor) if operator == "*" else units / Fraction(factor), 15))


def _power(base: Decimal, exponent: Decimal) -> Decimal | None:
    if not exponent:
        return Decimal(1)
    return None if not base and exponent < 0 else DECIMAL128.power(base, exponent)


def _remainder(left: Decimal, right: Decimal) -> Decimal | None:
    divisor = abs(int(right))
    return DECIMAL128.create_decimal(int(left) % divisor) if divisor else None


_OPERATIONS: dict[str, Callable[[Decimal, Decimal], Decimal | None]] = {
    "+": DECIMAL128.add,
    "-": DECIMAL128.subtract,
    "*": DECIMAL128.multiply,
    "/": DECIMAL128.divide,
    "**": _power,
    "%": _remainder,
}
_FUNCTIONS = {"sqrt": DECIMAL128.sqrt, "log": DECIMAL128.ln, "exp": DECIMAL128.exp}


def too_large() -> FeelLimitError:
    return FeelLimitError(f"A number reached the limit of 1e{MAX_EXPONENT + 1}. Check the expression's powers.")


def within_limit(number: Decimal) -> Decimal:
    """The same number, checked so that later rounding to 34 digits cannot overflow."""
    if number.adjusted() >= MAX_EXPONENT:
        try:
            DECIMAL128.plus(number)
        except Overflow:
            raise too_large() from None
    return number


def digits(number: object) -> int:
    """The work, in list items, of writing out a number of extreme size, as turning it into an int or text does."""
    size = abs(number.adjusted()) if isinstance(number, Decimal) else 0
    return size if size > DECIMAL128.prec else 0


def is_whole(number: Decimal) -> bool:
    return number == number.to_integral_value()
