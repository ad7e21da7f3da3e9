"""FEEL's values. Null, booleans, strings, numbers, lists and contexts are None, bool, str, Decimal, list and dict.

Values are shared freely, so nothing may change a list or a context once it is built. Python holds `True == Decimal(1)`
and FEEL does not: compare with `operators.equal`.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import TYPE_CHECKING, TypeAlias

from verdict_analytics.feel.numbers import number_text
from verdict_analytics.feel.temporal import Date, DateTime, DaysTime, Temporal, Time, YearsMonths

if TYPE_CHECKING:
    from verdict_analytics.feel.runtime import Runtime

Value: TypeAlias = "bool | str | Decimal | Temporal | Range | Callee | list[Value] | dict[str, Value] | None"
Variables: TypeAlias = Mapping[str, Value]


@dataclass(frozen=True, slots=True)
class Range:
    """An interval. With an `operator` it was written as `< 5` or `!= 5`, and an end that it lacks is unbounded."""

    start: Value
    end: Value
    start_included: bool
    end_included: bool
    operator: str | None = None

    @classmethod
    def compared(cls, operator: str, value: Value) -> Range:
        start, end = None if "<" in operator else value, None if ">" in operator else value
        return cls(start, end, operator in ("=", ">="), operator in ("=", "<="), operator)

    @property
    def operand(self) -> Value:
        """What the `operator` compares with."""
        return self.end if self.start is None else self.start

    def __str__(self) -> str:
        if self.operator:
            return f"{self.operator} {spell(self.operand)}"
        return f"{'(['[self.start_included]}{spell(self.start)}..{spell(self.end)}{')]'[self.end_included]}"


class Callee:
    """Any function value. Arguments that do not fit its parameters make the call null."""

    __slots__ = ()

    def call(self, arguments: Sequence[Value], runtime: Runtime) -> Value:
        raise NotImplementedError

    def call_named(self, arguments: Mapping[str, Value], runtime: Runtime) -> Value:
        raise NotImplementedError

    def takes(self, count: int) -> bool:
        raise NotImplementedError


@dataclass(frozen=True, slots=True, eq=False)
class Function(Callee):
    """A function that the model defines. `body` gets a fresh dict of every parameter; its errors pass through."""

    parameters: tuple[str, ...]
    body: Callable[[dict[str, Value], Runtime], Value] = field(repr=False)

    def call(self, arguments: Sequence[Value], runtime: Runtime) -> Value:
        if len(arguments) != len(self.parameters):
            return None
        return runtime.call(self.body, dict(zip(self.parameters, arguments, strict=True)))

    def call_named(self, arguments: Mapping[str, Value], runtime: Runtime) -> Value:
        return runtime.call(self.body, dict(arguments)) if arguments.keys() == set(self.parameters) else None

    def takes(self, count: int) -> bool:
        return count == len(self.parameters)

    def __str__(self) -> str:
        return "function"


_KINDS: dict[type, str] = {
    type(None): "null",
    bool: "boolean",
    str: "string",
    Decimal: "number",
    Date: "date",
    Time: "time",
    DateTime: "date and time",
    YearsMonths: "years and months duration",
    DaysTime: "days and time duration",
    list: "list",
    dict: "context",
    Range: "range",
}
_PLAIN_KEY = re.compile(r"(?![\d ])[\w? ]+(?<! )")
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r", "\t": "\\t"})


def kind(value: Value) -> str:
    """FEEL's name for the value's type."""
    return _KINDS.get(type(value), "function")


def spell(value: Value) -> str:
    """The value as `string()` writes it inside a list: strings quoted, keys in order, temporals bare."""
    return "".join(spelled(value))


def spelled(value: Value) -> Iterator[str]:
    """`spell` in pieces, for a caller that may stop early."""
    if isinstance(value, list):
        yield "["
        for at, item in enumerate(value):
            yield ", " if at else ""
            yield from spelled(item)
        yield "]"
    elif isinstance(value, dict):
        yield "{"
        for at, (key, item) in enumerate(sorted(value.items())):
            yield f"{', ' if at else ''}{key if _PLAIN_KEY.fullmatch(key) else spell(key)}: "
            yield from spelled(item)
        yield "}"
    else:
        yield _spell_single(value)


def _spell_single(value: Value) -> str:
    match value:
        case None:
            return "null"
        case bool():
            return "true" if value else "false"
        case str():
            return f'"{value.translate(_ESCAPES)}"'
        case Decimal():
            return number_text(value)
    return str(value)


Scope: TypeAlias = Variables  # the old name
