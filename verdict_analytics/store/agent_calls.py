"""The call records of agent nodes, stored when the nodes are written, so that the bill need not read every node.

costs/views/agent_nodes.sql gives the same rows from `nodes`, for parts that were written without them.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from verdict_analytics.store.index import prefixes
from verdict_analytics.store.schemas import TABLES

_READ = [
    "trace_id", "node_id", "started_at", "trace_started_at", "output", "error", "prompt_digest", "fallback_used",
    "agent_model", "agent_tokens_in", "agent_tokens_out", "agent_tokens_total", "agent_attempts", "agent_error",
]  # fmt: skip


def agent_calls(nodes: pa.Table) -> pa.Table:
    rows = nodes.select(_READ).filter(pc.equal(nodes["node_kind"], "agentDecision")).cast(_as_stored())
    rows = rows.filter(_asked_an_llm(rows)).combine_chunks()
    error = pc.coalesce(rows["error"], rows["agent_error"])
    columns = {
        "node_key": pc.bit_wise_xor(prefixes(rows["trace_id"]), rows["node_id"].cast(pa.uint64())),
        "timestamp": pc.coalesce(rows["started_at"], rows["trace_started_at"]),
        "model": pc.if_else(pc.equal(rows["agent_model"], ""), None, rows["agent_model"]),
        "tokens_in": _count(rows, "agent_tokens_in", other="agent_tokens_out"),
        "tokens_out": _count(rows, "agent_tokens_out", other="agent_tokens_in"),
        "attempts": rows["agent_attempts"].fill_null(1),
        "failed": pc.or_kleene(error.is_valid(), rows["fallback_used"]),
        "fallback_used": rows["fallback_used"],
        "prompt_key": _prompt_keys(rows["prompt_digest"]),
    }
    return pa.table(columns).cast(TABLES["agent_calls"].schema)


def _as_stored() -> pa.Schema:
    return pa.schema([TABLES["nodes"].schema.field(name) for name in _READ])


def _asked_an_llm(rows: pa.Table) -> pa.ChunkedArray:
    """With no count of attempts: not if the node never started, nor if a binding failed before the call."""
    signs = ("output", "error", "agent_error", "agent_model", "agent_tokens_in", "agent_tokens_out")
    started = np.any([rows[name].is_valid().to_numpy() for name in signs], axis=0)
    binding_failed = pc.match_substring(pc.coalesce(rows["error"], rows["agent_error"]), "VERDICT_EVAL_005")
    return pc.coalesce(pc.greater(rows["agent_attempts"], 0), pc.and_not(started, binding_failed.fill_null(False)))


def _count(rows: pa.Table, name: str, *, other: str) -> pa.ChunkedArray:
    """Verdict leaves out a count of zero, which the total then reveals."""
    rest = pc.subtract(rows["agent_tokens_total"], rows[other])
    return pc.coalesce(rows[name], pc.if_else(pc.greater_equal(rest, 0), rest, None))


def _prompt_keys(digests: pa.ChunkedArray) -> pa.ChunkedArray:
    """The first 64 bits of each digest, combined with its last 64."""
    known = digests.fill_null("0" * 71)
    first, last = prefixes(known, 7), prefixes(known, 55)
    return pc.if_else(digests.is_valid(), pc.bit_wise_xor(first, last), None)
