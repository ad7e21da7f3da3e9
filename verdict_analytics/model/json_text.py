"""Find a value in JSON text by its path, to name its line or to replace it in place."""

import json
import re
from collections.abc import Iterator

from verdict_analytics.model.elements import Place

_BETWEEN = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder(parse_int=str)


def _skip(text: str, position: int) -> int:
    return _BETWEEN.match(text, position).end()  # type: ignore[union-attr]


def members(text: str, start: int) -> Iterator[tuple[str | int, int, int]]:
    """The key or index, start and end of each value in the object or array that opens at `start`."""
    position, index = _skip(text, start + 1), 0
    while text[position] not in "]}":
        key: str | int = index
        if text[start] == "{":
            key, position = _DECODER.raw_decode(text, position)
            position = _skip(text, position)
        end = _DECODER.raw_decode(text, position)[1]
        yield key, position, end
        position, index = _skip(text, end), index + 1


def span(text: str, path: Place) -> tuple[int, int]:
    """Where the value at `path` starts and ends. The text must be valid JSON that has that path."""
    start, end = _skip(text, 0), len(text.rstrip())
    for step in path:
        start, end = {key: (left, right) for key, left, right in members(text, start)}[step]
    return start, end
