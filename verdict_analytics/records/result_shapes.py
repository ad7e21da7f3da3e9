"""What a decision's result can be, worked out from its model alone: its fields, and the values that the model gives.

Whatever cannot be traced back to the model's own constants is marked open: an input that is passed on, a number that
is computed from one, an agent's free text, or the result of a function that is not followed here.
"""

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from functools import reduce

from verdict_analytics.engine.program import Program
from verdict_analytics.feel import syntax
from verdict_analytics.model import elements as el

_MAX_NUMBERS = 20_000  # past this many possible results, a calculation counts as open
_MAX_DEPTH = 40  # of decisions that pass a value on to one another
_OPERATORS: dict[str, Callable[[float, float], float]] = {"+": operator.add, "-": operator.sub, "*": operator.mul}


@dataclass(frozen=True)
class Shape:
    """Any result may also be null."""

    texts: frozenset[str] = frozenset()
    numbers: frozenset[float] = frozenset()  # see `rounded`
    booleans: frozenset[bool] = frozenset()
    fields: Mapping[str, "Shape"] = field(default_factory=dict)  # where it is a context
    items: "Shape | None" = None  # where it is a list
    is_open: bool = False  # it can also be something else, which the model does not determine

    def __or__(self, other: "Shape") -> "Shape":
        fields = {**self.fields, **other.fields}
        fields |= {key: self.fields[key] | other.fields[key] for key in self.fields.keys() & other.fields.keys()}
        items = self.items | other.items if self.items and other.items else self.items or other.items
        values = self.texts | other.texts, self.numbers | other.numbers, self.booleans | other.booleans
        return Shape(*values, fields, items, self.is_open or other.is_open)

    def member(self, key: str) -> "Shape":
        """As FEEL's `value.key`, which on a list gives that field of each item."""
        found = self.fields.get(key, NULL) | Shape(is_open=self.is_open)
        return found | Shape(items=self.items.member(key)) if self.items else found

    def at(self, path: Iterable[str]) -> "Shape":
        return reduce(Shape.member, path, self)

    def field_paths(self) -> Iterator[tuple[str, ...]]:
        """The innermost fields, in the model's order."""
        for key, inner in self.fields.items():
            yield from ((key, *path) for path in (inner.field_paths() if inner.fields else [()]))


NULL, OPEN, EITHER_BOOLEAN = Shape(), Shape(is_open=True), Shape(booleans=frozenset([True, False]))

Scope = Callable[[str], Shape]


def rounded(number: float | Decimal) -> float:
    """To twelve digits, so that a sum of constants is the same number in floats as in a trace."""
    return float(f"{Decimal(number):.12g}")


def union(shapes: Iterable[Shape]) -> Shape:
    return reduce(operator.or_, shapes, NULL)


class ResultShapes:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._known: dict[str, Shape] = {}
        self._depth = 0
        self._decisions: dict[str, list[el.Decision]] = {}
        for decision in program.decisions:
            for name in program.bindings(decision):
                self._decisions.setdefault(name, []).append(decision)
        self._inputs = {data.binding for data in program.model.inputs}
        # In this order, each decision finds those that it requires done, however long the chain is.
        for decision in sorted(program.decisions, key=program.graph.depth):
            self.of(decision)

    def of(self, owner: el.Owner) -> Shape:
        """A BKM's parameters may be anything, so what it makes of them is open."""
        if owner.id not in self._known and self._depth < _MAX_DEPTH:
            self._known[owner.id] = OPEN  # in case it leads back to itself
            self._depth += 1
            scope: Scope = self._named if isinstance(owner, el.Decision) else lambda _: OPEN
            self._known[owner.id] = self._boxed(owner.logic, scope)
            self._depth -= 1
        return self._known.get(owner.id, OPEN)

    def of_id(self, decision_id: str) -> Shape:
        """`NULL` if this version has no such decision."""
        return self._known.get(decision_id, NULL)

    def _named(self, name: str) -> Shape:
        if name in self._inputs or name not in self._decisions:
            return OPEN
        return union(map(self.of, self._decisions[name]))

    def _boxed(self, node: el.Expression | None, scope: Scope) -> Shape:
        match node:
            case None:
                return NULL
            case el.LiteralExpression():
                return self._text(node.text, scope)
            case el.DecisionTable():
                return self._table(node, scope)
            case el.Context():
                entries = [(each.name, lambda inner, e=each: self._boxed(e.value, inner)) for each in node.entries]
                return _context(entries, scope)
            case el.ListExpression():
                return Shape(items=union(self._boxed(each, scope) for each in node.elements))
            case el.Relation():
                cells = ((node.columns[n], cell) for row in node.rows for n, cell in enumerate(row))
                return Shape(items=union(Shape(fields={key: self._boxed(cell, scope)}) for key, cell in cells))
            case el.Invocation() if bkm := self._program.graph.find(node.called, el.Bkm):
                return self.of(bkm)
            case el.AgentDecision():
                fallback = self._program.fallback(node)
                return _answer(node.output_type) | (self.of(fallback) if fallback else NULL)
        return OPEN

    def _table(self, table: el.DecisionTable, scope: Scope) -> Shape:
        rows = [[self._text(text, scope) for text in rule.then] for rule in table.rules]
        defaults = [self._text(column.default, scope) for column in table.outputs]
        columns = {c.key: union(row[n] for row in (*rows, defaults)) for n, c in enumerate(table.outputs)}
        one = Shape(fields=columns) if len(columns) > 1 else union(columns.values())
        if table.hit_policy in ("C", "R", "O"):
            return Shape(items=one) | (one if table.has_default else NULL)
        if table.hit_policy == "C#":
            return Shape(numbers=frozenset(map(float, range(len(rows) + 1))))
        if table.hit_policy == "C+":
            zero = Shape(numbers=frozenset([0.0]))
            return reduce(lambda total, row: _calculated("+", total, union(row) | zero), rows, zero) | one
        return one

    def _text(self, text: str, scope: Scope) -> Shape:
        tree = self._program.parsed.expression(text)
        return self._tree(tree, scope) if tree else NULL

    def _tree(self, tree: syntax.Tree, scope: Scope) -> Shape:
        match tree:
            case syntax.Literal(value):
                return _constant(value)
            case syntax.Name(name):
                return scope(name)
            case syntax.Path(base, key):
                return self._tree(base, scope).member(key)
            case syntax.If(_, then, otherwise):
                return self._tree(then, scope) | self._tree(otherwise, scope)
            case syntax.ListOf(items):
                return Shape(items=union(self._tree(item, scope) for item in items))
            case syntax.ContextOf(keys, values):
                pairs = zip(keys, values, strict=True)
                return _context([(key, lambda inner, v=value: self._tree(v, inner)) for key, value in pairs], scope)
            case syntax.Filter(base, _):
                whole = self._tree(base, scope)
                return whole | (whole.items or NULL)
            case syntax.Arithmetic(symbol, left, right):
                return _calculated(symbol, self._tree(left, scope), self._tree(right, scope))
            case syntax.Compare(_, left, right):  # `flag = true` only passes the flag on
                sides = self._tree(left, scope), self._tree(right, scope)
                return OPEN if any(s.booleans for s in sides) and any(s.is_open for s in sides) else EITHER_BOOLEAN
            case syntax.Between() | syntax.In() | syntax.Quantified() | syntax.InstanceOf():
                return EITHER_BOOLEAN
            case syntax.Logic(_, operands):  # and so does `flag and true`
                tested = {each for each in operands if not isinstance(each, syntax.Literal)}
                return EITHER_BOOLEAN if len(tested) > 1 else self._boolean_of(tested, scope)
            case syntax.Call(syntax.Name(name), arguments):
                return self._called(name, arguments, scope)
        return OPEN

    def _boolean_of(self, operands: Iterable[syntax.Tree], scope: Scope) -> Shape:
        return OPEN if any(self._tree(each, scope).is_open for each in operands) else EITHER_BOOLEAN

    def _called(self, name: str, arguments: tuple[syntax.Tree, ...], scope: Scope) -> Shape:
        if bkms := [bkm for bkm in self._program.model.bkms if bkm.name == name]:
            return union(map(self.of, bkms))
        if name == "not":
            return self._boolean_of(arguments, scope)
        if name in ("min", "max"):
            given = union(self._tree(each, scope) for each in arguments)
            return given | (given.items or NULL)
        return OPEN


def _constant(value: object) -> Shape:
    if isinstance(value, bool):
        return Shape(booleans=frozenset([value]))
    if isinstance(value, str):
        return Shape(texts=frozenset([value]))
    if isinstance(value, Decimal):
        return Shape(numbers=frozenset([rounded(value)]))
    return NULL if value is None else OPEN


def _context(entries: Iterable[tuple[str, Callable[..., Shape]]], outer: Scope) -> Shape:
    """Each entry sees those before it. A last entry with no name is the result."""
    fields: dict[str, Shape] = {}
    result = None
    for name, work_out in entries:
        shape = work_out(lambda wanted: fields[wanted] if wanted in fields else outer(wanted))
        result = None if name else shape
        if name:
            fields[name] = shape
    return result or Shape(fields=fields)


def _calculated(symbol: str, left: Shape, right: Shape) -> Shape:
    is_known = symbol in _OPERATORS and not any(side.is_open or side.texts for side in (left, right))
    if not is_known or len(left.numbers) * len(right.numbers) > _MAX_NUMBERS:
        return OPEN
    return Shape(numbers=frozenset(rounded(_OPERATORS[symbol](a, b)) for a in left.numbers for b in right.numbers))


def _answer(answer: el.AnswerType) -> Shape:
    """An agent can repeat whatever it was told, so only a choice among the model's own words is not open."""
    if answer.components:
        one = Shape(fields={name: _answer(inner) for name, inner in answer.components})
    else:
        one = Shape(texts=frozenset(answer.enumeration)) if answer.enumeration else OPEN
    return Shape(items=one) if answer.collection else one
