"""Verdict's answer to an evaluation: the output of `verdict eval`, an MCP result or a Twirp reply."""

from msgspec import Raw

from verdict_analytics.ingest.sources.record import Found, Record, labelled, untraced
from verdict_analytics.ingest.values import BadRecord, text_or_none

MARKERS: tuple[str, ...] = ("outputs", "trace_json", "traceJson", "outputs_json", "outputsJson", "failed_precondition")

_NULL = Raw(b"null")


def read(record: Record) -> Found | None:
    return _mcp_result(record) or _twirp_reply(record) or _plain_reply(record) or None


def trace_of(reply: Record, container: str, request_id: str | None, *, expected: bool = True) -> Found:
    """What a reply has under `trace`. Where a trace is `expected`, anything else but null is a fault."""
    if reply.keys.get("trace", _NULL) == _NULL:
        return ()
    found = labelled(reply.read_inner(reply.keys["trace"]), container, request_id)
    return found or ([BadRecord("`trace` is not a Verdict trace. Export it again")] if expected else ())


def _mcp_result(record: Record) -> Found:
    if "jsonrpc" in record.keys and record.has_object("result"):
        return labelled(record.read_inner(record.keys["result"]), "mcp", None)
    if record.has_object("structuredContent"):  # `content` only repeats it
        return labelled(record.read_inner(record.keys["structuredContent"]), "mcp", None)
    if isinstance(content := record.value("content"), list):
        texts = [block.get("text") for block in content if isinstance(block, dict)]
        ours = [text for text in texts if isinstance(text, str) and text.startswith("{") and '"outputs"' in text]
        return labelled([item for text in ours for item in record.read_inner(text.encode())], "mcp", None)
    return ()


def _twirp_reply(record: Record) -> Found:
    if not record.keys.keys().isdisjoint(("trace_json", "traceJson", "outputs_json", "outputsJson")):
        request_id = text_or_none(record.value("trace_id", "traceId"))
        if not (text := record.value("trace_json", "traceJson")):
            return [untraced(record, "twirp", request_id)]
        found = record.read_inner(text.strip().encode()) if isinstance(text, str) else ()
        return labelled(found, "twirp", request_id) or [BadRecord("`trace_json` holds no trace. Fetch it again")]
    meta = record.value("meta") if record.value("code") == "failed_precondition" else None
    if isinstance(meta, dict) and ("trace_id" in meta or "diagnostics" in meta):
        return [untraced(record, "twirp", text_or_none(meta.get("trace_id")), failed=True)]
    return ()


def _plain_reply(record: Record) -> Found:
    keys = record.keys
    is_reply = "outputs" in keys and ("duration_ms" in keys or ("duration_ns" in keys and "model_id" in keys))
    if not (is_reply or record.has_object("trace")):
        return ()
    container = "nexus" if "model_id" in keys else "mcp" if "summary" in keys else "cli"
    request_id = text_or_none(record.value("request_id"))
    found = trace_of(record, container, request_id, expected=is_reply)
    if is_reply and not found:
        return [untraced(record, container, request_id, text_or_none(record.value("model_id")))]
    return found
