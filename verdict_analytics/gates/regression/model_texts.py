"""Every FEEL text of a model by its place, and copies of a model with some of its parts replaced."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from verdict_analytics.engine.program import Program
from verdict_analytics.engine.sources import FeelText, sources
from verdict_analytics.model import elements as el
from verdict_analytics.model.walk import Slots, owners, walk


@dataclass(frozen=True, eq=False)
class PlacedText:
    owner: el.Owner
    path: Slots
    node: el.Expression  # the boxed expression that holds the text
    source: FeelText

    def __str__(self) -> str:
        return str(self.source.place(self.owner, self.path))


def deciding_texts(model: el.Model) -> Iterator[PlacedText]:
    """The texts that a result depends on once the agents have answered, which is all but the agents' bindings."""
    for owner in owners(model):
        for path, node in walk(owner.logic):
            for source in sources(node):
                if source.role != "binding" and source.text.strip():
                    yield PlacedText(owner, path, node, source)


def with_texts(program: Program, texts: Mapping[PlacedText, str]) -> Program:
    """The texts are all of one owner, and they use no name that the model does not already use."""

    def edited(node: el.Expression) -> el.Expression:
        own = [(placed.source, text) for placed, text in texts.items() if placed.node is node]
        for source, text in own:
            node = _with_text(node, source, text)
        return node

    return _rewritten(program, edited, next(iter(texts)).owner)


def without_questions(program: Program) -> Program:
    """The model with agents that are told nothing. It reads only what the logic itself reads."""

    def silent(node: el.Expression) -> el.Expression:
        return replace(node, prompt_template="", bindings=()) if isinstance(node, el.AgentDecision) else node

    return _rewritten(program, silent)


def _rewritten(
    program: Program, edit: Callable[[el.Expression], el.Expression], only: el.Owner | None = None
) -> Program:
    def owner_of(owner: Any) -> Any:
        return replace(owner, logic=_mapped(owner.logic, edit)) if only is None or owner is only else owner

    model = program.model
    model = replace(model, decisions=tuple(map(owner_of, model.decisions)), bkms=tuple(map(owner_of, model.bkms)))
    return Program(model, program.dialect, program.parsed)


def _mapped(node: el.Expression | None, edit: Callable[[el.Expression], el.Expression]) -> el.Expression | None:
    """`edit` is given each expression that has no other inside it."""

    def entries(each: tuple[el.Entry, ...]) -> tuple[el.Entry, ...]:
        return tuple(el.Entry(entry.name, _mapped(entry.value, edit)) for entry in each)

    match node:
        case None:
            return None
        case el.Context():
            return replace(node, entries=entries(node.entries))
        case el.Invocation():
            return replace(node, bindings=entries(node.bindings))
        case el.ListExpression():
            return replace(node, elements=tuple(_mapped(item, edit) for item in node.elements))
        case el.Relation():
            return replace(node, rows=tuple(tuple(_mapped(cell, edit) for cell in row) for row in node.rows))
        case el.FunctionDefinition():
            return replace(node, body=_mapped(node.body, edit))
    return edit(node)


def _with_text(node: el.Expression, source: FeelText, text: str) -> el.Expression:
    if isinstance(node, el.AgentDecision):
        return replace(node, validator=text)
    if isinstance(node, el.LiteralExpression):
        return replace(node, text=text)
    assert isinstance(node, el.DecisionTable)
    index = source.index
    if source.rule:
        rule = node.rules[row := source.rule.position - 1]
        cells: dict[str, Any] = {source.role: _put(getattr(rule, source.role), index, text)}
        return replace(node, rules=_put(node.rules, row, replace(rule, **cells)))
    if source.role == "input":
        return replace(node, inputs=_put(node.inputs, index, replace(node.inputs[index], expression=text)))
    column = node.outputs[index]
    column = replace(column, default=text) if source.role == "default_value" else replace(column, values=text)
    return replace(node, outputs=_put(node.outputs, index, column))


def _put(items: tuple[Any, ...], index: int, item: Any) -> tuple[Any, ...]:
    return (*items[:index], item, *items[index + 1 :])
