"""How many paths of one model get columns of their own. An object past a limit stays one column of JSON.

Such an object is nearly always a map of data, such as prices by product id, whose keys are not fields.
"""

from collections.abc import Collection
from typing import Protocol, Self, TypeVar

MAX_KEYS = 500  # of one object
MAX_DEPTH = 12
MAX_PATHS = 1000  # of one model, besides its top-level names and decisions


class Tree(Protocol):
    members: dict[str, Self]


T = TypeVar("T", bound=Tree)


def limit_paths(roots: Collection[T]) -> None:
    """Take the members away from the objects that have the most paths beneath them, until few enough remain."""
    sizes: dict[int, int] = {}

    def measure(tree: T) -> int:
        if len(tree.members) > MAX_KEYS:
            tree.members = {}
        sizes[id(tree)] = sum(1 + measure(member) for member in tree.members.values())
        return sizes[id(tree)]

    def size(tree: T) -> int:
        return sizes[id(tree)]

    total = sum(map(measure, roots))
    while total > MAX_PATHS:
        line = [max(roots, key=size)]
        # A record that holds a large map keeps its own fields. In the map itself, no one member is a large share.
        while 10 * size(largest := max(line[-1].members.values(), key=size)) > size(line[-1]):
            line.append(largest)
        removed, line[-1].members = size(line[-1]), {}
        total -= removed
        for tree in line:
            sizes[id(tree)] -= removed
