"""The relations between points and ranges.

A point is taken as a closed range of no length, and each relation is a conjunction of comparisons between ends. An open
start lies just after its value, and an open end just before it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from verdict_analytics.feel.builtins.registry import builtin
from verdict_analytics.feel.dialects import Dialect
from verdict_analytics.feel.operators import all_true, any_true, compare, order
from verdict_analytics.feel.runtime import Runtime
from verdict_analytics.feel.values import Range, Value


@dataclass(frozen=True, slots=True)
class _End:
    """Its comparisons are null where FEEL's `=` is, as between a local and a zoned time in Verdict."""

    value: Value  # None for the missing end of `< 5`, which lies beyond every value
    nudge: int  # 1 for an open start, -1 for an open end
    dialect: Dialect

    def before(self, other: "_End") -> bool | None:
        return self._precedes(other, self.nudge < other.nudge)

    def not_after(self, other: "_End") -> bool | None:
        return self._precedes(other, self.nudge <= other.nudge)

    def at(self, other: "_End") -> bool | None:
        return self.nudge == other.nudge and compare("=", self.value, other.value, self.dialect)

    def _precedes(self, other: "_End", on_a_tie: bool) -> bool | None:
        if self.value is None or other.value is None:
            first, second = (0 if end.value is not None else -end.nudge for end in (self, other))
            return first < second or (first == second and on_a_tie)
        earlier = compare("<", self.value, other.value, self.dialect)
        return any_true((earlier, on_a_tie and compare("=", self.value, other.value, self.dialect)))


class _Span(NamedTuple):
    start: _End
    end: _End


def _spans(first: Value, second: Value, dialect: Dialect) -> list[_Span] | None:
    """None if the ends cannot all be put in order."""
    ranges = [value if isinstance(value, Range) else Range(value, value, True, True) for value in (first, second)]
    points = [end for span in ranges for end in ((span.operand,) if span.operator else (span.start, span.end))]
    if any(span.operator == "!=" for span in ranges):
        return None
    if any(order(a, b, dialect) is None for a in points for b in points):
        return None
    return [
        _Span(
            _End(span.start, int(not span.start_included), dialect), _End(span.end, -(not span.end_included), dialect)
        )
        for span in ranges
    ]


_Relation = Callable[[_Span, _Span], tuple[bool | None, ...]]
_POINTS = ("point1/a: point", "point2/b: point")
_RANGES = ("range1/a: range", "range2/b: range")
_POINT_RANGE = ("point/a: point", "range/b: range")
_RANGE_POINT = ("range/a: range", "point/b: point")
_CONVERSE = {_POINT_RANGE: _RANGE_POINT, _RANGE_POINT: _POINT_RANGE}


def _declare(name: str, relation: _Relation, *forms: tuple[str, str], converse: str = "") -> None:
    def holds(runtime: Runtime, first: Value, second: Value) -> bool | None:
        spans = _spans(first, second, runtime.dialect)
        return None if spans is None else all_true(relation(*spans))

    for form in forms:
        builtin(name, *form, runtime=True)(holds)
        if converse:
            builtin(converse, *_CONVERSE.get(form, form), runtime=True)(lambda runtime, a, b: holds(runtime, b, a))


def _overlaps_before(a: _Span, b: _Span) -> tuple[bool | None, ...]:
    return a.start.before(b.start), b.start.not_after(a.end), a.end.not_after(b.end)


def _during(a: _Span, b: _Span) -> tuple[bool | None, ...]:
    return b.start.not_after(a.start), a.end.not_after(b.end)


_EVERY_FORM = (_POINTS, _RANGES, _POINT_RANGE, _RANGE_POINT)
_declare("before", lambda a, b: (a.end.before(b.start),), *_EVERY_FORM, converse="after")
_declare("meets", lambda a, b: (a.end.at(b.start),), _RANGES, converse="met by")
_declare("overlaps", lambda a, b: (b.start.not_after(a.end), a.start.not_after(b.end)), _RANGES)
_declare("overlaps before", _overlaps_before, _RANGES, converse="overlaps after")
_declare("finishes", lambda a, b: (a.end.at(b.end),), _POINT_RANGE, converse="finished by")
_declare("finishes", lambda a, b: (a.end.at(b.end), b.start.not_after(a.start)), _RANGES, converse="finished by")
_declare("starts", lambda a, b: (a.start.at(b.start),), _POINT_RANGE, converse="started by")
_declare("starts", lambda a, b: (a.start.at(b.start), a.end.not_after(b.end)), _RANGES, converse="started by")
_declare("during", _during, _POINT_RANGE, _RANGES, converse="includes")
_declare("coincides", lambda a, b: (a.start.at(b.start), a.end.at(b.end)), _POINTS, _RANGES)
