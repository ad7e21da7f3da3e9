"""Keeping one copy of each staged record. The coordinator reads keys only; tasks rewrite the parts."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from verdict_analytics.records.case_table.derive import CASES
from verdict_analytics.store import index, tombstones
from verdict_analytics.store.locations import Location
from verdict_analytics.store.manifest import Part
from verdict_analytics.store.parts import copy_rows, families, read_part, read_parts
from verdict_analytics.store.schemas import TABLES
from verdict_analytics.store.transaction import Transaction
from verdict_analytics.tasks import run_tasks

Mask = npt.NDArray[np.bool_]


@dataclass
class AddedCounts:
    """Rows by stored table."""

    seen: dict[str, int] = field(default_factory=dict)
    new: dict[str, int] = field(default_factory=dict)


def add_new_records(change: Transaction, staged: Sequence[Part], executor: Executor | None) -> AddedCounts:
    """Add to `change` the first copy of each keyed record that the archive lacks."""
    tally = AddedCounts()
    thinned: list[tuple[list[Part], Mask]] = []
    for table in (name for name, spec in TABLES.items() if spec.key):
        groups = families(staged, table)
        leads = [group[0] for group in groups]
        is_new = (_new_traces if table == "traces" else _new_rows)(change, leads) if leads else np.zeros(0, np.bool_)
        tally.seen[table], tally.new[table] = len(is_new), int(is_new.sum())
        for group, keep in zip(groups, np.split(is_new, np.cumsum([part.rows for part in leads]))[:-1], strict=True):
            if keep.all():
                change.added += group
            elif keep.any():
                thinned.append((group, keep))
    for parts in run_tasks(partial(_thin, change.staging), thinned, executor, "Dropping duplicates"):
        change.added += parts
    tally.new["statement_copies"] = _newly_visible(change, "statement_copies", "statement_id")
    tally.new["artifact_copies"] = _newly_visible(change, "artifact_copies", "artifact_id")
    return tally


def overlapping(change: Transaction, table: str, staged: Sequence[Part]) -> list[Part]:
    """The committed parts that could hold a copy of a staged row: a copy has the same time."""
    spans = [(part.min_time, part.max_time) for part in staged]
    starts, ends = [start for start, _ in spans if start is not None], [end for _, end in spans if end is not None]
    return change.parts(table, min(starts), max(ends)) if len(starts) == len(staged) else change.parts(table)


def _thin(staging: Location, job: tuple[list[Part], Mask]) -> list[Part]:
    return copy_rows(staging, staging, *job, CASES)


def _new_traces(change: Transaction, staged: list[Part]) -> Mask:
    keys = pa.concat_tables(index.keys_of(read_part(change.staging, p, ["trace_id", "started_at"])) for p in staged)
    known = index.matching(change.root, overlapping(change, "trace_keys", staged), keys["id_prefix"])
    if len(known) or not np.diff(np.sort(keys["id_prefix"].to_numpy())).all():
        is_new = _first_and_unknown(index.packed(keys), index.packed(known))
    else:  # no id repeats, which sorting shows many times sooner than looking each one up
        is_new = np.ones(len(keys), np.bool_)
    change.append("trace_keys", keys.filter(is_new))
    return is_new


def _new_rows(change: Transaction, staged: list[Part]) -> Mask:
    table = staged[0].table
    key = [str(TABLES[table].key)]
    known = read_parts(change.root, table, overlapping(change, table, staged), key)
    is_new = _first_and_unknown(read_parts(change.staging, table, staged, key)[0].combine_chunks(), known[0])
    if table in tombstones.ID_COLUMNS and len(erased := tombstones.erased_ids(change)):
        rows = read_parts(change.staging, table, staged, tombstones.ID_COLUMNS[table])
        is_new &= ~tombstones.is_erased(table, rows, erased).to_numpy()
    return is_new


def _first_and_unknown(keys: pa.Array, known: pa.Array | pa.ChunkedArray) -> Mask:
    """True at the first appearance of each key that is not known."""
    is_new: Mask = pc.index_in(keys, keys).to_numpy() == np.arange(len(keys))
    if len(known):
        is_new[pc.index_in(known, keys).drop_null().to_numpy()] = False
    return is_new


def _newly_visible(change: Transaction, table: str, id_column: str) -> int:
    """How many rows the table's view gains: there a bare statement gives way to its enveloped twin."""
    added = [part for part in change.added if part.table == table]
    if not added:
        return 0
    columns = [id_column, "content_id"]
    new = read_parts(change.staging, table, added, columns)
    old = read_parts(change.root, table, overlapping(change, table, added), columns)
    old = old.filter(pc.is_in(old["content_id"], new["content_id"].combine_chunks()))
    return _visible(pa.concat_tables([old, new])) - _visible(old)


def _visible(rows: pa.Table) -> int:
    ids, contents = rows.columns
    enveloped = pc.starts_with(ids, "art_")
    has_twin = pc.is_in(contents, contents.filter(enveloped).combine_chunks())
    return int(pc.count_distinct(ids.filter(pc.or_(enveloped, pc.invert(has_twin)))).as_py())
