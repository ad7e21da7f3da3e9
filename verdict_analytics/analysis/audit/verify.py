"""Whether the archive's files are as written, and its statements signed by the keys given."""

import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import polars as pl

from verdict_analytics.analysis.audit.signatures import Row, checked, read_keys
from verdict_analytics.errors import counted, warn
from verdict_analytics.local_pool import local_workers
from verdict_analytics.store.parts import damage
from verdict_analytics.store.session import Session
from verdict_analytics.store.source import Source
from verdict_analytics.tasks import run_tasks

_STATUSES = ("damaged", "invalid", "unknown_key", "unsigned", "unchecked", "valid", "intact")
_SCHEMA = dict.fromkeys(("kind", "id", "status", "key_id", "detail"), pl.String)
_BATCH = 2000
_ARTIFACTS = """
select regexp_replace(coalesce(type, 'unknown'), '^treeship/(.*)/v1$', '\\1'), artifact_id, payload_type, statement,
  signatures
from artifacts order by "timestamp", artifact_id
"""


def verify(source: Source, key_files: Iterable[str | os.PathLike[str]]) -> pl.DataFrame:
    keys = read_keys(key_files)
    with Session.open(source) as session:
        faults = damage(source.root, session.manifest.parts, thorough=True)
        rows: list[Row] = [
            ("file", part.path, "damaged" if fault else "intact", None, fault) for part, fault in faults.items()
        ]
        if any(fault and part.table == "artifact_copies" for part, fault in faults.items()):
            warn("No signature was checked, because a file that holds statements is damaged.")
        else:
            rows += _signatures(keys, session.rows(_ARTIFACTS))
        if rejects := session.count("rejects"):
            warn(
                f"Not checked: {counted(rejects, 'record')} rejected at ingest, as one altered after signing is. "
                "The `rejects` table gives file, line and reason."
            )
    frame = pl.DataFrame(rows, _SCHEMA, orient="row")
    if not keys and (signed := int((frame["status"] == "unknown_key").sum())):
        warn(f"No keys were given, so the signatures of {counted(signed, 'statement')} were not checked. Use --keys.")
    return frame.sort(pl.col("status").cast(pl.Enum(_STATUSES)), maintain_order=True)


def _signatures(keys: dict[str, set[bytes]], artifacts: list[tuple[Any, ...]]) -> list[Row]:
    batches = [artifacts[start : start + _BATCH] for start in range(0, len(artifacts), _BATCH)]
    with ThreadPoolExecutor(local_workers()) as pool:  # libsodium checks without the interpreter's lock
        return [row for batch in run_tasks(partial(checked, keys), batches, pool, "Verifying") for row in batch]
