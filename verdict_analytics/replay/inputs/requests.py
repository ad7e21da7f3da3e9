"""Rebuild what each caller sent, from the inputs that the root's children recorded and from the user's own table."""

import json
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from verdict_analytics.engine.columnar.documents import Documents, Mask, Path, json_text, mask, repeated, where
from verdict_analytics.engine.columnar.vectors import Json
from verdict_analytics.engine.once import once
from verdict_analytics.model import elements as el
from verdict_analytics.model.logic import result_key
from verdict_analytics.replay.compare import same_texts
from verdict_analytics.replay.inputs.recorded import Recorded
from verdict_analytics.replay.inputs.route import Route
from verdict_analytics.replay.inputs.steps import Step
from verdict_analytics.replay.inputs.supplied import Columns, declared_fields
from verdict_analytics.replay.outcomes import NOT_RECORDED, REDACTED, Gap

MARKER = '"[redacted]"'


@dataclass(eq=False)
class Given:
    """One name of the request."""

    name: str
    vector: Json
    lacking: Mask
    recorded: "Given | None" = None  # without what the user supplied
    partial: Mask | None = None  # rows that have only the user's `fields`
    fields: list[Path] = field(default_factory=list)
    wholes: list[Path] = field(default_factory=list)  # objects that those fields make up entirely

    @once
    def redacted(self) -> Mask:
        """Rows that may have a redacted value somewhere."""
        return self.vector.documents.holding(MARKER)

    def texts(self, path: Path) -> pl.Series:
        return self.vector.documents.member((*self.vector.path, *path))

    def gaps(self, paths: list[Path]) -> list[Gap]:
        found = [Gap(self.lacking, NOT_RECORDED, f"{self.name} was not recorded")]
        for path in paths:
            title = ".".join((self.name, *path))
            covered = path in self.wholes or any(path[: len(known)] == known for known in self.fields)
            if self.partial is not None and not covered:
                found.append(Gap(self.partial, NOT_RECORDED, f"{title} was neither recorded nor supplied"))
            if self.redacted.any():
                for end in range(len(path) + 1):
                    texts, title = self.texts(path[:end]), ".".join((self.name, *path[:end]))
                    whole = end == len(path)
                    inside = texts.str.contains(MARKER, literal=True) & (texts.str.starts_with("[") | whole)
                    found.append(Gap(mask((texts == MARKER) | inside), REDACTED, f"{title} was redacted"))
        return found

    def altered(self, paths: list[Path]) -> Mask:
        """Rows where the user's table adds something that the recorded evaluation saw as null."""
        found = np.zeros(len(self.lacking), np.bool_)
        if (recorded := self.recorded) is not None:
            for path in paths:
                found |= mask(recorded.texts(path).ne_missing(self.texts(path)))
            for gap in recorded.gaps(paths):
                found &= ~gap.rows
        return found


class RebuiltRequests:
    """With `fill`, the user's table also adds fields to inputs that were recorded."""

    def __init__(self, route: Route, columns: Columns, fill: bool) -> None:
        self.route, self.cases, self._columns, self._fill = route, route.cases, columns, fill
        self.inputs = {data.id: self.input(data) for data in route.steps.plan.inputs}
        for step in route.steps.by_id.values():
            for name, source in step.reads.items():
                if given := self.inputs.get(source.id):
                    given.vector.documents.expect((*given.vector.path, *path) for path in step.paths(name))

    def supplied(self, decision: el.Decision) -> tuple[Mask, Given] | None:
        """The rows in which the caller supplied this decision's value, and that value."""
        cases, own = self.cases, self.route.own_step(decision)
        rows = ~cases[self.route.recorded_id(decision)].present
        if not rows.any() or (self.route.own and not own):
            return None
        spelled = own.decision if own else decision
        given = self._recorded(spelled)
        if own is None or spelled.id in {each.id for each in own.plan.returns}:
            returned = cases.outputs.member((result_key(spelled),))
            texts = where(mask(returned.is_not_null()), returned, where(~given.lacking, given.texts(())))
            given = replace(given, vector=Json(Documents(texts)), lacking=given.lacking & mask(returned.is_null()))
        if own is None:
            # A value with no node was supplied, unless it is the output of a decision that has since been renamed.
            rows &= ~given.lacking
            paired = {self.route.recorded_id(each) for each in self.route.steps.program.decisions}
            for other in set(cases.decision_ids) - paired:
                rows &= ~same_texts(cases[other].texts, given.texts(()))
        elif cases.failed.any():
            rows &= ~cases.failed | self._reached(own.decision)
        return (rows, self._completed(decision, given)) if rows.any() else None

    def _reached(self, decision: el.Decision) -> Mask:
        assert self.route.own is not None
        depth, found = self.route.own.program.graph.depth, self.cases.none()
        for other in self.route.own.plan.decisions:
            if depth(other) >= depth(decision):
                found = found | self.cases[other.id].present
        return found

    def input(self, data: el.InputData) -> Given:
        given = self._recorded(self.route.own_element(data) if self.route.own else data, data.binding)
        if not self.route.own:
            # Nodes list earlier decisions' results beside inputs, and those were never part of the request.
            for decision_id, name in self.cases.names.items():
                if given.vector.path[0] in (name, decision_id):
                    given.lacking = given.lacking | self.cases[decision_id].present
        return self._completed(data, given)

    def _recorded(self, element: el.Element | None, title: str = "") -> Given:
        cases, lacking = self.cases, ~self.cases.none()
        texts, used, key = repeated(None, cases.size), [], title
        if element is not None and self.route.own:
            key = element.binding
            for step in self.route.own.by_id.values():
                if lacking.any() and key in step.program.requirements(step.decision):
                    node = cases[step.decision.id]
                    shown = self._shows_requirements(node, step)
                    rows = lacking & shown & (mask(node.inputs.texts.is_not_null()) | (self._in_full & ~node.is_agent))
                    texts, lacking = where(rows, node.inputs.texts, texts), lacking & ~rows
                    used.append(step.decision.id)
        elif element is not None:
            for key in dict.fromkeys(filter(None, (element.binding, element.name, element.id))):
                for decision_id in cases.decision_ids:
                    node = cases[decision_id]
                    if lacking.any() and node.inputs.texts.str.contains(json_text(key).decode(), literal=True).any():
                        rows = lacking & self._shows_requirements(node) & mask(node.inputs.member((key,)).is_not_null())
                        texts, lacking = where(rows, node.inputs.texts, texts), lacking & ~rows
                if not lacking.all():
                    break
            used = ["", key]
        documents = cases.documents.setdefault(tuple(used), Documents(texts))
        return Given(title or key, Json(documents, (key,)), lacking)

    @cached_property
    def _in_full(self) -> Mask:
        return mask(self.cases.traces["mode"].is_in(["full", "redacted"]))

    def _shows_requirements(self, node: Recorded, step: Step | None = None) -> Mask:
        """Once an agent is asked, the node holds its bindings instead, even if the agent is inside other logic."""
        if step and not any(agent.bindings for agent in step.needs.agents):
            return node.present
        failed = mask(node.column("error").is_not_null() | node.column("agent_error").is_not_null())
        asked = mask(node.column("agent_attempts").is_not_null()) | (node.is_agent & ~failed)
        if (failed & ~asked).any():
            asked |= mask(node.column("agent_prompt").is_not_null())
        return node.present & ~asked

    def _completed(self, element: el.Element, given: Given) -> Given:
        """With what the user's table has and the trace lacks."""
        own = self.route.own_element(element)
        names = {name for each in (element, own) if each for name in (each.binding, each.name, each.id)}
        columns = sorted(
            ((path[1:], texts) for path, texts in self._columns.items() if path[0] in names), key=lambda c: len(c[0])
        )
        if not columns:
            return given
        fields, recorded = [path for path, _ in columns], where(~given.lacking, given.texts(()))
        listed = mask(columns[0][1].is_not_null())
        unknown = given.lacking | mask(recorded == MARKER)
        wanted = unknown | given.redacted
        for path, texts in columns if self._fill else ():
            if path:
                wanted = wanted | mask(given.texts(path).is_null() & (texts != "null"))
            else:
                wanted = wanted | mask(texts.str.starts_with("{") & (texts != recorded))
        rows = np.flatnonzero(wanted & listed)
        cells = zip(recorded.gather(rows), *(texts.gather(rows) for _, texts in columns), strict=True)
        merged = [_merged(text, dict(zip(fields, added, strict=True)), self._fill) for text, *added in cells]
        documents = Documents(recorded.clone().scatter(rows, pl.Series(merged, dtype=pl.String)))
        # A value counts as whole once every field that its type declares is there.
        wholes = {path[:end] for path in fields for end in range(len(path))}
        model = self.route.steps.program.model
        complete = [
            w for w in wholes if all((*w, key) in {*fields, *wholes} for key in declared_fields(model, element, w))
        ]
        done = Given(given.name, Json(documents), given.lacking & ~listed, given)
        done.partial, done.fields, done.wholes = unknown & listed, fields, complete
        return done


def _merged(recorded: str | None, added: dict[Path, str], fill: bool) -> str | None:
    try:
        value: Any = _HOLE if recorded is None else json.loads(recorded)
        fill = fill or value == _HOLE
        for path, text in added.items():
            nested = json.loads(text)
            for key in reversed(path):
                nested = {key: nested}
            value = _filled(value, nested, fill)
        return json_text(value).decode()
    except RecursionError:
        return recorded


_HOLE = json.loads(MARKER)


def _filled(value: Any, added: Any, fill: bool) -> Any:
    if value == _HOLE:
        return added
    if not (isinstance(value, dict) and isinstance(added, dict)):
        return value
    new = {key: item for key, item in added.items() if fill and item is not None}
    return new | {key: _filled(item, added[key], fill) if key in added else item for key, item in value.items()}
