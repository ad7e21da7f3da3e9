"""One recorded request, evaluated again with one field changed. Only the decisions that the field reaches are run."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import cache, reduce
from typing import Any

import numpy as np

from verdict_analytics.engine import agents
from verdict_analytics.engine.columnar.convert import decoded
from verdict_analytics.engine.failures import Failure
from verdict_analytics.engine.recording import written
from verdict_analytics.feel.convert import from_python
from verdict_analytics.feel.runtime import local_time
from verdict_analytics.feel.values import Value, Variables
from verdict_analytics.model import elements as el
from verdict_analytics.policy.counterfactuals.watched import WatchedEvaluation
from verdict_analytics.records.decision_names import DecisionField
from verdict_analytics.replay.compare import same_value
from verdict_analytics.replay.decide.by_interpreter import scopes
from verdict_analytics.replay.decide.compute import input_gaps
from verdict_analytics.replay.decide.context import RunContext
from verdict_analytics.replay.decide.nested_agents import RecordedBridge, Unanswered
from verdict_analytics.replay.decide.outcomes import Outcome
from verdict_analytics.replay.decide.step_inputs import exact_values
from verdict_analytics.replay.inputs.steps import Step

Path = tuple[str, ...]

_THE_ROW = np.ones(1, np.bool_)


class Unknowable(Exception):
    """The trace lacks something that trying a field would take. The message says what."""


@dataclass(frozen=True)
class Attempt:
    is_wanted: bool
    positions: Hashable  # among the model's thresholds


class RecordedRequest:
    """`context` has one trace, as its own version ran it."""

    def __init__(self, context: RunContext, field: DecisionField, wanted: list[Any]) -> None:
        self.context, self.field, self.wanted, self.steps = context, field, wanted, context.route.steps
        self.evaluation = context.evaluations[self.steps.program] = WatchedEvaluation(self.steps.program)
        self.ran = [step for step in self.steps.by_id.values() if context.cases[step.decision.id].finished[0]]
        self.upstream = {step.decision.id for step in self.steps.upstream(self.steps.by_id[field.decision_id])}
        instant, offset = context.cases.clock[0], context.cases.column("utc_offset_s")[0]
        self.clock = local_time(instant, offset or 0)
        self.scope = cache(self._scope)

    def _scope(self, step: Step) -> Variables:
        """The exact values that the step read."""
        if gaps := input_gaps(self.context, step, _THE_ROW):
            raise Unknowable(gaps[0].detail)
        [(_, scope)] = scopes(self.context, step, exact_values(self.context, step, _THE_ROW), np.zeros(1, np.int64))
        if scope is None:
            raise Unknowable(f"a value that {step.decision.title} reads is too large")
        return scope

    def was_answered(self, step: Step) -> bool:
        return step.agent is not None and not self.context.cases[step.decision.id].agent_errors.present[0]

    def recorded(self, step: Step) -> Value:
        value: Value = decoded(self.context.cases[step.decision.id].written[0], as_written=True)
        return value

    def paths_read(self) -> set[Path]:
        """The inputs, and fields of them, that the decision depends on."""
        steps = [step for step in self.ran if step.decision.id in self.upstream]
        return {
            path for step in steps for path in step.needs.paths if isinstance(step.reads.get(path[0]), el.InputData)
        }


def overlap(one: Path, other: Path) -> bool:
    return one[: len(other)] == other[: len(one)]


class FieldTrial:
    """Raises Unknowable where the trace lacks a value that a decision on the way reads."""

    def __init__(self, request: RecordedRequest, path: Path, value: Any) -> None:
        self._request, self._path, self._evaluation = request, path, request.evaluation
        self._reached: set[str] = set()
        self._on_the_way: list[Step] = []
        self._elsewhere: list[Step] = []  # they cannot change the result, but they can fail the request
        self.questions: list[Step] = []  # the bindings of answered agents that the field reaches
        for step in request.ran:
            self._plan(step)
        self.reaches_result = request.field.decision_id in self._reached
        if self.reaches_result:
            self._check(value)

    def _is_reached(self, step: Step) -> bool:
        reads_field = any(overlap(path, self._path) for path in step.needs.paths)
        return reads_field or any(source.id in self._reached for source in step.reads.values())

    def _plan(self, step: Step) -> None:
        request, is_upstream = self._request, step.decision.id in self._request.upstream
        if request.was_answered(step):
            self.questions += filter(self._is_reached, step.bindings.values()) if is_upstream else ()
            own = step.acceptance
        else:
            own = step.fallback if step.agent else step
        if own is None or not self._is_reached(own):
            return
        if not own.agent:
            self._reached.add(step.decision.id)
        (self._on_the_way if is_upstream else self._elsewhere).append(own)

    def _check(self, value: Any) -> None:
        """With the field as it was, each decision must give its recorded result."""
        self._evaluation.lost, self._evaluation.rules_tried = set(), 0
        try:
            results = self._run(self._on_the_way, value, {})
        except (Failure, Unanswered) as error:
            raise Unknowable(f"the trace's own model does not reproduce it ({error})") from None
        self._lost_before, self.rules_per_attempt = self._evaluation.lost, self._evaluation.rules_tried
        for step in self._on_the_way:
            if not same_value(written(results[step.decision.id]), written(self._request.recorded(step))):
                raise Unknowable(f"the trace's own model does not give the recorded result of {step.decision.title}")

    def attempt(self, value: Any) -> Attempt:
        evaluation, request = self._evaluation, self._request
        evaluation.positions, evaluation.lost = [], set()
        try:
            results = self._run(self._on_the_way, value, {})
        except (Failure, Unanswered):
            return Attempt(False, ("fails", *evaluation.positions))
        result = reduce(_member, request.field.path, results[request.field.decision_id])
        evaluation.note(result, [from_python(each, as_written=True) for each in request.wanted])
        is_sound, positions = evaluation.lost <= self._lost_before, tuple(evaluation.positions)
        is_wanted = is_sound and any(same_value(written(result), each) for each in request.wanted)
        return Attempt(is_wanted and not self._fails_elsewhere(value, results), (is_sound, *positions))

    def _fails_elsewhere(self, value: Any, results: dict[str, Value]) -> bool:
        try:
            self._run(self._elsewhere, value, results)
        except Failure:
            return True
        except (Unknowable, Unanswered):
            return False
        return False

    def makes_answer_stale(self, value: Any) -> bool:
        """Whether an agent would have been asked another question than the one whose answer is kept."""
        nested = Outcome(1)
        results = self._run(self._on_the_way, value, {}, nested)
        for binding in self.questions:
            try:
                asked = self._evaluation.decide(binding.decision, self._request.scope(binding))
                now = self._evaluation.decide(binding.decision, self._scope(binding, value, results))
            except (Unknowable, Failure):
                return True
            if not same_value(written(asked), written(now)):
                return True
        return bool(nested.stale[0])

    def _run(
        self, steps: Iterable[Step], value: Any, results: dict[str, Value], marks: Outcome | None = None
    ) -> dict[str, Value]:
        evaluation = self._evaluation
        for step in steps:
            scope = self._scope(step, value, results)
            evaluation.restart(self._request.clock)
            if step.agent:
                results[step.decision.id] = agents.accept(evaluation, step.agent, self._request.recorded(step), scope)
                continue
            evaluation.bridge = bridge = RecordedBridge(self._request.context, step)
            results[step.decision.id] = evaluation.decide(step.decision, scope)
            if marks:
                bridge.report(marks)
        return results

    def _scope(self, step: Step, value: Any, results: dict[str, Value]) -> Variables:
        scope = dict(self._request.scope(step))
        for name, source in step.reads.items():
            if source.id in results:
                scope[name] = results[source.id]
            elif name == self._path[0]:
                scope[name] = _with_value(scope[name], self._path[1:], from_python(value))
        return scope


def _member(value: Value, key: str) -> Value:
    return value.get(key) if isinstance(value, dict) else None


def _with_value(whole: Value, path: Path, value: Value) -> Value:
    if not path:
        return value
    members = whole if isinstance(whole, dict) else {}
    return {**members, path[0]: _with_value(members.get(path[0]), path[1:], value)}
