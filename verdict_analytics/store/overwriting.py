"""The check that every writer of a user's file makes first, so that a mistyped name destroys nothing of value."""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from verdict_analytics.errors import VerdictAnalyticsError
from verdict_analytics.model.read import MAX_BYTES, is_vdj, read_model_file
from verdict_analytics.store.backends.address import Bucket
from verdict_analytics.store.locations import Location, leased, locate
from verdict_analytics.store.manifest import MANIFEST
from verdict_analytics.store.parts import read_parts

Given = str | os.PathLike[str] | Location

# What an archive keeps in its folder. A report or an export may stand beside these.
_OF_AN_ARCHIVE = (MANIFEST, "parts", "staging", "readers", "retired", "writer.lock")


def refuse_to_overwrite(
    target: Given, *, archive: Location | None = None, inputs: Iterable[object] = (), replaces_model: bool = False
) -> None:
    """Raise if writing the file or folder `target` would replace a model, an input or a file of an archive.

    Args:
        target: What is about to be written. Links are followed.
        archive: The archive that the command reads. The files that were ingested into it count as inputs.
        inputs: Whatever else the command was given to read. Items that are not paths are passed over.
        replaces_model: Whether it is a model that is being saved, which may replace another.
    """
    place = locate(target)
    paths = [locate(each) for each in inputs if isinstance(each, str | os.PathLike | Bucket)]
    if root := _archive_that_owns(place, archive):
        problem = f"is among the files of the archive {root}"
    elif not replaces_model and _is_model(place):
        problem = "is a model"
    elif any(_is_same(place, path) for path in paths):
        problem = "is an input of this command"
    elif archive is not None and _was_ingested(place, archive):
        problem = "is a file that was ingested into the archive"
    else:
        return
    raise VerdictAnalyticsError(f"{place} {problem}, so it was not overwritten. Name another file.")


def _archive_that_owns(place: Location, archive: Location | None) -> Location | None:
    if isinstance(place, Bucket):
        owned = (archive.child(name) for name in _OF_AN_ARCHIVE) if isinstance(archive, Bucket) else ()
        return archive if any(f"{place}/".startswith(f"{each}/") for each in owned) else None
    for step in (place, *place.parents):
        if step.name in _OF_AN_ARCHIVE and (step.parent / MANIFEST).is_file() and (step.parent / "parts").is_dir():
            return step.parent
    return None


def _is_same(place: Location, other: Location) -> bool:
    """A hard link, or another letter case on a file system that ignores it, is the same file."""
    if isinstance(place, Path) and isinstance(other, Path):
        with suppress(OSError):
            return place.samefile(other)
    return place == other


def _is_model(place: Location) -> bool:
    if isinstance(place, Path) and not place.is_file():
        return False
    if Path(place.name).suffix.lower() in (".dmn", ".vdj"):  # even a broken one is somebody's work
        return True
    if isinstance(place, Path) and place.stat().st_size <= MAX_BYTES:
        with suppress(VerdictAnalyticsError, ValueError):
            model = read_model_file(place)
            return model.format == "dmn" or is_vdj(json.loads(model.source))
    return False


def _was_ingested(place: Location, archive: Location) -> bool:
    if isinstance(place, Path) and not place.is_file():
        return False
    with leased(archive) as manifest:
        files = read_parts(archive, "files", [part for part in manifest.parts if part.table == "files"])
    # Ingest also notes the files that it passed over, such as an earlier report in a folder of logs.
    return str(place) in files.filter(files["recognised"])["file"].to_pylist()
