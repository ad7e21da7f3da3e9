"""The one way to replay many variants of a model over the same cases.

Each batch of cases is read once. A decision is computed once for all the variants in which its logic and the values
that it reads are the same, so variants that are alike should be replayed one after another.
"""

from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import Executor
from functools import partial
from typing import TypeVar

import numpy as np

from verdict_analytics.engine.columnar.arrays import Mask
from verdict_analytics.replay.run import job as jobs
from verdict_analytics.replay.run.batch import CaseBatch, Variant
from verdict_analytics.replay.run.job import Job, Task
from verdict_analytics.replay.run.judge import CHANGED, FAILED, STATUSES, UNCHANGED, UNREPLAYABLE, Judgement
from verdict_analytics.replay.scratch import Scratch, with_inputs_on_disk
from verdict_analytics.store.session import Session

__all__ = [
    "CHANGED",
    "FAILED",
    "STATUSES",
    "UNCHANGED",
    "UNREPLAYABLE",
    "CaseBatch",
    "Job",
    "Judgement",
    "Variant",
    "for_each_batch",
    "joined_rows",
]

Result = TypeVar("Result")


def for_each_batch(
    work: Callable[[Job, CaseBatch], Result],
    session: Session,
    job: Job,
    executor: Executor | None = None,
    label: str = "Replay",
) -> Iterator[Result]:
    """What `work` gives for each batch of the session's traces, in an order that no executor affects.

    `work` calls `job.judge(batch, variant)` for each variant that it needs. It runs on several threads, or on the
    executor's workers, so it and its result must pickle. The result must not refer to the batch or to a judgement,
    whose columns are read lazily.
    """
    scratch = Scratch() if executor is not None and job.supplement else None
    tasks = jobs.plan_tasks(session)
    for results in jobs.run(partial(_each_batch, work), with_inputs_on_disk(job, scratch), tasks, executor, label):
        yield from results


def joined_rows(
    choose: Callable[[Job, CaseBatch], Mask], session: Session, job: Job, label: str
) -> tuple[list[CaseBatch], int] | None:
    """The chosen rows in as few batches as can hold them, and how many rows were not chosen.

    On few rows, a variant takes about the same time for each batch whatever its size. The joined batches hold on to
    all the others, so this gives None unless the job keeps those in memory anyway.
    """
    if job.kept is None or len(jobs.plan_tasks(session)) > jobs.KEPT_TASKS:
        return None
    by_kind: dict[Hashable, list[tuple[CaseBatch, Mask]]] = {}
    others = 0
    for batch, rows in for_each_batch(lambda job, batch: (batch, choose(job, batch)), session, job, None, label):
        others += int(np.count_nonzero(~rows))
        if rows.any():
            by_kind.setdefault(batch.kind, []).append((batch, rows))
    return [CaseBatch.of(origins) for origins in by_kind.values()], others


def _each_batch(work: Callable[[Job, CaseBatch], Result], job: Job, task: Task) -> list[Result]:
    return [work(job, batch) for batch in job.batches(task)]
