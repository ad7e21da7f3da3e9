"""Where things were found: `trace_refs`, and the line numbers that tasks could not know."""

from collections.abc import Sequence

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from verdict_analytics.ingest.dedupe import overlapping
from verdict_analytics.ingest.reading import LINE_BITS
from verdict_analytics.store import index
from verdict_analytics.store.manifest import Part
from verdict_analytics.store.parts import read_part
from verdict_analytics.store.schemas import INT, TEXT
from verdict_analytics.store.transaction import Transaction

FirstLines = npt.NDArray[np.int64]  # the line at which each piece starts, by piece number


def add_refs(change: Transaction, staged: Sequence[Part], first_lines: FirstLines, reread: set[str]) -> int:
    """Add each place that is not yet recorded. Gives how many were places of forgotten traces, and so left out."""
    forgotten, reread_files = 0, pa.array(sorted(reread), TEXT)
    for part in (part for part in staged if part.table == "trace_refs"):
        rows = with_real_lines(read_part(change.staging, part), first_lines)
        if tombstones := overlapping(change, "forgotten", [part]):
            keys = index.keys_of(rows)
            gone = index.packed(index.matching(change.root, tombstones, keys["id_prefix"]))
            rows = rows.filter(pc.invert(pc.is_in(index.packed(keys), gone)))
            forgotten += part.rows - rows.num_rows
        if reread and pc.any(pc.is_in(rows["file"], reread_files)).as_py():
            for known in overlapping(change, "trace_refs", [part]):
                recorded = _places(read_part(change.root, known, ["trace_id", "file", "line"]))
                rows = rows.filter(pc.invert(pc.is_in(_places(rows), recorded.combine_chunks())))
        change.append("trace_refs", rows)
    return forgotten


def with_real_lines(rows: pa.Table, first_lines: FirstLines) -> pa.Table:
    staged = rows["line"].to_numpy()
    lines = first_lines[staged >> LINE_BITS] + (staged & (2**LINE_BITS - 1))
    return rows.set_column(rows.column_names.index("line"), "line", pa.array(lines, INT))


def _places(rows: pa.Table) -> pa.ChunkedArray:
    return pc.binary_join_element_wise(rows["trace_id"], rows["line"].cast(TEXT), rows["file"], ":")
