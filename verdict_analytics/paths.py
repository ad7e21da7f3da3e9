"""Where files are: the project's own folders, and a file that a user names."""

from collections.abc import Callable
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
