"""The one flattener: traces, from whatever container, into rows of `traces`, `nodes` and `trace_refs`.

It works a column at a time over a batch, which keeps the work per node to a few attribute reads.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from verdict_analytics.ingest.traces.wire import Annotations, Trace, WireNode, has_unusable_values, trace_id
from verdict_analytics.ingest.values import ENCODER, BadRecord, instant, prompt_digest
from verdict_analytics.store.schemas import BOOL, INT, TABLES, TEXT, TEXTS, TIME
from verdict_analytics.times import utc_offset

REDACTED = "[redacted]"
_NEVER = "0001-01-01T00:00:00Z"  # Go's zero time, on a node that a custom bridge added but never started
_NO_TIME = -(2**63)

T = TypeVar("T")
Integers = npt.NDArray[np.int64]


class PlacedTrace(NamedTuple):
    """A trace, and where it was seen."""

    trace: Trace
    container: str
    request_id: str | None
    file: str
    line: int
    offset: int


@dataclass
class Flattened:
    tables: dict[str, pa.Table] = field(default_factory=dict)
    refused: list[tuple[PlacedTrace, str]] = field(default_factory=list)
    flagged: int = 0  # nodes with an annotation that could not be used


@dataclass
class _Forest:
    """The nodes of a batch of traces, each trace in pre-order."""

    nodes: list[WireNode] = field(default_factory=list)
    parents: list[int] = field(default_factory=list)  # an index into `nodes`, or -1
    depths: list[int] = field(default_factory=list)
    starts: list[int] = field(default_factory=lambda: [0])  # each trace's first node, and the end

    def add(self, node: WireNode, parent: int, depth: int) -> None:
        nodes, parents, depths = self.nodes, self.parents, self.depths
        index = len(nodes)
        nodes.append(node)
        parents.append(parent)
        depths.append(depth)
        for child in node.children or ():
            if child.children:
                self.add(child, index, depth + 1)
            else:
                nodes.append(child)
                parents.append(index)
                depths.append(depth + 1)


def flatten(sightings: Sequence[PlacedTrace]) -> Flattened:
    traces = [sighting.trace for sighting in sightings]
    forest = _Forest()
    for trace in traces:
        forest.add(trace.root, -1, 0)
        forest.starts.append(len(forest.nodes))
    owners = np.repeat(np.arange(len(traces)), np.diff(forest.starts))

    trace_times, faults = _instants([trace.started_at for trace in traces], "started_at", never_allowed=False)
    node_times, node_faults = _instants([node.started_at for node in forest.nodes], "a node's started_at")
    faults = {int(owners[index]): reason for index, reason in node_faults.items()} | faults
    if faults:
        result = flatten([sighting for index, sighting in enumerate(sightings) if index not in faults])
        result.refused = [(sightings[index], reason) for index, reason in sorted(faults.items())]
        return result
    if not traces:
        return Flattened()

    offsets = [utc_offset(trace.started_at) for trace in traces]
    ids = _identify(traces, forest, trace_times, node_times)
    nodes = _node_columns(forest, owners, node_times)
    rows = {
        "trace_id": pa.array(ids, TEXT),
        "model_id": pa.array([trace.model_id for trace in traces], TEXT),
        "model_hash": pa.array([trace.model_hash or None for trace in traces], TEXT),
        "entry": pa.array([trace.entry for trace in traces], TEXT),
        "started_at": pa.array(trace_times, TIME),
        "duration_ns": pa.array([trace.duration_ns for trace in traces], INT),
        "mode": _modes(forest, owners, nodes),
        "source": pa.array([sighting.file for sighting in sightings], TEXT),
        "utc_offset_s": pa.array(offsets, pa.int32()),
        "extra": _json([trace.extra for trace in traces]),
    }
    by_node, roots = pa.array(owners), pa.array(forest.starts[:-1])
    nodes |= {name: rows[name].take(by_node) for name in ("trace_id", "model_id", "model_hash")}
    nodes["trace_started_at"] = rows["started_at"].take(by_node)
    rows |= {name: nodes[name].take(roots) for name in ("output", "error")}
    refs = rows | {
        "file": rows["source"],
        "line": pa.array([sighting.line for sighting in sightings], INT),
        "request_id": pa.array([sighting.request_id for sighting in sightings], TEXT),
        "container": pa.array([sighting.container for sighting in sightings], TEXT),
    }
    tables = {"traces": rows, "nodes": nodes, "trace_refs": refs}
    result = Flattened({name: pa.table(columns, schema=TABLES[name].schema) for name, columns in tables.items()})
    if nodes["annotations"].null_count < len(forest.nodes):
        result.flagged = sum(has_unusable_values(node.annotations) for node in forest.nodes if node.annotations)
    return result


def _instants(texts: list[str], name: str, *, never_allowed: bool = True) -> tuple[Integers, dict[int, str]]:
    """Nanoseconds for each text, and the reason for each that is no time."""
    try:
        return pa.array(texts, TEXT).cast(TIME).cast(INT).to_numpy(), {}
    except pa.ArrowInvalid:
        times, faults = np.full(len(texts), _NO_TIME), {}
    for index, text in enumerate(texts):
        if not (never_allowed and text == _NEVER):
            try:
                times[index] = instant(text, name)
            except BadRecord as error:
                faults[index] = str(error)
    return times, faults


def _identify(traces: list[Trace], forest: _Forest, trace_times: Integers, node_times: Integers) -> list[str]:
    for node in forest.nodes:
        node.started_at = ""
    times = np.insert(node_times, forest.starts[:-1], trace_times).astype("<i8").tobytes()
    ends = (8 * (np.array(forest.starts) + np.arange(len(traces) + 1))).tolist()
    ids, encode = [], ENCODER.encode
    for trace, first, end in zip(traces, ends, ends[1:], strict=False):
        trace.started_at = ""
        ids.append(trace_id(encode(trace), times[first:end]))
    return ids


def _modes(forest: _Forest, owners: Integers, columns: dict[str, pa.Array]) -> pa.Array:
    """A trace does not record its mode: it shows in what only full mode writes."""

    def in_trace(*tests: pa.Array) -> npt.NDArray[np.bool_]:
        found = np.zeros(len(forest.starts) - 1, np.bool_)
        for test in tests:
            found[owners[pc.indices_nonzero(test).to_numpy()]] = True
        return found

    inputs = columns["inputs"]
    lacking = in_trace(columns["hit_policy"].is_valid(), pc.greater(columns["agent_attempts"], 0))
    full = in_trace(pc.not_equal(inputs, "{}"), columns["input_values"].is_valid(), columns["agent_prompt"].is_valid())
    modes = np.where(full, 2, lacking)
    if REDACTED.encode() in bytes(inputs.buffers()[2] or b""):
        for index in pc.indices_nonzero(pc.match_substring(inputs, REDACTED)).to_pylist():
            if REDACTED in (forest.nodes[index].inputs or {}).values():
                modes[owners[index]] = 3
    return pa.array(["unknown", "summary", "full", "redacted"]).take(modes)


def _node_columns(forest: _Forest, owners: Integers, times: Integers) -> dict[str, pa.Array]:
    nodes, parents = forest.nodes, np.array(forest.parents)
    first = np.array(forest.starts)[owners]
    kinds = pa.array([node.node_kind for node in nodes], TEXT)
    agents = pc.indices_nonzero(pc.equal(kinds, "agentDecision")).to_pylist()
    return {
        "node_id": pa.array(np.arange(len(nodes)) - first, pa.int32()),
        "parent_id": pa.array(parents - first, pa.int32(), mask=parents < 0),
        "depth": pa.array(forest.depths, pa.int32()),
        "decision_id": pa.array([node.decision_id for node in nodes], TEXT),
        "decision_name": pa.array([node.decision_name for node in nodes], TEXT),
        "node_kind": kinds,
        "started_at": pa.array(times, TIME, mask=times == _NO_TIME),
        "duration_ns": pa.array([node.duration_ns for node in nodes], INT),
        "inputs": _json([node.inputs for node in nodes]),
        "output": _json([node.output for node in nodes]),
        "error": pa.array([node.error or None for node in nodes], TEXT),
        "is_rerun": pa.array(_reruns(forest, {int(owners[index]) for index in agents if nodes[index].children})),
        "extra": _json([node.extra for node in nodes]),
        **_annotation_columns([node.annotations for node in nodes]),
    }


def _reruns(forest: _Forest, suspects: set[int]) -> npt.NDArray[np.bool_]:
    """Marks each fallback, with all beneath it, that runs a decision which its trace evaluates anyway."""
    marked = np.zeros(len(forest.nodes), np.bool_)
    for trace in suspects:
        span = range(forest.starts[trace] + 1, forest.starts[trace + 1])
        fallbacks = {index for index in span if _is_fallback(forest.nodes[index], forest.nodes[forest.parents[index]])}
        evaluated = {forest.nodes[index].decision_id for index in span if index not in fallbacks}
        for index in span:
            if index in fallbacks:
                marked[index] = forest.nodes[index].decision_id in evaluated
                evaluated.add(forest.nodes[index].decision_id)
            marked[index] |= marked[forest.parents[index]]
    return marked


def _is_fallback(node: WireNode, parent: WireNode) -> bool:
    """A bridge may add children of its own, but the fallback comes last."""
    if parent.node_kind != "agentDecision" or not parent.children or node is not parent.children[-1]:
        return False
    return bool(parent.error or (parent.annotations and parent.annotations.fallback_used))


def _annotation_columns(every: list[Annotations | None]) -> dict[str, pa.Array]:
    notes, places = _present(every)
    tokens, token_places = _present([each.agent_tokens for each in notes])
    prompts, prompt_places = _present([each.agent_prompt for each in notes])
    of_notes = {
        "hit_policy": pa.array([each.hit_policy or None for each in notes], TEXT),
        "rule_count": pa.array([each.rule_count for each in notes], INT),
        "matched_rules": pa.array([each.matched_rules for each in notes], TEXTS),
        "input_values": _json([each.input_values for each in notes]),
        "aggregation": pa.array([each.aggregation for each in notes], TEXT),
        "defaulted": pa.array([each.defaulted for each in notes], BOOL),
        "invoked_bkm": pa.array([each.invoked_bkm for each in notes], TEXT),
        "cache_hit": pa.array([each.cache_hit for each in notes], BOOL),
        "agent_session_ref": pa.array([each.agent_session_ref for each in notes], TEXT),
        "agent_attempts": pa.array([each.agent_attempts for each in notes], INT),
        "fallback_used": pa.array([each.fallback_used for each in notes], BOOL),
        "fallback_from": pa.array([each.fallback_from for each in notes], TEXT),
        "agent_error": pa.array([each.error or None for each in notes], TEXT),
        "nexus_session": pa.array([each.nexus_session for each in notes], TEXT),
        "annotations": _json([each.extra for each in notes]),
    }
    of_prompts = {
        "agent_prompt": pa.array(prompts, TEXT),
        "prompt_digest": pa.array([*map(prompt_digest, prompts)], TEXT),
    }
    of_tokens = {
        "agent_tokens_in": pa.array([each.input for each in tokens], INT),
        "agent_tokens_out": pa.array([each.output for each in tokens], INT),
        "agent_tokens_total": pa.array([each.total for each in tokens], INT),
        "agent_model": pa.array([each.model for each in tokens], TEXT),
    }
    groups = ((of_notes, places), (of_prompts, prompt_places.take(places)), (of_tokens, token_places.take(places)))
    return {name: _spread(column, where) for columns, where in groups for name, column in columns.items()}


def _present(values: list[T | None]) -> tuple[list[T], pa.Array]:
    """The values that are not None, and where among them each of the given ones went."""
    here = np.array([each is not None for each in values], np.bool_)
    return [each for each in values if each is not None], pa.array(np.cumsum(here) - 1, mask=~here)


def _spread(column: pa.Array, places: pa.Array) -> pa.Array:
    spread = pa.nulls(len(places), column.type) if column.null_count == len(column) else column.take(places)
    return spread.fill_null(False) if column.type == BOOL else spread


def _json(values: list[Any]) -> pa.Array:
    """Each value as JSON text, and None as SQL's null."""
    if values.count(None) == len(values):
        return pa.nulls(len(values), TEXT)
    lines = pc.split_pattern(pa.array([ENCODER.encode_lines(values)], pa.binary()), "\n").values[:-1].view(TEXT)
    return pc.if_else(pc.equal(lines, "null"), pa.scalar(None, TEXT), lines)
