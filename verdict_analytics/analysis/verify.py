"""Whether the archive's files are as written, and its statements signed by the keys given."""

import os
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import polars as pl
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from verdict_analytics.analysis.trusted_keys import from_base64, read_keys
from verdict_analytics.errors import counted, warn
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

_Keys = Mapping[str, Sequence[Ed25519PublicKey]]
_Row = tuple[str, str, str, str | None, str | None]


def verify(source: Source, key_files: Iterable[str | os.PathLike[str]]) -> pl.DataFrame:
    keys = {name: list(map(Ed25519PublicKey.from_public_bytes, raw)) for name, raw in read_keys(key_files).items()}
    with Session.open(source) as session, ThreadPoolExecutor(os.cpu_count()) as pool:
        parts = session.manifest.parts
        faults = dict(zip(parts, pool.map(partial(damage, source.root, thorough=True), parts), strict=True))
        rows: list[_Row] = [
            ("file", part.path, "damaged" if fault else "intact", None, fault) for part, fault in faults.items()
        ]
        if any(fault and part.table == "artifact_copies" for part, fault in faults.items()):
            warn("No signature was checked, because a file that holds statements is damaged.")
        else:
            artifacts = session.rows(_ARTIFACTS)
            batches = [artifacts[start : start + _BATCH] for start in range(0, len(artifacts), _BATCH)]
            rows += [row for batch in run_tasks(partial(_checked, keys), batches, pool, "Verifying") for row in batch]
        if rejects := session.count("rejects"):
            warn(
                f"Not checked: {counted(rejects, 'record')} rejected at ingest, as one altered after signing is. "
                "The `rejects` table gives file, line and reason."
            )
    frame = pl.DataFrame(rows, _SCHEMA, orient="row")
    if not keys and (signed := int((frame["status"] == "unknown_key").sum())):
        warn(f"No keys were given, so the signatures of {counted(signed, 'statement')} were not checked. Use --keys.")
    return frame.sort(pl.col("status").cast(pl.Enum(_STATUSES)), maintain_order=True)


def _checked(keys: _Keys, artifacts: list[tuple[Any, ...]]) -> list[_Row]:
    return [(kind, artifact_id, *_status(keys, kind, *envelope)) for kind, artifact_id, *envelope in artifacts]


def _status(
    keys: _Keys, kind: str, payload_type: str | None, statement: str, signatures: list[dict[str, str]]
) -> tuple[str, str | None, str | None]:
    if payload_type is None or not signatures:
        return "unsigned", None, None
    if kind == "session-participant":
        return "unchecked", None, "this type is signed over another message than its envelope's"
    label, payload = payload_type.encode(), statement.encode()
    message = b"DSSEv1 %d %b %d %b" % (len(label), label, len(payload), payload)
    results = [(_holds(keys[s["keyid"]], s["sig"], message), s["keyid"]) for s in signatures if s["keyid"] in keys]
    if not results:
        return "unknown_key", signatures[0]["keyid"], None
    # One good signature shows who signed these bytes, whatever another copy of them carries.
    valid, key_id = max(results)
    if not valid:
        return "invalid", key_id, "the signature does not match the statement"
    return "valid", key_id, None if min(results)[0] else "another signature on it is invalid"


def _holds(keys: Sequence[Ed25519PublicKey], signature: str, message: bytes) -> bool:
    for key in keys:
        try:
            key.verify(from_base64(signature), message)
        except (InvalidSignature, ValueError):
            continue
        return True
    return False
