"""The two sides of a comparison, in the candidate's terms. "Before" is the recording, or else the baseline's replay."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from verdict_analytics.engine.columnar.arrays import Mask, no_rows
from verdict_analytics.engine.columnar.categories import Categories
from verdict_analytics.engine.columnar.documents import Documents
from verdict_analytics.model.logic import result_key
from verdict_analytics.replay.compare import same_values
from verdict_analytics.replay.inputs.recorded import Rules
from verdict_analytics.replay.inputs.steps import Step, Steps
from verdict_analytics.replay.inputs.versions import Versions, versions
from verdict_analytics.replay.run.rerun import Rerun

_ERROR_CODE = re.compile(r"VERDICT_[A-Z]+_[0-9]+")


@dataclass(frozen=True)
class DecisionResults:
    """One decision's results on one side, a row per trace."""

    written: Documents
    errors: Categories[str]
    find_rules: Callable[[], Categories[Rules]]
    step: Step | None  # None where the model is unknown
    is_output: bool

    @property
    def rules(self) -> Categories[Rules]:
        return self.find_rules()


@dataclass(frozen=True)
class EntryResults:
    """What the callers got on one side, and the results of the decisions behind it."""

    outputs: Documents
    errors: Categories[str]
    failed: Mask
    decisions: dict[str, DecisionResults]  # by the candidate's ids; a decision that the candidate lacks keeps its own
    steps: Steps | None = None
    versions: Versions | None = None  # from this side to the candidate


def _candidate_id(decision_id: str, pairing: Versions | None, candidate: Steps) -> str:
    if pairing and decision_id in pairing.new_of:
        return pairing.new_of[decision_id].id
    return f"{decision_id} (removed)" if decision_id in candidate.program.graph.by_id else decision_id


def replayed_side(run: Rerun, candidate: Steps) -> EntryResults:
    steps, decisions = run.route.steps, {}
    pairing = None if steps is candidate else versions(steps.program, candidate.program)
    returned = {decision.id for decision in steps.plan.returns}
    for decision in steps.plan.decisions:
        name = _candidate_id(decision.id, pairing, candidate) if pairing else decision.id
        if outcome := run.outcomes.get(decision.id):
            rules, step = partial(getattr, outcome, "rules"), steps.by_id[decision.id]
            decisions[name] = DecisionResults(outcome.written, outcome.errors, rules, step, decision.id in returned)
        elif decision.id in returned:  # its name is taken, so the caller gets whatever has that name
            written, nothing = run.returned[result_key(decision)].only(run.answered), run.cases[None]
            decisions[name] = DecisionResults(written, nothing.errors, partial(getattr, nothing, "rules"), None, True)
    return EntryResults(run.outputs, run.errors, run.failed, decisions, steps, pairing)


def recorded_side(run: Rerun) -> EntryResults:
    route, cases, recorded_steps = run.route, run.cases, run.route.recorded_steps
    if recorded_steps:
        names = {d.id: _candidate_id(d.id, route.versions, route.steps) for d in recorded_steps.plan.decisions}
        returned = {result_key(d): d.id for d in recorded_steps.plan.returns}
    else:
        paired = {route.recorded_id(d): d.id for d in route.steps.program.decisions}
        names = {each: paired.get(each) or _candidate_id(each, None, route.steps) for each in cases.decision_ids}
        names |= {each: d.id for d in route.steps.plan.returns if (each := route.recorded_id(d))}
        returned = {result_key(d): each for d in route.steps.plan.returns if (each := route.recorded_id(d))}
    outputs, received = cases.received(returned)
    decisions = {}
    for recorded_id, name in names.items():
        outcome, recorded = run.outcomes.get(name), cases[recorded_id]
        written = received.get(recorded_id, recorded.written)
        decisions[name] = DecisionResults(
            written.overlaid(outcome.supplied, outcome.written) if outcome else written,
            recorded.errors,
            partial(getattr, recorded, "rules"),
            recorded_steps.by_id.get(recorded_id) if recorded_steps else None,
            recorded_id in received,
        )
    return EntryResults(outputs, cases.errors, cases.failed, decisions, recorded_steps, route.versions)


def same_result(before: EntryResults, after: EntryResults) -> Mask:
    """The rows with the same outputs, or with a failure of the same kind in the same decision."""
    same = same_values(before.outputs, after.outputs)
    if (both := before.failed & after.failed).any():
        in_a_decision = no_rows(len(same))
        for name, result in before.decisions.items():
            in_a_decision |= result.errors.present
            if name in after.decisions:
                same = same | (both & _same_error_code(result.errors, after.decisions[name].errors))
        same = same | (both & ~in_a_decision & _same_error_code(before.errors, after.errors))
    return same


def _same_error_code(before: Categories[str], after: Categories[str]) -> Mask:
    old, new = (errors.map(lambda error: (_ERROR_CODE.findall(error) or [""])[0]) for errors in (before, after))
    return old.combine(new, str.__eq__).where(bool)
