"""What a decision's value depends on: the names that it really reads, and all the logic that it runs."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import lru_cache

from verdict_analytics.engine.evaluation import argument_names
from verdict_analytics.engine.program import Plan, Program, called_names
from verdict_analytics.engine.sources import sources
from verdict_analytics.feel import syntax
from verdict_analytics.feel.temporal import Temporal
from verdict_analytics.model import elements as el
from verdict_analytics.model.logic import result_key
from verdict_analytics.model.walk import children

_CLOCK = frozenset(("now", "today"))


@dataclass(frozen=True, slots=True)
class Dependencies:
    """Nothing that the decision can read is left out; something that it never gets to read may be in."""

    names: frozenset[str]  # inputs and earlier decisions, as they are named in its scope
    paths: frozenset[tuple[str, ...]]  # the same, down to fields: ("Applicant", "age")
    unbound: frozenset[str]  # inputs and decisions that it names but cannot see, unless the caller supplies them
    clock: bool  # it reads now() or today()
    agents: tuple[el.AgentDecision, ...]  # every agent that it may ask, through fallbacks and services too
    mentions: frozenset[str]  # free names, built-ins too; "@time" for a temporal literal, "@type" for a type test
    owners: frozenset[str]  # the ids of the BKMs and other decisions whose logic it runs
    fingerprint: Hashable  # equal where the logic is the same; with equal values of `names`, so is the result


def dependencies(program: Program, plan: Plan, decision: el.Decision) -> Dependencies:
    survey = _Survey(program, plan, program.graph.depth(decision))
    survey.run(decision)
    read, inputs = {path[0] for path in survey.paths}, {data.binding for data in plan.inputs}
    names = frozenset(name for name in read if name in inputs or survey.earlier(name))
    return Dependencies(
        names,
        frozenset(path for path in survey.paths if path[0] in names),
        frozenset(read & _value_names(program) - names),
        survey.clock,
        tuple(survey.agents),
        frozenset(survey.mentions),
        frozenset(owner for owner, _ in survey.seen),
        (program.dialect.name, program.logic.owner_key(decision), names, frozenset(survey.included.items())),
    )


# These two are cached so that surveying every decision of a large model takes linear time.
@lru_cache(maxsize=64)
def _value_names(program: Program) -> frozenset[str]:
    inputs = (data.binding for data in program.model.inputs)
    return frozenset((*inputs, *(name for decision in program.decisions for name in program.bindings(decision))))


@lru_cache(maxsize=64)
def _decisions_by_name(program: Program, plan: Plan) -> dict[str, list[el.Decision]]:
    found: dict[str, list[el.Decision]] = {}
    for decision in plan.decisions:
        for name in program.bindings(decision):
            found.setdefault(name, []).append(decision)
    return found


@dataclass(frozen=True)
class _Place:
    """Where logic runs: under which plan, and which names hide the decision's scope (None: all of them)."""

    plan: Plan
    bound: frozenset[str] | None

    def binding(self, *names: str) -> "_Place":
        return _Place(self.plan, None if self.bound is None else self.bound.union(names))


class _Survey:
    def __init__(self, program: Program, plan: Plan, depth: int) -> None:
        self.program, self.plan = program, plan
        self.paths: set[tuple[str, ...]] = set()
        self.clock = False
        self.mentions: set[str] = set()
        self.agents: dict[el.AgentDecision, None] = {}
        self.included: dict[tuple[str, str], Hashable] = {}  # the logic of other elements, by their kind and name
        self._depth = depth
        self._services = {service.name: service for service in program.services}
        self.seen: set[tuple[str, _Place]] = set()
        self._waiting: list[tuple[el.Owner, _Place]] = []

    def earlier(self, name: str) -> el.Decision | None:
        """The decision of an earlier layer that has this name."""
        named = reversed(_decisions_by_name(self.program, self.plan).get(name, ()))
        return next((each for each in named if self.program.graph.depth(each) < self._depth), None)

    def run(self, decision: el.Decision) -> None:
        self._expression(decision.logic, _Place(self.plan, frozenset()))
        while self._waiting:
            owner, place = self._waiting.pop()
            self._expression(owner.logic, place)

    def _include(self, owner: el.Owner, place: _Place) -> None:
        if (owner.id, place) not in self.seen:
            self.seen.add((owner.id, place))
            self.included[type(owner).__name__, owner.binding] = self.program.logic.owner_key(owner)
            self._waiting.append((owner, place))

    def _expression(self, node: el.Expression | None, place: _Place) -> None:
        if node is None:
            return
        for source in sources(node):
            if tree := self.program.parsed.tree(source):
                self._text(tree, place.binding("value") if source.role == "validator" else place)
        if isinstance(node, el.Context):
            for entry in node.entries:
                self._expression(entry.value, place)
                place = place.binding(entry.name)
            return
        inner = place.binding(*node.parameters) if isinstance(node, el.FunctionDefinition) else place
        for _, child in children(node):
            self._expression(child, inner)
        if isinstance(node, el.Invocation) and (bkm := self.program.graph.find(node.called, el.Bkm)):
            self._include(bkm, place.binding(*bkm.parameters, *argument_names(node, bkm)))
        if isinstance(node, el.AgentDecision):
            self.agents[node] = None
            if fallback := self.program.fallback(node):
                self._include(fallback, place)

    def _text(self, tree: syntax.Tree, place: _Place) -> None:
        paths = [path for path in syntax.free_paths(tree) if path[0] not in (place.bound or ())]
        self.mentions.update(path[0] for path in paths)
        for node in syntax.walk(tree):
            if isinstance(node, syntax.Literal) and isinstance(node.value, Temporal):
                self.mentions.add("@time")
            elif isinstance(node, syntax.InstanceOf) or (isinstance(node, syntax.Lambda) and node.types):
                self.mentions.add("@type")
        if place.bound is not None:
            self.paths.update(paths)
        for name in sorted({path[0] for path in paths}):
            self.clock |= name in _CLOCK
            for bkm in (bkm for bkm in place.plan.bkms if bkm.name == name):
                self.included["callable", name] = bkm.binding
                self._include(bkm, _Place(place.plan, None))
            if name in self._services:
                self._service(self._services[name])
            other = self.earlier(name) if place.bound is not None else None
            # A trace cannot hold a function, so the logic behind one counts as the caller's own.
            if other and (name in called_names(tree) or self._is_function(other.logic)):
                self._include(other, _Place(self.plan, frozenset()))

    def _is_function(self, logic: el.Expression | None) -> bool:
        tree = self.program.parsed.expression(logic.text) if isinstance(logic, el.LiteralExpression) else None
        return isinstance(logic, el.FunctionDefinition) or isinstance(tree, syntax.Lambda)

    def _service(self, service: el.Service) -> None:
        plan = self.program.service_plan(service)
        self.included["service", service.name] = (
            self.program.parameters(service),
            frozenset(data.binding for data in plan.inputs),
            tuple(frozenset(map(self.program.bindings, layer)) for layer in plan.layers),
            frozenset((result_key(decision), decision.binding) for decision in plan.returns),
        )
        for decision in plan.decisions:
            self._include(decision, _Place(plan, None))
