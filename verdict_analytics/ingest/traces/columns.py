"""Building Arrow columns from what the flattener gathers, without a Python object for each row where possible."""

from array import array
from collections.abc import Mapping
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from verdict_analytics.ingest.values import BadRecord, instant
from verdict_analytics.store.schemas import BOOL, TEXT, TIME

Integers = npt.NDArray[np.int64]

NO_TIME = -(2**63)
_NEVER = "0001-01-01T00:00:00Z"  # Go's zero time, on a node that a custom bridge added but never started


class Codes(dict[tuple[Any, ...], int]):
    """Numbers each distinct row as it is first looked up. Most of a node's fields repeat from trace to trace."""

    def __missing__(self, row: tuple[Any, ...]) -> int:
        self[row] = code = len(self)
        return code

    def columns(self, types: Mapping[str, pa.DataType], codes: Integers) -> dict[str, pa.Array]:
        """The row of each code, by column. The code -1 gives nulls, or false."""
        rows, indices = [*self, (None,) * len(types)], pa.array(np.where(codes < 0, len(self), codes))
        pairs = zip(types.items(), zip(*rows, strict=True), strict=True)
        return {name: spread(pa.array(values, kind), indices) for (name, kind), values in pairs}


def by_column(values: "array[int]", width: int) -> Integers:
    """The columns of rows of `width` numbers, which stand end to end."""
    return np.frombuffer(values, np.int64).reshape(-1, width).T


def positions(rows: list[int], size: int) -> Integers:
    """For each of `size` rows, its index in `rows`, or -1 where it is not among them."""
    found = np.full(size, -1)
    found[rows] = np.arange(len(rows))
    return found


def coded(texts: pa.Array, indices: pa.Array) -> pa.Array:
    """`texts.take(indices)` as a dictionary, which Parquet stores like any text but without hashing every row."""
    distinct = texts.dictionary_encode()
    return pa.DictionaryArray.from_arrays(distinct.indices.take(indices), distinct.dictionary)


def spread(column: pa.Array, indices: pa.Array) -> pa.Array:
    """`column.take(indices)`, with false for null in a column of booleans."""
    if column.type == BOOL:
        return column.fill_null(False).take(indices)
    return pa.nulls(len(indices), column.type) if column.null_count == len(column) else column.take(indices)


class JsonLines:
    """JSON values, one to a line, from which columns of JSON text are picked. `null` becomes SQL's null."""

    def __init__(self, text: bytes | bytearray) -> None:
        data = np.frombuffer(text, np.uint8)
        ends = np.flatnonzero(data == ord("\n"))
        # The even items of this array are the lines, and the odd ones their line ends.
        offsets = np.zeros(2 * len(ends) + 1, np.int32)
        offsets[1::2], offsets[2::2] = ends, ends + 1
        self._items = pa.StringArray.from_buffers(2 * len(ends), pa.py_buffer(offsets), pa.py_buffer(text))
        self._is_null = np.append(data[offsets[:-1:2]] == ord("n"), True)

    def column(self, lines: Integers) -> pa.Array:
        """These lines. A negative line gives null."""
        is_null = self._is_null[np.maximum(lines, -1)]
        return pa.nulls(len(lines), TEXT) if is_null.all() else self._items.take(pa.array(2 * lines, mask=is_null))


def hex_texts(digests: bytes | bytearray, length: int, prefix: str = "") -> pa.Array:
    """The first `length` hexadecimal digits of each of these SHA-256 digests, which stand end to end."""
    digits = np.frombuffer(digests.hex().encode(), np.uint8).reshape(-1, 64)[:, :length]
    texts = np.hstack([np.tile(np.frombuffer(prefix.encode(), np.uint8), (len(digits), 1)), digits])
    offsets = np.arange(len(texts) + 1, dtype=np.int32) * np.int32(texts.shape[1])
    return pa.StringArray.from_buffers(len(texts), pa.py_buffer(offsets), pa.py_buffer(texts.tobytes()))


def instants(texts: list[str], trace_count: int) -> tuple[bytes, dict[int, str]]:
    """Little-endian 64-bit nanoseconds for each text, and the reason for each that is no time.

    The first `trace_count` texts are of traces, and the rest of nodes.
    """
    faults = {}
    try:
        times = np.frombuffer(pc.cast(pa.array(texts, TEXT), TIME).buffers()[1], np.int64, len(texts))
    except pa.ArrowInvalid:
        times = np.full(len(texts), NO_TIME)
        for index, text in enumerate(texts):
            if index < trace_count or text != _NEVER:
                try:
                    times[index] = instant(text, "started_at" if index < trace_count else "a node's started_at")
                except BadRecord as error:
                    faults[index] = str(error)
    return times.astype("<i8").tobytes(), faults
