"""Where in a trace a redacted value can still stand, as far as its model, or else the names in the trace, can tell."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from verdict_analytics.engine.evaluation import argument_names
from verdict_analytics.engine.program import Program, called_names
from verdict_analytics.feel import syntax
from verdict_analytics.model import elements as el
from verdict_analytics.model.walk import Slots, owners, walk
from verdict_analytics.records.decision_names import plain
from verdict_analytics.records.json_paths import pointer

Path = tuple[str, ...]
_ACTION = re.compile(r"\{\{-?\s*(.*?)\s*-?\}\}", re.DOTALL)


class Place(NamedTuple):
    decision_id: str | None  # None for the root
    location: str
    field: str | None
    pointer: str
    evidence: str
    is_whole: bool  # it holds exactly the redacted value, which can then be looked for elsewhere


def _place(decision_id: str | None, location: str, keys: Path, evidence: str, *, is_whole: bool = False) -> Place:
    in_json = location != "prompt"
    return Place(decision_id, location, ".".join(keys) or None, pointer(keys if in_json else ()), evidence, is_whole)


@dataclass(frozen=True)
class _Slot:
    """Something that a trace records, and the values in the model's scope that it copies or is computed from."""

    decision_id: str | None
    location: str
    keys: Path
    copies: frozenset[Path]
    reads: frozenset[Path] = frozenset()


class ModelPlaces:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._arguments: dict[Path, set[Path]] = {}  # a BKM's parameter, and what its callers pass
        self._slots = [slot for owner in owners(program.model) for slot in self._of_owner(owner)]

    def of(self, owner: str, name: str) -> Iterator[Place]:
        """The places for the value that is redacted under this name on this decision's node."""
        own = [
            slot for slot in self._slots if (slot.decision_id, slot.location, slot.keys) == (owner, "inputs", (name,))
        ]
        secrets = self._expanded({path for slot in own for path in slot.copies} or {(name,)})
        for slot in self._slots:
            copies, reads = self._expanded(slot.copies), self._expanded(slot.reads)
            at = slot.decision_id, slot.location
            around = {secret[len(path) :] for secret in secrets for path in copies if secret[: len(path)] == path}
            for inner in around:
                evidence = "possible" if inner and slot.location == "prompt" else "copied"
                yield _place(*at, slot.keys + inner, evidence, is_whole=slot.location != "prompt")
            if not around and _overlap(secrets, copies | reads):
                yield _place(*at, slot.keys, "copied" if _overlap(secrets, copies) else "derived")

    def _expanded(self, paths: Iterable[Path]) -> set[Path]:
        found = set(paths)
        for _ in range(4):  # callers of callers
            found |= {passed + path[1:] for path in found for passed in self._arguments.get(path[:1], ())}
        return found

    def _of_owner(self, owner: el.Owner) -> Iterator[_Slot]:
        if isinstance(owner, el.Decision):
            yield _Slot(owner.id, "output", (), frozenset((name,) for name in self._program.bindings(owner)))
            yield from (_Slot(owner.id, "inputs", (n,), frozenset({(n,)})) for n in self._program.requirements(owner))
        for path, node in walk(owner.logic):
            match node:
                case el.DecisionTable():
                    yield from (self._slot(owner, "input_values", (c.key,), c.expression) for c in node.inputs)
                case el.LiteralExpression():
                    yield from self._of_literal(owner, path, node.text)
                case el.AgentDecision():
                    yield from self._of_agent(owner, node)
                case el.Invocation() if bkm := self._program.graph.find(node.called, el.Bkm):
                    for name, binding in zip(argument_names(node, bkm), node.bindings, strict=True):
                        text = binding.value.text if isinstance(binding.value, el.LiteralExpression) else ""
                        slot, parameter = self._slot(owner, "inputs", (name,), text), _local(bkm, name)
                        self._arguments.setdefault(parameter, set()).update(slot.copies)
                        yield replace(slot, decision_id=bkm.id, copies=slot.copies | {parameter})

    def _of_literal(self, owner: el.Owner, path: Slots, text: str) -> Iterator[_Slot]:
        slot = self._slot(owner, "output", path, text)
        # Every output is computed from inputs. Only a copy, or text joined to one, shows them.
        if not path or isinstance(owner.logic, el.Context):
            yield slot if "+" in text and '"' in text else replace(slot, reads=frozenset())
        tree = self._program.parsed.expression(text)
        if tree and {bkm.name for bkm in self._program.model.bkms}.intersection(called_names(tree)):
            yield _Slot(None, "input_values", (), frozenset(), slot.reads)

    def _of_agent(self, owner: el.Owner, agent: el.AgentDecision) -> Iterator[_Slot]:
        printed = [each for each in _ACTION.findall(agent.prompt_template) if not re.match(r"(else\s+)?if\b|/\*", each)]
        everything = {".", "$"}.intersection(printed) and not any(
            each.startswith(("with", "range")) for each in printed
        )
        for binding in agent.bindings:
            slot = self._slot(owner, "inputs", (binding.name,), binding.feel)
            yield (slot := replace(slot, copies=slot.copies | {_local(owner, binding.name)}))
            if everything or re.search(rf'(?<!\w)[."]{re.escape(binding.name)}(?!\w)', "\n".join(printed)):
                yield replace(slot, location="prompt")

    def _slot(self, owner: el.Owner, location: str, keys: Path, text: str) -> _Slot:
        def scoped(paths: Iterable[Path]) -> frozenset[Path]:
            parameters = owner.parameters if isinstance(owner, el.Bkm) else ()
            return frozenset(_local(owner, path[0]) + path[1:] if path[0] in parameters else path for path in paths)

        if (tree := self._program.parsed.expression(text)) is None:
            return _Slot(owner.id, location, keys, frozenset())
        return _Slot(
            owner.id, location, keys, scoped(filter(None, [syntax.dotted(tree)])), scoped(syntax.free_paths(tree))
        )


def _local(owner: el.Owner, name: str) -> Path:
    return (f"{owner.id}\0{name}",)


def _overlap(some: Iterable[Path], others: set[Path]) -> bool:
    return any(one[: len(other)] == other[: len(one)] for one in some for other in others)


class Shape(NamedTuple):
    """The structure of the JSON that a decision's nodes have in one location."""

    decision_id: str
    decision_name: str
    is_agent: bool
    location: str
    structure: Any


def places_by_name(owner: str, name: str, shapes: list[Shape]) -> Iterator[Place]:
    """With no model."""
    agents = {shape.decision_id for shape in shapes if shape.is_agent}
    # A binding goes only into its own agent's prompt, but any agent may bind an input under another name.
    yield from (_place(each, "prompt", (), "possible") for each in ({owner} if owner in agents else agents))
    for decision_id, decision_name, is_agent, location, shape in shapes:
        if location == "output" and plain(name) in (plain(decision_id), plain(decision_name)):
            yield _place(decision_id, location, (), "same name", is_whole=True)
        is_binding = is_agent and location == "inputs" and owner not in agents
        for keys in _paths(shape):
            if plain(name) in (plain(keys[-1]), plain(keys[-1].rpartition(".")[2])):
                yield _place(decision_id, location, keys, "same name", is_whole=True)
            elif location == "input_values" and len(keys) == 1 and keys[0].startswith(f"{name}."):
                yield _place(decision_id, location, keys, "same name")
            elif len(keys) == 1 and ((decision_id, location) == (owner, "input_values") or is_binding):
                yield _place(decision_id, location, keys, "possible")


def _paths(shape: Any, above: Path = ()) -> Iterator[Path]:
    for key, inner in shape.items() if isinstance(shape, dict) and len(above) < 20 else ():
        yield (*above, key)
        yield from _paths(inner, (*above, key))
