"""A batch of traces that ran one plan of one version, with all that the variants replayed on it have in common."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from verdict_analytics.engine.columnar.arrays import Mask
from verdict_analytics.engine.columnar.joining import joined
from verdict_analytics.engine.program import Plan, Program
from verdict_analytics.records.node_status import CANCELLED_SUFFIX
from verdict_analytics.replay.decide.context import Agents, Options, RunContext
from verdict_analytics.replay.decide.shared_outcomes import SharedOutcomes
from verdict_analytics.replay.inputs.gaps import NOT_REPRODUCED, Gap, among
from verdict_analytics.replay.inputs.recorded import Cases
from verdict_analytics.replay.inputs.request_values import RequestValue
from verdict_analytics.replay.inputs.requests import RebuiltRequests
from verdict_analytics.replay.inputs.route import Route, route_to
from verdict_analytics.replay.inputs.steps import steps_of
from verdict_analytics.replay.inputs.supplied import Columns
from verdict_analytics.replay.run.overrides import Overrides, overridden_inputs, override_step
from verdict_analytics.replay.run.rerun import Rerun
from verdict_analytics.replay.run.sides import recorded_side, replayed_side, same_result

_STOPPED = (CANCELLED_SUFFIX, "context deadline exceeded")


@dataclass(frozen=True)
class Variant:
    """One way to decide the recorded cases. The dialect is the program's."""

    program: Program
    agents: Agents = "recorded"
    overrides: Overrides = ()


@dataclass(eq=False)
class CaseBatch:
    cases: Cases
    plan: Plan | None  # of the recorded model if the archive has that, and otherwise of the job's candidate
    recorded_program: Program | None
    user_columns: Columns  # what the user's `inputs` has for these traces
    options: Options
    shared: SharedOutcomes = field(default_factory=SharedOutcomes, init=False)

    def __post_init__(self) -> None:
        self._requests: dict[Hashable, RebuiltRequests] = {}
        self._overridden: tuple[Hashable, dict[str, RequestValue]] = None, {}
        self._checked, self._not_reproduced = self.cases.no_rows(), self.cases.no_rows()

    @property
    def size(self) -> int:
        return self.cases.size

    @property
    def trace_ids(self) -> pl.Series:
        return self.cases.column("trace_id")

    @property
    def kind(self) -> Hashable:
        """Batches of one job that agree in this can be joined."""
        return self.cases.model_id, self.cases.model_hash, self.cases.entry, id(self.plan)

    @staticmethod
    def of(origins: Sequence[tuple["CaseBatch", Mask]]) -> "CaseBatch":
        """Some rows, at least one, of each of these batches of one `kind`. It reads nothing that they have read."""
        first, cases = origins[0][0], Cases.of([(batch.cases, rows) for batch, rows in origins])
        columns = {
            path: joined([batch.user_columns[path].filter(rows) for batch, rows in origins])
            for path in first.user_columns
        }
        taken = CaseBatch(cases, first.plan, first.recorded_program, columns, first.options)
        taken._checked = joined([batch._checked[rows] for batch, rows in origins])
        taken._not_reproduced = joined([batch._not_reproduced[rows] for batch, rows in origins])
        return taken

    def take(self, rows: Mask) -> "CaseBatch":
        return CaseBatch.of([(self, rows)])

    def context(self, variant: Variant) -> RunContext | None:
        """The variant's requests, ready to be run. None if its model lacks this batch's entry."""
        route = route_to(variant.program, self.cases, self.plan, self.recorded_program if self.plan else None)
        if route is None:
            return None
        context = self._context(route, replace(self.options, agents=variant.agents))
        if variant.overrides:
            logic = tuple(override_step(variant.program, each).needs.fingerprint for each in variant.overrides)
            if self._overridden[0] != (key := (route.pairing, variant.overrides, logic)):
                self._overridden = key, overridden_inputs(context, variant.overrides)
            context.overridden = self._overridden[1]
        return context

    def run(self, variant: Variant) -> Rerun | None:
        """None if the variant's model lacks this batch's entry."""
        context = self.context(variant)
        return Rerun(context, self.shared, self._recorded_context) if context else None

    def run_as_recorded(self, options: Options | None = None) -> Rerun | None:
        """The batch on the version that recorded it, with each request as it was. None if that model is unknown."""
        if self.recorded_program is None or self.plan is None:
            return None
        steps = steps_of(self.recorded_program, self.plan)
        options = options or Options(columnar=self.options.columnar, fill=False)
        return Rerun(self._context(Route(self.cases, steps, steps), options), self.shared, lambda: None)

    def not_reproduced(self, rows: Mask) -> list[Gap]:
        """The self-check. A difference says nothing about a variant where the trace's own model differs too."""
        stopped = self.cases.errors.where(lambda error: error.endswith(_STOPPED) and "VERDICT_" not in error)
        if self.recorded_program and (unchecked := rows & ~self._checked).any():
            options = Options("where_needed", columnar=self.options.columnar, fill=False)
            if check := self.take(unchecked).run_as_recorded(options):
                same = same_result(recorded_side(check), replayed_side(check, check.route.steps))
                self._not_reproduced[unchecked] = ~same & ~check.unknown
            self._checked |= unchecked
        gaps = [
            Gap(stopped, NOT_REPRODUCED, "the recorded request was cancelled"),
            Gap(self._not_reproduced, NOT_REPRODUCED, "the trace's own model does not give the recorded result"),
        ]
        return among(gaps, rows)

    def _context(self, route: Route, options: Options) -> RunContext:
        if (key := (route.pairing, options.fill)) not in self._requests:
            self._requests[key] = RebuiltRequests(route, self.user_columns, options.fill)
        return RunContext(route, self._requests[key], options)

    def _recorded_context(self) -> RunContext | None:
        run = self.run_as_recorded()
        return run.context if run else None
