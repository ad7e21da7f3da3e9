"""The formats of JSON records, in the order in which they are tried. A new source is a module and a line here."""

import re
from typing import Protocol

import msgspec
from msgspec import Raw

from verdict_analytics.ingest.files.split import Malformed
from verdict_analytics.ingest.sources import nexus, spans, treeship, verdict_replies, verdict_traces
from verdict_analytics.ingest.sources.record import Found, Record, Sighting, split_keys
from verdict_analytics.ingest.traces.decoding import decode_trace
from verdict_analytics.ingest.values import BadRecord, decode

_FAULTS = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
_any_value = msgspec.json.Decoder(Raw).decode


class Format(Protocol):
    """What a format's module defines."""

    # Patterns of keys or values, one of which each of its records has. Text without any of them is not looked into.
    MARKERS: tuple[str, ...]

    def read(self, record: Record, /) -> Found | None:
        """What the record holds, or None if it is not of this format. Raises BadRecord to refuse all of it."""


FORMATS: tuple[Format, ...] = (spans, nexus, verdict_traces, verdict_replies, treeship)

_WORDS = "|".join(word for each in FORMATS for word in each.MARKERS)
# A marker counts only between quotes, which may be escaped as in JSON, HTML or a URL.
MARKERS = re.compile(rf"""["';2](?:{_WORDS}|vdj)["'&%\\]""".encode())

Parsed = Sighting | Record | bytes  # a bare trace, another object, or the text of a value that is no object


def parse(text: bytes) -> Parsed:
    """One JSON value, parsed no further than is needed to tell its format. Raises Malformed if it is not JSON."""
    try:
        if not text.startswith(b"{"):
            return bytes(_any_value(text))
        try:
            return Sighting(decode_trace(text))
        except msgspec.ValidationError:
            return nexus.completed_trace(text) or Record(text, split_keys(text), _read_inner)
    except _FAULTS as error:
        raise Malformed(_reason(error)) from None


def read(record: Record) -> Found | None:
    """What the first format that knows a record finds in it, or None if none does."""
    try:
        for each in FORMATS:
            if (found := each.read(record)) is not None:
                return found
    except BadRecord as error:
        return [error]
    except _FAULTS as error:
        return [BadRecord(_reason(error))]
    return None


def _read_inner(text: bytes | Raw) -> Found:
    try:
        parsed = parse(bytes(text))
    except Malformed as error:
        return [BadRecord(f"the JSON inside a string is broken: {error}")]
    if isinstance(parsed, bytes):
        is_ours = parsed.startswith(b'"') and MARKERS.search(parsed)
        return _read_inner(decode(parsed).strip().encode()) if is_ours else ()
    return [parsed] if isinstance(parsed, Sighting) else read(parsed) or ()


def _reason(error: Exception) -> str:
    if isinstance(error, UnicodeDecodeError):
        return "the text is not UTF-8. Save the file as UTF-8"
    if isinstance(error, RecursionError):
        return "the record is nested too deeply. Flatten its values"
    remedy = "Correct the value" if isinstance(error, msgspec.ValidationError) else "Mend or remove the record"
    return f"{error}. {remedy}"
