"""The "Why" section of a stored trace: the reasons for its result, gathered by decision."""

import json
from dataclasses import dataclass, field
from typing import Any

from verdict_analytics.display.trace.nodes import DrawnNode, KnownTrace
from verdict_analytics.errors import VerdictAnalyticsError
from verdict_analytics.model.walk import owners

Row = dict[str, Any]

_MAX_DECISIONS = 25


@dataclass
class Explained:
    """One decision or BKM that the result rests on."""

    title: str
    node: DrawnNode | None  # it has the result, if the trace records exactly one
    reasons: list[Row] = field(default_factory=list)
    passed_over: list[Row] = field(default_factory=list)


@dataclass
class Why:
    decisions: list[Explained]
    notes: list[str]
    open: bool = True


def why(record: KnownTrace, nodes: list[DrawnNode], *, is_open: bool) -> Why | None:
    """None for a trace that failed, that is not stored, or whose model the archive lacks."""
    if record.source is None or record.model is None or nodes[0].recorded.get("error"):
        return None
    if record.reasons is None:
        from verdict_analytics.policy.explain.reasons import reasons_of_outputs

        try:
            record.reasons = reasons_of_outputs(record.source, record.wire["model_id"], record.model).to_dicts()
        except VerdictAnalyticsError as error:
            return Why([], [f"No reasons are shown. {error}"])
    titles = {each.id: each.title for each in (*owners(record.model), *record.model.services)}
    found: dict[str, Explained] = {}
    for row in record.reasons:
        key: str = row["decision_id"]
        if key not in found:
            found[key] = Explained(titles.get(key, key), _node_of(key, nodes))
        listed = found[key].passed_over if row["passed_over"] else found[key].reasons
        # Everything else in a row is the model's own text.
        listed.append(row | {"values": [] if record.screen else list(json.loads(row["values"] or "{}").items())})
    cut = f"Showing the nearest {_MAX_DECISIONS} of {len(found):,} decisions. `archive.reasons` lists them all."
    notes = [cut] if len(found) > _MAX_DECISIONS else []
    return Why(list(found.values())[:_MAX_DECISIONS], notes, is_open) if found else None


def _node_of(decision_id: str, nodes: list[DrawnNode]) -> DrawnNode | None:
    own = [node for node in nodes[1:] if node.data["decision_id"] == decision_id]
    return next((node for node in own if node.depth == 1), own[0] if len(own) == 1 else None)
