"""The index of trace ids: which traces an archive has seen, and when each started.

A trace's start says which parts can hold it, so neither a duplicate check nor opening a trace scans the archive.
"""

from binascii import unhexlify
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from verdict_analytics.store.locations import Location, local_paths
from verdict_analytics.store.manifest import Part
from verdict_analytics.store.schemas import INT, TABLES

_SCHEMA = TABLES["trace_keys"].schema


def prefixes(ids: pa.Array | pa.ChunkedArray, start: int = 0) -> pa.Array:
    """The 64 bits that the hexadecimal digits of each id spell, from `start` on."""
    sliced = pa.chunked_array(pc.binary_slice(ids.cast(pa.binary()), start, start + 16)).combine_chunks()
    digits = sliced.buffers()[2][: 16 * len(sliced)] if len(sliced) else b""
    return pa.array(np.frombuffer(unhexlify(digits), ">u8").astype(np.uint64))


def keys_of(rows: pa.Table) -> pa.Table:
    """Index rows for rows that have `trace_id` and `started_at`."""
    return pa.table([prefixes(rows["trace_id"]), rows["started_at"]], schema=_SCHEMA)


def packed(keys: pa.Table) -> pa.Array:
    """Each index row as one value, for set operations."""
    pairs = np.column_stack([keys["id_prefix"].to_numpy(), keys["started_at"].cast(INT).to_numpy().view(np.uint64)])
    return pa.FixedSizeBinaryArray.from_buffers(pa.binary(16), len(pairs), [None, pa.py_buffer(pairs)])


def matching(root: Location, parts: Iterable[Part], wanted: pa.Array | pa.ChunkedArray) -> pa.Table:
    """The index rows that have one of these prefixes. Parts are sorted, so a few prefixes read a few row groups."""
    ordered = np.sort(np.asarray(wanted))
    found = [_SCHEMA.empty_table()]
    for path in local_paths(root, parts):
        with pq.ParquetFile(path) as file:
            for group in range(file.num_row_groups):
                span = file.metadata.row_group(group).column(0).statistics
                first = ordered.searchsorted(np.uint64(span.min))
                near = ordered[first : ordered.searchsorted(np.uint64(span.max), "right")]
                if len(near):
                    stored = file.read_row_group(group, ["id_prefix"], use_threads=False).column(0).to_numpy()
                    if (stored[stored.searchsorted(near)] == near).any():
                        is_wanted = near.take(near.searchsorted(stored), mode="clip") == stored
                        found.append(file.read_row_group(group).filter(is_wanted))
    return pa.concat_tables(found)
