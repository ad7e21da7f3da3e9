"""The ingest task: read some pieces of files, and stage what they hold as Parquet parts.

A task touches nothing but new files in the staging folder, so it can run anywhere, and more than once.
"""

import sys
from dataclasses import dataclass, field
from io import BufferedReader
from pathlib import Path

from verdict_analytics.errors import VerdictAnalyticsError
from verdict_analytics.garbage_collection import collecting_seldom
from verdict_analytics.ingest.files import streams
from verdict_analytics.ingest.files.split import MAX_NESTING, RECORD_AT_MARGIN, Splitter
from verdict_analytics.ingest.scanning import Scanner
from verdict_analytics.ingest.sources import file_kinds
from verdict_analytics.ingest.sources.formats import parse
from verdict_analytics.ingest.staging import Stage
from verdict_analytics.store.locations import Location, open_source
from verdict_analytics.store.manifest import Part

_LOOK_BACK = 2**19  # a split line longer than this, if a cut falls in it, makes its file be read in one piece


@dataclass(frozen=True, slots=True)
class FileRange:
    """A file, or a range of one. A piece that starts at a cut begins with the first record after it."""

    path: str
    start: int = 0
    stop: int | None = None
    at_cut: bool = False


@dataclass(frozen=True)
class ReadingTask:
    staging: Location
    pieces: tuple[FileRange, ...]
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


def read_pieces(task: ReadingTask) -> TaskResult:
    if isinstance(task.staging, Path) and not task.staging.is_dir():
        raise VerdictAnalyticsError(
            f"A worker cannot see {task.staging}. Workers need the archive and the inputs on a shared file system, "
            "at the same paths."
        )
    sys.setrecursionlimit(max(sys.getrecursionlimit(), 2 * MAX_NESTING + 1000))
    stage, result = Stage(task.staging), TaskResult()
    with collecting_seldom():
        for number, piece in enumerate(task.pieces, task.first_piece):
            result.pieces.append(_PieceReader(stage, result, piece, number << LINE_BITS).read())
        stage.write()
    result.parts, result.flagged = stage.parts, stage.flagged
    return result


class _PieceReader:
    def __init__(self, stage: Stage, task_result: TaskResult, piece: FileRange, first_line: int) -> None:
        self._stage, self._piece, self._first_line = stage, piece, first_line
        self._task_result = task_result
        self._file = printable(piece.path)
        self._result = PieceResult()

    def read(self) -> PieceResult:
        try:
            file = open_source(self._piece.path)
        except OSError as error:
            self._refuse(0, f"the file cannot be opened: {error.strerror}. Check it, and ingest it again")
            self._result.failed = True
            return self._result
        with file:
            head = streams.read_up_to(streams.reader(file), file_kinds.HEAD_BYTES)
            file.seek(0)
            kind = file_kinds.kind_of(self._piece.path, head)
            if self._piece.start:
                self._read_records(file, kind)
            elif reason := file_kinds.refusal(self._piece.path, head):
                self._refuse(0, reason)
            elif kind == "other":
                self._task_result.skipped += 1
            elif kind == "text" or not self._read_model(file, head, is_xml=kind == "xml"):
                self._result.recognised = file_kinds.is_empty_log(self._piece.path, head)
                self._read_records(file, kind)
        return self._result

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

    def _read_records(self, file: BufferedReader, kind: file_kinds.Kind) -> None:
        piece, result = self._piece, self._result
        file.seek(0)
        resumable, read = not streams.is_compressed(file), streams.reader(file)
        if piece.start:
            file.seek(_start_after(file, piece.start, kind) if piece.at_cut else piece.start)
        result.start = result.end = file.tell() if resumable else 0
        if piece.stop is not None and result.start >= piece.stop:
            result.checksum = 0
            return
        splitter = Splitter(read, parse, result.start, self._first_line, piece.stop, mostly_text=kind == "text")
        scanner = Scanner(self._stage, self._file, kind)
        scanner.scan(splitter)
        result.recognised |= scanner.recognised
        # A text file with nothing of ours counts once, not once for each of its lines.
        is_stranger = not result.recognised and (kind == "text" or not scanner.skipped)
        self._task_result.skipped += not piece.start if is_stranger else scanner.skipped
        result.end, result.lines = splitter.offset, splitter.line - self._first_line
        if resumable:
            result.checksum = splitter.checksum
            if splitter.resume[0] > result.start:
                result.resume = (splitter.resume[0], splitter.resume[1] - self._first_line)

    def _refuse(self, line: int, reason: str) -> None:
        self._stage.reject(self._file, self._first_line + line, 0, reason)


def printable(path: str) -> str:
    """A file's name need not be UTF-8, but a Parquet string must be."""
    return path.encode(errors="backslashreplace").decode()


def _start_after(file: BufferedReader, cut: int, kind: file_kinds.Kind) -> int:
    """Where the piece before `cut` ends. That is found by reading its last stretch, which may hold a split line."""
    start = _next_record(file, cut - _LOOK_BACK) if cut > _LOOK_BACK else 0
    if start >= cut:
        return start
    file.seek(start)
    splitter = Splitter(file.read, parse, start, 0, cut, mostly_text=kind == "text")
    Scanner(None, "", kind).scan(splitter)
    return splitter.offset


def _next_record(file: BufferedReader, cut: int) -> int:
    """The offset of the first line, from `cut` on, that can start a record; else the end of the file."""
    offset = cut - 1
    while True:
        file.seek(offset)
        chunk = file.read(2**16)
        if found := RECORD_AT_MARGIN.search(chunk):
            return offset + found.start() + 1
        if len(chunk) < 2:
            return offset + len(chunk)
        offset += len(chunk) - 1
