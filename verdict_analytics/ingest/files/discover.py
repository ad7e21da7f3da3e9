"""From the paths that a user gives to the files to read."""

import glob
import os
import re
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from stat import S_ISDIR, S_ISREG
from typing import NamedTuple

from verdict_analytics.errors import VerdictAnalyticsError
from verdict_analytics.ingest.files.objects import objects_at
from verdict_analytics.store.backends.address import Bucket, Location, parse

PathLike = str | os.PathLike[str]

# A Treeship home keeps private keys, their seed and hub credentials here. These are never opened.
_SECRET = re.compile(r"(^|/)(machine_seed|config\.json|config\.yaml|keys/(key_[^/]*|manifest\.json))$")


class File(NamedTuple):
    path: str
    size: int
    mtime_ns: int
    ctime_ns: int  # for an object in a bucket, a checksum of its ETag, which likewise changes with every write


@dataclass
class Discovery:
    files: dict[str, File] = field(default_factory=dict)
    passed_over: set[str] = field(default_factory=set)  # secrets, sockets, dangling links


def discover(paths: Iterable[PathLike], archive: Location) -> Discovery:
    """Every file under `paths`, once, by its real path. The archive's own folder is left out."""
    found, folders = Discovery(), {str(archive)}
    for given in paths:
        if isinstance(place := parse(given), Bucket):
            _add_objects(found, place, archive)
            continue
        pending = [str(path.resolve()) for path in _expand(given, place.expanduser())]
        while pending:
            path = pending.pop()
            try:
                status = os.stat(path)  # noqa: PTH116 - a Path for each of 50,000 files is slow
                if S_ISDIR(status.st_mode):
                    if path not in folders:
                        folders.add(path)
                        pending += _children(path)
                elif S_ISREG(status.st_mode) and not _SECRET.search(path.replace(os.sep, "/")):
                    found.files[path] = File(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
                else:
                    found.passed_over.add(path)
            except FileNotFoundError:
                found.passed_over.add(path)
            except OSError as error:
                raise VerdictAnalyticsError(f"Cannot read {path}: {error.strerror}. Check its permissions.") from None
    return found


def _children(folder: str) -> Iterator[str]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name != ".git":
                yield os.path.realpath(entry.path) if entry.is_symlink() else entry.path


def _add_objects(found: Discovery, place: Bucket, archive: Location) -> None:
    if not (objects := objects_at(place)):
        raise _nothing_at(str(place))
    for each, listed in objects.items():
        url = str(each)
        if _SECRET.search(url):
            found.passed_over.add(url)
        elif not url.startswith(f"{archive}/") and "/.git/" not in url:
            stamp = zlib.crc32(str(listed.version.e_tag).strip('"').encode())
            # A listing gives times to the millisecond, and a request for one object to the second.
            found.files[url] = File(url, listed.size, int(listed.modified) * 10**9, stamp)


def _expand(given: PathLike, path: Path) -> list[Path]:
    if os.fspath(given) and path.exists():
        if not (path.is_file() or path.is_dir()):
            raise VerdictAnalyticsError(f"{path} is a pipe or a device. Save its output to a file, and ingest that.")
        return [path]
    if os.fspath(given) and (matches := glob.glob(str(path), recursive=True, include_hidden=True)):  # noqa: PTH207
        return [Path(match) for match in matches]
    raise _nothing_at(os.fspath(given))


def _nothing_at(given: str) -> VerdictAnalyticsError:
    problem = "matches no file" if re.search(r"[*?\[]", given) else "does not exist"
    return VerdictAnalyticsError(
        f"'{given}' {problem}. Expected a file, folder or glob of Verdict traces, Treeship data or models."
    )
