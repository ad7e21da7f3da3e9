"""The interpreter over many rows. Rows that read the same values are evaluated once."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from verdict_analytics.engine.columnar.arrays import (
    Integers,
    Mask,
    code_type,
    combinations,
    distinct,
    recoded,
    rows_with,
)
from verdict_analytics.engine.columnar.categories import Categories
from verdict_analytics.engine.columnar.convert import UNREADABLE, decoded, value_text
from verdict_analytics.engine.columnar.documents import Documents
from verdict_analytics.engine.columnar.vectors import Coded, Json
from verdict_analytics.engine.evaluation import Evaluation
from verdict_analytics.engine.failures import Failure, Unpredictable
from verdict_analytics.engine.recording import NodeWriter
from verdict_analytics.feel.runtime import local_time, recursed_too_deeply
from verdict_analytics.feel.temporal import DAY
from verdict_analytics.feel.values import Value, Variables
from verdict_analytics.replay.decide.context import RunContext
from verdict_analytics.replay.decide.nested_agents import RecordedBridge, Unanswered
from verdict_analytics.replay.decide.outcomes import Outcome
from verdict_analytics.replay.inputs.gaps import NO_ANSWER, UNSUPPORTED, Gap
from verdict_analytics.replay.inputs.recorded import Rules
from verdict_analytics.replay.inputs.steps import Step

Work = Callable[[Evaluation, Variables, int, NodeWriter], Value]
ExactValues = list[tuple[Mask, Coded | Json]]  # one name's values, for sets of rows that do not overlap
KeyColumns = list[tuple[Integers | Mask, int]]

RUNAWAY = "runs away"  # in the detail of the traces that were given up

_AT_ONCE = 5000  # rows whose inputs are decoded together
# An evaluation that takes this many steps, or gives this much text, takes a second or tens of megabytes.
_RUNAWAY_STEPS = _RUNAWAY_CHARACTERS = 1_000_000
_DEEP_RECURSION_COST = 1 / 50  # of such an evaluation
_WASTE_ALLOWED, _WASTE_ALLOWED_PER_EVALUATION = 2, 1 / 10_000  # rare runaways do not stop a long replay


class _RowResult(NamedTuple):
    value: Value = None
    text: str | None = None
    error: str | None = None
    gap: tuple[str, str] | None = None
    rules: Rules | None = None
    null_condition: bool = False


class _MatchedRules(NodeWriter):
    """Keeps only the rules that a node and its children match."""

    def __init__(self) -> None:
        self._own: list[str] | None = None
        self._children: list[_MatchedRules] = []

    def child(self, decision_id: str, name: str, kind: str) -> NodeWriter:
        self._children.append(child := _MatchedRules())
        return child

    def annotate(self, key: str, value: Any) -> None:
        if key == "matched_rules":
            self._own = value

    def matched(self) -> Rules | None:
        found = [rules for rules in (self._own, *(child.matched() for child in self._children)) if rules is not None]
        return tuple(rule for rules in found for rule in rules) if found else None


def interpret(
    context: RunContext,
    step: Step,
    inputs: dict[str, ExactValues],
    rows: Mask,
    work: Work | None = None,
    work_reads: Documents | None = None,
) -> Outcome:
    """Evaluate the step on its `inputs`, or do other `work` in its scope.

    The work is shared between rows that also agree on `work_reads`. Without that, it is done for every row.
    """
    chosen = np.flatnonzero(rows)
    groups: Integers
    examples: Integers
    if (work is not None and work_reads is None) or len(step.needs.agents) > (work is not None):
        groups = examples = np.arange(len(chosen))  # each trace has its own agents' answers
    else:
        keys = _key_columns(context, step, inputs, chosen)
        groups, examples = combinations(
            keys + (work_reads.take(chosen).key_columns() if work_reads else []), len(chosen)
        )
    bridge, evaluation = RecordedBridge(context, step), context.evaluation(step.program)
    results = [_RowResult()]  # the first stands for the rows that were not asked for
    runaways, waste = 0, 0.0
    for row, scope in scopes(context, step, inputs, chosen[examples]):
        evaluation.bridge = bridge.at(row)
        results.append(result := _evaluate(evaluation, step, scope, row, work))
        if cost := _runaway_cost(result, evaluation.runtime.steps):
            runaways, waste = runaways + 1, waste + cost
            if waste >= _WASTE_ALLOWED + int(len(results) * _WASTE_ALLOWED_PER_EVALUATION):
                break
    evaluation.bridge = None
    if left := len(examples) + 1 - len(results):
        cause = results[-1].error or "its result is over a million characters long"
        detail = f"{step.decision.title} {RUNAWAY} in {runaways} traces, so this one was not tried: {cause}"
        results += [_RowResult(gap=(UNSUPPORTED, detail))] * left
    codes = np.zeros(len(rows), code_type(len(results)))
    codes[chosen] = groups + np.int32(1)
    outcome = _outcome(step, results, codes)
    bridge.report(outcome)
    return outcome


def _runaway_cost(result: _RowResult, steps: int) -> float:
    """How much an evaluation wasted by running away, where 1 is a second or so. It is 0 for any other."""
    if len(result.text or "") > _RUNAWAY_CHARACTERS or (result.error and steps > _RUNAWAY_STEPS):
        return 1
    return _DEEP_RECURSION_COST if result.error and str(recursed_too_deeply()) in result.error else 0


def _evaluate(evaluation: Evaluation, step: Step, scope: Variables | None, row: int, work: Work | None) -> _RowResult:
    if scope is None:
        return _RowResult(gap=(UNSUPPORTED, "a value that it reads is too large, or too deeply nested"))
    node = _MatchedRules()
    try:
        value = work(evaluation, scope, row, node) if work else evaluation.decide(step.decision, scope, node)
        result = _RowResult(value, value_text(value))
    except Unpredictable as failure:
        result = _RowResult(gap=(UNSUPPORTED, str(failure)))
    except Unanswered as lack:
        result = _RowResult(gap=(NO_ANSWER, str(lack)))
    except UnicodeError:
        result = _RowResult(gap=(UNSUPPORTED, f"{step.decision.title} gives text that is not Unicode"))
    except Failure as failure:
        result = _RowResult(error=str(failure))
        # Its tracebacks hold what the evaluation had built, in a cycle that would outlast many more evaluations.
        failure.__traceback__ = failure.__context__ = None
    return result._replace(rules=node.matched(), null_condition=evaluation.runtime.null_conditions > 0)


def _outcome(step: Step, results: Sequence[_RowResult], codes: Integers) -> Outcome:
    outcome = Outcome(len(codes))
    texts = Categories.of((result.text for result in results), codes)
    positions: dict[Hashable, int] = {}
    values: list[Value] = []
    numbers = []
    for number, result in enumerate(results):
        # A scalar that repeats is listed once, so that the decisions that read it see few values.
        is_scalar = result.value is None or isinstance(result.value, str | bool | Decimal)
        numbers.append(positions.setdefault(repr(result.value) if is_scalar else number, len(values)))
        if numbers[-1] == len(values):
            values.append(result.value)
    outcome.give(texts.present, Documents(texts), Coded(values, recoded(numbers, codes)), step)
    errors = Categories.of((result.error for result in results), codes)
    outcome.fail(errors.present, errors)
    outcome.matched.append((codes != 0, Categories.of((result.rules for result in results), codes)))
    outcome.null_conditions = rows_with([result.null_condition for result in results], codes)
    gaps = Categories.of((result.gap for result in results), codes)
    outcome.gaps = [Gap(gaps.where(gap.__eq__), *gap) for gap in sorted(filter(None, gaps.values))]
    return outcome


def _key_columns(context: RunContext, step: Step, inputs: dict[str, ExactValues], chosen: Integers) -> KeyColumns:
    """Columns that two of the chosen rows agree on only if the step reads the same in both."""
    found: KeyColumns = []
    if step.needs.clock:
        wall = context.cases.wall_clock
        for clock in [wall, context.cases.clock] if "now" in step.needs.mentions else [wall // DAY]:
            codes, instants = distinct(clock.gather(chosen))
            found.append((codes, len(instants)))
    for name, sources in inputs.items():
        for all_rows, vector in sources:
            rows = all_rows.take(chosen)
            found.append((rows, 2))
            if isinstance(vector, Json):
                found += _fields_read(vector, step, name, chosen).only(rows).key_columns()
            elif vector.codes is not None:
                found.append((vector.codes.take(chosen) * rows.view(np.uint8), len(vector.values)))
    return found


def _fields_read(vector: Json, step: Step, name: str, rows: Integers) -> Documents:
    return vector.written.take(rows).narrowed(step.paths(name))


def scopes(
    context: RunContext, step: Step, inputs: dict[str, ExactValues], rows: Integers
) -> Iterator[tuple[int, Variables | None]]:
    """What the step sees in each row, or None where that is past FEEL's limits. The evaluation is set for the row."""
    evaluation = context.evaluation(step.program)
    functions = evaluation.starting_scope(step.plan, {})
    for start in range(0, len(rows), _AT_ONCE):
        some = rows[start : start + _AT_ONCE]
        columns = [_values(sources, step, name, some) for name, sources in inputs.items()]
        for row, clock, *values in zip(some.tolist(), _clocks(context, step, some), *columns, strict=True):
            evaluation.restart(clock)
            readable = not any(value is UNREADABLE for value in values)
            yield row, functions | dict(zip(inputs, values, strict=True)) if readable else None


def _clocks(context: RunContext, step: Step, rows: Integers) -> list[Any]:
    if not step.needs.clock:
        return [0] * len(rows)
    instants, offsets = context.cases.clock.gather(rows), context.cases.column("utc_offset_s").gather(rows)
    return [local_time(now, offset) if offset else now for now, offset in zip(instants, offsets, strict=True)]


def _values(sources: ExactValues, step: Step, name: str, rows: Integers) -> list[Any]:
    values: list[Any] = [None] * len(rows)
    for covered, vector in sources:
        places = np.flatnonzero(covered[rows])
        if isinstance(vector, Json):
            texts = _fields_read(vector, step, name, rows[places]).listed()
            found = [decoded(text, vector.as_written) for text in texts]
        else:
            codes = [0] * len(places) if vector.codes is None else vector.codes[rows[places]].tolist()
            found = [vector.values[code] for code in codes]
        for place, value in zip(places.tolist(), found, strict=True):
            values[place] = value
    return values
