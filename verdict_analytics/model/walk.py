"""Visit the expressions nested in a decision's or a BKM's logic."""

from collections.abc import Iterator
from dataclasses import dataclass

from verdict_analytics.model import elements as el

Slots = tuple[str, ...]


@dataclass(frozen=True, slots=True)
class OwnedTable:
    owner: el.Owner  # a Decision or a Bkm
    table: el.DecisionTable
    path: Slots  # the entries and arguments that lead to it

    @property
    def nested(self) -> bool:
        """False when the table is the decision's whole logic, or the BKM's whole body."""
        return bool(self.path)


def children(expression: el.Expression | None) -> list[tuple[str, el.Expression | None]]:
    """The expressions directly inside this one, each with the name that a person would give its slot."""
    match expression:
        case el.Context(entries=entries):
            last = len(entries)
            return [(e.name or ("result" if n == last else f"entry {n}"), e.value) for n, e in enumerate(entries, 1)]
        case el.Invocation(bindings=bindings):
            return [(binding.name or f"argument {n}", binding.value) for n, binding in enumerate(bindings, 1)]
        case el.ListExpression(elements=elements):
            return [(f"item {n}", element) for n, element in enumerate(elements, 1)]
        case el.Relation(columns=columns, rows=rows):
            return [(f"row {n} {columns[c]}", cell) for n, row in enumerate(rows, 1) for c, cell in enumerate(row)]
        case el.FunctionDefinition(body=body):
            return [("body", body)]
    return []


def walk(expression: el.Expression | None, path: Slots = ()) -> Iterator[tuple[Slots, el.Expression]]:
    """This expression and everything inside it, parents first."""
    if expression is not None:
        yield path, expression
        for name, child in children(expression):
            yield from walk(child, (*path, name))


def owners(model: el.Model) -> tuple[el.Owner, ...]:
    return model.decisions + model.bkms


def tables(model: el.Model) -> list[OwnedTable]:
    """Every decision table in the model: the decisions' first, then the BKMs'."""
    return [
        OwnedTable(owner, expression, path)
        for owner in owners(model)
        for path, expression in walk(owner.logic)
        if isinstance(expression, el.DecisionTable)
    ]
