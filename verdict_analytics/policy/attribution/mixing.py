"""Builds a model that takes some of its elements from an old version and the rest from a new one."""

from collections.abc import Collection
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

from verdict_analytics.engine.program import Program
from verdict_analytics.model import elements as el
from verdict_analytics.model.matching import pair_elements

T = TypeVar("T")

DOCUMENT = "(model)"  # stands for what belongs to no element: the conformance level and the declared types

_KINDS: dict[str, type[el.Element]] = {
    "inputs": el.InputData,
    "bkms": el.Bkm,
    "decisions": el.Decision,
    "services": el.Service,
}
_REFERENCE_LISTS = (
    "required_inputs", "required_decisions", "required_knowledge",
    "output_decisions", "encapsulated_decisions", "input_decisions", "input_data",
)  # fmt: skip
_REFERENCES = ("called", "fallback_decision")


@dataclass(frozen=True)
class Pair:
    """One element in the two versions. Either may lack it."""

    old: el.Element | None
    new: el.Element | None

    @property
    def element(self) -> el.Element:
        element = self.new or self.old
        assert element is not None
        return element


class Counterparts:
    """The elements of two versions, paired. A pair's key is its id in the new version, and in every mix."""

    def __init__(self, old: Program, new: Program) -> None:
        self.old, self.new = old, new
        self.pairs: dict[str, Pair] = {}
        for kind in _KINDS.values():
            for before, after in pair_elements(old.logic, new.logic, kind):
                key = Pair(before, after).element.id
                if after is None and new.graph.resolve(key):
                    key += " (removed)"
                self.pairs[key] = Pair(before, after)
        self.key_of_old = {pair.old.id: key for key, pair in self.pairs.items() if pair.old}

    @cached_property
    def requires(self) -> dict[str, set[str]]:
        """What each element requires in either version."""
        found: dict[str, set[str]] = {}
        for key, pair in self.pairs.items():
            before = self.old.graph.requires[pair.old.id] if pair.old else ()
            after = self.new.graph.requires[pair.new.id] if pair.new else ()
            found[key] = {self.key_of_old.get(each, "") for each in before}.union(after) & self.pairs.keys()
        return found

    def upstream(self, key: str) -> set[str]:
        """All that an element could come to require in some mix."""
        found, waiting = set(), list(self.requires[key])
        while waiting:
            if (each := waiting.pop()) not in found:
                found.add(each)
                waiting += self.requires[each]
        return found

    def without(self, undone: Collection[str]) -> el.Model:
        """The new version, with these elements as the old one has them. It has no document, and so no hash."""
        elements: list[el.Element] = []
        for key, pair in self.pairs.items():
            if key in undone or (pair.new is None and isinstance(pair.old, el.InputData)):
                elements += [replace(self._with_new_ids(pair.old), id=key)] if pair.old else []
            elif pair.new:
                elements.append(pair.new)
        parts: dict[str, Any] = {
            name: tuple(each for each in elements if isinstance(each, kind)) for name, kind in _KINDS.items()
        }
        document = (self.old if DOCUMENT in undone else self.new).model
        return replace(
            self.new.model,
            **parts,
            simple_feel=document.simple_feel,
            item_definitions=document.item_definitions,
            hash="",
            source=b"",
        )

    def _with_new_ids(self, part: T) -> T:
        """An element of the old version, or any part of one, with each reference leading to the same pair as before."""
        if isinstance(part, tuple):
            return tuple(map(self._with_new_ids, part))  # type: ignore[return-value]
        if not is_dataclass(part) or isinstance(part, type | el.DecisionTable):
            return part
        values: dict[str, Any] = {}
        for name in (field.name for field in fields(part)):
            value = getattr(part, name)
            if name in _REFERENCE_LISTS:
                values[name] = tuple(map(self._reference, value))
            else:
                values[name] = self._reference(value) if name in _REFERENCES else self._with_new_ids(value)
        return replace(part, **values)

    def _reference(self, reference: str) -> str:
        element = self.old.graph.resolve(reference)
        return self.key_of_old.get(element.id, reference) if element else reference
