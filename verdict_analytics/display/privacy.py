"""What a report may show when input values and prompts are left out.

Nothing is shown because it looks harmless. A value is shown only if the model itself gives that value at that place,
and a key only if the model names it. Whatever is not listed here is left out.
"""

import json
import re
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from verdict_analytics.engine import failures
from verdict_analytics.engine.program import Program
from verdict_analytics.engine.sources import sources
from verdict_analytics.feel import syntax
from verdict_analytics.model import elements as el
from verdict_analytics.model.logic import result_key
from verdict_analytics.model.walk import owners, walk
from verdict_analytics.records.decision_names import DecisionField
from verdict_analytics.records.result_shapes import NULL, OPEN, ResultShapes, Shape, rounded, union

Object = dict[str, Any]

LEFT_OUT = "[left out]"
_NODE_KEYS = ("decision_id", "decision_name", "node_kind", "started_at", "duration_ns")
_ANNOTATIONS = (
    "hit_policy", "rule_count", "matched_rules", "aggregation", "defaulted", "invoked_bkm", "cache_hit",
    "agent_attempts", "agent_tokens", "fallback_used", "fallback_from", "replay",
)  # fmt: skip
_MEANINGS = {
    failures.OVERLAP: "several rules of a UNIQUE table matched",
    failures.DISAGREEMENT: "rules of an ANY table disagreed",
    failures.BAD_EXPRESSION: "an expression could not be evaluated",
    failures.WRONG_TYPE: "the agent's answer had the wrong type",
    failures.AGENT_FAILED: "the agent failed",
    failures.AGENT_TIMEOUT: "the agent timed out",
    failures.REJECTED: "the validator rejected the agent's answer",
    failures.TOO_DEEP: "services called each other too deeply",
}


def error_code(error: object) -> str:
    """An error without its message, which can quote an input or an answer."""
    found = re.search(r"VERDICT_(?:EVAL|LOAD)_\d{3}", str(error))
    if not found:
        return "an error with no code"
    return f"{found[0]}: {_MEANINGS[found[0]]}" if found[0] in _MEANINGS else found[0]


class Screen:
    """Screens values that these versions of one model gave. None stands for a version that the archive lacks."""

    def __init__(self, programs: Iterable[Program | None], decision_ids: Iterable[str] = ()) -> None:
        """`decision_ids` are those that the traces record, which are some model's words even if it is not held."""
        self._decision_ids = set(decision_ids)
        given = list(dict.fromkeys(programs))
        self._programs = [program for program in given if program]
        self._of_unknown_versions = OPEN if None in given else NULL
        self._shapes: dict[str, Shape] = {}

    def result(self, field: DecisionField, data: Any) -> Any:
        """A decision's result, or a field of it, with `LEFT_OUT` for each part that is not the model's own."""
        return _screened(self._shape(field.decision_id).at(field.path), data)

    def shows(self, field: DecisionField, text: str | None) -> bool:
        """Whether all of a result, given as JSON, is the model's own."""
        try:
            data = json.loads(text or "null")
        except RecursionError:
            return False
        return bool(self.result(field, data) == data)

    def is_closed(self, field: DecisionField) -> bool:
        """Whether nothing that it can hold comes from outside the model."""
        shape = self._shape(field.decision_id).at(field.path)
        return shape != NULL and not shape.is_open

    def field_name(self, name: str) -> str:
        """A recorded field's dotted name, as far as the model names it. A map's keys can be account numbers."""
        if found := re.fullmatch(r"count\((.*)\)", name, re.DOTALL):
            return f"count({self.field_name(found[1])})"
        steps = name.split(".")
        known = next((n for n, step in enumerate(steps) if step.replace("[]", "") not in self._words), len(steps))
        return name if known == len(steps) else ".".join([*steps[:known], LEFT_OUT])

    def nodes(self, nodes: list[Object]) -> list[Object]:
        """A trace's nodes, in order, with only what may be shown."""
        root, *others = map(self._node, nodes)
        if isinstance(results := nodes[0].get("output"), dict):
            ids = {result_key(each): each.id for program in self._programs for each in program.decisions}
            root["output"] = {
                key: self.result(DecisionField(ids[key]), item) for key, item in results.items() if key in ids
            } or LEFT_OUT
        return [root, *others]

    def _node(self, node: Object) -> Object:
        kept = {key: node[key] for key in _NODE_KEYS if key in node}
        notes = node.get("annotations") or {}
        kept["annotations"] = {key: notes[key] for key in _ANNOTATIONS if key in notes}
        for holder, original in ((kept, node), (kept["annotations"], notes)):
            if original.get("error"):
                holder["error"] = error_code(original["error"])
        return kept | {"output": self.result(DecisionField(node["decision_id"]), node.get("output"))}

    @cached_property
    def _owners(self) -> list[tuple[el.Owner, ResultShapes]]:
        analysed = ((program, ResultShapes(program)) for program in self._programs)
        return [(owner, shapes) for program, shapes in analysed for owner in owners(program.model)]

    def _shape(self, decision_id: str) -> Shape:
        """Over all the versions, in which one decision may have several ids."""
        if decision_id not in self._shapes:
            names = {owner.binding for owner, _ in self._owners if owner.id == decision_id}
            own = (shapes.of(owner) for owner, shapes in self._owners if owner.binding in names)
            self._shapes[decision_id] = union(own) | self._of_unknown_versions
        return self._shapes[decision_id]

    @cached_property
    def _words(self) -> set[str]:
        """The names of the elements, and of every field that the models declare, read or return."""
        names = {key for owner, shapes in self._owners for path in shapes.of(owner).field_paths() for key in path}
        names |= self._decision_ids
        for program in self._programs:
            names.update(name for each in program.graph.by_id.values() for name in (each.id, each.name, each.binding))
            declared = list(program.model.item_definitions)
            for item in declared:  # grows as it is read
                names.add(item.name)
                declared += item.components
            for node in (node for owner in owners(program.model) for _, node in walk(owner.logic)):
                names.update(binding.name for binding in (node.bindings if isinstance(node, el.AgentDecision) else ()))
                trees = filter(None, map(program.parsed.tree, sources(node)))
                names.update(part.key for tree in trees for part in syntax.walk(tree) if isinstance(part, syntax.Path))
        return {word for name in names for word in name.split(".")}


def _screened(shape: Shape, data: Any) -> Any:
    """Where an input can stand in for the model's own number or boolean, showing either would tell the input."""
    if data is None or (isinstance(data, str) and data in shape.texts):
        return data
    if shape.is_open:
        return LEFT_OUT
    if isinstance(data, bool):
        return data if data in shape.booleans else LEFT_OUT
    if isinstance(data, int | float):
        return data if rounded(data) in shape.numbers else LEFT_OUT
    if isinstance(data, dict) and data.keys() <= shape.fields.keys():
        return {key: _screened(shape.fields[key], item) for key, item in data.items()}
    if isinstance(data, list) and shape.items:
        return [_screened(shape.items, item) for item in data]
    return LEFT_OUT
