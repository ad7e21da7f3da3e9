"""Decision tables on vectors: the counterpart of `engine.tables`."""

from collections.abc import Sequence

import numpy as np

from verdict_analytics.engine import tables
from verdict_analytics.engine.columnar import expressions, functions, operators
from verdict_analytics.engine.columnar.arrays import Mask, code_type, combinations
from verdict_analytics.engine.columnar.convert import FAILS, coded, lane, per_value
from verdict_analytics.engine.columnar.expressions import Vectors
from verdict_analytics.engine.columnar.vectors import (
    NULL,
    Batch,
    Coded,
    Items,
    Record,
    Vector,
    choose,
    constant,
)
from verdict_analytics.engine.context import Context
from verdict_analytics.engine.program import Program
from verdict_analytics.engine.recording import NO_TRACE
from verdict_analytics.feel import syntax
from verdict_analytics.feel.values import Value
from verdict_analytics.model.elements import DecisionTable, Rule

_SEVERAL = "several rules match, and their outputs are computed"


def evaluate_table(batch: Batch, program: Program, table: DecisionTable, scope: Vectors) -> tuple[Vector, Coded]:
    """The result, and each row's matched rules."""
    evaluation = _Table(batch, program, table, scope)
    with batch.coarse():
        hits = evaluation.matching()
    matched = _matched_rules(hits, batch.size)
    if evaluation.is_fixed([rule for rule, _ in hits]):
        return per_value(batch, evaluation.fixed_result, matched), matched
    return evaluation.computed_result(hits), matched


def _matched_rules(hits: list[tuple[Rule, Mask]], size: int) -> Coded:
    dtype = code_type(len(hits))
    codes, matches = np.zeros(size, dtype), 0
    for number, (_, rows) in enumerate(hits, 1):
        codes += rows.view(np.uint8) * dtype(number)
        matches += int(np.count_nonzero(rows))
    if matches == np.count_nonzero(codes):  # no row matches several rules
        return Coded([[], *([rule] for rule, _ in hits)], codes)
    codes, examples = combinations([(rows, 2) for _, rows in hits], size)
    seen = [(rule, rows[examples].tolist()) for rule, rows in hits]
    return Coded([[rule for rule, flags in seen if flags[n]] for n in range(len(examples))], codes)


class _Table:
    def __init__(self, batch: Batch, program: Program, table: DecisionTable, scope: Vectors) -> None:
        self.batch, self.program, self.table, self.scope = batch, program, table, scope
        self.defaults = tuple(column.default for column in table.outputs)

    def matching(self) -> list[tuple[Rule, Mask]]:
        """The rules that match anywhere, each with its rows."""
        batch, hits, open_rows = self.batch, [], self.batch.active
        inputs = [self._feel(column.expression) for column in self.table.inputs]
        tested: dict[tuple[int, str], Mask] = {}
        last_use = {cell: rule for rule in self.table.rules for cell in enumerate(rule.when)}
        for rule in self.table.rules:
            rows = open_rows
            for cell in enumerate(rule.when):
                if cell not in tested and rows.any():
                    test = self.program.parsed.cell(cell[1])
                    tested[cell] = expressions.matches(batch, test, inputs[cell[0]], self.scope)
                rows = rows & (tested.pop if last_use[cell] is rule else tested.get)(cell, False)
            if rows.any():
                hits.append((rule, rows))
                open_rows = open_rows & ~rows if self.table.hit_policy == "F" else open_rows
        return hits

    def is_fixed(self, rules: Sequence[Rule]) -> bool:
        """Whether the matched rules alone settle the result."""
        texts = [*self.defaults, *(text for rule in rules for text in rule.then)]
        return self._reads_nothing(texts) and self._ranks_are_fixed(rules)

    def fixed_result(self, matched: list[Rule]) -> Value:
        return tables.result(Context(self.program), self.table, matched, {}, NO_TRACE)

    def computed_result(self, hits: list[tuple[Rule, Mask]]) -> Vector:
        batch, policy = self.batch, self.table.hit_policy
        count = sum((rows.astype(np.int32) for _, rows in hits), np.zeros(batch.size, np.int32))
        if policy == "U":
            batch.doubt(count > 1, FAILS)
        elif policy in ("P", "O") and self._ranks_are_fixed([rule for rule, _ in hits]):
            rows_of = {rule.position: rows for rule, rows in hits}
            order = tables.ranked(Context(self.program), self.table, [rule for rule, _ in hits], {})
            hits = [(rule, rows_of[rule.position]) for rule in order]
        elif policy in ("P", "O"):
            batch.doubt(count > 1, _SEVERAL)
        unmatched = batch.active & (count == 0)
        if tables.has_default(self.program.parsed, self.table) and unmatched.any():
            nothing = self._output(self.defaults, unmatched)
        else:
            nothing = constant([]) if policy in tables.LISTING else NULL
        return choose([(unmatched, nothing), *self._matched(hits, count > 0)])

    def _matched(self, hits: list[tuple[Rule, Mask]], matched: Mask) -> list[tuple[Mask, Vector]]:
        batch, policy = self.batch, self.table.hit_policy
        seen = np.zeros(batch.size, np.bool_)
        if policy in (*tables.LISTING, "C#"):
            items = Items([self._output(rule.then, rows) for rule, rows in hits], [rows for _, rows in hits])
            return [(matched, functions.call(batch, "count", [items]) if policy == "C#" and hits else items)]
        parts: list[tuple[Mask, Vector]] = []
        for rule, rows in hits:
            first, later = rows & ~seen, rows & seen
            output = self._output(rule.then, first if policy in ("U", "F", "P") else rows)
            if policy in tables.AGGREGATORS:
                parts = [(seen | rows, self._fold(choose(parts), output, first, later, seen & ~rows))]
            else:
                if policy == "A" and later.any():
                    with batch.only(later):
                        agree = operators.compare(batch, "=", choose(parts), output)
                        batch.doubt(~coded(batch, agree).where(bool, batch.size), FAILS)
                parts.append((first, output))
            seen = seen | rows
        return parts

    def _fold(self, so_far: Vector, output: Vector, first: Mask, later: Mask, others: Mask) -> Vector:
        parts = [(others, so_far)]
        for rows, items in ((first, [output]), (later, [so_far, output])):
            if rows.any():
                with self.batch.only(rows):
                    parts.append(
                        (rows, functions.call(self.batch, tables.AGGREGATORS[self.table.hit_policy], [Items(items)]))
                    )
        with self.batch.only(first | later | others):
            return lane(self.batch, choose(parts))

    def _output(self, texts: Sequence[str], rows: Mask) -> Vector:
        with self.batch.only(rows):
            values = [self._feel(text) for text in texts]
        if len(values) == 1:
            return values[0]
        return Record({column.key: value for column, value in zip(self.table.outputs, values, strict=True)})

    def _feel(self, text: str) -> Vector:
        tree = self.program.parsed.expression(text)
        return NULL if tree is None else expressions.evaluate(self.batch, tree, self.scope)

    def _ranks_are_fixed(self, rules: Sequence[Rule]) -> bool:
        if self.table.hit_policy not in ("P", "O") or not (ranking := tables.ranking(self.program.parsed, self.table)):
            return True
        column, listed = ranking
        return self._reads_nothing([rule.then[column] for rule in rules]) and not any(map(syntax.free_names, listed))

    def _reads_nothing(self, texts: Sequence[str]) -> bool:
        """Nor may they hold an `if`, whose null conditions are counted by row."""
        trees = [tree for tree in map(self.program.parsed.expression, set(texts)) if tree]
        has_if = any(isinstance(node, syntax.If) for tree in trees for node in syntax.walk(tree))
        return not has_if and not any(map(syntax.free_names, trees))
