"""One step's outcome in some rows: reused from the recording, compiled or interpreted, in that order of preference."""

import polars as pl

from verdict_analytics.engine.columnar import boxed
from verdict_analytics.engine.columnar.arrays import Mask, either
from verdict_analytics.engine.columnar.vectors import Unsupported
from verdict_analytics.replay.compare import same_values
from verdict_analytics.replay.decide import step_inputs
from verdict_analytics.replay.decide.by_interpreter import interpret
from verdict_analytics.replay.decide.context import RunContext
from verdict_analytics.replay.decide.outcomes import Outcome
from verdict_analytics.replay.inputs.gaps import Gap, among, rows_of
from verdict_analytics.replay.inputs.steps import Step

_NO_CLOCK = pl.Series(dtype=pl.Int64)


def reuse_or_compute(
    context: RunContext, step: Step, recorded_step: Step | None, rows: Mask, on_record: Mask
) -> Outcome:
    """`on_record` has the rows in which the decision's node shows the result of `recorded_step`."""
    options, recorded = context.options, context.cases[context.route.recorded_id(step.decision)]
    inputs_identical, inputs_equal_as_recorded = (on_record & each for each in context.unchanged(step, recorded_step))
    may_reuse = options.reuse != "never" and not (step.needs.agents and options.agents == "fallback")
    reused = rows & inputs_identical & (may_reuse and options.reuse == "always")
    outcome = compute(context, step, rows & ~reused)
    if outcome.done.any():
        outcome.equal_as_recorded = outcome.identical = outcome.done & same_values(recorded.written, outcome.written)
        is_literal = step.is_literal and recorded_step and recorded_step.is_literal
        if not is_literal and (outcome.identical & ~inputs_identical).any():
            outcome.identical = outcome.identical & (inputs_identical | ~step_inputs.is_lossy(outcome.written))
    if may_reuse and outcome.gaps:
        reused |= rows_of(outcome.gaps, outcome.size) & inputs_equal_as_recorded
    if recorded_step and reused.any():
        _reuse(context, step, recorded_step, reused, outcome)
    return outcome


def _reuse(context: RunContext, step: Step, recorded_step: Step, rows: Mask, outcome: Outcome) -> None:
    route, recorded = context.route, context.cases[context.route.recorded_id(step.decision)]
    outcome.gaps = among(outcome.gaps, ~rows)
    outcome.give(rows & recorded.finished, recorded.written, None, step)
    if (failed := rows & recorded.failed).any():
        # The trace's error adds the decision's name to that of its node.
        at_root = context.cases.errors.combine(recorded.errors, lambda root, node: root if node in root else None)
        outcome.fail(failed, recorded.errors.overlaid(at_root.present, at_root))
    outcome.equal_as_recorded = either(outcome.equal_as_recorded, rows)
    outcome.identical = either(outcome.identical, rows)
    rules = recorded.rules.map(lambda ids: tuple(route.new_rule_id(recorded_step, each) for each in ids))
    outcome.matched.append((rows, rules))
    outcome.paths.append((rows, "reused", None))
    if step.has_conditions:
        outcome.reused_conditions.append((rows, step))


def null_conditions(context: RunContext, outcome: Outcome) -> Mask:
    """The rows in which a null condition took `then`. No trace records that, so reused rows are computed to find it."""
    while outcome.reused_conditions:
        rows, step = outcome.reused_conditions.pop()
        outcome.null_conditions = outcome.null_conditions | compute(context, step, rows).null_conditions
    return outcome.null_conditions


def input_gaps(context: RunContext, step: Step, rows: Mask) -> list[Gap]:
    """Make ready what the step reads in these rows, and say where that cannot be done."""
    return step_inputs.prepare(context, step, rows, compute)


def compute(context: RunContext, step: Step, rows: Mask) -> Outcome:
    outcome = Outcome(len(rows), gaps=input_gaps(context, step, rows))
    if outcome.gaps:
        rows = rows & ~rows_of(outcome.gaps, len(rows))
    if not rows.any():
        return outcome
    try:
        doubts = _compile(context, step, rows, outcome)
    except Unsupported as obstacle:
        doubts = {f"no columnar form for {obstacle}": rows}
    if (left := rows & ~outcome.done).any():
        interpreted = interpret(context, step, step_inputs.exact_values(context, step, left), left)
        settled = interpreted.done | interpreted.failed
        outcome.include(interpreted)
        outcome.paths += [(doubted & settled, "interpreter", reason) for reason, doubted in doubts.items()]
    return outcome


def _compile(context: RunContext, step: Step, rows: Mask, outcome: Outcome) -> dict[str, Mask]:
    """Settle the rows that the compiled path can, and give the others by the reason that it cannot."""
    if not context.options.columnar:
        return {"asked for": rows}
    if step.needs.agents:
        raise Unsupported("an agent inside other logic")
    for source in step.reads.values():
        if source.id in context.outcomes and context.outcomes[source.id].may_hold_functions:
            raise Unsupported("a decision whose value is a function")
    clock = context.cases.wall_clock if step.needs.clock else _NO_CLOCK
    scope = step_inputs.vectors(context, step)
    columns = boxed.evaluate(step.program, step.plan, step.decision.logic, scope, rows, clock)
    for doubted in columns.doubts.values():
        rows = rows & ~doubted
    outcome.give(rows, columns.texts, columns.vector, step)
    outcome.matched.append((rows, columns.rules))
    outcome.paths.append((rows, "columnar", None))
    if columns.null_conditions.any():
        outcome.null_conditions = columns.null_conditions
    return columns.doubts
