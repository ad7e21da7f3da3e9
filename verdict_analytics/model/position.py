"""Where something stands in a model, in the terms of the model's author."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from verdict_analytics.model import elements as el
from verdict_analytics.model.walk import Slots

# What a FEEL text is for. `text` is a literal expression, and `input` is the expression that a table's column tests.
Role: TypeAlias = Literal["text", "input", "output_values", "default_value", "when", "then", "binding", "validator"]

_ROLE_NAMES = {
    "input": "column {!r}",
    "when": "column {!r}",
    "then": "column {!r}",
    "output_values": "values of column {!r}",
    "default_value": "default of column {!r}",
    "binding": "binding {!r}",
    "validator": "validator",
}
_ELEMENT_NAMES: dict[type, str] = {el.Bkm: "BKM", el.Decision: "decision", el.InputData: "input", el.Service: "service"}


@dataclass(frozen=True, slots=True, eq=False)
class Position:
    """One FEEL text. Without a `role` it is a whole rule, table or element, and without an `owner` the whole model."""

    owner: el.Element | None = field(default=None, repr=False)
    path: Slots = ()  # the context entries and arguments that lead to the table or expression
    rule: el.Rule | None = None
    role: Role | None = None
    column: str = ""  # the key of a table's column, or the name of an agent's binding
    index: int = 0  # of the column, among the inputs or among the outputs

    @property
    def decision_id(self) -> str | None:
        return self.owner.id if self.owner else None

    def __str__(self) -> str:
        parts = []
        if self.owner:
            parts.append(f"{_ELEMENT_NAMES.get(type(self.owner), 'element')} {self.owner.title!r}")
        if self.path:
            parts.append(f"entry {'/'.join(self.path)!r}")
        if self.rule:
            parts.append(rule_name(self.rule))
        if self.role in _ROLE_NAMES:
            parts.append(_ROLE_NAMES[self.role].format(self.column))
        return ", ".join(parts)


def rule_name(rule: el.Rule) -> str:
    return f"rule {rule.position} ({rule.id})"
