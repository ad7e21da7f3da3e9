"""The syntax tree. Nodes are immutable and hashable, and equal when they differ only in spacing, comments or
redundant parentheses."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal

from verdict_analytics.feel.temporal import Temporal

INPUT = "?"  # the name of the value that a cell tests
ORDERINGS = ("<", "<=", ">", ">=")


@dataclass(frozen=True, slots=True)
class Type:
    """`number`, a named type, or `list<T>`, `range<T>` (one argument), `context<k: T>` (keys and arguments) or
    `function<T> -> R` (the result last)."""

    name: str
    arguments: tuple[Type, ...] | None = None  # None where there are no angle brackets
    keys: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Tree:
    pass


@dataclass(frozen=True, slots=True)
class Literal(Tree):
    """Negative numbers and `@"..."` temporals are literals too."""

    value: bool | str | Decimal | Temporal | None
    _type: type = field(init=False, repr=False)  # keeps `true` and `1` apart

    def __post_init__(self) -> None:
        object.__setattr__(self, "_type", type(self.value))


@dataclass(frozen=True, slots=True)
class Name(Tree):
    name: str


@dataclass(frozen=True, slots=True)
class Path(Tree):
    base: Tree
    key: str


@dataclass(frozen=True, slots=True)
class Filter(Tree):
    """`base[selector]`: an index, a context key or a condition, by what the selector yields."""

    base: Tree
    selector: Tree


@dataclass(frozen=True, slots=True)
class Negate(Tree):
    operand: Tree


@dataclass(frozen=True, slots=True)
class Arithmetic(Tree):
    operator: str  # + - * / ** %
    left: Tree
    right: Tree


@dataclass(frozen=True, slots=True)
class Compare(Tree):
    operator: str  # = != < <= > >=
    left: Tree
    right: Tree


@dataclass(frozen=True, slots=True)
class Logic(Tree):
    operator: str  # and, or
    operands: tuple[Tree, ...]


@dataclass(frozen=True, slots=True)
class Between(Tree):
    value: Tree
    low: Tree
    high: Tree


@dataclass(frozen=True, slots=True)
class In(Tree):
    """`value in test` or `value in (test, ...)`. With `binds_input`, the tests name the value `?`."""

    value: Tree
    tests: tuple[Tree, ...]
    binds_input: bool = False


@dataclass(frozen=True, slots=True)
class Interval(Tree):
    start: Tree
    end: Tree
    start_included: bool
    end_included: bool


@dataclass(frozen=True, slots=True)
class Comparator(Tree):
    """`< 5` as a range value, as in `x in < 5`. In a cell it is parsed as `? < 5` instead."""

    operator: str
    operand: Tree


@dataclass(frozen=True, slots=True)
class InstanceOf(Tree):
    value: Tree
    type: Type


@dataclass(frozen=True, slots=True)
class If(Tree):
    condition: Tree
    then: Tree
    otherwise: Tree


@dataclass(frozen=True, slots=True)
class Iteration(Tree):
    """`name in domain`, or `name in domain..end`."""

    name: str
    domain: Tree
    end: Tree | None = None


@dataclass(frozen=True, slots=True)
class For(Tree):
    iterations: tuple[Iteration, ...]
    body: Tree
    reads_partial: bool = False


@dataclass(frozen=True, slots=True)
class Quantified(Tree):
    quantifier: str  # some, every
    iterations: tuple[Iteration, ...]
    body: Tree


@dataclass(frozen=True, slots=True)
class ListOf(Tree):
    items: tuple[Tree, ...]


@dataclass(frozen=True, slots=True)
class ContextOf(Tree):
    keys: tuple[str, ...]
    values: tuple[Tree, ...]


@dataclass(frozen=True, slots=True)
class Lambda(Tree):
    """A function literal. `types` is empty if no parameter declares one, and otherwise has one for each."""

    parameters: tuple[str, ...]
    body: Tree
    external: bool = False
    types: tuple[Type, ...] = ()


@dataclass(frozen=True, slots=True)
class Call(Tree):
    """`names` is empty for a positional call, and otherwise names each argument. `not(x)` is a call."""

    function: Tree
    arguments: tuple[Tree, ...]
    names: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Cell(Tree):
    """A table's input entry. With no alternatives it is `-`, which matches anything, or `not()`, nothing."""

    alternatives: tuple[Tree, ...] = ()
    negated: bool = False


def children(node: Tree) -> Iterator[Tree]:
    """The nodes directly below, in source order."""
    names: tuple[str, ...] = node.__match_args__
    for name in names:
        value = getattr(node, name)
        if isinstance(value, Tree):
            yield value
        elif isinstance(value, tuple):
            yield from (item for item in value if isinstance(item, Tree))


def walk(node: Tree) -> Iterator[Tree]:
    """The node and all below it, parents first."""
    pending = [node]
    while pending:
        yield (node := pending.pop())
        pending.extend(reversed(list(children(node))))


def dotted(node: Tree) -> tuple[str, ...] | None:
    """`("a", "b", "c")` for `a.b.c`, and None for anything that is not a name or a path from one."""
    keys: list[str] = []
    while isinstance(node, Path):
        keys.append(node.key)
        node = node.base
    return (node.name, *reversed(keys)) if isinstance(node, Name) else None


def free_paths(node: Tree) -> frozenset[tuple[str, ...]]:
    """What the expression may read from its scope; each path stands for everything beneath it.

    Nothing that it reads is left out. Called names are included, built-ins too, since a model may redefine them, and
    so are names in a filter, which may turn out to be fields of the items.
    """
    return frozenset(_free_paths(node, frozenset()))


def free_names(node: Tree) -> frozenset[str]:
    """The first name of each of `free_paths`."""
    return frozenset(path[0] for path in _free_paths(node, frozenset()))


def _free_paths(node: Tree, bound: frozenset[str]) -> Iterator[tuple[str, ...]]:
    if path := dotted(node):
        if path[0] not in bound:
            yield path
        return
    for child, visible in _scoped_children(node, bound):
        yield from _free_paths(child, visible)


def _scoped_children(node: Tree, bound: frozenset[str]) -> Iterator[tuple[Tree, frozenset[str]]]:
    """Each child, with the names that are bound where it stands."""
    match node:
        case For() | Quantified():
            for iteration in node.iterations:
                yield iteration, bound
                bound |= {iteration.name}
            yield node.body, bound | {"partial"} if isinstance(node, For) and node.reads_partial else bound
        case ContextOf(keys, values):
            for key, value in zip(keys, values, strict=True):
                yield value, bound | {key} if isinstance(value, Lambda) else bound
                bound |= {key}
        case Lambda(parameters, body):
            yield body, bound.union(parameters)
        case Filter(base, selector):
            yield base, bound
            yield selector, bound if isinstance(selector, Name) else bound | {"item"}  # a bare name may be an index
        case In(value, tests, True):
            yield value, bound
            yield from ((test, bound | {INPUT}) for test in tests)
        case Cell(alternatives):
            yield from ((alternative, bound | {INPUT}) for alternative in alternatives)
        case _:
            yield from ((child, bound) for child in children(node))


def sfeel_violation(node: Tree) -> str | None:
    """The first construct that an S-FEEL model may not use, or None."""
    forbidden = {If: "if", For: "for", Lambda: "a function literal", ContextOf: "a context literal"}
    forbidden |= {Between: "between", InstanceOf: "instance of"}
    for part in walk(node):
        if found := part.quantifier if isinstance(part, Quantified) else forbidden.get(type(part)):
            return found
    return None
