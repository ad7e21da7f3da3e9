"""The one flattener: gathered traces, from whatever container, into rows of `traces`, `nodes` and `trace_refs`."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from verdict_analytics.ingest.traces import columns
from verdict_analytics.ingest.traces.columns import NO_TIME, Integers, JsonLines, by_column
from verdict_analytics.ingest.traces.gathering import NO_COUNT, OF_NODES, OF_TRACES, Gathered
from verdict_analytics.ingest.values import ENCODER, PROMPT_DIGEST_PREFIX
from verdict_analytics.store.schemas import TABLES, TEXT, TIME

Mask = npt.NDArray[np.bool_]

_COUNTS = ("agent_tokens_in", "agent_tokens_out", "agent_tokens_total")


class Refusal(NamedTuple):
    file: str
    line: int
    offset: int
    reason: str


class Flattened(NamedTuple):
    tables: dict[str, pa.Table]  # text that every node of a trace repeats is a dictionary
    refused: list[Refusal]
    flagged: int  # nodes with an annotation that could not be used


def flatten(gathered: Gathered) -> Flattened:
    if not gathered.hashes:
        return Flattened({}, [], 0)
    roots, codes, durations, lines, offsets = by_column(gathered.trace_numbers, 5)
    owners = np.repeat(np.arange(len(roots)), np.diff(roots, append=gathered.node_count))
    first_times = roots + np.arange(len(roots))
    times, bad_times = columns.instants(b"".join(gathered.times), first_times)
    # A trace is refused for the first of its times that cannot be read.
    faults = {int(first_times.searchsorted(index, "right")) - 1: why for index, why in reversed(bad_times.items())}

    nodes = _node_columns(gathered, roots[owners], np.delete(times, first_times))
    with_extras = columns.positions(list(gathered.trace_extras), len(roots))
    traces = gathered.trace_rows.columns(OF_TRACES, codes) | {
        "trace_id": _ids(gathered, times, first_times),
        "started_at": pa.array(times[first_times], TIME),
        "duration_ns": pa.array(durations),
        "mode": _modes(nodes, owners, _marked(gathered.redacted_traces, len(roots))),
        "extra": JsonLines(ENCODER.encode_lines(gathered.trace_extras.values())).column(with_extras),
        "line": pa.array(lines),
        "request_id": pa.array(gathered.request_ids, TEXT),
    }
    by_node = pa.array(owners)
    nodes |= {name: columns.coded(traces[name], by_node) for name in ("trace_id", "model_id", "model_hash")}
    nodes["trace_started_at"] = traces["started_at"].take(by_node)
    traces |= {"file": traces["source"], **{name: nodes[name].take(roots) for name in ("output", "error")}}

    is_kept, tables = ~_marked(list(faults), len(roots)), {}
    for name, rows in {"traces": traces, "nodes": nodes, "trace_refs": traces}.items():
        tables[name] = table = pa.table({column: rows[column] for column in TABLES[name].schema.names})
        if faults:  # the cast drops their ids and models from the dictionaries too
            tables[name] = table.filter(is_kept[owners] if name == "nodes" else is_kept).cast(TABLES[name].schema)
    refused = [Refusal(traces["file"][n].as_py(), int(lines[n]), int(offsets[n]), why) for n, why in faults.items()]
    return Flattened(tables if is_kept.any() else {}, refused, int(is_kept[owners[gathered.flagged_nodes]].sum()))


def _ids(gathered: Gathered, times: Integers, first_times: Integers) -> pa.Array:
    """A trace's id hashes its encoding with every `started_at` emptied, and then those instants.

    They are hashed as little-endian 64-bit nanoseconds, so that their spelling does not matter: the trace's own first,
    and then its nodes' in pre-order.
    """
    instants, digests = times.astype("<i8").tobytes(), bytearray()
    bounds = pairwise([*(8 * first_times).tolist(), len(instants)])
    for content, (start, end) in zip(gathered.hashes, bounds, strict=True):
        content.update(instants[start:end])
        digests += content.digest()
    return columns.hex_texts(digests, 32)


def _node_columns(gathered: Gathered, roots: Integers, times: Integers) -> dict[str, pa.Array]:
    durations, codes = by_column(gathered.node_numbers, 2)
    every = np.arange(gathered.node_count)
    values, extras = JsonLines(b"".join(gathered.node_values)), JsonLines(b"".join(gathered.node_extras))
    with_extras = columns.positions(gathered.extra_nodes, len(every))
    return {
        "node_id": pa.array((every - roots).astype(np.int32)),
        "started_at": pa.array(times, TIME, mask=times == NO_TIME),
        "duration_ns": pa.array(durations),
        "is_rerun": pa.array(_marked(gathered.rerun_nodes, len(every))),
        **gathered.node_rows.columns(OF_NODES, codes),
        **{name: values.column(3 * every + n) for n, name in enumerate(("inputs", "output", "input_values"))},
        **{name: extras.column(2 * with_extras + n) for n, name in enumerate(("extra", "annotations"))},
        **_call_columns(gathered),
    }


def _call_columns(gathered: Gathered) -> dict[str, pa.Array]:
    nodes, *counts, codes = by_column(gathered.call_numbers, 5)
    prompts, sessions = (pa.array(gathered.call_texts[place::2], TEXT) for place in range(2))
    digests = columns.hex_texts(gathered.prompt_digests, 64, PROMPT_DIGEST_PREFIX)
    of_calls = {
        "agent_prompt": prompts,
        "agent_session_ref": sessions,
        "prompt_digest": pc.if_else(prompts.is_valid(), digests, None),
        "agent_model": pa.array([model for (model,) in gathered.call_rows], TEXT).take(codes),
        **{name: pa.array(each, mask=each == NO_COUNT) for name, each in zip(_COUNTS, counts, strict=True)},
    }
    calls = columns.positions(nodes, gathered.node_count)
    by_node = pa.array(calls, mask=calls < 0)
    return {name: columns.spread(column, by_node) for name, column in of_calls.items()}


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
