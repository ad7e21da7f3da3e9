"""Rewriting an archive's parts: to merge all the small ones, and to remove traces for good."""

import time
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from verdict_analytics.errors import warn
from verdict_analytics.progress import Progress
from verdict_analytics.store import index, merging
from verdict_analytics.store.backends.interface import Cleaned
from verdict_analytics.store.locations import Location
from verdict_analytics.store.parts import Derivation, copy_rows, families, read_part, require_sound
from verdict_analytics.store.transaction import Cleanup, Transaction, transact

_PATIENCE_SECONDS = {Cleanup.LEFTOVERS: 5.0, Cleanup.ERASE: 60.0}


def compact(root: Location, derive: Derivation) -> dict[str, int]:
    before, after, swept = transact(root, partial(_compact, derive))
    if swept.still_read:
        warn(f"{swept.still_read:,} replaced parts are still being read. The next ingest or `compact` deletes them.")
    return {"parts_before": before, "parts_after": after, "files_removed": swept.removed}


def _compact(derive: Derivation, change: Transaction) -> tuple[int, int, Cleaned]:
    before, runs = len(change.manifest.parts), list(merging.all_merges(change, derive))
    progress = Progress("Compacting", len(runs))
    try:
        for run in runs:
            merging.merge(change, run, derive)
            progress.advance()
    finally:
        progress.close()
    if runs:
        change.commit(rebase=True)
    return before, len(change.manifest.parts), sweep_patiently(change, Cleanup.LEFTOVERS)


def remove_traces(change: Transaction, chosen: pa.Table, derive: Derivation) -> None:
    """Remove these traces, given by `trace_id` and sorted by `started_at`, with their nodes, cases and places."""
    times = chosen["started_at"].cast(pa.int64()).to_numpy()
    for table in ("traces", "trace_refs"):
        for family in families(change.manifest.parts, table):
            lead = family[0]
            first, end = times.searchsorted(lead.min_time or 0), times.searchsorted(lead.max_time or 0, "right")
            if first == end:
                continue
            require_sound(change.root, family, thorough=True)
            stored = read_part(change.root, lead, ["trace_id"])[0]
            gone = pc.is_in(stored, chosen["trace_id"][first:end].combine_chunks()).to_numpy()
            if gone.any():
                change.added += copy_rows(change.root, change.staging, family, ~gone, derive)
                change.remove(family)
    # The index keeps their keys, so a later ingest finds only duplicates.
    change.append("forgotten", index.keys_of(chosen))


def sweep_patiently(change: Transaction, depth: Cleanup) -> Cleaned:
    """Sweep, giving readers of the old parts a while to finish."""
    deadline, removed = time.monotonic() + _PATIENCE_SECONDS[depth], 0
    while True:
        swept = change.sweep(depth)
        removed += swept.removed
        if not swept.still_read or time.monotonic() > deadline:
            return Cleaned(removed, swept.still_read)
        time.sleep(0.05)
