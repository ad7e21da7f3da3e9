"""Run one model over a batch of traces, a decision at a time."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Literal

from verdict_analytics.engine.columnar.arrays import Mask
from verdict_analytics.engine.columnar.categories import Categories
from verdict_analytics.engine.columnar.documents import Documents
from verdict_analytics.engine.once import once
from verdict_analytics.model import elements as el
from verdict_analytics.model.logic import result_key
from verdict_analytics.replay.decide import agents
from verdict_analytics.replay.decide.compute import reuse_or_compute
from verdict_analytics.replay.decide.context import Options, RunContext
from verdict_analytics.replay.decide.outcomes import Outcome
from verdict_analytics.replay.decide.shared_outcomes import SharedOutcomes
from verdict_analytics.replay.inputs.gaps import Gap, among, rows_of
from verdict_analytics.replay.inputs.steps import Step


class Rerun:
    """One model's outcome for each decision, and what the caller would have got.

    `recording` gives the same rows as their own version ran them. Only `rows` are run, and `kept` are not run again.
    """

    def __init__(
        self,
        context: RunContext,
        shared: SharedOutcomes | None,
        recording: Callable[[], RunContext | None],
        rows: Mask | None = None,
        kept: dict[str, Outcome] | None = None,
    ) -> None:
        self.context, self._shared, self._recording = context, shared, recording
        self.route, self.cases, self.outcomes = context.route, context.cases, context.outcomes
        self.gaps: list[Gap] = []
        self.failed = self.cases.no_rows()
        self.errors: Categories[str] = Categories.repeat(None, self.cases.size)
        alive = self.cases.all_rows() if rows is None else rows
        for layer in self.route.steps.layers:
            alive = self._run_layer(layer, alive, kept or {})
        self.returned = {result_key(each): self._returned(each, alive) for each in self.route.steps.plan.returns}
        self.unknown = rows_of(self.gaps, self.cases.size)
        self.answered = alive & ~self.unknown

    def fork(self, rows: Mask, options: Options, kept: dict[str, Outcome]) -> "Rerun":
        """The same for some rows, with other options, which cannot affect the outcomes that are kept."""
        context = replace(self.context, options=options, outcomes={})
        # Its outcomes are for these rows alone, so another variant would seldom have a use for them.
        return Rerun(context, None, self._recording, rows, kept)

    @once
    def outputs(self) -> Documents:
        """As the root of a trace has them, in the rows that are answered."""
        return Documents.objects(self.answered, self.returned)

    def flagged(self, name: Literal["stale", "unchecked", "supplied"]) -> Mask:
        """The rows in which any decision has this flag."""
        found = self.cases.no_rows()
        for outcome in self.outcomes.values():
            found |= getattr(outcome, name)
        return found

    def _run_layer(self, layer: list[Step], alive: Mask, kept: dict[str, Outcome]) -> Mask:
        """Gives the rows that go on to the next layer."""
        for step in layer:
            name, decide = step.decision.id, partial(self._decide, step, alive)
            outcome = kept.get(name) or (
                self._shared.get(self.context, step, alive, decide) if self._shared else decide()
            )
            self.outcomes[name] = outcome
            if outcome.failed.any() and (first := outcome.failed & alive & ~self.failed).any():
                self.errors, self.failed = self.errors.overlaid(first, outcome.errors), self.failed | first
        # A failure settles a row, whatever else in its layer is unknown.
        alive = alive & ~self.failed
        gaps = among((gap for step in layer for gap in self.outcomes[step.decision.id].gaps), alive)
        self.gaps += gaps
        return alive & ~rows_of(gaps, len(alive))

    def _returned(self, decision: el.Decision, rows: Mask) -> Documents:
        source = decision if decision.id in self.outcomes else self.route.steps.scope.get(decision.binding)
        if source is None:
            return Documents.repeat('"function"', self.cases.size)
        if isinstance(source, el.InputData):
            value = self.context.input(source)
            self.gaps += among(value.gaps([()]), rows)
            return value.written.or_null()
        outcome = self.outcomes[source.id]
        self.gaps += among(outcome.unreadable, rows & outcome.supplied)
        return outcome.written

    def _decide(self, step: Step, rows: Mask) -> Outcome:
        outcome, recorded_step = Outcome(self.cases.size), self.route.recorded_step(step.decision)
        if rows.any() and (found := self.context.requests.supplied(step.decision)):
            supplied, value = found[0] & rows, found[1]
            outcome.unreadable = among(value.gaps([()]), supplied)
            known = supplied & ~rows_of(outcome.unreadable, self.cases.size)
            outcome.give(known, value.written.or_null(), value.vector, None)
            outcome.supplied = supplied
            outcome.equal_as_recorded = outcome.identical = supplied & ~value.altered([()])
            outcome.paths.append((supplied, "supplied", None))
            rows = rows & ~supplied
        if not rows.any():
            return outcome
        if step.agent:
            outcome.include(agents.decide(self.context, step, recorded_step, rows, self._recording))
        else:
            recorded = self.cases[self.route.recorded_id(step.decision)]
            on_record = recorded.finished | recorded.failed
            outcome.include(reuse_or_compute(self.context, step, recorded_step, rows, on_record))
        return outcome
