"""The relations between points and ranges.

Each end becomes a (rank, nudge) pair, where an open start lies just after its value and an open end just before it.
A point is then a closed range of no length, and each relation is a comparison of pairs.
"""

from collections.abc import Callable
from typing import NamedTuple

from verdict_analytics.feel.builtins.registry import builtin
from verdict_analytics.feel.operators import order
from verdict_analytics.feel.values import Range, Value

_BELOW_ALL, _ABOVE_ALL = (-1, 0), (4, 0)


class _Span(NamedTuple):
    start: tuple[int, int]
    end: tuple[int, int]


def _spans(*arguments: Value) -> list[_Span] | None:
    """None if the ends cannot all be put in order."""
    ranges = [value if isinstance(value, Range) else Range(value, value, True, True) for value in arguments]
    points = [end for span in ranges for end in ((span.operand,) if span.operator else (span.start, span.end))]
    if any(span.operator == "!=" for span in ranges) or any(order(a, b) is None for a in points for b in points):
        return None

    def rank(value: Value) -> int:
        return sum(order(point, value) == -1 for point in points)

    return [
        _Span(
            _BELOW_ALL if span.start is None else (rank(span.start), 0 if span.start_included else 1),
            _ABOVE_ALL if span.end is None else (rank(span.end), 0 if span.end_included else -1),
        )
        for span in ranges
    ]


_Relation = Callable[[_Span, _Span], bool]
_POINTS = ("point1: point", "point2: point")
_RANGES = ("range1: range", "range2: range")
_POINT_RANGE = ("point: point", "range: range")
_RANGE_POINT = ("range: range", "point: point")
_CONVERSE = {_POINT_RANGE: _RANGE_POINT, _RANGE_POINT: _POINT_RANGE}


def _declare(name: str, relation: _Relation, *forms: tuple[str, str], converse: str = "") -> None:
    def holds(first: Value, second: Value) -> bool | None:
        spans = _spans(first, second)
        return None if spans is None else relation(*spans)

    for form in forms:
        builtin(name, *form)(holds)
        if converse:
            builtin(converse, *_CONVERSE.get(form, form))(lambda first, second: holds(second, first))


_declare("before", lambda a, b: a.end < b.start, _POINTS, _RANGES, _POINT_RANGE, _RANGE_POINT, converse="after")
_declare("meets", lambda a, b: a.end == b.start, _RANGES, converse="met by")
_declare("overlaps", lambda a, b: a.end >= b.start and a.start <= b.end, _RANGES)
_declare("overlaps before", lambda a, b: a.start < b.start <= a.end <= b.end, _RANGES, converse="overlaps after")
_declare("finishes", lambda a, b: a.end == b.end and a.start >= b.start, _POINT_RANGE, _RANGES, converse="finished by")
_declare("starts", lambda a, b: a.start == b.start and a.end <= b.end, _POINT_RANGE, _RANGES, converse="started by")
_declare("during", lambda a, b: a.start >= b.start and a.end <= b.end, _POINT_RANGE, _RANGES, converse="includes")
_declare("coincides", lambda a, b: a == b, _POINTS, _RANGES)
