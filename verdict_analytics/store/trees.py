"""Putting a stored trace back together, in Verdict's wire format."""

import json
from typing import Any

import pyarrow as pa

from verdict_analytics.errors import VerdictAnalyticsError, unknown
from verdict_analytics.store.lookup import narrowed
from verdict_analytics.store.schemas import INT, TIME
from verdict_analytics.store.session import Session
from verdict_analytics.store.source import Source
from verdict_analytics.times import format_instant

Object = dict[str, Any]

_PLAIN_ANNOTATIONS = (
    "hit_policy", "rule_count", "matched_rules", "aggregation", "invoked_bkm", "agent_prompt", "agent_session_ref",
    "agent_attempts", "fallback_from", "nexus_session",
)  # fmt: skip
_FLAGS = ("defaulted", "cache_hit", "fallback_used")
_TOKENS = {
    "input": "agent_tokens_in",
    "output": "agent_tokens_out",
    "total": "agent_tokens_total",
    "model": "agent_model",
}


def read_tree(source: Source, trace_id: str) -> tuple[str, Object]:
    """One trace and its whole id, from the start of that id."""
    with Session.open(narrowed(source, trace_ids=str(trace_id))) as session:
        for found in read_trees(session).items():
            return found
        filters = source.selection.describe(source.tz)
        if filters:
            raise VerdictAnalyticsError(f"Trace {trace_id} is not in this view ({filters}). Ask the whole archive.")
        cause = "it was forgotten, or its id is mistyped" if session.count("forgotten") else "its id is mistyped"
        near = session.rows("select trace_id from _all_traces where trace_id ^@ $start", {"start": trace_id[:16]})
        raise VerdictAnalyticsError(f"{unknown('trace id', trace_id, (row[0] for row in near))} Perhaps {cause}.")


def read_trees(session: Session) -> dict[str, Object]:
    """Each selected trace by id, with its nodes' times in UTC. Select few: this builds Python objects."""
    traces = {row["trace_id"]: _trace(row) for row in _rows(session.arrow("from traces order by started_at"))}
    nodes: list[Object] = []
    for row in _rows(session.arrow("from nodes order by trace_id, node_id")):
        node = _node(row)
        if row["parent_id"] is None:
            traces[row["trace_id"]]["root"], nodes = node, []
        else:
            nodes[row["parent_id"]].setdefault("children", []).append(node)
        nodes.append(node)
    return traces


def _rows(table: pa.Table) -> list[Object]:
    for position, field in enumerate(table.schema):
        if pa.types.is_timestamp(field.type):
            table = table.set_column(position, field.name, table[position].cast(TIME).cast(INT))
    rows: list[Object] = table.to_pylist()
    return rows


def _trace(row: Object) -> Object:
    known = _present({key: row[key] for key in ("model_id", "model_hash", "entry", "duration_ns")})
    return (
        known | {"started_at": format_instant(row["started_at"], row["utc_offset_s"])} | (_parsed(row["extra"]) or {})
    )


def _node(row: Object) -> Object:
    started = row["started_at"]
    known = {
        **{key: row[key] for key in ("decision_id", "decision_name", "node_kind", "duration_ns", "error")},
        "inputs": _parsed(row["inputs"]),
        "output": _parsed(row["output"]),
        "annotations": _annotations(row) or None,
        "started_at": "0001-01-01T00:00:00Z" if started is None else format_instant(started),
    }
    return _present(known) | (_parsed(row["extra"]) or {})


def _annotations(row: Object) -> Object:
    others: Object = _parsed(row["annotations"]) or {}
    tokens = _present({key: row[column] for key, column in _TOKENS.items()})
    if isinstance(others.get("agent_tokens"), dict):
        tokens |= others.pop("agent_tokens")
    known = {
        **{key: row[key] for key in _PLAIN_ANNOTATIONS},
        **{key: row[key] or None for key in _FLAGS},
        "input_values": _parsed(row["input_values"]),
        "agent_tokens": tokens or None,
        "error": row["agent_error"],
    }
    return _present(known) | others


def _parsed(text: str | None) -> Any:
    try:
        return None if text is None else json.loads(text)
    except RecursionError:
        return {"nested too deeply to open": text}


def _present(values: Object) -> Object:
    return {key: value for key, value in values.items() if value is not None}
