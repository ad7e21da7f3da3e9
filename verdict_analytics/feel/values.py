"""FEEL's values. Null, booleans, strings, numbers, lists and contexts are None, bool, str, Decimal, list and dict.

Values are shared freely, so nothing may change a list or a context once it is built. Python holds `True == Decimal(1)`
and FEEL does not: compare with `operators.equal`.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, TypeAlias

from verdict_analytics.feel.dialects import VERDICT, Dialect
from verdict_analytics.feel.numbers import EXACT
from verdict_analytics.feel.parser.tokens import is_plain_name
from verdict_analytics.feel.temporal import Date, DateTime, DaysTime, Temporal, Time, YearsMonths

Value: TypeAlias = (
    "bool | str | Decimal | Temporal | CalendarName | Range | Callee | list[Value] | dict[str, Value] | None"
)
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
    """Any function value. Arguments that do not fit its parameters make the call null.

    `runtime` is a `runtime.Runtime`, which cannot be named here because it is built on these values.
    """

    __slots__ = ()

    def call(self, arguments: Sequence[Value], runtime: Any) -> Value:
        raise NotImplementedError

    def call_named(self, arguments: Mapping[str, Value], runtime: Any) -> Value:
        raise NotImplementedError

    def takes(self, count: int) -> bool:
        raise NotImplementedError


@dataclass(frozen=True, slots=True)
class CalendarName:
    """What Verdict's `day of week` and `month of year` give: a Go enumeration, which is neither string nor number.

    `string()` gives its name, a trace holds its number, and it equals nothing.
    """

    function: str
    name: str
    number: int

    def __str__(self) -> str:
        return self.name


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
    CalendarName: "calendar name",
}
_ESCAPES = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r", "\t": "\\t"}
_TO_ESCAPE = re.compile(r'["\\]|[^ -~]')


def as_list(value: Value) -> list[Value]:
    """A list as it is, and any other value, even null, as a list of one."""
    return value if isinstance(value, list) else [value]


def kind(value: Value) -> str:
    """FEEL's name for the value's type."""
    return _KINDS.get(type(value), "function")


def spell(value: Value, dialect: Dialect = VERDICT) -> str:
    """The value as `string()` writes it inside a list: strings quoted, keys in order, temporals bare."""
    return "".join(spelled(value, dialect))


def spelled(value: Value, dialect: Dialect) -> Iterator[str]:
    """`spell` in pieces, for a caller that may stop early."""
    if isinstance(value, list):
        yield "["
        for at, item in enumerate(value):
            yield ", " if at else ""
            yield from spelled(item, dialect)
        yield "]"
    elif isinstance(value, dict):
        yield "{"
        for at, (key, item) in enumerate(sorted(value.items())):
            yield f"{', ' if at else ''}{key if is_plain_name(key) else spell(key)}: "
            yield from spelled(item, dialect)
        yield "}"
    else:
        yield _spell_single(value, dialect)


def _spell_single(value: Value, dialect: Dialect) -> str:
    match value:
        case None:
            return "null"
        case bool():
            return "true" if value else "false"
        case str():
            return f'"{_TO_ESCAPE.sub(_escaped, value)}"'
        case Decimal():  # plain digits, with no exponent and no trailing zeros
            return format(EXACT.normalize(dialect.numbers.significant(value)), "f") if value else "0"
    return str(value)


def _escaped(match: re.Match[str]) -> str:
    character, code = match[0], ord(match[0])
    if character in _ESCAPES or character.isprintable():
        return _ESCAPES.get(character, character)
    return f"\\u{code:04X}" if code <= 0xFFFF else f"\\U{code:06X}"
