"""From the `overrides` that a user passes to checked overrides. A mistyped name would otherwise change nothing."""

from collections.abc import Iterator, Mapping
from decimal import Decimal

from verdict_analytics.engine.columnar.documents import Path
from verdict_analytics.engine.program import Program
from verdict_analytics.errors import VerdictAnalyticsError, unknown, warn
from verdict_analytics.feel import syntax
from verdict_analytics.feel.builtins import builtins_of
from verdict_analytics.feel.convert import from_python
from verdict_analytics.feel.errors import FeelError
from verdict_analytics.model import elements as el
from verdict_analytics.records.case_table.kinds import NO_VALUE, Kind
from verdict_analytics.records.cases.columns import cases_by_model
from verdict_analytics.replay.inputs.steps import steps_of
from verdict_analytics.replay.inputs.supplied import Supplement, declared_fields
from verdict_analytics.replay.run.overrides import Override, Overrides
from verdict_analytics.store.session import Session

# The kinds of value that have no fields, or only those that the case table lists.
_CLOSED = NO_VALUE | {Kind.OBJECT, Kind.BOOLEAN, Kind.WHOLE, Kind.LONG, Kind.HUGE, Kind.VAST, Kind.FRACTION, Kind.TEXT}


class _Fields:
    """The paths of the inputs that the traces have, the user supplies, or the candidate declares or reads."""

    def __init__(self, session: Session, program: Program, supplement: Supplement | None) -> None:
        self.program, self.inputs = program, {data.binding: data for data in program.model.inputs}
        steps = steps_of(program, program.plan([decision.id for decision in program.decisions])).by_id.values()
        self.read = {path for step in steps for path in step.needs.paths if path[0] in self.inputs}
        recorded = [column for model in cases_by_model(session) for root in model.names for column in root.walk()]
        supplied = supplement.paths if supplement else ()
        paths = [*self.read, *supplied, *(each.path for each in recorded), *self._declared()]
        self.known = {path[:end] for path in paths if path[0] in self.inputs for end in range(1, len(path) + 1)}
        # What is beneath a list, a large map or a value in the user's own table is not listed.
        self.open = {*supplied, *(each.path for each in recorded if each.kinds - _CLOSED)}

    def _declared(self) -> Iterator[Path]:
        paths: list[Path] = [(name,) for name in self.inputs]
        for path in paths:
            yield path
            if len(path) <= 4:  # a type may hold itself
                paths += [(*path, key) for key in declared_fields(self.program.model, self.inputs[path[0]], path[1:])]

    def has(self, path: Path) -> bool:
        return path in self.known or any(path[:end] in self.open for end in range(1, len(path)))

    def find(self, name: str) -> Path:
        """The path that a user wrote, with its input named by variable, name or id."""
        for data in sorted(self.inputs.values(), key=lambda each: -len(each.binding)):
            for spelling in filter(None, (data.binding, data.name, data.id)):
                if name == spelling or name.startswith(f"{spelling}."):
                    rest = name[len(spelling) :]
                    dotted = [path for path in sorted(self.known) if ".".join(path) == data.binding + rest]
                    if self.has(path := dotted[0] if dotted else (data.binding, *rest.split(".")[1:])):
                        return path
        if self.program.graph.find(name, el.Decision):
            raise VerdictAnalyticsError(
                f"{name!r} is a decision, and `overrides` sets inputs. Override what it reads, or edit the model."
            )
        raise self.unknown("input field to override", name)

    def unknown(self, what: str, name: str) -> VerdictAnalyticsError:
        ends = [path for path in sorted(self.known) if path[-1].casefold() == name.casefold()]
        if ends:
            return VerdictAnalyticsError(f"Unknown {what} {name!r}. Did you mean: {'.'.join(ends[0])}?")
        return unknown(what, name, map(".".join, self.known))


def read_overrides(session: Session, given: object, program: Program, supplement: Supplement | None) -> Overrides:
    if not isinstance(given, Mapping):
        raise VerdictAnalyticsError('`overrides` maps fields to FEEL, like {"Loan.amount": "Loan.amount * 1.1"}.')
    fields, found = _Fields(session, program, supplement), list[Override]()
    for name, value in given.items():
        input_name, *keys = fields.find(str(name).strip())
        override = Override(input_name, tuple(keys), _feel_text(str(name), value))
        _check_text(override, fields)
        for other in found:
            if other.input_name == input_name and other.overlaps(override.fields):
                raise VerdictAnalyticsError(f"`overrides` sets both {other.title} and {override.title}. Keep one.")
        if not any(path[0] == input_name and override.overlaps(path[1:]) for path in fields.read):
            warn(f"The candidate does not read {override.title}, so overriding it changes no result.")
        found.append(override)
    return tuple(found)


def _feel_text(name: str, value: object) -> str:
    if isinstance(value, str) and value.strip():
        return value.strip()
    try:
        constant = from_python(value, as_written=True)
    except FeelError:
        constant = ""
    if isinstance(constant, Decimal):
        return format(constant, "f")
    if constant is None or isinstance(constant, bool):
        return "null" if constant is None else str(constant).lower()
    raise VerdictAnalyticsError(f"The override of {name} is {value!r}. Give FEEL text, a number, a boolean or None.")


def _check_text(override: Override, fields: _Fields) -> None:
    program, place = fields.program, f"In the override of {override.title}"
    if (tree := program.parsed.expression(override.text)) is None:
        cause = str(program.parsed.error(override.text)).rstrip(".")
        raise VerdictAnalyticsError(f"{place}, {override.text!r} is not FEEL: {cause}. Correct it.")
    functions = {*builtins_of(program.dialect), *(bkm.name for bkm in program.model.bkms)}
    for path in sorted(syntax.free_paths(tree)):
        name = ".".join(path)
        if path[0] in fields.inputs:
            if not fields.has(path):
                raise VerdictAnalyticsError(f"{place}: {fields.unknown('input field', name)}")
        elif program.graph.find(path[0], el.Decision):
            raise VerdictAnalyticsError(f"{place}, {path[0]!r} is a decision. An override can read only inputs.")
        elif path[0] not in functions:
            raise VerdictAnalyticsError(f'{place}: {fields.unknown("name", name)} Text needs its quotes: "{name}".')
