"""Changing an archive: all of a change or none of it, in a folder or a bucket."""

import random
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

import pyarrow as pa

from verdict_analytics.errors import VerdictAnalyticsError, warn
from verdict_analytics.messages import LOGGER
from verdict_analytics.store.backends.interface import Cleaned, Conflict, Writer
from verdict_analytics.store.backends.interface import Cleanup as Cleanup
from verdict_analytics.store.locations import Location, storage_at
from verdict_analytics.store.manifest import Manifest, Part
from verdict_analytics.store.parts import require_sound, write_part

Result = TypeVar("Result")

_ATTEMPTS = 100


class Transaction:
    """New parts gather in `staging`. Nothing shows until `commit`."""

    def __init__(self, root: Location, writer: Writer) -> None:
        self.root, self.staging, self._writer = root, writer.staging, writer
        self.added: list[Part] = []
        self.removed: set[Part] = set()
        # Parts that the work has written to `staging` and may use again after a conflict. It is emptied if they are
        # gone, and those that were not committed are deleted at the end.
        self.staged: set[Part] = set()
        self._in_doubt: set[Part] = set()

    @property
    def manifest(self) -> Manifest:
        return self._writer.manifest

    def parts(self, table: str, first: int | None = None, last: int | None = None) -> list[Part]:
        """The committed parts of a table that may hold rows of that time span."""
        parts = [part for part in self.manifest.parts if part.table == table and part.overlaps(first, last)]
        require_sound(self.root, parts)
        return parts

    def append(self, table: str, rows: pa.Table, name: str | None = None) -> None:
        if rows.num_rows:
            self.added.append(write_part(self.staging, table, rows, name))

    def remove(self, parts: Iterable[Part]) -> None:
        self.removed.update(parts)

    def commit(self, *, erasing: bool = False, rebase: bool = False) -> None:
        """Make the change, or raise.

        With `erasing`, the next sweep deletes the removed parts at once, even if this process dies first. `rebase` is
        for a change that only rearranges rows: it need not start again after a commit that left its parts alone.
        """
        while True:
            kept = [part for part in self.manifest.parts if part not in self.removed]
            # After any error but a conflict the commit may have happened, so these parts must not be discarded.
            self._in_doubt.update(self.added)
            try:
                self._writer.commit(kept, self.added, erasing=erasing)
                break
            except Conflict:
                self._in_doubt.difference_update(self.added)
                if not (rebase and self._writer.catch_up() and self.removed <= set(self.manifest.parts)):
                    raise
        self.added, self.removed = [], set()

    def sweep(self, depth: Cleanup = Cleanup.ROUTINE) -> Cleaned:
        """Delete files that are no longer needed. This follows a commit, so a failure is only a warning."""
        try:
            return self._writer.sweep(depth)
        except (VerdictAnalyticsError, OSError) as error:
            warn(f"The change is committed, but the files that it replaced may remain until a `compact`: {error}")
            return Cleaned(0, 0)

    def _was_overtaken(self) -> bool:
        return storage_at(self.root).read_manifest().generation != self.manifest.generation

    def _start_again(self) -> None:
        self._writer.discard(set(self.added) - self.staged - self._in_doubt)
        self.added, self.removed = [], set()
        if not self._writer.catch_up():
            self._discard_unused()

    def _discard_unused(self) -> None:
        self._writer.discard({*self.added, *self.staged} - self._in_doubt - set(self.manifest.parts))
        self.staged = set()


def transact(root: Location, work: Callable[[Transaction], Result], *, create: bool = False) -> Result:
    """Run `work`, which commits its change. It runs again, on the later manifest, if another writer commits first."""
    with storage_at(root).writing(create=create) as writer:
        change = Transaction(root, writer)
        try:
            for attempt in range(_ATTEMPTS):
                try:
                    return work(change)
                except (Conflict, FileNotFoundError) as error:
                    # A `forget` on this machine can clear a cached part just before it is opened.
                    if isinstance(error, FileNotFoundError) and (isinstance(root, Path) or not change._was_overtaken()):
                        raise
                    LOGGER.info("Another writer committed to %s first; trying again.", root)
                # A random pause keeps the same writers from colliding again.
                time.sleep(random.SystemRandom().uniform(0, min(0.02 * 2**attempt, 2.0)))
                change._start_again()
        finally:
            change._discard_unused()
    raise VerdictAnalyticsError(
        f"Other writers committed to {root} first {_ATTEMPTS} times in a row, so nothing was changed. Run this again."
    )
