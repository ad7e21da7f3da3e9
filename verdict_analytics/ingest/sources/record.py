"""One JSON object as a format's reader sees it, and what the reader may find in it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec
from msgspec import Raw

from verdict_analytics.ingest.traces.gathering import Sighting as Sighting
from verdict_analytics.ingest.values import BadRecord, JsonObject, content_id, decode


class Row(NamedTuple):
    """A row for one of the stored tables. A column that `values` lacks is null."""

    table: str
    values: JsonObject


class Rows(NamedTuple):
    """Many rows for one table, which are quicker to hand over together."""

    table: str
    values: list[JsonObject]


Found = Sequence[Sighting | Row | Rows | BadRecord]

split_keys = msgspec.json.Decoder(dict[str, Raw]).decode


@dataclass(slots=True)
class Record:
    """A JSON object whose values are left unparsed, so that a reader pays only for those that it asks for."""

    text: bytes | Raw
    keys: dict[str, Raw]
    read_inner: Callable[[bytes | Raw], Found]  # reads JSON that this record holds, in whichever format that has
    is_wrapped: bool = False  # it was found inside a log line or another object

    def value(self, *names: str) -> Any:
        """The parsed value of the first of these keys that is neither absent, null nor empty text."""
        for name in names:
            if name in self.keys and (value := decode(self.keys[name])) not in (None, ""):
                return value
        return None

    def has_object(self, name: str) -> bool:
        return name in self.keys and memoryview(self.keys[name])[0] == ord("{")

    def child(self, name: str) -> "Record":
        """The object under a key for which `has_object` holds."""
        return Record(self.keys[name], split_keys(self.keys[name]), self.read_inner)

    def parsed(self) -> JsonObject:
        document: JsonObject = decode(self.text)
        return document


def labelled(found: Found, container: str, request_id: str | None) -> Found:
    """The same findings, with each trace marked as having come in this container."""
    return [
        Sighting(item.trace, container, request_id or item.request_id) if isinstance(item, Sighting) else item
        for item in found
    ]


def untraced(
    record: Record,
    container: str,
    request_id: str | None,
    model_id: str | None = None,
    at: int | None = None,
    *,
    failed: bool = False,
) -> Row:
    """The row for an evaluation that a record reports without its trace."""
    values = {"reported_at": at, "model_id": model_id, "request_id": request_id, "container": container}
    return Row("untraced", values | {"failed": failed, "report_id": content_id(record.parsed())})
