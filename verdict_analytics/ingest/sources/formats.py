"""The formats of JSON records, in the order in which they are tried. A new source is a module and a line here."""

import re
from typing import Protocol

import msgspec
from msgspec import Raw

from verdict_analytics.ingest.files.split import Malformed
from verdict_analytics.ingest.sources import nexus, treeship, verdict_replies, verdict_traces
from verdict_analytics.ingest.sources.record import Found, Record, Sighting, split_keys
from verdict_analytics.ingest.traces import wire
from verdict_analytics.ingest.values import BadRecord, decode


class Format(Protocol):
    """What a format's module defines."""

    # Keys that the format's records have and other JSON seldom has. Text without any of them is not looked into.
    MARKERS: tuple[str, ...]

    def read(self, record: Record, /) -> Found | None:
        """What the record holds, or None if it is not of this format. Raises BadRecord to refuse all of it."""


FORMATS: tuple[Format, ...] = (nexus, verdict_traces, verdict_replies, treeship)

MARKERS = re.compile(rf'"(?:{"|".join(key for each in FORMATS for key in each.MARKERS)}|vdj)"|"treeship[/-]'.encode())


def recognise(text: bytes) -> Found:
    """What one JSON value holds: nothing, if it is of no format of ours. Raises Malformed if it is not JSON."""
    try:
        try:
            return [Sighting(wire.decode_exact(text))]
        except msgspec.ValidationError:
            if not text.startswith(b"{"):
                inner = decode(text)  # `jq .trace_json` without -r leaves a record in a string
                is_ours = isinstance(inner, str) and MARKERS.search(inner.encode())
                return _read_inner(inner.strip().encode()) if is_ours else ()
            record = Record(text, split_keys(text), _read_inner)
        return next((found for each in FORMATS if (found := each.read(record)) is not None), ())
    except BadRecord as error:
        return [error]
    except msgspec.ValidationError as error:
        return [BadRecord(f"{error}. Correct the value")]
    except msgspec.DecodeError as error:
        raise Malformed(f"{error}. Mend or remove the record") from None
    except UnicodeDecodeError:
        raise Malformed("the text is not UTF-8. Save the file as UTF-8") from None
    except RecursionError:
        raise Malformed("the record is nested too deeply. Flatten its values") from None


def _read_inner(text: bytes | Raw) -> Found:
    try:
        return recognise(bytes(text))
    except Malformed as error:
        return [BadRecord(f"the JSON inside a string is broken: {error}")]
