"""The "before" of a comparison, which is the recording or the baseline's replay, in the candidate's terms."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from verdict_analytics.engine.columnar.documents import Mask, mask, repeated, where
from verdict_analytics.engine.columnar.vectors import NULL, Coded, choose
from verdict_analytics.model.logic import result_key
from verdict_analytics.replay.compare import same_texts
from verdict_analytics.replay.inputs.steps import Step, Steps
from verdict_analytics.replay.inputs.versions import Versions, versions
from verdict_analytics.replay.outcomes import Outcome
from verdict_analytics.replay.run.rerun import Rerun, outputs_text


@dataclass(frozen=True)
class Result:
    """One decision's, on one side."""

    texts: pl.Series
    errors: pl.Series
    rules: Coded
    step: Step | None  # None where the model is unknown
    is_output: bool


@dataclass(frozen=True)
class BeforeSide:
    outputs: pl.Series
    errors: pl.Series
    failed: Mask
    results: dict[str, Result]  # by the candidate's ids; a decision that the candidate lacks keeps its own
    steps: Steps | None = None
    versions: Versions | None = None  # from this side to the candidate


def _rules(outcome: Outcome) -> Coded:
    covered = np.zeros(outcome.size, np.bool_)
    for rows, _ in outcome.rules:
        covered |= rows
    rules = choose([*outcome.rules, (~covered, NULL)])
    assert isinstance(rules, Coded)
    return rules


def _renamed(each: str, pairing: Versions | None, candidate: Steps) -> str:
    if pairing and each in pairing.new_of:
        return pairing.new_of[each].id
    return f"{each} (removed)" if each in candidate.program.graph.by_id else each


def replayed_side(run: Rerun, candidate: Steps) -> BeforeSide:
    steps = run.route.steps
    pairing = None if steps is candidate else versions(steps.program, candidate.program)
    returned = {decision.id for decision in steps.plan.returns}
    results = {}
    for decision in steps.plan.decisions:
        name = _renamed(decision.id, pairing, candidate) if pairing else decision.id
        if outcome := run.outcomes.get(decision.id):
            step = steps.by_id[decision.id]
            results[name] = Result(outcome.texts, outcome.errors, _rules(outcome), step, decision.id in returned)
        elif decision.id in returned:
            texts = where(run.answered, run.returned[result_key(decision)])
            results[name] = Result(texts, repeated(None, len(texts)), NULL, None, True)
    return BeforeSide(run.outputs(), run.errors, run.failed, results, steps, pairing)


def recorded_side(run: Rerun) -> BeforeSide:
    route, cases = run.route, run.cases
    if route.own:
        names = {d.id: _renamed(d.id, route.versions, route.steps) for d in route.own.plan.decisions}
        keys = {result_key(d): d.id for d in route.own.plan.returns}
    else:
        paired = {route.recorded_id(d): d for d in route.steps.program.decisions}
        names = {
            each: paired[each].id if each in paired else _renamed(each, None, route.steps)
            for each in cases.decision_ids
        }
        names |= {own: d.id for d in route.steps.plan.returns if (own := route.recorded_id(d))}
        keys = {result_key(d): own for d in route.steps.plan.returns if (own := route.recorded_id(d))}
    outputs = where(~cases.failed, cases.traces["output"].fill_null("{}"))
    texts = {each: cases[each].texts for each in names}
    # The root has the last word on what the caller got, and the only word on an output that the caller supplied.
    if not outputs_text({key: texts[each] for key, each in keys.items()}, cases.size).eq_missing(outputs).all():
        cases.outputs.expect((key,) for key in keys)
        for key, each in keys.items():
            at_root = cases.outputs.member((key,))
            texts[each] = where(mask(at_root.is_not_null()), at_root, texts[each])
    results = {}
    for each, name in names.items():
        outcome, recorded = run.outcomes.get(name), cases[each]
        shown = (
            where(outcome.supplied, outcome.texts, texts[each]) if outcome and outcome.supplied.any() else texts[each]
        )
        step = route.own.by_id.get(each) if route.own else None
        results[name] = Result(shown, recorded.errors, recorded.rules, step, each in keys.values())
    return BeforeSide(outputs, cases.traces["error"], cases.failed, results, route.own, route.versions)


def same_result(before: BeforeSide, after: BeforeSide) -> Mask:
    """The same outputs, or a failure of the same kind in the same decision."""
    same = same_texts(before.outputs, after.outputs)
    if (both := before.failed & after.failed).any():
        placed = np.zeros(len(same), np.bool_)
        for name, result in before.results.items():
            placed |= mask(result.errors.is_not_null())
            if name in after.results:
                same |= both & _same_kind(result.errors, after.results[name].errors)
        same |= both & ~placed & _same_kind(before.errors, after.errors)
    return same


def _same_kind(before: pl.Series, after: pl.Series) -> Mask:
    first, second = (errors.str.extract(r"(VERDICT_[A-Z]+_[0-9]+)") for errors in (before, after))
    return mask(before.is_not_null() & after.is_not_null() & first.eq_missing(second))
