"""Where files are: the project's own folders, and a file that a user names, to read or to replace."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import FileIO
from pathlib import Path
from typing import BinaryIO

_PACKAGE = Path(__file__).resolve().parent

# Opens a file by its name. The package puts an opener here that also takes URLs, which are a higher layer's business.
open_file: Callable[[str | Path], BinaryIO] = FileIO


def read_bytes(given: str | Path, limit: int = -1) -> bytes:
    """Raises OSError, also for an object that does not exist."""
    with open_file(given) as file:
        return file.read(limit)


def shipped(folder: str) -> Path:
    """It is inside the package in a wheel, and beside it in a checkout."""
    inside = _PACKAGE / folder
    return inside if inside.is_dir() else _PACKAGE.parent / folder


@contextmanager
def draft_of(target: Path) -> Iterator[Path]:
    """A path to write to. It replaces `target` only if the block ends without an error."""
    draft = target.with_name(f".{target.name}.draft")
    try:
        yield draft
        draft.replace(target)
    finally:
        if draft.exists():
            draft.unlink()
