"""Naming a place in a JSON value to DuckDB."""

from collections.abc import Sequence


def pointer(keys: Sequence[str]) -> str:
    """A path for `json_extract` in which any key is only a key."""
    return "".join("/" + key.replace("~", "~0").replace("/", "~1") for key in keys) or "$"
