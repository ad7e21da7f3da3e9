"""An entry's decisions, each with what it reads, and how it compares with the version that made the recording."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from verdict_analytics.engine.dependencies import Dependencies, dependencies
from verdict_analytics.engine.program import Plan, Program
from verdict_analytics.engine.sources import sources
from verdict_analytics.feel import syntax
from verdict_analytics.feel.temporal import Temporal
from verdict_analytics.model import elements as el
from verdict_analytics.model.walk import walk

Supplier = el.InputData | el.Decision


class Identity:
    """A large value as a dictionary key, whose hash is worked out once."""

    def __init__(self, *parts: Hashable) -> None:
        self._parts, self._hash = parts, hash(parts)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Identity) and self._hash == other._hash and self._parts == other._parts


@dataclass(frozen=True, eq=False)
class Step:
    """Logic that runs in a decision's scope: its own, or one part of its agent's."""

    program: Program
    plan: Plan
    decision: el.Decision  # with that logic
    visible: dict[str, Supplier]

    @cached_property
    def needs(self) -> Dependencies:
        return dependencies(self.program, self.plan, self.decision)

    @cached_property
    def reads(self) -> dict[str, Supplier]:
        return {name: self.visible[name] for name in sorted(self.needs.names) if name in self.visible}

    def paths(self, name: str) -> list[tuple[str, ...]]:
        """The fields that it reads of one name; () for the whole value."""
        return sorted(path[1:] for path in self.needs.paths if path[0] == name)

    @cached_property
    def owners(self) -> list[str]:
        return [self.decision.id, *sorted(self.needs.owners)]

    @cached_property
    def identity(self) -> Identity:
        """Equal in two models where the step gives the same results, rule ids and error messages."""
        others = tuple(self.program.graph.by_id[owner] for owner in self.owners[1:])
        sources_read = tuple((name, source.id) for name, source in self.reads.items())
        return Identity(self.decision, others, self.needs.fingerprint, sources_read)

    @cached_property
    def has_conditions(self) -> bool:
        """Whether it can run an `if`."""
        others = (getattr(self.program.graph.by_id[owner], "logic", None) for owner in self.owners[1:])
        texts = (text for logic in (self.decision.logic, *others) for _, node in walk(logic) for text in sources(node))
        trees = filter(None, (self.program.parsed.tree(text) for text in texts if "if" in text.text))
        return any(isinstance(node, syntax.If) for tree in trees for node in syntax.walk(tree))

    @cached_property
    def is_literal(self) -> bool:
        """Whether its results are plain literals, which a trace records without loss."""
        table = self.decision.logic
        if not isinstance(table, el.DecisionTable):
            return False
        texts = {text for rule in table.rules for text in rule.then} | {column.default for column in table.outputs}
        trees = filter(None, map(self.program.parsed.expression, texts))
        return all(isinstance(tree, syntax.Literal) and not isinstance(tree.value, Temporal) for tree in trees)

    @property
    def agent(self) -> el.AgentDecision | None:
        return self.decision.logic if isinstance(self.decision.logic, el.AgentDecision) else None

    @cached_property
    def bindings(self) -> dict[str, "Step"]:
        bindings = self.agent.bindings if self.agent else ()
        return {binding.name: self._with(el.LiteralExpression("", binding.feel)) for binding in bindings}

    @cached_property
    def question(self) -> "Step | None":
        """The agent's bindings and prompt alone."""
        return self._with(replace(self.agent, validator="", policy=el.AgentPolicy())) if self.agent else None

    @cached_property
    def acceptance(self) -> "Step | None":
        """The agent's output type and validator alone."""
        agent = self.agent
        return self._with(replace(agent, prompt_template="", bindings=(), policy=el.AgentPolicy())) if agent else None

    @cached_property
    def coercion(self) -> "Step | None":
        bare = self.acceptance and self.acceptance.agent
        return self._with(replace(bare, validator="")) if bare else None

    @cached_property
    def fallback(self) -> "Step | None":
        standing_in = self.program.fallback(self.agent) if self.agent else None
        return self._with(standing_in.logic) if standing_in else None

    def _with(self, logic: el.Expression | None) -> "Step":
        return Step(self.program, self.plan, replace(self.decision, logic=logic), self.visible)


class Steps:
    """`layers` leaves out a decision whose name is taken, as Verdict does."""

    def __init__(self, program: Program, plan: Plan) -> None:
        self.program, self.plan = program, plan
        functions = {element.name for element in (*plan.bkms, *program.services)}.union(plan.out_of_scope)
        self.scope: dict[str, Supplier] = {data.binding: data for data in plan.inputs}
        self.layers: list[list[Step]] = []
        for layer in plan.layers:
            due = [d for d in layer if d.binding not in self.scope and d.binding not in functions]
            self.layers.append([Step(program, plan, decision, self.scope) for decision in due])
            self.scope = self.scope | {name: decision for decision in due for name in program.bindings(decision)}
        self.by_id = {step.decision.id: step for layer in self.layers for step in layer}

    def upstream(self, step: Step) -> list[Step]:
        """The step and all whose results can reach it."""
        found, seen = [step], {step.decision.id}
        for each in found:
            for source in each.reads.values():
                if source.id in self.by_id and source.id not in seen:
                    seen.add(source.id)
                    found.append(self.by_id[source.id])
        return found


steps_of = lru_cache(maxsize=512)(Steps)
