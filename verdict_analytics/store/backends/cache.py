"""Local copies of a bucket's parts, for DuckDB and Polars to read. Parts never change, so a copy is never stale."""

import hashlib
import os
import time
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from verdict_analytics.errors import VerdictAnalyticsError
from verdict_analytics.store.backends import client
from verdict_analytics.store.backends.address import Bucket
from verdict_analytics.store.backends.leases import lock
from verdict_analytics.store.manifest import Manifest, Part

_DEFAULT_MB = 5000
_WORKER_IDLE_SECONDS = 600


class PartCache:
    """One archive's share of the cache. A copy's access time says when it was last used."""

    def __init__(self, root: Bucket) -> None:
        usual = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "verdict-analytics")
        self._top = Path(os.environ.get("VERDICT_ANALYTICS_CACHE") or usual).expanduser().resolve() / "buckets"
        # Two stores can have buckets of the same name.
        servers = [value for name, value in client.settings() if "ENDPOINT" in name or "ACCOUNT_NAME" in name]
        self._folder = self._top / hashlib.sha256(repr((str(root), servers)).encode()).hexdigest()[:24]

    def path(self, part: Part) -> Path:
        return self._path(part.path)

    def has(self, part: Part) -> bool:
        """Whether there is a copy that nothing has written to since it was checked. It then counts as used."""
        path = self.path(part)
        try:
            found = path.stat()
            if (found.st_size, found.st_mtime_ns) != (part.bytes, part.mtime_ns):
                return False
            os.utime(path, ns=(time.time_ns(), part.mtime_ns))
        except OSError:
            return False
        return True

    def keep(self, relative: str, content: bytes, mtime_ns: int) -> None:
        path = self._path(relative)
        draft = path.with_suffix(f".{uuid.uuid4().hex}")
        with self._explaining():
            self._make_folder()
            with draft.open("wb") as file:
                file.write(content)
                os.fsync(file.fileno())
            os.utime(draft, ns=(time.time_ns(), mtime_ns))
            with suppress(FileNotFoundError):  # `forget` has just cleared the cache
                draft.replace(path)
            (self._top / "grown").touch()

    def drop(self, paths: Collection[str]) -> None:
        for relative in paths:
            self._path(relative).unlink(missing_ok=True)

    def keep_only(self, manifest: Manifest) -> None:
        """Delete every copy that the manifest does not list."""
        listed = {self.path(part) for part in manifest.parts}
        with self._explaining():
            self._make_folder()
            for path in set(self._folder.iterdir()) - listed:
                path.unlink(missing_ok=True)
            self._stamp(manifest).touch()

    def follow_erasures(self, manifest: Manifest) -> None:
        """A `forget` on another machine cannot reach this cache, so the next use of the archive clears it."""
        if manifest.purges and not self._stamp(manifest).exists():
            self.keep_only(manifest)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """No copy is evicted during the block. The last user to leave brings the cache within its bound."""
        _limit()
        with self._explaining():
            self._make_folder()
            file = (self._top / "readers.lock").open("ab")
        try:
            with file:
                lock(file, exclusive=False)
                yield
        finally:
            self.trim(idle_seconds=0)

    def trim(self, idle_seconds: float = _WORKER_IDLE_SECONDS) -> None:
        """Evict the copies that were used longest ago, if no query on this machine is running.

        A cluster's worker reads without `in_use`, so by default its recent copies are spared.
        """
        grown = self._top / "grown"
        if not grown.exists():
            return
        with suppress(OSError), (self._top / "readers.lock").open("ab") as file:
            if not lock(file, exclusive=True):
                return
            grown.unlink()
            copies = [(path.stat(), path) for path in self._top.glob("*/*") if path.suffix != ".purged"]
            excess = sum(found.st_size for found, _ in copies) - _limit()
            for found, path in sorted(copies, key=lambda copy: copy[0].st_atime_ns):
                if excess <= 0:
                    break
                if found.st_atime > time.time() - idle_seconds:
                    grown.touch()
                    break
                path.unlink()
                excess -= found.st_size

    def _path(self, relative: str) -> Path:
        # One flat folder, so that no path in a manifest can lead outside it.
        return self._folder / relative.replace("/", "-").replace("\\", "-")

    def _stamp(self, manifest: Manifest) -> Path:
        return self._folder / f"{manifest.purges}.purged"

    def _make_folder(self) -> None:
        self._top.mkdir(mode=0o700, parents=True, exist_ok=True)  # copies hold personal data
        self._folder.mkdir(exist_ok=True)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise VerdictAnalyticsError(
                f"Cannot write to the local cache {self._top}: {error.strerror}. Set VERDICT_ANALYTICS_CACHE to a "
                "folder with room."
            ) from None


def _limit() -> float:
    given = os.environ.get("VERDICT_ANALYTICS_CACHE_MB") or _DEFAULT_MB
    with suppress(ValueError):
        if float(given) >= 0:
            return float(given) * 1e6
    raise VerdictAnalyticsError(f"VERDICT_ANALYTICS_CACHE_MB is {given!r}. Give a number of megabytes, such as 5000.")
