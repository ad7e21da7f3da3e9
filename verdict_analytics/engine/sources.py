"""Every FEEL text of a model, parsed once."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TypeVar

from verdict_analytics.feel import syntax
from verdict_analytics.feel.dialects import DMN, VERDICT, Dialect
from verdict_analytics.feel.errors import FeelSyntaxError
from verdict_analytics.feel.parser import Names, parse, parse_cell, parse_type
from verdict_analytics.model import elements as el
from verdict_analytics.model.logic import alias
from verdict_analytics.model.position import Position, Role
from verdict_analytics.model.walk import Slots, owners, walk

N = TypeVar("N", bound=syntax.Tree)

_ANYTHING = syntax.Cell()
_STAND_IN = "\0"


@dataclass(frozen=True, slots=True)
class FeelText:
    """A FEEL text, and where it stands in its own boxed expression."""

    text: str
    role: Role
    column: str = ""  # the key of a table's column, or the name of an agent's binding
    index: int = 0  # of the column, among the inputs or among the outputs
    rule: el.Rule | None = None

    @property
    def is_test(self) -> bool:
        return self.role in ("when", "output_values")

    def place(self, owner: el.Owner, path: Slots) -> Position:
        return Position(owner, path, self.rule, self.role, self.column, self.index)


_EFFECTS_OF_A_SYNTAX_ERROR = {
    "text": "an evaluation that reaches it fails",
    "binding": "the agent fails",
    "validator": "every answer passes",
    "input": "the input is null",
    "default_value": "it is no default",
    "output_values": "it ranks nothing",
    "when": "the cell MATCHES EVERYTHING",
    "then": "the output is null",
}


@dataclass(frozen=True, slots=True)
class Unparsable:
    owner: el.Owner
    path: Slots
    source: FeelText
    error: FeelSyntaxError

    @property
    def explanation(self) -> str:
        return f"{str(self.error).rstrip('.')}. As in Verdict, {_EFFECTS_OF_A_SYNTAX_ERROR[self.source.role]}"

    def __str__(self) -> str:
        return f"{self.source.place(self.owner, self.path)}: {self.explanation}"


def sources(node: el.Expression) -> Iterator[FeelText]:
    """The texts directly in a boxed expression, not those of the boxed expressions inside it."""
    if isinstance(node, el.LiteralExpression):
        yield FeelText(node.text, "text")
    elif isinstance(node, el.AgentDecision):
        yield from (FeelText(binding.feel, "binding", binding.name) for binding in node.bindings)
        yield FeelText(node.validator, "validator")
    elif isinstance(node, el.DecisionTable):
        yield from (FeelText(column.expression, "input", column.key, n) for n, column in enumerate(node.inputs))
        for n, output in enumerate(node.outputs):
            yield FeelText(output.default, "default_value", output.key, n)
            if node.hit_policy in ("P", "O"):
                yield FeelText(output.values, "output_values", output.key, n)
        for rule in node.rules:
            yield from (FeelText(rule.when[n], "when", column.key, n, rule) for n, column in enumerate(node.inputs))
            yield from (FeelText(rule.then[n], "then", output.key, n, rule) for n, output in enumerate(node.outputs))


@dataclass
class _Trees:
    """The texts that were parsed with one set of names."""

    names: Names
    expressions: dict[str, syntax.Tree | FeelSyntaxError] = field(default_factory=dict)
    cells: dict[str, syntax.Cell | FeelSyntaxError] = field(default_factory=dict)


@lru_cache(maxsize=8)
def _shared_trees(variables: frozenset[str], fields: frozenset[str], _dialect: Dialect, _simple: bool) -> _Trees:
    """The arguments are all that a text's tree depends on. So an edited model parses only the texts that are new."""
    return _Trees(Names(variables, fields))


class Parsed:
    """Syntax trees by text. All of a model's texts share one set of names, so equal texts have equal trees."""

    def __init__(self, model: el.Model, dialect: Dialect = VERDICT) -> None:
        self.dialect = dialect
        self._simple = model.simple_feel
        trees = _shared_trees(*_names(model), dialect, self._simple)
        self._names, self._expressions, self._cells = trees.names, trees.expressions, trees.cells
        self.types = {item.name: self._type(item) for item in model.item_definitions}
        self.unparsable = [
            Unparsable(owner, path, source, error)
            for owner in owners(model)
            for path, node in walk(owner.logic)
            for source in sources(node)
            if source.text and isinstance(error := self._parsed(source), FeelSyntaxError)
        ]

    def expression(self, text: str) -> syntax.Tree | None:
        """None where the text is blank or does not parse."""
        tree = (self._expressions.get(text) or self._parse(text, parse, self._expressions)) if text else None
        return None if isinstance(tree, FeelSyntaxError) else tree

    def stand_in(self, tree: syntax.Tree) -> str:
        """A text that no model has and that `expression` reads as this tree, to evaluate part of a text by itself."""
        text = f"{_STAND_IN}{tree!r}"
        self._expressions[text] = tree
        return text

    def is_stand_in(self, text: str) -> bool:
        return text.startswith(_STAND_IN)

    def cell(self, text: str) -> syntax.Cell:
        """Where the text does not parse, the cell that matches anything."""
        tree = self._cells.get(text) or self._parse(text, parse_cell, self._cells)
        return _ANYTHING if isinstance(tree, FeelSyntaxError) else tree

    def tree(self, source: FeelText) -> syntax.Tree | None:
        return self.cell(source.text) if source.is_test else self.expression(source.text)

    def error(self, text: str) -> FeelSyntaxError | None:
        """Why an expression does not parse."""
        tree = self._parse(text, parse, self._expressions) if text else None
        return tree if isinstance(tree, FeelSyntaxError) else None

    def expression_meaning(self, text: str) -> Hashable:
        return self.expression(text) or text

    def test_meaning(self, text: str) -> Hashable:
        tree = self._parse(text, parse_cell, self._cells)
        return text if isinstance(tree, FeelSyntaxError) else tree

    def _parsed(self, source: FeelText) -> object:
        return self._parse(source.text, parse_cell, self._cells) if source.is_test else self.error(source.text)

    def _parse(
        self, text: str, parser: Callable[[str, Names, Dialect], N], cache: dict[str, N | FeelSyntaxError]
    ) -> N | FeelSyntaxError:
        if (tree := cache.get(text)) is None:
            try:
                tree = parser(text, self._names, self.dialect)
                if self._simple and (construct := syntax.sfeel_violation(tree)):
                    tree = FeelSyntaxError(f"the model declares S-FEEL, which has no {construct}", text, 1)
            except FeelSyntaxError as error:
                tree = error.with_traceback(None)
            cache[text] = tree
        return tree

    def _type(self, item: el.ItemDefinition) -> syntax.Type:
        """An item definition, for `instance of`."""
        if item.components:
            keys = tuple(component.name for component in item.components)
            inner = syntax.Type("context", tuple(map(self._type, item.components)), keys)
        else:
            try:
                inner = parse_type(item.type_ref.removeprefix("feel:"), self._names, DMN)
            except FeelSyntaxError:
                inner = syntax.Type("Any")
        return syntax.Type("list", (inner,)) if item.is_collection else inner


def _names(model: el.Model) -> tuple[frozenset[str], frozenset[str]]:
    """The variables and fields that the model declares, since a name may hold operators or keywords."""
    elements = (*model.inputs, *model.decisions, *model.bkms, *model.services)
    variables = {name for element in elements for name in (element.name, element.binding)}
    variables.update(map(alias, model.decisions), *(bkm.parameters for bkm in model.bkms))
    fields = {name for item in model.item_definitions for name in _item_names(item)}
    variables.update(item.name for item in model.item_definitions)
    for _, node in (found for owner in owners(model) for found in walk(owner.logic)):
        match node:
            case el.Context(entries=entries) | el.Invocation(bindings=entries):
                variables.update(entry.name for entry in entries)
            case el.FunctionDefinition(parameters=parameters):
                variables.update(parameters)
            case el.Relation(columns=columns):
                fields.update(columns)
            case el.DecisionTable(outputs=outputs) if len(outputs) > 1:
                fields.update(column.key for column in outputs)
            case el.AgentDecision(output_type=answer):
                fields.update(_answer_names(answer))
    return frozenset(variables), frozenset(fields)


def _item_names(item: el.ItemDefinition) -> Iterator[str]:
    for component in item.components:
        yield component.name
        yield from _item_names(component)


def _answer_names(answer: el.AnswerType) -> Iterator[str]:
    for name, inner in answer.components:
        yield name
        yield from _answer_names(inner)
