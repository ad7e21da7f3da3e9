"""Keeping Python's garbage collector out of the way while many objects are made, and when a process exits."""

import atexit
import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_OBJECTS_PER_COLLECTION = 500_000


@contextmanager
def collecting_seldom() -> Iterator[None]:
    """Decoding JSON and importing leave few cycles to free, and looking for them takes up to half of the time."""
    usual = gc.get_threshold()
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    try:
        yield
    finally:
        if usual[0] != _OBJECTS_PER_COLLECTION:  # else an outer block or another thread set it, and will restore it
            gc.set_threshold(*usual)


def collect_seldom_from_now_on() -> None:
    """For a worker, which does nothing but import modules and decode JSON."""
    gc.set_threshold(_OBJECTS_PER_COLLECTION)


def skip_the_collections_at_exit() -> None:
    """They go through every object of every imported library, while the user waits for the command to end."""
    atexit.register(_freeze)


def _freeze() -> None:
    if "duckdb" not in sys.modules:  # DuckDB 2.0 prints a list of leaks if its objects are never collected
        gc.freeze()
