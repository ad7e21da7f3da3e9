"""Declaring built-ins. A declaration gives each parameter's domain, and an argument outside it makes the call null."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, TypeVar

from verdict_analytics.feel.dialects import Dialect
from verdict_analytics.feel.numbers import digits
from verdict_analytics.feel.runtime import CHARACTERS_PER_ITEM, Runtime
from verdict_analytics.feel.temporal import Date, DateTime, DaysTime, Time, YearsMonths
from verdict_analytics.feel.values import Callee, Range, Value

_DOMAINS: dict[str, tuple[type, ...]] = {
    "any": (object,),
    "null": (type(None),),
    "boolean": (bool,),
    "number": (Decimal,),
    "string": (str,),
    "date": (Date,),
    "time": (Time,),
    "datetime": (DateTime,),
    "months": (YearsMonths,),
    "days": (DaysTime,),
    "list": (list,),
    "context": (dict,),
    "range": (Range,),
    "function": (Callee,),
    "point": (Decimal, str, Date, Time, DateTime, YearsMonths, DaysTime),
}
_F = TypeVar("_F", bound=Callable[..., Any])


@dataclass(frozen=True, slots=True)
class _Parameter:
    names: tuple[str, ...]
    domain: tuple[type, ...]
    optional: bool
    repeats: bool

    @classmethod
    def read(cls, text: str) -> "_Parameter":
        names, _, domains = text.partition(": ")
        domain = tuple(type_ for name in domains.split("|") for type_ in _DOMAINS[name])
        return cls(tuple(names.strip("*?").split("|")), domain, names.endswith("?"), names.startswith("*"))

    def converted(self, value: Value) -> Value:
        """A value stands for a list of one where a list is wanted, and the other way round."""
        if list in self.domain:
            return None if value is None else [value]
        return value[0] if isinstance(value, list) and len(value) == 1 else value


@dataclass(frozen=True, slots=True)
class _Form:
    """One signature of a built-in."""

    parameters: tuple[_Parameter, ...]
    function: Callable[..., Value]
    wants_runtime: bool
    counts: range

    def accepted(self, arguments: Sequence[Value]) -> list[Value] | None:
        if len(arguments) not in self.counts:
            return None
        accepted = []
        for position, value in enumerate(arguments):
            parameter = self.parameters[min(position, len(self.parameters) - 1)]
            if not isinstance(value, parameter.domain):
                value = parameter.converted(value)
                if not isinstance(value, parameter.domain):
                    return None
            accepted.append(value)
        return accepted

    def positioned(self, named: Mapping[str, Value]) -> list[Value] | None:
        """Named arguments in order. One that is left out is null, unless it is optional."""
        arguments, used = [], 0
        for parameter in self.parameters:
            name = next((name for name in parameter.names if name in named), None)
            used += name is not None
            if name is not None or not parameter.optional:
                arguments.append(named.get(name or ""))
        return arguments if used == len(named) else None

    def run(self, arguments: list[Value], runtime: Runtime) -> Value:
        for value in arguments:
            if type(value) is str:
                runtime.work(len(value) // CHARACTERS_PER_ITEM)
            elif type(value) is Decimal:
                runtime.work(digits(value))
        return self.function(runtime, *arguments) if self.wants_runtime else self.function(*arguments)


@dataclass(frozen=True, slots=True, eq=False)
class Builtin(Callee):
    name: str
    forms: list[_Form] = field(default_factory=list, repr=False)

    def call(self, arguments: Sequence[Value], runtime: Runtime) -> Value:
        for form in self.forms:
            if (accepted := form.accepted(arguments)) is not None:
                return form.run(accepted, runtime)
        return None

    def call_named(self, arguments: Mapping[str, Value], runtime: Runtime) -> Value:
        for form in self.forms:
            positioned = form.positioned(arguments)
            if positioned is not None and (accepted := form.accepted(positioned)) is not None:
                return form.run(accepted, runtime)
        return None

    def takes(self, count: int) -> bool:
        return any(count in form.counts for form in self.forms)

    def __str__(self) -> str:
        return "function"


BUILTINS: dict[str, Builtin] = {}


def builtin(name: str, *parameters: str, runtime: bool = False) -> Callable[[_F], _F]:
    """Add a signature to a built-in; a call uses the first that fits. With `runtime`, that is passed first.

    A parameter is "name: domain". Alternative names and domains are joined by "|"; "name?" may be left out, and
    "*name" takes one argument or more.
    """
    declared = tuple(map(_Parameter.read, parameters))
    most = 2**31 if declared and declared[-1].repeats else len(declared)
    counts = range(sum(not parameter.optional for parameter in declared), most + 1)

    def register(function: _F) -> _F:
        BUILTINS.setdefault(name, Builtin(name)).forms.append(_Form(declared, function, runtime, counts))
        return function

    return register


def builtins_of(dialect: Dialect) -> Mapping[str, Builtin]:
    """The built-in functions that a dialect has, by name."""
    return BUILTINS
