"""The events of a Nexus journal: finished evaluations, and each attempt of an agent call."""

from typing import Literal

import msgspec

from verdict_analytics.ingest.sources.record import Found, Record, Row, Sighting, untraced
from verdict_analytics.ingest.sources.verdict_replies import trace_of
from verdict_analytics.ingest.traces.decoding import decode_trace
from verdict_analytics.ingest.values import (
    BadRecord,
    JsonObject,
    content_id,
    instant,
    is_token_count,
    prompt_digest,
    text_or_none,
)

MARKERS: tuple[str, ...] = ("seq", r"(?:verdict\.)?decision\.(?:requested|completed|failed)")


class _Reply(msgspec.Struct, gc=False):
    trace: msgspec.Raw
    request_id: str | int | None = None


class _Completed(msgspec.Struct, gc=False):
    type: Literal["decision.completed"]
    payload: _Reply


_decode_completed = msgspec.json.Decoder(_Completed).decode


def completed_trace(text: bytes) -> Sighting | None:
    """A short cut for the usual event with a sound trace. Whatever it leaves is for `read`."""
    if text.find(b'"decision.completed"', 0, 256) < 0:
        return None
    try:
        reply = _decode_completed(text).payload
        return Sighting(decode_trace(reply.trace), "nexus", text_or_none(reply.request_id))
    except msgspec.ValidationError:
        return None


def read(record: Record) -> Found | None:
    kind = record.value("type")
    if kind in ("decision.completed", "decision.failed"):
        return _evaluation(record, failed=kind == "decision.failed")
    if kind in ("verdict.decision.requested", "verdict.decision.completed"):
        return [_agent_event(record.parsed())]
    if kind == "verdict.trace.node":
        return ()  # the evaluation's own event repeats every node
    return None


def _evaluation(event: Record, *, failed: bool) -> Found:
    reply = event.child("payload") if event.has_object("payload") else event
    request_id = text_or_none(reply.value("request_id"))
    if found := trace_of(reply, "nexus", request_id):
        return found
    at = instant(event.value("ts"), "ts") if "ts" in event.keys else None
    return [untraced(event, "nexus", request_id, text_or_none(reply.value("model_id")), at, failed=failed)]


def _agent_event(event: JsonObject) -> Row:
    """One attempt of an agent call. Its prompt, inputs and answer are not kept: Nexus does not redact them."""
    payload = event["payload"] if isinstance(event.get("payload"), dict) else {}
    prompt = payload.get("prompt")
    counts = {"attempt": "attempt", "tokens_in": "input_tokens", "tokens_out": "output_tokens"}
    for key in counts.values():
        if payload.get(key) is not None and not is_token_count(payload[key]):
            raise BadRecord(f"`{key}` is not a possible count. Correct or remove the event")
    values = {
        "timestamp": instant(event.get("ts"), "ts"),
        "kind": event["type"].rpartition(".")[2],
        "agent_id": text_or_none(payload.get("decision_id")),
        "prompt_digest": prompt_digest(prompt) if isinstance(prompt, str) else None,
        "failed": bool(payload.get("error")),
        **{name: text_or_none(payload.get(name)) for name in ("call_id", "decision_name", "session_ref", "model")},
        **{name: payload.get(key) for name, key in counts.items()},
    }
    return Row("agent_events", values | {"event_id": content_id(values, event.get("seq"))})
