"""What an archive keeps of erased records and file names: only hashes, so that a later ingest leaves them out.

Erased traces are in the table `forgotten`. This module serves every other kind of record.
"""

import hashlib
from collections.abc import Callable, Collection, Iterable
from fnmatch import fnmatchcase
from pathlib import PurePath

import pyarrow as pa
import pyarrow.compute as pc

from verdict_analytics.store.manifest import Part
from verdict_analytics.store.parts import read_part, read_parts, require_sound
from verdict_analytics.store.schemas import TABLES, TEXT, TEXTS
from verdict_analytics.store.transaction import Transaction

# A row is erased if any of these columns, which all hold hashes, has an id that `forgotten_ids` lists.
ID_COLUMNS = {
    "untraced": ["report_id"],
    "statement_copies": ["statement_id", "content_id"],
    "artifact_copies": ["artifact_id", "content_id"],
    "event_copies": ["copy_id", "artifact_ref"],
}
HIDDEN = "forgotten:"


def erased_ids(change: Transaction) -> pa.Array:
    rows = read_parts(change.root, "forgotten_ids", change.parts("forgotten_ids"))
    return rows.filter(rows["erased"])["id"].combine_chunks()


def is_erased(table: str, rows: pa.Table, ids: pa.Array) -> pa.ChunkedArray:
    first, *others = (pc.is_in(rows[column], ids) for column in ID_COLUMNS[table])
    return pc.or_(first, others[0]) if others else first


def rewrite(
    change: Transaction,
    table: str,
    columns: list[str],
    affects: Callable[[pa.Table], object],
    edit: Callable[[pa.Table], pa.Table],
    *,
    only_added: bool = False,
) -> None:
    """Replace each part of `table` whose `columns` the edit affects, among the committed parts and the added ones."""
    committed = [] if only_added else [part for part in change.parts(table) if part not in change.removed]
    for part in [*committed, *(part for part in change.added if part.table == table)]:
        root = change.root if part in committed else change.staging
        if not affects(read_part(root, part, columns)):
            continue
        require_sound(root, [part], thorough=True)
        change.append(table, edit(read_parts(root, table, [part])))
        _withdraw(change, part)


def _withdraw(change: Transaction, part: Part) -> None:
    if part in change.added:
        change.added.remove(part)
        change.staged.add(part)
    else:
        change.remove([part])


def hidden_name(name: str) -> str:
    return name if name.startswith(HIDDEN) else HIDDEN + hashlib.sha256(name.encode()).hexdigest()[:32]


def hide_files(change: Transaction, names: Collection[str], *, only_added: bool = False) -> None:
    """Replace these file names with their hashes wherever they are stored, and in the paths that led to them."""
    if not names:
        return
    wanted = pa.array(sorted(names), TEXT)
    hashes = pa.array([hidden_name(name) for name in sorted(names)], TEXT)

    def holds_a_name(rows: pa.Table) -> object:
        return pc.any(pc.is_in(rows["file"], wanted)).as_py()

    def with_hashes(rows: pa.Table) -> pa.Table:
        return _replaced(rows, "file", pc.coalesce(hashes.take(pc.index_in(rows["file"], wanted)), rows["file"]))

    for table, spec in TABLES.items():
        # `trace_refs` has none of these names, and a model's file name says how to read the model.
        if "file" in spec.schema.names and table not in ("trace_refs", "models"):
            rewrite(change, table, ["file"], holds_a_name, with_hashes, only_added=only_added)
    _hide_paths(change, names, only_added)


def _hide_paths(change: Transaction, names: Collection[str], only_added: bool) -> None:
    """`ingests` has paths as they were typed. One goes if a folder, file or glob in it fits only hidden files."""
    added = [part for part in change.added if part.table == "files"]
    known = read_parts(change.root, "files", change.parts("files"), ["file"])[0].to_pylist()
    known += read_parts(change.staging, "files", added, ["file"])[0].to_pylist()
    shown, hidden = _steps(set(known) - set(names)), _steps(names)
    hidden_only = hidden - shown

    def is_telling(step: str) -> bool:
        is_glob = any(char in step for char in "*?[")
        return step in hidden_only or (is_glob and _fits(step, hidden_only) and not _fits(step, shown))

    def hide(rows: pa.Table) -> pa.Table:
        typed = rows["paths"].to_pylist()
        telling = {path for path in {p for paths in typed for p in paths} if any(map(is_telling, _steps([path])))}
        paths = [[hidden_name(path) if path in telling else path for path in paths] for paths in typed]
        return _replaced(rows, "paths", pa.array(paths, TEXTS))

    rewrite(change, "ingests", ["paths"], lambda rows: not hide(rows).equals(rows), hide, only_added=only_added)


def _steps(paths: Iterable[str]) -> set[str]:
    return {step for path in paths if not path.startswith(HIDDEN) for step in PurePath(path).parts}


def _fits(glob: str, steps: set[str]) -> bool:
    return any(fnmatchcase(step, glob) for step in steps)


def _replaced(rows: pa.Table, column: str, values: pa.Array | pa.ChunkedArray) -> pa.Table:
    return rows.set_column(rows.column_names.index(column), column, values)
