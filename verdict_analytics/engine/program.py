"""A model made ready to run: its graph resolved, its texts parsed, and a plan for each entry point."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from verdict_analytics.engine.sources import Parsed, sources
from verdict_analytics.engine.template import Template
from verdict_analytics.engine.template_values import TemplateError, UnsupportedTemplate
from verdict_analytics.errors import VerdictAnalyticsError, unknown
from verdict_analytics.feel import syntax
from verdict_analytics.feel.builtins import builtins_of
from verdict_analytics.feel.dialects import VERDICT, Dialect
from verdict_analytics.model import elements as el
from verdict_analytics.model.graph import Graph
from verdict_analytics.model.logic import RANKED, Logic, alias, result_key
from verdict_analytics.model.walk import owners, walk


@dataclass(frozen=True, eq=False)
class Plan:
    """What one entry point runs, and what it returns."""

    entry: str  # as a trace writes it
    inputs: tuple[el.InputData, ...]
    bkms: tuple[el.Bkm, ...]  # those that FEEL text can call
    layers: tuple[tuple[el.Decision, ...], ...]  # a decision sees the results of earlier layers only
    returns: tuple[el.Decision, ...]
    out_of_scope: tuple[str, ...]  # functions that the model has and calls, but that this entry does not require

    @property
    def decisions(self) -> list[el.Decision]:
        return [decision for layer in self.layers for decision in layer]


class Program:
    """Raises VerdictAnalyticsError for a cycle. Anything else that is wrong is listed in `problems`.

    A model that differs from another only in the literals of its texts may share that one's `parsed`.
    """

    def __init__(self, model: el.Model, dialect: Dialect = VERDICT, parsed: Parsed | None = None) -> None:
        self.model, self.dialect = model, dialect
        self.graph = Graph(model)
        self.parsed = parsed or Parsed(model, dialect)
        self.logic = Logic(model, self.graph, self.parsed.expression_meaning, self.parsed.test_meaning)
        self.decisions = self.graph.all(el.Decision)
        self.services = [service for service in self.graph.all(el.Service) if service.name]
        self._result_keys = Counter(map(result_key, self.decisions))
        self._templates: dict[str, Template | TemplateError | UnsupportedTemplate] = {}
        self._plans: dict[tuple[str, ...], Plan] = {}
        self._requirements: dict[str, tuple[str, ...]] = {}
        self._parameters: dict[str, tuple[str, ...]] = {}
        self.structural_problems = (*model.problems, *self.graph.problems, *self._checks())
        self.problems = tuple(map(str, (*self.parsed.unparsable, *self.structural_problems)))

    def __reduce__(self) -> tuple[type["Program"], tuple[el.Model, Dialect]]:
        return Program, (self.model, self.dialect)

    def plan(self, decision: str | Sequence[str] | None = None, service: str | None = None) -> Plan:
        """A service outranks decisions. With neither, the entry is every decision that nothing requires."""
        if service:
            if found := self.graph.find(service, el.Service):
                return self.service_plan(found)
            raise unknown("decision service", service, _spellings(self.graph.all(el.Service)))
        references = [decision] if isinstance(decision, str) and decision else list(decision or ())
        for reference in references:
            if not self.graph.find(reference, el.Decision):
                raise unknown("decision", reference, _spellings(self.decisions))
        if references:
            entry = references[0] if len(references) == 1 else f"[{' '.join(references)}]"
            return self._plan(("decisions", *references), entry, references, ())
        if not self.decisions:
            raise VerdictAnalyticsError(f"{self.model.filename} has no decisions to evaluate. Name a model that has.")
        return self._plan(("default",), self.model.id, (d.id for d in self._top_level), ())

    def service_plan(self, service: el.Service) -> Plan:
        key = ("service", service.id)
        return self._plan(key, service.name, service.output_decisions, service.encapsulated_decisions)

    def plans_for(self, entry: str) -> list[Plan]:
        """Each plan that writes this `entry` in its traces, likeliest first. There is none if the entry is gone.

        There can be several, as when a decision has the model's id. A trace's outputs then tell which one ran.
        """
        plans = [self.plan()] if entry in ("", self.model.id) and self.decisions else []
        plans += [self.service_plan(service) for service in self.services if service.name == entry]
        if self.graph.find(entry, el.Decision):
            plans.append(self.plan(entry))
        if entry.startswith("[") and entry.endswith("]") and (several := self._split(entry[1:-1].split(" "))):
            plans.append(self.plan(several))
        return plans

    def bindings(self, decision: el.Decision) -> tuple[str, ...]:
        """The names under which later decisions see this one's result."""
        name = alias(decision)
        free = name and name != decision.binding and self.graph.resolve(name) in (None, decision)
        return (decision.binding, name) if free else (decision.binding,)

    def output_name(self, decision: el.Decision) -> str:
        """The decision's key in a run's outputs: its key in a trace, unless other decisions have that key too.

        Tables that declare no variable often share a column name, under which Verdict keeps only the last result.
        """
        return result_key(decision) if self._result_keys[result_key(decision)] == 1 else decision.binding

    def requirements(self, decision: el.Decision) -> tuple[str, ...]:
        """The names of the inputs and decisions that it declares, which are the `inputs` of its trace node."""
        if (names := self._requirements.get(decision.id)) is None:
            required = self.graph.find_all(decision.required_inputs + decision.required_decisions, el.Element)
            names = self._requirements[decision.id] = tuple(element.binding for element in required)
        return names

    def parameters(self, service: el.Service) -> tuple[str, ...]:
        if (names := self._parameters.get(service.id)) is None:
            declared = self.graph.find_all(service.input_data + service.input_decisions, el.Element)
            bindings = (element.binding for element in declared or self.service_plan(service).inputs)
            names = self._parameters[service.id] = tuple(dict.fromkeys(bindings))
        return names

    def fallback(self, agent: el.AgentDecision) -> el.Decision | None:
        falls_back = agent.policy.on_failure == "fallback"
        return self.graph.find(agent.policy.fallback_decision, el.Decision) if falls_back else None

    def template(self, agent: el.AgentDecision) -> Template | TemplateError | UnsupportedTemplate:
        text = agent.prompt_template
        if text not in self._templates:
            try:
                self._templates[text] = Template(text)
            except (TemplateError, UnsupportedTemplate) as error:
                self._templates[text] = error
        return self._templates[text]

    @cached_property
    def _top_level(self) -> list[el.Decision]:
        return self.graph.top_level()

    @cached_property
    def called_from_text(self) -> set[str]:
        """The model's own elements that FEEL text calls by name."""
        trees = {
            source.text: tree
            for owner in owners(self.model)
            for _, node in walk(owner.logic)
            for source in sources(node)
            if "(" in source.text and (tree := self.parsed.tree(source))
        }
        own = {name for owner in owners(self.model) for name in (owner.name, owner.binding)}
        return {name for tree in trees.values() for name in called_names(tree)} & own - set(builtins_of(self.dialect))

    def _plan(self, key: tuple[str, ...], entry: str, returned: Iterable[str], hidden: Iterable[str]) -> Plan:
        if key not in self._plans:
            returns = self.graph.find_all(returned, el.Decision)
            needed = self.graph.closure(returns + self.graph.find_all(hidden, el.Decision))
            decisions = sorted((e for e in needed if isinstance(e, el.Decision)), key=self.graph.depth)
            plan = Plan(
                entry,
                tuple(e for e in needed if isinstance(e, el.InputData)),
                tuple(e for e in needed if isinstance(e, el.Bkm)),
                tuple(tuple(layer) for _, layer in groupby(decisions, self.graph.depth)),
                tuple(returns),
                tuple(self.called_from_text.difference(name for d in decisions for name in self.bindings(d))),
            )
            self._plans.setdefault(key, plan)  # plans are compared by identity, and threads may race here
        return self._plans[key]

    def _split(self, words: list[str]) -> list[str]:
        """Several decisions are joined by spaces in an entry, and their names may hold spaces too."""
        splits: dict[int, list[str]] = {0: []}
        longest = max((name.count(" ") + 1 for name in _spellings(self.decisions)), default=0)
        for end in range(1, len(words) + 1):
            for start in range(max(0, end - longest), end):
                if start in splits and self.graph.find(name := " ".join(words[start:end]), el.Decision):
                    splits.setdefault(end, [*splits[start], name])
        return splits.get(len(words), [])

    def _checks(self) -> Iterator[el.Problem]:
        for owner in owners(self.model):
            for _, node in walk(owner.logic):
                yield from (el.Problem(text, owner.id, owner.title, is_error=True) for text in self._errors_of(node))
                yield from (el.Problem(text, owner.id, owner.title) for text in self._doubts_about(node))

    def _errors_of(self, node: el.Expression) -> Iterator[str]:
        if isinstance(node, el.Invocation) and not self.graph.find(node.called, el.Bkm):
            yield f"it invokes {node.called!r}, which is not a BKM of this model, so it fails when reached"
        if isinstance(node, el.AgentDecision):
            if node.policy.on_failure == "fallback" and not self.fallback(node):
                yield f"its fallback {node.policy.fallback_decision!r} is not a decision of this model"
            if isinstance(template := self.template(node), TemplateError):
                yield f"its prompt template does not parse ({template}), so the agent always fails"

    def _doubts_about(self, node: el.Expression) -> Iterator[str]:
        if isinstance(node, el.DecisionTable) and node.hit_policy in RANKED and not any(c.values for c in node.outputs):
            yield "its hit policy ranks by output values, but no column lists any, so rule order applies"
        if isinstance(node, el.AgentDecision):
            template = self.template(node)
            if isinstance(template, UnsupportedTemplate):
                yield f"its prompt template uses {template}, which is not supported here, so no prompt is recorded"
            elif isinstance(template, Template) and template.reaches_inside:
                yield (
                    "its prompt template reaches inside a binding. That is rendered here, but Verdict passes lists "
                    "and contexts to templates as JSON text, so there the agent may fail. Bind each field by itself"
                )


def called_names(tree: syntax.Tree) -> set[str]:
    """The first name of everything that the expression calls."""
    calls = (node for node in syntax.walk(tree) if isinstance(node, syntax.Call))
    return {path[0] for call in calls if (path := syntax.dotted(call.function))}


def _spellings(elements: Iterable[el.Element]) -> list[str]:
    return [name for element in elements for name in (element.id, element.name) if name]
