"""Rebuilding what a caller sent, from the case table."""

from collections.abc import Iterator
from typing import Any

from verdict_analytics.engine.program import Program
from verdict_analytics.errors import VerdictAnalyticsError
from verdict_analytics.feel import syntax
from verdict_analytics.model import elements as el
from verdict_analytics.model.walk import walk
from verdict_analytics.records.case_table.reader import RecordedDecision
from verdict_analytics.records.case_table.values import Values, decoded
from verdict_analytics.records.cases.caveats import warn_of_unseen_inputs
from verdict_analytics.records.cases.columns import cases_by_model
from verdict_analytics.records.stored_models import programs
from verdict_analytics.store.lookup import narrowed
from verdict_analytics.store.session import Session
from verdict_analytics.store.source import Source

Path = tuple[str, ...]


def request_of(source: Source, trace_id: str) -> dict[str, Any]:
    """A stored trace's inputs, with the values of any decisions that its caller supplied."""
    with Session.open(narrowed(Source(source.root), trace_ids=trace_id)) as session:
        models = cases_by_model(session)
        if not models:
            raise VerdictAnalyticsError(f"The trace {trace_id} is no longer in the archive.")
        [model], request = models, dict[str, Any]()
        warn_of_unseen_inputs(model)
        for column in model.names:
            _put(request, column.path, model.values(column))
        for program in programs(session, [model.pieces[0].section.model_hash]).values():
            recorded = set(request)
            for decision_id, name, path in inputs_bound_to_agents(program):
                if path[0] not in recorded:
                    _put(request, path, RecordedDecision(model.pieces, decision_id).binding([name]))
        return request


def inputs_bound_to_agents(program: Program) -> Iterator[tuple[str, str, Path]]:
    """Each binding that is an input, or a field of one, unchanged: its decision's id, its name and the input's path.

    An agent's node shows its bindings in place of its inputs, so this may be the only record of such an input.
    """
    inputs = {data.binding for data in program.model.inputs}
    for decision in program.model.decisions:
        agents = [logic for _, logic in walk(decision.logic) if isinstance(logic, el.AgentDecision)]
        for binding in agents[-1].bindings if agents else ():  # a later agent's bindings overwrite an earlier one's
            tree = program.parsed.expression(binding.feel)
            if tree and (path := syntax.dotted(tree)) and path[0] in inputs:
                yield decision.id, binding.name, path


def _put(request: dict[str, Any], path: Path, values: Values) -> None:
    text = values.json()
    if text.null_count:
        return
    owner: Any = request
    for key in path[:-1]:
        owner = owner.setdefault(key, {}) if isinstance(owner, dict) else None
    if isinstance(owner, dict):
        owner[path[-1]] = decoded(text)[0]
