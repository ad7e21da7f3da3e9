"""Searches, for each rule of a table, for an input that reaches it."""

from dataclasses import dataclass

from verdict_analytics.lint.tables.boxes import Box, OutOfSteps, Search, difference, intersection
from verdict_analytics.lint.tables.layout import Layout

REACH_STEPS = 400_000  # for one table

_FIRST_STEPS = 200  # for each rule before any gets more, so that a few hard rules do not use up the budget


@dataclass(frozen=True, slots=True)
class Unreachable:
    """A rule that no non-null input reaches."""

    number: int  # counted from 0
    taken_by: int  # earlier rules that together match all that it matches
    null_point: Box | None  # an input that holds a null and does reach it


@dataclass(frozen=True, slots=True)
class Reach:
    unreachable: list[Unreachable]
    unchecked: list[int]  # the rules whose search ran out of steps
    steps: int


def find_unreachable(layout: Layout, *, first_hit: bool) -> Reach:
    """With `first_hit`, an input goes only to the first rule that matches it."""
    unchecked = list(range(len(layout.rules.boxes)))
    unreachable, steps = [], 0
    rivals = layout.exact_rules if first_hit else 0
    for is_thorough in (False, True):
        waiting, unchecked = unchecked, []
        for number in waiting:
            search, earlier = Search(_boxes_to_search(layout, number)), rivals & ((1 << number) - 1)
            limit = REACH_STEPS - steps if is_thorough else min(_FIRST_STEPS, REACH_STEPS - steps)
            if is_thorough:
                layout.rules.divide(search, earlier, limit // 2)
            try:
                point = layout.rules.unmatched_point(search, earlier, limit)
            except OutOfSteps:
                unchecked.append(number)
                continue
            finally:
                steps += search.steps
            if point is None:
                rivals &= ~(1 << number)  # Earlier rules hold all that it matches, so it adds nothing to them.
            if point is None or not all(intersection(point, layout.domain)):
                unreachable.append(Unreachable(number, search.rules_met, point))
    return Reach(sorted(unreachable, key=lambda each: each.number), unchecked, steps)


def _boxes_to_search(layout: Layout, number: int) -> list[Box]:
    """A search takes the last box first, so it finds an input with a null only if no other reaches the rule."""
    box = layout.rules.boxes[number]
    if not all(box):
        return []
    non_null = intersection(box, layout.domain)
    return [*difference(box, non_null), non_null] if all(non_null) else [box]
