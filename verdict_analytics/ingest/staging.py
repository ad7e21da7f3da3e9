"""Gathering the rows that a task finds, and writing them as Parquet parts in the staging folder."""

from collections import defaultdict

import pyarrow as pa

from verdict_analytics.ingest.sources.record import Row
from verdict_analytics.ingest.traces.flatten import flatten
from verdict_analytics.ingest.traces.gathering import Gathered, PlacedTrace
from verdict_analytics.ingest.values import JsonObject
from verdict_analytics.records.case_table.derive import CASES
from verdict_analytics.store.locations import Location
from verdict_analytics.store.manifest import Part
from verdict_analytics.store.parts import write_family
from verdict_analytics.store.schemas import DEPENDENTS, TABLES

_BATCH_BYTES = 2**18  # of records; what they parse to should fit the processor's cache
_ROWS_PER_TABLE = 1024  # other rows wait as Python objects until there are this many
_PART_BYTES = 96 * 2**20
_PART_ROWS = 100_000


class Stage:
    """Rows on their way to parts."""

    def __init__(self, folder: Location) -> None:
        self.parts: list[Part] = []
        self.flagged = 0  # records kept with a value that could not be used
        self._folder = folder
        self._parsed: list[PlacedTrace] = []
        self._traces = Gathered()
        self._rows: defaultdict[str, list[JsonObject]] = defaultdict(list)
        self._batches: defaultdict[str, list[pa.Table]] = defaultdict(list)
        self._batch_bytes = self._row_bytes = 0

    def add_trace(self, trace: PlacedTrace) -> None:
        self._parsed.append(trace)

    def add(self, row: Row) -> None:
        self._rows[row.table].append(row.values)
        self.flagged += bool(row.values.get("flags"))

    def reject(self, file: str, line: int, offset: int, reason: str, *, unfinished: bool = False) -> None:
        reason = f"{reason.rstrip('.')}."
        self._rows["rejects"].append(
            {"file": file, "line": line, "reason": reason, "unfinished": unfinished, "offset": offset}
        )

    def passed(self, size: int) -> None:
        """Note that a record of this size has been added, whole."""
        self._batch_bytes += size
        if self._batch_bytes >= _BATCH_BYTES:
            self._close_batch(_ROWS_PER_TABLE)
            if self._traces.size + self._row_bytes >= _PART_BYTES or self._traces.trace_count >= _PART_ROWS:
                self.write()

    def write(self) -> None:
        self._close_batch(_ROWS_PER_TABLE)
        traces, self._traces = self._traces, Gathered()
        self.flagged += traces.flagged
        for file, line, offset, reason in traces.refused.values():
            self.reject(file, line, offset, f"not a valid trace: {reason}")
        self._close_batch(1)
        tables = flatten(traces) | {table: pa.concat_tables(batches) for table, batches in self._batches.items()}
        del traces  # its buffers are not needed while the parts are written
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

    def _close_batch(self, fewest_rows: int) -> None:
        if self._parsed:
            self._traces.add(self._parsed)
        self._parsed, self._batch_bytes = [], 0
        for table in [table for table, rows in self._rows.items() if len(rows) >= fewest_rows]:
            batch = pa.Table.from_pylist(self._rows.pop(table), TABLES[table].schema)
            self._batches[table].append(batch)
            self._row_bytes += batch.get_total_buffer_size()
