"""A bare Verdict trace."""

from verdict_analytics.ingest.sources.record import Found, Record, Sighting
from verdict_analytics.ingest.traces.decoding import convert_trace

MARKERS: tuple[str, ...] = ("model_id", "root", "node_kind")


def read(record: Record) -> Found | None:
    return [Sighting(convert_trace(record.text))] if _is_trace(record) else None


def _is_trace(record: Record) -> bool:
    """Whether it has enough of a trace's keys that a missing one is a fault, not a coincidence."""
    keys = record.keys
    if "root" in keys:
        return "model_id" in keys or ("started_at" in keys and "duration_ns" in keys)
    return "model_id" in keys and ("entry" in keys or "model_hash" in keys) and "started_at" in keys
