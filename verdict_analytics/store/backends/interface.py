"""What an archive needs from the place where it is kept."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from verdict_analytics.errors import VerdictAnalyticsError
from verdict_analytics.store.backends.address import Location
from verdict_analytics.store.manifest import Manifest, Part


class Conflict(VerdictAnalyticsError):
    """Another writer changed the archive first. Nothing was committed, and starting again will succeed."""


class NoArchive(VerdictAnalyticsError):
    """Nothing has been ingested at this location."""


class DamagedParts(VerdictAnalyticsError):
    """Parts that the manifest lists are missing or altered."""


class Cleanup(Enum):
    """How hard to look for files that the manifest does not list."""

    ROUTINE = auto()  # cheap enough for every ingest
    LEFTOVERS = auto()  # also what killed writers left
    ERASE = auto()  # everything, as soon as it can be done


class Cleaned(NamedTuple):
    removed: int
    still_read: int  # files that stay because a reader holds them


class Writer(ABC):
    """One writer's turn at an archive."""

    manifest: Manifest  # what the next commit builds on
    staging: Location  # where new parts are written; laid out like an archive

    @abstractmethod
    def commit(self, kept: Sequence[Part], added: Sequence[Part], *, erasing: bool) -> None:
        """Make these the archive's parts in one step, or raise. After a `Conflict`, call `catch_up`."""

    @abstractmethod
    def catch_up(self) -> bool:
        """Move on to the latest commit. Gives whether the parts that were staged so far are still there."""

    @abstractmethod
    def sweep(self, depth: Cleanup) -> Cleaned:
        """Delete files that the manifest does not list, and that no reader or writer can still need."""

    @abstractmethod
    def discard(self, staged: Iterable[Part]) -> None:
        """Delete staged parts that will not be committed."""


class Storage(ABC):
    """An archive's files: immutable parts, and one manifest that is replaced in a single step."""

    @abstractmethod
    def read_manifest(self) -> Manifest:
        """Raises `NoArchive` where nothing was ever ingested."""

    @abstractmethod
    def reading(self) -> AbstractContextManager[Manifest]:
        """The current manifest, whose parts stay readable during the block."""

    @abstractmethod
    def writing(self, *, create: bool) -> AbstractContextManager[Writer]: ...

    @abstractmethod
    def local_paths(self, parts: Sequence[Part]) -> list[Path]:
        """A file on this machine for each part."""

    @abstractmethod
    def write(self, relative: str, content: bytes) -> int:
        """Store a new part durably. Gives the modification time that its local file has, in nanoseconds."""

    @abstractmethod
    def damage(self, parts: Sequence[Part], *, thorough: bool) -> list[str | None]:
        """What is wrong with each part, if anything. Only a `thorough` check is sure to read them."""


def missing_manifest(root: Location, *, has_parts: bool) -> VerdictAnalyticsError:
    if has_parts:
        return VerdictAnalyticsError(f"{root}/manifest.json is missing, though parts remain. Restore it from a backup.")
    return NoArchive(
        f"{root} is not an archive: it has no manifest.json. Check the path, or create the archive by ingesting "
        "into it: verdict-analytics ingest ARCHIVE PATH..."
    )


def require_room(root: Location, names: Iterable[str]) -> None:
    """Refuse to create an archive among other files. Our own leftovers and a file system's are harmless."""
    harmless = {"writer.lock", "staging", "readers", "parts", "manifest.json", "manifest.json.draft", "lost+found"}
    if others := sorted(name for name in set(names) - harmless if name and not name.startswith(".")):
        raise VerdictAnalyticsError(
            f"{root} is not an archive, and holds other files ({others[0]}). Name a new or empty folder for the "
            "archive, and then the paths to ingest."
        )


def damaged_parts(faults: Sequence[str]) -> VerdictAnalyticsError:
    more = f", and {len(faults) - 5} more" if len(faults) > 5 else ""
    return DamagedParts(
        f"The archive's part {'; '.join(faults[:5])}{more}. No answer is given without it. Restore it from a "
        "backup, or ingest the source files into a new archive."
    )


def wrong_size(part: Part, size: int) -> str | None:
    return None if size == part.bytes else f"is damaged: {size:,} bytes, not {part.bytes:,}"


def wrong_checksum(part: Part, digest: "hashlib._Hash") -> str | None:
    return None if digest.hexdigest() == part.sha256 else "is damaged: its checksum is not the manifest's"
