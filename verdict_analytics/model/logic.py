"""What counts as logic. Ids, labels, comments, declared types and the spacing of FEEL text do not."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace

from verdict_analytics.model import elements as el
from verdict_analytics.model.graph import Graph
from verdict_analytics.model.walk import tables

RANKED = ("P", "O")


@dataclass(frozen=True)
class Logic:
    """A model, with the means to say whether two pieces of logic are the same.

    `expression` and `test` turn FEEL text into something that is equal for texts that parse alike.
    """

    model: el.Model
    graph: Graph
    expression: Callable[[str], Hashable]
    test: Callable[[str], Hashable]

    def name_of(self, reference: str) -> str:
        """A reference, spelled in a way that survives a change of ids."""
        element = self.graph.resolve(reference)
        return element.binding if element else reference

    def owner_key(self, owner: el.Owner) -> Hashable:
        signature = (owner.parameters, owner.language) if isinstance(owner, el.Bkm) else None
        return signature, self.key(owner.logic)

    def declarations(self) -> frozenset[Hashable]:
        """The model's declared types and allowed values, which Verdict does not enforce."""
        found: set[Hashable] = {*self.model.item_definitions}
        found |= {(element.binding, element.type_ref) for element in self.graph.by_id.values() if element.type_ref}
        for owned in tables(self.model):
            place = owned.owner.binding, owned.path
            found |= {
                (place, self.expression(c.expression), c.type_ref, self.test(c.values)) for c in owned.table.inputs
            }
            found |= {(place, c.name, c.type_ref, self.test(c.values)) for c in owned.table.outputs}
        return frozenset(found)

    def key(self, node: el.Expression | None) -> Hashable:
        """Equal for two expressions that differ in nothing but ids, comments and layout."""
        match node:
            case el.LiteralExpression():
                return node.kind, self.expression(node.text)
            case el.DecisionTable():
                return self._table_key(node)
            case el.Invocation():
                return node.kind, self.name_of(node.called), self._entries_key(node.bindings)
            case el.Context():
                return node.kind, self._entries_key(node.entries)
            case el.ListExpression():
                return node.kind, tuple(map(self.key, node.elements))
            case el.Relation():
                return node.kind, node.columns, tuple(tuple(map(self.key, row)) for row in node.rows)
            case el.FunctionDefinition():
                return node.kind, node.parameters, node.language, self.key(node.body)
            case el.AgentDecision():
                bindings = tuple(sorted((b.name, self.expression(b.feel)) for b in node.bindings))
                policy = replace(node.policy, fallback_decision=self.fallback(node), session_hint="")
                validator = self.expression(node.validator)
                return node.kind, node.prompt_template, bindings, node.output_type, validator, policy
        return None

    def fallback(self, agent: el.AgentDecision) -> str:
        return self.name_of(agent.policy.fallback_decision) if agent.policy.on_failure == "fallback" else ""

    def _entries_key(self, entries: tuple[el.Entry, ...]) -> Hashable:
        return tuple((entry.name, self.key(entry.value)) for entry in entries)

    def _table_key(self, table: el.DecisionTable) -> Hashable:
        inputs = tuple(self.expression(column.expression) for column in table.inputs)
        outputs = tuple(
            (
                column.key if len(table.outputs) > 1 else "",
                self.expression(column.default),
                self.test(column.values) if table.hit_policy in RANKED else None,
            )
            for column in table.outputs
        )
        rules = tuple((tuple(map(self.test, r.when)), tuple(map(self.expression, r.then))) for r in table.rules)
        return table.kind, table.hit_policy, inputs, outputs, rules


def alias(decision: el.Decision) -> str:
    """The output column's name, for a single-output table whose decision declares no variable."""
    table = decision.logic
    if not decision.variable and isinstance(table, el.DecisionTable) and len(table.outputs) == 1:
        return table.outputs[0].name
    return ""


def result_key(decision: el.Decision) -> str:
    """The decision's key among an evaluation's outputs."""
    return alias(decision) or decision.binding
