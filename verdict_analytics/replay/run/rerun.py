"""Run one model over a batch of traces, a decision at a time.

For each row a decision is supplied, reused, compiled or interpreted, in that order of preference.
"""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import polars as pl

from verdict_analytics.engine.columnar import boxed
from verdict_analytics.engine.columnar.convert import value_text
from verdict_analytics.engine.columnar.documents import Mask, mask, repeated, where
from verdict_analytics.engine.columnar.vectors import Coded, Unsupported
from verdict_analytics.engine.evaluation import Evaluation
from verdict_analytics.model import elements as el
from verdict_analytics.model.logic import result_key
from verdict_analytics.replay.compare import same_texts
from verdict_analytics.replay.inputs.requests import RebuiltRequests
from verdict_analytics.replay.inputs.route import Route
from verdict_analytics.replay.inputs.steps import Step
from verdict_analytics.replay.inputs.supplied import Columns
from verdict_analytics.replay.outcomes import Gap, Outcome, among, rows_of
from verdict_analytics.replay.run import agents, by_interpreter
from verdict_analytics.replay.run.step_values import StepValues, holds_functions, is_lossy

Reuse = Literal["always", "where_needed", "never"]
Agents = Literal["recorded", "fallback"] | Callable[[Any], Any]


@dataclass(frozen=True)
class Options:
    """`reuse` is "where_needed" for the self-check, which computes all that the inputs allow."""

    reuse: Reuse = "always"
    agents: Agents = "recorded"
    columnar: bool = True
    fill: bool = True
    forced: dict[str, Any] = field(default_factory=dict)  # answers to stale questions, by the agent's decision


class Rerun:
    def __init__(self, route: Route, columns: Columns, options: Options) -> None:
        self.route, self.cases, self.columns, self.options = route, route.cases, columns, options
        self.request = RebuiltRequests(route, columns, options.fill)
        self.evaluation = Evaluation(route.steps.program)  # one for all rows, since function values refer to it
        self._run(~self.cases.none(), {})

    @property
    def scope(self) -> StepValues:
        return StepValues(self)  # not kept: a cycle would hold a batch's memory until the next collection

    def fork(self, rows: Mask, options: Options, kept: dict[str, Outcome]) -> "Rerun":
        """The same for some rows, with other options, which cannot affect the outcomes that are kept."""
        other = copy(self)
        other.options = options
        other._run(rows, kept)
        return other

    def _run(self, alive: Mask, kept: dict[str, Outcome]) -> None:
        self.outcomes: dict[str, Outcome] = {}
        self.gaps: list[Gap] = []
        self.failed = self.cases.none()
        self.errors = repeated(None, self.cases.size)
        for layer in self.route.steps.layers:
            stopped = self.cases.none()
            for step in layer:
                outcome = self.outcomes[step.decision.id] = kept.get(step.decision.id) or self._decide(step, alive)
                if (first := outcome.failed & alive & ~self.failed).any():
                    self.errors, self.failed = where(first, outcome.errors, self.errors), self.failed | first
            for step in layer:  # one sure failure settles a row, whatever else is unknown
                self.gaps += (gaps := among(self.outcomes[step.decision.id].gaps, alive & ~self.failed))
                stopped |= rows_of(gaps, self.cases.size)
            alive = alive & ~stopped & ~self.failed
        self.returned = {result_key(d): self._returned(d, alive) for d in self.route.steps.plan.returns}
        self.unknown = rows_of(self.gaps, self.cases.size)
        self.answered = alive & ~self.unknown

    def outputs(self) -> pl.Series:
        """As the root of a trace has them, in the rows that are answered."""
        return where(self.answered, outputs_text(self.returned, self.cases.size))

    def _returned(self, decision: el.Decision, rows: Mask) -> pl.Series:
        source = decision if decision.id in self.outcomes else self.route.steps.scope.get(decision.binding)
        if source is None:
            return repeated('"function"', self.cases.size)
        if given := self.request.inputs.get(source.id):
            self.gaps += among(given.gaps([()]), rows)
            return given.texts(()).fill_null("null")
        outcome = self.outcomes[source.id]
        self.gaps += among(outcome.unreadable, rows & outcome.supplied)
        return outcome.texts

    def _decide(self, step: Step, rows: Mask) -> Outcome:
        outcome, own = Outcome(self.cases.size), self.route.own_step(step.decision)
        if rows.any() and (found := self.request.supplied(step.decision)):
            supplied, given = found[0] & rows, found[1]
            outcome.unreadable = among(given.gaps([()]), supplied)
            known = supplied & ~rows_of(outcome.unreadable, self.cases.size)
            outcome.give(known, given.texts(()).fill_null("null"), given.vector, None)
            outcome.supplied = supplied
            outcome.alike = outcome.same = supplied & ~given.altered([()])
            outcome.paths.append((supplied, "supplied", None))
            rows = rows & ~supplied
        if rows.any():
            recorded = self.cases[self.route.recorded_id(step.decision)]
            if step.agent:
                outcome.include(agents.decide(self, step, own, rows))
            else:
                outcome.include(self.settle(step, own, rows, recorded.finished | recorded.failed))
        return outcome

    def unchanged(self, step: Step, own: Step | None) -> tuple[Mask, Mask]:
        """The rows where it is the recorded logic on the recorded values: surely, and as far as a trace can show."""
        if not self.route.same_logic(step, own):
            return self.cases.none(), self.cases.none()
        surely = seemingly = ~self.cases.none()
        for name, source in step.reads.items():
            if given := self.request.inputs.get(source.id):
                kept = ~given.altered(step.paths(name))
                surely, seemingly = surely & kept, seemingly & kept
            else:
                surely, seemingly = surely & self.outcomes[source.id].same, seemingly & self.outcomes[source.id].alike
        return surely, seemingly

    def settle(self, step: Step, own: Step | None, rows: Mask, on_record: Mask) -> Outcome:
        """Reuse or compute. `on_record` is where the decision's node shows the result of `own`."""
        recorded = self.cases[self.route.recorded_id(step.decision)]
        surely, seemingly = (on_record & each for each in self.unchanged(step, own))
        may_reuse = self.options.reuse != "never" and not (step.needs.agents and self.options.agents == "fallback")
        reused = rows & surely & (may_reuse and self.options.reuse == "always")
        outcome = self.compute(step, rows & ~reused)
        if outcome.done.any():
            outcome.alike = outcome.done & same_texts(recorded.texts, outcome.texts)
            outcome.same = outcome.alike
            if not (step.is_literal and own and own.is_literal) and (outcome.alike & ~surely).any():
                outcome.same = outcome.alike & (surely | ~is_lossy(outcome.texts, outcome.alike & ~surely))
        if may_reuse:
            reused |= rows_of(outcome.gaps, self.cases.size) & seemingly
        if own and reused.any():
            outcome.gaps = among(outcome.gaps, ~reused)
            outcome.give(reused & recorded.finished, recorded.texts, None, step)
            if (failed := reused & recorded.failed).any():
                at_root = self.cases.traces["error"]  # which adds the decision's name
                is_quoted = mask(at_root.str.contains(pl.lit(recorded.errors), literal=True))
                outcome.fail(failed, where(is_quoted, at_root, recorded.errors))
            outcome.alike, outcome.same = outcome.alike | reused, outcome.same | reused
            rules = [ids and tuple(self.route.new_rule_id(own, each) for each in ids) for ids in recorded.rules.values]
            outcome.rules.append((reused, Coded(rules, recorded.rules.codes)))
            outcome.paths.append((reused, "reused", None))
        return outcome

    def compute(self, step: Step, rows: Mask) -> Outcome:
        outcome = Outcome(self.cases.size)
        if rows.any():
            outcome.gaps = self.scope.gaps(step, rows)
            rows = rows & ~rows_of(outcome.gaps, self.cases.size)
        if not rows.any():
            return outcome
        try:
            doubts = self._compile(step, rows, outcome)
        except Unsupported as obstacle:
            doubts = {f"no columnar form for {obstacle}": rows}
        left = self.cases.none()
        for doubted in doubts.values():
            left |= doubted
        if left.any():
            interpreted = by_interpreter.interpret(self, step, left)
            settled = interpreted.done | interpreted.failed
            outcome.include(interpreted)
            outcome.paths += [(doubted & settled, "interpreter", reason) for reason, doubted in doubts.items()]
        return outcome

    def _compile(self, step: Step, rows: Mask, outcome: Outcome) -> dict[str, Mask]:
        if not self.options.columnar:
            return {"asked for": rows}
        if step.needs.agents:
            raise Unsupported("an agent inside other logic")
        for source in step.reads.values():
            upstream = self.outcomes.get(source.id)
            if upstream and not self.route.steps.by_id[source.id].is_literal and holds_functions(upstream):
                raise Unsupported("a decision whose value is a function")
        vectors = {name: self.scope.vector(step, name) for name in step.reads}
        columns = boxed.evaluate(step.program, step.plan, step.decision.logic, vectors, rows, self.cases.wall_clock)
        for doubted in columns.doubts.values():
            rows = rows & ~doubted
        outcome.give(rows, columns.texts, columns.vector, step)
        outcome.rules.append((rows, columns.rules))
        outcome.paths.append((rows, "columnar", None))
        return columns.doubts

    def flagged(self, name: Literal["stale", "unchecked", "supplied"]) -> Mask:
        found = self.cases.none()
        for outcome in self.outcomes.values():
            found |= getattr(outcome, name)
        return found

    @cached_property
    def recording(self) -> "Rerun | None":
        """The recorded values, in a form that the own model's logic can be run on."""
        return self.on_own_model(~self.cases.none(), "always")

    def on_own_model(self, rows: Mask, reuse: Reuse) -> "Rerun | None":
        """Those rows alone, as they were requested, on the version that recorded them."""
        if (own := self.route.own) is None:
            return None
        columns = {path: texts.filter(rows) for path, texts in self.columns.items()}
        return Rerun(
            Route(self.cases.take(rows), own, own), columns, Options(reuse, columnar=self.options.columnar, fill=False)
        )


def outputs_text(returned: dict[str, pl.Series], size: int) -> pl.Series:
    """Null where any of them is."""
    pieces = [
        pl.lit(piece)
        for n, key in enumerate(sorted(returned))
        for piece in (f"{',' * bool(n)}{value_text(key)}:", returned[key])
    ]
    return pl.select(pl.concat_str(pl.lit("{"), *pieces, pl.lit("}"))).to_series() if pieces else repeated("{}", size)
