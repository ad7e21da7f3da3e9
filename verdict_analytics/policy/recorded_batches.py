"""Batches of traces, each with the version that recorded it, for questions that need no candidate model."""

from collections.abc import Iterator, Mapping

from verdict_analytics.engine.program import Program
from verdict_analytics.records.case_table.reader import read_cases
from verdict_analytics.replay.decide.context import Options
from verdict_analytics.replay.inputs.recorded import Cases
from verdict_analytics.replay.inputs.route import by_plan
from verdict_analytics.replay.run.batch import CaseBatch
from verdict_analytics.replay.run.job import Task
from verdict_analytics.store.session import Session

ProgramsByHash = Mapping[str | None, Program]


def recorded_batches(session: Session, task: Task, model_id: str, versions: ProgramsByHash) -> Iterator[CaseBatch]:
    """One model's traces. A batch has no plan where its version is not among `versions`."""
    for rows in read_cases(session.source.root, task.parts, task.selection):
        if rows.model_id == model_id:
            program = versions.get(rows.model_hash)
            for cases, plan in by_plan(Cases(rows), program) if program else [(Cases(rows), None)]:
                yield CaseBatch(cases, plan, program, {}, Options())
