"""Public keys from the files that the user names: Treeship key exports and trust_roots.json."""

import base64
import json
import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import msgspec

from verdict_analytics.errors import VerdictAnalyticsError

_LARGEST = 16 * 2**20
_REMEDY = "Give the output of `treeship keys export --format json`, or a trust_roots.json."
_URL_SAFE = str.maketrans("-_", "+/")


class _Key(msgspec.Struct):
    key_id: str
    public_key: str


def from_base64(text: str) -> bytes:
    """Either alphabet, padded or not. Raises ValueError."""
    bare = text.translate(_URL_SAFE).rstrip("=")
    return base64.b64decode(bare + "=" * (-len(bare) % 4), validate=True)


def read_keys(paths: Iterable[str | os.PathLike[str]]) -> dict[str, set[bytes]]:
    """By key id. That is only a label, so two installations can give it to different keys."""
    keys: dict[str, set[bytes]] = defaultdict(set)
    for path in (Path(each).expanduser() for each in paths):
        for key in _entries(path):
            try:
                public = from_base64(key.public_key.strip().removeprefix("ed25519:"))
            except ValueError:
                public = b""
            if len(public) != 32:
                raise VerdictAnalyticsError(f"{path}: the key {key.key_id!r} is not an Ed25519 public key. {_REMEDY}")
            keys[key.key_id].add(public)
    return dict(keys)


def _entries(path: Path) -> list[_Key]:
    """No message quotes the file, which may be one of Treeship's secret ones."""
    try:
        with path.open("rb") as file:
            document = json.loads(file.read(_LARGEST))
        listed = document.get("roots", [document]) if isinstance(document, dict) else document
        keys = msgspec.convert(listed, list[_Key])
    except OSError as error:
        raise VerdictAnalyticsError(f"{path} cannot be read: {error.strerror}. {_REMEDY}") from None
    except json.JSONDecodeError as error:
        raise VerdictAnalyticsError(f"{path}, line {error.lineno}: not one JSON document. {_REMEDY}") from None
    except (ValueError, msgspec.ValidationError, RecursionError):
        raise VerdictAnalyticsError(f"{path} does not have `key_id` and `public_key` as text. {_REMEDY}") from None
    if not keys:
        raise VerdictAnalyticsError(f"{path} lists no keys. {_REMEDY}")
    return keys
