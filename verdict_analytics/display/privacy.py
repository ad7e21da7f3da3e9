"""What a report may show when input values and prompts are left out.

Only what is listed here is kept. A result can quote an input, so text is shown only where a model spells it out, and a
number only where it is not also one of the trace's inputs.
"""

import re
from collections.abc import Iterable
from typing import Any

from verdict_analytics.display.formats import leaves
from verdict_analytics.engine import failures
from verdict_analytics.model import elements as el
from verdict_analytics.model.edit import cells
from verdict_analytics.model.walk import owners, walk
from verdict_analytics.records.redaction import MARKER

Object = dict[str, Any]

LEFT_OUT = "[left out]"
_NODE_KEYS = ("decision_id", "decision_name", "node_kind", "started_at", "duration_ns")
_ANNOTATIONS = (
    "hit_policy", "rule_count", "matched_rules", "aggregation", "defaulted", "invoked_bkm", "cache_hit",
    "agent_attempts", "agent_tokens", "fallback_used", "fallback_from", "replay",
)  # fmt: skip
_LITERAL = re.compile(r'"((?:[^"\\]|\\.)*)"|(-?\d+(?:\.\d+)?)')
_CONSTANT = re.compile(rf"{_LITERAL.pattern}|true|false|null|-|")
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
    def __init__(self, models: Iterable[el.Model], constants: Iterable[object] = ()) -> None:
        """`constants` are other values known to be a model's own."""
        self._written: set[object] = set(constants)
        self._open: set[str] = set()  # decisions whose result is not simply made of a table's constants
        self._closed: set[str] = set()
        for owner in (owner for model in models for owner in owners(model)):
            results = [cell.text.strip() for cell in cells(owner) if cell.role != "when"]
            constant = owner.kind == "decisionTable" and all(map(_CONSTANT.fullmatch, results))
            (self._closed if constant else self._open).add(owner.id)
            for text, digits in (found for cell in cells(owner) for found in _LITERAL.findall(cell.text)):
                self._written.add(float(digits) if digits else text.replace('\\"', '"'))
            answers = [node.output_type for _, node in walk(owner.logic) if isinstance(node, el.AgentDecision)]
            for answer in answers:  # grows as it is read
                self._written.update(answer.enumeration)
                answers += [inner for _, inner in answer.components]

    def result(self, decision_id: str, data: Any, inputs: set[object] | None = None) -> Any:
        return self._value(data, set() if decision_id in self._closed and decision_id not in self._open else inputs)

    def _value(self, data: Any, inputs: set[object] | None, depth: int = 0) -> Any:
        """With no `inputs` to compare with, a number is treated like text."""
        if isinstance(data, dict | list) and depth > 20:
            return LEFT_OUT
        if isinstance(data, dict):
            return {key: self._value(item, inputs, depth + 1) for key, item in data.items()}
        if isinstance(data, list):
            return [self._value(item, inputs, depth + 1) for item in data]
        if data is None or isinstance(data, bool) or data in self._written:
            return data
        return LEFT_OUT if isinstance(data, str) or inputs is None or data in inputs else data

    def nodes(self, nodes: list[Object]) -> list[Object]:
        """A trace's nodes, in order, with only what may be shown."""
        inputs = _input_numbers(nodes)
        root, *others = [self._node(node, inputs) for node in nodes]
        if isinstance(results := nodes[0].get("output"), dict):  # each is some decision's, and is shown as it is there
            shown = [node["output"] for node in others]
            root["output"] = {key: item if item in shown else root["output"][key] for key, item in results.items()}
        return [root, *others]

    def _node(self, node: Object, inputs: set[object] | None) -> Object:
        kept = {key: node[key] for key in _NODE_KEYS if key in node}
        notes = node.get("annotations") or {}
        kept["annotations"] = {key: notes[key] for key in _ANNOTATIONS if key in notes}
        for holder, original in ((kept, node), (kept["annotations"], notes)):
            if original.get("error"):
                holder["error"] = error_code(original["error"])
        return kept | {"output": self.result(node["decision_id"], node.get("output"), inputs)}


def _input_numbers(nodes: list[Object]) -> set[object] | None:
    """The numbers that came from outside; None where the trace does not tell, being redacted or in summary mode."""
    given: set[object] = set()
    results: dict[object, Any] = {}
    for node in nodes[1:]:
        for name, data in (node.get("inputs") or {}).items():
            if name not in results or results[name] != data:
                given.update(item for _, item in leaves(data, lists=True) if not isinstance(item, dict))
        results |= {node["decision_id"]: node.get("output"), node.get("decision_name"): node.get("output")}
    return given if given and MARKER not in given else None
