"""What a trace holds at a path: a value of some kind, or a reason that it holds none."""

from collections.abc import Iterable
from enum import IntEnum
from functools import cache
from typing import Any

import numpy as np
import numpy.typing as npt

from verdict_analytics.records.redaction import MARKER

Kinds = npt.NDArray[np.uint8]

EXACT_IN_FLOAT = 2**53


class Kind(IntEnum):
    """The numbers are stored in the case table."""

    NOT_RECORDED = 0  # no node shows the name, or the decision did not finish
    REDACTED = 1  # the value is, or an object above it is
    ABSENT = 2  # what is above it is null, a single value, or an object without this key
    IN_LIST = 3  # what is above it is a list
    NULL = 4
    BOOLEAN = 5
    WHOLE = 6  # a whole number that a float holds exactly
    LONG = 7  # a larger one that fits 64 bits
    HUGE = 8  # a larger one of up to 38 digits
    VAST = 9  # a larger one still
    FRACTION = 10
    TEXT = 11
    OBJECT = 12  # its members have columns of their own
    MAP = 13  # an object that stays JSON
    EMPTY_LIST = 14  # it may hold nulls, as may every list
    TEXT_LIST = 15
    BOOLEAN_LIST = 16
    WHOLE_LIST = 17
    LONG_LIST = 18
    NUMBER_LIST = 19
    OTHER_LIST = 20


UNKNOWN = frozenset({Kind.NOT_RECORDED, Kind.REDACTED})
NO_VALUE = UNKNOWN | {Kind.ABSENT, Kind.IN_LIST, Kind.NULL}
LISTS = frozenset(kind for kind in Kind if kind >= Kind.EMPTY_LIST)

# For each kind of value, the kind that any key has which the value does not hold.
KIND_BELOW: Kinds = np.array(
    [kind if kind in UNKNOWN else Kind.IN_LIST if kind in {*LISTS, Kind.IN_LIST} else Kind.ABSENT for kind in Kind],
    np.uint8,
)


def kind_of_whole(number: int) -> Kind:
    if abs(number) < EXACT_IN_FLOAT:
        return Kind.WHOLE
    if -(2**63) <= number < 2**63:
        return Kind.LONG
    return Kind.HUGE if abs(number) < 10**38 else Kind.VAST


def kind_of_list(items: list[Any]) -> Kind:
    types = set(map(type, items)) - {type(None)}
    if not types:
        return Kind.EMPTY_LIST
    if types == {str}:
        return Kind.TEXT_LIST
    if types == {bool}:
        return Kind.BOOLEAN_LIST
    if not types <= {int, float}:
        return Kind.OTHER_LIST
    widest = max((kind_of_whole(item) for item in items if type(item) is int), default=Kind.WHOLE)
    if widest == Kind.WHOLE:
        return Kind.NUMBER_LIST if float in types else Kind.WHOLE_LIST
    return Kind.LONG_LIST if widest == Kind.LONG and float not in types else Kind.OTHER_LIST


def kinds_of(values: npt.NDArray[np.object_]) -> Kinds:
    """The kind of each decoded JSON value. Every object is a MAP here."""
    by_type = {type(None): Kind.NULL, bool: Kind.BOOLEAN, int: Kind.WHOLE, float: Kind.FRACTION, str: Kind.TEXT}
    codes = {each: int(kind) for each, kind in (by_type | {dict: Kind.MAP, list: Kind.OTHER_LIST}).items()}
    types = set(map(type, values))
    if len(types) == 1:
        kinds = np.full(len(values), codes[type(values[0])], np.uint8)
    else:
        kinds = np.frombuffer(bytearray(map(codes.__getitem__, map(type, values))), np.uint8)
    if int in types:
        wholes = values[kinds == Kind.WHOLE]
        if not _are_small(wholes):
            kinds[kinds == Kind.WHOLE] = list(map(kind_of_whole, wholes))
    if list in types:
        kinds[kinds == Kind.OTHER_LIST] = list(map(kind_of_list, values[kinds == Kind.OTHER_LIST]))
    if str in types:
        kinds[values == MARKER] = Kind.REDACTED
    return kinds


def _are_small(wholes: npt.NDArray[np.object_]) -> bool:
    try:
        numbers = wholes.astype(np.int64)
    except OverflowError:
        return False
    return bool(numbers.min() > -EXACT_IN_FLOAT and numbers.max() < EXACT_IN_FLOAT)


def among(kinds: Kinds, wanted: Iterable[int]) -> npt.NDArray[np.bool_]:
    table = np.zeros(len(Kind), np.bool_)
    table[list(wanted)] = True
    return table.take(kinds)


def bits_of(codes: Kinds) -> int:
    """The numbers that occur, which must be below 32, as a bit for each."""
    if len(codes) and codes.min() == codes.max():
        return 1 << int(codes[0])
    return int(np.bitwise_or.reduce(np.left_shift(1, codes, dtype=np.uint32)))


@cache
def kinds_in(bits: int) -> frozenset[Kind]:
    return frozenset(kind for kind in Kind if bits >> kind & 1)
