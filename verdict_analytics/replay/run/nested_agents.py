"""Recorded answers for agents that the interpreter meets inside other logic, such as a service or a fallback."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from verdict_analytics.engine import agents, failures
from verdict_analytics.engine.columnar.convert import UNREADABLE, decoded
from verdict_analytics.engine.context import NoReply, Question, Reply
from verdict_analytics.engine.failures import Failure, diagnostic
from verdict_analytics.engine.program import Program
from verdict_analytics.engine.recording import written
from verdict_analytics.feel.convert import from_python
from verdict_analytics.model import elements as el
from verdict_analytics.model.walk import owners, walk
from verdict_analytics.replay.compare import same_value
from verdict_analytics.replay.inputs.recorded import CANCELLED
from verdict_analytics.replay.inputs.steps import Step
from verdict_analytics.replay.outcomes import Outcome

if TYPE_CHECKING:
    from verdict_analytics.replay.run.rerun import Rerun

HIDDEN = "[redacted]"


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


def consult(rerun: "Rerun", row: int, owner: el.Owner, prompt: str | None, bindings: Any, recorded: str | None) -> Any:
    """The answer of the user's own function."""
    assert callable(rerun.options.agents)
    trace_id = rerun.cases.traces["trace_id"][row]
    question = AgentQuestion(trace_id, owner.id, prompt, written(bindings), recorded and json.loads(recorded))
    try:
        return from_python(rerun.options.agents(question))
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
    if HIDDEN not in bindings.values():
        return rendered == prompt
    # The prompt has the real value where the bindings were redacted.
    first, *middle, last = ["", *rendered.split(HIDDEN)][HIDDEN in rendered :]
    return prompt.startswith(first) and prompt.endswith(last) and all(piece in prompt for piece in middle)


@lru_cache(maxsize=64)
def agent_owners(program: Program) -> dict[int, el.Owner]:
    """The decision or BKM that holds each agent, by the agent's `id()`: equal agents may stand in several."""
    found = ((owner, node) for owner in owners(program.model) for _, node in walk(owner.logic))
    return {id(node): owner for owner, node in found if isinstance(node, el.AgentDecision)}


class RecordedBridge:
    def __init__(self, rerun: "Rerun", step: Step) -> None:
        self._rerun, self._step, self._row = rerun, step, 0
        self._turns: Counter[str] = Counter()
        self._marks: defaultdict[tuple[str, str, int], list[int]] = defaultdict(list)
        self._reply = Reply(None)

    def at(self, row: int) -> "RecordedBridge":
        self._row = row
        self._turns.clear()
        return self

    def __call__(self, question: Question) -> Reply:
        if self._rerun.options.agents == "fallback":
            raise NoReply(no_agent(question.agent))
        if not question.attempt:
            self._reply = Reply(self._answer(question, agent_owners(self._step.program)[id(question.agent)]))
        return self._reply

    def report(self, outcome: Outcome) -> None:
        for (mark, owner_id, _), places in self._marks.items():
            rows = np.zeros(outcome.size, np.bool_)
            rows[places] = True
            if mark in ("asked", "open"):
                getattr(outcome, mark).append((rows, owner_id))
            else:
                setattr(outcome, mark, getattr(outcome, mark) | rows)

    def _answer(self, question: Question, owner: el.Owner) -> Any:
        rerun, turn = self._rerun, self._turns[owner.id]
        self._turns[owner.id] += 1

        def mark(name: str) -> None:
            self._marks[name, owner.id, turn].append(self._row)

        mark("asked")
        # An agent inside a context shares its node, whose output is therefore not its answer.
        nodes = (
            rerun.cases.agent_nodes(self._row, rerun.route.recorded_id(owner)) if owner.logic is question.agent else []
        )
        nodes = [node for node in nodes if not (node["error"] or "").endswith(CANCELLED)]
        fits = [self._fits(question, owner, node) for node in nodes]
        preferred = sorted(range(len(nodes)), key=lambda n: (fits[n] is not True, n < turn))
        node = nodes[preferred[0]] if nodes else None
        if node and (error := node["agent_error"] or node["error"]):
            raise NoReply(error)
        if node and fits[preferred[0]] is not True:
            mark("stale" if fits[preferred[0]] is False else "unchecked")
        if node is None or fits[preferred[0]] is False:
            if callable(rerun.options.agents):
                return consult(
                    rerun, self._row, owner, question.prompt, question.bindings, node["output"] if node else None
                )
            if node is None:
                raise Unanswered(f"no answer of {owner.title} was recorded")
            mark("open")
            if owner.id in rerun.options.forced:
                return rerun.options.forced[owner.id]
        if (answer := decoded(node["output"], as_written=True)) is UNREADABLE:
            raise Unanswered(f"the answer of {owner.title} is too large, or too deeply nested")
        return answer

    def _fits(self, question: Question, owner: el.Owner, node: dict[str, Any]) -> bool | None:
        """Whether the node records this very question."""
        route, agent = self._rerun.route, question.agent
        fits: bool | None
        if route.own:
            own = getattr(route.own_element(owner), "logic", None)
            fits = isinstance(own, el.AgentDecision) and own.prompt_template == agent.prompt_template
        else:
            fits = same_prompt(self._step.program, agent, node["inputs"], node["agent_prompt"])
        if fits is False or not agent.bindings:
            return fits
        recorded = json.loads(node["inputs"] or "null", parse_int=float) or dict.fromkeys(question.bindings, HIDDEN)
        now = written(question.bindings)
        if recorded.keys() != now.keys() or not all(v == HIDDEN or same_value(v, now[k]) for k, v in recorded.items()):
            return False
        if HIDDEN not in recorded.values():
            return fits
        decision = self._step.decision
        whole = route.steps.by_id[decision.id]
        return bool(self._rerun.unchanged(whole, route.own_step(decision))[1][self._row]) if route.own else None
