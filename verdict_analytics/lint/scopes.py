"""Works out which names each expression of a model can read.

Verdict runs decisions in layers over one shared scope. So a scope is described by a layer number, below which every
name of the model is bound, and by the local names of the contexts and functions around the expression.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from verdict_analytics.engine.evaluation import argument_names
from verdict_analytics.engine.program import Program
from verdict_analytics.engine.sources import FeelText, sources
from verdict_analytics.feel import syntax
from verdict_analytics.model import elements as el
from verdict_analytics.model.position import Position
from verdict_analytics.model.walk import Slots, children

# Functions and inputs are bound before the first layer of decisions, which is layer 0.
_FUNCTIONS_LAYER, _INPUTS_LAYER = -2, -1


@dataclass(frozen=True, slots=True)
class Scope:
    layer: int
    local_names: frozenset[str] = frozenset()

    @property
    def sees_only_arguments(self) -> bool:
        """Whether this is the body of a BKM that FEEL text calls."""
        return self.layer <= _INPUTS_LAYER

    def adding(self, *names: str) -> "Scope":
        return Scope(self.layer, self.local_names.union(names))

    def shared_with(self, other: "Scope") -> "Scope":
        return Scope(min(self.layer, other.layer), self.local_names & other.local_names)


@dataclass(frozen=True, slots=True)
class ScopedLogic:
    """A boxed expression, and the scope in which it runs."""

    owner: el.Owner
    path: Slots
    node: el.Expression
    scope: Scope


@dataclass(frozen=True, slots=True)
class ScopedText:
    """A FEEL text that parses, and the scope in which it runs."""

    logic: ScopedLogic
    source: FeelText
    tree: syntax.Tree

    @property
    def scope(self) -> Scope:
        return self.logic.scope.adding("value") if self.source.role == "validator" else self.logic.scope

    @property
    def place(self) -> Position:
        return self.source.place(self.logic.owner, self.logic.path)


class Scopes:
    def __init__(self, program: Program) -> None:
        self.program = program
        self._free_paths: dict[tuple[str, bool], frozenset[tuple[str, ...]]] = {}
        self.bindings: dict[str, el.Element] = {}  # what each name of the model stands for
        self._layers: dict[str, int] = {}
        required = program.graph.closure([*program.decisions, *program.services])
        for element in required:
            if isinstance(element, el.Bkm | el.Service):
                self._bind(element.name, element, _FUNCTIONS_LAYER)
            elif isinstance(element, el.InputData):
                self._bind(element.binding, element, _INPUTS_LAYER)
            elif isinstance(element, el.Decision):
                for name in program.bindings(element):
                    self._bind(name, element, program.graph.depth(element))

    def binds(self, scope: Scope, name: str) -> bool:
        return name in scope.local_names or self._layers.get(name, scope.layer) < scope.layer

    def names(self, scope: Scope) -> list[str]:
        return [*scope.local_names, *(name for name, layer in self._layers.items() if layer < scope.layer)]

    def element(self, scope: Scope, name: str) -> el.Element | None:
        """The element that a name stands for, unless a local name hides it."""
        return self.bindings.get(name) if name not in scope.local_names and self.binds(scope, name) else None

    def free_paths(self, text: ScopedText) -> frozenset[tuple[str, ...]]:
        key = text.source.text, text.source.is_test
        if key not in self._free_paths:
            self._free_paths[key] = syntax.free_paths(text.tree)
        return self._free_paths[key]

    @cached_property
    def logic(self) -> list[ScopedLogic]:
        """Every boxed expression that Verdict can run. A BKM's scope holds what all of its callers provide."""
        decisions = [found for decision in self.program.decisions for found in _walk(decision, self._start(decision))]
        callers: dict[str, Scope] = {}
        waiting = list(decisions)
        while waiting:
            for bkm, scope in self._calls(waiting.pop()):
                shared = scope.shared_with(callers.get(bkm.id, scope))
                if shared != callers.get(bkm.id):
                    callers[bkm.id] = shared
                    waiting += _walk(bkm, shared.adding(*bkm.parameters))
        never_called = Scope(len(self.program.graph.by_id))
        bkms = self.program.graph.all(el.Bkm)
        return decisions + [
            found for bkm in bkms for found in _walk(bkm, callers.get(bkm.id, never_called).adding(*bkm.parameters))
        ]

    @cached_property
    def texts(self) -> list[ScopedText]:
        return [text for logic in self.logic for text in self._texts_of(logic)]

    def _texts_of(self, logic: ScopedLogic) -> Iterator[ScopedText]:
        for source in sources(logic.node):
            if source.text and (tree := self.program.parsed.tree(source)):
                yield ScopedText(logic, source, tree)

    def _bind(self, name: str, element: el.Element, layer: int) -> None:
        if layer < self._layers.get(name, layer + 1):
            self.bindings[name], self._layers[name] = element, layer

    def _start(self, decision: el.Decision) -> Scope:
        """A fallback runs in the scope of the agent that it stands in for, whatever it requires itself."""
        return Scope(self._fallback_layers.get(decision.id, self.program.graph.depth(decision)))

    @cached_property
    def _fallback_layers(self) -> dict[str, int]:
        layers: dict[str, int] = {}
        for decision in self.program.decisions:
            if isinstance(decision.logic, el.AgentDecision) and (fallback := self.program.fallback(decision.logic)):
                layer = self.program.graph.depth(decision)
                layers[fallback.id] = min(layer, layers.get(fallback.id, layer))
        return layers

    def _calls(self, logic: ScopedLogic) -> Iterator[tuple[el.Bkm, Scope]]:
        """The BKMs that an expression calls directly, each with the scope that its body then has."""
        if not self.program.model.bkms:
            return
        if isinstance(logic.node, el.Invocation) and (bkm := self.program.graph.find(logic.node.called, el.Bkm)):
            yield bkm, logic.scope.adding(*argument_names(logic.node, bkm))
        from_text = Scope(_INPUTS_LAYER if self.program.dialect.functions_see_each_other else _FUNCTIONS_LAYER)
        for text in self._texts_of(logic):
            for path in self.free_paths(text):
                if isinstance(called := self.element(text.scope, path[0]), el.Bkm):
                    yield called, from_text


def _walk(owner: el.Owner, scope: Scope) -> Iterator[ScopedLogic]:
    def visit(node: el.Expression | None, path: Slots, scope: Scope) -> Iterator[ScopedLogic]:
        if node is None:
            return
        yield ScopedLogic(owner, path, node, scope)
        if isinstance(node, el.FunctionDefinition):
            if node.language == "FEEL":
                yield from visit(node.body, (*path, "body"), scope.adding(*node.parameters))
        elif isinstance(node, el.Context):
            for entry, (slot, child) in zip(node.entries, children(node), strict=True):
                may_recurse = isinstance(child, el.FunctionDefinition)
                yield from visit(child, (*path, slot), scope.adding(entry.name) if may_recurse else scope)
                scope = scope.adding(entry.name)
        else:
            for slot, child in children(node):
                yield from visit(child, (*path, slot), scope)

    # The body of a PMML or Java function only says where to find that function.
    if not isinstance(owner, el.Bkm) or owner.language == "FEEL":
        yield from visit(owner.logic, (), scope)
