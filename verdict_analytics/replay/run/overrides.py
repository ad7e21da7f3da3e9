"""Inputs replaced by FEEL over the recorded inputs, for a stress test."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from verdict_analytics.engine.columnar.arrays import Mask
from verdict_analytics.engine.columnar.documents import Path
from verdict_analytics.engine.program import Program
from verdict_analytics.model import elements as el
from verdict_analytics.replay.decide.compute import compute
from verdict_analytics.replay.decide.context import RunContext
from verdict_analytics.replay.inputs.gaps import UNSUPPORTED, Gap, rows_of
from verdict_analytics.replay.inputs.request_values import RequestValue, differing
from verdict_analytics.replay.inputs.steps import Step


class Override(NamedTuple):
    input_name: str  # as FEEL names it
    fields: Path
    text: str

    @property
    def title(self) -> str:
        return ".".join((self.input_name, *self.fields))

    def overlaps(self, fields: Path) -> bool:
        """Whether it sets these fields of its input, something inside them, or something that holds them."""
        shared = min(len(fields), len(self.fields))
        return fields[:shared] == self.fields[:shared]


Overrides = tuple[Override, ...]


def override_step(program: Program, override: Override) -> Step:
    """The override's text as a step of the first layer, which sees every input and BKM and no decision."""
    plan = replace(program.plan(), inputs=program.model.inputs, bkms=program.model.bkms)
    logic = el.LiteralExpression("", override.text)
    decision = replace(min(program.decisions, key=program.graph.depth), name=override.title, logic=logic)
    return Step(program, plan, decision, {data.binding: data for data in plan.inputs})


@dataclass(eq=False)
class _OverriddenValue(RequestValue):
    """`as_recorded` is the value before any override."""

    applied: list[tuple[Override, Hashable, list[Gap]]] = field(default_factory=list)  # each with its logic and gaps

    def _gaps_at(self, path: Path) -> list[Gap]:
        assert self.as_recorded is not None
        involved = [(override, gaps) for override, _, gaps in self.applied if override.overlaps(path)]
        is_replaced = any(len(override.fields) <= len(path) for override, _ in involved)
        return [gap for _, gaps in involved for gap in gaps] + ([] if is_replaced else self.as_recorded.gaps([path]))

    def altered(self, paths: list[Path]) -> Mask:
        assert self.as_recorded is not None
        found = self.as_recorded.altered(paths)
        for override, _, gaps in self.applied:
            for path in filter(override.overlaps, paths):
                inner = max(path, override.fields, key=len)
                found |= differing(self.as_recorded.written.at(inner), self.written.at(inner))
                found |= rows_of([*gaps, *self.as_recorded.gaps([inner])], len(found))
        return found

    def overrides_of(self, paths: list[Path]) -> Hashable:
        return tuple((each, logic) for each, logic, _ in self.applied if any(map(each.overlaps, paths)))


def overridden_inputs(context: RunContext, overrides: Sequence[Override]) -> dict[str, RequestValue]:
    """The inputs that the overrides change, by id. `context` has the recorded inputs, which every override reads."""
    program, found = context.route.steps.program, dict[str, _OverriddenValue]()
    for override in overrides:
        data = next((each for each in program.model.inputs if each.binding == override.input_name), None)
        if data is None:  # as in a variant that does not have that input yet
            continue
        recorded, step = context.input(data), override_step(program, override)
        if data.id not in found:
            found[data.id] = _OverriddenValue(
                recorded.name, recorded.written, recorded.unrecorded, recorded.as_written, as_recorded=recorded
            )
        value, outcome = found[data.id], compute(context, step, context.cases.all_rows())
        gaps = [gap._replace(detail=f"for the override of {override.title}, {gap.detail}") for gap in outcome.gaps]
        gaps.append(Gap(outcome.failed, UNSUPPORTED, f"the override of {override.title} fails"))
        in_list = recorded.written.lists_above(override.fields)
        gaps.append(Gap(in_list, UNSUPPORTED, f"the override of {override.title} leads through a list"))
        # A field that the request lacked stays out of it if its new value is null.
        rows = outcome.done & ~in_list & (recorded.written.at(override.fields).present | ~outcome.written.is_null)
        value.written = value.written.with_value(override.fields, rows, outcome.written)
        value.applied.append((override, step.needs.fingerprint, gaps))
    return dict(found)
