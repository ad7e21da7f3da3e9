"""Readers' claims on the parts of one generation, so that a writer never deletes a part that is being read.

Each commit leaves `readers/<generation>.lock`, listing its parts. A reader holds a shared lock on that file, which
needs no write access and ends with its process. Windows has no such lock, and there readers hold no claim.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from verdict_analytics.store.manifest import Manifest


def _path(root: Path, manifest: Manifest) -> Path:
    return root / "readers" / f"{manifest.generation}.lock"


def lock(file: IO[bytes], *, exclusive: bool) -> bool:
    """Wait for a shared lock, or try for an exclusive one. Gives whether it was taken."""
    if sys.platform != "win32":
        import fcntl

        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB if exclusive else fcntl.LOCK_SH)
        except BlockingIOError:
            return False
    return True


@contextmanager
def leased(root: Path, read_manifest: Callable[[], Manifest]) -> Iterator[Manifest]:
    """The current manifest, whose parts stay on disk until the block ends."""
    while True:
        manifest = read_manifest()
        try:
            file = _path(root, manifest).open("rb")
        except OSError:
            if read_manifest().generation != manifest.generation:
                continue
            break  # a copy of the manifest and parts alone
        with file:
            lock(file, exclusive=False)
            if _path(root, manifest).exists():
                yield manifest
                return
    yield manifest


def offer(root: Path, manifest: Manifest) -> None:
    path = _path(root, manifest)
    path.parent.mkdir(exist_ok=True)
    path.write_text("\n".join(part.path for part in manifest.parts), encoding="utf-8")


def still_read(root: Path, current: Manifest) -> set[str]:
    """The parts of earlier generations that someone is reading. Generations that nobody reads are withdrawn."""
    held: set[str] = set()
    for path in set((root / "readers").glob("*.lock")) - {_path(root, current)}:
        with path.open("r+b") as file:
            if not lock(file, exclusive=True):
                held.update(file.read().decode().splitlines())
            elif sys.platform != "win32":
                path.unlink()  # while locked, so that a late reader sees it gone
        if sys.platform == "win32":
            path.unlink()
    return held
