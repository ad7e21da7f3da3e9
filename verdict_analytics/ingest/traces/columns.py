"""Building Arrow columns from what the flattener gathers, without a Python object for each row where possible."""

from array import array
from collections.abc import Mapping
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from verdict_analytics.ingest.values import BadRecord, decode, instant
from verdict_analytics.store.schemas import BOOL, INT, TEXT, TIME

Integers = npt.NDArray[np.int64]

NO_TIME = -(2**63)
_NEVER = "0001-01-01T00:00:00Z"  # Go's zero time, on a node that a custom bridge added but never started
_TIME_NAMES = ("a node's started_at", "started_at")
_TIMES_PER_CAST = 2048  # one that Arrow cannot read sends this many through Python


class Codes(dict[tuple[Any, ...], int]):
    """Numbers each distinct row as it is first looked up. Most of a node's fields repeat from trace to trace."""

    def __missing__(self, row: tuple[Any, ...]) -> int:
        self[row] = code = len(self)
        return code

    def columns(self, types: Mapping[str, pa.DataType], codes: Integers) -> dict[str, pa.Array]:
        """The row of each code, by column. What a short row leaves off is null, or false."""
        rows, indices = [row + (None,) * (len(types) - len(row)) for row in self], pa.array(codes)
        pairs = zip(types.items(), zip(*rows, strict=True), strict=True)
        return {name: spread(pa.array(values, kind), indices) for (name, kind), values in pairs}


def by_column(values: "array[int]", width: int) -> Integers:
    """The columns of rows of `width` numbers, which stand end to end."""
    return np.frombuffer(values, np.int64).reshape(-1, width).T


def positions(rows: list[int] | Integers, size: int) -> Integers:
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

    def __init__(self, text: bytes, trimmed: int = 0) -> None:
        """`trimmed` bytes are left off both ends of each line, such as the quotes of strings."""
        data = np.frombuffer(text, np.uint8)
        ends = np.flatnonzero(data == ord("\n"))
        starts = np.append(0, ends + 1)[:-1]
        # The even items of this array are the lines, and the odd ones what lies between them.
        offsets = np.full(2 * len(ends) + 1, len(data), np.int32)
        offsets[:-1:2], offsets[1::2] = starts + trimmed, ends - trimmed
        self._items = pa.StringArray.from_buffers(2 * len(ends), pa.py_buffer(offsets), pa.py_buffer(text))
        self._is_null = np.append(data[starts] == ord("n"), True)

    def every(self) -> pa.Array:
        return self.column(np.arange(len(self._items) // 2))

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


def instants(lines: bytes, of_traces: Integers) -> tuple[Integers, dict[int, str]]:
    """Nanoseconds for each JSON line, and the reason for each that is no time. Lines not `of_traces` are of nodes."""
    texts, faults = JsonLines(lines, trimmed=1).every(), {}
    times, is_trace = np.full(len(texts), NO_TIME), np.zeros(len(texts), np.bool_)
    is_trace[of_traces] = True
    for start in range(0, len(texts), _TIMES_PER_CAST):
        batch = texts[start : start + _TIMES_PER_CAST]
        try:
            times[start : start + len(batch)] = batch.cast(TIME).view(INT).to_numpy()
        except pa.ArrowInvalid:
            for index, text in enumerate(batch.to_pylist(), start):
                if is_trace[index] or text != _NEVER:
                    try:
                        times[index] = instant(decode(f'"{text}"'), _TIME_NAMES[int(is_trace[index])])
                    except BadRecord as error:
                        faults[index] = str(error)
    return times, faults
