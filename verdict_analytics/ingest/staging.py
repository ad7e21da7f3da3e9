"""Gathering the rows that a task finds, and writing them as Parquet parts in the staging folder."""

from collections import defaultdict

import pyarrow as pa

from verdict_analytics.ingest.sources.record import Row, Rows
from verdict_analytics.ingest.traces.flatten import flatten
from verdict_analytics.ingest.traces.gathering import Gathered, PlacedTrace
from verdict_analytics.ingest.values import JsonObject
from verdict_analytics.records.case_table.derive import CASES
from verdict_analytics.store.locations import Location
from verdict_analytics.store.manifest import Part
from verdict_analytics.store.parts import write_family
from verdict_analytics.store.schemas import DEPENDENTS, TABLES

_GATHERING_BYTES = 2**17  # of records; the objects of this many traces fit the processor's cache
_BATCH_BYTES = 2**21  # of records; rows other than those of traces wait as Python objects for this long
_PART_BYTES = 96 * 2**20
_PART_ROWS = 100_000


class Stage:
    """Rows on their way to parts."""

    def __init__(self, folder: Location) -> None:
        self.parts: list[Part] = []
        self.flagged = 0  # records kept with a value that could not be used
        self._folder = folder
        self.traces: list[PlacedTrace] = []  # they wait here to be gathered
        self._gathered = Gathered()
        self._rows: defaultdict[str, list[JsonObject]] = defaultdict(list)
        self._batches: defaultdict[str, list[pa.Table]] = defaultdict(list)
        self._waiting_bytes = self._batch_bytes = self._row_bytes = 0

    def add(self, row: Row) -> None:
        self._rows[row.table].append(row.values)
        self.flagged += bool(row.values.get("flags"))

    def add_all(self, rows: Rows) -> None:
        self._rows[rows.table] += rows.values
        self.flagged += sum(1 for values in rows.values if values.get("flags"))

    def reject(self, file: str, line: int, offset: int, reason: str, *, unfinished: bool = False) -> None:
        reason = f"{reason.rstrip('.')}."
        self._rows["rejects"].append(
            {"file": file, "line": line, "reason": reason, "unfinished": unfinished, "offset": offset}
        )

    def passed(self, size: int) -> None:
        """Note that a record of this size has been added, whole."""
        self._waiting_bytes += size
        if self._waiting_bytes < _GATHERING_BYTES:
            return
        self._gather()
        if self._batch_bytes >= _BATCH_BYTES:
            self._close_batch()
            if self._gathered.size + self._row_bytes >= _PART_BYTES or len(self._gathered.hashes) >= _PART_ROWS:
                self.write()

    def write(self) -> None:
        self._gather()
        tables, refused, flagged = flatten(self._gathered)
        self._gathered = Gathered()
        self.flagged += flagged
        for file, line, offset, reason in refused:
            self.reject(file, line, offset, f"not a valid trace: {reason}")
        self._close_batch()
        tables |= {table: pa.concat_tables(batches) for table, batches in self._batches.items()}
        self._batches.clear()
        self._row_bytes = 0
        self.parts += write_family(self._folder, tables, CASES)

    def write_alone(self, rows: list[Row]) -> None:
        """Give a model parts of its own, so that a second copy of it can be dropped whole."""
        values = {
            table: [row.values for row in rows if row.table == table] for table in ("models", *DEPENDENTS["models"])
        }
        tables = {table: pa.Table.from_pylist(each, TABLES[table].schema) for table, each in values.items()}
        self.parts += write_family(self._folder, tables, CASES)

    def _gather(self) -> None:
        self._gathered.add(self.traces)
        self.traces.clear()
        self._batch_bytes += self._waiting_bytes
        self._waiting_bytes = 0

    def _close_batch(self) -> None:
        for table, rows in self._rows.items():
            batch = pa.Table.from_struct_array(pa.array(rows, pa.struct(TABLES[table].schema)))
            self._batches[table].append(batch)
            self._row_bytes += batch.get_total_buffer_size()
        self._rows.clear()
        self._batch_bytes = 0
