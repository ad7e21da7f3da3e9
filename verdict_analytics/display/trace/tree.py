"""A trace as a collapsible tree, and two traces side by side."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from markupsafe import Markup

from verdict_analytics.analysis.snapshot import Snapshot
from verdict_analytics.display.formats import leaves
from verdict_analytics.display.html import collected, render
from verdict_analytics.display.trace.nodes import DrawnNode, KnownTrace, nodes_of, with_ancestors
from verdict_analytics.display.trace.why import why
from verdict_analytics.errors import VerdictAnalyticsError
from verdict_analytics.model.changes import rule_text
from verdict_analytics.store.lookup import narrowed
from verdict_analytics.store.source import Source
from verdict_analytics.times import format_instant, parse_instant

MAX_NODES, MAX_DEPTH = 300, 20
_OPEN_STEPS = 6  # of a comparison
_WHOLE_TABLES = 30  # in one tree; later ones show their matched rows only


def read_record(source: Source, trace_id: str) -> KnownTrace:
    """A stored trace with its model, its request id and its priced calls, whatever the view's filters."""
    one = narrowed(Source(source.root, tz=source.tz, prices=source.prices), trace_ids=trace_id)
    with collected() as notes, Snapshot.open(one) as snapshot:
        trees = snapshot.trees()
        if not trees:
            raise VerdictAnalyticsError(f"Trace {trace_id} is no longer in the archive.")
        whole_id, wire = trees.popitem()
        record = KnownTrace(
            wire, whole_id, snapshot.model(wire.get("model_hash")), tz=source.tz, notes=notes, source=one
        )
        record.request_id = snapshot.first_request_id()
        if any(node.kind == "agent" for node in nodes_of(record)):
            try:
                record.calls = {row["node_id"]: row for row in snapshot.llm_calls().iter_rows(named=True)}
            except VerdictAnalyticsError as error:  # such as a bad price file, which need not hide the tree
                notes.append(f"No cost is shown. {error}")
    return record


def tree(record: KnownTrace, *, focus: str | None = None, narrow: bool = False) -> Markup:
    """`focus` is the id or the kind of a decision to open. By default, those that failed are open, else the last."""
    nodes = nodes_of(record)
    failed = [node for node in nodes[1:] if node.data.get("error")]
    last = [node for node in nodes if node.depth == 1][-1:]
    named = [node for node in nodes[1:] if node.data["decision_id"] == focus]
    named.sort(key=lambda node: nodes[node.parent or 0].kind == "agent")  # its own run, before a fallback's
    opened = (named or [node for node in nodes if node.kind == focus])[:1] or failed[:3] or last
    for place in with_ancestors(nodes, [nodes[0], *opened]):
        nodes[place].open = True
    shown = _within_limits(nodes, opened + failed)
    for node in [node for node in shown if node.notes.get("hit_policy") and not node.open][_WHOLE_TABLES:]:
        node.brief = True
    children: dict[int | None, list[DrawnNode]] = {}
    for node in shown:
        children.setdefault(node.parent, []).append(node)
    hidden = Counter(node.parent for node in nodes) - Counter(node.parent for node in shown)
    notes = _notes(record, nodes) + _cut_note(len(shown), len(nodes), "nodes")
    reasons = why(record, nodes, is_open=focus is None)  # it must not push a decision that was asked for out of sight
    return render("tree", "tree", _heading(record, nodes), nodes[0], reasons, children, hidden, notes, narrow)


def _within_limits(nodes: list[DrawnNode], first: list[DrawnNode]) -> list[DrawnNode]:
    """These nodes, then the shallowest."""
    kept = with_ancestors(nodes, [node for node in first if node.depth <= MAX_DEPTH][: MAX_NODES // MAX_DEPTH])
    for node in sorted(nodes, key=lambda node: node.depth):
        if len(kept) < MAX_NODES and node.depth <= MAX_DEPTH:
            kept.add(node.id)
    return [nodes[place] for place in sorted(kept)]


def _cut_note(shown: int, total: int, what: str) -> list[str]:
    text = f"Showing {shown:,} of {total:,} {what}. The trace's `to_dict()` and the `nodes` table have them all."
    return [text] if shown < total else []


def _in_summary_mode(nodes: list[DrawnNode]) -> bool:
    tables = [notes for node in nodes if (notes := node.recorded.get("annotations") or {}).get("hit_policy")]
    return bool(tables) and not any(
        node.recorded.get("inputs") or "input_values" in (node.recorded.get("annotations") or {}) for node in nodes
    )


def _notes(record: KnownTrace, nodes: list[DrawnNode]) -> list[str]:
    notes = list(record.notes)
    if _in_summary_mode(nodes):
        notes.append("Recorded in summary mode: it has outputs and matched rules, but no input values or prompts.")
    if record.model is None and any(node.notes.get("hit_policy") for node in nodes):
        known = record.wire.get("model_hash")
        cause = "This version of the model is not in the archive" if known else "This trace names no model version"
        notes.append(f"{cause}, so tables show only the ids of matched rules.{' Ingest its file.' if known else ''}")
    return notes


def _heading(record: KnownTrace, nodes: list[DrawnNode]) -> dict[str, Any]:
    started = format_instant(parse_instant(record.wire["started_at"]), record.tz)
    return {"record": record, "root": nodes[0], "started": f"{started[:19].replace('T', ' ')} {record.tz}"}


@dataclass
class Pair:
    """The same step in two traces. Either may lack it."""

    left: DrawnNode | None
    right: DrawnNode | None
    open: bool = False

    @property
    def either(self) -> DrawnNode:
        node = self.right or self.left
        assert node is not None
        return node

    @property
    def result_differs(self) -> bool:
        return _result(self.left) != _result(self.right)

    @property
    def fails_on_one_side(self) -> bool:
        return sum(bool(side and side.recorded.get("error")) for side in (self.left, self.right)) == 1

    @property
    def unequal_outputs(self) -> set[str]:
        """The fields of the output that differ; "" for an output that has no fields."""
        left, right = (dict(leaves(side.recorded.get("output"))) if side else {} for side in (self.left, self.right))
        return {name for name in left | right if _typed(left.get(name, ...)) != _typed(right.get(name, ...))}

    @property
    def rules_differ(self) -> bool:
        """By the rules' text where both models are known, since ids shift between versions."""
        if not (self.left and self.right):
            return False
        ids = [side.notes.get("matched_rules") or [] for side in (self.left, self.right)]
        tables = [table for side in (self.left, self.right) if (table := side.table)]
        if len(tables) < 2:
            return ids[0] != ids[1]
        texts = [{rule_text(t, rule) for rule in t.rules if rule.id in own} for t, own in zip(tables, ids, strict=True)]
        return texts[0] != texts[1]

    @property
    def differing(self) -> set[str]:
        """The inputs and table columns that both traces record, with different values."""
        left, right = (_given(side) for side in (self.left, self.right))
        return {name for name in left.keys() & right.keys() if _typed(left[name]) != _typed(right[name])}


def _typed(data: Any) -> tuple[Any, list[str]]:
    """Comparable, with true apart from 1."""
    return data, sorted(path for path, item in leaves(data, lists=True) if isinstance(item, bool))


def _result(node: DrawnNode | None) -> object:
    return node and (bool(node.recorded.get("error")), _typed(node.recorded.get("output")))


def _given(node: DrawnNode | None) -> dict[str, Any]:
    columns = node.notes.get("input_values") if node else None
    return (dict(node.inputs) if node else {}) | (columns if isinstance(columns, dict) else {})


def comparison(left: KnownTrace, right: KnownTrace, titles: tuple[str, str] = ("", "")) -> Markup:
    sides = nodes_of(left), nodes_of(right)
    pairs = _aligned(*sides)
    changed = [pair for pair in pairs[1:] if pair.result_differs]
    # A changed number often comes first, but it is a table's other rule, or its failure, that explains the result.
    explaining = [pair for pair in pairs[1:] if pair.rules_differ or pair.fails_on_one_side]
    for pair in (*changed[:1], *explaining[:_OPEN_STEPS]):
        pair.open = True
    kept = {id(pair) for pair in [*pairs[:1], *changed, *pairs][:MAX_NODES]} if len(pairs) > MAX_NODES else None
    shown = [pair for pair in pairs if kept is None or id(pair) in kept]
    for pair in [pair for pair in shown if not pair.open][_WHOLE_TABLES:]:
        for node in filter(None, (pair.left, pair.right)):
            node.brief = True
    notes = [*_notes(left, sides[0]), *_notes(right, sides[1]), *_cut_note(len(shown), len(pairs), "steps")]
    headings = [_heading(left, sides[0]), _heading(right, sides[1])]
    return render("tree", "comparison", titles, headings, shown, len(changed), list(dict.fromkeys(notes)))


def _aligned(left: list[DrawnNode], right: list[DrawnNode]) -> list[Pair]:
    """In the right trace's order. A step that only the left has follows the step that it follows there."""
    theirs = {node.key for node in right}
    only_left: dict[object, list[DrawnNode]] = {}
    before: object = None
    for node in left:
        if node.key in theirs:
            before = node.key
        else:
            only_left.setdefault(before, []).append(node)
    by_key, pairs = {node.key: node for node in left}, []
    for node in right:
        pairs += [Pair(by_key.get(node.key), node), *(Pair(lone, None) for lone in only_left.get(node.key, ()))]
    return pairs
