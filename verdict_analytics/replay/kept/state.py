"""Running a replay, and what is kept of it: its counts, and its rows in memory or in a folder."""

import tempfile
from collections.abc import Collection, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

import polars as pl

from verdict_analytics.engine.program import Program
from verdict_analytics.errors import VerdictAnalyticsError
from verdict_analytics.lint import Finding, added_findings
from verdict_analytics.records.caveats import count_untraced
from verdict_analytics.records.decision_names import DecisionField, resolve_decision
from verdict_analytics.replay.kept import counting, rows
from verdict_analytics.replay.kept.rows import PackedRows
from verdict_analytics.replay.kept.tally import ReplayCounts
from verdict_analytics.replay.run import job as jobs
from verdict_analytics.replay.run.job import Job, Task
from verdict_analytics.replay.scratch import Scratch, with_inputs_on_disk, write_frame, writing
from verdict_analytics.store.session import Session

SCHEMAS = rows.SCHEMAS | {"transitions": counting.TRANSITIONS}
IS_FLIP = pl.col("status").is_in(["changed", "failed"])  # a test of the rows of `traces`

_IN_MEMORY = 5  # the rows of more tasks than this go to disk

Piece = PackedRows | pl.DataFrame | Path
Pieces = dict[str, list[Piece]]


@dataclass(frozen=True)
class State:
    job: Job
    tally: ReplayCounts
    pieces: Pieces  # by table
    scratch: Scratch | None = field(default=None, repr=False)

    @property
    def earlier_programs(self) -> list[Program]:
        """What the candidate is compared with: the baseline, or else the recorded versions that the archive has."""
        known = [self.job.versions[full] for full, is_known, _ in self.tally.rows("version") if is_known]
        return [self.job.baseline] if self.job.baseline else known

    @cached_property
    def added_findings(self) -> list[Finding]:
        """The candidate's lint findings that none of `earlier_programs` has."""
        return added_findings(self.job.candidate, *self.earlier_programs)

    @cached_property
    def flipped(self) -> pl.DataFrame:
        """The `trace_id` and `started_at` of each changed or newly failing trace."""
        return self.scan("traces", IS_FLIP).select("trace_id", "started_at").collect()

    def scan(self, table: str, test: pl.Expr | None = None, decisions: Collection[str] | None = None) -> pl.LazyFrame:
        """A table's rows. Giving the `test` and the `decisions` here is much quicker than filtering afterwards."""
        frames = [_scan(piece, test, decisions) for piece in self._pieces(table, decisions)]
        return pl.concat(frames) if frames else pl.LazyFrame(schema=SCHEMAS[table])

    def count(self, table: str, columns: Sequence[str], decisions: Collection[str] | None = None) -> pl.LazyFrame:
        """Each combination of these columns' values, and in `traces` how many rows have it."""
        frames = [pl.LazyFrame(schema=SCHEMAS[table]).select(*columns, traces=pl.lit(0, pl.Int64))]
        for piece in self._pieces(table, decisions):
            if isinstance(piece, PackedRows):
                frames.append(piece.count(columns))
            else:
                frames.append(_scan(piece, None, decisions).select(*columns, traces=pl.lit(1, pl.Int64)))
        return pl.concat(frames).group_by(columns).agg(pl.col("traces").sum())

    def decision_field(self, name: str) -> DecisionField:
        """The decision, or the field of one, that a user named."""
        if not isinstance(name, str):
            raise VerdictAnalyticsError("`decision` is one decision's id or name. Pass it as text.")
        replayed = {row[0]: row[1] for row in self.tally.rows("decision")}
        current = {decision.id: decision.name for decision in self.job.candidate.decisions}
        # A name that a removed decision shares with one of the candidate's means the candidate's.
        return resolve_decision(
            name, {key: None if title in current.values() else title for key, title in replayed.items()} | current
        )

    def _pieces(self, table: str, decisions: Collection[str] | None) -> list[Piece]:
        found = []
        for piece in self.pieces[table]:
            source = piece.packed if isinstance(piece, PackedRows) else piece
            if isinstance(source, Path) and not source.exists():
                raise VerdictAnalyticsError(f"{source} is missing or was replaced. Load or run the replay again.")
            if decisions is None or not isinstance(piece, PackedRows) or piece.decision_id in decisions:
                found.append(piece)
        return found


def _scan(piece: Piece, test: pl.Expr | None = None, decisions: Collection[str] | None = None) -> pl.LazyFrame:
    if isinstance(piece, PackedRows):
        return piece.scan(test)
    frame = rows.scan(piece)
    frame = frame if decisions is None else frame.filter(pl.col("decision_id").is_in(list(decisions)))
    return frame if test is None else frame.filter(test)


def replay(session: Session, job: Job, executor: Executor | None = None, out: Path | None = None) -> State:
    """With `out`, any files are written beneath that folder, ready to be moved into a saved replay there."""
    tasks, scratch = jobs.plan_tasks(session), None
    if executor is not None or len(tasks) > _IN_MEMORY:
        with writing(out or Path(tempfile.gettempdir())):
            scratch = Scratch(out)
    state = State(job, ReplayCounts(), {table: [] for table in SCHEMAS}, scratch)
    state.tally.add(session.count("rejects"), "flag", "rejected")
    state.tally.add(count_untraced(session), "flag", "untraced")
    if scratch and (executor or out):
        work = partial(_replay_into_tables, scratch.path)
    else:
        work = partial(_replay_task, scratch.path if scratch else None)
    sent = with_inputs_on_disk(job, scratch)
    for task, (tally, pieces) in zip(tasks, jobs.run(work, sent, tasks, executor, "Replay"), strict=True):
        state.tally.counts.update(tally.counts)
        for table, each in pieces.items():
            if scratch and executor and each and isinstance(each[0], pl.DataFrame):
                each = [write_frame(each[0].lazy(), _table_file(scratch.path, table, task))]
            state.pieces[table] += each
    return state


def _replay_task(folder: Path | None, job: Job, task: Task) -> tuple[ReplayCounts, Pieces]:
    """With a folder, the packed rows go there."""
    tally, pieces = ReplayCounts(), Pieces({table: [] for table in SCHEMAS})
    for number, batch in enumerate(job.batches(task)):
        judged = job.judge(batch)
        counting.count_statuses(judged, tally)
        counting.count_details(judged, tally)
        tables = rows.pack(judged, job.baseline.model.hash if job.baseline else None)
        if folder:
            path = write_frame(rows.scan(tables[0].packed), folder / f"packed-{task.number:05}-{number}.parquet")
            tables = [replace(each, packed=path) for each in tables]
        for each in tables:
            pieces[each.table].append(each)
        pieces["transitions"] += counting.transitions(judged)
    return tally, pieces


def _replay_into_tables(folder: Path, job: Job, task: Task) -> tuple[ReplayCounts, Pieces]:
    """Writes the tables as they are saved, so that the coordinator has only files to move.

    A worker that reads a bucket need share no disk with the coordinator. If it does not, it returns the tables.
    """
    tally, pieces = _replay_task(None, job, task)
    shares_disk = isinstance(job.source.root, Path) or folder.is_dir()
    for table, each in pieces.items():
        if each:
            frame = pl.concat(map(_scan, each))
            pieces[table] = [write_frame(frame, _table_file(folder, table, task)) if shares_disk else frame.collect()]
    return tally, pieces


def _table_file(folder: Path, table: str, task: Task) -> Path:
    return folder / f"{table}-{task.number:05}.parquet"
