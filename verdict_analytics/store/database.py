"""DuckDB, set up never to reach the network, and the few ways that values enter SQL text."""

import glob
import os
import tempfile
import uuid
from collections.abc import Iterable
from pathlib import Path

import duckdb

from verdict_analytics.store.locations import Location, local_paths
from verdict_analytics.store.manifest import Part
from verdict_analytics.times import format_instant

Connection = duckdb.DuckDBPyConnection

_MAX_IDLE = 2
_idle: dict[int, list[Connection]] = {}


def connect(*, memory_limit: str | None = None) -> Connection:
    config: dict[str, str | bool | int | float | list[str]] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "python_enable_replacements": False,  # else a mistyped table name could find a local variable
        "enable_external_file_cache": False,  # parts are read once per connection
        "temp_directory": str(Path(tempfile.gettempdir(), f"verdict-analytics-{uuid.uuid4().hex}")),
    }
    if memory_limit:
        config["memory_limit"] = memory_limit
    connection = duckdb.connect(config=config)
    connection.execute("set enable_progress_bar = false")
    return connection


class Borrowed:
    """A connection to a database that an earlier session has finished with, since starting one takes 25 ms.

    What a session defines is temporary, and goes with its connection. No two sessions use a database at once.
    """

    def __init__(self) -> None:
        self.reusable = True  # false once anything that outlives the connection may have been created
        # By process, because a forked child has a copy of the database without its threads.
        self._idle = _idle.setdefault(os.getpid(), [])

    def __enter__(self) -> Connection:
        try:
            self._database = self._idle.pop()
        except IndexError:
            self._database = connect()
        self._connection = self._database.cursor()
        return self._connection.execute("set enable_progress_bar = false")

    def __exit__(self, error_type: object, *_: object) -> None:
        self._connection.close()
        if self.reusable and error_type is None and len(self._idle) < _MAX_IDLE:
            self._idle.append(self._database)
        else:
            self._database.close()


def literal(text: str) -> str:
    """A string literal, for views, which cannot take parameters."""
    return "'" + text.replace("'", "''").replace("\0", "' || chr(0) || '") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def instant(nanoseconds: int) -> str:
    return f"timestamptz_ns '{format_instant(nanoseconds)}'"


def scan(root: Location, parts: Iterable[Part], options: str = "") -> str:
    """SQL that reads exactly these parts, even under a folder named like a glob or a Hive partition."""
    files = ", ".join(literal(glob.escape(path.as_posix())) for path in local_paths(root, parts))
    return f"read_parquet([{files}], hive_partitioning = false{', ' if options else ''}{options})"
