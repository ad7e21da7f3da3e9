"""What a model declares about a value: its type, its allowed values and its fields."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from verdict_analytics.feel import syntax
from verdict_analytics.feel.values import spell
from verdict_analytics.lint.scopes import Scope, Scopes
from verdict_analytics.model import elements as el

SINGLE_HIT = ("U", "A", "F", "P")
TEMPORAL_TYPES = ("date", "time", "date and time", "days and time duration", "years and months duration")

# FEEL's types, under the spellings that modelling tools write for them. `integer` is a number that is whole.
_TYPES = {
    **{name: name for name in ("number", "string", "boolean", "integer", *TEMPORAL_TYPES)},
    **dict.fromkeys(("double", "decimal", "float"), "number"),
    **dict.fromkeys(("int", "long"), "integer"),
    "datetime": "date and time",
    "daytimeduration": "days and time duration",
    "yearmonthduration": "years and months duration",
}

_Field: TypeAlias = el.ItemDefinition | el.OutputColumn | el.AnswerType


@dataclass(frozen=True, slots=True)
class Declared:
    type: str = ""  # one of the values of _TYPES, or "list", or "" where nothing is known
    values: str = ""  # the allowed values, as the text of a cell
    fields: Mapping[str, _Field] = field(default_factory=dict, compare=False)
    has_no_other_fields: bool = False  # true for a table's result; a request can hold more than its type declares
    from_request: bool = False  # the value comes straight from the caller, with nothing computed on the way


class Declarations:
    def __init__(self, scopes: Scopes) -> None:
        self._scopes = scopes
        self._items = {item.name: item for item in scopes.program.model.item_definitions}

    def of_path(self, path: Sequence[str], scope: Scope) -> Declared:
        element = self._scopes.element(scope, path[0])
        declared = self._of_element(element) if element else Declared()
        for key in path[1:]:
            declared = self.of_field(declared.fields[key]) if key in declared.fields else Declared()
        return replace(declared, from_request=isinstance(element, el.InputData))

    def of_tree(self, tree: syntax.Tree | None, scope: Scope) -> Declared:
        path = syntax.dotted(tree) if tree else None
        return self.of_path(path, scope) if path else Declared()

    def of_input_column(self, column: el.InputColumn, scope: Scope) -> Declared:
        """What the column declares, and failing that what is declared for the input or decision that it reads."""
        own = self._of_type(column.type_ref, column.values)
        read = self.of_tree(self._scopes.program.parsed.expression(column.expression), scope)
        return Declared(own.type or read.type, own.values or read.values, from_request=read.from_request)

    def of_field(self, declaration: _Field) -> Declared:
        if isinstance(declaration, el.OutputColumn):
            return self._of_type(declaration.type_ref, declaration.values)
        if isinstance(declaration, el.ItemDefinition):
            return self._of_item(declaration, ())
        if declaration.collection:
            return Declared("list")
        if declaration.components:
            return Declared(fields=dict(declaration.components))
        if declaration.enumeration:
            return Declared("string", ", ".join(map(spell, declaration.enumeration)))
        return self._of_type(declaration.type_ref)

    def _of_element(self, element: el.Element) -> Declared:
        own = self._of_type(element.type_ref)
        logic = element.logic if isinstance(element, el.Decision) else None
        if isinstance(logic, el.DecisionTable) and logic.hit_policy in SINGLE_HIT and len(logic.outputs) > 1:
            return Declared(fields={column.key: column for column in logic.outputs}, has_no_other_fields=True)
        if isinstance(logic, el.DecisionTable) and logic.hit_policy in SINGLE_HIT and logic.outputs:
            result = self.of_field(logic.outputs[0])
        elif isinstance(logic, el.AgentDecision):
            result = self.of_field(logic.output_type)
        else:
            return own
        return Declared(result.type or own.type, result.values or own.values, result.fields or own.fields)

    def _of_type(self, type_ref: str, values: str = "", inside: tuple[str, ...] = ()) -> Declared:
        name = type_ref.strip()
        if name in self._items and name not in inside:
            declared = self._of_item(self._items[name], (*inside, name))
        else:
            declared = Declared(_TYPES.get(name.rpartition(":")[2].lower(), ""))
        return replace(declared, values=values) if values else declared

    def _of_item(self, item: el.ItemDefinition, inside: tuple[str, ...]) -> Declared:
        if item.is_collection:
            return Declared("list")
        if item.components:
            return Declared(fields={component.name: component for component in item.components})
        return self._of_type(item.type_ref, item.allowed_values.strip(), inside)
