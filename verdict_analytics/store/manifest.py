"""The one file that says what an archive holds."""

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


class Manifest(msgspec.Struct, frozen=True, omit_defaults=True):
    format_version: int
    generation: int  # rises with every commit
    parts: tuple[Part, ...]
    # Only a bucket needs these two: see backends/bucket.py.
    commits: tuple[str, ...] = ()  # the ids of the latest commits
    purges: int = 0  # how often every unlisted part has been deleted

    def followed_by(self, parts: tuple[Part, ...]) -> "Manifest":
        return Manifest(FORMAT_VERSION, self.generation + 1, parts, self.commits, self.purges)


class _Header(msgspec.Struct):
    format_version: int


EMPTY = Manifest(FORMAT_VERSION, 0, ())


def decode_manifest(text: bytes, root: str) -> Manifest:
    try:
        if (version := msgspec.json.decode(text, type=_Header).format_version) > FORMAT_VERSION:
            raise VerdictAnalyticsError(
                f"{root} is an archive of format version {version}, newer than the version {FORMAT_VERSION} that "
                "this release reads. Upgrade verdict-analytics."
            )
        return msgspec.json.decode(text, type=Manifest)
    except (msgspec.MsgspecError, UnicodeDecodeError) as error:
        raise VerdictAnalyticsError(
            f"{root}/{MANIFEST} is damaged, or is no archive's manifest ({error}). Check the path, or restore it from "
            "a backup."
        ) from None
