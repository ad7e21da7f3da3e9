"""Finding the nodes that only repeat a decision: an agent's fallback which its trace evaluates anyway."""

from verdict_analytics.ingest.traces.wire import WireNode


def reruns(root: WireNode) -> list[int]:
    """The `node_id` of each fallback, and of all beneath it, that runs a decision which its trace evaluates anyway."""
    nodes: list[tuple[WireNode, int, bool]] = []  # in pre-order, each with its parent and whether it is a fallback
    pending = [(root, 0, False)]
    while pending:
        nodes.append(pending.pop())
        node = nodes[-1][0]
        pending += [(child, len(nodes) - 1, _is_fallback(child, node)) for child in reversed(node.children or ())]
    evaluated = {node.decision_id for node, _, is_fallback in nodes[1:] if not is_fallback}
    marked: set[int] = set()
    for index, (node, parent, is_fallback) in enumerate(nodes):
        if parent in marked or (is_fallback and node.decision_id in evaluated):
            marked.add(index)
        if is_fallback:
            evaluated.add(node.decision_id)
    return sorted(marked)


def _is_fallback(node: WireNode, parent: WireNode) -> bool:
    """A bridge may add children of its own, but the fallback comes last."""
    if parent.node_kind != "agentDecision" or not parent.children or node is not parent.children[-1]:
        return False
    return bool(parent.error or (parent.annotations and parent.annotations.fallback_used))
