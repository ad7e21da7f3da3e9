"""What a batch of traces shows of the inside of its decisions: first what was recorded, and else what replay finds."""

from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from verdict_analytics.engine.columnar.arrays import Mask, combinations
from verdict_analytics.engine.columnar.categories import Categories
from verdict_analytics.engine.columnar.documents import Documents
from verdict_analytics.feel import syntax
from verdict_analytics.model import elements as el
from verdict_analytics.policy.explain.places import Path, Place, with_invoked
from verdict_analytics.replay.compare import same_values
from verdict_analytics.replay.decide.compute import compute
from verdict_analytics.replay.decide.context import RunContext
from verdict_analytics.replay.inputs.gaps import rows_of
from verdict_analytics.replay.inputs.steps import Step
from verdict_analytics.replay.run.batch import CaseBatch


class Evidence:
    """Each method leaves a row without a value where the trace does not hold what it would take to know."""

    def __init__(self, batch: CaseBatch) -> None:
        self._batch, self.cases = batch, batch.cases
        self._input_values: dict[str, Documents] = {}
        self._reproducible: dict[Step, Mask] = {}

    @cached_property
    def _context(self) -> RunContext:
        run = self._batch.run_as_recorded()
        assert run is not None
        return run.context

    def value(self, place: Place, logic: el.Expression, rows: Mask) -> Documents:
        """What the logic gives at this place."""
        tree = place.program.parsed.expression(logic.text) if isinstance(logic, el.LiteralExpression) else None
        path = syntax.dotted(tree) if tree else None
        found = self._recorded(place, path, rows) if path else Documents.repeat(None, self.cases.size)
        if (rows := rows & ~found.present).any():
            rows &= self._context.outcomes[place.step.decision.id].done
            outcome = compute(self._context, place.as_step(logic), rows)
            found = found.overlaid(outcome.done, outcome.written)
        return found

    def named(self, place: Place, path: Path, rows: Mask) -> Documents:
        tree: syntax.Tree = syntax.Name(path[0])
        for key in path[1:]:
            tree = syntax.Path(tree, key)
        return self.value(place, place.literal(tree), rows)

    def choice(self, place: Place, logic: el.Expression, rows: Mask) -> Categories[str]:
        """As `value`, for logic with few results that tell which way the decision went.

        That is trusted only where evaluating the whole decision again does not contradict its recorded result.
        """
        if not rows.any():
            return Categories.repeat(None, self.cases.size)
        return coded_texts(self.value(place, logic, rows & self._is_reproducible(place.step)))

    def shows_table(self, place: Place, table: el.DecisionTable) -> bool:
        """Whether the decision's nodes record this table. Of several, a later one overwrites an earlier one."""
        logic = with_invoked(place.program, place.step.decision.logic)
        found = [node for node in logic if isinstance(node, el.DecisionTable | el.AgentDecision)]
        return place.is_traced and len(found) == 1 and found[0] is table

    def input_values(self, decision_id: str) -> Documents:
        """The `input_values` of the last table in or beneath the decision's node."""
        if decision_id not in self._input_values:
            own = self._table_nodes.filter(decision_id=decision_id).unique("row", keep="last")
            places = np.full(self.cases.size, -1)
            places[own["row"].to_numpy()] = np.arange(own.height)
            self._input_values[decision_id] = Documents(own["input_values"].gather(pl.Series(places).replace(-1, None)))
        return self._input_values[decision_id]

    @cached_property
    def _table_nodes(self) -> pl.DataFrame:
        """Each with the `row` of its trace, and the `decision_id` of the root's child that it is or lies beneath."""
        table, starts = self.cases.rows.nodes(["decision_id", "depth", "input_values"])
        nodes = pl.DataFrame(table).with_columns(row=np.repeat(np.arange(self.cases.size), np.diff(starts)))
        nodes = nodes.with_columns(decision_id=pl.when(pl.col("depth") <= 1).then("decision_id").forward_fill())
        return nodes.filter(pl.col("depth") > 0, pl.col("input_values").is_not_null())

    def _recorded(self, place: Place, path: Path, rows: Mask) -> Documents:
        """An input or an upstream result, or a field of one, which needs no evaluation."""
        source = None if path[0] in place.locals else place.step.visible.get(path[0])
        if isinstance(source, el.InputData):
            given = self._context.input(source)
            whole, known = given.written, ~rows_of(given.gaps([path[1:]]), self.cases.size)
        elif source is not None:
            whole, known = self.cases[source.id].written, self.cases[source.id].finished
        else:
            return Documents.repeat(None, self.cases.size)
        return whole.at(path[1:]).or_null().only(rows & known & ~whole.lists_above(path[1:]))

    def _is_reproducible(self, step: Step) -> Mask:
        if step not in self._reproducible:
            recorded = self.cases[step.decision.id]
            again = compute(self._context, step, recorded.finished & self._context.outcomes[step.decision.id].done)
            self._reproducible[step] = ~again.failed & (~again.done | same_values(recorded.written, again.written))
        return self._reproducible[step]


def coded_texts(values: Documents) -> Categories[str]:
    codes, examples = combinations(values.key_columns(), len(values))
    return Categories.of(values.take(examples).listed(), codes)


def holding(collections: Categories[Any], item: object) -> Mask:
    """The rows whose collection has the item."""
    return collections.where(lambda collection: item in collection)
