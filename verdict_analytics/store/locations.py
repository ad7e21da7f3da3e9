"""Where an archive, a source or a saved replay is, and how to reach its files from this machine."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from io import BufferedReader
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from verdict_analytics.store.manifest import Part

Location = Path


def locate(given: str | os.PathLike[str] | Location) -> Location:
    """The location that a user typed. `locate(str(location))` gives it back."""
    return Path(given).expanduser().resolve()


def local_paths(root: Location, parts: Iterable["Part"]) -> list[Path]:
    """A file on this machine for each part of the archive at `root`."""
    return [root / part.path for part in parts]


def open_source(path: str) -> BufferedReader:
    """Open a file that ingest has discovered."""
    return Path(path).open("rb")


@contextmanager
def folder_to_write(location: Location, *, index: str) -> Iterator[Path]:
    """A local folder whose files are at `location` once the block ends. The file named `index` makes them whole."""
    yield location


def folder_to_read(location: Location, *, index: str) -> Path:
    """A local folder with the files that `folder_to_write` put at `location`."""
    return location
