"""Taking parsed traces apart into numbers and bytes, from which `flatten` builds the columns of a whole part.

Traces are taken apart a few at a time, while their objects are still in the processor's cache, and are then let go.
The fields that repeat from trace to trace become one code for each node, and free-form values become JSON text.
"""

from array import array
from bisect import bisect_right
from collections.abc import Sequence
from hashlib import sha256
from itertools import pairwise
from typing import Any, NamedTuple

import pyarrow as pa

from verdict_analytics.ingest.traces.columns import Codes, instants
from verdict_analytics.ingest.traces.reruns import reruns
from verdict_analytics.ingest.traces.wire import Tokens, Trace, WireNode, has_unusable_values
from verdict_analytics.ingest.values import ENCODER
from verdict_analytics.records.redaction import MARKER
from verdict_analytics.store.schemas import BOOL, INT, TEXT, TEXTS
from verdict_analytics.times import utc_offset

# fmt: off
# The columns of each kind of coded row, in the order in which `Gathered` lists their values.
OF_TRACES = {
    "model_id": TEXT, "model_hash": TEXT, "entry": TEXT, "utc_offset_s": pa.int32(), "source": TEXT,
    "container": TEXT,
}
OF_NODES = {
    "parent_id": pa.int32(), "depth": pa.int32(), "decision_id": TEXT, "decision_name": TEXT, "node_kind": TEXT,
    "error": TEXT,
}
OF_ANNOTATIONS = {
    "hit_policy": TEXT, "rule_count": INT, "matched_rules": TEXTS, "aggregation": TEXT, "defaulted": BOOL,
    "invoked_bkm": TEXT, "cache_hit": BOOL, "agent_attempts": INT, "fallback_used": BOOL, "fallback_from": TEXT,
    "agent_error": TEXT, "nexus_session": TEXT,
}
# fmt: on
_NO_TOKENS = Tokens()
_BYTES_PER_NODE = 250  # of its columns of fixed size and its names

# A trace, its container and its request id, and the file, line and offset at which it stands.
PlacedTrace = tuple[Trace, str, str | None, str, int, int]


class Refusal(NamedTuple):
    file: str
    line: int
    offset: int
    reason: str


class Gathered:
    """Nodes are numbered through all the traces, each trace's in pre-order. `*_numbers` hold their rows end to end."""

    def __init__(self) -> None:
        self.trace_rows, self.node_rows, self.annotation_rows, self.model_rows = Codes(), Codes(), Codes(), Codes()
        self.trace_numbers = array("q")  # first node, code in `trace_rows`, duration, line
        self.trace_times, self.trace_digests = bytearray(), bytearray()
        self.trace_extras = bytearray()  # JSON lines
        self.request_ids: list[str | None] = []
        self.node_numbers = array("q")  # duration, code in `node_rows`, code in `annotation_rows` or -1
        self.node_times = bytearray()
        self.node_values = bytearray()  # three JSON lines for each node: inputs, output, input values
        self.extra_nodes: list[int] = []
        self.node_extras = bytearray()  # two JSON lines for each of those: its unknown keys, and its annotations'
        self.call_nodes: list[int] = []
        self.call_tokens: list[int | None] = []  # in, out, total, code in `model_rows`
        self.call_texts: list[pa.Array] = []  # prompt, session reference
        self.prompt_digests = bytearray()
        self.rerun_nodes: list[int] = []
        self.flagged_nodes: list[int] = []  # with an annotation that could not be used
        self.redacted_traces: list[int] = []
        self.refused: dict[int, Refusal] = {}  # by trace; their rows are gathered too
        self.trace_count = self.node_count = self._prompt_bytes = 0

    @property
    def size(self) -> int:
        """About how many bytes the columns will take."""
        texts = len(self.node_values) + len(self.node_extras) + len(self.trace_extras) + self._prompt_bytes
        return texts + _BYTES_PER_NODE * self.node_count

    @property
    def flagged(self) -> int:
        """How many nodes of the traces that were not refused have an annotation that could not be used."""
        roots = self.trace_numbers[::4]
        return sum(bisect_right(roots, node) - 1 not in self.refused for node in self.flagged_nodes)

    def add(self, placed: Sequence[PlacedTrace]) -> None:
        """Take these traces apart, which empties their times."""
        walk, numbers, times = _Walk(self), list[int](), list[str]()
        bounds = [0]
        for trace, container, request_id, file, line, _ in placed:
            first = self.node_count + bounds[-1]
            walk.has_fallback = False
            walk.add([trace.root], None, 0, bounds[-1])
            bounds.append(len(walk.times))
            if walk.has_fallback:
                self.rerun_nodes += [first + node for node in reruns(trace.root)]
            zone = 0 if trace.started_at.endswith("Z") else _zone(trace.started_at)
            code = self.trace_rows[trace.model_id, trace.model_hash or None, trace.entry, zone, file, container]
            numbers += (first, code, trace.duration_ns, line)
            self.request_ids.append(request_id)
            times.append(trace.started_at)
            trace.started_at = ""
        traces = [each[0] for each in placed]
        self.trace_numbers.fromlist(numbers)
        self.trace_extras += ENCODER.encode_lines([trace.extra for trace in traces])
        self.node_numbers.fromlist(walk.numbers)
        self.node_extras += ENCODER.encode_lines(walk.extras)
        self._add_values(walk.values, bounds)
        self._add_call_texts(walk.call_texts)
        self._add_times_and_ids(placed, times, walk.times, bounds)
        self.trace_count += len(placed)
        self.node_count += bounds[-1]

    def _add_values(self, values: list[Any], bounds: list[int]) -> None:
        text = ENCODER.encode_lines(values)
        self.node_values += text
        if MARKER.encode() in text:
            for trace, (start, end) in enumerate(pairwise(bounds), self.trace_count):
                if any(MARKER in inputs.values() for inputs in values[3 * start : 3 * end : 3] if inputs):
                    self.redacted_traces.append(trace)

    def _add_call_texts(self, texts: list[str | None]) -> None:
        if texts:
            self.call_texts.append(pa.array(texts, TEXT))
            self._prompt_bytes += self.call_texts[-1].get_total_buffer_size()
            self.prompt_digests += b"".join([sha256((prompt or "").encode()).digest() for prompt in texts[::2]])

    def _add_times_and_ids(
        self, placed: Sequence[PlacedTrace], of_traces: list[str], of_nodes: list[str], bounds: list[int]
    ) -> None:
        """A trace's id hashes its encoding with every `started_at` emptied, and then those instants.

        They are hashed as little-endian 64-bit nanoseconds, so that their spelling does not matter: the trace's own
        first, and then its nodes' in pre-order.
        """
        times, faults = instants(of_traces + of_nodes, len(placed))
        for index, reason in sorted(faults.items(), reverse=True):
            trace = index if index < len(placed) else bisect_right(bounds, index - len(placed)) - 1
            self.refused[self.trace_count + trace] = Refusal(*placed[trace][3:], reason)
        starts, rest = times[: 8 * len(placed)], times[8 * len(placed) :]
        self.trace_times += starts
        self.node_times += rest
        encode, digests = ENCODER.encode, self.trace_digests
        for index, each in enumerate(placed):
            digest = sha256(encode(each[0]))
            digest.update(starts[8 * index : 8 * index + 8] + rest[8 * bounds[index] : 8 * bounds[index + 1]])
            digests += digest.digest()


class _Walk:
    """The nodes of a few traces."""

    def __init__(self, gathered: Gathered) -> None:
        self._gathered = gathered
        self.times: list[str] = []
        self.numbers: list[int] = []
        self.values: list[Any] = []
        self.call_texts: list[str | None] = []
        self.extras: list[Any] = []
        self.has_fallback = False

    def add(self, nodes: list[WireNode], parent: int | None, depth: int, root: int) -> None:
        gathered, times, numbers, values = self._gathered, self.times, self.numbers, self.values
        node_rows, annotation_rows = gathered.node_rows, gathered.annotation_rows
        for node in nodes:
            code = node_rows[parent, depth, node.decision_id, node.decision_name, node.node_kind, node.error or None]
            if (notes := node.annotations) is None:
                numbers += (node.duration_ns, code, -1)
                values += (node.inputs, node.output, None)
            else:
                rules = notes.matched_rules
                notes_code = annotation_rows[
                    notes.hit_policy or None,
                    notes.rule_count,
                    None if rules is None else tuple(rules),
                    notes.aggregation,
                    notes.defaulted,
                    notes.invoked_bkm,
                    notes.cache_hit,
                    notes.agent_attempts,
                    notes.fallback_used,
                    notes.fallback_from,
                    notes.error or None,
                    notes.nexus_session,
                ]
                numbers += (node.duration_ns, code, notes_code)
                values += (node.inputs, node.output, notes.input_values)
                if notes.agent_prompt is not None or notes.agent_tokens or notes.agent_session_ref is not None:
                    tokens = notes.agent_tokens or _NO_TOKENS
                    gathered.call_nodes.append(gathered.node_count + len(times))
                    model = gathered.model_rows[(tokens.model,)]
                    gathered.call_tokens += (tokens.input, tokens.output, tokens.total, model)
                    self.call_texts += (notes.agent_prompt, notes.agent_session_ref)
            if node.extra is not None or (notes is not None and notes.extra is not None):
                self._add_extras(node, gathered.node_count + len(times))
            times.append(node.started_at)
            node.started_at = ""
            if node.children:
                self.has_fallback |= node.node_kind == "agentDecision"
                self.add(node.children, len(times) - 1 - root, depth + 1, root)

    def _add_extras(self, node: WireNode, number: int) -> None:
        unknown_annotations = node.annotations.extra if node.annotations else None
        self._gathered.extra_nodes.append(number)
        self.extras += (node.extra, unknown_annotations)
        if unknown_annotations and has_unusable_values(unknown_annotations):
            self._gathered.flagged_nodes.append(number)


def _zone(started_at: str) -> int:
    try:
        return utc_offset(started_at)
    except ValueError:
        return 0  # the trace is refused when its times are read
