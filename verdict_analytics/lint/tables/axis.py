"""Cuts the values of one column into segments, inside each of which every cell gives one result."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from itertools import pairwise
from typing import Any, TypeVar

from verdict_analytics.feel.temporal import DAY, SECOND, Date, DaysTime, YearsMonths, date_from_ordinal
from verdict_analytics.feel.values import Value, kind, spell
from verdict_analytics.lint.findings import listed
from verdict_analytics.lint.tables.boxes import bits, lowest_bit, runs

KINDS = ("number", "string", "boolean", "date", "days and time duration", "years and months duration")

_Key = TypeVar("_Key", int, str, Decimal)

_LARGEST = Decimal("1e300")  # JSON can carry a number beyond this one, as an example needs
_OTHER = "other"  # the example of a string that no cell names


def as_sent(number: Decimal) -> Decimal:
    """The number that Verdict sees when this one is sent in JSON."""
    return Decimal(float(number))


def survives_json(number: Decimal) -> bool:
    return as_sent(number) == number


def can_be_placed(value: Value) -> bool:
    return kind(value) in KINDS and not (isinstance(value, Decimal) and value.copy_abs() > _LARGEST)


@dataclass(frozen=True, slots=True)
class Segment:
    """One value, or all the values strictly between two. An end that is None is unbounded."""

    sample: Value
    low: Value
    high: Value
    is_point: bool


class Axis:
    """The segments of each kind of value in rising order, and last a segment for null."""

    def __init__(self, kinds: Sequence[str], bounds: Iterable[Value], *, whole_numbers: bool) -> None:
        self.segments: list[Segment] = []
        self._kinds: dict[str, tuple[int, list[Any]]] = {}  # each kind's first segment, and its samples' sort keys
        all_bounds = list(bounds)
        for name in kinds:
            cuts = {_sort_key(bound): bound for bound in all_bounds if kind(bound) == name}
            found = list(_segments(name, [cuts[key] for key in sorted(cuts)], whole_numbers))
            self._kinds[name] = len(self.segments), [_sort_key(segment.sample) for segment in found]
            self.segments += found
        self.null = 1 << len(self.segments)
        self.non_null = self.null - 1
        ranks = [_example_rank(segment) for segment in self.segments]
        self._by_rank = [_mask(rank == wanted for rank in ranks) for wanted in sorted(set(ranks))]
        self._points = _mask(segment.is_point for segment in self.segments)
        self.has_order = not {"string", "boolean"}.intersection(kinds)
        self.segments.append(Segment(None, None, None, True))

    def where(self, holds: Callable[[Value], bool], bounds: Sequence[Value]) -> int:
        """The segments in which a test holds, given that its result can change only at these bounds."""
        found = self.null if holds(None) else 0
        for name, (first, keys) in self._kinds.items():
            edges = {0, len(keys), 1} if name == "boolean" else {0, len(keys)}
            for key in (_sort_key(bound) for bound in bounds if kind(bound) == name):
                edges.update((bisect_left(keys, key), bisect_right(keys, key)))
            for start, end in pairwise(sorted(edges)):
                if holds(self.segments[first + start].sample):
                    found |= (1 << first + end) - (1 << first + start)
        return found

    def example(self, segments: int) -> Value:
        """The value of these segments that makes the best example. It is null only if there is no other."""
        best = next((segments & ranked for ranked in self._by_rank if segments & ranked), segments)
        return self.segments[lowest_bit(best)].sample

    def describe(self, segments: int, among: int) -> str:
        """Some of the segments `among`, written as a cell."""
        if not self.has_order and segments & ~self._points and not among & ~segments & ~self._points:
            return f"not({listed([spell(self.segments[n].sample) for n in bits(among & ~segments)])})"
        return listed([_interval(self.segments[start], self.segments[end - 1]) for start, end in runs(segments)])


def _mask(flags: Iterable[bool]) -> int:
    return int("0" + "".join("01"[flag] for flag in reversed(list(flags))), 2)


def _sort_key(value: Value) -> Any:
    if isinstance(value, Date):
        return value.ordinal
    if isinstance(value, DaysTime):
        return value.nanos
    return value.months if isinstance(value, YearsMonths) else value


def _segments(name: str, cuts: list[Value], whole_numbers: bool) -> Iterator[Segment]:
    if name == "boolean":
        yield from (Segment(value, value, value, True) for value in (False, True))
        return
    for low, high in pairwise([None, *cuts, None]):
        if (sample := _between(name, _sort_key(low), _sort_key(high), whole_numbers)) is not None:
            yield Segment(sample, low, high, False)
        is_fraction = isinstance(high, Decimal) and high != high.to_integral_value()
        if high is not None and not (whole_numbers and is_fraction):
            yield Segment(high, high, high, True)


def _between(name: str, low: Any, high: Any, whole_numbers: bool) -> Value:
    """A plain value strictly between two sort keys, or None if there is none."""

    def first_inside(candidates: Iterable[_Key]) -> _Key | None:
        return next((c for c in candidates if (low is None or low < c) and (high is None or c < high)), None)

    def step_inside(default: int, *steps: int) -> int | None:
        if low is None and high is None:
            return default
        return first_inside(high - step if low is None else low + step for step in steps)

    if name == "number":
        return first_inside(_numbers_near(low, high, whole_numbers))
    if name == "string":
        return first_inside((_OTHER, "") if low is None else (_OTHER, low + "x", low + " ", low + "\0"))
    if name == "date":
        ordinal = step_inside(Date(2000, 1, 1).ordinal, 1)
        return None if ordinal is None else date_from_ordinal(ordinal)
    if name == "days and time duration":
        return None if (nanos := step_inside(0, DAY, SECOND, 1)) is None else DaysTime(nanos)
    return None if (months := step_inside(0, 1)) is None else YearsMonths(months)


def _numbers_near(low: Decimal | None, high: Decimal | None, whole_numbers: bool) -> Iterator[Decimal]:
    """Numbers just inside a bound that JSON can carry, those with the fewest digits first."""
    bound, direction = (high, -1) if low is None else (low, 1)
    if bound is None:
        yield Decimal(0)
        return
    for places in range(1 if whole_numbers else 18):
        written = Fraction(direction * (math.floor(direction * Fraction(bound) * 10**places) + 1), 10**places)
        if low is None or high is None or written < Fraction(high):
            yield Decimal(float(written))
    neighbour = math.nextafter(float(bound), direction * math.inf)
    if not whole_numbers or neighbour.is_integer():
        yield Decimal(neighbour)


def _example_rank(segment: Segment) -> int:
    """Lower is better. An example should reproduce its finding when sent as JSON, and look like real input."""
    sample = segment.sample
    if isinstance(sample, Decimal):
        if segment.is_point and not survives_json(sample):
            return 3
        return 2 if sample < 0 else 0 if sample == sample.to_integral_value() else 1
    if isinstance(sample, str) and not segment.is_point:
        return 1 if sample == _OTHER else 2
    return 0


def _interval(first: Segment, last: Segment) -> str:
    if first.is_point and first is last:
        return spell(first.sample)
    if first.low is None:
        return f"{'<=' if last.is_point else '<'} {spell(last.high)}" if last.high is not None else "any value"
    if last.high is None:
        return f"{'>=' if first.is_point else '>'} {spell(first.low)}"
    return f"{'[' if first.is_point else '('}{spell(first.low)}..{spell(last.high)}{']' if last.is_point else ')'}"
