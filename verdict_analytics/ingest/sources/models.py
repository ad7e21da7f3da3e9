"""A model as rows of `models`, `decisions` and `rules`."""

import re
from collections.abc import Iterator

from verdict_analytics.ingest.sources.record import Row
from verdict_analytics.model import elements as el
from verdict_analytics.model.walk import OwnedTable, owners, tables, walk
from verdict_analytics.model.wording import annotation_text, conditions_text, outputs_text


def model_rows(model: el.Model, file: str) -> Iterator[Row]:
    version = {"model_id": model.id, "model_hash": model.hash}
    about = {"name": model.name or None, "version": model.version or None, "format": model.format}
    yield Row("models", version | about | {"file": file, "source": model.source})
    for owner in owners(model):
        yield Row("decisions", version | _decision(owner))
    feel = "\n".join(text for owner in owners(model) for text in _feel_texts(owner))
    for index, owned in enumerate(tables(model), 1):
        in_feel = isinstance(owned.owner, el.Bkm) and _is_named_in(feel, owned.owner)
        in_function = any(isinstance(each, el.FunctionDefinition) for _, each in walk(owned.owner.logic))
        shared = version | _table(owned) | {"table_index": index, "called_from_feel": in_feel or in_function}
        for rule in owned.table.rules:
            yield Row("rules", shared | _rule(owned.table, rule))


def _decision(owner: el.Owner) -> dict[str, object]:
    table = owner.logic if isinstance(owner.logic, el.DecisionTable) else None
    return {
        "decision_id": owner.id,
        "decision_name": owner.name or None,
        "variable": owner.binding,
        "element": "decision" if isinstance(owner, el.Decision) else "businessKnowledgeModel",
        "kind": owner.kind,
        "hit_policy": table.hit_policy if table else None,
        "rule_count": len(table.rules) if table else None,
        "has_default": table.has_default if table else None,
        "question": (owner.question or None) if isinstance(owner, el.Decision) else None,
        "description": owner.description or None,
        "requires": list(owner.references),
    }


def _table(owned: OwnedTable) -> dict[str, object]:
    return {
        "decision_id": owned.owner.id,
        "decision_name": owned.owner.name or None,
        "hit_policy": owned.table.hit_policy,
        "rule_count": len(owned.table.rules),
        "input_labels": [column.key for column in owned.table.inputs],
        "output_labels": [column.key for column in owned.table.outputs],
        "nested": owned.nested,
    }


def _rule(table: el.DecisionTable, rule: el.Rule) -> dict[str, object]:
    return {
        "rule_id": rule.id,
        "position": rule.position,
        "input_cells": list(rule.when),
        "output_cells": list(rule.then),
        "conditions": conditions_text(table, rule),
        "outputs": outputs_text(table, rule.then),
        "annotation": annotation_text(rule) or None,
    }


def _feel_texts(owner: el.Owner) -> Iterator[str]:
    for _, expression in walk(owner.logic):
        match expression:
            case el.LiteralExpression():
                yield expression.text
            case el.DecisionTable():
                yield from (column.expression for column in expression.inputs)
                yield from (column.default for column in expression.outputs)
                yield from (cell for rule in expression.rules for cell in (*rule.when, *rule.then))
            case el.AgentDecision():
                yield from (expression.validator, *(binding.feel for binding in expression.bindings))


def _is_named_in(feel: str, bkm: el.Bkm) -> bool:
    """Any mention counts, since a function can be passed on and called by another name. Too many mentions only mark
    an exact count as a lower bound; too few would call a live rule dead."""
    names = [r"\s+".join(map(re.escape, name.split())) for name in {bkm.name, bkm.binding} if name.strip()]
    code = re.sub(r'"(?:[^"\\\n]|\\.)*"', '""', feel)
    return any(re.search(rf"(?<![\w.]){name}(?!\w)", code) for name in names)
