"""Where an archive, a source or a saved replay is, and how to reach its files from this machine."""

import io
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from verdict_analytics.errors import VerdictAnalyticsError
from verdict_analytics.store.backends import client, remote_files
from verdict_analytics.store.backends.address import Bucket, parse
from verdict_analytics.store.backends.address import Location as Location
from verdict_analytics.store.backends.bucket import BucketStorage
from verdict_analytics.store.backends.folder import FolderStorage
from verdict_analytics.store.backends.interface import NoArchive, Storage
from verdict_analytics.store.manifest import Manifest, Part


def locate(given: str | os.PathLike[str] | Location) -> Location:
    """The location that a user typed. `locate(str(location))` gives it back."""
    place = parse(given)
    return place.expanduser().resolve() if isinstance(place, Path) else place


def storage_at(root: Location) -> Storage:
    return FolderStorage(root) if isinstance(root, Path) else BucketStorage(root)


def read_manifest(root: Location) -> Manifest:
    return storage_at(root).read_manifest()


def leased(root: Location) -> AbstractContextManager[Manifest]:
    """The current manifest, whose parts stay readable until the block ends."""
    return storage_at(root).reading()


def local_paths(root: Location, parts: Iterable[Part]) -> list[Path]:
    """A file on this machine for each part of the archive at `root`."""
    return storage_at(root).local_paths(list(parts))


def describe(root: Location) -> str:
    """The archive's size in a few words, for a repr, which must not fail."""
    try:
        parts = read_manifest(root).parts
    except NoArchive:
        return "nothing ingested yet"
    except VerdictAnalyticsError as error:
        return str(error)
    traces, models, spans = (sum(p.rows for p in parts if p.table == table) for table in ("traces", "models", "spans"))
    held = f"{traces:,} traces, {models:,} model versions" + (f", {spans:,} spans" if spans else "")
    return f"{held}, {sum(part.bytes for part in parts) / 1e6:,.1f} MB"


def open_source(path: str) -> io.BufferedReader:
    """Open a local file, or an object by its URL."""
    place = parse(path)
    return (
        place.expanduser().open("rb")
        if isinstance(place, Path)
        else io.BufferedReader(remote_files.ObjectReader(place))
    )


@contextmanager
def file_to_write(location: Location) -> Iterator[Path]:
    """A local path whose file is at `location` once the block ends."""
    if isinstance(location, Path):
        yield location
        return
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder, location.name)
        client.put(location, Path(folder, location.name).read_bytes())


@contextmanager
def folder_to_write(location: Location, *, index: str) -> Iterator[Path]:
    """A local folder whose files are at `location` once the block ends. The file named `index` makes them whole."""
    if isinstance(location, Bucket):
        remote_files.require_replaceable(location, index)
        yield remote_files.mirror(location)
        remote_files.upload_folder(location, index)
    else:
        yield location


def folder_to_read(location: Location, *, index: str) -> Path:
    """A local folder with the files that `folder_to_write` put at `location`."""
    return location if isinstance(location, Path) else remote_files.download_folder(location, index)
