"""The small changes to a model that the exported cases must notice."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from decimal import Context, Decimal
from functools import lru_cache

from verdict_analytics.engine.program import Program
from verdict_analytics.feel import syntax, temporal
from verdict_analytics.gates.regression.model_texts import PlacedText, deciding_texts
from verdict_analytics.model import elements as el
from verdict_analytics.replay.inputs.steps import steps_of

Quantity = Decimal | temporal.Temporal
Texts = dict[PlacedText, str]

# Comments and names are matched so that they are passed over. A minus is a number's own where it cannot subtract.
_TOKEN = re.compile(
    r'(?P<string>"(?:[^"\\]|\\.)*")|//.*|/\*[\s\S]*?\*/|(?P<boolean>\b(?:true|false)\b)'
    r"|date\s*\((?P<day>\s*\d+\s*,\s*\d+\s*,\s*\d+\s*)\)|[^\W\d]\w*"
    r"|(?P<lead>(?:^|\.\.|[<>=(\[,*/+])\s*(?=-))?(?P<number>(?(lead)-)(?:\d+(?:\.\d+)?|\.\d+)(?:[eE][+-]?\d{1,2})?)|\.\."
)
_FOREIGN = '"a value that no model uses"'
_DIGITS = 12  # a number moves in steps of its twelfth decimal digit, since results are compared to fourteen
_EXACT = Context(prec=100)
_OTHER_LABELS = 12
_OUTPUTS = ("then", "default_value")


@dataclass(frozen=True)
class Literal:
    """Where a literal stands in its text."""

    placed: PlacedText
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.placed.source.text[self.start : self.end]


@dataclass(frozen=True)
class Threshold:
    """A number, date, time or duration that moves one way. It stands in one place, or moves in several together."""

    name: str
    literals: tuple[Literal, ...]
    value: Quantity
    direction: int  # 1 or -1

    @property
    def reaches(self) -> tuple[int, int, int]:
        """The smallest move, a large one, and one past any recorded value, all in steps."""
        if isinstance(self.value, Decimal):
            return 1, 10 ** (_DIGITS + 1), 10 ** (_DIGITS + 18)
        return (1, 400, 100_000) if isinstance(self.value, temporal.Date) else _TIME_REACHES[type(self.value)]

    @property
    def step(self) -> Decimal:
        """A number's step. That of a date is a day, that of years and months a month, and any other is a second."""
        assert isinstance(self.value, Decimal)
        return Decimal(1).scaleb((self.value.adjusted() if self.value else 0) - _DIGITS)

    def moved(self, steps: int) -> Texts:
        steps *= self.direction
        if isinstance(self.value, Decimal):
            text = format(_EXACT.normalize(_EXACT.fma(self.step, steps, self.value)), "f")
        else:
            text = f'"{_later(self.value, steps)}"'
        return _replaced(self.literals, text)


_TIME_REACHES: dict[type, tuple[int, int, int]] = {
    temporal.YearsMonths: (1, 24, 2400),
    temporal.Time: (1, 3600, 86_400),
    temporal.DateTime: (1, 10**7, 3 * 10**9),
    temporal.DaysTime: (1, 10**7, 3 * 10**9),
}


@dataclass(frozen=True)
class Swap:
    """Another text in one place. A cell that is made to match anything needs a case for each label that it lets in."""

    name: str
    texts: Texts
    opens_cell: bool = False


def thresholds(program: Program) -> list[Threshold]:
    """Each quantity alone. One that repeats also moves as one throughout its column, and throughout its decision."""
    found: dict[tuple[Literal, ...], tuple[str, Quantity]] = {}
    in_column: dict[Hashable, list[Literal]] = defaultdict(list)
    in_owner: dict[Hashable, list[Literal]] = defaultdict(list)
    for placed in deciding_texts(program.model):
        for literal, value in _literals(placed):
            if not isinstance(value, str | bool) and not _is_shown_whenever_hit(program, placed):
                found[literal,] = f"{literal.text} in {placed}", value
                in_owner[placed.owner.id, value].append(literal)
                if placed.source.role == "when":
                    in_column[id(placed.node), placed.source.index, value].append(literal)
    for first, *others in (*in_column.values(), *in_owner.values()):
        name = f"{first.text} in {len(others) + 1} places of {first.placed.owner.title!r}"
        found.setdefault((first, *others), (name, found[first,][1]))
    names = _distinct([name for name, _ in found.values()])
    return [
        Threshold(f"{verb} {name}", literals, value, direction)
        for name, (literals, (_, value)) in zip(names, found.items(), strict=True)
        for verb, direction in (("raising", 1), ("lowering", -1))
    ]


def swaps(program: Program) -> list[Swap]:
    texts = [each for each in deciding_texts(program.model) if not _is_shown_whenever_hit(program, each)]
    labels: dict[Hashable, dict[str, None]] = defaultdict(dict)
    for placed in texts:
        strings = (literal.text for literal, value in _literals(placed) if isinstance(value, str))
        labels[_label_group(placed)].update(dict.fromkeys(strings))
    found = [swap for placed in texts for swap in _swaps(placed, list(labels[_label_group(placed)]))]
    return [replace(swap, name=name) for swap, name in zip(found, _distinct([s.name for s in found]), strict=True)]


def _swaps(placed: PlacedText, labels: list[str]) -> Iterator[Swap]:
    role, literals = placed.source.role, list(_literals(placed))
    if role in _OUTPUTS:
        yield Swap(f"changing {placed}", {placed: _FOREIGN})
    if role == "when" and literals and all(isinstance(value, str | bool) for _, value in literals):
        yield Swap(f"widening {placed}", {placed: "-"}, opens_cell=True)
    for literal, value in literals:
        others: list[str] = []
        if isinstance(value, bool):
            others = [str(not value).lower()]
        elif isinstance(value, str):
            others = [_FOREIGN, *(labels[:_OTHER_LABELS] if role in (*_OUTPUTS, "text") else ())]
        for other in others:
            if other != literal.text:
                target = "" if other == _FOREIGN else f" to {other}"
                yield Swap(f"changing {literal.text}{target} in {placed}", _replaced((literal,), other))


def _label_group(placed: PlacedText) -> Hashable:
    """The texts whose strings may stand in for one another: an output column's, or one text's own."""
    is_output = placed.source.role in (*_OUTPUTS, "output_values")
    return (id(placed.node), placed.source.index) if is_output else placed


def _is_shown_whenever_hit(program: Program, placed: PlacedText) -> bool:
    """Whether it is a constant output that any case which hits its rule shows in a decision's result."""
    table, owner = placed.node, placed.owner
    is_whole_decision = isinstance(owner, el.Decision) and not placed.path and isinstance(table, el.DecisionTable)
    return (
        is_whole_decision
        and getattr(table, "hit_policy", "") in ("U", "F", "A", "C", "R", "C+")
        and placed.source.role in _OUTPUTS
        and isinstance(program.parsed.expression(placed.source.text), syntax.Literal)
        and owner.id not in _run_by_others(program)
    )


@lru_cache(maxsize=4)
def _run_by_others(program: Program) -> frozenset[str]:
    """The decisions that also run inside another, as its fallback or through a service."""
    steps = steps_of(program, program.plan()).by_id.values()
    return frozenset(owner for step in steps for owner in step.needs.owners)


def _literals(placed: PlacedText) -> Iterator[tuple[Literal, Quantity | str | bool]]:
    for match in _TOKEN.finditer(placed.source.text):
        value: Quantity | str | bool | None
        if match[kind := "string"]:
            value = temporal.parse_temporal(match[kind][1:-1]) or match[kind]
        elif match[kind := "boolean"]:
            value = match[kind] == "true"
        elif match[kind := "day"]:
            value = temporal.make_date(*map(int, match[kind].split(",")))
        else:
            value = Decimal(match[kind]) if match[kind := "number"] else None
        if value is not None:
            yield Literal(placed, *match.span(kind)), value


def _replaced(literals: tuple[Literal, ...], new: str) -> Texts:
    texts: Texts = {}
    for literal in reversed(literals):
        text = texts.get(literal.placed, literal.placed.source.text)
        texts[literal.placed] = text[: literal.start] + new + text[literal.end :]
    return texts


def _later(value: temporal.Temporal, steps: int) -> temporal.Temporal | None:
    match value:
        case temporal.Date():
            return temporal.date_from_ordinal(max(1, min(value.ordinal + steps, temporal.Date(9999, 12, 31).ordinal)))
        case temporal.DateTime():
            return temporal.add_nanos(value, steps * temporal.SECOND)
        case temporal.Time():
            return replace(value, nanos=max(0, min(value.nanos + steps * temporal.SECOND, temporal.DAY - 1)))
        case temporal.YearsMonths():
            return temporal.YearsMonths(value.months + steps)
    return temporal.DaysTime(value.nanos + steps * temporal.SECOND)


def _distinct(names: list[str]) -> list[str]:
    seen: Counter[str] = Counter()
    numbered = []
    for name in names:
        seen[name] += 1
        numbered.append(name if seen[name] == 1 else f"{name} (occurrence {seen[name]})")
    return numbered
