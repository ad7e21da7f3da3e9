"""What a replay is asked to do, and the tasks, one per few parts, that do it."""

import multiprocessing
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from verdict_analytics.engine.program import Program
from verdict_analytics.errors import VerdictAnalyticsError
from verdict_analytics.replay.inputs.recorded import Cases, read_cases
from verdict_analytics.replay.inputs.route import by_plan
from verdict_analytics.replay.inputs.supplied import Supplement
from verdict_analytics.replay.run.judge import Group
from verdict_analytics.replay.run.rerun import Options
from verdict_analytics.store.locations import Location, local_paths
from verdict_analytics.store.manifest import Part
from verdict_analytics.store.parts import families, require_sound
from verdict_analytics.store.session import Session
from verdict_analytics.store.source import Source
from verdict_analytics.tasks import run_tasks

Result = TypeVar("Result")
Families = tuple[tuple[Part, ...], ...]

# A task is large enough to pay for each step's overhead, and takes about 400 MB.
TASK_TRACES, TASK_NODES, TASK_BYTES = 120_000, 850_000, 200 * 2**20
_KEPT_TASKS = 3  # up to this many stay decoded in memory, for the next edit
_THREADS = 2  # each task's Polars and DuckDB calls use the other cores


@dataclass(frozen=True)
class Job:
    source: Source  # narrowed to one model id
    candidate: Program
    baseline: Program | None
    versions: dict[str, Program]  # the archive's own, by hash
    options: Options
    supplement: Supplement | None = None
    decoded: dict[Families, list[Cases]] | None = field(default=None, repr=False)

    def cases(self, parts: Families) -> list[Cases]:
        if self.decoded is not None and parts in self.decoded:
            return self.decoded[parts]
        found = list(read_cases(self.source.root, parts, self.source.selection))
        return found if self.decoded is None else self.decoded.setdefault(parts, found)

    def groups(self, parts: Families) -> Iterator[Group]:
        for alike in self.cases(parts):
            own = self.versions.get(alike.model_hash)
            for cases, plan in by_plan(alike, own or self.candidate):
                columns = self.supplement.columns(cases.traces["trace_id"]) if self.supplement else {}
                yield Group(cases, plan, own, columns)


@dataclass(frozen=True)
class Task:
    number: int
    parts: Families


def plan_tasks(session: Session) -> list[Task]:
    """The same whatever runs them, so that the results are."""
    wanted = {part.name for part in session.parts("traces")}
    chosen = [part for part in session.manifest.parts if part.name in wanted]
    require_sound(session.source.root, chosen)
    batches: list[list[tuple[Part, ...]]] = []
    room = 0.0
    with _naming_damage(session.source.root, chosen):
        for family in families(chosen, "traces"):
            footer = pq.read_metadata(local_paths(session.source.root, family[1:2])[0])
            size = sum(footer.row_group(n).total_byte_size for n in range(footer.num_row_groups))
            share = max(family[0].rows / TASK_TRACES, family[1].rows / TASK_NODES, size / TASK_BYTES)
            if share > room:
                batches.append([])
                room = 1.0
            batches[-1].append(tuple(family))
            room -= share
    return [Task(number, tuple(batch)) for number, batch in enumerate(batches)]


def run(
    work: Callable[[Job, Task], Result], job: Job, tasks: Sequence[Task], executor: Executor | None, label: str
) -> Iterator[Result]:
    """With no executor they run on threads here, since Polars and DuckDB do most of the work outside Python."""
    if executor is not None or len(tasks) > _KEPT_TASKS:
        job = replace(job, decoded=None)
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
    with _naming_damage(job.source.root, [part for family in task.parts for part in family]):
        return work(job, task)


@contextmanager
def _naming_damage(root: Location, parts: list[Part]) -> Iterator[None]:
    try:
        yield
    except (OSError, pa.ArrowException, duckdb.Error, pl.exceptions.PolarsError, pl.exceptions.PanicException):
        require_sound(root, parts, thorough=True)
        raise


@contextmanager
def writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, pl.exceptions.ComputeError) as error:
        raise VerdictAnalyticsError(
            f"Cannot write the replay to {folder} ({error}). Give `out` (--out) a folder with room, on a file system "
            "that every worker shares."
        ) from None
