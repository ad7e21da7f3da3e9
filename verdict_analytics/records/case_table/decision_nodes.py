"""The nodes of a part that the case table is made from: the root's children that are decisions."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from verdict_analytics.records.case_table.layout import NodeFacts
from verdict_analytics.records.case_table.values import Integers, Mask, dictionary_codes, encoded, flags, one_array
from verdict_analytics.records.node_status import CANCELLED_SUFFIX, statuses

_TEXTS = ("decision_name", "inputs", "output", "error", "agent_error")
NODE_COLUMNS = (
    *_TEXTS,
    *("depth", "decision_id", "node_kind", "duration_ns", "matched_rules"),
    *("agent_attempts", "agent_prompt", "fallback_used"),
)


class DecisionNodes:
    """Each array has an item per such node, in the part's order. An index into them is called a place."""

    def __init__(self, nodes: pa.Table, trace_failed: Mask) -> None:
        depths, kinds = nodes["depth"].to_numpy(), nodes["node_kind"]
        owners = np.cumsum(depths == 0) - 1
        # A service's node holds the arguments and results of a call, not those of the request.
        chosen = (depths == 1) & ~flags(pc.equal(kinds, "decisionService"))
        self._nodes = at = np.flatnonzero(chosen)
        self._texts = {name: one_array(nodes[name]) for name in _TEXTS}
        self._trace_count, self._owners = len(trace_failed), owners[at]
        self.node_ids = at - np.flatnonzero(depths == 0)[self._owners]
        id_codes, ids = dictionary_codes(nodes["decision_id"])
        self._id_codes, self._ids = id_codes[at], ids.to_pylist()

        def has(name: str) -> Mask:
            return flags(nodes[name].is_valid())[at]

        self.status = statuses(
            has_error=has("error"),
            cancelled=flags(pc.ends_with(nodes["error"], CANCELLED_SUFFIX))[at],
            left_a_sign=has("output") | (nodes["duration_ns"].to_numpy()[at] > 0),
            trace_failed=trace_failed[self._owners],
        )
        are_agents = flags(pc.equal(kinds, "agentDecision"))
        failed = has("error") | has("agent_error")
        facts = {
            NodeFacts.IS_AGENT: are_agents[at],
            # An agent can fail before its bindings are made. It has then made no attempt, and has no prompt.
            NodeFacts.ASKED: has("agent_attempts") | np.where(failed, has("agent_prompt"), are_agents[at]),
            NodeFacts.HAS_INPUTS: has("inputs"),
            NodeFacts.FELL_BACK: flags(nodes["fallback_used"])[at],
        }
        self.facts: Integers = np.bitwise_or.reduce([rows * np.uint8(fact) for fact, rows in facts.items()])
        self.attempts: Integers = nodes["agent_attempts"].fill_null(0).to_numpy()[at]
        self.rules = _rules_of_subtrees(one_array(nodes["matched_rules"]), depths).filter(chosen[depths <= 1])
        asking = np.flatnonzero(are_agents | flags(nodes["agent_attempts"].is_valid()))
        self._asking_owners, self._asking_codes = owners[asking], id_codes[asking]

    def texts(self, name: str, places: Integers) -> pa.Array:
        """A text column of these nodes. The place -1 gives null."""
        return self._texts[name].take(pa.array(self._nodes[places], mask=places < 0))

    def by_decision(self, traces: Integers) -> Iterator[tuple[str, Integers, Integers]]:
        """Each decision of these traces: its id, its first node in each trace that has one, and that trace's index."""
        rows = self._indexes(traces)[self._owners]
        for code, places in _groups(self._id_codes, np.flatnonzero(rows >= 0)):
            firsts = places[np.diff(rows[places], prepend=-1) > 0]
            yield self._ids[code], firsts, rows[firsts]

    def agent_calls(self, traces: Integers) -> Iterator[tuple[str, Integers]]:
        """For each decision at any depth, how many of its nodes ask an agent in each of these traces."""
        rows = self._indexes(traces)[self._asking_owners]
        for code, places in _groups(self._asking_codes, np.flatnonzero(rows >= 0)):
            yield self._ids[code], np.bincount(rows[places], minlength=len(traces))

    def _indexes(self, traces: Integers) -> Integers:
        indexes = np.full(self._trace_count, -1)
        indexes[traces] = np.arange(len(traces))
        return indexes


def _groups(codes: Integers, places: Integers) -> Iterator[tuple[int, Integers]]:
    if len(places):
        small = codes[places].astype(np.min_scalar_type(codes.max()))  # NumPy sorts small integers by radix
        ordered = places[np.argsort(small, kind="stable")]
        for group in np.split(ordered, np.flatnonzero(np.diff(codes[ordered])) + 1):
            yield int(codes[group[0]]), group


def _rules_of_subtrees(matched: pa.ListArray, depths: Integers) -> pa.Array:
    """For each root and each child of one, the rules matched in it and beneath it; null where it has no table."""
    bounds = np.flatnonzero(np.append(depths <= 1, True))
    tables_before = np.append(0, np.cumsum(flags(matched.is_valid())))[bounds]
    rules_before = np.append(0, np.cumsum(pc.list_value_length(matched).fill_null(0).to_numpy()))[bounds]
    codes, ids = dictionary_codes(matched.flatten())
    lists = pa.ListArray.from_arrays(rules_before.astype(np.int32), encoded(ids.to_pylist()).take(codes))
    return pc.if_else(np.diff(tables_before) > 0, pc.binary_join(lists, ","), pa.scalar(None, pa.string()))
