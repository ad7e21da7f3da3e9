"""Dividing files into tasks of about equal work: small files share one, and a large log is cut into several."""

import math
from collections.abc import Container, Mapping

from verdict_analytics.ingest.files import streams
from verdict_analytics.ingest.files.split import RECORD_AT_MARGIN
from verdict_analytics.ingest.read_positions import FileState
from verdict_analytics.ingest.reading import FileRange, ReadingTask
from verdict_analytics.ingest.sources.file_kinds import HEAD_BYTES, kind_of
from verdict_analytics.store.locations import Location, open_source

WORTH_A_POOL = 48 * 2**20  # below this, starting workers takes longer than they save
_LARGEST_TASK = 64 * 2**20
_SMALLEST_TASK = 2**20
_COST_OF_A_FILE = 4096  # opening one takes as long as reading this many bytes
_USUAL_COMPRESSION = 15


def work(path: str, size: int) -> int:
    """Roughly how many bytes of JSON reading `size` bytes of the file amounts to."""
    expansion = 1 if streams.plain_name(path) == path else _USUAL_COMPRESSION
    return size * expansion + _COST_OF_A_FILE


def plan(staging: Location, files: Mapping[str, FileState], workers: int, uncut: Container[str]) -> list[ReadingTask]:
    total = sum(work(path, state.unread_bytes) for path, state in files.items())
    rounds = math.ceil(total / (_LARGEST_TASK * workers)) or 1
    target = max(math.ceil(total / (rounds * workers)), _SMALLEST_TASK)
    tasks: list[ReadingTask] = []
    pieces: list[FileRange] = []
    load = numbered = 0
    for path, state in files.items():
        cost = work(path, state.unread_bytes)
        count = math.ceil(cost / target) if cost > target and path not in uncut and _can_be_cut(path) else 1
        for piece in _cut(path, state, count):
            if pieces and load + cost / count > 1.05 * target:
                tasks.append(ReadingTask(staging, tuple(pieces), numbered))
                pieces, load, numbered = [], 0, numbered + len(pieces)
            pieces.append(piece)
            load += cost // count
    return [*tasks, ReadingTask(staging, tuple(pieces), numbered)] if pieces else tasks


def _cut(path: str, state: FileState, count: int) -> list[FileRange]:
    start, length = state.resume_offset, state.unread_bytes
    cuts = [start + length * index // count for index in range(count)]
    return [FileRange(path, cut, stop, at_cut=cut != start) for cut, stop in zip(cuts, [*cuts[1:], None], strict=True)]


def _can_be_cut(path: str) -> bool:
    """Whether records start at the beginning of lines, as in logs, in JSON Lines and in appended documents."""
    try:
        with open_source(path) as file:
            head = b"" if streams.is_compressed(file) else file.read(2**20)
    except OSError:
        return False
    kind = kind_of(path, head[:HEAD_BYTES])
    is_one_array = head.removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"[") and kind != "text"
    return kind in ("json", "json log", "text") and not is_one_array and bool(RECORD_AT_MARGIN.search(head))
