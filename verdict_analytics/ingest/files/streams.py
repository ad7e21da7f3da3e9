"""Reading a source file's bytes, decompressed."""

import bz2
import gzip
import lzma
import re
import sys
import zlib
from collections.abc import Callable
from io import BufferedReader

from verdict_analytics.ingest.files.split import Unreadable

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

# Real logs shrink up to about 100 times. A file may expand to the allowance plus this ratio of what has been read.
MAX_EXPANSION = 500
EXPANSION_ALLOWANCE = 256 * 2**20

_DECOMPRESSORS = {b"\x1f\x8b": gzip.open, b"\x28\xb5": zstd.open, b"\xfd7zXZ": lzma.open, b"BZh9": bz2.open}


def is_compressed(file: BufferedReader) -> bool:
    return file.peek(5).startswith(tuple(_DECOMPRESSORS))


def reader(file: BufferedReader) -> Callable[[int], bytes]:
    """Reads on from the start of a file. Whatever precedes a fault in a compressed file is still delivered."""
    if not is_compressed(file):
        return file.read
    magic = next(each for each in _DECOMPRESSORS if file.peek(5).startswith(each))
    stream = _DECOMPRESSORS[magic](file)  # type: ignore[operator]
    produced = 0

    def read(size: int) -> bytes:
        nonlocal produced
        if produced > EXPANSION_ALLOWANCE + MAX_EXPANSION * file.tell():
            raise Unreadable(
                f"the file expands more than {MAX_EXPANSION} times, so the rest was not read. If it is genuine, "
                "decompress it first"
            )
        try:
            data: bytes = stream.read1(size)
        except (EOFError, OSError, zlib.error, zstd.ZstdError, lzma.LZMAError):
            raise Unreadable("the compressed data is cut short or damaged from here on. Copy the file again") from None
        produced += len(data)
        return data

    return read


def read_up_to(read: Callable[[int], bytes], size: int) -> bytes:
    """Fewer bytes only where the stream ends or fails."""
    data = bytearray()
    try:
        while len(data) < size and (chunk := read(size - len(data))):
            data += chunk
    except Unreadable:
        pass  # whoever reads the file in full reports it
    return bytes(data)


def plain_name(path: str) -> str:
    return re.sub(r"\.(gz|zst|zstd|xz|bz2)$", "", path, flags=re.IGNORECASE)
