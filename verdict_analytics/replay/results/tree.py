"""One replayed trace, in Verdict's wire format."""

import json
from contextlib import suppress
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from verdict_analytics.engine.failures import Failure
from verdict_analytics.engine.recording import Recording
from verdict_analytics.errors import VerdictAnalyticsError
from verdict_analytics.model import elements as el
from verdict_analytics.replay.decide.by_interpreter import scopes
from verdict_analytics.replay.decide.compute import input_gaps
from verdict_analytics.replay.decide.nested_agents import AgentQuestion, RecordedBridge, Unanswered
from verdict_analytics.replay.decide.step_inputs import exact_values
from verdict_analytics.replay.inputs.steps import Step
from verdict_analytics.replay.kept.state import State
from verdict_analytics.replay.run.batch import CaseBatch
from verdict_analytics.replay.run.job import Job, Task, plan_tasks
from verdict_analytics.replay.run.rerun import Rerun
from verdict_analytics.store.lookup import narrowed
from verdict_analytics.store.session import Session
from verdict_analytics.store.trees import read_trees

Object = dict[str, Any]


class OneTrace:
    """A trace of a replay. What is read of it is kept, for the results that are edited from that one."""

    def __init__(self, job: Job, trace_id: str, wire: Object | None = None) -> None:
        """A caller that has the recording already gives it as `wire`."""
        self._source, self._given_id, self._wire = narrowed(job.source, trace_ids=trace_id), trace_id, wire
        self._tasks: list[Task] = []
        self._batch: CaseBatch | None = None

    def replayed(self, state: State, *, baseline: bool) -> Object:
        job = replace(state.job, source=self._source, kept=None)
        with Session.open(job.source) as session:
            batch = self._read(session, job)
            trace_id = batch.trace_ids[0]
            self._wire = self._wire or read_trees(session)[trace_id]
            if baseline and job.baseline is None:
                return self._wire
            if callable(job.options.agents) and not baseline:
                given = state.scan("decisions", pl.col("trace_id") == trace_id).select("decision_id", "after").collect()
                job = replace(job, options=replace(job.options, agents=_Repeat(dict(given.rows()), job.options.agents)))
                self._batch = None  # it is about to hold answers that belong to this result alone
            run = batch.run((job.baseline_variant if baseline else None) or job.variant)
            if run is None or run.unknown[0]:
                detail = run.gaps[0].detail if run else "its entry is gone"
                raise VerdictAnalyticsError(
                    f"Trace {trace_id} is unreplayable: {detail}. `archive.trace` shows its recording."
                )
            return _tree(run, self._wire)

    def _read(self, session: Session, job: Job) -> CaseBatch:
        """It is read again if its part was rewritten, as `compact` and `forget` do."""
        if (tasks := plan_tasks(session)) != self._tasks or self._batch is None:
            self._tasks, self._batch = tasks, next((batch for task in tasks for batch in job.batches(task)), None)
        if self._batch is None:
            raise VerdictAnalyticsError(f"Trace {self._given_id} is not in this replay. Take an id from its `traces`.")
        return self._batch


class _Repeat:
    """Gives the answers that the user's function gave in the replay, so that looking at a trace costs no call."""

    def __init__(self, answers: dict[str, str | None], otherwise: Any) -> None:
        self._answers, self._otherwise = answers, otherwise

    def __call__(self, question: AgentQuestion) -> Any:
        text = self._answers.get(question.decision_id)
        return json.loads(text) if text else self._otherwise(question)


def _tree(run: Rerun, wire: Object) -> Object:
    steps = run.route.steps
    root = Recording(steps.plan.entry, steps.plan.entry, "evaluation", run.cases.clock[0]).data
    nodes = {node["decision_id"]: node for node in wire["root"].get("children", ())}
    for step in steps.by_id.values():
        outcome = run.outcomes[step.decision.id]
        if outcome.done[0] or outcome.failed[0] or outcome.supplied[0]:
            root.setdefault("children", []).append(_node(run, step, nodes.get(run.route.recorded_id(step.decision))))
    root["output"] = json.loads(run.outputs[0] or "null")
    root |= {"error": run.errors[0]} if run.failed[0] else {}
    model = steps.program.model
    known = {"model_id": model.id, "model_hash": model.hash, "entry": steps.plan.entry, "root": root}
    return known | {"started_at": wire["started_at"], "duration_ns": 0}


def _node(run: Rerun, step: Step, recorded: Object | None) -> Object:
    decision, outcome, one = step.decision, run.outcomes[step.decision.id], np.ones(1, np.bool_)
    node = Recording(decision.id, decision.name, decision.kind, run.cases.clock[0])
    path = next((path for rows, path, _ in outcome.paths if rows[0]), None)
    if path in ("reused", "agent") and recorded and (path == "reused" or input_gaps(run.context, step, one)):
        node.data |= {key: copy(recorded[key]) for key in ("inputs", "children", "annotations") if key in recorded}
        if (old := run.route.recorded_step(decision)) and (
            rules := node.data.get("annotations", {}).get("matched_rules")
        ):
            node.annotate("matched_rules", [run.route.new_rule_id(old, rule) for rule in rules])
    elif path != "supplied" and not input_gaps(run.context, step, one):
        _require(run, step, node)
        evaluation = run.context.evaluation(step.program)
        for _, scope in scopes(run.context, step, exact_values(run.context, step, one), np.zeros(1, np.int64)):
            evaluation.bridge = RecordedBridge(run.context, step)
            with suppress(Failure, Unanswered):
                evaluation.decide(decision, scope or {}, node)
    node.data = {key: value for key, value in node.data.items() if key not in ("output", "error")}
    node.data |= {"output": json.loads(text)} if (text := outcome.written[0]) and text != "null" else {}
    node.data |= {"error": outcome.errors[0]} if outcome.failed[0] else {}
    if outcome.stale[0] or path in ("reused", "supplied"):
        node.annotate("replay", "stale" if outcome.stale[0] else path)
    return _untimed(node.data)


def _require(run: Rerun, step: Step, node: Recording) -> None:
    inputs: Object = {}
    for name in step.program.requirements(step.decision):
        if isinstance(source := step.visible.get(name), el.InputData):
            value = run.context.input(source)
            inputs |= {} if value.unrecorded[0] else {name: json.loads(value.written[0] or "null")}
        elif source and (text := run.outcomes[source.id].written[0]):
            inputs[name] = json.loads(text)
    node.data |= {"inputs": inputs} if inputs else {}


def _untimed(node: Object) -> Object:
    """How long a replay took says nothing about Verdict."""
    return (
        node | {"duration_ns": 0} | ({"children": list(map(_untimed, node["children"]))} if "children" in node else {})
    )
