"""Ed25519 signatures, checked against the keys in the files that the user names."""

import base64
import json
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
from nacl.exceptions import BadSignatureError
from nacl.signing import VerifyKey

from verdict_analytics.errors import VerdictAnalyticsError
from verdict_analytics.paths import read_bytes

_LARGEST = 16 * 2**20
_REMEDY = "Give the output of `treeship keys export --format json`, a trust_roots.json, or a package's keys.json."
_URL_SAFE = str.maketrans("-_", "+/")

_Keys = Mapping[str, Sequence[VerifyKey]]
Row = tuple[str, str, str, str | None, str | None]


class _Key(msgspec.Struct):
    key_id: str
    public_key: str


def _from_base64(text: str) -> bytes:
    """Either alphabet, padded or not. Raises ValueError."""
    bare = text.translate(_URL_SAFE).rstrip("=")
    return base64.b64decode(bare + "=" * (-len(bare) % 4), validate=True)


def read_keys(paths: Iterable[str | os.PathLike[str]]) -> dict[str, set[bytes]]:
    """By key id. That is only a label, so two installations can give it to different keys."""
    keys: dict[str, set[bytes]] = defaultdict(set)
    for path in (Path(each).expanduser() for each in paths):
        for key in _entries(path):
            try:
                public = _from_base64(key.public_key.strip().removeprefix("ed25519:"))
            except ValueError:
                public = b""
            if len(public) != 32:
                raise VerdictAnalyticsError(f"{path}: the key {key.key_id!r} is not an Ed25519 public key. {_REMEDY}")
            keys[key.key_id].add(public)
    return dict(keys)


def _entries(path: Path) -> list[_Key]:
    """No message quotes the file, which may be one of Treeship's secret ones."""
    try:
        document = json.loads(read_bytes(path, _LARGEST))
        keys = msgspec.convert(_listed(document), list[_Key])
    except OSError as error:
        raise VerdictAnalyticsError(f"{path} cannot be read: {error.strerror}. {_REMEDY}") from None
    except json.JSONDecodeError as error:
        raise VerdictAnalyticsError(f"{path}, line {error.lineno}: not one JSON document. {_REMEDY}") from None
    except (ValueError, msgspec.ValidationError, RecursionError):
        raise VerdictAnalyticsError(f"{path} does not have `key_id` and `public_key` as text. {_REMEDY}") from None
    if not keys:
        raise VerdictAnalyticsError(f"{path} lists no keys. {_REMEDY}")
    return keys


def _listed(document: object) -> object:
    """The entries of an export, of a trust_roots.json, or of a package's keys.json, which maps ids to keys."""
    if not isinstance(document, dict):
        return document
    if str(document.get("schema")).startswith("treeship/package-keys/") and isinstance(document.get("keys"), dict):
        return [{"key_id": key_id, "public_key": key} for key_id, key in document["keys"].items()]
    return document.get("roots", [document])


def checked(trusted: Mapping[str, set[bytes]], artifacts: list[tuple[Any, ...]]) -> list[Row]:
    """Each artifact's kind, id, status, key id and detail."""
    keys = {name: list(map(VerifyKey, raw)) for name, raw in trusted.items()}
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


def _holds(keys: Sequence[VerifyKey], signature: str, message: bytes) -> bool:
    for key in keys:
        try:
            key.verify(message, _from_base64(signature))
        except (BadSignatureError, ValueError):
            continue
        return True
    return False
