"""The ingest task: read some pieces of files, and stage what they hold as Parquet parts.

A task touches nothing but new files in the staging folder, so it can run anywhere, and more than once.
"""

import gc
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from io import BufferedReader
from pathlib import Path

import msgspec
import pyarrow as pa

from verdict_analytics.errors import VerdictAnalyticsError
from verdict_analytics.ingest.files import streams
from verdict_analytics.ingest.files.split import MAX_NESTING, Broken, Splitter
from verdict_analytics.ingest.sources.containers import MARKERS, recognise
from verdict_analytics.ingest.sources.flatten import Sighting, flatten
from verdict_analytics.ingest.sources.treeship import Row
from verdict_analytics.ingest.sources.wire import Object
from verdict_analytics.ingest.values import BadRecord, content_id, decode
from verdict_analytics.store.manifest import Part
from verdict_analytics.store.parts import write_family
from verdict_analytics.store.schemas import DEPENDENTS, TABLES

# Traces are flattened a batch at a time, and written when there are enough for a part.
_BATCH_BYTES = 4 * 2**20
_PART_BYTES = 96 * 2**20
_PART_ROWS = 100_000
_OBJECTS_PER_COLLECTION = 500_000
_MODEL_KEYS = re.compile(rb'"(?:vdj|decisions|business_knowledge_models|decision_services|input_data)"\s*:')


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
    stage = _Stage(task.staging)
    with _collecting_seldom():
        for number, piece in enumerate(task.pieces, task.first_piece):
            stage.result.pieces.append(_PieceReader(stage, piece, number << LINE_BITS).read())
        stage.write()
    return stage.result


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


class _Stage:
    """Rows on their way to parts."""

    def __init__(self, folder: Path) -> None:
        self.result = TaskResult()
        self._folder = folder
        self._sightings: list[Sighting] = []
        self._rows: defaultdict[str, list[Object]] = defaultdict(list)
        self._batches: defaultdict[str, list[pa.Table]] = defaultdict(list)
        self._batch_bytes = self._part_bytes = self._part_rows = 0

    def add(self, item: Sighting | Row) -> None:
        if isinstance(item, Sighting):
            self._sightings.append(item)
        else:
            self._rows[item.table].append(item.values)
            self.result.flagged += bool(item.values.get("flags"))

    def reject(self, file: str, line: int, offset: int, reason: str, *, unfinished: bool = False) -> None:
        reason = f"{reason.rstrip('.')}."
        self._rows["rejects"].append(
            {"file": file, "line": line, "reason": reason, "unfinished": unfinished, "offset": offset}
        )

    def passed(self, size: int) -> None:
        """Note that a record of this size has been added, whole."""
        self._batch_bytes += size
        if self._batch_bytes >= _BATCH_BYTES:
            self._close_batch()
            if self._part_bytes >= _PART_BYTES or self._part_rows >= _PART_ROWS:
                self.write()

    def write(self) -> None:
        self._close_batch()
        tables = {table: pa.concat_tables(batches) for table, batches in self._batches.items()}
        self.result.parts += write_family(self._folder, tables)
        self._batches.clear()
        self._part_bytes = self._part_rows = 0

    def write_alone(self, rows: list[Row]) -> None:
        """Give a model parts of its own, so that a second copy of it can be dropped whole."""
        values = {
            table: [row.values for row in rows if row.table == table] for table in ("models", *DEPENDENTS["models"])
        }
        tables = {table: pa.Table.from_pylist(each, TABLES[table].schema) for table, each in values.items()}
        self.result.parts += write_family(self._folder, tables)

    def _close_batch(self) -> None:
        flattened = flatten(self._sightings) if self._sightings else None
        tables = flattened.tables if flattened else {}
        if flattened:
            self.result.flagged += flattened.flagged
            for sighting, reason in flattened.refused:
                self.reject(sighting.file, sighting.line, sighting.offset, f"not a valid trace: {reason}")
        tables |= {table: pa.Table.from_pylist(rows, TABLES[table].schema) for table, rows in self._rows.items()}
        for table, arrow in tables.items():
            self._batches[table].append(arrow)
            self._part_bytes += arrow.get_total_buffer_size()
        self._part_rows += len(self._sightings)
        self._sightings, self._batch_bytes = [], 0
        self._rows.clear()


class _PieceReader:
    def __init__(self, stage: _Stage, piece: Piece, first_line: int) -> None:
        self._stage, self._piece, self._first_line = stage, piece, first_line
        self._file = printable(piece.path)
        self._result = PieceResult()

    def read(self) -> PieceResult:
        try:
            file = open(self._piece.path, "rb")  # noqa: PTH123, SIM115 - only its opening may fail quietly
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
        head = streams.read_up_to(streams.reader(file), streams.HEAD_BYTES)
        file.seek(0)
        kind = streams.kind_of(self._piece.path, head)
        if kind == "not utf-8":
            self._refuse(0, "the file is not UTF-8 (PowerShell's > writes UTF-16). Save it as UTF-8")
        elif kind == "other" and not (streams.is_compressed(file) and not head):
            self._stage.result.skipped += 1
        elif not self._read_model(file, head, is_xml=kind == "xml"):
            file.seek(0)
            self._read_records(file)

    def _read_model(self, file: BufferedReader, head: bytes, *, is_xml: bool) -> bool:
        """Read the file as a model, if it is one."""
        name = streams.plain_name(self._file)
        certain = is_xml or name.lower().endswith(".vdj")
        if not certain and not _MODEL_KEYS.search(head):
            return False
        # Imported late: most tasks meet no model.
        from verdict_analytics.ingest.sources.models import model_rows
        from verdict_analytics.model.read import MAX_BYTES, ModelError, read_model

        data = streams.read_up_to(streams.reader(file), MAX_BYTES + 1)
        if not certain and not _is_vdj(data):
            return False
        self._result.recognised = True
        try:
            model = read_model(data, name)
        except ModelError as error:
            self._refuse((error.line or 1) - 1, f"not a valid model: {error.reason}")
        else:
            self._stage.write_alone(list(model_rows(model, self._file)))
            self._stage.result.notes += [f"{self._file}: {problem}" for problem in model.problems]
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
                stage.result.skipped += 1
                continue
            stage.passed(splitter.offset - offset)
        stage.result.skipped += empty and not piece.start
        result.end, result.lines = splitter.offset, splitter.line - self._first_line
        if resumable:
            result.checksum = splitter.checksum
            if splitter.resume[0] > result.start:
                result.resume = (splitter.resume[0], splitter.resume[1] - self._first_line)

    def _keep(self, item: Sighting | Row | BadRecord, line: int, offset: int) -> None:
        if isinstance(item, Sighting):
            self._stage.add(Sighting(item.trace, item.container, item.request_id, self._file, line, offset))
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


def _is_vdj(data: bytes) -> bool:
    """VDJ requires no key, so a `.json` file must declare itself, or hold decisions that have logic."""
    try:
        document = decode(data.removeprefix(b"\xef\xbb\xbf"))
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return bool(re.match(rb'\W*"vdj"', data))
    if not isinstance(document, dict):
        return False
    decisions = document.get("decisions")
    has_logic = isinstance(decisions, list) and any(isinstance(each, dict) and "logic" in each for each in decisions)
    return has_logic or "vdj" in document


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
