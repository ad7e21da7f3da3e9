"""Objects that are not an archive's parts: sources to ingest, and the files of a saved result."""

import io
import tempfile
from pathlib import Path
from typing import Any

from verdict_analytics.errors import VerdictAnalyticsError
from verdict_analytics.store.backends import client
from verdict_analytics.store.backends.address import Bucket

BLOCK_BYTES = 8 * 2**20

_mirrors: dict[tuple[Bucket, object], tempfile.TemporaryDirectory[str]] = {}  # deleted when the process ends


class ObjectReader(io.RawIOBase):
    """One version of an object as a seekable file, fetched a block at a time and never written to disk."""

    def __init__(self, place: Bucket) -> None:
        if (found := client.get(place, up_to=BLOCK_BYTES)) is None:
            raise FileNotFoundError(2, "No such object")
        self._place, (self._block, self._object) = place, found
        self._block_start = self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._object.size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._object.size:
            return 0
        if not 0 <= self._position - self._block_start < len(self._block):
            end = min(self._position + BLOCK_BYTES, self._object.size)
            if (block := client.get_range(self._place, self._position, end, self._object.version)) is None:
                raise VerdictAnalyticsError(f"{self._place} was replaced while it was being read. Run this again.")
            self._block, self._block_start = block, self._position
        start = self._position - self._block_start
        chunk = memoryview(self._block)[start : start + len(buffer)]
        buffer[: len(chunk)] = chunk
        self._position += len(chunk)
        return len(chunk)


def mirror(place: Bucket) -> Path:
    """This process's local folder for the files at `place`."""
    key = (place, client.settings())
    if key not in _mirrors:
        _mirrors[key] = tempfile.TemporaryDirectory(prefix="verdict-mirror-", ignore_cleanup_errors=True)
    return Path(_mirrors[key].name)


def require_replaceable(place: Bucket, index: str) -> None:
    if client.get(place.child(index), up_to=0) is None and any(e.key for e in client.listing(place, only_some=True)):
        raise VerdictAnalyticsError(f"{place} holds other files. Save to a new or empty prefix.")


def upload_folder(place: Bucket, index: str) -> None:
    """The index is emptied first and written last, so that half a save never loads."""
    folder = mirror(place)
    keys = {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}
    keys = {key for key in keys if not key.startswith(".")} - {index}
    # An earlier save's files go, but not others' files. Only some replays have a folder of supplied inputs.
    own_folders = ("inputs/", *(f"{path.name}/" for path in folder.iterdir() if path.is_dir()))
    client.put(place.child(index), b"{}")
    client.in_parallel(lambda key: client.put(place.child(key), (folder / key).read_bytes()), keys)
    earlier = {each.key for each in client.listing(place) if each.key.startswith(own_folders)}
    client.delete(place, earlier - keys)
    client.put(place.child(index), (folder / index).read_bytes())


def download_folder(place: Bucket, index: str) -> Path:
    folder = mirror(place)
    if (before := client.get(place.child(index))) is None:
        raise VerdictAnalyticsError(f"Nothing is saved at {place}: it has no {index}. Give what `out` or `save` wrote.")

    def download(key: str) -> None:
        if found := client.get(place.child(key)):
            (folder / key).parent.mkdir(parents=True, exist_ok=True)
            draft = folder / f"{key}.draft"
            draft.write_bytes(found[0])
            draft.replace(folder / key)

    client.in_parallel(download, (each.key for each in client.listing(place) if each.size))
    if client.get(place.child(index)) != before:
        raise VerdictAnalyticsError(f"{place} was replaced while it was being read. Run this again.")
    return folder
