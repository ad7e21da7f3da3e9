"""FEEL's numbers. Every number is held as a Decimal; a dialect's `NumberSystem` does the arithmetic."""

from verdict_analytics.feel.numbers.binary import Binary, BinaryNumbers, as_binary, as_decimal, read_number
from verdict_analytics.feel.numbers.decimal128 import (
    DECIMAL128,
    EXACT,
    SERIES_COST,
    WIDE,
    DecimalNumbers,
    NumberSystem,
    digits,
    is_whole,
    too_large,
)

__all__ = [
    "DECIMAL128",
    "EXACT",
    "SERIES_COST",
    "WIDE",
    "Binary",
    "BinaryNumbers",
    "DecimalNumbers",
    "NumberSystem",
    "as_binary",
    "as_decimal",
    "digits",
    "is_whole",
    "read_number",
    "too_large",
]
