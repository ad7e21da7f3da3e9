"""Merging small parts into large ones: a few at each ingest, and all of them in `compact`."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from verdict_analytics.store.backends.interface import DamagedParts
from verdict_analytics.store.manifest import Part
from verdict_analytics.store.parts import Derivation, families, read_parts, require_sound, write_family
from verdict_analytics.store.schemas import DEPENDENTS, TABLES
from verdict_analytics.store.transaction import Transaction

Family = list[Part]

# A merged part is about the size that a large ingest writes, so that whoever reads one has a bound on memory.
_MERGED_BYTES = 6 * 2**20
_MERGED_ROWS = 200_000
_INDEX_ROWS = 10_000_000
_DERIVED = ("table_runs", "agent_calls", "cases")
_CROWDED = 12  # small parts of one table
_TABLES_PER_INGEST = 2  # so that no one ingest pays for every table's merge


def all_merges(change: Transaction, derive: Derivation) -> Iterator[list[Family]]:
    """Traces that have no current `cases` part are rewritten even where they have no neighbour to merge with."""
    for table, stored in _families_by_table(change).items():
        for run in _runs(stored):
            if len(run) > 1 or (table == "traces" and not derive.stored_in(run[0])):
                yield run


def merge_crowded(change: Transaction, derive: Derivation) -> list[str]:
    """Merge the smallest parts of the tables that have many. Gives what was wrong with any that had to be left."""
    small = [[f for f in stored if _share(f).max() < 0.5] for stored in _families_by_table(change).values()]
    crowded = sorted((each for each in small if len(each) >= _CROWDED), key=len, reverse=True)
    faults = []
    for candidates in crowded[:_TABLES_PER_INGEST]:
        for run in _runs(_smallest(candidates)):
            try:
                if len(run) > 1:
                    merge(change, run, derive)
            except DamagedParts as error:
                faults.append(str(error))
    return faults


def merge(change: Transaction, run: list[Family], derive: Derivation) -> None:
    parts = [part for family in run for part in family]
    sources = [part for part in parts if part.table not in _DERIVED]
    # A new part gets a new checksum, so damage must not be carried into it.
    require_sound(change.root, sources, thorough=True)
    tables = {}
    for table in dict.fromkeys(part.table for part in sources):
        rows = read_parts(change.root, table, [part for part in sources if part.table == table])
        tables[table] = _latest_states(rows) if table == "files" else rows
    change.added += write_family(change.staging, tables, derive)
    change.remove(parts)


def _families_by_table(change: Transaction) -> dict[str, list[Family]]:
    dependents = {name for names in DEPENDENTS.values() for name in names}
    parts = [part for part in change.manifest.parts if part not in change.removed]
    return {table: families(parts, table) for table in TABLES if table not in dependents}


def _smallest(candidates: list[Family]) -> list[Family]:
    """The smaller half, and each next one that is not much larger than those together.

    A row is thus rewritten only as its part grows by half or more, which is a few times in all.
    """
    ordered = sorted(candidates, key=lambda family: family[0].rows)
    count = _CROWDED // 2
    while count < len(ordered) and ordered[count][0].rows <= 2 * sum(family[0].rows for family in ordered[:count]):
        count += 1
    return ordered[:count]


def _share(family: Family) -> np.ndarray:
    """How much of a merged part's room the family takes, in bytes and in rows."""
    rows = max(part.rows for part in family)
    if TABLES[family[0].table].sorted_by:
        return np.array([0, rows / _INDEX_ROWS])
    return np.array([sum(part.bytes for part in family) / _MERGED_BYTES, rows / _MERGED_ROWS])


def _runs(stored: list[Family]) -> list[list[Family]]:
    """Groups of neighbours in time, so that merged parts can still be skipped by filters."""
    runs: list[list[Family]] = []
    load = np.zeros(2)
    for family in sorted(stored, key=lambda family: family[0].min_time or 0):
        if not runs or (load + _share(family) > 1).any():
            runs.append([])
            load[:] = 0
        runs[-1].append(family)
        load += _share(family)
    return runs


def _latest_states(files: pa.Table) -> pa.Table:
    files = files.sort_by([("ingest", "descending")])
    names = files["file"].combine_chunks()
    return files.filter(pc.index_in(names, names).to_numpy() == np.arange(len(names)))
