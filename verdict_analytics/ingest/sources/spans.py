"""OpenTelemetry spans in OTLP JSON. Every span gives its ids and parent; one that may be an LLM call gives more."""

import base64
import re
from collections.abc import Iterator
from typing import Any

from verdict_analytics.ingest.sources.record import Found, Record, Rows
from verdict_analytics.ingest.spans import otlp
from verdict_analytics.ingest.spans.conventions import call_of
from verdict_analytics.ingest.spans.labels import labels_of_resource
from verdict_analytics.ingest.values import BadRecord, JsonObject
from verdict_analytics.times import LATEST

MARKERS: tuple[str, ...] = ("resourceSpans", "resource_spans", "scopeSpans", "instrumentationLibrarySpans")

_LISTS = ("resourceSpans", "batches", "resource_spans")
_WRAPPERS = ("trace", "result")  # the query APIs of Tempo and Jaeger put a document under these keys
_HAS_SPANS = re.compile(rb'"(?:scope|instrumentation_?[lL]ibrary)_?[sS]pans"')
_BASE64_ID = re.compile(r"[\w+/-]{11}=?|[\w+/-]{22}(==)?", re.ASCII)
# The first resource's tag and length, then the tag of its first field. The Collector puts a 4-byte length before that.
_BINARY_START = re.compile(rb"(?:\0.{3})?\n[\x80-\xff]{0,4}[\x01-\x7f][\n\x12]", re.DOTALL)
_BINARY_ATTRIBUTE = re.compile(rb"\n[\x01-\x7f](?:service\.name|(?:telemetry|gen_ai|llm)\.[\w.]+)\x12")
_NO_PARENT = (None, "", "0" * 16, "AAAAAAAAAAA=")
_ERROR_CODES = (2, "2", "STATUS_CODE_ERROR", "ERROR", "Error")


def binary_refusal(name: str, head: bytes) -> str | None:
    """Why a file cannot be read, if it is OTLP in protobuf's binary form."""
    is_named_so = name.lower().endswith((".pb", ".binpb", ".protobuf", ".otlp"))
    if _BINARY_START.match(head) and (is_named_so or _BINARY_ATTRIBUTE.search(head)):
        return (
            "the file is binary OTLP (protobuf). Export JSON instead: give the OpenTelemetry Collector's file exporter "
            "`format: json`, or set OTEL_EXPORTER_OTLP_PROTOCOL=http/json where the SDK offers it"
        )
    return None


def read(record: Record) -> Found | None:
    for name in _LISTS:
        if name in record.keys and (name != "batches" or _HAS_SPANS.search(memoryview(record.keys[name]))):
            return _rows(otlp.scope_spans(record.keys[name], snake_case=name == "resource_spans"))
    for name in _WRAPPERS:
        if len(record.keys) <= 3 and record.has_object(name) and _HAS_SPANS.search(memoryview(record.keys[name])):
            return read(record.child(name))
    return None


def _rows(scopes: Iterator[otlp.ScopeSpans]) -> Found:
    rows, refused = [], []
    for attributes, instrumentation, spans in scopes:
        resource_labels = labels_of_resource(tuple(attributes))
        for span in spans:
            try:
                if isinstance(span, BadRecord):
                    raise span
                rows.append(_values(span, resource_labels, instrumentation))
            except BadRecord as error:
                refused.append(error)
    return [Rows("spans", rows), *refused]


def _values(span: otlp.Span, resource_labels: str, instrumentation: str | None) -> JsonObject:
    trace_id, span_id = _hex_id(span.trace_id, "traceId"), _hex_id(span.span_id, "spanId")
    parent_id = None if span.parent_span_id in _NO_PARENT else _hex_id(span.parent_span_id, "parentSpanId")
    values = call_of(span.attributes or [], resource_labels) or {}
    if values:
        values["timestamp"], values["instrumentation"] = _start(span), instrumentation
        values["failed"] |= span.status is not None and span.status.code in _ERROR_CODES
    values["span_key"], values["parent_key"] = f"{trace_id}/{span_id}", parent_id and f"{trace_id}/{parent_id}"
    return values


def _hex_id(given: Any, field: str) -> str:
    """One spelling for an id, whether it was written in hex or in base64."""
    if type(given) is str and len(given) in (16, 32):
        return given.lower()
    if type(given) is not str or not given:
        raise BadRecord(f"a span has no `{field}` as text, so it cannot be counted once. Export it again as OTLP JSON")
    if _BASE64_ID.fullmatch(given):
        return base64.b64decode(given.rstrip("=") + "==", altchars=b"-_").hex()
    return given.lower()


def _start(span: otlp.Span) -> int:
    for given in (span.start_time_unix_nano, span.end_time_unix_nano):
        try:
            # A smaller number would be a time in 1970: it counts seconds or milliseconds, or is unset.
            if 10**17 <= (nanoseconds := int(given)) <= LATEST:
                return nanoseconds
        except (TypeError, ValueError):
            continue
    raise BadRecord("an LLM call's span has no `startTimeUnixNano` in nanoseconds since 1970. Correct the span")
