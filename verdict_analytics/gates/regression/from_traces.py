"""Which traces can become test cases, and the case that each becomes."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np
from msgspec.structs import replace

from verdict_analytics.engine.columnar.arrays import Integers, Mask
from verdict_analytics.engine.columnar.documents import Path
from verdict_analytics.gates.regression.case_file import AgentReply, Case
from verdict_analytics.gates.regression.fields import cut_down, input_paths
from verdict_analytics.gates.regression.running import Runner, error_code, key_of, question_hash
from verdict_analytics.gates.regression.trials import Trial
from verdict_analytics.model import elements as el
from verdict_analytics.model.walk import owners
from verdict_analytics.records.node_status import CANCELLED_SUFFIX
from verdict_analytics.replay.compare import same_values
from verdict_analytics.replay.inputs.gaps import NO_ANSWER, NOT_RECORDED, NOT_REPRODUCED, REDACTED, Gap
from verdict_analytics.replay.run.sides import recorded_side, replayed_side, same_result
from verdict_analytics.times import format_instant

_REASONS = {
    NOT_RECORDED: "an input was not recorded, as in summary mode",
    REDACTED: "an input was redacted",
    NO_ANSWER: "an agent's answer was not recorded",
    NOT_REPRODUCED: "the model, as evaluated here, does not give the recorded results",
}


def unusable(trial: Trial, paths: list[Path]) -> dict[str, Mask]:
    """The rows that cannot become cases, by reason. `paths` are the fields that a case has to hold."""
    run, cases = trial.run, trial.batch.cases
    gaps = list(run.gaps)
    for data in run.route.steps.plan.inputs:
        gaps += run.context.input(data).gaps([path[1:] for path in paths if path[0] == data.binding])
    differs = ~same_result(recorded_side(run), replayed_side(run, run.route.steps))
    for name, outcome in run.outcomes.items():
        differs |= cases[name].finished & ~same_values(cases[name].written, outcome.written)
    found: dict[str, Mask] = {}
    counted = cases.no_rows()
    for gap in (*gaps, Gap(differs, NOT_REPRODUCED, "")):
        if (rows := gap.rows & ~counted).any():
            reason = _REASONS.get(gap.reason, "their logic cannot be evaluated here")
            found[reason], counted = rows | found.get(reason, False), counted | rows
    return found


def cases_of(whole: Trial, rows: Integers, runner: Runner, keep: list[Path]) -> Iterator[Case | None]:
    """The case of each of these rows, which are in order. None where it does not pass on the model that recorded it."""
    chosen = whole.batch.cases.no_rows()
    chosen[rows] = True
    trial = Trial(whole.batch.take(chosen))
    program, plan = runner.program, trial.run.route.steps.plan
    read = runner.fields_read(plan)
    paths = sorted({*read.paths, *keep})
    members = None if read.members is None else read.members.union(*(path[1:] for path in keep))
    # More is kept only where the logic returns a whole object, or a prompt cannot be rendered without its values.
    cuts = [(paths, members), (paths, None), (sorted({*paths, *input_paths(program, plan)}), None)]
    for row in np.arange(len(rows)).tolist():
        full = _whole_case(trial, row)
        shorter = (_cut(full, plan.inputs, keep, *cut) for cut in cuts)
        yield next((case for case in shorter if runner.run(case).status == "pass"), None)


def _cut(
    case: Case, inputs: tuple[el.InputData, ...], keep: list[Path], paths: list[Path], members: frozenset[str] | None
) -> Case:
    names = {data.binding for data in inputs}
    supplied = {key: value for key, value in case.inputs.items() if key not in names}
    request = cut_down({key: value for key, value in case.inputs.items() if key in names}, paths, None)
    shorter = cut_down(request, paths, members, keep)
    lost_members = sorted(members) if members is not None and shorter != request else None
    return replace(case, inputs=shorter | supplied, fields=[".".join(path) for path in paths], members=lost_members)


def _whole_case(trial: Trial, row: int) -> Case:
    run, cases = trial.run, trial.batch.cases
    program, plan = run.route.steps.program, run.route.steps.plan
    texts = {data.binding: run.context.input(data).written[row] for data in plan.inputs}
    results: dict[str, Any] = {}
    errors: dict[str, str] = {}
    for name, step in run.route.steps.by_id.items():
        outcome, key = run.outcomes[name], key_of(program, step.decision)
        if outcome.supplied[row]:
            texts[step.decision.binding] = outcome.written[row]
        elif cases[name].finished[row]:
            results[key] = json.loads(cases[name].written[row] or "null")
        elif cases[name].failed[row]:
            errors[key] = error_code(cases[name].errors[row] or "")
    service = next((each.name for each in program.services if program.service_plan(each) is plan), None)
    is_named = service is None and plan is not program.plan()
    return Case(
        service=service,
        decisions=[key_of(program, decision) for decision in plan.returns] if is_named else [],
        at=format_instant(cases.clock[row], cases.column("utc_offset_s")[row] or 0),
        inputs={key: json.loads(text) for key, text in texts.items() if text is not None},
        agents=_agent_replies(trial, row),
        results=results,
        errors=errors,
        outputs=None if cases.failed[row] else json.loads(run.outputs[row] or "{}"),
    )


def _agent_replies(trial: Trial, row: int) -> dict[str, list[AgentReply]]:
    program, found = trial.run.route.steps.program, {}
    for owner in owners(program.model):
        if isinstance(agent := owner.logic, el.AgentDecision):
            replies = [_reply(node, question_hash(agent)) for node in trial.batch.cases.agent_nodes(row, owner.id)]
            if replies:
                found[key_of(program, owner)] = replies
    return found


def _reply(node: dict[str, Any], question: str) -> AgentReply:
    if error := node["agent_error"] or node["error"]:
        return AgentReply(error="cancelled" if error.endswith(CANCELLED_SUFFIX) else error_code(error))
    return AgentReply(answer=json.loads(node["output"] or "null"), question=question)
