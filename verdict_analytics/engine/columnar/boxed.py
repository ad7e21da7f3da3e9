"""A decision's logic on vectors: the counterpart of `engine.evaluation`."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from verdict_analytics.engine.columnar import convert, expressions
from verdict_analytics.engine.columnar.arrays import (
    Integers,
    Mask,
    all_rows,
    code_counts,
    joint_codes,
    recoded,
    rows_with,
)
from verdict_analytics.engine.columnar.categories import Categories
from verdict_analytics.engine.columnar.documents import Documents
from verdict_analytics.engine.columnar.expressions import Vectors
from verdict_analytics.engine.columnar.tables import evaluate_table
from verdict_analytics.engine.columnar.vectors import NULL, Batch, Coded, Inlined, Items, Record, Unsupported, Vector
from verdict_analytics.engine.evaluation import argument_names, unreachable
from verdict_analytics.engine.failures import Failure
from verdict_analytics.engine.program import Plan, Program
from verdict_analytics.feel.errors import FeelError
from verdict_analytics.model import elements as el

_MAX_DEPTH = 12  # of inlined calls
_MAX_CALLS = 200
_MAX_COMBINATIONS = 4096
_ALL_COMBINATIONS = 64  # up to this many, a table tries them all, which is quicker than finding those that occur


@dataclass(frozen=True)
class Columns:
    """A decision's results. They hold for the rows that were asked for and are in no doubt."""

    vector: Vector
    texts: Documents
    rules: Categories[tuple[str, ...]]  # the matched rules' ids; none where no table was evaluated
    doubts: dict[str, Mask]  # by reason
    null_conditions: Mask  # rows where an `if` took `then` because its condition was null


@dataclass
class _Node:
    """The matched rules that a trace node and its children would show."""

    rules: Coded | None = None
    children: list["_Node"] = field(default_factory=list)

    def tables(self) -> list[Coded]:
        return ([self.rules] if self.rules else []) + [rules for child in self.children for rules in child.tables()]


def evaluate(
    program: Program, plan: Plan, logic: el.Expression | None, scope: Vectors, rows: Mask, clock: pl.Series
) -> Columns:
    """`scope` holds the inputs and earlier decisions that the logic reads. Raises Unsupported.

    `clock` is each row's local time. Pass an empty column if the logic does not read it.
    """
    coded = {name: vector for name, vector in scope.items() if isinstance(vector, Coded)}
    count = math.prod(len(vector.values) for vector in coded.values())
    if len(coded) == len(scope) and not len(clock) and count <= min(_MAX_COMBINATIONS, len(rows)):
        with suppress(Unsupported):
            return _per_combination(program, plan, logic, coded, rows)
    return _per_row(program, plan, logic, scope, Batch(rows, clock, program.parsed.types, program.dialect))


def _per_row(program: Program, plan: Plan, logic: el.Expression | None, scope: Vectors, batch: Batch) -> Columns:
    compiler, node = _Compiler(batch, program, plan), _Node()
    try:
        with np.errstate(all="ignore"):  # null is NaN, and rows in doubt may overflow
            vector = compiler.expression(logic, {**compiler.functions, **scope}, node)
            texts = convert.documents(batch, vector)
    except (FeelError, Failure, RecursionError, UnicodeError, pl.exceptions.PolarsError):
        raise Unsupported("an expression that fails, or is past the limits") from None
    matched = convert.per_value(batch, _rule_ids, *node.tables())
    rules = Categories.of(matched.values, _codes(matched, batch.size))
    doubts, counted = {}, np.zeros(batch.size, np.bool_)
    for reason, doubted in batch.doubts.items():
        doubts[reason], counted = doubted & ~counted, counted | doubted
    return Columns(vector, texts, rules, doubts, batch.null_conditions & ~counted)


def _per_combination(
    program: Program, plan: Plan, logic: el.Expression | None, scope: dict[str, Coded], rows: Mask
) -> Columns:
    """Evaluate a small batch that has a row for each combination of the values read, and look each row up in it."""
    varying = {name: (each.codes, len(each.values)) for name, each in scope.items() if each.codes is not None}
    limits = [limit for _, limit in varying.values()]
    codes, count = joint_codes(list(varying.values()), len(rows)), math.prod(limits)
    occurs = all_rows(count)
    if count > _ALL_COMBINATIONS or not isinstance(logic, el.DecisionTable):
        occurs = code_counts((codes + 1) * rows.view(np.uint8), count + 1)[1:] > 0
    batch = Batch(occurs, pl.Series(), program.parsed.types, program.dialect)
    own_codes = np.unravel_index(np.arange(count), limits) if limits else ()
    small_scope = scope | {name: Coded(scope[name].values, own) for name, own in zip(varying, own_codes, strict=True)}
    small = _per_row(program, plan, logic, small_scope, batch)
    vector = convert.coded(batch, small.vector)
    texts = Documents(Categories.of(small.texts.listed(), codes))
    if (
        vector.codes is not None and vector.has_only_labels
    ):  # which their texts tell apart, so the same codes serve for both
        vector = Coded([convert.decoded(text, as_written=True) for text in texts.coded.values], texts.coded.codes)
    elif vector.codes is not None:
        vector = Coded(vector.values, recoded(vector.codes, codes))
    return Columns(
        vector,
        texts,
        Categories(small.rules.values, recoded(small.rules.codes, codes)),
        {reason: rows & rows_with(doubted, codes) for reason, doubted in small.doubts.items()},
        rows & rows_with(small.null_conditions, codes),
    )


def _codes(vector: Coded, size: int) -> Integers:
    return np.zeros(size, np.uint8) if vector.codes is None else vector.codes


def _rule_ids(*tables: Sequence[el.Rule]) -> tuple[str, ...] | None:
    return tuple(rule.id for rules in tables for rule in rules) if tables else None


class _Compiler:
    def __init__(self, batch: Batch, program: Program, plan: Plan) -> None:
        self.batch, self.program = batch, program
        self._depth = self._calls = 0
        self.functions: dict[str, Vector] = dict.fromkeys(plan.out_of_scope, NULL)
        for service in program.services:
            self.functions[service.name] = Inlined(program.parameters(service), _refuse_service)
        hidden = dict.fromkeys(unreachable(program, [*self.functions, *(bkm.name for bkm in plan.bkms)]), NULL)
        visible = self.functions if program.dialect.functions_see_each_other else hidden
        for bkm in plan.bkms:
            self.functions[bkm.name] = self._function(bkm, bkm.logic, visible, _Node())

    def expression(self, logic: el.Expression | None, scope: Vectors, node: _Node | None) -> Vector:
        match logic:
            case None | el.Unknown():
                return NULL
            case el.LiteralExpression():
                if self.program.parsed.error(logic.text):
                    raise Unsupported("an expression that does not parse")
                tree = self.program.parsed.expression(logic.text)
                return NULL if tree is None else expressions.evaluate(self.batch, tree, scope)
            case el.DecisionTable() if node is not None:
                result, node.rules = evaluate_table(self.batch, self.program, logic, scope)
                return result
            case el.Invocation() if node is not None:
                return self._invoke(logic, scope, node)
            case el.Context():
                return self._context(logic, scope, node)
            case el.ListExpression():
                return Items([self.expression(item, scope, node) for item in logic.elements])
            case el.Relation():
                rows = ([self.expression(cell, scope, node) for cell in row] for row in logic.rows)
                return Items([Record(dict(zip(logic.columns, row, strict=True))) for row in rows])
            case el.FunctionDefinition():
                # A table in here would mark the caller's node in some rows only, so it has no node to mark.
                return self._function(logic, logic.body, scope, None)
        raise Unsupported("an agent" if isinstance(logic, el.AgentDecision) else "a table or call in a boxed function")

    def _context(self, logic: el.Context, scope: Vectors, node: _Node | None) -> Vector:
        entries: dict[str, Vector] = {}
        for number, entry in enumerate(logic.entries, 1):
            inner = {**scope, **entries}
            value = self.expression(entry.value, inner, node)
            if entry.name:
                entries[entry.name] = value
                if isinstance(entry.value, el.FunctionDefinition) and self.program.dialect.functions_see_each_other:
                    inner[entry.name] = value
            elif number == len(logic.entries):
                return value
        return Record(entries)

    def _function(
        self, function: el.Bkm | el.FunctionDefinition, body: el.Expression | None, scope: Vectors, node: _Node | None
    ) -> Inlined:
        def call(arguments: dict[str, Vector]) -> Vector:
            return self._inline(body, {**scope, **arguments}, node) if function.language == "FEEL" else NULL

        return Inlined(tuple(filter(None, function.parameters)), call)

    def _invoke(self, logic: el.Invocation, scope: Vectors, parent: _Node) -> Vector:
        bkm = self.program.graph.find(logic.called, el.Bkm)
        if bkm is None or not all(names := argument_names(logic, bkm)):
            raise Unsupported("an invocation that fails")
        if bkm.logic is None and not bkm.parameters:
            return NULL
        parent.children.append(node := _Node())
        given = {name: self.expression(b.value, scope, parent) for name, b in zip(names, logic.bindings, strict=True)}
        if bkm.language != "FEEL":
            return NULL
        return self._inline(bkm.logic, {**scope, **dict.fromkeys(bkm.parameters, NULL), **given}, node)

    def _inline(self, body: el.Expression | None, scope: Vectors, node: _Node | None) -> Vector:
        self._depth, self._calls = self._depth + 1, self._calls + 1
        if self._depth > _MAX_DEPTH or self._calls > _MAX_CALLS:
            raise Unsupported("deep recursion, or very many calls")
        try:
            return self.expression(body, scope, node)
        finally:
            self._depth -= 1


def _refuse_service(_: object) -> Vector:
    raise Unsupported("a call of a decision service")
