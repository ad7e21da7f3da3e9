"""Rebuild what each caller sent, from what the trace's decisions recorded and from the user's own table."""

import json
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from verdict_analytics.engine.columnar.arrays import Mask, mask
from verdict_analytics.engine.columnar.documents import Documents, Path
from verdict_analytics.engine.columnar.spelling import json_text
from verdict_analytics.feel import syntax
from verdict_analytics.model import elements as el
from verdict_analytics.model.logic import result_key
from verdict_analytics.records.redaction import MARKER
from verdict_analytics.replay.compare import same_values
from verdict_analytics.replay.inputs.request_values import RequestValue, is_redacted
from verdict_analytics.replay.inputs.route import Route
from verdict_analytics.replay.inputs.steps import Step
from verdict_analytics.replay.inputs.supplied import Columns, declared_fields


class RebuiltRequests:
    """With `fill`, the user's table also adds fields to inputs that were recorded."""

    def __init__(self, route: Route, columns: Columns, fill: bool) -> None:
        self._route, self._cases, self._columns, self._fill = route, route.cases, columns, fill
        self._inputs: dict[str, RequestValue] = {}
        self._supplied: dict[str, tuple[Mask, RequestValue] | None] = {}

    def input(self, data: el.InputData) -> RequestValue:
        if data.id not in self._inputs:
            self._inputs[data.id] = self._with_user_table(data, self._recorded_input(data))
        return self._inputs[data.id]

    def supplied(self, decision: el.Decision) -> tuple[Mask, RequestValue] | None:
        """The rows in which the caller supplied this decision's value, and that value."""
        if decision.id not in self._supplied:
            self._supplied[decision.id] = self._find_supplied(decision)
        return self._supplied[decision.id]

    def _find_supplied(self, decision: el.Decision) -> tuple[Mask, RequestValue] | None:
        route, cases = self._route, self._cases
        recorded_step = route.recorded_step(decision)
        rows = ~cases[route.recorded_id(decision)].present
        if not rows.any() or (route.recorded_steps and not recorded_step):
            return None
        spelled = recorded_step.decision if recorded_step else decision
        value = self._recorded(spelled)
        if recorded_step is None or spelled.id in {each.id for each in recorded_step.plan.returns}:
            returned = cases.outputs.member(result_key(spelled))
            written = value.written.overlaid(returned.present, returned)
            value = replace(value, written=written, unrecorded=value.unrecorded & ~returned.present)
        if recorded_step is None:
            # A value with no node was supplied, unless it is the output of a decision that has since been renamed.
            rows &= ~value.unrecorded
            paired = {route.recorded_id(each) for each in route.steps.program.decisions}
            for other in set(cases.decision_ids) - paired:
                rows &= ~same_values(cases[other].written, value.written)
        elif cases.failed.any():
            rows &= ~cases.failed | self._reached(recorded_step)
        return (rows, self._with_user_table(decision, value)) if rows.any() else None

    def _reached(self, step: Step) -> Mask:
        """The rows whose evaluation got as far as the step's layer."""
        depth, found = step.program.graph.depth, self._cases.no_rows()
        for other in step.plan.decisions:
            if depth(other) >= depth(step.decision):
                found |= self._cases[other.id].present
        return found

    def _recorded_input(self, data: el.InputData) -> RequestValue:
        if self._route.recorded_steps is None:
            return self._recorded(data, data.binding, is_input=True)
        element = self._route.recorded_element(data)
        value = self._recorded(element, data.binding)
        return self._with_bindings(element.binding, value) if element and value.unrecorded.any() else value

    def _recorded(self, element: el.Element | None, title: str = "", *, is_input: bool = False) -> RequestValue:
        cases, steps = self._cases, self._route.recorded_steps
        key, written, unrecorded = title, Documents.repeat(None, cases.size), cases.all_rows()
        if element is not None and steps:
            key, written = element.binding, cases.input(element.binding)
            unrecorded = ~written.present
            for step in steps.by_id.values():
                if unrecorded.any() and key in step.program.requirements(step.decision):
                    shown = unrecorded & self._shows_requirements(step)
                    node = cases[step.decision.id]
                    if (shown & node.asked).any():
                        written = written.overlaid(shown & node.asked, node.bindings.member(key))
                    unrecorded &= ~shown
        elif element is not None:
            spellings = [each for each in (element.binding, element.name, element.id) if each]
            key = next((each for each in spellings if cases.input(each).present.any()), element.binding)
            written = cases.input(key)
            unrecorded = ~written.present
            # Nodes list earlier decisions' results beside inputs, and those were never part of the request.
            for decision_id, name in cases.names.items() if is_input else ():
                if key in (name, decision_id):
                    unrecorded |= cases[decision_id].present
        return RequestValue(title or key, written, unrecorded, self._route.steps.program.dialect.inputs_as_written)

    def _shows_requirements(self, step: Step) -> Mask:
        """The rows in which the step's node lists all that the request had of what the step requires.

        Once an agent that has bindings is asked, the node lists those instead, even if the agent is inside other logic.
        """
        node = self._cases[step.decision.id]
        in_full = self._cases.modes.where(lambda mode: mode in ("full", "redacted"))
        shown = node.present & (node.has_inputs | (in_full & ~node.is_agent))
        return shown & ~node.asked if any(agent.bindings for agent in step.needs.agents) else shown

    def _with_bindings(self, name: str, value: RequestValue) -> RequestValue:
        """With what agents were given of an unrecorded input, where a binding is that input or one of its fields."""
        assert self._route.recorded_steps is not None
        found: list[tuple[Path, Documents]] = []
        for step in self._route.recorded_steps.by_id.values():
            for binding in step.agent.bindings if step.agent else ():
                tree = step.program.parsed.expression(binding.feel)
                path = syntax.dotted(tree) if tree else None
                if path and path[0] == name and isinstance(step.visible.get(name), el.InputData):
                    found.append((path[1:], self._cases[step.decision.id].bindings.member(binding.name)))
        written, unrecorded, partial = value.written, value.unrecorded, self._cases.no_rows()
        known_fields: dict[Path, Mask] = {}
        for path, bound in sorted(found, key=lambda each: len(each[0])):
            rows = bound.present & (unrecorded | partial)
            written, unrecorded = written.with_value(path, rows, bound), unrecorded & ~rows
            if path:
                partial |= rows
                known_fields[path] = rows | known_fields.get(path, False)
        return replace(value, written=written, unrecorded=unrecorded, partial=partial, known_fields=known_fields)

    def _with_user_table(self, element: el.Element, value: RequestValue) -> RequestValue:
        """With what the user's table has and the trace lacks."""
        elements = filter(None, (element, self._route.recorded_element(element)))
        names = {name for each in elements for name in (each.binding, each.name, each.id)}
        columns = sorted(
            ((path[1:], texts) for path, texts in self._columns.items() if path[0] in names), key=lambda c: len(c[0])
        )
        if not columns:
            return value
        fields, recorded = [path for path, _ in columns], value.written.only(~value.unrecorded)
        in_table = mask(columns[0][1].is_not_null())
        partial = self._cases.no_rows() if value.partial is None else value.partial
        unknown = value.unrecorded | is_redacted(recorded) | partial
        wanted = unknown.copy()
        for gap in value.gaps([()]):
            wanted |= gap.rows
        for path, texts in columns if self._fill else ():
            if path:
                wanted |= ~recorded.at(path).present & mask(texts != "null")
            else:
                wanted |= mask(texts.str.starts_with("{")) & ~same_values(recorded, Documents(texts), exactly=True)
        wanted &= in_table
        rows = np.flatnonzero(wanted)
        cells = zip(
            recorded.take(rows).listed(), unknown[rows], *(each.gather(rows) for _, each in columns), strict=True
        )
        merged = [
            _merged(text, dict(zip(fields, added, strict=True)), self._fill or is_unknown)
            for text, is_unknown, *added in cells
        ]
        if merged:
            filled = Documents(pl.Series(merged, dtype=pl.String)).take(np.maximum(np.cumsum(wanted) - 1, 0))
            recorded = recorded.overlaid(wanted, filled)
        # An object counts as known once every field that its type declares is there.
        objects = {path[:end] for path in fields for end in range(len(path))}
        model, known = self._route.steps.program.model, {*fields, *objects}
        complete = [each for each in objects if all((*each, k) in known for k in declared_fields(model, element, each))]
        return replace(
            value,
            written=recorded,
            unrecorded=value.unrecorded & ~in_table,
            partial=partial | (unknown & in_table),
            known_fields=value.known_fields | {path: in_table | value.known_fields.get(path, False) for path in fields},
            complete_objects=dict.fromkeys(complete, in_table),
            as_recorded=value,
        )


def _merged(recorded: str | None, added: dict[Path, str], fill: bool) -> str | None:
    try:
        value: Any = MARKER if recorded is None else json.loads(recorded)
        for path, text in added.items():
            nested = json.loads(text)
            for key in reversed(path):
                nested = {key: nested}
            value = _filled(value, nested, fill)
        return json_text(value)
    except RecursionError:
        return recorded


def _filled(value: Any, added: Any, fill: bool) -> Any:
    if value == MARKER:
        return added
    if not (isinstance(value, dict) and isinstance(added, dict)):
        return value
    new = {key: item for key, item in added.items() if fill and item is not None}
    return new | {key: _filled(item, added[key], fill) if key in added else item for key, item in value.items()}
