"""One ingest, from paths to a commit."""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import asdict, dataclass, fields, replace
from importlib.metadata import version
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from verdict_analytics.errors import VerdictAnalyticsError, counted, warn
from verdict_analytics.ingest import erased, places, plan, rejects
from verdict_analytics.ingest.dedupe import AddedCounts, add_new_records
from verdict_analytics.ingest.files.discover import Discovery, PathLike, discover
from verdict_analytics.ingest.read_positions import FileState, Triage, remember, triage
from verdict_analytics.ingest.reading import PieceResult, TaskResult, printable, read_pieces
from verdict_analytics.local_pool import local_pool, local_workers
from verdict_analytics.records.case_table.derive import CASES
from verdict_analytics.showing import Shown
from verdict_analytics.store.locations import Location
from verdict_analytics.store.manifest import Part
from verdict_analytics.store.merging import merge_crowded
from verdict_analytics.store.parts import read_parts
from verdict_analytics.store.schemas import TABLES, TEXT
from verdict_analytics.store.tombstones import hide_files
from verdict_analytics.store.transaction import Transaction, transact
from verdict_analytics.tasks import run_tasks

_EXPECTED = (
    "Expected Verdict traces (JSON, JSON Lines, `verdict eval --trace` output, Twirp or MCP replies, a Nexus journal), "
    "Treeship records, bundles or event logs, OpenTelemetry spans as OTLP JSON, or DMN or VDJ models: plain, .gz or "
    ".zst."
)
_COUNTED_AS_DUPLICATES = ("traces", "statement_copies", "models", "spans")
_SHOWN = 5
_CLUSTER_WORKERS = 8  # an executor does not say how many it has


@dataclass(frozen=True, repr=False)
class IngestReport(Mapping[str, int], Shown):
    """What an ingest did. Each count is an attribute and a key.

    Attributes:
        traces: Traces newly added.
        statements: Treeship decision statements newly added.
        models: Model versions newly added.
        duplicates: Records that were read, but that the archive or this ingest already had.
        rejected: Records that were read and refused. The `rejects` table lists them.
        skipped: Files, records and log lines that are something else.
        artifacts: New Treeship statements of any type.
        events: New session events and agent events.
        untraced: Evaluations that a reply or an event reported without a trace.
        files: Files found.
        unchanged_files: Files that did not need reading.
        spans: New OpenTelemetry spans.

    Example:
        >>> report = va.Archive("lake").ingest(demo / "models")
        >>> report.models, report["rejected"]
        (2, 0)
    """

    traces: int
    statements: int
    models: int
    duplicates: int
    rejected: int
    skipped: int
    artifacts: int
    events: int
    untraced: int
    files: int
    unchanged_files: int
    spans: int = 0

    def __getitem__(self, key: str) -> int:
        return int(asdict(self)[key])

    def __iter__(self) -> Iterator[str]:
        return (each.name for each in fields(self))

    def __len__(self) -> int:
        return len(fields(self))

    def __repr__(self) -> str:
        added = [counted(self.traces, "trace"), counted(self.statements, "statement"), counted(self.models, "model")]
        more = {"other artifact": self.artifacts - self.statements, "event": self.events, "span": self.spans}
        added += [counted(count, noun) for noun, count in more.items() if count > 0]
        untraced = f" {counted(self.untraced, 'evaluation')} came without a trace." if self.untraced else ""
        return (
            f"Added {', '.join(added)} from {counted(self.files, 'file')} ({self.unchanged_files:,} unchanged). "
            f"{counted(self.duplicates, 'duplicate')}, {self.rejected:,} rejected, {self.skipped:,} skipped.{untraced}"
        )


@dataclass
class _Reading:
    files: dict[str, FileState]  # by path, as they were before this reading
    results: list[TaskResult]
    pieces: dict[str, list[PieceResult]]  # by path, in the order of their numbers

    @property
    def parts(self) -> list[Part]:
        return [part for result in self.results for part in result.parts]


def ingest(root: Location, paths: Sequence[PathLike], *, strict: bool, executor: Executor | None) -> IngestReport:
    if not paths:
        raise VerdictAnalyticsError(f"No paths to ingest. {_EXPECTED}")
    with ExitStack() as pools:
        job = _Ingest(paths, discover(paths, root), strict, executor, pools)
        report, warnings = transact(root, job.attempt, create=True)
    for warning in warnings:
        warn(warning)
    return report


@dataclass
class _Ingest:
    """If another writer commits first, the next attempt drops duplicates again, but seldom has to read again."""

    paths: Sequence[PathLike]
    discovery: Discovery
    strict: bool
    executor: Executor | None
    pools: ExitStack
    reading: _Reading | None = None
    workers: int = _CLUSTER_WORKERS

    def attempt(self, change: Transaction) -> tuple[IngestReport, list[str]]:
        found = self.discovery.files
        old_rejects = read_parts(change.root, "rejects", change.parts("rejects"))
        hidden = erased.hidden_files(change, found)
        unchanged_hidden = {path for path, has_changed in hidden.items() if not has_changed}
        candidates = [file for path, file in found.items() if path not in unchanged_hidden]
        files = triage(change, candidates, set(pc.unique(old_rejects["file"]).to_pylist()), self.executor)
        files.unchanged += [replace(FileState.unread(found[path]), recognised=True) for path in unchanged_hidden]

        reading = self._read_once(change, files)
        staged, first_lines = reading.parts, _first_lines(files, reading)
        states = [files.to_read[path].after(pieces) for path, pieces in reading.pieces.items() if not pieces[0].failed]

        fresh, given = rejects.staged_rejects(change, staged, first_lines), set(map(printable, found))
        recognised = {state.file for state in states if state.recognised}
        standing = rejects.still_standing(change, old_rejects, files.to_read, given, recognised)
        relevant = pa.concat_tables([fresh, standing.filter(pc.is_in(standing["file"], pa.array(given, TEXT)))])
        _require_acceptable(self.paths, [*states, *files.unchanged, *files.touched], relevant, strict=self.strict)

        reread = {state.file for state in files.to_read.values()} & files.known
        with ThreadPoolExecutor(1) as beside:  # the two add to different tables, and mostly wait for Arrow
            adding_refs = beside.submit(places.add_refs, change, staged, first_lines, reread)
            tally, forgotten = add_new_records(change, staged, self.executor), adding_refs.result()
        if fresh.num_rows or standing.num_rows < old_rejects.num_rows:
            rejects.replace_rejects(change, standing, fresh, files.to_read)
        remember(change, [*states, *files.touched])
        skipped = len(self.discovery.passed_over) + sum(result.skipped for result in reading.results)
        report = _report(tally, files, fresh.num_rows, skipped)
        _log(change, self.paths, report)

        erased.drop_old_rejects(change, {printable(path) for path in hidden.keys() - unchanged_hidden})
        hide_files(
            change, erased.names_to_hide(change, staged, set(map(printable, hidden)), files.known), only_added=True
        )
        unmerged = [f"Small parts were not merged. {fault}" for fault in merge_crowded(change, CASES)]
        change.commit()
        change.sweep()
        return report, [*_warnings(reading, relevant, forgotten), *unmerged]

    def _read_once(self, change: Transaction, files: Triage) -> _Reading:
        if self.reading and self.reading.files == files.to_read and change.staged >= set(self.reading.parts):
            return self.reading
        work = sum(plan.work(path, state.unread_bytes) for path, state in files.to_read.items())
        if self.executor is None and work > plan.WORTH_A_POOL:
            self.executor, self.workers = self.pools.enter_context(local_pool()), local_workers()
        self.reading = _read(change, files, self.executor, self.workers if self.executor else 1)
        return self.reading


def _read(change: Transaction, files: Triage, executor: Executor | None, workers: int) -> _Reading:
    uncut: set[str] = set()
    while True:
        tasks = plan.plan(change.staging, files.to_read, workers, uncut)
        results = list(run_tasks(read_pieces, tasks, executor, "Reading"))
        change.staged.update(part for result in results for part in result.parts)
        pieces = defaultdict(list)
        for task, result in zip(tasks, results, strict=True):
            for piece, read in zip(task.pieces, result.pieces, strict=True):
                pieces[piece.path].append(read)
        # A cut is a guess at where a record starts. Where one fell inside a record, that file is read in one piece.
        miscut = {path for path, each in pieces.items() if any(a.end != b.start or b.failed for a, b in pairwise(each))}
        if not miscut:
            return _Reading(files.to_read, results, pieces)
        uncut |= miscut


def _first_lines(files: Triage, reading: _Reading) -> places.FirstLines:
    lines = []
    for path, pieces in reading.pieces.items():
        line = files.to_read[path].resume_line
        for piece in pieces:
            lines.append(line)
            line += piece.lines
    return np.array(lines, np.int64)


def _require_acceptable(paths: Sequence[PathLike], states: list[FileState], refused: pa.Table, *, strict: bool) -> None:
    if not any(state.recognised for state in states) and not (states and all(not state.size for state in states)):
        where = ", ".join(str(path) for path in paths[:3]) + (" and the rest" if len(paths) > 3 else "")
        raise VerdictAnalyticsError(f"Nothing recognisable in {where}. {_EXPECTED}{_listed(refused)}")
    bad = refused.filter(pc.invert(refused["unfinished"]))
    if strict and bad.num_rows:
        raise VerdictAnalyticsError(
            f"{counted(bad.num_rows, 'record')} rejected, so this strict ingest added nothing. Mend the files, or "
            f"ingest without `strict` to keep the good records.{_listed(bad)}"
        )


def _report(tally: AddedCounts, files: Triage, rejected: int, skipped: int) -> IngestReport:
    unchanged = len(files.unchanged) + len(files.touched)
    return IngestReport(
        traces=tally.new["traces"],
        statements=tally.new["statement_copies"],
        models=tally.new["models"],
        duplicates=sum(tally.seen[table] - tally.new[table] for table in _COUNTED_AS_DUPLICATES),
        rejected=rejected,
        skipped=skipped,
        artifacts=tally.new["artifact_copies"],
        events=tally.new["event_copies"] + tally.new["agent_events"],
        untraced=tally.new["untraced"],
        files=len(files.to_read) + unchanged,
        unchanged_files=unchanged,
        spans=tally.new["spans"],
    )


def _log(change: Transaction, paths: Sequence[PathLike], report: IngestReport) -> None:
    row = {
        "ingest": change.manifest.generation + 1,
        "finished_at": time.time_ns(),
        "paths": [printable(str(path)) for path in paths],
        "version": version("verdict-analytics"),
        **report,
    }
    change.append("ingests", pa.Table.from_pylist([row], TABLES["ingests"].schema))


def _warnings(reading: _Reading, refused: pa.Table, forgotten: int) -> Iterator[str]:
    if refused.num_rows:
        yield (f"{counted(refused.num_rows, 'record')} rejected; the `rejects` table lists them.{_listed(refused)}")
    if flagged := sum(result.flagged for result in reading.results):
        yield (
            f"{counted(flagged, 'record')} kept with an impossible value, which counts as unknown. See `flags` in "
            "`statements` and `session_events`, `annotations` in `nodes`, and `unpriced_reason` in `llm_calls`."
        )
    if notes := [note for result in reading.results for note in result.notes]:
        yield ("Models were kept despite faults that Verdict also tolerates:\n  " + "\n  ".join(notes[: 4 * _SHOWN]))
    if forgotten:
        yield (f"Left out {counted(forgotten, 'trace')} that this archive was told to forget; counted as duplicates.")


def _listed(refused: pa.Table) -> str:
    lines = [f"\n  {row['file']}, line {row['line']}: {row['reason']}" for row in refused[:_SHOWN].to_pylist()]
    return "".join(lines) + (f"\n  and {refused.num_rows - _SHOWN:,} more" if refused.num_rows > _SHOWN else "")
