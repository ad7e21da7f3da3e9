"""Spans for tests, written as OpenTelemetry's exporters write them."""

from datetime import datetime

from tests.builders import at

NAMES = {
    "provider": "gen_ai.provider.name",
    "model": "gen_ai.response.model",
    "kind": "gen_ai.operation.name",
    "sent": "gen_ai.usage.input_tokens",
    "received": "gen_ai.usage.output_tokens",
    "read": "gen_ai.usage.cache_read.input_tokens",
    "written": "gen_ai.usage.cache_creation.input_tokens",
}


def attributes(values):
    return [
        {"key": NAMES.get(key, key), "value": {"intValue" if type(value) is int else "stringValue": str(value)}}
        for key, value in values.items()
        if value is not None
    ]


def span(number, parent=None, *, when=0, **values):
    start = int(datetime.fromisoformat(at(when)).timestamp()) * 10**9
    ids = {"traceId": "ab" * 16, "spanId": f"{number:016x}"} | ({"parentSpanId": f"{parent:016x}"} if parent else {})
    return ids | {"name": "step", "startTimeUnixNano": str(start), "attributes": attributes(values)}


def call(number, parent=None, **values):
    """By default it costs $0.0045: 1,000 tokens at $3 a million and 100 at $15."""
    usual = {"kind": "chat", "provider": "anthropic", "model": "claude-sonnet-4-5-20250929", "sent": 1000}
    return span(number, parent, **(usual | {"received": 100} | values))


def export(*spans, scope="sdk", **resource):
    written = [{"scope": {"name": scope}, "spans": spans}]
    return {"resourceSpans": [{"resource": {"attributes": attributes(resource)}, "scopeSpans": written}]}
