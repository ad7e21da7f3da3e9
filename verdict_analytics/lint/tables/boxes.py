"""Geometry of a table's rules. A box is a set of segments on each axis, and stands for all their combinations."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, islice
from math import prod
from operator import and_, xor
from typing import TypeAlias

Box: TypeAlias = tuple[int, ...]

_RULES_COMPARED = 8  # how many rules are weighed against each other when a box is cut


def lowest_bit(mask: int) -> int:
    return (mask & -mask).bit_length() - 1


def bits(mask: int) -> Iterator[int]:
    while mask:
        yield lowest_bit(mask)
        mask &= mask - 1


def runs(mask: int) -> Iterator[tuple[int, int]]:
    """The start and the end of each stretch of set bits. The end is the first bit after it."""
    edges = bits(mask ^ mask << 1)
    return zip(edges, edges, strict=True)


def intersection(left: Box, right: Box) -> Box:
    return tuple(map(and_, left, right))


def difference(box: Box, removed: Box) -> list[Box]:
    """Boxes that do not overlap, and that together hold what is in `box` and not in `removed`."""
    pieces, rest = [], list(box)
    for axis, segments in enumerate(removed):
        if outside := rest[axis] & ~segments:
            pieces.append((*rest[:axis], outside, *rest[axis + 1 :]))
            if outside == rest[axis]:
                break
            rest[axis] ^= outside
    return pieces


class OutOfSteps(Exception):
    """A search has used the steps that it was given."""


@dataclass
class Search:
    """The state of a search for an input that no rule matches. It can be continued after it runs out of steps."""

    pending: list[Box]  # what is left to look at, last first
    steps: int = 0
    rules_met: int = 0


class RuleBoxes:
    def __init__(self, boxes: Sequence[Box], axis_lengths: Sequence[int]) -> None:
        self.boxes = boxes
        self._all = (1 << len(boxes)) - 1
        self._rules_at = [self._rules_by_segment(axis, length) for axis, length in enumerate(axis_lengths)]
        self._trees = [_union_tree(rules) for rules in self._rules_at]

    def meeting(self, box: Box, ignored_axis: int | None = None) -> int:
        """The rules that share an input with a box."""
        rules = self._all
        for axis, segments in enumerate(box):
            if axis != ignored_axis and rules:
                rules &= self._touching(axis, segments)
        return rules

    def divide(self, search: Search, rules: int, step_limit: int) -> None:
        """Cut the pending boxes along the borders that few rules cross, keeping their order.

        In a table that was made from a decision tree this recovers the branches. Without it, taking one rule out at a
        time would break the other rules into very many pieces.
        """
        waiting, done = search.pending[::-1], []
        while waiting:
            box = waiting.pop()
            inside = self.meeting(box) & rules if search.steps < step_limit else 0
            if inside.bit_count() > _RULES_COMPARED and (cut := self._best_cut(search, box, inside)):
                axis, segments = cut
                waiting += [(*box[:axis], side, *box[axis + 1 :]) for side in (segments, box[axis] ^ segments)]
            else:
                done.append(box)
        search.pending = done

    def unmatched_point(self, search: Search, rules: int, step_limit: int, skipped: Sequence[Box] = ()) -> Box | None:
        """An input in the pending boxes that none of these rules match, and that is in no skipped box.

        Each step takes a corner of one box, and cuts the rule that matches that corner out of the box.
        Raises OutOfSteps.
        """
        pending = search.pending
        while pending:
            if search.steps >= step_limit:
                raise OutOfSteps
            search.steps += 1
            box = pending[-1]
            corner = tuple([segments & -segments for segments in box])
            matching = rules
            for rules_at, segment in zip(self._rules_at, corner, strict=True):
                matching &= rules_at[segment.bit_length() - 1]
            if matching:
                rule = self._largest(box, matching)
                search.rules_met |= 1 << rule
                cut: Box | None = self.boxes[rule]
            else:
                cut = next((other for other in skipped if all(intersection(corner, other))), None)
            if cut is None:
                return corner
            pending[-1:] = difference(box, cut)
        return None

    def free_segments(self, box: Box, axis: int, rules: int) -> int:
        """The segments of one axis over which a box could be stretched without meeting one of these rules."""
        taken = 0
        for rule in bits(self.meeting(box, axis) & rules):
            taken |= self.boxes[rule][axis]
        return ~taken

    def _touching(self, axis: int, segments: int) -> int:
        found = 0
        for start, end in runs(segments):
            found |= _union(self._trees[axis], start, end)
        return found

    def _best_cut(self, search: Search, box: Box, rules: int) -> tuple[int, int] | None:
        """An axis and the segments on one side of a cut, chosen among the borders of a few of the rules."""
        numbers = list(bits(rules))
        cuts = dict.fromkeys(
            (axis, side & box[axis])
            for rule in numbers[:: len(numbers) // _RULES_COMPARED]
            for axis, segments in enumerate(self.boxes[rule])
            for side in (segments, (segments & -segments) - 1, -1 << segments.bit_length())  # its own, below, above
        )
        best, fewest_crossing = None, 1.0  # as a share of the rules on the emptier side
        for axis, side in cuts:
            if side not in (0, box[axis]):
                search.steps += 1
                one, other = (self._touching(axis, segments) & rules for segments in (side, box[axis] ^ side))
                emptier = min((one & ~other).bit_count(), (other & ~one).bit_count())
                if (crossing := (one & other).bit_count()) < fewest_crossing * emptier:
                    best, fewest_crossing = (axis, side), crossing / emptier
                    if not crossing:
                        break
        return best

    def _largest(self, box: Box, rules: int) -> int:
        """A rule that takes much of a box, which keeps the number of pieces small."""
        if rules & (rules - 1):
            for rules_at, segments in zip(self._rules_at, box, strict=True):
                rules = rules & rules_at[segments.bit_length() - 1] or rules  # those that reach the far side
        if not rules & (rules - 1):
            return rules.bit_length() - 1

        def volume(rule: int) -> int:
            return prod(map(int.bit_count, map(and_, box, self.boxes[rule])))

        return max(islice(bits(rules), _RULES_COMPARED), key=volume)

    def _rules_by_segment(self, axis: int, length: int) -> list[int]:
        changes = [0] * (length + 1)
        for rule, box in enumerate(self.boxes):
            for edge in bits(box[axis] ^ box[axis] << 1):
                changes[edge] ^= 1 << rule
        return list(accumulate(changes[:length], xor))


def _union_tree(leaves: list[int]) -> list[int]:
    """A segment tree: node n holds the union of nodes 2n and 2n + 1, and the leaves are the second half."""
    tree = [0] * len(leaves) + leaves
    for node in range(len(leaves) - 1, 0, -1):
        tree[node] = tree[2 * node] | tree[2 * node + 1]
    return tree


def _union(tree: list[int], start: int, end: int) -> int:
    found, start, end = 0, start + len(tree) // 2, end + len(tree) // 2
    while start < end:
        if start % 2:
            found |= tree[start]
        if end % 2:
            found |= tree[end - 1]
        start, end = (start + 1) // 2, end // 2
    return found
