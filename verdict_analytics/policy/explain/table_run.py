"""One table's run in a batch of traces: the rules that won, the cells that failed, and the values that they tested."""

import json
from contextlib import suppress
from dataclasses import replace

from verdict_analytics.engine import tables
from verdict_analytics.engine.columnar.arrays import Mask
from verdict_analytics.engine.columnar.categories import Categories
from verdict_analytics.engine.columnar.convert import decoded
from verdict_analytics.engine.columnar.documents import Documents
from verdict_analytics.engine.context import Context
from verdict_analytics.engine.failures import Failure
from verdict_analytics.engine.recording import NO_TRACE, written
from verdict_analytics.feel import interpreter, syntax
from verdict_analytics.feel.errors import FeelError
from verdict_analytics.feel.temporal import parse_temporal
from verdict_analytics.model import elements as el
from verdict_analytics.policy.explain.evidence import Evidence, coded_texts
from verdict_analytics.policy.explain.places import Place, paths_read

Positions = tuple[int, ...]  # of rules, counted from 1

_SOME_MATCHES_LOSE = ("P", "C<", "C>")
_NUMBERED = (el.OutputColumn("", "", "", "", "", "number"),)


class TableRun:
    def __init__(self, evidence: Evidence, place: Place, table: el.DecisionTable, rows: Mask) -> None:
        self._evidence, self._place, self._table, self._rows = evidence, place, table, rows
        self._parsed, self._size = place.program.parsed, evidence.cases.size
        self._is_recorded = evidence.shows_table(place, table)
        self._values: dict[int, Documents] = {}
        self.matched = self._matched()
        self.winners = self._winners() if table.hit_policy in _SOME_MATCHES_LOSE else self.matched

    def tested(self, rule: el.Rule) -> Positions:
        """The indexes of the columns in which the rule tests something."""
        return tuple(index for index, text in enumerate(rule.when) if self._parsed.cell(text) != syntax.Cell())

    def values(self, index: int) -> Documents:
        """What one input column held."""
        if index not in self._values:
            column, found = self._table.inputs[index], Documents.repeat(None, self._size)
            # Columns that share a label share one entry in a trace.
            if self._is_recorded and sum(other.key == column.key for other in self._table.inputs) == 1:
                found = self._evidence.input_values(self._place.step.decision.id).member(column.key)
            lacking = self._rows & ~found.present
            computed = self._evidence.value(self._place, el.LiteralExpression("", column.expression), lacking)
            self._values[index] = found.overlaid(lacking, computed)
        return self._values[index]

    def accepting(self, index: int, rows: Mask) -> Categories[frozenset[str]]:
        """The texts of the column's cells that accept its value."""
        cells = list(dict.fromkeys(rule.when[index] for rule in self._table.rules))
        are_constant = not any(syntax.free_names(self._parsed.cell(cell)) for cell in cells)
        recorded = self.values(index).only(rows & are_constant)

        def tried_on(values: Documents) -> Categories[frozenset[str]]:
            return coded_texts(values).map(lambda text: self._accepting_text(cells, text))

        # A trace rounds a computed number, so only labels are tried as they were recorded.
        found = tried_on(recorded.only(recorded.coded.where(lambda text: text[0] not in "-0123456789")))
        rules = tuple(el.Rule(str(n), n + 1, "", (cell,), (str(n),), ()) for n, cell in enumerate(cells))
        probe = el.DecisionTable("", "C", (self._table.inputs[index],), _NUMBERED, (), rules)
        exact = self._evidence.choice(self._place, probe, rows & ~found.present)
        found = found.overlaid(exact.present, exact.map(lambda text: frozenset(cells[n] for n in json.loads(text))))
        # A redacted trace cannot be evaluated again, but it still has the column's value.
        lacking = rows & ~found.present
        return found.overlaid(lacking, tried_on(recorded.only(lacking))) if lacking.any() else found

    def missed(self, rule: el.Rule) -> Mask:
        """The rows in which the rule was tried and did not match. FIRST tries no rule below its winner."""
        if self._table.hit_policy == "F":
            return self.matched.where(lambda matched: not matched or rule.position < matched[0])
        return self.matched.where(lambda matched: rule.position not in matched)

    def _accepting_text(self, cells: list[str], text: str) -> frozenset[str] | None:
        value, runtime = decoded(text, as_written=True), Context(self._place.program).runtime
        if text[0] in "[{" or (isinstance(value, str) and parse_temporal(value)):
            return None  # JSON does not tell a date from its text
        with suppress(FeelError):
            return frozenset(c for c in cells if interpreter.matches(self._parsed.cell(c), value, {}, runtime))
        return None

    def _matched(self) -> Categories[Positions]:
        table = self._table
        found: Categories[Positions] = Categories.repeat(None, self._size)
        positions = {rule.id: rule.position for rule in table.rules}
        if self._is_recorded and len(positions) == len(table.rules):
            recorded = self._evidence.cases[self._place.step.decision.id].rules.only(self._rows)
            found = recorded.map(lambda ids: tuple(map(positions.__getitem__, ids)) if {*ids} <= {*positions} else None)
        if (lacking := self._rows & ~found.present).any():
            numbered = tuple(replace(rule, then=(str(rule.position),)) for rule in table.rules)
            probe = replace(table, hit_policy="C", outputs=_NUMBERED, rules=numbered)
            end = 1 if table.hit_policy == "F" else None
            computed = self._evidence.choice(self._place, probe, lacking)
            found = found.overlaid(lacking, computed.map(lambda text: tuple(json.loads(text))[:end]))
        return found

    def _winners(self) -> Categories[Positions]:
        """A trace lists every rule that matched, so the winners are those whose output is the table's result.

        Rules that tie are all winners: with only the first, a reader would think that meeting it is enough.
        """
        found = self.matched.map(self._fixed_winners)
        if (lacking := self.matched.present & ~found.present).any():
            results = el.Entry("\0all", replace(self._table, hit_policy="C")), el.Entry("\0won", self._table)
            search = syntax.Call(syntax.Name("index of"), tuple(syntax.Name(entry.name) for entry in results))
            probe = el.Context("", (*results, el.Entry("", self._place.literal(search))))
            places = self._evidence.choice(self._place, probe, lacking).map(lambda text: tuple(json.loads(text) or ()))
            won = places.combine(self.matched, lambda own, matched: tuple(matched[n - 1] for n in own) or None)
            found = found.overlaid(lacking, won)
        return found

    def _fixed_winners(self, matched: Positions) -> Positions | None:
        """None where the outputs depend on the request."""
        if len(matched) < 2:
            return matched
        table, context, rules = self._table, Context(self._place.program), [self._table.rules[n - 1] for n in matched]
        outputs = replace(table, inputs=(), rules=tuple(replace(rule, when=()) for rule in rules))
        if paths_read(self._place.program, outputs):
            return None
        with suppress(Failure):
            result = written(tables.result(context, table, rules, {}, NO_TRACE))
            alone = {rule.position: written(tables.result(context, table, [rule], {}, NO_TRACE)) for rule in rules}
            return tuple(position for position, output in alone.items() if output == result) or matched
        return None
