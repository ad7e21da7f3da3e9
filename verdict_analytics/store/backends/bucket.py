"""An archive in an object store, which has no locks.

Parts go straight to their final keys, and a conditional put of the manifest commits them. Readers cannot say what they
are reading, so a replaced part stays for `KEEP_REPLACED_SECONDS`; a note under `retired/` says which and since when.
"""

import hashlib
import time
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import msgspec
from msgspec.structs import replace

from verdict_analytics.store.backends import client, interface
from verdict_analytics.store.backends.address import Bucket
from verdict_analytics.store.backends.cache import PartCache
from verdict_analytics.store.backends.client import Refused, StoreError, Version
from verdict_analytics.store.backends.interface import Cleaned, Cleanup, Conflict, NoArchive, Storage, Writer
from verdict_analytics.store.manifest import EMPTY, MANIFEST, Manifest, Part, decode_manifest

KEEP_REPLACED_SECONDS = 6 * 3600
KEEP_UNCOMMITTED_SECONDS = 24 * 3600
_REMEMBERED_COMMITS = 100
_COMMIT_ATTEMPTS = 3
_WORKER_CHECK_SECONDS = 60

_last_opened: dict[Bucket, float] = {}  # when this process last read each archive's manifest


class BucketStorage(Storage):
    def __init__(self, root: Bucket) -> None:
        self.root, self.cache = root, PartCache(root)

    def read_manifest(self) -> Manifest:
        return self.latest()[0]

    def latest(self) -> tuple[Manifest, Version]:
        found = client.get(self.root.child(MANIFEST))
        if found is None:
            has_parts = bool(client.listing(self.root.child("parts"), only_some=True))
            # The first writer may have begun between those two requests.
            if not has_parts or (found := client.get(self.root.child(MANIFEST))) is None:
                raise interface.missing_manifest(self.root, has_parts=has_parts)
        manifest = decode_manifest(found[0], str(self.root))
        self.cache.follow_erasures(manifest)
        _last_opened[self.root] = time.time()
        return manifest, found[1].version

    @contextmanager
    def reading(self) -> Iterator[Manifest]:
        with self.cache.in_use():
            yield self.read_manifest()

    @contextmanager
    def writing(self, *, create: bool) -> Iterator[Writer]:
        with self.cache.in_use():
            latest = self._create_if_absent() if create else self.latest()
            _require_conditional_put(self.root, client.settings())
            yield _BucketWriter(self, *latest)

    def _create_if_absent(self) -> tuple[Manifest, Version]:
        """An empty manifest comes first, so that parts without one always mean damage."""
        with suppress(NoArchive):
            return self.latest()
        names = {each.key.partition("/")[0] for each in client.listing(self.root, only_some=True)}
        if MANIFEST not in names:
            interface.require_room(self.root, names)
            _require_conditional_put(self.root, client.settings())
            client.put_if(self.root.child(MANIFEST), msgspec.json.encode(EMPTY), None)
        return self.latest()

    def local_paths(self, parts: Sequence[Part]) -> list[Path]:
        self._follow_erasures()
        if absent := [part for part in parts if not self.cache.has(part)]:
            faults = dict(zip(absent, client.in_parallel(self._fetch, absent), strict=True))
            if named := [f"{self.root}/{part.path} {fault}" for part, fault in faults.items() if fault]:
                raise interface.damaged_parts(named)
            self.cache.trim()
        return [self.cache.path(part) for part in parts]

    def write(self, relative: str, content: bytes) -> int:
        self._follow_erasures()
        mtime_ns = int(time.time()) * 10**9  # whole seconds, which every file system can store
        client.put(self.root.child(relative), content)
        self.cache.keep(relative, content, mtime_ns)
        self.cache.trim()
        return mtime_ns

    def damage(self, parts: Sequence[Part], *, thorough: bool) -> list[str | None]:
        """Every download is checked, so the quick check has nothing to add, and downloads nothing."""
        return client.in_parallel(self._fetch, parts) if thorough else [None] * len(parts)

    def _follow_erasures(self) -> None:
        """A cluster's worker has no other reason to read the manifest, so its cache would outlive a `forget`."""
        if time.time() - _last_opened.get(self.root, 0) > _WORKER_CHECK_SECONDS:
            self.latest()

    def _fetch(self, part: Part) -> str | None:
        """Download a part into the cache, or say what is wrong with it."""
        if (found := client.get(self.root.child(part.path))) is None:
            if part in self.read_manifest().parts:
                return "is missing"
            raise Conflict(f"`forget` or `compact` rewrote {self.root} while it was being read. Run this again.")
        content = found[0]
        fault = interface.wrong_size(part, len(content)) or interface.wrong_checksum(part, hashlib.sha256(content))
        if not fault:
            self.cache.keep(part.path, content, part.mtime_ns)
        return fault


@cache
def _require_conditional_put(root: Bucket, _settings: object) -> None:
    """Some stores accept a condition and ignore it, so each process tries two writes that must fail."""
    probe = root.child("writer.lock")
    overwrote = client.put_if(probe, b"", None) and client.put_if(probe, b"", None)
    if overwrote or client.put_if(probe, b"", Version(f'"{"0" * 32}"', "1")):
        raise Refused(client.no_conditional_put(root))


class _BucketWriter(Writer):
    def __init__(self, storage: BucketStorage, manifest: Manifest, version: Version) -> None:
        self._storage, self._root = storage, storage.root
        self.staging, self.manifest, self._version = storage.root, manifest, version

    def commit(self, kept: Sequence[Part], added: Sequence[Part], *, erasing: bool) -> None:
        replaced = {part.path for part in self.manifest.parts} - {part.path for part in kept}
        # The note comes first, so that whoever sweeps next finishes the job of a writer that dies after committing.
        note = f"retired/{self.manifest.generation + 1}-{uuid.uuid4().hex}.{'erase' if erasing else 'json'}"
        if replaced or erasing:
            client.put(self._root.child(note), msgspec.json.encode(sorted(replaced)))
        try:
            self._swap(self.manifest.followed_by((*kept, *added)))
        except Conflict:
            with suppress(StoreError):
                client.delete(self._root, [note] if replaced or erasing else [])
            raise

    def _swap(self, manifest: Manifest) -> None:
        """Replace the manifest. The commit's id in it tells a lost reply from a lost race."""
        lost_race = Conflict(f"Another writer committed to {self._root} first. Run this again.")
        if self._storage.latest()[1] != self._version:
            raise lost_race
        commit_id = uuid.uuid4().hex[:12]
        manifest = replace(manifest, commits=(*self.manifest.commits, commit_id)[-_REMEMBERED_COMMITS:])
        content, cause = msgspec.json.encode(manifest), "The store did not accept the manifest."
        for _ in range(_COMMIT_ATTEMPTS):
            refusal = None
            try:
                if version := client.put_if(self._root.child(MANIFEST), content, self._version):
                    self.manifest, self._version = manifest, version
                    return
            except StoreError as error:
                cause, refusal = str(error), error if isinstance(error, Refused) else None
            try:
                latest, version = self._storage.latest()
            except StoreError as error:
                cause = str(error)
                continue
            if commit_id in latest.commits:
                self.manifest, self._version = latest, version
                return
            if latest.generation - self.manifest.generation > _REMEMBERED_COMMITS:
                break  # the commit may have succeeded so long ago that its id is no longer remembered
            if version != self._version:
                raise lost_race
            if refusal:
                raise refusal
        raise StoreError(
            f"{cause} The commit was not confirmed: the archive has all of this change or none of it, and running the "
            "same command again is safe."
        )

    def catch_up(self) -> bool:
        purges = self.manifest.purges
        self.manifest, self._version = self._storage.latest()
        return self.manifest.purges == purges

    def sweep(self, depth: Cleanup) -> Cleaned:
        # A note of a later generation may name parts that this writer's manifest does not know yet.
        generations = {note: note.key.partition("-")[0] for note in client.listing(self._root.child("retired"))}
        notes = [note for note, n in generations.items() if n.isdecimal() and int(n) <= self.manifest.generation]
        if depth is Cleanup.ERASE or any(note.key.endswith(".erase") for note in notes):
            removed = self._purge(client.listing(self._root.child("parts")))
            self._storage.cache.keep_only(self.manifest)
            client.delete(self._root.child("retired"), (note.key for note in notes))
            return Cleaned(removed, 0)
        expired = [note for note in notes if note.modified <= time.time() - KEEP_REPLACED_SECONDS]
        spare = self._named_in(expired) - {part.path for part in self.manifest.parts}
        self._delete(spare)
        client.delete(self._root.child("retired"), (note.key for note in expired))
        if depth is Cleanup.ROUTINE:
            return Cleaned(len(spare), 0)
        long_ago = time.time() - KEEP_UNCOMMITTED_SECONDS
        old = [each for each in client.listing(self._root.child("parts")) if each.modified <= long_ago]
        return Cleaned(len(spare) + self._purge(old, spare_retired=True), 0)

    def _purge(self, objects: list[client.Listed], *, spare_retired: bool = False) -> int:
        """Delete those of these parts that the manifest does not list.

        A running writer may have staged one. So the objects are listed first, and then a commit raises `purges`, which
        makes every writer that began earlier stage its parts again. Only then is anything deleted.
        """
        while True:
            spare = {f"parts/{each.key}" for each in objects} - {part.path for part in self.manifest.parts}
            if spare and spare_retired:
                spare -= self._named_in(client.listing(self._root.child("retired")))
            if not spare:
                return 0
            try:
                self._swap(replace(self.manifest.followed_by(self.manifest.parts), purges=self.manifest.purges + 1))
            except Conflict:
                self.catch_up()
            else:
                self._delete(spare)
                return len(spare)

    def _named_in(self, notes: list[client.Listed]) -> set[str]:
        found = client.in_parallel(client.get, (self._root.child(f"retired/{note.key}") for note in notes))
        return {path for note in found if note for path in msgspec.json.decode(note[0], type=list[str])}

    def discard(self, staged: Iterable[Part]) -> None:
        with suppress(StoreError):  # `compact` deletes what stays
            self._delete({part.path for part in staged})

    def _delete(self, paths: set[str]) -> None:
        self._storage.cache.drop(paths)
        client.delete(self._root, paths)
