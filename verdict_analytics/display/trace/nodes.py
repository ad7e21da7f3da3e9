"""A trace made ready to draw: its nodes in order, each with its model's table and its LLM call."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from verdict_analytics.display.formats import cut, leaves
from verdict_analytics.display.tables import Sheet, matched_sheet, table_of
from verdict_analytics.model import elements as el
from verdict_analytics.model.walk import owners
from verdict_analytics.records.node_status import Status, status_of
from verdict_analytics.records.redaction import MARKER
from verdict_analytics.records.table_owners import COLLECTING
from verdict_analytics.store.source import Source
from verdict_analytics.times import parse_instant

if TYPE_CHECKING:
    from verdict_analytics.display.privacy import Screen

Object = dict[str, Any]

KINDS = {
    "decisionTable": "table",
    "literalExpression": "expression",
    "agentDecision": "agent",
    "decisionService": "service",
    "functionDefinition": "function",
    "none": "no logic",
}
_DRAWN = {
    "hit_policy", "rule_count", "matched_rules", "input_values", "aggregation", "defaulted", "invoked_bkm", "cache_hit",
    "agent_prompt", "agent_session_ref", "agent_attempts", "agent_tokens", "fallback_used", "fallback_from", "error",
    "replay",
}  # fmt: skip


@dataclass
class KnownTrace:
    """A trace, and what else is known of it."""

    wire: Object
    trace_id: str | None = None
    model: el.Model | None = None
    calls: dict[int, Object] = field(default_factory=dict)  # rows of llm_calls, by node id
    request_id: str | None = None
    tz: str = "UTC"
    notes: list[str] = field(default_factory=list)
    screen: "Screen | None" = None  # where input values are left out
    source: Source | None = None  # of a stored trace, narrowed to it alone
    reasons: list[Object] | None = None  # its rows of `reasons`, once they have been read


@dataclass
class DrawnNode:
    id: int
    parent: int | None
    depth: int
    key: tuple[object, ...]  # the same for the same step of another trace
    recorded: Object
    data: Object  # what may be shown of it
    record: KnownTrace
    brief: bool = False
    open: bool = False

    @property
    def name(self) -> str:
        return cut(self.data.get("decision_name") or self.data["decision_id"], 100)

    @property
    def kind(self) -> str:
        kind: str = self.data["node_kind"]
        return "BKM" if self.notes.get("invoked_bkm") else cut(KINDS.get(kind, kind), 40)

    @property
    def notes(self) -> Object:
        return self.data.get("annotations") or {}

    @property
    def call(self) -> Object | None:
        return self.record.calls.get(self.id)

    @property
    def inputs(self) -> list[tuple[str, Any]]:
        return list(leaves(self.data["inputs"])) if self.data.get("inputs") else []

    @property
    def other_notes(self) -> list[tuple[str, Any]]:
        return [(key, item) for key, item in self.notes.items() if key not in _DRAWN]

    @property
    def outputs(self) -> list[tuple[str, Any]]:
        output = self.data.get("output")
        return list(leaves(output)) if isinstance(output, dict) and output else [("", output)]

    @property
    def ran(self) -> bool:
        """False for a sibling that a failure kept from starting."""
        return status_of(self.recorded, bool(self.record.wire["root"].get("error"))) != Status.NOT_STARTED

    @property
    def table(self) -> el.DecisionTable | None:
        return table_of(self.record.model, self.data) if self.record.model and self.notes.get("hit_policy") else None

    @property
    def sheet(self) -> Sheet | None:
        table = self.table
        return matched_sheet(table, self.data, brief=self.brief) if table else None

    @property
    def expression(self) -> str:
        found = (
            (o.logic for o in owners(self.record.model) if o.id == self.data["decision_id"])
            if self.record.model
            else ()
        )
        return next((logic.text for logic in found if isinstance(logic, el.LiteralExpression) and self.depth), "")

    @property
    def rules(self) -> str:
        """The matched rules in a few words."""
        matched, table = self.notes.get("matched_rules") or [], self.table
        names = [str(rule.position) for rule in table.rules if rule.id in matched] if table else list(map(str, matched))
        return cut(f"rule{'s' * (len(names) > 1)} {', '.join(names)}", 50) if names else ""

    @property
    def tags(self) -> list[tuple[str, str]]:
        notes, attempts = self.notes, self.notes.get("agent_attempts")
        missed = notes.get("matched_rules") == [] and not self.data.get("error")
        collects = notes.get("hit_policy") in COLLECTING
        possible = (
            (self.data.get("error"), "failed", "bad"),
            (not self.ran, "never started", ""),
            (missed and notes.get("defaulted"), "table default used", "" if collects else "warn"),
            (missed and not notes.get("defaulted") and not collects, "no rule matched", "warn"),
            (missed and not notes.get("defaulted") and collects, "no rule applied", ""),
            (notes.get("fallback_used"), "fallback used", "warn"),
            (notes.get("error") and not notes.get("fallback_used"), "agent failed", "warn"),
            (isinstance(attempts, int) and attempts > 1, f"{attempts} attempts", "warn"),
            (any(item == MARKER for _, item in self.inputs), "redacted", "warn"),
            (notes.get("cache_hit"), "cached", ""),
            (notes.get("replay") == "stale", "stale answer", "warn"),
            (notes.get("replay") in ("reused", "supplied"), str(notes.get("replay")), ""),
        )
        return [(text, tone) for applies, text, tone in possible if applies]

    @property
    def span(self) -> tuple[float, float]:
        """Its start and length, as shares of the whole trace."""
        whole = max(self.record.wire.get("duration_ns") or 0, self.record.wire["root"].get("duration_ns") or 0, 1)
        length = min(max(self.data.get("duration_ns") or 0, 0) / whole, 1)
        offset = (parse_instant(self.data["started_at"]) - parse_instant(self.record.wire["started_at"])) / whole
        return min(max(offset, 0), 1 - max(length, 0.02)), max(length, 0.001)


def nodes_of(record: KnownTrace) -> list[DrawnNode]:
    """In pre-order, so that a node's place is its `node_id`."""
    nodes: list[DrawnNode] = []
    pending: list[tuple[Object, DrawnNode | None]] = [(record.wire["root"], None)]
    seen: Counter[tuple[object, ...]] = Counter()
    while pending:
        data, above = pending.pop()
        step = (hash(above.key), data["decision_id"]) if above else ()
        seen[step] += 1
        parent, depth = (above.id, above.depth + 1) if above else (None, 0)
        nodes.append(node := DrawnNode(len(nodes), parent, depth, (*step, seen[step]), data, data, record))
        pending += [(child, node) for child in reversed(data.get("children") or ())]
    if record.screen:
        for node, data in zip(nodes, record.screen.nodes([node.recorded for node in nodes]), strict=True):
            node.data = data
    return nodes


def with_ancestors(nodes: list[DrawnNode], wanted: Iterable[DrawnNode]) -> set[int]:
    found: set[int] = set()
    for node in wanted:
        place: int | None = node.id
        while place is not None and place not in found:
            found.add(place)
            place = nodes[place].parent
    return found
