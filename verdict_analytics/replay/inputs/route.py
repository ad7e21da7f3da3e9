"""Which plan a trace ran, which plan replays it, and which recorded decision stands for each of that plan's."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from verdict_analytics.engine.columnar.arrays import combinations
from verdict_analytics.engine.program import Plan, Program
from verdict_analytics.model import elements as el
from verdict_analytics.model.logic import result_key
from verdict_analytics.replay.inputs.recorded import Cases
from verdict_analytics.replay.inputs.steps import Identity, Step, Steps, steps_of
from verdict_analytics.replay.inputs.versions import Versions, rule_key, versions


@dataclass(frozen=True)
class Route:
    """`recorded_steps` are those of the version that made the recording, where the archive has that model."""

    cases: Cases
    recorded_steps: Steps | None
    steps: Steps

    @cached_property
    def versions(self) -> Versions | None:
        return versions(self.recorded_steps.program, self.steps.program) if self.recorded_steps else None

    def recorded_element(self, element: el.Element) -> el.Element | None:
        return self.versions.old_of.get(element.id) if self.versions else None

    def recorded_step(self, decision: el.Decision) -> Step | None:
        element = self.recorded_element(decision)
        return self.recorded_steps.by_id.get(element.id) if self.recorded_steps and element else None

    def recorded_id(self, element: el.Element) -> str | None:
        if self.recorded_steps:
            return recorded.id if (recorded := self.recorded_element(element)) else None
        return self._guessed.get(element.id, None if element.id in self._guessed.values() else element.id)

    @cached_property
    def _guessed(self) -> dict[str, str]:
        """Without the model, a node's name outranks its id, as in a diff."""
        names = self.cases.names
        kept = {d.id: d.id for d in self.steps.program.decisions if names.get(d.id) == d.title}
        by_name = {name: each for each, name in names.items() if each not in kept}
        return {d.id: by_name[d.title] for d in self.steps.program.decisions if d.title in by_name} | kept

    @cached_property
    def pairing(self) -> Identity:
        """Equal for two models that name the same things and match them to the recording in the same way."""
        program, plan = self.steps.program, self.steps.plan
        elements = (*program.model.inputs, *program.decisions, *program.model.bkms)
        return Identity(
            tuple((e.id, e.name, e.binding, e.type_ref, self.recorded_id(e)) for e in elements),
            tuple(map(result_key, program.decisions)),
            tuple(decision.id for decision in plan.returns),
            program.model.item_definitions,
            program.dialect.name,
            self.recorded_steps,
        )

    def same_logic(self, step: Step, recorded: Step | None) -> bool:
        """Whether they are the same function of the same inputs and decisions."""
        if (
            recorded is None
            or recorded.needs.fingerprint != step.needs.fingerprint
            or recorded.reads.keys() != step.reads.keys()
        ):
            return False
        if "@type" in step.needs.mentions and recorded.program.parsed.types != step.program.parsed.types:
            return False
        return all(self.recorded_element(source) is recorded.reads[name] for name, source in step.reads.items())

    def new_rule_id(self, recorded: Step, rule_id: str) -> str:
        key = rule_key(recorded.program, recorded.owners, rule_id)
        return self.versions.rules.get(key, key)[1] if key and self.versions else rule_id


def route_to(program: Program, cases: Cases, plan: Plan | None, recorded: Program | None) -> Route | None:
    """None where the entry is gone. `plan` is the recorded model's if that is known, and otherwise any model's."""
    if recorded and plan:
        found = versions(recorded, program).plan_for(plan)
        return Route(cases, steps_of(recorded, plan), steps_of(program, found)) if found else None
    plans = _plans(program, cases)
    best = max(plans, key=lambda each: plan is not None and _keys(each) == _keys(plan), default=None)
    return Route(cases, None, steps_of(program, best)) if best else None


def by_plan(cases: Cases, program: Program) -> Iterator[tuple[Cases, Plan | None]]:
    """An entry can name several plans, such as a model and its decision of the same id. The outputs tell them apart."""
    plans = _plans(program, cases)
    if len(plans) < 2:
        yield cases, next(iter(plans), None)
        return
    codes, examples = combinations(cases.outputs.key_columns(), cases.size)
    texts = cases.outputs.take(examples).listed()
    fitting = np.array([[_keys(plan) == _recorded_keys(text) for plan in plans] for text in texts])[codes] * 1
    # So do the nodes. Where neither does, the first plan is the likeliest.
    for column, plan in enumerate(plans):
        ran = {decision.id for decision in plan.decisions}
        known = {decision.id for decision in program.decisions}
        for decision_id in known.intersection(cases.decision_ids) - ran:
            fitting[cases[decision_id].present, column] = -1
    chosen = fitting.argmax(axis=1)
    for number in np.unique(chosen):
        yield cases.take(chosen == number), plans[number]


def _plans(program: Program, cases: Cases) -> Sequence[Plan]:
    renamed = cases.entry in (None, cases.model_id) and cases.model_id != program.model.id
    return program.plans_for(program.model.id if renamed else cases.entry or "")


def _keys(plan: Plan) -> set[str]:
    return set(map(result_key, plan.returns))


def _recorded_keys(text: str | None) -> set[str] | None:
    try:
        return set(json.loads(text)) if text and text.startswith("{") else None
    except RecursionError:
        return None
