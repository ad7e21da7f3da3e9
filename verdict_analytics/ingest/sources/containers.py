"""Recognising one JSON record by its keys, and taking out what it holds."""

import re
from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Raw

from verdict_analytics.ingest.files.split import Malformed
from verdict_analytics.ingest.sources import treeship, wire
from verdict_analytics.ingest.sources.flatten import Sighting
from verdict_analytics.ingest.sources.treeship import Row
from verdict_analytics.ingest.values import (
    BadRecord,
    content_id,
    decode,
    instant,
    is_token_count,
    prompt_digest,
    text_or_none,
)

Found = Sequence[Sighting | Row | BadRecord]  # empty where the record is something else
Keys = dict[str, Raw]

# Text that only our inputs hold, to tell a broken record of ours from a stranger's file.
MARKERS = re.compile(rb'"(?:model_id|trace_json|outputs|artifact_id|payloadType|event_id|seq|vdj)"|"treeship[/-]')

_keys = msgspec.json.Decoder(Keys).decode
_EVALUATION_EVENTS = ("decision.completed", "decision.failed")
_AGENT_EVENTS = ("verdict.decision.requested", "verdict.decision.completed")
_RECEIPT = "treeship/session-receipt/"  # it only sums events, so adding it would count them twice


def recognise(record: bytes) -> Found:
    """What a record holds. Raises Malformed if it is not JSON."""
    try:
        try:
            return [Sighting(wire.decode_exact(record), "trace", None)]
        except msgspec.ValidationError:
            if not record.startswith(b"{"):
                inner = decode(record)  # `jq .trace_json` without -r leaves a record in a string
                return _from_text(inner) if isinstance(inner, str) and MARKERS.search(inner.encode()) else ()
            keys = _keys(record)
        return _unwrap(record, keys)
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


def _unwrap(record: bytes, keys: Keys) -> Found:
    kind = _value(keys, "type") or _value(keys, "type_")
    if isinstance(kind, str):
        if kind.startswith("treeship/"):
            return () if kind.startswith(_RECEIPT) else treeship.bare_statement(decode(record))
        if kind == "agent.decision" and "payload" not in keys:
            return [treeship.event(decode(record))]
        if kind in _EVALUATION_EVENTS:
            return _nexus_evaluation(record, keys, failed=kind == "decision.failed")
        if kind in _AGENT_EVENTS:
            return [_nexus_agent_event(decode(record))]
    if _is_trace(keys):
        return [Sighting(wire.convert(decode(record)), "trace", None)]
    return _verdict_reply(record, keys) or _treeship_record(record, keys)


def _is_trace(keys: Keys) -> bool:
    """Enough of a trace's keys that a missing one is a fault, not a coincidence."""
    if "root" in keys:
        return "model_id" in keys or ("started_at" in keys and "duration_ns" in keys)
    return "model_id" in keys and ("entry" in keys or "model_hash" in keys) and "started_at" in keys


def _verdict_reply(record: bytes, keys: Keys) -> Found:
    if "jsonrpc" in keys and _is_object(keys.get("result")):
        return _labelled(recognise(bytes(keys["result"])), "mcp", None)
    if _is_object(keys.get("structuredContent")):  # `content` only repeats it
        return _labelled(recognise(bytes(keys["structuredContent"])), "mcp", None)
    if isinstance(content := _value(keys, "content"), list):
        texts = [block.get("text") for block in content if isinstance(block, dict)]
        ours = [text for text in texts if isinstance(text, str) and text.startswith("{") and '"outputs"' in text]
        return _labelled([item for text in ours for item in _from_text(text)], "mcp", None)

    if keys.keys() & {"trace_json", "traceJson", "outputs_json", "outputsJson"}:
        request_id = text_or_none(_value(keys, "trace_id") or _value(keys, "traceId"))
        if not (text := _value(keys, "trace_json") or _value(keys, "traceJson")):
            return [_untraced(record, "twirp", request_id)]
        found = _from_text(text) if isinstance(text, str) else ()
        return _labelled(found, "twirp", request_id) or [BadRecord("`trace_json` holds no trace. Fetch it again")]
    if _value(keys, "code") == "failed_precondition" and isinstance(meta := _value(keys, "meta"), dict):
        is_evaluation = "trace_id" in meta or "diagnostics" in meta
        return [_untraced(record, "twirp", text_or_none(meta.get("trace_id")), failed=True)] if is_evaluation else ()

    is_reply = "outputs" in keys and ("duration_ms" in keys or ("duration_ns" in keys and "model_id" in keys))
    container = "nexus" if "model_id" in keys else "mcp" if "summary" in keys else "cli"
    request_id = text_or_none(_value(keys, "request_id"))
    if is_reply or _is_object(keys.get("trace")):
        if found := _inner_trace(keys, container, request_id, expected=is_reply):
            return found
        if is_reply:
            return [_untraced(record, container, request_id, model_id=text_or_none(_value(keys, "model_id")))]
    return ()


def _inner_trace(keys: Keys, container: str, request_id: str | None, *, expected: bool) -> Found:
    text = bytes(keys.get("trace", b"null"))
    if text == b"null":
        return ()
    found = _labelled(recognise(text), container, request_id)
    return found or ([BadRecord("`trace` is not a Verdict trace. Export it again")] if expected else ())


def _nexus_evaluation(record: bytes, event: Keys, *, failed: bool) -> Found:
    keys = _keys(event["payload"]) if _is_object(event.get("payload")) else event
    request_id = text_or_none(_value(keys, "request_id"))
    if found := _inner_trace(keys, "nexus", request_id, expected=True):
        return found
    at = instant(_value(event, "ts"), "ts") if "ts" in event else None
    return [_untraced(record, "nexus", request_id, text_or_none(_value(keys, "model_id")), at, failed=failed)]


def _nexus_agent_event(event: wire.Object) -> Row:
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


def _treeship_record(record: bytes, keys: Keys) -> Found:
    if "envelope" in keys and keys.keys() & {"artifact_id", "digest", "payload_type"}:
        return treeship.store_record(decode(record))
    if "payload" in keys and "treeship" in str(_value(keys, "payloadType") or _value(keys, "payload_type")):
        return treeship.envelope(decode(record))
    if "artifacts" in keys and str(_value(keys, "version")).startswith("treeship-export/"):
        return treeship.bundle(decode(record))
    untyped = not keys.keys() & {"type", "type_"}
    if untyped and {"actor", "timestamp"} <= keys.keys() and keys.keys() & {"tokensIn", "tokens_in", "model"}:
        return treeship.bare_statement(decode(record))
    return ()


def _untraced(
    record: bytes,
    container: str,
    request_id: str | None,
    model_id: str | None = None,
    at: int | None = None,
    *,
    failed: bool = False,
) -> Row:
    values = {"reported_at": at, "model_id": model_id, "request_id": request_id, "container": container}
    return Row("untraced", values | {"failed": failed, "report_id": content_id(decode(record))})


def _from_text(text: str) -> Found:
    try:
        return recognise(text.strip().encode())
    except Malformed as error:
        return [BadRecord(f"the JSON inside a string is broken: {error}")]


def _labelled(found: Found, container: str, request_id: str | None) -> Found:
    return [
        Sighting(item.trace, container, request_id or item.request_id) if isinstance(item, Sighting) else item
        for item in found
    ]


def _value(keys: Keys, name: str) -> Any:
    return decode(keys[name]) if name in keys else None


def _is_object(value: Raw | None) -> bool:
    return value is not None and bytes(memoryview(value)[:1]) == b"{"
