"""The one flattener: gathered traces, from whatever container, into rows of `traces`, `nodes` and `trace_refs`."""

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from verdict_analytics.ingest.traces import columns
from verdict_analytics.ingest.traces.columns import NO_TIME, Integers, JsonLines, by_column
from verdict_analytics.ingest.traces.gathering import OF_ANNOTATIONS, OF_NODES, OF_TRACES, Gathered
from verdict_analytics.ingest.values import PROMPT_DIGEST_PREFIX
from verdict_analytics.store.schemas import INT, TABLES, TEXT, TIME

Mask = npt.NDArray[np.bool_]

_CALL_COLUMNS = {
    "agent_prompt": TEXT,
    "agent_session_ref": TEXT,
    "prompt_digest": TEXT,
    "agent_tokens_in": INT,
    "agent_tokens_out": INT,
    "agent_tokens_total": INT,
    "agent_model": TEXT,
}


def flatten(gathered: Gathered) -> dict[str, pa.Table]:
    """The rows of the traces that were not refused. Text that every node of a trace repeats is a dictionary."""
    if len(gathered.refused) == gathered.trace_count:
        return {}
    roots, codes, durations, lines = by_column(gathered.trace_numbers, 4)
    owners = np.repeat(np.arange(len(roots)), np.diff(roots, append=gathered.node_count))
    nodes = _node_columns(gathered, roots[owners])
    traces = gathered.trace_rows.columns(OF_TRACES, codes) | {
        "trace_id": columns.hex_texts(gathered.trace_digests, 32),
        "started_at": pa.array(np.frombuffer(gathered.trace_times, "<i8"), TIME),
        "duration_ns": pa.array(durations),
        "mode": _modes(nodes, owners, _marked(gathered.redacted_traces, len(roots))),
        "extra": JsonLines(gathered.trace_extras).column(np.arange(len(roots))),
        "line": pa.array(lines),
        "request_id": pa.array(gathered.request_ids, TEXT),
    }
    by_node = pa.array(owners)
    nodes |= {name: columns.coded(traces[name], by_node) for name in ("trace_id", "model_id", "model_hash")}
    nodes["trace_started_at"] = traces["started_at"].take(by_node)
    traces |= {"file": traces["source"], **{name: nodes[name].take(roots) for name in ("output", "error")}}

    is_kept, tables = ~_marked(list(gathered.refused), len(roots)), {}
    for name, rows in {"traces": traces, "nodes": nodes, "trace_refs": traces}.items():
        tables[name] = table = pa.table({column: rows[column] for column in TABLES[name].schema.names})
        if gathered.refused:  # the cast drops their ids and models from the dictionaries too
            tables[name] = table.filter(is_kept[owners] if name == "nodes" else is_kept).cast(TABLES[name].schema)
    return tables


def _node_columns(gathered: Gathered, roots: Integers) -> dict[str, pa.Array]:
    durations, codes, annotation_codes = by_column(gathered.node_numbers, 3)
    every, times = np.arange(gathered.node_count), np.frombuffer(gathered.node_times, "<i8")
    values, extras = JsonLines(gathered.node_values), JsonLines(gathered.node_extras)
    with_extras = columns.positions(gathered.extra_nodes, len(every))
    return {
        "node_id": pa.array((every - roots).astype(np.int32)),
        "started_at": pa.array(times, TIME, mask=times == NO_TIME),
        "duration_ns": pa.array(durations),
        "is_rerun": pa.array(_marked(gathered.rerun_nodes, len(every))),
        **gathered.node_rows.columns(OF_NODES, codes),
        **gathered.annotation_rows.columns(OF_ANNOTATIONS, annotation_codes),
        **{name: values.column(3 * every + n) for n, name in enumerate(("inputs", "output", "input_values"))},
        **{name: extras.column(2 * with_extras + n) for n, name in enumerate(("extra", "annotations"))},
        **_call_columns(gathered),
    }


def _call_columns(gathered: Gathered) -> dict[str, pa.Array]:
    if not gathered.call_nodes:
        return {name: pa.nulls(gathered.node_count, kind) for name, kind in _CALL_COLUMNS.items()}
    calls = columns.positions(gathered.call_nodes, gathered.node_count)
    texts, tokens = pa.concat_arrays(gathered.call_texts), pa.array(gathered.call_tokens, INT)

    def picked(items: pa.Array, width: int, place: int) -> pa.Array:
        return items.take(pa.array(width * calls + place, mask=calls < 0))

    prompts = picked(texts, 2, 0)
    digests = columns.hex_texts(gathered.prompt_digests, 64, PROMPT_DIGEST_PREFIX)
    models = pa.array([model for (model,) in gathered.model_rows], TEXT)
    return {
        "agent_prompt": prompts,
        "agent_session_ref": picked(texts, 2, 1),
        "prompt_digest": digests.take(pa.array(calls, mask=prompts.is_null().to_numpy(zero_copy_only=False))),
        "agent_tokens_in": picked(tokens, 4, 0),
        "agent_tokens_out": picked(tokens, 4, 1),
        "agent_tokens_total": picked(tokens, 4, 2),
        "agent_model": models.take(picked(tokens, 4, 3)),
    }


def _modes(nodes: dict[str, pa.Array], owners: Integers, is_redacted: Mask) -> pa.Array:
    """A trace does not record its mode: it shows in what only full mode writes."""

    def in_trace(*tests: pa.Array) -> Mask:
        found = np.zeros(len(is_redacted), np.bool_)
        for test in tests:
            found[owners[pc.indices_nonzero(test).to_numpy()]] = True
        return found

    lacking = in_trace(nodes["hit_policy"].is_valid(), pc.greater(nodes["agent_attempts"], 0))
    has_inputs = pc.greater(pc.binary_length(nodes["inputs"]), len("{}"))
    full = in_trace(has_inputs, nodes["input_values"].is_valid(), nodes["agent_prompt"].is_valid())
    return pa.array(["unknown", "summary", "full", "redacted"]).take(np.select([is_redacted, full, lacking], [3, 2, 1]))


def _marked(indices: list[int], size: int) -> Mask:
    marked = np.zeros(size, np.bool_)
    marked[indices] = True
    return marked
