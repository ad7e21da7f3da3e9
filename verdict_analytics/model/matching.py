"""Pair the parts of two model versions: elements, table columns and rules."""

import re
from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar

from verdict_analytics.model import elements as el
from verdict_analytics.model.logic import Logic

T = TypeVar("T")
E = TypeVar("E", bound=el.Element)

_MAX_COMPARISONS = 250_000  # past this, leftover rules are listed as removed and added
_GENERATED_ID = re.compile(r"_rule_\d+$")


class Pairing:
    """Pairs the positions of two sequences in passes. Each pass sees only what earlier ones left."""

    def __init__(self, old_count: int, new_count: int) -> None:
        self.old_of: dict[int, int] = {}  # by new position
        self.removed, self.added = list(range(old_count)), list(range(new_count))

    def by(self, old_keys: Sequence[Hashable], new_keys: Sequence[Hashable]) -> "Pairing":
        """Pair equal keys, in order. A key of None or "" pairs with nothing."""
        waiting: defaultdict[Hashable, deque[int]] = defaultdict(deque)
        for old in self.removed:
            if old_keys[old] not in (None, ""):
                waiting[old_keys[old]].append(old)
        return self._take({new: waiting[new_keys[new]].popleft() for new in self.added if waiting[new_keys[new]]})

    def by_likeness(self, likeness: Callable[[int, int], int]) -> "Pairing":
        """Pair the most alike first, and of those the nearest. A likeness of 0 pairs nothing."""
        if len(self.removed) * len(self.added) > _MAX_COMPARISONS:
            return self
        ranked = sorted((-likeness(old, new), abs(old - new), old, new) for old in self.removed for new in self.added)
        pairs: dict[int, int] = {}
        taken = set()
        for score, _, old, new in ranked:
            if score and new not in pairs and old not in taken:
                pairs[new] = old
                taken.add(old)
        return self._take(pairs)

    def pairs(self) -> list[tuple[int, int]]:
        """Old and new positions, in the new order."""
        return [(old, new) for new, old in sorted(self.old_of.items())]

    def moved(self) -> set[int]:
        """The fewest new positions whose moving explains the change of order."""
        ends: list[int] = []  # the last old position of the best rising run of each length
        before: dict[int, int | None] = {}
        for old, _ in self.pairs():
            length = bisect_left(ends, old)
            before[old] = ends[length - 1] if length else None
            ends[length : length + 1] = [old]
        stayed, last = set(), ends[-1] if ends else None
        while last is not None:
            stayed.add(last)
            last = before[last]
        return {new for new, old in self.old_of.items() if old not in stayed}

    def _take(self, pairs: dict[int, int]) -> "Pairing":
        self.old_of |= pairs
        taken = set(pairs.values())
        self.removed = [old for old in self.removed if old not in taken]
        self.added = [new for new in self.added if new not in pairs]
        return self


def pair_by(old: Sequence[T], new: Sequence[T], *keys: Callable[[T], Hashable]) -> Pairing:
    pairing = Pairing(len(old), len(new))
    for key in keys:
        pairing.by([key(item) for item in old], [key(item) for item in new])
    return pairing


def pair_elements(old: Logic, new: Logic, kind: type[E]) -> list[tuple[E | None, E | None]]:
    """Each element with its counterpart, or with None. Names outrank ids, which editors regenerate."""
    before, after = old.graph.all(kind), new.graph.all(kind)
    pairing = pair_by(before, after, lambda e: (e.id, e.binding), lambda e: e.binding, lambda e: e.name, lambda e: e.id)
    if pairing.added and pairing.removed:
        pairing.by(_logic_keys(old, before), _logic_keys(new, after))
    kept = [(before[pairing.old_of[n]] if n in pairing.old_of else None, e) for n, e in enumerate(after)]
    return [*kept, *((before[n], None) for n in pairing.removed)]


def _logic_keys(side: Logic, elements: Sequence[el.Element]) -> list[Hashable]:
    return [side.owner_key(e) if isinstance(e, el.Owner) and e.logic else None for e in elements]


class TableMatch:
    """Two versions of a table, with their columns and rules paired."""

    def __init__(self, old: Logic, new: Logic, before: el.DecisionTable, after: el.DecisionTable) -> None:
        was, now = (
            [side.expression(c.expression) for c in table.inputs] for side, table in ((old, before), (new, after))
        )
        self.inputs = Pairing(len(was), len(now)).by(was, now)
        self.inputs.by([c.label for c in before.inputs], [c.label for c in after.inputs])
        self.outputs = pair_by(before.outputs, after.outputs, lambda c: c.key, lambda c: c.label)
        for columns in (self.inputs, self.outputs):
            columns.by_likeness(lambda old_position, new_position: old_position == new_position)
        self._blanks = new.test(""), new.expression("")
        self.rules = self._pair_rules(before, after, self._contents(old, before, 0), self._contents(new, after, 1))

    def _contents(self, side: Logic, table: el.DecisionTable, which: int) -> list[tuple[Hashable, ...]]:
        """Each rule's cells in the columns that both versions have."""
        inputs, outputs = ([pair[which] for pair in columns.pairs()] for columns in (self.inputs, self.outputs))
        return [
            (*(side.test(rule.when[n]) for n in inputs), *(side.expression(rule.then[n]) for n in outputs))
            for rule in table.rules
        ]

    def _pair_rules(
        self,
        before: el.DecisionTable,
        after: el.DecisionTable,
        was: list[tuple[Hashable, ...]],
        now: list[tuple[Hashable, ...]],
    ) -> Pairing:
        def likeness(old: int, new: int) -> int:
            equal = [a for a, b in zip(was[old], now[new], strict=True) if a == b]
            telling = any(cell not in self._blanks for cell in equal)
            return len(equal) if telling and 2 * len(equal) >= len(was[old]) else 0

        # A generated id is only a row number, so it is weaker evidence than a rule's remaining cells.
        old_ids, new_ids = (["" if _GENERATED_ID.search(r.id) else r.id for r in t.rules] for t in (before, after))
        pairing = Pairing(len(was), len(now))
        pairing.by(list(zip(was, old_ids, strict=True)), list(zip(now, new_ids, strict=True))).by(was, now)
        pairing.by(old_ids, new_ids)
        width = len(self.inputs.old_of)  # the same conditions with another result
        pairing.by([cells[:width] or None for cells in was], [cells[:width] or None for cells in now])
        pairing.by_likeness(likeness)
        return pairing.by([r.id for r in before.rules], [r.id for r in after.rules])
