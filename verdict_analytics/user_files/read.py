"""From a path or a frame to a table."""

import os
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from verdict_analytics.errors import VerdictAnalyticsError
from verdict_analytics.paths import read_bytes
from verdict_analytics.user_files.csv_files import read_csv
from verdict_analytics.user_files.json_files import read_json
from verdict_analytics.user_files.table import Required, UserTable, WantedColumns

_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")


def read_table(given: object, required: Required, optional: Sequence[str] = (), *, argument: str = "") -> UserTable:
    """A CSV, Parquet, JSON or JSON Lines file, or anything that Polars makes a frame of.

    Columns that are asked for get the spelling asked for. Errors about a frame call it by `argument`.
    """
    if not isinstance(given, str | os.PathLike):
        return _typed_table(_frame(given, argument), WantedColumns(f"`{argument}`", required, optional))
    file = Path(given).expanduser()
    wanted = WantedColumns(str(file), required, optional)
    try:
        data = read_bytes(file)
        if data.startswith(b"PAR1"):
            return _typed_table(pl.read_parquet(data), wanted)
        read = read_json if file.suffix.lower() in _JSON_SUFFIXES else read_csv
        return read(data.decode("utf-8-sig"), wanted)
    except OSError as error:
        raise VerdictAnalyticsError(f"Cannot read {file}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise VerdictAnalyticsError(f"{file} is not UTF-8 text. Save it as CSV UTF-8, or as Parquet.") from None
    except pl.exceptions.PolarsError as error:
        raise VerdictAnalyticsError(f"{file} is not a sound Parquet file ({error}). Save it again.") from None


def _typed_table(frame: pl.DataFrame, wanted: WantedColumns) -> UserTable:
    renamed = frame.rename(dict(zip(frame.columns, wanted.names(frame.columns), strict=True)))
    return UserTable(wanted.source, renamed, range(1, frame.height + 1))


def _frame(given: object, argument: str) -> pl.DataFrame:
    if isinstance(given, pl.LazyFrame | pl.DataFrame):
        return given.lazy().collect()
    try:
        return pl.DataFrame(given)  # type: ignore[arg-type]
    except (TypeError, ValueError, pl.exceptions.PolarsError) as error:
        raise VerdictAnalyticsError(
            f"`{argument}` is a frame, or the path of a CSV, Parquet, JSON or JSON Lines file. ({error})"
        ) from None
