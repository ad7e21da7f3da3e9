"""Which plan a trace ran, which plan replays it, and which recorded decision stands for each of that plan's."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from verdict_analytics.engine.columnar.vectors import distinct
from verdict_analytics.engine.program import Plan, Program
from verdict_analytics.model import elements as el
from verdict_analytics.model.logic import result_key
from verdict_analytics.replay.inputs.recorded import Cases
from verdict_analytics.replay.inputs.steps import Step, Steps, steps_of
from verdict_analytics.replay.inputs.versions import Versions, rule_key, versions


@dataclass(frozen=True)
class Route:
    """`own` is the version that made the recording, where the archive has it."""

    cases: Cases
    own: Steps | None
    steps: Steps

    @cached_property
    def versions(self) -> Versions | None:
        return versions(self.own.program, self.steps.program) if self.own else None

    def own_element(self, element: el.Element) -> el.Element | None:
        return self.versions.old_of.get(element.id) if self.versions else None

    def own_step(self, decision: el.Decision) -> Step | None:
        own = self.own_element(decision)
        return self.own.by_id.get(own.id) if self.own and own else None

    def recorded_id(self, element: el.Element) -> str | None:
        if self.own:
            return own.id if (own := self.own_element(element)) else None
        return self._guessed.get(element.id, None if element.id in self._guessed.values() else element.id)

    @cached_property
    def _guessed(self) -> dict[str, str]:
        """Without the model, a node's name outranks its id, as in a diff."""
        names = self.cases.names
        kept = {d.id: d.id for d in self.steps.program.decisions if names.get(d.id) == d.title}
        by_name = {name: each for each, name in names.items() if each not in kept}
        return {d.id: by_name[d.title] for d in self.steps.program.decisions if d.title in by_name} | kept

    def same_logic(self, step: Step, own: Step | None) -> bool:
        """Whether they are the same function of the same inputs and decisions."""
        if own is None or own.needs.fingerprint != step.needs.fingerprint or own.reads.keys() != step.reads.keys():
            return False
        if "@type" in step.needs.mentions and own.program.parsed.types != step.program.parsed.types:
            return False
        return all(self.own_element(source) is own.reads[name] for name, source in step.reads.items())

    def new_rule_id(self, own: Step, rule_id: str) -> str:
        key = rule_key(own.program, own.owners, rule_id)
        return self.versions.rules.get(key, key)[1] if key and self.versions else rule_id


def route_to(program: Program, cases: Cases, plan: Plan | None, own: Program | None) -> Route | None:
    """None where the entry is gone. `plan` is `own`'s if that is known, and otherwise any model's."""
    if own and plan:
        found = versions(own, program).plan_for(plan)
        return Route(cases, steps_of(own, plan), steps_of(program, found)) if found else None
    plans = _plans(program, cases)
    best = max(plans, key=lambda each: plan is not None and _keys(each) == _keys(plan), default=None)
    return Route(cases, None, steps_of(program, best)) if best else None


def by_plan(cases: Cases, program: Program) -> Iterator[tuple[Cases, Plan | None]]:
    """An entry can name several plans, such as a model and its decision of the same id. The outputs tell them apart."""
    plans = _plans(program, cases)
    if len(plans) < 2:
        yield cases, next(iter(plans), None)
        return
    codes, texts = distinct(cases.traces["output"])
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
