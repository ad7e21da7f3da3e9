"""The rules, defaults and answers that each trace's result rests on."""

from collections import Counter

import numpy as np
import polars as pl

from verdict_analytics.engine.columnar.arrays import Mask
from verdict_analytics.errors import counted, warn
from verdict_analytics.model.elements import Model
from verdict_analytics.policy.explain.evidence import Evidence, holding
from verdict_analytics.policy.explain.findings import AGENT, SCHEMA, UNKNOWN, Reason, ReasonRows
from verdict_analytics.policy.explain.follow import Follower
from verdict_analytics.policy.named_results import named_field, no_traces
from verdict_analytics.policy.recorded_batches import ProgramsByHash, recorded_batches
from verdict_analytics.progress import Progress
from verdict_analytics.records.cases.session import CaseSession
from verdict_analytics.records.caveats import warn_of_gaps
from verdict_analytics.records.decision_names import DecisionField
from verdict_analytics.records.stored_models import program_of_document, programs
from verdict_analytics.replay.inputs.recorded import Cases
from verdict_analytics.replay.inputs.steps import steps_of
from verdict_analytics.replay.run.batch import CaseBatch
from verdict_analytics.replay.run.job import plan_tasks
from verdict_analytics.store.session import Session
from verdict_analytics.store.source import Source

_COLUMNS = ("trace_id", "depth", "decision_id", "rule_id", "conditions", "annotation", "values", "passed_over")
_MORE_COLUMNS = ("kind", "position", "outputs", "note")
_PASSED_OVER_IN_A_VIEW = 20  # of one table; it is more than a view shows, so that it can tell that there are more
_CAVEATS = {
    "no result": "Left out: {} with no result of {name}, because the evaluation failed or did not run it.",
    "no model": "The archive lacks the model that recorded {}, so they show only the ids of the rules that {name} "
    "matched, and nothing upstream. Ingest that model's file.",
    "incomplete": "The reasons of {} are incomplete. A row's `note` says what could not be followed.",
    "lacking values": "Some tested values of {} are unknown, as in summary mode or after redaction, and are not in "
    "`values`.",
}


def reasons(source: Source, decision: str, *, passed_over: bool = True) -> pl.DataFrame:
    with CaseSession.open(source) as session:
        model_id, field = named_field(session, decision)
        warn_of_gaps(session)
        versions = programs(session, (piece.section.model_hash for model in session.models for piece in model.pieces))
        frame, counts = _reasons(session, model_id, versions, field, None if passed_over else 0)
        if not session.models:
            warn(no_traces(source))
    for caveat, text in _CAVEATS.items():
        if counts[caveat]:
            warn(text.format(counted(counts[caveat], "trace"), name=field.decision_id))
    return frame


def reasons_of_outputs(source: Source, model_id: str, model: Model) -> pl.DataFrame:
    """For a view: the reasons for all that each trace of this version returned, with no warnings."""
    with Session.open(source) as session:
        return _reasons(session, model_id, {model.hash: program_of_document(model)}, None, _PASSED_OVER_IN_A_VIEW)[0]


def _reasons(
    session: Session, model_id: str, versions: ProgramsByHash, field: DecisionField | None, most_passed_over: int | None
) -> tuple[pl.DataFrame, Counter[str]]:
    frames, counts, tasks = list[pl.DataFrame](), Counter[str](), plan_tasks(session)
    progress = Progress("Reasons", len(tasks))
    try:
        for task in tasks:
            for batch in recorded_batches(session, task, model_id, versions):
                found = ReasonRows(batch.cases, sum(map(len, frames)))
                rows = _follow(batch, field, found, most_passed_over)
                counts["no result"] += int((~rows).sum())
                counts["incomplete" if batch.plan else "no model"] += int(found.incomplete.sum())
                counts["lacking values"] += int(found.lacking_values.sum())
                frames.append(found.frame())
            progress.advance()
    finally:
        progress.close()
    frame = pl.concat(frames) if frames else pl.DataFrame(schema=SCHEMA)
    if len(frames) > 1:
        frame = frame.sort("started_at", "trace_id", maintain_order=True)
    return frame.select(*_COLUMNS, *_MORE_COLUMNS), counts


def _follow(batch: CaseBatch, field: DecisionField | None, found: ReasonRows, most_passed_over: int | None) -> Mask:
    """Gives the rows that have a result to explain."""
    cases = batch.cases
    if batch.recorded_program is None or batch.plan is None:
        return _without_model(cases, field.decision_id, found) if field else cases.no_rows()
    steps = steps_of(batch.recorded_program, batch.plan)
    asked = [field] if field else [DecisionField(decision.id) for decision in batch.plan.returns]
    if not (fields := [each for each in asked if each.decision_id in steps.by_id]):
        return cases.no_rows()
    rows = ~cases.failed | cases[field.decision_id].finished if field else ~cases.failed
    Follower(steps, Evidence(batch), found, most_passed_over).follow(fields, rows)
    return rows


def _without_model(cases: Cases, decision_id: str, found: ReasonRows) -> Mask:
    recorded, depths = cases[decision_id], np.zeros(cases.size, np.int64)
    answered = recorded.finished & recorded.is_agent & ~recorded.agent_errors.present
    found.add(Reason(decision_id, AGENT), answered, depths, {"answer": recorded.written})
    rules, note = recorded.rules.only(recorded.finished), "the model is not in the archive"
    for rule_id in dict.fromkeys(rule_id for ids in rules.values for rule_id in ids or ()):
        reason = Reason(decision_id, UNKNOWN, rule_id, note=f"{note}, so this rule matched but may not have won")
        found.add(reason, holding(rules, rule_id), depths)
    found.add(Reason(decision_id, UNKNOWN, note=note), recorded.finished & ~found.explained, depths)
    return recorded.finished
