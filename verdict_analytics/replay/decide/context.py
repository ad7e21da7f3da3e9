"""What the decisions of one run over a batch have in common: the options, the requests and the outcomes so far."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from verdict_analytics.engine.columnar.arrays import Mask, shared_zeros
from verdict_analytics.engine.evaluation import Evaluation
from verdict_analytics.engine.program import Program
from verdict_analytics.model import elements as el
from verdict_analytics.replay.decide.outcomes import Outcome
from verdict_analytics.replay.inputs.recorded import Cases
from verdict_analytics.replay.inputs.request_values import RequestValue
from verdict_analytics.replay.inputs.requests import RebuiltRequests
from verdict_analytics.replay.inputs.route import Route
from verdict_analytics.replay.inputs.steps import Step

Reuse = Literal["always", "where_needed", "never"]
Agents = Literal["recorded", "fallback"] | Callable[[Any], Any]


@dataclass(frozen=True)
class Options:
    """How a run is to be done."""

    reuse: Reuse = "always"  # "where_needed" is for the self-check, which computes all that the inputs allow
    agents: Agents = "recorded"
    columnar: bool = True
    fill: bool = True  # whether the user's table adds fields to inputs that were recorded
    forced: dict[str, Any] = field(default_factory=dict)  # answers to stale questions, by the agent's decision


@dataclass(eq=False)
class RunContext:
    route: Route
    requests: RebuiltRequests
    options: Options
    overridden: dict[str, RequestValue] = field(default_factory=dict)  # by the input's id
    outcomes: dict[str, Outcome] = field(default_factory=dict)  # by the decision's id, in the order of evaluation
    # One for all rows, since a value that is a function refers to the evaluation that made it.
    evaluations: dict[Program, Evaluation] = field(default_factory=dict)

    @property
    def cases(self) -> Cases:
        return self.route.cases

    def input(self, data: el.InputData) -> RequestValue:
        return self.overridden.get(data.id) or self.requests.input(data)

    def evaluation(self, program: Program) -> Evaluation:
        if program not in self.evaluations:
            self.evaluations[program] = Evaluation(program)
        return self.evaluations[program]

    def unchanged(self, step: Step, recorded_step: Step | None) -> tuple[Mask, Mask]:
        """The rows in which the step runs the recorded logic on the recorded values.

        The first mask has those whose values are known to be identical. The second adds those whose values are equal
        as a trace writes them.
        """
        if not self.route.same_logic(step, recorded_step):
            return shared_zeros(self.cases.size), shared_zeros(self.cases.size)
        identical = equal_as_recorded = self.cases.all_rows()
        for name, source in step.reads.items():
            if isinstance(source, el.InputData):
                kept = ~self.input(source).altered(step.paths(name))
                identical, equal_as_recorded = identical & kept, equal_as_recorded & kept
            else:
                outcome = self.outcomes[source.id]
                identical = identical & outcome.identical
                equal_as_recorded = equal_as_recorded & outcome.equal_as_recorded
        return identical, equal_as_recorded
