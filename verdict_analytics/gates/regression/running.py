"""Run test cases on a model, and say how each differs from what it expects."""

import hashlib
import json
import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from verdict_analytics.engine.context import NoReply, Question, Reply
from verdict_analytics.engine.evaluation import Evaluation, supplied_key
from verdict_analytics.engine.failures import Failure, Unpredictable, diagnostic
from verdict_analytics.engine.program import Plan, Program
from verdict_analytics.engine.recording import NodeWriter, written
from verdict_analytics.errors import VerdictAnalyticsError, unknown
from verdict_analytics.feel.convert import from_python
from verdict_analytics.feel.errors import FeelError
from verdict_analytics.feel.values import Value, Variables
from verdict_analytics.gates.regression.case_file import Case
from verdict_analytics.gates.regression.fields import FieldsRead
from verdict_analytics.loaded.model import clock
from verdict_analytics.model import elements as el
from verdict_analytics.model.logic import result_key
from verdict_analytics.replay.compare import same_value
from verdict_analytics.replay.decide.nested_agents import agent_owners

RuleHit = tuple[int, str]  # the `id()` of a table, and a rule's id

_SHOWN_CHARACTERS = 200


@dataclass
class CaseRun:
    """What a model made of one case. Decisions are keyed as in the file."""

    results: dict[str, Any] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)  # whole messages
    outputs: dict[str, Any] | None = None
    rules: set[RuleHit] = field(default_factory=set)
    stale: set[str] = field(default_factory=set)  # the agents whose answer was given to another question
    differences: list[str] = field(default_factory=list)
    obstacle: str | None = None  # why the case could not be run

    @property
    def status(self) -> str:
        return "error" if self.obstacle else "fail" if self.differences else "pass"

    def as_expectation(self, case: Case) -> Case:
        errors = {key: error_code(message) for key, message in self.errors.items()}
        return replace(case, results=self.results, errors=errors, outputs=self.outputs)


def key_of(program: Program, element: el.Element) -> str:
    """Editors make up new ids when they save, so a name is used wherever it leads back to the element."""
    return element.title if program.graph.find(element.title, type(element)) is element else element.id


def error_code(message: str) -> str:
    """A message may hold a request's values and a rule's id, so only its code is kept and compared."""
    found = re.search(r"VERDICT_[A-Z]+_[0-9]+", message)
    return found[0] if found else "error"


def question_hash(agent: el.AgentDecision) -> str:
    bindings = sorted((binding.name, "".join(binding.feel.split())) for binding in agent.bindings)
    return hashlib.sha256(json.dumps([agent.prompt_template.split(), bindings]).encode()).hexdigest()[:12]


class Runner:
    def __init__(self, program: Program) -> None:
        self.program = program
        self._reads: dict[Plan, FieldsRead] = {}

    def fields_read(self, plan: Plan) -> FieldsRead:
        if plan not in self._reads:
            self._reads[plan] = FieldsRead.by_logic(self.program, plan)
        return self._reads[plan]

    def run(self, case: Case) -> CaseRun:
        run = CaseRun()
        try:
            plan = self.program.plan(case.decisions, case.service)
            if lacking := self.fields_read(plan).lacking_in(case):
                raise VerdictAnalyticsError(
                    f"The model reads {', '.join(lacking)}, which the export left out. Export again with --keep for "
                    "each new field, or add its value to the case's `inputs`."
                )
            _CaseEvaluation(self.program, case, run).run_plan(plan)
            run.differences = self._differences(case, run)
        except (VerdictAnalyticsError, FeelError, Unpredictable) as error:
            run.obstacle = str(error)
        return run

    def _differences(self, case: Case, run: CaseRun) -> list[str]:
        found, expected_keys = [], set()
        for name in dict.fromkeys([*case.results, *case.errors]):
            decision = self.program.graph.find(name, el.Decision)
            expected_keys.add(key := key_of(self.program, decision) if decision else name)
            expected = f"the failure {case.errors[name]}" if name in case.errors else _shown(case.results[name])
            if decision is None:
                found.append(f"{name}: expected {expected}, but the model has no such decision.")
            elif key in run.errors:
                if case.errors.get(name) != error_code(run.errors[key]):
                    found.append(f"{name}: expected {expected}, but it fails: {run.errors[key]}.")
            elif key in run.results:
                if name in case.errors or not same_value(case.results[name], run.results[key]):
                    found.append(f"{name}: expected {expected}, got {_shown(run.results[key])}.")
            elif not run.errors or name in case.errors:
                found.append(f"{name}: expected {expected}, but it did not run.")
        if not case.errors:
            found += [f"{key} fails: {message}." for key, message in run.errors.items() if key not in expected_keys]
        elif not found and (unrun := expected_keys - run.results.keys() - run.errors.keys()):
            found.append(f"The request now fails before it reaches {', '.join(sorted(unrun))}.")
        if not found and case.outputs is not None and not same_value(case.outputs, run.outputs):
            found.append(f"The caller expected {_shown(case.outputs)}, and gets {_shown(run.outputs)}.")
        return found


class _CaseEvaluation(Evaluation):
    """It notes the rules of every table, also of one called from FEEL text, for which a trace has no node."""

    def __init__(self, program: Program, case: Case, run: CaseRun) -> None:
        super().__init__(program, self._reply, None if case.at is None else clock(case.at))
        self._case, self._run = case, run
        self._turns: Counter[str] = Counter()

    def run_plan(self, plan: Plan) -> None:
        """As in Verdict, the decisions of a layer all start, even if one of them fails."""
        program, run = self.program, self._run
        scope, values = self.starting_scope(plan, self._payload()), dict[str, Value]()
        for layer in plan.layers:
            due = [decision for decision in layer if decision.binding not in scope]
            for decision in due:
                try:
                    values[decision.id] = self.decide(decision, scope)
                    run.results[key_of(program, decision)] = written(values[decision.id])
                except Unpredictable:
                    raise
                except Failure as failure:
                    run.errors[key_of(program, decision)] = str(failure)
            if run.errors:
                return
            scope = scope | {name: values[each.id] for each in due for name in program.bindings(each)}
        returned = {result_key(d): values[d.id] if d.id in values else scope[d.binding] for d in plan.returns}
        run.outputs = written(returned)

    def expression(self, logic: el.Expression | None, scope: Variables, node: NodeWriter) -> Value:
        return super().expression(logic, scope, _RuleNotes(id(logic), self._run.rules))

    def _payload(self) -> Variables:
        inputs, elements = self._case.inputs, (*self.program.model.inputs, *self.program.decisions)
        keys = {key for element in elements if (key := supplied_key(inputs, element)) is not None}
        if self._case.fields is None and (strange := [key for key in inputs if key not in keys]):
            raise unknown("input", strange[0], (element.binding for element in elements))
        return {key: from_python(inputs[key], as_written=self.program.dialect.inputs_as_written) for key in keys}

    def _reply(self, question: Question) -> Reply:
        owner = agent_owners(self.program)[id(question.agent)]
        if not (replies := self._case.agents.get(key_of(self.program, owner)) or self._case.agents.get(owner.id)):
            raise VerdictAnalyticsError(f"The case has no answer of the agent {owner.title!r}. Add one to `agents`.")
        self._turns[owner.id] += not question.attempt
        reply = replies[min(self._turns[owner.id], len(replies)) - 1]
        if reply.question not in (None, question_hash(question.agent)):
            self._run.stale.add(owner.title)
        if reply.error is not None:
            code = reply.error if reply.error.startswith("VERDICT_") else ""
            raise NoReply(diagnostic("error", code, "the agent failed, as was recorded", question.agent.id))
        return Reply(from_python(reply.answer, as_written=True))


class _RuleNotes(NodeWriter):
    def __init__(self, table: int, hits: set[RuleHit]) -> None:
        self._table, self._hits = table, hits

    def annotate(self, key: str, value: Any) -> None:
        if key == "matched_rules":
            self._hits.update((self._table, rule_id) for rule_id in value)


def _shown(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]}..."
