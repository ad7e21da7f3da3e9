"""What an archive remembers of each file, so that only what is new gets read."""

import hashlib
import zlib
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field, fields, replace
from functools import cache
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from verdict_analytics.ingest.files.discover import File
from verdict_analytics.ingest.reading import PieceResult, printable
from verdict_analytics.store.locations import open_source
from verdict_analytics.store.parts import read_parts
from verdict_analytics.store.schemas import TABLES, TEXT
from verdict_analytics.store.transaction import Transaction
from verdict_analytics.tasks import run_tasks

_FILES_PER_CHECK = 500
# Starts the version of each reader that looks inside log lines. An older one may have skipped traces in any file.
_READS_LOGS = "2:"


@dataclass(frozen=True, slots=True)
class FileState:
    """A row of `files`. Segments cover the bytes that were read, from the start, each with its CRC-32."""

    file: str
    size: int
    mtime_ns: int
    ctime_ns: int
    reader: str = ""
    recognised: bool = False
    resume_offset: int = 0
    resume_line: int = 1
    segment_ends: list[int] = field(default_factory=list)
    segment_checksums: list[int] = field(default_factory=list)

    @classmethod
    def unread(cls, file: File) -> "FileState":
        return cls(printable(file.path), file.size, file.mtime_ns, file.ctime_ns, reader_version())

    @property
    def unread_bytes(self) -> int:
        return self.size - self.resume_offset

    def after(self, pieces: Sequence[PieceResult]) -> "FileState":
        """The state once these pieces, which follow one another from `resume_offset`, have been read."""
        resume, line = (self.resume_offset, self.resume_line), self.resume_line
        ends, checksums = list(self.segment_ends), list(self.segment_checksums)
        for piece in pieces:
            if piece.resume:
                resume = (piece.resume[0], line + piece.resume[1])
            if piece.checksum is not None:
                ends.append(piece.end)
                checksums.append(piece.checksum)
            line += piece.lines
        recognised = self.recognised or any(piece.recognised for piece in pieces)
        return replace(
            self,
            recognised=recognised,
            resume_offset=resume[0],
            resume_line=resume[1],
            segment_ends=ends,
            segment_checksums=checksums,
        )


@dataclass
class Triage:
    to_read: dict[str, FileState] = field(default_factory=dict)  # by path; each from its `resume_offset`
    unchanged: list[FileState] = field(default_factory=list)
    touched: list[FileState] = field(default_factory=list)  # unchanged too, but with new times to remember
    known: set[str] = field(default_factory=set)  # files that an earlier ingest read


@cache
def reader_version() -> str:
    """Changes whenever the code that reads files does, so that an upgrade gets another look at what was refused."""
    package = Path(__file__).parent.parent
    sources = sorted(path for folder in ("ingest", "model") for path in (package / folder).rglob("*.py"))
    return _READS_LOGS + hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:16]


def triage(change: Transaction, files: Iterable[File], with_rejects: set[str], executor: Executor | None) -> Triage:
    fresh = {file.path: FileState.unread(file) for file in sorted(files)}
    earlier = _latest_states(change, [state.file for state in fresh.values()])
    result, changed = Triage(known=set(earlier)), []
    for path, now in fresh.items():
        before = earlier.get(now.file)
        if before is not None and before.recognised:
            now = fresh[path] = replace(now, recognised=True)  # a log is still ours just after it is rotated
        if before is None or (before.reader != now.reader and _may_hold_more(before, with_rejects)):
            result.to_read[path] = now
        elif (before.size, before.mtime_ns, before.ctime_ns) == (now.size, now.mtime_ns, now.ctime_ns):
            result.unchanged.append(before)
        elif before.segment_ends and now.size >= before.segment_ends[-1]:
            changed.append((path, before))
        else:
            result.to_read[path] = now

    batches = [changed[start : start + _FILES_PER_CHECK] for start in range(0, len(changed), _FILES_PER_CHECK)]
    checks = [each for batch in run_tasks(_kept_prefixes, batches, executor, "Comparing files") for each in batch]
    for (path, before), checksum in zip(changed, checks, strict=True):
        now = fresh[path]
        same = replace(before, size=now.size, mtime_ns=now.mtime_ns, ctime_ns=now.ctime_ns)
        if checksum is not None and now.size == before.segment_ends[-1]:
            result.touched.append(same)
        elif checksum is not None and before.resume_offset:
            result.to_read[path] = replace(same, segment_ends=[before.resume_offset], segment_checksums=[checksum])
        else:
            result.to_read[path] = now
    result.to_read = dict(sorted(result.to_read.items()))
    return result


def _may_hold_more(state: FileState, with_rejects: set[str]) -> bool:
    """Whether a newer reader could find something in a file that an older one has read."""
    return state.file in with_rejects or not state.recognised or not state.reader.startswith(_READS_LOGS)


def remember(change: Transaction, states: Sequence[FileState]) -> None:
    columns = {each.name: [getattr(state, each.name) for state in states] for each in fields(FileState)}
    columns["ingest"] = [change.manifest.generation + 1] * len(states)
    change.append("files", pa.table(columns, schema=TABLES["files"].schema))


def _latest_states(change: Transaction, names: list[str]) -> dict[str, FileState]:
    rows = read_parts(change.root, "files", change.parts("files"))
    rows = rows.filter(pc.is_in(rows["file"], pa.array(names, TEXT))).sort_by("ingest")
    columns = [rows[each.name].to_pylist() for each in fields(FileState)]
    return {values[0]: FileState(*values) for values in zip(*columns, strict=True)}


def _kept_prefixes(files: list[tuple[str, FileState]]) -> list[int | None]:
    return [_kept_prefix(path, state) for path, state in files]


def _kept_prefix(path: str, state: FileState) -> int | None:
    """If every byte that was read is still there: the checksum of those before the place to resume."""
    prefix = 0
    try:
        with open_source(path) as file:
            for end, expected in zip(state.segment_ends, state.segment_checksums, strict=True):
                checksum = 0
                while (at := file.tell()) < end and (chunk := file.read(min(end - at, 2**22))):
                    checksum = zlib.crc32(chunk, checksum)
                    prefix = zlib.crc32(chunk[: max(state.resume_offset - at, 0)], prefix)
                if checksum != expected:
                    return None
    except OSError:
        return None
    return prefix
