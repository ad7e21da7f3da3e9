"""The parts of OTLP JSON that are read. Events, links and names are skipped unparsed, since they can hold prompts."""

import re
from collections.abc import Iterator
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec
from msgspec import Raw, Struct

from verdict_analytics.ingest.values import BadRecord, text_or_none

_S = TypeVar("_S")
_SNAKE_CASE_JOINT = re.compile(r"_([a-z])")


class Value(Struct, rename="camel", gc=False, frozen=True):
    string_value: str | None = None
    int_value: int | float | str | None = None
    double_value: int | float | str | None = None
    bool_value: bool | None = None


class Attribute(Struct, gc=False, frozen=True):
    key: str = ""
    value: Value | None = None


class Status(Struct, gc=False):
    code: Any = None


class Span(Struct, rename="camel", gc=False):
    trace_id: Any = None
    span_id: Any = None
    parent_span_id: Any = None
    start_time_unix_nano: Any = None
    end_time_unix_nano: Any = None
    status: Status | None = None
    attributes: list[Attribute] | None = None


class _Resource(Struct):
    attributes: list[Attribute] | None = None


class _Instrumentation(Struct, gc=False):
    name: Any = None


class _Scope(Struct, Generic[_S], rename="camel"):
    spans: list[_S] | None = None
    scope: _Instrumentation | None = None
    instrumentation_library: _Instrumentation | None = None


class ScopeSpans(NamedTuple):
    """The spans that one instrumentation wrote for one resource."""

    resource: list[Attribute]
    instrumentation: str | None
    spans: list[Span | BadRecord]


class _ResourceSpans(Struct, Generic[_S], rename="camel"):
    resource: _Resource | None = None
    scope_spans: list[_Scope[_S]] | None = None
    instrumentation_library_spans: list[_Scope[_S]] | None = None


_decode_whole = msgspec.json.Decoder(list[_ResourceSpans[Span]]).decode
_decode_outline = msgspec.json.Decoder(list[_ResourceSpans[Raw]]).decode
_decode_span = msgspec.json.Decoder(Span).decode


def scope_spans(text: Raw | bytes, *, snake_case: bool) -> Iterator[ScopeSpans]:
    """A malformed span is refused alone, and the rest of its batch is kept."""
    if snake_case:
        text = msgspec.json.encode(_in_camel_case(msgspec.json.decode(text)))
    found: list[Any]
    try:
        found, is_outline = _decode_whole(text), False
    except msgspec.ValidationError:
        found, is_outline = _decode_outline(text), True
    each: Any
    for each in found:
        resource = (each.resource and each.resource.attributes) or []
        for scope in each.scope_spans or each.instrumentation_library_spans or ():
            writer, spans = scope.scope or scope.instrumentation_library, scope.spans or []
            name = text_or_none(writer.name) if writer else None
            yield ScopeSpans(resource, name, list(map(_span, spans)) if is_outline else spans)


def scalar(value: Value | None) -> str | int | float | bool | None:
    """An attribute's value, or None for a list or an object. OTLP writes whole numbers as text or bare."""
    if value is None:
        return None
    if value.string_value is not None:
        return value.string_value
    if value.int_value is not None:
        return value.int_value
    return value.bool_value if value.double_value is None else value.double_value


def _span(text: Raw) -> Span | BadRecord:
    try:
        return _decode_span(text)
    except msgspec.ValidationError as error:
        return BadRecord(f"not a valid span: {error}. Export it again as OTLP JSON")


def _in_camel_case(value: Any) -> Any:
    """Protobuf's JSON may also use the fields' own names, such as `span_id`."""
    if isinstance(value, dict):
        return {_SNAKE_CASE_JOINT.sub(lambda at: at[1].upper(), key): _in_camel_case(v) for key, v in value.items()}
    return [_in_camel_case(each) for each in value] if isinstance(value, list) else value
