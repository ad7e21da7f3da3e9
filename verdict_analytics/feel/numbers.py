"""Decimal arithmetic, independent of the caller's `decimal` context.

Results have 34 digits. A float input has more (0.1 has 55), and rounding those away would make `x + 0 >= x` false,
so an operation on such a number keeps the 82 digits that Verdict's 272 bits hold.
"""

from collections.abc import Callable
from decimal import ROUND_HALF_EVEN, Context, Decimal, DivisionByZero, InvalidOperation, Overflow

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

Operation = Callable[[Decimal, Decimal], Decimal | None]


def too_large() -> FeelLimitError:
    return FeelLimitError(f"A number reached the limit of 1e{MAX_EXPONENT + 1}. Check the expression's powers.")


def read_number(source: str | Decimal) -> Decimal:
    """A finite number as written."""
    try:
        number = WIDE.create_decimal(source)
        DECIMAL128.plus(number)  # so that later rounding cannot overflow
    except (Overflow, InvalidOperation):
        raise too_large() from None
    return number


def _operation(apply: Callable[[Context, Decimal, Decimal], Decimal]) -> Operation:
    rounded = DECIMAL128.plus

    def operate(left: Decimal, right: Decimal) -> Decimal | None:
        try:
            if rounded(left) == left and rounded(right) == right:
                return apply(DECIMAL128, left, right)
            return read_number(apply(WIDE, left, right))
        except Overflow:
            raise too_large() from None
        except (DivisionByZero, InvalidOperation):
            return None

    return operate


add = _operation(Context.add)
subtract = _operation(Context.subtract)
multiply = _operation(Context.multiply)
divide = _operation(Context.divide)
_power = _operation(Context.power)


def power(base: Decimal, exponent: Decimal) -> Decimal | None:
    if not exponent:
        return Decimal(1)
    return None if not base and exponent < 0 else _power(base, exponent)


def integer_modulo(left: Decimal, right: Decimal) -> Decimal | None:
    """Verdict's `%`: both sides lose their fractions, and the result is never negative."""
    divisor = abs(int(right))
    return DECIMAL128.create_decimal(int(left) % divisor) if divisor else None


def digits(number: object) -> int:
    """The work, in list items, of writing out a number of extreme size, as turning it into an int or text does."""
    size = abs(number.adjusted()) if isinstance(number, Decimal) else 0
    return size if size > DECIMAL128.prec else 0


def is_whole(number: Decimal) -> bool:
    return number == number.to_integral_value()


def number_text(number: Decimal) -> str:
    """Plain digits, with no exponent and no trailing zeros."""
    return format(DECIMAL128.normalize(number), "f") if number else "0"
