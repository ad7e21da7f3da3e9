"""The values that one field may take, and the search among them for the nearest that gives the wanted result."""

import json
import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from functools import cache
from typing import Any

import numpy as np
import polars as pl

from verdict_analytics.policy.counterfactuals.trial import Attempt
from verdict_analytics.records.case_table.kinds import NO_VALUE, Kind
from verdict_analytics.records.case_table.values import Values

MAX_ATTEMPTS, MAX_RULES_TRIED = 5000, 3_000_000  # for one field and direction; either takes a few seconds
MAX_LABELS = 500  # of a field with more distinct texts, the commonest are tried
_NEAR, _SPREAD = 16, 48  # how many values are tried first: those next to the start, and evenly across the range
_DECIMALS = 6  # of a field that is not whole; it gets more if all its values are small
_NUMBERS = (Kind.WHOLE, Kind.LONG, Kind.HUGE, Kind.VAST, Kind.FRACTION)
_DAY = re.compile(r"\d{4}-\d\d-\d\d(?=T|$)")


@dataclass(frozen=True)
class Ladder:
    """Ordered values, numbered from `low` to `high` without a gap."""

    low: int
    high: int
    here: Decimal | None  # the recorded value's number, which may lie between two; None if it was null
    value_at: Callable[[int], Any]

    def directions(self) -> Iterator[tuple[str, range]]:
        """Each way to search, with its values' numbers from the nearest on."""
        if self.here is None:
            yield "lowest", range(self.low, self.high + 1)
            yield "highest", range(self.high, self.low - 1, -1)
        else:
            yield "down", range(math.ceil(self.here) - 1, self.low - 1, -1)
            yield "up", range(math.floor(self.here) + 1, self.high + 1)


@dataclass(frozen=True)
class Labels:
    """Values that have no order, the commonest first."""

    values: list[Any]
    total: int  # with those that are not tried


def values_to_try(seen: Values, value: Any) -> Ladder | Labels | None:
    """From the field's values in the archive, and its value in the trace. None for lists and contexts."""
    kinds = seen.present - NO_VALUE
    if isinstance(value, list | dict) or kinds.isdisjoint((*_NUMBERS, Kind.TEXT, Kind.BOOLEAN)):
        return None
    if kinds == {Kind.BOOLEAN}:
        return Labels([True, False], 2)
    is_number = not kinds.isdisjoint(_NUMBERS) and not isinstance(value, str | bool)
    alike = seen.are(*_NUMBERS) if is_number else seen.are(Kind.TEXT, Kind.BOOLEAN)
    codes, distinct = seen.take(np.flatnonzero(alike)).coded()
    texts = pl.Series(distinct)
    if is_number:
        order = texts.cast(pl.Float64)
        low, high = (Decimal(texts[place or 0]) for place in (order.arg_min(), order.arg_max()))
        return _numbers(low, high, value, is_whole=Kind.FRACTION not in kinds)
    days = texts.str.extract(r'^"(\d{4}-\d\d-\d\d)[T"]').str.to_date("%F", strict=False).drop_nulls()
    if len(days) * 2 > len(texts) and (ladder := _days(days, value)):
        return ladder
    commonest = np.argsort(-np.bincount(codes), kind="stable")[:MAX_LABELS]
    return Labels([json.loads(text) for text in texts.gather(commonest)], len(texts))


def _numbers(low: Decimal, high: Decimal, value: float | None, *, is_whole: bool) -> Ladder:
    decimals = 0 if is_whole else _DECIMALS + max(0, -max(abs(low), abs(high)).adjusted() - 1)
    here = None if value is None else Decimal(repr(value)).scaleb(decimals)
    first, last = math.ceil(low.scaleb(decimals)), math.floor(high.scaleb(decimals))
    return Ladder(first, last, here, int if is_whole else lambda number: number / 10**decimals)


def _days(seen: pl.Series, value: Any) -> Ladder | None:
    """A date and time keeps its time of day."""
    try:
        found = None if value is None else _DAY.match(value)
        here = None if value is None else Decimal(date.fromisoformat(found[0] if found else "").toordinal())
    except (ValueError, TypeError):
        return None
    first, last = (day.toordinal() for day in seen.sort().gather([0, -1]))
    return Ladder(first, last, here, lambda number: f"{date.fromordinal(number)}{(value or '')[10:]}")


class GaveUp(Exception):
    """The search reached its limit. No number up to and including `reached` gives the result."""

    def __init__(self, reached: int, further: int | None) -> None:
        self.reached, self.further = reached, further  # the second gives the result, but need not be the nearest


def nearest(numbers: range, attempt: Callable[[int], Attempt], rules_per_attempt: int) -> int | None:
    """The first of the numbers that gives the wanted result.

    It tries a spread of them, and halves each stretch whose ends lie differently among the model's thresholds.
    """
    if not numbers:
        return None
    last, tried = abs(numbers[-1] - numbers[0]), cache(lambda place: attempt(numbers[place]))
    first_tries = {*range(min(_NEAR, last) + 1), *(last * step // _SPREAD for step in range(_SPREAD + 1))}
    ahead, settled = sorted(first_tries, reverse=True), -1
    limit = min(MAX_ATTEMPTS, max(MAX_RULES_TRIED // max(rules_per_attempt, 1), _NEAR))
    while ahead:
        place = ahead[-1]
        if tried.cache_info().currsize >= limit:
            further = next((numbers[each] for each in reversed(ahead) if tried(each).is_wanted), None)
            raise GaveUp(numbers[settled], further)
        if place > settled + 1 and tried(place) != tried(settled):
            ahead.append((settled + place) // 2)
        elif tried(place).is_wanted:
            return numbers[place]
        else:
            settled = ahead.pop()
    return None
