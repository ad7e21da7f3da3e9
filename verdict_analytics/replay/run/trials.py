"""Try every answer to a stale question, to find the traces whose result hangs on it."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, product
from typing import Any

from verdict_analytics.engine.answers import base_type
from verdict_analytics.engine.columnar.arrays import Mask
from verdict_analytics.model import elements as el
from verdict_analytics.replay.compare import same_values
from verdict_analytics.replay.decide.outcomes import Outcome
from verdict_analytics.replay.run.rerun import Rerun

MAX_TRIALS = 512  # combinations of answers tried for a batch; past that a trace counts as depending on its agent


def depends_on_agent(rerun: Rerun, rows: Mask) -> Mask:
    """Of these rows, those where another answer to a stale question could change the entry's result."""
    return _varies(rerun, rerun, rows, iter(range(MAX_TRIALS)))


def _varies(first: Rerun, run: Rerun, rows: Mask, trials: Iterator[int]) -> Mask:
    found = run.cases.no_rows()
    for owner_id, (asked, again) in _stale_questions(run).items():
        if owner_id in run.context.options.forced or not (asked := asked & rows).any():
            continue
        rows = rows & ~asked  # a row's later questions are tried inside each answer to its first
        answers = list(islice(_answers(run, owner_id), MAX_TRIALS + 1))
        found |= asked & again if answers else asked
        for answer in answers:
            if not (left := asked & ~found).any():
                break
            if next(trials, None) is None:
                return found | left | (rows & run.flagged("stale"))
            options = replace(run.context.options, forced=run.context.options.forced | {owner_id: answer})
            trial = run.fork(left, options, _unaffected(run, owner_id))
            same = left & first.answered & trial.answered
            for key, written in first.returned.items():
                same &= same_values(written, trial.returned[key])
            same |= first.failed & trial.failed
            found |= (left & ~same) | _varies(first, trial, left & same, trials)
    return found


def _stale_questions(run: Rerun) -> dict[str, tuple[Mask, Mask]]:
    """By agent: the rows with a stale question, and those with several, which one trial cannot cover."""
    found: dict[str, tuple[Mask, Mask]] = {}
    for outcome in run.outcomes.values():
        for rows, owner_id in outcome.stale_calls:
            asked, again = found.get(owner_id, (run.cases.no_rows(), run.cases.no_rows()))
            found[owner_id] = asked | rows, again | (asked & rows)
    return found


def _answers(run: Rerun, owner_id: str) -> Iterator[Any]:
    agent = getattr(run.route.steps.program.graph.by_id[owner_id], "logic", None)
    return _possible(agent.output_type) if isinstance(agent, el.AgentDecision) else iter(())


def _possible(answer: el.AnswerType) -> Iterator[Any]:
    """Every value of a closed type, and none of an open one."""
    if answer.collection:
        return
    if answer.components:
        for values in product(*(islice(_possible(inner), MAX_TRIALS + 1) for _, inner in answer.components)):
            yield {name: value for (name, _), value in zip(answer.components, values, strict=True)}
    else:
        yield from answer.enumeration or ((False, True) if base_type(answer) == "boolean" else ())


def _unaffected(run: Rerun, owner_id: str) -> dict[str, Outcome]:
    """Outcomes that no answer of this agent can alter, and that no failure has cut short."""
    kept: dict[str, Outcome] = {}
    cut_short = (run.failed | run.unknown).any()
    for layer in run.route.steps.layers:
        before = len(kept)
        for step in layer:
            sources = (source.id for source in step.reads.values() if isinstance(source, el.Decision))
            if owner_id not in step.owners and all(source in kept for source in sources):
                kept[step.decision.id] = run.outcomes[step.decision.id]
        if cut_short and len(kept) - before < len(layer):
            break
    return kept
