"""Taking parsed traces apart into numbers and bytes, from which `flatten` builds the columns of a whole part.

Traces are taken apart a few dozen at a time, and then let go. Their objects are thus read while they are in the
processor's cache, and the next traces reuse their memory, which makes parsing twice as fast as in large batches.
The fields that repeat from trace to trace become one code for each node, and free-form values become JSON text.
"""

from array import array
from collections.abc import Sequence
from hashlib import sha256
from itertools import pairwise
from typing import Any

import msgspec
import pyarrow as pa

from verdict_analytics.ingest.traces.columns import Codes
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
NO_COUNT = -1
_NO_TOKENS = Tokens()
_REDACTED = MARKER.encode()
_BYTES_PER_NODE = 250  # of its columns of fixed size and its names


class Sighting(msgspec.Struct, gc=False):
    """A trace, and what held it."""

    trace: Trace
    container: str = "trace"
    request_id: str | None = None


PlacedTrace = tuple[Sighting, str, int, int]  # with its file, line and offset


class Gathered:
    """Nodes are numbered through all the traces, each trace's in pre-order. Rows of numbers stand end to end."""

    def __init__(self) -> None:
        self.trace_rows, self.node_rows = Codes(), Codes()
        self.trace_numbers = array("q")  # first node, code in `trace_rows`, duration, line, offset
        self.hashes: list[Any] = []  # of each trace's encoding with its times emptied
        self.request_ids: list[str | None] = []
        self.trace_extras: dict[int, Any] = {}
        self.redacted_traces: list[int] = []
        self.times: list[bytes] = []  # JSON lines: each trace's `started_at`, followed by those of its nodes
        self.node_numbers = array("q")  # duration, code in `node_rows`
        self.node_values: list[bytes] = []  # three JSON lines for each node: inputs, output, input values
        self.extra_nodes: list[int] = []
        self.node_extras: list[bytes] = []  # two JSON lines for each of those: its unknown keys, and its annotations'
        self.call_numbers = array("q")  # node, tokens in, out and in all, and code in `call_rows`
        self.call_rows = Codes()
        self.call_texts: list[bytes | str | None] = []  # prompt, session
        self.prompt_digests = bytearray()
        self.rerun_nodes: list[int] = []
        self.flagged_nodes: list[int] = []  # with an annotation that could not be used
        self.node_count = 0
        self._text_bytes = 0
        self._encoded = bytearray()  # reused, which spares growing a buffer for each trace
        # These hold what belongs to the traces that are being added, until it is packed.
        self._times: list[str] = []
        self._numbers: list[int] = []
        self._values: list[Any] = []
        self._extras: list[Any] = []
        self._has_fallback = False

    @property
    def size(self) -> int:
        """About how many bytes the columns will take."""
        return self._text_bytes + _BYTES_PER_NODE * self.node_count

    def add(self, traces: Sequence[PlacedTrace]) -> None:
        """Take traces apart, which empties their times."""
        roots = []
        for sighting, file, line, offset in traces:
            trace, container = sighting.trace, sighting.container
            zone = 0 if trace.started_at.endswith("Z") else _zone(trace.started_at)
            code = self.trace_rows[trace.model_id, trace.model_hash or None, trace.entry, zone, file, container]
            roots.append(root := self.node_count)
            self.trace_numbers.fromlist([root, code, trace.duration_ns, line, offset])
            if trace.extra is not None:
                self.trace_extras[len(self.request_ids)] = trace.extra
            self.request_ids.append(sighting.request_id)
            self._times.append(trace.started_at)
            trace.started_at = ""
            self._add_nodes([trace.root], root, None, 0)
            if self._has_fallback:
                self.rerun_nodes += [root + node for node in reruns(trace.root)]
                self._has_fallback = False
        self._pack(roots)
        for sighting, _, _, _ in traces:
            ENCODER.encode_into(sighting.trace, self._encoded)
            self.hashes.append(sha256(self._encoded))

    def _pack(self, roots: list[int]) -> None:
        values, extras = ENCODER.encode_lines(self._values), ENCODER.encode_lines(self._extras)
        if _REDACTED[0] in values and _REDACTED in values:  # one byte is found many times sooner than several
            inputs = self._values[::3]
            for number, (start, end) in enumerate(pairwise([*roots, self.node_count]), len(self.hashes)):
                if any(MARKER in each.values() for each in inputs[start - roots[0] : end - roots[0]] if each):
                    self.redacted_traces.append(number)
        self._text_bytes += len(values) + len(extras)
        self.node_values.append(values)
        self.node_extras.append(extras)
        self.times.append(ENCODER.encode_lines(self._times))
        self.node_numbers.fromlist(self._numbers)
        self._times, self._numbers, self._values, self._extras = [], [], [], []

    def _add_nodes(self, nodes: list[WireNode], root: int, parent: int | None, depth: int) -> None:
        rows, times, numbers, values = self.node_rows, self._times, self._numbers, self._values
        for node in nodes:
            if (notes := node.annotations) is None:
                code = rows[parent, depth, node.decision_id, node.decision_name, node.node_kind, node.error or None]
                values += (node.inputs, node.output, None)
            else:
                code = rows[
                    parent,
                    depth,
                    node.decision_id,
                    node.decision_name,
                    node.node_kind,
                    node.error or None,
                    notes.hit_policy or None,
                    notes.rule_count,
                    notes.matched_rules,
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
                    self._add_call(notes)
            if node.extra is not None or (notes is not None and notes.extra is not None):
                self._add_extras(node)
            numbers += (node.duration_ns, code)
            times.append(node.started_at)
            node.started_at = ""
            self.node_count += 1
            if node.children:
                self._has_fallback |= node.node_kind == "agentDecision"
                self._add_nodes(node.children, root, self.node_count - 1 - root, depth + 1)

    def _add_call(self, notes: Annotations) -> None:
        prompt = None if notes.agent_prompt is None else notes.agent_prompt.encode()
        tokens = notes.agent_tokens or _NO_TOKENS
        counts = [NO_COUNT if each is None else each for each in (tokens.input, tokens.output, tokens.total)]
        self.call_numbers.fromlist([self.node_count, *counts, self.call_rows[tokens.model,]])
        self.call_texts += (prompt, notes.agent_session_ref)
        self.prompt_digests += sha256(prompt or b"").digest()
        self._text_bytes += len(prompt or b"")

    def _add_extras(self, node: WireNode) -> None:
        unknown_annotations = node.annotations.extra if node.annotations else None
        self.extra_nodes.append(self.node_count)
        self._extras += (node.extra, unknown_annotations)
        if unknown_annotations and has_unusable_values(unknown_annotations):
            self.flagged_nodes.append(self.node_count)


def _zone(started_at: str) -> int:
    try:
        return utc_offset(started_at)
    except ValueError:
        return 0  # the trace is refused when its times are read
