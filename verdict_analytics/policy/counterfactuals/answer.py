"""From a user's question about one trace to the frame of changes, and to what is said when there is none."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from verdict_analytics.engine.columnar.spelling import json_text
from verdict_analytics.engine.program import Program
from verdict_analytics.engine.recording import written
from verdict_analytics.errors import VerdictAnalyticsError, counted, unknown, warn
from verdict_analytics.feel import syntax
from verdict_analytics.model import elements as el
from verdict_analytics.policy.counterfactuals.search import GaveUp, Labels, Ladder, nearest, values_to_try
from verdict_analytics.policy.counterfactuals.trial import FieldTrial, Path, RecordedRequest, Unknowable, overlap
from verdict_analytics.policy.named_results import (
    never_given,
    recorded_field,
    recorded_results,
    spellings_of,
    texts_meant,
    whole_model,
)
from verdict_analytics.policy.recorded_batches import recorded_batches
from verdict_analytics.records.case_table.reader import CaseRows
from verdict_analytics.records.cases.columns import ModelCases
from verdict_analytics.records.cases.session import CaseSession
from verdict_analytics.records.decision_names import DecisionField
from verdict_analytics.records.stored_models import programs
from verdict_analytics.replay.compare import same_value
from verdict_analytics.replay.decide.context import RunContext
from verdict_analytics.replay.results.plain_values import plain
from verdict_analytics.replay.run.job import plan_tasks
from verdict_analytics.store.lookup import narrowed
from verdict_analytics.store.source import Source

_SCHEMA: dict[str, Any] = dict.fromkeys(("field", "value", "needed"), pl.String)
_SCHEMA |= {"agent_stale": pl.Boolean, "direction": pl.String, "searched": pl.String}
_MANY_NUMBERS = 100  # a decision that has given more is a quantity, which may well give a number that it has not yet


@dataclass
class _Searched:
    rows: list[tuple[Any, ...]] = field(default_factory=list)
    ranges: list[str] = field(default_factory=list)
    without_effect: list[str] = field(default_factory=list)
    asked_of_agent: list[str] = field(default_factory=list)
    skipped: dict[str, list[str]] = field(default_factory=dict)  # the fields, by the cause
    stopped_early: bool = False


def counterfactuals(
    source: Source, trace_id: str, decision: str, wanted: object, vary: str | Iterable[str] | None
) -> pl.DataFrame:
    with CaseSession.open(narrowed(Source(source.root), trace_ids=trace_id)) as session:
        if not session.models:
            raise VerdictAnalyticsError(f"The trace {trace_id} is no longer in the archive.")
        model_id = session.models[0].model_id
        with CaseSession.of_manifest(whole_model(source, model_id), session.manifest) as whole:
            model, target = recorded_field(whole, decision)
            context = _recorded_run(session, model_id, target)
            results, refusal = _wanted(model, context, target, wanted)
            request = RecordedRequest(context, target, results)
            fields, searched = _fields(model, request, vary), _Searched()
            result = context.cases[target.decision_id].written.at(target.path).or_null()[0]
            if any(same_value(json.loads(result or "null"), each) for each in request.wanted):
                warn(f"{target.name} is already {result} in this trace, so no change is needed.")
            else:
                for name, path in fields.items():
                    _search(request, model, name, path, searched)
                if refusal and not searched.rows:
                    raise refusal
                _report(searched, target, request.wanted)
    frame = pl.DataFrame(searched.rows, _SCHEMA, orient="row")
    return frame.with_columns(plain(frame["value"], frame["needed"]))


def _recorded_run(session: CaseSession, model_id: str, target: DecisionField) -> RunContext:
    versions = programs(session, [session.models[0].pieces[0].section.model_hash])
    [batch] = [batch for task in plan_tasks(session) for batch in recorded_batches(session, task, model_id, versions)]
    if (run := batch.run_as_recorded()) is None:
        raise VerdictAnalyticsError(
            "The archive lacks the model that recorded this trace, so no change can be tried. Ingest that model's file."
        )
    if batch.cases.failed[0] or not batch.cases[target.decision_id].finished[0]:
        cause = "failed" if batch.cases.failed[0] else f"did not run {target.decision_id}"
        raise VerdictAnalyticsError(f"This evaluation {cause}, so it has no result to change. Choose another trace.")
    if batch.cases.modes[0] == "summary":
        raise VerdictAnalyticsError("This trace is in summary mode, so its inputs are unknown. Choose a full trace.")
    return run.context


def _wanted(
    model: ModelCases, context: RunContext, target: DecisionField, wanted: object
) -> tuple[list[Any], VerdictAnalyticsError | None]:
    """The results that count, as a trace writes them.

    A result that the decision has never given and does not spell out is likely a mistake. It comes with the error to
    raise unless the search reaches it after all.
    """
    given, steps = recorded_results(model, target).drop_nulls().unique(), context.route.steps
    if given.cast(pl.Float64, strict=False).count() > _MANY_NUMBERS and not isinstance(wanted, set | frozenset):
        numbers = [each for each in spellings_of(wanted) if type(each) in (int, float)]
        if numbers:
            return numbers, None
    known = {*given, *_constants(steps.program, steps.by_id[target.decision_id].decision.logic, target.path)}
    if texts := texts_meant(wanted, known):
        return [json.loads(text) for text in sorted(texts)], None
    if isinstance(wanted, set | frozenset):
        raise never_given(target, wanted, known)
    return spellings_of(wanted), never_given(target, wanted, known)


def _constants(program: Program, logic: el.Expression | None, path: Path) -> Iterator[str]:
    """The results that the logic spells out for a field, as JSON, whether or not any trace has reached them."""
    texts: list[str] = []
    if isinstance(logic, el.Invocation) and (bkm := program.graph.find(logic.called, el.Bkm)):
        logic = bkm.logic
    if isinstance(logic, el.Context) and logic.entries:
        last = logic.entries[-1]
        for entry in [each for each in logic.entries if (each.name,) == path[:1]] if last.name else [last]:
            yield from _constants(program, entry.value, path[1:] if entry.name else path)
    elif isinstance(logic, el.DecisionTable):
        for index, column in enumerate(logic.outputs):
            if path == ((column.key,) if len(logic.outputs) > 1 else ()):
                texts += [column.default, *(rule.then[index] for rule in logic.rules)]
    elif isinstance(logic, el.LiteralExpression) and not path:
        texts = [logic.text]
    trees = list(map(program.parsed.expression, texts))
    for tree in trees:  # grows as it is read
        if isinstance(tree, syntax.If):
            trees += [tree.then, tree.otherwise]
        elif isinstance(tree, syntax.Literal):
            listed = isinstance(logic, el.DecisionTable) and logic.hit_policy in ("C", "R", "O")
            yield json_text([written(tree.value)] if listed else written(tree.value))


def _fields(model: ModelCases, request: RecordedRequest, vary: str | Iterable[str] | None) -> Mapping[str, Path]:
    """The fields to vary, by name: those that the archive has seen, and those that the logic reads in vain."""
    inputs, read = {data.binding for data in request.steps.plan.inputs}, request.paths_read()
    seen = [leaf.path for column in model.names if column.path[0] in inputs for leaf in column.leaves()]
    unseen = [path for path in read if not any(overlap(path, each) for each in seen)]
    known = {".".join(path): path for path in sorted({*seen, *unseen})}
    if vary is None:
        return {name: path for name, path in known.items() if any(overlap(path, each) for each in read)}
    chosen: dict[str, Path] = {}
    for text in [vary] if isinstance(vary, str) else vary:
        if not (named := {name: path for name, path in known.items() if f"{name}.".startswith(f"{text}.")}):
            raise unknown("input field", text, known)
        chosen |= named
    if not chosen:
        raise VerdictAnalyticsError("`vary` names no field. Name at least one, or leave it out to try them all.")
    return chosen


def _search(request: RecordedRequest, model: ModelCases, name: str, path: Path, searched: _Searched) -> None:
    given = request.context.input(next(data for data in request.steps.plan.inputs if data.binding == path[0]))
    value = json.loads(given.written.at(path[1:])[0] or "null")
    try:
        trial = FieldTrial(request, path, value)
        if trial.questions:
            searched.asked_of_agent.append(name)
        if not trial.reaches_result:
            searched.without_effect += [] if trial.questions else [name]
            return
        if gaps := given.gaps([path[1:]]):
            raise Unknowable(gaps[0].detail)
        seen = CaseRows(model.pieces).input(path)
        if (values := values_to_try(seen, value)) is None:
            raise Unknowable("the archive has no number, date, text or boolean there")
    except Unknowable as lack:
        searched.skipped.setdefault(str(lack), []).append(name)
        return
    if isinstance(values, Labels):
        found, scope = _among_labels(trial, values, value)
    else:
        found, scope = _along_ladder(trial, values, name, searched)
    searched.ranges.append(f"{name} {scope}")
    searched.rows += [
        (name, json_text(value), json_text(needed), trial.makes_answer_stale(needed), direction, scope)
        for direction, needed in found
    ]


def _among_labels(trial: FieldTrial, labels: Labels, value: Any) -> tuple[list[tuple[str, Any]], str]:
    found = [("other", each) for each in labels.values if each != value and trial.attempt(each).is_wanted]
    if labels.total > len(labels.values):
        return found, f"among the {len(labels.values):,} commonest of {labels.total:,} values"
    return found, f"among {counted(labels.total, 'value')}"


def _along_ladder(
    trial: FieldTrial, ladder: Ladder, name: str, searched: _Searched
) -> tuple[list[tuple[str, Any]], str]:
    found, ends = [], [ladder.low, ladder.high]
    for direction, numbers in ladder.directions():
        try:
            number = nearest(numbers, lambda each: trial.attempt(ladder.value_at(each)), trial.rules_per_attempt)
            if number is not None:
                found.append((direction, ladder.value_at(number)))
        except GaveUp as stop:
            ends[numbers.step > 0], searched.stopped_early = stop.reached, True
            said = f"{name} crosses so many thresholds that the search stopped at {ladder.value_at(stop.reached)}."
            if stop.further is not None:
                said += f" {ladder.value_at(stop.further)} works, but a nearer value may too."
            warn(said)
    low, high = map(ladder.value_at, ends)
    return found, f"from {low} to {high}"


def _report(searched: _Searched, target: DecisionField, wanted: list[Any]) -> None:
    skipped = "; ".join(f"{', '.join(names)}, because {cause}" for cause, names in searched.skipped.items())
    if skipped and not searched.ranges:
        raise VerdictAnalyticsError(f"No field of this trace can be searched: {skipped}.")
    if skipped:
        warn(f"Not searched: {skipped}.")
    if searched.rows:
        if stale := sum(row[3] for row in searched.rows):
            warn(
                f"In {stale:,} of {counted(len(searched.rows), 'change')}, an agent would have been asked another "
                "question. Its recorded answer is kept, and it might have answered otherwise: see `agent_stale`."
            )
        return
    verdict = "No change of one field gives that result"
    if skipped or searched.stopped_early:
        verdict = "The search was incomplete. Of those tried, no change of one field gives that result"
    said = [f"{verdict} ({target.name} is {' or '.join(map(json_text, wanted))})."]
    if searched.ranges:
        said.append(f"Searched, within what the archive has seen: {'; '.join(searched.ranges)}.")
    if searched.without_effect:
        said.append(f"In this trace the result does not depend on {', '.join(searched.without_effect)}.")
    if searched.asked_of_agent:
        names = " or ".join(searched.asked_of_agent)
        said.append(f"An agent's recorded answer was kept. It might answer otherwise given another {names}.")
    warn(" ".join(said))
