"""The `rejects` table: which rejects an ingest adds, which it clears, and dismissing them.

A reject clears when its place in its file is read again. If the file has been renamed, compressed or deleted, it clears
when another file is read that has the same bytes before that place, or a line that starts as the rejected one did.
That file's own reading then keeps the record or rejects it anew. `reject_hashes` holds what is needed to tell.
"""

import hashlib
import re
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import PurePath
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from verdict_analytics.errors import unknown
from verdict_analytics.ingest.files import streams
from verdict_analytics.ingest.places import FirstLines, with_real_lines
from verdict_analytics.ingest.read_positions import FileState
from verdict_analytics.ingest.reading import printable
from verdict_analytics.ingest.values import content_id
from verdict_analytics.store.locations import Location, locate, open_source
from verdict_analytics.store.manifest import Part
from verdict_analytics.store.parts import read_parts
from verdict_analytics.store.schemas import INT, TABLES, TEXT
from verdict_analytics.store.transaction import Transaction, transact

MAX_FOLLOWED = 1000  # rejects of one ingest that can clear from another file
_WINDOW = 2048  # bytes hashed before a reject, and at most from its start
_TELLING = 200  # fewer bytes than this may be the same in any two logs
_MAX_LINE_LENGTHS = 16  # each costs a hash of every new line
_CHUNK = 2**20
_HAS_TIME = re.compile(rb"\{.*\d\d:\d\d:\d\d")


class _Hashes(NamedTuple):
    """A row of `reject_hashes`."""

    reject: str
    start: int
    end: int
    window: str  # of the file's bytes from `start` to `end`, which lead up to the reject
    needs_more: bool  # the window ends where the reject starts, so a file that ends there too lacks the record
    line_length: int
    line_hash: str | None  # of the start of the rejected line, if that holds enough to be this record's alone


def staged_rejects(change: Transaction, staged: Sequence[Part], first_lines: FirstLines) -> pa.Table:
    rows = read_parts(change.staging, "rejects", [part for part in staged if part.table == "rejects"])
    return with_real_lines(rows, first_lines).sort_by([("file", "ascending"), ("line", "ascending")])


def still_standing(
    change: Transaction, rejects: pa.Table, read: Mapping[str, FileState], given: Container[str], ours: Container[str]
) -> pa.Table:
    """Earlier rejects, less those whose record has just been read again.

    `read` has the files that were read, as they were before. `given` names all the files of this ingest, and `ours`
    those that hold something recognised.
    """
    file = pc.index_in(rejects["file"], pa.array([state.file for state in read.values()], TEXT))
    start = pa.array([state.resume_offset for state in read.values()], INT).take(file)
    standing = rejects.filter(pc.less(rejects["offset"], start).fill_null(True))
    candidates = {path: state for path, state in read.items() if state.file in ours}
    if not (standing.num_rows and candidates):
        return standing
    stored = {each.reject: each for each in _stored_hashes(change)}
    keys, by_file = _keys(standing), defaultdict(list)
    for key, name in zip(keys, standing["file"].to_pylist(), strict=True):
        if key in stored and name not in given:
            by_file[name].append(stored[key])
    lost = {name: hashes for name, hashes in by_file.items() if _is_gone(name, hashes)}
    arrived = {key for path, state in candidates.items() for key in _arrived(path, state, lost)} if lost else set()
    return standing.filter(pa.array([key not in arrived for key in keys], pa.bool_()))


def replace_rejects(change: Transaction, standing: pa.Table, fresh: pa.Table, paths: Iterable[str]) -> None:
    """Make these the archive's rejects. `paths` are the files in which the `fresh` ones were found."""
    kept = set(_keys(standing))
    hashes = [each for each in _stored_hashes(change) if each.reject in kept]
    offsets = defaultdict(set)
    for row in fresh[:MAX_FOLLOWED].select(["file", "offset"]).to_pylist():
        offsets[row["file"]].add(row["offset"])
    for path in paths:
        if (name := printable(path)) in offsets:
            hashes += _hashes(path, name, sorted(offsets[name]))
    change.remove([*change.parts("rejects"), *change.parts("reject_hashes")])
    change.append("rejects", pa.concat_tables([standing, fresh]))
    rows = [each._asdict() for each in hashes]
    change.append("reject_hashes", pa.Table.from_pylist(rows, TABLES["reject_hashes"].schema))


def dismiss(root: Location, files: Sequence[str] | None) -> int:
    def work(change: Transaction) -> int:
        rejects = read_parts(root, "rejects", change.parts("rejects"))
        known = pc.unique(rejects["file"]).to_pylist()
        names = known if files is None else [_name_among(known, file) for file in files]
        kept = rejects.filter(pc.invert(pc.is_in(rejects["file"], pa.array(names, TEXT))))
        if dismissed := int(rejects.num_rows - kept.num_rows):
            replace_rejects(change, kept, rejects[:0], ())
            change.commit()
            change.sweep()
        return dismissed

    return transact(root, work)


def _name_among(known: list[str], file: str) -> str:
    name = file if file in known else printable(str(locate(file)))
    if name not in known:
        raise unknown("file with rejects", name, known)
    return name


def _keys(rejects: pa.Table) -> list[str]:
    return list(map(content_id, rejects["file"].to_pylist(), rejects["offset"].to_pylist()))


def _stored_hashes(change: Transaction) -> list[_Hashes]:
    return [
        _Hashes(**row) for row in read_parts(change.root, "reject_hashes", change.parts("reject_hashes")).to_pylist()
    ]


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def _hashes(path: str, name: str, offsets: list[int]) -> Iterator[_Hashes]:
    spans = [(max(offset - _WINDOW, 0), offset + _WINDOW) for offset in offsets]
    for offset, (start, _), data in zip(offsets, spans, _stretches(path, spans), strict=False):
        before, line = data[: offset - start], data[offset - start :].partition(b"\n")[0].rstrip(b"\r")
        window = before if len(before) >= _TELLING else before + line
        is_telling = before[-1:] in (b"", b"\n") and len(line) >= _TELLING and _HAS_TIME.search(line)
        if window:
            of_line = _digest(line) if is_telling else None
            key, end = content_id(name, offset), start + len(window)
            yield _Hashes(key, start, end, _digest(window), end == offset, len(line), of_line)


def _stretches(path: str, spans: Sequence[tuple[int, int]]) -> Iterator[bytes]:
    """The decompressed bytes of each span, as far as the file has them. Spans are in the order of their starts."""
    with suppress(OSError), open_source(path) as file:
        if not streams.is_compressed(file):
            for start, end in spans:
                file.seek(start)
                yield file.read(end - start)
            return
        read, held, position = streams.reader(file), b"", 0  # `held` starts at `position`
        for start, end in spans:
            while position + len(held) < end and (chunk := streams.read_up_to(read, _CHUNK)):
                passed = min(start - position, len(held))
                held, position = held[passed:] + chunk, position + passed
            yield held[start - position : end - position]


def _has_windows(path: str, hashes: Iterable[_Hashes]) -> Iterator[_Hashes]:
    ordered = sorted(hashes, key=lambda each: each.start)
    for each, data in zip(ordered, _stretches(path, [(each.start, each.end + 1) for each in ordered]), strict=False):
        length = each.end - each.start
        if _digest(data[:length]) == each.window and (len(data) > length or not each.needs_more):
            yield each


def _is_gone(name: str, hashes: list[_Hashes]) -> bool:
    """Whether the file is no longer there, or another has taken its name."""
    if "://" in name:
        return True  # a bucket that this ingest was not given is not contacted
    earliest = min(hashes, key=lambda each: each.start)
    return not any(_has_windows(name, [earliest]))


def _arrived(path: str, state: FileState, lost: Mapping[str, list[_Hashes]]) -> set[str]:
    """The rejects of lost files whose records are in the newly read stretch of this file."""
    arrived: set[str] = set()
    for name, hashes in lost.items() if not state.resume_offset else ():
        is_namesake = PurePath(path).name.startswith(PurePath(name).name.partition(".")[0])
        telling = [each for each in hashes if is_namesake or each.end - each.start >= _TELLING]
        arrived.update(each.reject for each in _has_windows(path, telling))
    by_line = defaultdict(list)
    for each in (each for hashes in lost.values() for each in hashes if each.line_hash and each.reject not in arrived):
        by_line[each.line_length, each.line_hash].append(each.reject)
    if lengths := sorted({length for length, _ in by_line})[-_MAX_LINE_LENGTHS:]:
        for line in _line_starts(path, state.resume_offset):
            for length in lengths:
                arrived.update(by_line.get((length, _digest(line[:length])), ()))
    return arrived


def _line_starts(path: str, offset: int) -> Iterator[bytes]:
    with suppress(OSError), open_source(path) as file:
        read, last = streams.reader(file), b""
        if offset:
            file.seek(offset)
        while chunk := streams.read_up_to(read, _CHUNK):
            *lines, last = (last[:_WINDOW] + chunk).split(b"\n")
            yield from lines
        yield last
