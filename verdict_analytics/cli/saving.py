"""Saving a frame as a Parquet or CSV file."""

from pathlib import Path

import polars as pl

from verdict_analytics.errors import VerdictAnalyticsError
from verdict_analytics.paths import draft_of
from verdict_analytics.user_files.formulas import RISKY, guarded


def checked_target(out: Path) -> Path:
    """Refuses a file of an unknown format before any work is done."""
    target = out.expanduser().resolve()
    if target.suffix.lower() not in (".parquet", ".csv"):
        raise VerdictAnalyticsError(f"Cannot tell which format {out} is to have. End its name in .parquet or .csv.")
    return target


def save_frame(frame: pl.DataFrame, target: Path) -> None:
    """An earlier file is replaced only once the new one is whole. For CSV, no column may be nested."""
    try:
        with draft_of(target) as draft, draft.open("wb") as file:
            if target.suffix.lower() == ".parquet":
                frame.write_parquet(file)
            else:
                _safe_in_a_spreadsheet(frame).write_csv(file, datetime_format="%Y-%m-%dT%H:%M:%S%.fZ")
    except OSError as error:
        raise VerdictAnalyticsError(f"Cannot write {target}: {error.strerror or error}.") from None


def _safe_in_a_spreadsheet(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(pl.selectors.string().str.replace(f"^({RISKY})", "'${1}")).rename(guarded)
