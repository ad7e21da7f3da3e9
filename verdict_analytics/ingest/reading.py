"""The ingest task: read some pieces of files, and stage what they hold as Parquet parts.

A task touches nothing but new files in the staging folder, so it can run anywhere, and more than once.
"""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from io import BufferedReader
from pathlib import Path

from verdict_analytics.errors import VerdictAnalyticsError
from verdict_analytics.ingest.files import streams
from verdict_analytics.ingest.files.split import MAX_NESTING, Broken, Splitter
from verdict_analytics.ingest.sources import file_kinds
from verdict_analytics.ingest.sources.formats import MARKERS, recognise
from verdict_analytics.ingest.sources.record import Row, Sighting
from verdict_analytics.ingest.staging import Stage
from verdict_analytics.ingest.traces.flatten import PlacedTrace
from verdict_analytics.ingest.values import BadRecord, content_id
from verdict_analytics.store.manifest import Part

_OBJECTS_PER_COLLECTION = 500_000


@dataclass(frozen=True, slots=True)
class Piece:
    """A file, or a range of one. A piece that starts at a cut begins with the first record after it."""

    path: str
    start: int = 0
    stop: int | None = None
    at_cut: bool = False


@dataclass(frozen=True)
class Task:
    staging: Path
    pieces: tuple[Piece, ...]
    first_piece: int  # the number of its first piece, among all of this ingest


@dataclass(slots=True)
class PieceResult:
    """Lines are counted from 0 at `start`: only the coordinator knows how many came before."""

    start: int = 0
    end: int = 0
    lines: int = 0
    checksum: int | None = None  # None where the file cannot be read on from the middle
    resume: tuple[int, int] | None = None  # offset and line
    recognised: bool = False
    failed: bool = False  # the file could not be opened, which may be different next time


@dataclass
class TaskResult:
    pieces: list[PieceResult] = field(default_factory=list)
    parts: list[Part] = field(default_factory=list)
    skipped: int = 0
    flagged: int = 0
    notes: list[str] = field(default_factory=list)


# A staged line number carries its piece's number in the high bits, until the coordinator makes it a real one.
LINE_BITS = 36


def read_pieces(task: Task) -> TaskResult:
    if not task.staging.is_dir():
        raise VerdictAnalyticsError(
            f"A worker cannot see {task.staging}. Workers need the archive and the inputs on a shared file system, "
            "at the same paths."
        )
    sys.setrecursionlimit(max(sys.getrecursionlimit(), 2 * MAX_NESTING + 1000))
    stage, result = Stage(task.staging), TaskResult()
    with _collecting_seldom():
        for number, piece in enumerate(task.pieces, task.first_piece):
            result.pieces.append(_PieceReader(stage, result, piece, number << LINE_BITS).read())
        stage.write()
    result.parts, result.flagged = stage.parts, stage.flagged
    return result


@contextmanager
def _collecting_seldom() -> Iterator[None]:
    """Parsed JSON has no cycles, and looking for them among a batch's objects takes a tenth of the time."""
    usual = gc.get_threshold()
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    try:
        yield
    finally:
        if usual[0] != _OBJECTS_PER_COLLECTION:  # else another thread's task set it, and will restore it
            gc.set_threshold(*usual)


class _PieceReader:
    def __init__(self, stage: Stage, task_result: TaskResult, piece: Piece, first_line: int) -> None:
        self._stage, self._piece, self._first_line = stage, piece, first_line
        self._task_result = task_result
        self._file = printable(piece.path)
        self._result = PieceResult()

    def read(self) -> PieceResult:
        try:
            file = streams.open_file(self._piece.path)
        except OSError as error:
            self._refuse(0, f"the file cannot be opened: {error.strerror}. Check it, and ingest it again")
            self._result.failed = True
            return self._result
        with file:
            if self._piece.start:
                self._read_records(file)
            else:
                self._read_from_start(file)
        return self._result

    def _read_from_start(self, file: BufferedReader) -> None:
        head = streams.read_up_to(streams.reader(file), file_kinds.HEAD_BYTES)
        file.seek(0)
        kind = file_kinds.kind_of(self._piece.path, head)
        if kind == "not utf-8":
            self._refuse(0, "the file is not UTF-8 (PowerShell's > writes UTF-16). Save it as UTF-8")
        elif kind == "other" and not (streams.is_compressed(file) and not head):
            self._task_result.skipped += 1
        elif not self._read_model(file, head, is_xml=kind == "xml"):
            file.seek(0)
            self._read_records(file)

    def _read_model(self, file: BufferedReader, head: bytes, *, is_xml: bool) -> bool:
        """Read the file as a model, if it is one."""
        name = streams.plain_name(self._file)
        certain = is_xml or name.lower().endswith(".vdj")
        if not certain and not file_kinds.MODEL_KEYS.search(head):
            return False
        # Imported late: most tasks meet no model.
        from verdict_analytics.ingest.sources.models import model_rows
        from verdict_analytics.model.read import MAX_BYTES, ModelError, read_model

        data = streams.read_up_to(streams.reader(file), MAX_BYTES + 1)
        if not certain and not file_kinds.is_vdj(data):
            return False
        self._result.recognised = True
        try:
            model = read_model(data, name)
        except ModelError as error:
            self._refuse((error.line or 1) - 1, f"not a valid model: {error.reason}")
        else:
            self._stage.write_alone(list(model_rows(model, self._file)))
            self._task_result.notes += [f"{self._file}: {problem}" for problem in model.problems]
        return True

    def _read_records(self, file: BufferedReader) -> None:
        piece, result, stage = self._piece, self._result, self._stage
        resumable = not streams.is_compressed(file)
        read = streams.reader(file)
        if piece.start:
            file.seek(_next_record(file, piece.start) if piece.at_cut else piece.start)
        result.start = result.end = file.tell() if resumable else 0
        if piece.stop is not None and result.start >= piece.stop:
            result.checksum = 0
            return
        splitter = Splitter(read, recognise, result.start, self._first_line, piece.stop)
        empty = True
        for line, offset, found in splitter:
            empty = False
            if isinstance(found, Broken):
                stage.reject(self._file, line, offset, found.reason, unfinished=found.unfinished)
                result.recognised = result.recognised or bool(MARKERS.search(found.start))
            elif found:
                result.recognised = True
                for item in found:
                    self._keep(item, line, offset)
            else:
                self._task_result.skipped += 1
                continue
            stage.passed(splitter.offset - offset)
        self._task_result.skipped += empty and not piece.start
        result.end, result.lines = splitter.offset, splitter.line - self._first_line
        if resumable:
            result.checksum = splitter.checksum
            if splitter.resume[0] > result.start:
                result.resume = (splitter.resume[0], splitter.resume[1] - self._first_line)

    def _keep(self, item: Sighting | Row | BadRecord, line: int, offset: int) -> None:
        if isinstance(item, Sighting):
            self._stage.add(PlacedTrace(*item, self._file, line, offset))
        elif isinstance(item, BadRecord):
            self._stage.reject(self._file, line, offset, str(item))
        else:
            if item.table == "untraced":
                item.values["file"] = self._file
                if item.values["reported_at"] is None:  # two such replies can be equal, so their place counts too
                    place = (Path(streams.plain_name(self._file)).name, offset)
                    item.values["report_id"] = content_id(item.values["report_id"], place)
            self._stage.add(item)

    def _refuse(self, line: int, reason: str) -> None:
        self._stage.reject(self._file, self._first_line + line, 0, reason)


def printable(path: str) -> str:
    """A file's name need not be UTF-8, but a Parquet string must be."""
    return path.encode(errors="backslashreplace").decode()


def _next_record(file: BufferedReader, cut: int) -> int:
    """The offset of the first line, from `cut` on, that starts with a brace; else the end of the file."""
    offset = cut - 1
    while True:
        file.seek(offset)
        chunk = file.read(2**16)
        if (found := chunk.find(b"\n{")) >= 0:
            return offset + found + 1
        if len(chunk) < 2:
            return offset + len(chunk)
        offset += len(chunk) - 1
