"""Keeping out of an ingest the names of source files whose traces `forget` has erased."""

from collections.abc import Mapping, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from verdict_analytics.ingest.files.discover import File
from verdict_analytics.ingest.read_positions import FileState
from verdict_analytics.store import index, tombstones
from verdict_analytics.store.manifest import Part
from verdict_analytics.store.parts import read_part, read_parts
from verdict_analytics.store.schemas import TEXT
from verdict_analytics.store.transaction import Transaction


def hidden_files(change: Transaction, files: Mapping[str, File]) -> dict[str, bool]:
    """The paths of those files that the archive knows only by a hash of their name, and whether each has changed."""
    if not (change.parts("forgotten") or change.parts("forgotten_ids")):
        return {}
    rows = read_parts(change.root, "files", change.parts("files"), ["file", "ingest", "size", "mtime_ns", "ctime_ns"])
    named = set(rows["file"].to_pylist())
    rows = rows.filter(pc.starts_with(rows["file"], tombstones.HIDDEN)).sort_by("ingest")
    stamps = {row["file"]: (row["size"], row["mtime_ns"], row["ctime_ns"]) for row in rows.to_pylist()}
    hidden = {}
    for path, file in files.items():
        name = FileState.unread(file).file
        if name not in named and (before := stamps.get(tombstones.hidden_name(name))):
            hidden[path] = before != (file.size, file.mtime_ns, file.ctime_ns)
    return hidden


def names_to_hide(change: Transaction, staged: Sequence[Part], hidden: set[str], known: set[str]) -> set[str]:
    """The files that were hidden or bring erased records, and that hold no trace which the archive keeps."""
    forgotten, ids = change.parts("forgotten"), tombstones.erased_ids(change)
    if not (forgotten or len(ids)):
        return set()
    with_erased, with_kept = set(hidden), set(known)
    for part in staged:
        if part.table == "trace_refs":
            rows = read_part(change.staging, part, ["trace_id", "started_at", "file"])
            keys = index.keys_of(rows)
            gone = pc.is_in(index.packed(keys), index.packed(index.matching(change.root, forgotten, keys["id_prefix"])))
            with_erased.update(pc.unique(rows["file"].filter(gone)).to_pylist())
            with_kept.update(pc.unique(rows["file"].filter(pc.invert(gone))).to_pylist())
        elif part.table == "untraced":
            rows = read_part(change.staging, part, ["report_id", "file"])
            with_erased.update(rows["file"].filter(tombstones.is_erased("untraced", rows, ids)).to_pylist())
    return with_erased - with_kept


def drop_old_rejects(change: Transaction, reread: set[str]) -> None:
    """A hidden file that has changed is read from its start, which finds its rejects again."""
    hashes = pa.array([tombstones.hidden_name(name) for name in reread], TEXT)
    if reread:
        tombstones.rewrite(
            change,
            "rejects",
            ["file"],
            lambda rows: pc.any(pc.is_in(rows["file"], hashes)).as_py(),
            lambda rows: rows.filter(pc.invert(pc.is_in(rows["file"], hashes))),
        )
