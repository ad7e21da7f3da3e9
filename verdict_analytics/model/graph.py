"""The requirements graph: references resolved, and the order in which Verdict runs things."""

import heapq
from collections.abc import Iterable
from graphlib import CycleError, TopologicalSorter
from typing import TypeVar

from verdict_analytics.model import elements as el
from verdict_analytics.model.build import ModelError

E = TypeVar("E", bound=el.Element)


class Graph:
    def __init__(self, model: el.Model) -> None:
        self.problems: list[el.Problem] = []
        self.by_id: dict[str, el.Element] = {}
        self._by_name: dict[str, el.Element] = {}
        for element in (*model.decisions, *model.inputs, *model.bkms, *model.knowledge_sources, *model.services):
            self._register(element)
        self.requires = {element.id: self._requirements(element) for element in self.by_id.values()}
        try:
            self._depth = self._depths()
        except CycleError as error:
            members = " -> ".join(self.by_id[member].title for member in reversed(error.args[1]))
            reason = f"requirements form a cycle: {members}. Remove one of these requirements."
            raise ModelError(model.filename, None, reason) from None

    def resolve(self, reference: str) -> el.Element | None:
        reference = reference.removeprefix("#")
        return self.by_id.get(reference) or self._by_name.get(reference)

    def find(self, reference: str, kind: type[E]) -> E | None:
        element = self.resolve(reference)
        return element if isinstance(element, kind) else None

    def find_all(self, references: Iterable[str], kind: type[E]) -> list[E]:
        """The elements of this kind that the references name, each once."""
        return list({e.id: e for reference in references if (e := self.find(reference, kind))}.values())

    def all(self, kind: type[E]) -> list[E]:
        return [element for element in self.by_id.values() if isinstance(element, kind)]

    def top_level(self) -> list[el.Decision]:
        """The decisions that no decision or BKM requires."""
        required = {needed for owner in self.all(el.Owner) for needed in self.requires[owner.id]}
        return sorted((d for d in self.all(el.Decision) if d.id not in required), key=lambda d: d.id)

    def closure(self, roots: Iterable[el.Element]) -> list[el.Element]:
        """These elements and all that they require, requirements first."""
        wanted, waiting = set(), [root.id for root in roots]
        while waiting:
            if (element_id := waiting.pop()) not in wanted:
                wanted.add(element_id)
                waiting += self.requires[element_id]
        return [self.by_id[element_id] for element_id in self._depth if element_id in wanted]

    def depth(self, element: el.Element) -> int:
        """The length of the longest chain of requirements below an element. Equal depths run as one layer."""
        return self._depth[element.id]

    def _note(self, element: el.Element, text: str) -> None:
        self.problems.append(el.Problem(text, element.id, element.title))

    def _register(self, element: el.Element) -> None:
        if not element.id:
            self.problems.append(el.Problem("an element has neither an id nor a name, and is ignored"))
        elif element.id in self.by_id:
            self._note(element, f"its id {element.id!r} is already taken, so it is ignored")
        else:
            self.by_id[element.id] = element
            if element.name:
                self._by_name.setdefault(element.name, element)

    def _requirements(self, element: el.Element) -> tuple[str, ...]:
        for reference in element.references:
            if self.resolve(reference) is None:
                self._note(element, f"it requires {reference!r}, which is not in the model")
        return tuple(other.id for other in self.find_all(element.references, el.Element) if other is not element)

    def _depths(self) -> dict[str, int]:
        """Keyed in the topological order that always takes the smallest ready id."""
        sorter = TopologicalSorter(self.requires)
        sorter.prepare()
        depths: dict[str, int] = {}
        ready = sorted(sorter.get_ready())
        while ready:
            element_id = heapq.heappop(ready)
            depths[element_id] = max((depths[needed] + 1 for needed in self.requires[element_id]), default=0)
            sorter.done(element_id)
            for freed in sorter.get_ready():
                heapq.heappush(ready, freed)
        return depths
