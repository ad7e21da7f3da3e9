"""What a replay is asked to do, and the tasks, one per few parts, that do it."""

import math
import multiprocessing
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from threading import Lock
from typing import Any, TypeVar

import duckdb
import polars as pl
import pyarrow as pa

from verdict_analytics.engine.program import Program
from verdict_analytics.records.case_table.reader import case_families, read_cases
from verdict_analytics.replay.decide.context import Options
from verdict_analytics.replay.inputs.recorded import Cases
from verdict_analytics.replay.inputs.route import by_plan
from verdict_analytics.replay.inputs.supplied import Supplement
from verdict_analytics.replay.run.batch import CaseBatch, Variant
from verdict_analytics.replay.run.judge import Judgement
from verdict_analytics.replay.run.overrides import Overrides
from verdict_analytics.store.locations import Location
from verdict_analytics.store.manifest import Part
from verdict_analytics.store.parts import require_sound
from verdict_analytics.store.session import Session
from verdict_analytics.store.source import Selection, Source
from verdict_analytics.tasks import run_tasks

Result = TypeVar("Result")
Families = tuple[tuple[Part, ...], ...]

# A task is large enough to pay for each step's overhead. The bytes are those of its stored nodes.
TASK_TRACES, TASK_NODES, TASK_BYTES = 260_000, 2_400_000, 128 * 2**20
KEPT_TASKS = 5  # so many keep their columns and outcomes in memory, for the next edit
KEPT_OUTCOME_BYTES = 48 * 2**20  # of each such task
_THREADS = 4  # more would mostly wait for the interpreter's lock


@dataclass(frozen=True)
class Task:
    number: int
    parts: Families
    selection: Selection  # the session's, which knows the rows that a condition matched


@dataclass
class _KeptTask:
    batches: list[CaseBatch] | None = None
    lock: Lock = field(default_factory=Lock)  # two edits of one result may run at once


@dataclass(frozen=True)
class Job:
    source: Source  # narrowed to one model id
    candidate: Program
    baseline: Program | None
    versions: dict[str, Program]  # the archive's own, by hash
    options: Options
    supplement: Supplement | None = None
    overrides: Overrides = ()
    # Shared by a result and all that are edited from it. None if nothing is to be kept.
    kept: dict[Families, _KeptTask] | None = field(default=None, repr=False)

    @property
    def variant(self) -> Variant:
        """The candidate, with the job's agents and overrides."""
        return Variant(self.candidate, self.options.agents, self.overrides)

    @property
    def baseline_variant(self) -> Variant | None:
        """The question "what if there were no agent" is asked of the candidate alone, and so are the overrides."""
        agents = "recorded" if self.options.agents == "fallback" else self.options.agents
        return Variant(self.baseline, agents) if self.baseline else None

    def judge(self, batch: CaseBatch, variant: Variant | None = None) -> Judgement:
        """A variant, by default the candidate, against this job's baseline or else the recording."""
        return Judgement(batch, variant or self.variant, self.baseline_variant)

    def batches(self, task: Task) -> Iterator[CaseBatch]:
        if self.kept is None or task.parts not in self.kept:
            yield from self._read(task)
            return
        kept = self.kept[task.parts]
        kept.batches = kept.batches or list(self._read(task))
        for batch in kept.batches:
            yield batch
            batch.shared.shrink_to(KEPT_OUTCOME_BYTES * batch.size // sum(each.size for each in kept.batches))

    def _read(self, task: Task) -> Iterator[CaseBatch]:
        for rows in read_cases(self.source.root, task.parts, task.selection):
            recorded = self.versions.get(rows.model_hash or "")
            for cases, plan in by_plan(Cases(rows), recorded or self.candidate):
                columns = self.supplement.columns(cases.column("trace_id")) if self.supplement else {}
                yield CaseBatch(cases, plan, recorded, columns, self.options)


def plan_tasks(session: Session) -> list[Task]:
    """Tasks of about equal size. They are the same whatever runs them, so that the results are."""
    families = [tuple(family) for family in case_families(session)]
    loads = [
        max(traces.rows / TASK_TRACES, nodes.rows / TASK_NODES, nodes.bytes / TASK_BYTES)
        for traces, nodes, *_ in families
    ]
    total, so_far = sum(loads), 0.0
    groups: list[list[tuple[Part, ...]]] = [[] for _ in range(math.ceil(total))]
    for family, load in zip(families, loads, strict=True):
        groups[int((so_far + load / 2) / total * len(groups))].append(family)
        so_far += load
    return [Task(number, tuple(group), session.selection) for number, group in enumerate(filter(None, groups))]


def run(
    work: Callable[[Job, Task], Result], job: Job, tasks: Sequence[Task], executor: Executor | None, label: str
) -> Iterator[Result]:
    """With no executor they run on threads here, since NumPy, Arrow and Polars do most of the work outside Python."""
    if executor is not None:
        job = replace(job, kept=None)
    elif job.kept is not None:
        kept = {task.parts: job.kept.get(task.parts) or _KeptTask() for task in tasks[:KEPT_TASKS]}
        job.kept.clear()
        job.kept.update(kept)
    threads = min(len(tasks), os.cpu_count() or 1, _THREADS)
    alone = executor is not None or threads < 2 or callable(job.options.agents)
    with nullcontext(executor) if alone else ThreadPoolExecutor(threads) as pool:
        yield from run_tasks(partial(_on_worker if executor else _guarded, work, job), tasks, pool, label)


def _on_worker(work: Callable[[Job, Task], Any], job: Job, task: Task) -> Any:
    """Polars hangs in a forked process, which is what ProcessPoolExecutor makes on Linux, so start a fresh one."""
    if type(multiprocessing.current_process()).__name__ != "ForkProcess":
        return _guarded(work, job, task)
    from loky import ProcessPoolExecutor

    with ProcessPoolExecutor(1) as fresh:
        return fresh.submit(_guarded, work, job, task).result()


def _guarded(work: Callable[[Job, Task], Any], job: Job, task: Task) -> Any:
    kept = job.kept.get(task.parts) if job.kept else None
    parts = [part for family in task.parts for part in family]
    with kept.lock if kept else nullcontext(), _naming_damage(job.source.root, parts):
        return work(job, task)


@contextmanager
def _naming_damage(root: Location, parts: list[Part]) -> Iterator[None]:
    try:
        yield
    except (OSError, pa.ArrowException, duckdb.Error, pl.exceptions.PolarsError, pl.exceptions.PanicException):
        require_sound(root, parts, thorough=True)
        raise
