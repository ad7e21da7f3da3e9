"""Changing an archive: one writer at a time, and all of a change or none of it."""

import shutil
import sys
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import pyarrow as pa
from filelock import FileLock, Timeout

from verdict_analytics.errors import VerdictAnalyticsError
from verdict_analytics.store import leases
from verdict_analytics.store.manifest import EMPTY, MANIFEST, Manifest, Part, read_manifest, sync_folder, write_manifest
from verdict_analytics.store.parts import require_sound, write_part
from verdict_analytics.store.schemas import FORMAT_VERSION

Result = TypeVar("Result")

_LOCK = "writer.lock"
# What a folder may hold and still become an archive: our own leftovers, and a file system's.
_HARMLESS = {_LOCK, "staging", "readers", "parts", MANIFEST, f"{MANIFEST}.draft", "lost+found"}


class Transaction:
    """New parts gather in `staging`. Nothing shows until `commit`."""

    def __init__(self, root: Path, manifest: Manifest) -> None:
        self.root, self.manifest = root, manifest
        self.staging = root / "staging" / uuid.uuid4().hex
        self.added: list[Part] = []
        self._removed: set[Part] = set()

    def parts(self, table: str, first: int | None = None, last: int | None = None) -> list[Part]:
        """The committed parts of a table that may hold rows of that time span."""
        parts = [part for part in self.manifest.parts if part.table == table and part.overlaps(first, last)]
        require_sound(self.root, parts)
        return parts

    def append(self, table: str, rows: pa.Table, name: str | None = None) -> None:
        if rows.num_rows:
            self.added.append(write_part(self.staging, table, rows, name))

    def remove(self, parts: Iterable[Part]) -> None:
        self._removed.update(parts)

    def commit(self) -> None:
        if not (self.root / MANIFEST).exists():
            write_manifest(self.root, EMPTY)  # so that parts without a manifest always mean damage
        folders = {(self.root / part.path).parent for part in self.added}
        for folder in folders:
            folder.mkdir(parents=True, exist_ok=True)
        for part in self.added:
            (self.staging / part.path).replace(self.root / part.path)
        for folder in folders | {folder.parent for folder in folders}:
            sync_folder(folder)
        kept = [part for part in self.manifest.parts if part not in self._removed]
        manifest = Manifest(FORMAT_VERSION, self.manifest.generation + 1, (*kept, *self.added))
        leases.offer(self.root, manifest)
        write_manifest(self.root, manifest)
        self.manifest, self.added, self._removed = manifest, [], set()

    def sweep(self) -> tuple[int, int]:
        """Delete the parts that the manifest does not list. Gives how many went, and how many a reader still needs."""
        listed, held = {part.path for part in self.manifest.parts}, leases.still_read(self.root, self.manifest)
        on_disk = {f"parts/{path.parent.name}/{path.name}" for path in self.root.glob("parts/*/*.parquet")}
        spare = on_disk - listed - held
        for path in spare:
            (self.root / path).unlink()
        return len(spare), len(held - listed)


def transact(root: Path, work: Callable[[Transaction], Result], *, create: bool = False) -> Result:
    """Run `work`, which commits its change. It runs again from the start if another writer commits first."""
    with transaction(root, create=create) as change:
        return work(change)


@contextmanager
def transaction(root: Path, *, create: bool = False) -> Iterator[Transaction]:
    try:
        if create:
            _make_room(root)
        else:
            read_manifest(root)
        with _writer_lock(root):
            is_new = create and not (root / MANIFEST).exists() and not (root / "parts").exists()
            change = Transaction(root, EMPTY if is_new else read_manifest(root))
            # Whatever is staged belongs to a writer that died, since this one holds the lock.
            shutil.rmtree(root / "staging", ignore_errors=True)
            change.staging.mkdir(parents=True)
            try:
                yield change
            finally:
                shutil.rmtree(root / "staging", ignore_errors=True)
    except OSError as error:
        raise VerdictAnalyticsError(
            f"Cannot write to the archive {root}: {error.strerror or error}. It is as its last commit left it. "
            "Check free space and permissions, and run this again."
        ) from error


def _make_room(root: Path) -> None:
    if root.is_file():
        raise VerdictAnalyticsError(
            f"{root} is a file, but an archive is a folder. Name the archive first, then paths."
        )
    root.mkdir(parents=True, exist_ok=True)
    names = {path.name for path in root.iterdir()}
    if MANIFEST in names:
        read_manifest(root)
    elif others := sorted(name for name in names - _HARMLESS if not name.startswith(".")):
        raise VerdictAnalyticsError(
            f"{root} is not an archive, and holds other files ({others[0]}). Name a new or empty folder for the "
            "archive, and then the paths to ingest."
        )


@contextmanager
def _writer_lock(root: Path) -> Iterator[None]:
    lock = FileLock(root / _LOCK)
    with suppress(Timeout):
        lock.acquire(timeout=5)
    if not lock.is_locked:
        print(f"Waiting for another writer to finish with {root}", file=sys.stderr)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
