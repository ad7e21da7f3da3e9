"""An archive in a folder. File locks give writers their turns, and keep the parts that are being read."""

import hashlib
import os
import shutil
import sys
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout

from verdict_analytics.errors import VerdictAnalyticsError
from verdict_analytics.messages import tell
from verdict_analytics.store.backends import interface, leases
from verdict_analytics.store.backends.interface import Cleaned, Cleanup, Storage, Writer
from verdict_analytics.store.manifest import EMPTY, MANIFEST, Manifest, Part, decode_manifest


class FolderStorage(Storage):
    def __init__(self, root: Path) -> None:
        self.root = root

    def read_manifest(self) -> Manifest:
        path = self.root / MANIFEST
        try:
            return decode_manifest(path.read_bytes(), str(self.root))
        except (FileNotFoundError, NotADirectoryError):
            has_parts = (self.root / "parts").is_dir()
            if has_parts and path.exists():  # the first commit has just happened
                return self.read_manifest()
            raise interface.missing_manifest(self.root, has_parts=has_parts) from None
        except OSError as error:
            raise VerdictAnalyticsError(f"{path} cannot be read: {error.strerror}.") from None

    @contextmanager
    def reading(self) -> Iterator[Manifest]:
        with leases.leased(self.root, self.read_manifest) as manifest:
            yield manifest

    @contextmanager
    def writing(self, *, create: bool) -> Iterator[Writer]:
        root = self.root
        try:
            if create and not (root / MANIFEST).exists():
                _make_room(root)
            else:
                self.read_manifest()
            with _writer_lock(root):
                is_new = create and not (root / MANIFEST).exists() and not (root / "parts").exists()
                writer = _FolderWriter(root, EMPTY if is_new else self.read_manifest())
                # Whatever is staged belongs to a writer that died, since this one holds the lock.
                shutil.rmtree(root / "staging", ignore_errors=True)
                writer.staging.mkdir(parents=True)
                try:
                    yield writer
                finally:
                    shutil.rmtree(root / "staging", ignore_errors=True)
        except OSError as error:
            raise VerdictAnalyticsError(
                f"Cannot write to the archive {root}: {error.strerror or error}. It is as its last commit left it. "
                "Check free space and permissions, and run this again."
            ) from error

    def local_paths(self, parts: Sequence[Part]) -> list[Path]:
        return [self.root / part.path for part in parts]

    def write(self, relative: str, content: bytes) -> int:
        path = self.root / relative
        # Never the staging folder itself: a task that outlives its coordinator must not bring that back.
        for folder in (path.parent.parent, path.parent):
            folder.mkdir(exist_ok=True)
        _write_durably(path, content)
        return path.stat().st_mtime_ns

    def damage(self, parts: Sequence[Part], *, thorough: bool) -> list[str | None]:
        return [self._damage(part, thorough) for part in parts]

    def _damage(self, part: Part, thorough: bool) -> str | None:
        path = self.root / part.path
        try:
            found = path.stat()
            if fault := interface.wrong_size(part, found.st_size):
                return fault
            if thorough:
                return _checksum_fault(path, part)
            if found.st_mtime_ns != part.mtime_ns:
                return _remembered_checksum_fault(path, part, found.st_mtime_ns, found.st_ctime_ns)
        except FileNotFoundError:
            return "is missing"
        except OSError as error:
            return f"cannot be read: {error.strerror}"
        return None


class _FolderWriter(Writer):
    staging: Path

    def __init__(self, root: Path, manifest: Manifest) -> None:
        self._root, self.manifest = root, manifest
        self.staging = root / "staging" / uuid.uuid4().hex

    def commit(self, kept: Sequence[Part], added: Sequence[Part], *, erasing: bool) -> None:
        root = self._root
        if not (root / MANIFEST).exists():
            _write_manifest(root, EMPTY)  # so that parts without a manifest always mean damage
        folders = {(root / part.path).parent for part in added}
        for folder in folders:
            folder.mkdir(parents=True, exist_ok=True)
        for part in added:
            (self.staging / part.path).replace(root / part.path)
        for folder in folders | {folder.parent for folder in folders}:
            _sync_folder(folder)
        manifest = self.manifest.followed_by((*kept, *added))
        leases.offer(root, manifest)
        _write_manifest(root, manifest)
        self.manifest = manifest

    def catch_up(self) -> bool:
        return True  # nobody else commits while this writer holds the lock

    def sweep(self, depth: Cleanup) -> Cleaned:
        """The locks say exactly what is in use, so every depth deletes all the rest."""
        listed, held = {part.path for part in self.manifest.parts}, leases.still_read(self._root, self.manifest)
        on_disk = {f"parts/{path.parent.name}/{path.name}" for path in self._root.glob("parts/*/*.parquet")}
        spare = on_disk - listed - held
        for path in spare:
            (self._root / path).unlink()
        return Cleaned(len(spare), len(held - listed))

    def discard(self, staged: Iterable[Part]) -> None:
        """They go with the staging folder."""


def _make_room(root: Path) -> None:
    if root.is_file():
        raise VerdictAnalyticsError(
            f"{root} is a file, but an archive is a folder. Name the archive first, then paths."
        )
    root.mkdir(parents=True, exist_ok=True)
    interface.require_room(root, (path.name for path in root.iterdir()))


@contextmanager
def _writer_lock(root: Path) -> Iterator[None]:
    lock = FileLock(root / "writer.lock")
    with suppress(Timeout):
        lock.acquire(timeout=5)
    if not lock.is_locked:
        tell(f"Waiting for another writer to finish with {root}")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _write_manifest(root: Path, manifest: Manifest) -> None:
    """Replace the manifest in one step that survives a power cut. This is the commit."""
    draft = root / f"{MANIFEST}.draft"
    _write_durably(draft, msgspec.json.encode(manifest))
    draft.replace(root / MANIFEST)
    _sync_folder(root)


def _write_durably(path: Path, content: bytes) -> None:
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def _sync_folder(folder: Path) -> None:
    if sys.platform != "win32":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _checksum_fault(path: Path, part: Part) -> str | None:
    with path.open("rb") as file:
        return interface.wrong_checksum(part, hashlib.file_digest(file, "sha256"))


@lru_cache(maxsize=100_000)
def _remembered_checksum_fault(path: Path, part: Part, *_stamps: int) -> str | None:
    """Every part of a copied archive has a new modification time; it is checked once per process."""
    return _checksum_fault(path, part)
