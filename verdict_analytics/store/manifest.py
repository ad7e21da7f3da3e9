"""The one file that says what an archive holds."""

import os
import sys
from pathlib import Path

import msgspec

from verdict_analytics.errors import VerdictAnalyticsError
from verdict_analytics.store.schemas import FORMAT_VERSION

MANIFEST = "manifest.json"


class Part(msgspec.Struct, frozen=True, omit_defaults=True):
    table: str
    path: str  # from the archive's root, so that an archive can be moved
    rows: int
    bytes: int
    sha256: str
    mtime_ns: int
    min_time: int | None = None
    max_time: int | None = None
    models: tuple[tuple[str, str | None], ...] = ()  # each (model id, model hash) that its rows name
    version: int = 1  # of its own table's layout, so that one table can change without the others

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    def overlaps(self, first: int | None, last: int | None) -> bool:
        """Whether it may hold a row timed from `first` to `last`, both included."""
        if self.min_time is None or self.max_time is None:
            return True
        return (first is None or self.max_time >= first) and (last is None or self.min_time <= last)


class Manifest(msgspec.Struct, frozen=True):
    format_version: int
    generation: int  # rises with every commit
    parts: tuple[Part, ...]


class _Header(msgspec.Struct):
    format_version: int


EMPTY = Manifest(FORMAT_VERSION, 0, ())


def read_manifest(root: Path) -> Manifest:
    path = root / MANIFEST
    try:
        text = path.read_bytes()
        if (version := msgspec.json.decode(text, type=_Header).format_version) > FORMAT_VERSION:
            raise VerdictAnalyticsError(
                f"{root} is an archive of format version {version}, newer than the version {FORMAT_VERSION} that "
                "this release reads. Upgrade verdict-analytics."
            )
        return msgspec.json.decode(text, type=Manifest)
    except (FileNotFoundError, NotADirectoryError):
        if (root / "parts").is_dir():
            raise VerdictAnalyticsError(f"{path} is missing, though parts remain. Restore it from a backup.") from None
        raise VerdictAnalyticsError(
            f"{root} is not an archive: it has no {MANIFEST}. Check the path, or create the archive by ingesting "
            "into it: verdict-analytics ingest ARCHIVE PATH..."
        ) from None
    except OSError as error:
        raise VerdictAnalyticsError(f"{path} cannot be read: {error.strerror}.") from None
    except (msgspec.MsgspecError, UnicodeDecodeError) as error:
        raise VerdictAnalyticsError(
            f"{path} is damaged, or is no archive's manifest ({error}). Check the path, or restore it from a backup."
        ) from None


def write_manifest(root: Path, manifest: Manifest) -> None:
    """Replace the manifest in one step that survives a power cut. This is the commit."""
    draft = root / f"{MANIFEST}.draft"
    with draft.open("wb") as file:
        file.write(msgspec.json.encode(manifest))
        file.flush()
        os.fsync(file.fileno())
    draft.replace(root / MANIFEST)
    sync_folder(root)


def sync_folder(folder: Path) -> None:
    if sys.platform != "win32":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def describe(root: Path) -> str:
    """The archive's size in a few words, for a repr, which must not fail."""
    try:
        parts = read_manifest(root).parts
    except VerdictAnalyticsError as error:
        return str(error) if (root / MANIFEST).exists() else "nothing ingested yet"
    traces, models = (sum(part.rows for part in parts if part.table == table) for table in ("traces", "models"))
    return f"{traces:,} traces, {models:,} model versions, {sum(part.bytes for part in parts) / 1e6:,.1f} MB"
