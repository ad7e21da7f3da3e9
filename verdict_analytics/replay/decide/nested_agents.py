"""Recorded answers for agents that the interpreter meets inside other logic, such as a service or a fallback."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from verdict_analytics.engine import agents, failures
from verdict_analytics.engine.columnar.convert import UNREADABLE, decoded
from verdict_analytics.engine.context import NoReply, Question, Reply
from verdict_analytics.engine.failures import Failure, diagnostic
from verdict_analytics.engine.program import Program
from verdict_analytics.engine.recording import written
from verdict_analytics.feel.convert import from_python
from verdict_analytics.feel.values import Value
from verdict_analytics.model import elements as el
from verdict_analytics.model.walk import owners, walk
from verdict_analytics.records.node_status import CANCELLED_SUFFIX
from verdict_analytics.records.redaction import MARKER
from verdict_analytics.replay.compare import same_value
from verdict_analytics.replay.decide.context import RunContext
from verdict_analytics.replay.decide.outcomes import Outcome
from verdict_analytics.replay.inputs.steps import Step


@dataclass(frozen=True)
class AgentQuestion:
    """What `agents=` is called with, where the recorded answer is stale or there is none. It returns an answer."""

    trace_id: str
    decision_id: str
    prompt: str | None
    bindings: dict[str, Any]
    recorded_answer: Any


class Unanswered(Exception):
    """No answer can be had, so the result is unknown. That is not a failure of the agent."""


def no_agent(agent: el.AgentDecision) -> str:
    return diagnostic("error", failures.AGENT_FAILED, "there is no agent to answer this decision", agent.id)


def consult(
    context: RunContext, row: int, owner: el.Owner, prompt: str | None, bindings: Any, recorded: str | None
) -> Value:
    """The answer of the user's own function."""
    assert callable(context.options.agents)
    trace_id = context.cases.column("trace_id")[row]
    question = AgentQuestion(trace_id, owner.id, prompt, written(bindings), recorded and json.loads(recorded))
    try:
        return from_python(context.options.agents(question))
    except Exception as error:
        raise Unanswered(f"the function given as `agents` raised {type(error).__name__}: {error}") from None


def same_prompt(program: Program, agent: el.AgentDecision, inputs: str | None, prompt: str | None) -> bool | None:
    """Whether this template turns the recorded bindings into the recorded prompt. None where that cannot be told."""
    bindings = decoded(inputs, as_written=False) if agent.bindings else {}
    if prompt is None or not isinstance(bindings, dict):
        return None
    if bindings.keys() != {binding.name for binding in agent.bindings}:
        return False
    try:
        rendered = agents.render(program, agent, bindings)
    except Failure:
        return False
    if rendered is None:
        return None
    rendered, prompt = agents.with_recorded_precision(rendered), agents.with_recorded_precision(prompt)
    if MARKER not in bindings.values():
        return rendered == prompt
    # The prompt has the real value where the bindings were redacted.
    first, *middle, last = ["", *rendered.split(MARKER)][MARKER in rendered :]
    return prompt.startswith(first) and prompt.endswith(last) and all(piece in prompt for piece in middle)


@lru_cache(maxsize=64)
def agent_owners(program: Program) -> dict[int, el.Owner]:
    """The decision or BKM that holds each agent, by the agent's `id()`: equal agents may stand in several."""
    found = ((owner, node) for owner in owners(program.model) for _, node in walk(owner.logic))
    return {id(node): owner for owner, node in found if isinstance(node, el.AgentDecision)}


class RecordedBridge:
    def __init__(self, context: RunContext, step: Step) -> None:
        self._context, self._step, self._row = context, step, 0
        self._turns: Counter[str] = Counter()
        self._marks: defaultdict[tuple[str, str, int], list[int]] = defaultdict(list)
        self._reply = Reply(None)

    def at(self, row: int) -> "RecordedBridge":
        self._row = row
        self._turns.clear()
        return self

    def __call__(self, question: Question) -> Reply:
        if self._context.options.agents == "fallback":
            raise NoReply(no_agent(question.agent))
        if not question.attempt:
            self._reply = Reply(self._answer(question, agent_owners(self._step.program)[id(question.agent)]))
        return self._reply

    def report(self, outcome: Outcome) -> None:
        for (mark, owner_id, _), places in self._marks.items():
            rows = np.zeros(outcome.size, np.bool_)
            rows[places] = True
            if mark in ("agent_calls", "stale_calls"):
                getattr(outcome, mark).append((rows, owner_id))
            else:
                setattr(outcome, mark, getattr(outcome, mark) | rows)

    def _answer(self, question: Question, owner: el.Owner) -> Any:
        context, turn = self._context, self._turns[owner.id]
        self._turns[owner.id] += 1

        def mark(name: str) -> None:
            self._marks[name, owner.id, turn].append(self._row)

        mark("agent_calls")
        # An agent inside a context shares its node, whose output is therefore not its answer.
        nodes = (
            context.cases.agent_nodes(self._row, context.route.recorded_id(owner))
            if owner.logic is question.agent
            else []
        )
        nodes = [node for node in nodes if not (node["error"] or "").endswith(CANCELLED_SUFFIX)]
        fits = [self._fits(question, owner, node) for node in nodes]
        preferred = sorted(range(len(nodes)), key=lambda n: (fits[n] is not True, n < turn))
        node = nodes[preferred[0]] if nodes else None
        if node and (error := node["agent_error"] or node["error"]):
            raise NoReply(error)
        if node and fits[preferred[0]] is not True:
            mark("stale" if fits[preferred[0]] is False else "unchecked")
        if node is None or fits[preferred[0]] is False:
            if callable(context.options.agents):
                return consult(
                    context, self._row, owner, question.prompt, question.bindings, node["output"] if node else None
                )
            if node is None:
                raise Unanswered(f"no answer of {owner.title} was recorded")
            mark("stale_calls")
            if owner.id in context.options.forced:
                return context.options.forced[owner.id]
        if (answer := decoded(node["output"], as_written=True)) is UNREADABLE:
            raise Unanswered(f"the answer of {owner.title} is too large, or too deeply nested")
        return answer

    def _fits(self, question: Question, owner: el.Owner, node: dict[str, Any]) -> bool | None:
        """Whether the node records this very question."""
        route, agent = self._context.route, question.agent
        fits: bool | None
        if route.recorded_steps:
            recorded_logic = getattr(route.recorded_element(owner), "logic", None)
            fits = getattr(recorded_logic, "prompt_template", None) == agent.prompt_template
        else:
            fits = same_prompt(self._step.program, agent, node["inputs"], node["agent_prompt"])
        if fits is False or not agent.bindings:
            return fits
        recorded = json.loads(node["inputs"] or "null", parse_int=float) or dict.fromkeys(question.bindings, MARKER)
        now = written(question.bindings)
        if recorded.keys() != now.keys() or not all(v == MARKER or same_value(v, now[k]) for k, v in recorded.items()):
            return False
        if MARKER not in recorded.values():
            return fits
        decision = self._step.decision
        whole = route.steps.by_id[decision.id]
        return (
            bool(self._context.unchanged(whole, route.recorded_step(decision))[1][self._row])
            if route.recorded_steps
            else None
        )
