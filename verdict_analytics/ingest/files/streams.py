"""A file's bytes, decompressed, and what sort of file it is."""

import gzip
import re
import sys
import zlib
from collections.abc import Callable
from io import BufferedReader
from pathlib import PurePath
from typing import Literal

from verdict_analytics.ingest.files.split import Unreadable
from verdict_analytics.ingest.sources.containers import MARKERS

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

# Real logs shrink up to about 100 times. A file may expand to the allowance plus this ratio of what has been read.
MAX_EXPANSION = 500
EXPANSION_ALLOWANCE = 256 * 2**20
HEAD_BYTES = 2**16

Kind = Literal["json", "xml", "not utf-8", "other"]

_DECOMPRESSORS = {b"\x1f\x8b": gzip.open, b"\x28\xb5": zstd.open}
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson", ".treeship", ".vdj")
_PROSE_SUFFIXES = (".md", ".rst", ".html", ".ipynb", ".py", ".go", ".rs")  # a trace in one of these is an example
_OPENS_JSON = re.compile(rb'(?:\xef\xbb\xbf)?[\s\x1e]*(?:\[\s*)?\{\s*"')
_OPENS_XML = re.compile(rb"(?:\xef\xbb\xbf)?\s*<")
_DMN_ROOT = re.compile(rb"<(?:[\w.-]+:)?definitions\b")
_DMN_CONTENT = re.compile(rb"/DMN/|<(?:[\w.-]+:)?(?:decision|inputData|businessKnowledgeModel)\b")


def is_compressed(file: BufferedReader) -> bool:
    return file.peek(2)[:2] in _DECOMPRESSORS


def reader(file: BufferedReader) -> Callable[[int], bytes]:
    """Reads on from the start of a file. Whatever precedes a fault in a compressed file is still delivered."""
    if not is_compressed(file):
        return file.read
    stream = _DECOMPRESSORS[file.peek(2)[:2]](file)  # type: ignore[operator]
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
        except (EOFError, OSError, zlib.error, zstd.ZstdError):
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
    return re.sub(r"\.(gz|zst|zstd)$", "", path, flags=re.IGNORECASE)


def kind_of(path: str, head: bytes) -> Kind:
    """Content decides. A name matters only where content cannot: a broken `.jsonl` is ours, and a README is not."""
    name = PurePath(plain_name(path).lower())
    named = name.suffix in (*_JSON_SUFFIXES, ".dmn")
    if name.suffix in _PROSE_SUFFIXES or name.name.startswith("._"):
        return "other"
    if b"\0" in head[:8] and head.strip(b"\0"):
        wide = head.replace(b"\0", b"")
        if b"\0\0\0\0" not in head[:8] and (named or MARKERS.search(wide)):
            return "not utf-8"
    if _OPENS_JSON.match(head):
        return "json"
    if name.suffix == ".dmn" or (_OPENS_XML.match(head) and _DMN_ROOT.search(head) and _DMN_CONTENT.search(head)):
        return "xml"
    return "json" if named or (b"\0" not in head and b"\n{" in head and MARKERS.search(head)) else "other"
