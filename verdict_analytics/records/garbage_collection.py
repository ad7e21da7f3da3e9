"""Keeping Python's garbage collector out of the way while much JSON is decoded."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_OBJECTS_PER_COLLECTION = 500_000


@contextmanager
def collecting_seldom() -> Iterator[None]:
    """Decoded JSON has no cycles, and looking for them among its objects takes from a tenth to half of the time."""
    usual = gc.get_threshold()
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    try:
        yield
    finally:
        if usual[0] != _OBJECTS_PER_COLLECTION:  # else an outer block or another thread set it, and will restore it
            gc.set_threshold(*usual)
