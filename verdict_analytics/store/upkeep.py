"""Rewriting parts: to merge small ones, to store the cases that old ones lack, and to remove traces for good."""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from verdict_analytics.errors import VerdictAnalyticsError, warn
from verdict_analytics.store import index
from verdict_analytics.store.manifest import Part
from verdict_analytics.store.parts import (
    Derivation,
    copy_rows,
    families,
    read_part,
    read_parts,
    require_sound,
    write_family,
)
from verdict_analytics.store.schemas import DEPENDENTS, TABLES
from verdict_analytics.store.session import Session
from verdict_analytics.store.source import Selection, Source
from verdict_analytics.store.transaction import Transaction, transaction
from verdict_analytics.tasks import Progress

# A merged part is about the size that a large ingest writes, so that whoever reads one has a bound on memory.
_MERGED_BYTES = 6 * 2**20
_MERGED_ROWS = 200_000
_INDEX_ROWS = 10_000_000
_DERIVED = ("table_runs", "cases")
_PATIENCE_SECONDS = {"compact": 5.0, "forget": 60.0}


def compact(root: Path, derive: Derivation) -> dict[str, int]:
    with transaction(root) as change:
        before = change.manifest.parts
        dependents = {name for names in DEPENDENTS.values() for name in names}
        merges = [group for table in TABLES if table not in dependents for group in _merges(change, table, derive)]
        progress = Progress("Compacting", len(merges))
        for parts in merges:
            # A new part gets a new checksum, so damage must not be carried into it.
            require_sound(root, parts, thorough=True)
            tables = {}
            for table in dict.fromkeys(part.table for part in parts if part.table not in _DERIVED):
                rows = read_parts(root, table, [part for part in parts if part.table == table])
                tables[table] = _latest_states(rows) if table == "files" else rows
            change.added += write_family(change.staging, tables, derive)
            change.remove(parts)
            progress.advance()
        progress.close()
        if merges:
            change.commit()
        removed, held = _sweep_patiently(change, "compact")
    if held:
        warn(f"{held:,} replaced parts are still being read. The next ingest or `compact` deletes them.")
    return {"parts_before": len(before), "parts_after": len(change.manifest.parts), "files_removed": removed}


def _merges(change: Transaction, table: str, derive: Derivation) -> Iterator[list[Part]]:
    """Runs of small parts that are neighbours in time, so that merged parts can still be skipped by filters.

    Traces that have no current `cases` part are rewritten even where they have no neighbour to merge with.
    """
    is_index = TABLES[table].sorted_by is not None
    limits = np.array([np.inf, _INDEX_ROWS] if is_index else [_MERGED_BYTES, _MERGED_ROWS])
    runs: list[list[list[Part]]] = [[]]
    load = np.zeros(2)
    for family in sorted(families(change.manifest.parts, table), key=lambda family: family[0].min_time or 0):
        size = np.array([sum(part.bytes for part in family), max(part.rows for part in family)])
        if (load + size > limits).any():
            runs.append([])
            load[:] = 0
        runs[-1].append(family)
        load += size
    for run in runs:
        if len(run) > 1 or (run and table == "traces" and not derive.stored_in(run[0])):
            yield [part for family in run for part in family]


def _latest_states(files: pa.Table) -> pa.Table:
    files = files.sort_by([("ingest", "descending")])
    names = files["file"].combine_chunks()
    return files.filter(pc.index_in(names, names).to_numpy() == np.arange(len(names)))


def forget(source: Source, derive: Derivation) -> int:
    if source.selection == Selection():
        raise VerdictAnalyticsError(
            "Say which traces to forget: by id, model, time or condition. "
            "To remove everything, delete the archive's folder."
        )
    with transaction(source.root) as change:
        with Session.open(source) as session:
            chosen = session.arrow("select trace_id, started_at from traces order by started_at")
        times = chosen["started_at"].cast(pa.int64()).to_numpy()
        for table in ("traces", "trace_refs"):
            for family in families(change.manifest.parts, table):
                lead = family[0]
                first, end = times.searchsorted(lead.min_time or 0), times.searchsorted(lead.max_time or 0, "right")
                if first < end:
                    _remove(change, family, chosen["trace_id"][first:end].combine_chunks(), derive)
        if chosen.num_rows:
            # The index keeps their keys, so a later ingest finds only duplicates.
            change.append("forgotten", index.keys_of(chosen))
            change.commit()
        _, held = _sweep_patiently(change, "forget")
    if held:
        warn(
            f"The traces are gone from every new answer, but {held:,} old parts are still on disk because someone is "
            "reading them. Run `compact` when they have finished."
        )
    return int(chosen.num_rows)


def _remove(change: Transaction, family: list[Part], trace_ids: pa.Array, derive: Derivation) -> None:
    require_sound(change.root, family, thorough=True)
    gone = pc.is_in(read_part(change.root, family[0], ["trace_id"])[0], trace_ids).to_numpy()
    if gone.any():
        change.added += copy_rows(change.root, change.staging, family, ~gone, derive)
        change.remove(family)


def _sweep_patiently(change: Transaction, job: str) -> tuple[int, int]:
    """Sweep, giving readers of the old parts a while to finish."""
    deadline, removed = time.monotonic() + _PATIENCE_SECONDS[job], 0
    while True:
        count, held = change.sweep()
        removed += count
        if not held or time.monotonic() > deadline:
            return removed, held
        time.sleep(0.05)
