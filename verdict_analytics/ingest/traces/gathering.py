"""Taking parsed traces apart into numbers and bytes, from which `flatten` builds the columns of a whole part.

Each trace is taken apart as soon as it is parsed, and then let go. Its objects are thus read while they are in the
processor's cache, and the next trace reuses their memory, which makes parsing twice as fast as in batches.
The fields that repeat from trace to trace become one code for each node, and free-form values become JSON text.
"""

from array import array
from hashlib import sha256
from typing import Any

import pyarrow as pa

from verdict_analytics.ingest.traces.columns import Codes, Texts
from verdict_analytics.ingest.traces.reruns import reruns
from verdict_analytics.ingest.traces.wire import Annotations, Tokens, Trace, WireNode, has_unusable_values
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
    # The rest are annotations, which the row of a node that has none leaves off.
    "hit_policy": TEXT, "rule_count": INT, "matched_rules": TEXTS, "aggregation": TEXT, "defaulted": BOOL,
    "invoked_bkm": TEXT, "cache_hit": BOOL, "agent_attempts": INT, "fallback_used": BOOL, "fallback_from": TEXT,
    "agent_error": TEXT, "nexus_session": TEXT,
}
# fmt: on
_NO_TOKENS = Tokens()
_REDACTED = MARKER.encode()
_BYTES_PER_NODE = 250  # of its columns of fixed size and its names


class Gathered:
    """Nodes are numbered through all the traces, each trace's in pre-order. Rows of numbers stand end to end."""

    def __init__(self) -> None:
        self.trace_rows, self.node_rows, self.model_rows = Codes(), Codes(), Codes()
        self.trace_numbers = array("q")  # first node, code in `trace_rows`, duration, line, offset
        self.hashes: list[Any] = []  # of each trace's encoding with its times emptied
        self.request_ids: list[str | None] = []
        self.trace_extras: dict[int, Any] = {}
        self.redacted_traces: list[int] = []
        self.times = bytearray()  # JSON lines: each trace's `started_at`, followed by those of its nodes
        self.node_numbers = array("q")  # duration, code in `node_rows`
        self.node_values = bytearray()  # three JSON lines for each node: inputs, output, input values
        self.extra_nodes: list[int] = []
        self.node_extras = bytearray()  # two JSON lines for each of those: its unknown keys, and its annotations'
        self.call_nodes: list[int] = []
        self.call_tokens: list[int | None] = []  # in, out, total, code in `model_rows`
        self.prompts, self.session_refs = Texts(), Texts()
        self.prompt_digests = bytearray()
        self.rerun_nodes: list[int] = []
        self.flagged_nodes: list[int] = []  # with an annotation that could not be used
        self.node_count = 0
        self._has_fallback = False
        self._encoded = bytearray()  # reused, which spares growing a buffer for each trace

    @property
    def size(self) -> int:
        """About how many bytes the columns will take."""
        texts = len(self.node_values) + len(self.node_extras) + len(self.prompts.data)
        return texts + _BYTES_PER_NODE * self.node_count

    def add(self, sighting: tuple[Trace, str, str | None], file: str, line: int, offset: int) -> None:
        """Take a trace apart, which empties its times."""
        trace, container, request_id = sighting
        times, trace.started_at = [trace.started_at], ""
        numbers: list[int] = []
        values: list[Any] = []
        self._add_nodes([trace.root], None, 0, times, numbers, values)
        if self._has_fallback:
            self.rerun_nodes += [self.node_count + node for node in reruns(trace.root)]
            self._has_fallback = False
        self.node_values += (text := ENCODER.encode_lines(values))
        if _REDACTED in text and any(MARKER in inputs.values() for inputs in values[::3] if inputs):
            self.redacted_traces.append(len(self.hashes))
        if trace.extra is not None:
            self.trace_extras[len(self.hashes)] = trace.extra
        zone = 0 if times[0].endswith("Z") else _zone(times[0])
        code = self.trace_rows[trace.model_id, trace.model_hash or None, trace.entry, zone, file, container]
        self.trace_numbers.fromlist([self.node_count, code, trace.duration_ns, line, offset])
        self.node_numbers.fromlist(numbers)
        self.times += ENCODER.encode_lines(times)
        self.request_ids.append(request_id)
        ENCODER.encode_into(trace, self._encoded)
        self.hashes.append(sha256(self._encoded))
        self.node_count += len(times) - 1

    def _add_nodes(
        self,
        nodes: list[WireNode],
        parent: int | None,
        depth: int,
        times: list[str],
        numbers: list[int],
        values: list[Any],
    ) -> None:
        rows = self.node_rows
        for node in nodes:
            if (notes := node.annotations) is None:
                code = rows[parent, depth, node.decision_id, node.decision_name, node.node_kind, node.error or None]
                values += (node.inputs, node.output, None)
            else:
                rules = notes.matched_rules
                code = rows[
                    parent,
                    depth,
                    node.decision_id,
                    node.decision_name,
                    node.node_kind,
                    node.error or None,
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
                values += (node.inputs, node.output, notes.input_values)
                if notes.agent_prompt is not None or notes.agent_tokens or notes.agent_session_ref is not None:
                    self._add_call(notes, self.node_count + len(times) - 1)
            if node.extra is not None or (notes is not None and notes.extra is not None):
                self._add_extras(node, self.node_count + len(times) - 1)
            numbers += (node.duration_ns, code)
            times.append(node.started_at)
            node.started_at = ""
            if node.children:
                self._has_fallback |= node.node_kind == "agentDecision"
                self._add_nodes(node.children, len(times) - 2, depth + 1, times, numbers, values)

    def _add_call(self, notes: Annotations, number: int) -> None:
        tokens = notes.agent_tokens or _NO_TOKENS
        self.call_nodes.append(number)
        self.call_tokens += (tokens.input, tokens.output, tokens.total, self.model_rows[(tokens.model,)])
        self.prompt_digests += sha256(self.prompts.add(notes.agent_prompt)).digest()
        self.session_refs.add(notes.agent_session_ref)

    def _add_extras(self, node: WireNode, number: int) -> None:
        unknown_annotations = node.annotations.extra if node.annotations else None
        self.extra_nodes.append(number)
        self.node_extras += ENCODER.encode_lines((node.extra, unknown_annotations))
        if unknown_annotations and has_unusable_values(unknown_annotations):
            self.flagged_nodes.append(number)


def _zone(started_at: str) -> int:
    try:
        return utc_offset(started_at)
    except ValueError:
        return 0  # the trace is refused when its times are read
