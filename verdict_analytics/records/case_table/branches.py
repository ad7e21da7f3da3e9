"""Taking decoded JSON values apart into a branch per path, on their way into the case table."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import repeat
from operator import contains, itemgetter
from typing import Any, final

import numpy as np

from verdict_analytics.records.case_table.kinds import KIND_BELOW, Kind, Kinds, kinds_of
from verdict_analytics.records.case_table.layout import Address
from verdict_analytics.records.case_table.limits import MAX_DEPTH, MAX_KEYS
from verdict_analytics.records.case_table.values import Integers, Mask, Objects, object_array

_FIRST_ROWS = 8


def entries(objects: list[dict[str, Any]], limit: int | None = None) -> dict[str, tuple[Integers, Objects]]:
    """For each key: which of the objects have it, and its values there. Nothing if there are over `limit` keys."""
    keys: set[str] = set().union(*objects)
    if limit is not None and len(keys) > limit:
        return {}
    if 4 * sum(map(len, objects)) >= len(keys) * len(objects):
        every = object_array(objects)
        return {key: _entry(every, key) for key in sorted(keys)}
    # Where most objects lack most keys, one pass over the objects is quicker than one for each key.
    places: defaultdict[str, list[int]] = defaultdict(list)
    for place, each in enumerate(objects):
        for key in each:
            places[key].append(place)
    return {key: (np.array(at), object_array([objects[n][key] for n in at])) for key, at in sorted(places.items())}


def _entry(objects: Objects, key: str) -> tuple[Integers, Objects]:
    try:
        return np.arange(len(objects)), np.fromiter(map(itemgetter(key), objects), object, len(objects))
    except KeyError:
        places = np.flatnonzero(np.frombuffer(bytes(map(contains, objects, repeat(key))), np.bool_))
        return places, np.fromiter(map(itemgetter(key), objects[places]), object, len(places))


@final
class Branch:
    """The values at one path. At first it knows only the rows that have one, since most paths of a map have few."""

    kinds: Kinds
    objects: Objects
    known: Mask  # rows that show what is at the path, if only that it is null or absent

    def __init__(self, rows: Integers, values: Objects, depth: int = 1) -> None:
        self.rows, self._values, self._own_kinds = rows, values, kinds_of(values)
        self.members: dict[str, Branch] = {}
        self.equals: list[Address] = []
        self.not_compared: list[Address] = []
        are_objects = self._own_kinds == Kind.MAP
        if depth <= MAX_DEPTH and are_objects.any():
            owners = rows[are_objects]
            for key, (places, found) in entries(values[are_objects].tolist(), MAX_KEYS).items():
                self.members[key] = Branch(owners[places], found, depth + 1)

    def fill(self, elsewhere: Kinds) -> None:
        """Give it and its members every row. `elsewhere` has the kinds of the rows without a value."""
        if self.members or not any(self._values[self._own_kinds == Kind.MAP]):
            self._own_kinds[self._own_kinds == Kind.MAP] = Kind.OBJECT
        if len(self.rows) == len(elsewhere):
            self.kinds, self.objects = self._own_kinds, self._values
        else:
            self.kinds, self.objects = elsewhere.copy(), np.empty(len(elsewhere), object)
            self.kinds[self.rows], self.objects[self.rows] = self._own_kinds, self._values
        self.known = self.kinds > Kind.REDACTED
        self._first_known = np.flatnonzero(self.known)[:_FIRST_ROWS].tolist()
        below = KIND_BELOW.take(self.kinds) if self.members else self.kinds
        for member in self.members.values():
            member.fill(below)

    def walk(self, address: Address) -> Iterator[tuple[Address, "Branch"]]:
        yield address, self
        for key, member in self.members.items():
            yield from member.walk((*address, key))

    def compare(self, address: Address, other: "Branch") -> None:
        """Note whether the other branch has this one's value in every row where both are known."""
        if any(other.known[row] and self.objects[row] != other.objects[row] for row in self._first_known):
            return  # this settles nearly every pair
        both = self.known & other.known
        if not both.any():
            self.not_compared.append(address)
        # Python holds true equal to 1, so the kinds are compared too.
        elif (self.objects[both] == other.objects[both]).all() and np.array_equal(
            self.kinds[both] == Kind.BOOLEAN, other.kinds[both] == Kind.BOOLEAN
        ):
            self.equals.append(address)
