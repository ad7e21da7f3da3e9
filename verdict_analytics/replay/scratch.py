"""Temporary files, for rows that are too many to keep in memory and for what workers must share."""

import shutil
import tempfile
import uuid
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import polars as pl

from verdict_analytics.errors import VerdictAnalyticsError
from verdict_analytics.replay.run.job import Job


class Scratch:
    """A temporary folder that lasts as long as this object."""

    def __init__(self, parent: Path | None = None) -> None:
        self.path = Path(tempfile.mkdtemp(prefix=".verdict-replay-" if parent else "verdict-replay-", dir=parent))
        self.remove = weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)


@contextmanager
def writing(folder: Path) -> Iterator[None]:
    """Turns a failure to write into an error that names the folder."""
    try:
        yield
    except (OSError, pl.exceptions.ComputeError) as error:
        raise VerdictAnalyticsError(
            f"Cannot write the replay to {folder} ({error}). Give `out` (--out) a folder with room, on a file system "
            "that every worker shares."
        ) from None


def write_frame(frame: pl.LazyFrame, path: Path) -> Path:
    """A task may run twice, so each run writes its own file and then takes the name."""
    draft = path.with_suffix(f".{uuid.uuid4().hex}")
    with writing(path.parent):
        frame.collect().write_parquet(draft, compression_level=1)
        return draft.replace(path)


def with_inputs_on_disk(job: Job, scratch: Scratch | None) -> Job:
    """The job with the user's inputs in a file, from which each worker takes its own."""
    if scratch is None or job.supplement is None or not isinstance(job.supplement.table, pl.DataFrame):
        return job
    if not isinstance(job.source.root, Path):  # the workers of a bucket may share no disk
        return job
    path = write_frame(job.supplement.table.lazy(), scratch.path / "inputs.parquet")
    return replace(job, supplement=replace(job.supplement, table=path))
