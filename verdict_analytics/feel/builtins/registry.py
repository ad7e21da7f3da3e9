"""Declaring built-ins. A declaration gives each parameter's domain, and an argument outside it makes the call null."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, TypeVar

from verdict_analytics.feel.dialects import DMN, VERDICT, Dialect
from verdict_analytics.feel.numbers import Binary, digits, is_whole
from verdict_analytics.feel.runtime import CHARACTERS_PER_ITEM, Runtime
from verdict_analytics.feel.temporal import Date, DateTime, DaysTime, Time, YearsMonths
from verdict_analytics.feel.values import Callee, Range, Value

_DOMAINS: dict[str, tuple[type, ...]] = {
    "any": (object,),
    "null": (type(None),),
    "boolean": (bool,),
    "number": (Decimal,),
    "position": (Decimal,),
    "formula": (Decimal, Binary),  # a number that the function only hands on to the dialect's NumberSystem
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
    name: str
    domain: tuple[type, ...]
    optional: bool
    repeats: bool
    gathers: bool
    must_be_whole: bool

    @classmethod
    def read(cls, text: str, dialect: Dialect) -> "_Parameter":
        names, _, domains = text.partition(": ")
        return cls(
            name=names.strip("*.?").split("/")[-1 if dialect is VERDICT else 0],
            domain=tuple(type_ for name in domains.split("|") for type_ in _DOMAINS[name]),
            optional=names.endswith("?") or names.startswith("..."),
            repeats=names.startswith("*"),
            gathers=names.startswith("..."),
            must_be_whole=domains == "position" and dialect.whole_positions,
        )


@dataclass(frozen=True, slots=True)
class _Form:
    """One signature of a built-in."""

    parameters: tuple[_Parameter, ...]
    function: Callable[..., Value]
    wants_runtime: bool
    counts: range
    dialect: Dialect

    def gathered(self, arguments: Sequence[Value]) -> Sequence[Value]:
        """Positional arguments, with those that a gathering parameter takes made into one list."""
        last = len(self.parameters) - 1
        if 0 <= last < len(arguments) and self.parameters[last].gathers:
            return [*arguments[:last], list(arguments[last:])]
        return arguments

    def accepted(self, arguments: Sequence[Value]) -> list[Value] | None:
        if len(arguments) not in self.counts:
            return None
        accepted = []
        parameters, last = self.parameters, len(self.parameters) - 1
        for position, value in enumerate(arguments):
            parameter = parameters[position if position < last else last]
            if not isinstance(value, parameter.domain):
                if list in parameter.domain and value is not None:
                    value = [value]
                elif self.dialect.unwraps_single_items and isinstance(value, list) and len(value) == 1:
                    value = value[0]
                if not isinstance(value, parameter.domain):
                    return None
            if parameter.must_be_whole and isinstance(value, Decimal) and not is_whole(value):
                return None
            accepted.append(value)
        return accepted

    def positioned(self, named: Mapping[str, Value]) -> list[Value] | None:
        """Named arguments in order."""
        wanted = [parameter.name for parameter in self.parameters if parameter.name in named or not parameter.optional]
        if named.keys() - wanted or (len(wanted) > len(named) and not self.dialect.omitted_arguments_are_null):
            return None
        return [named.get(name) for name in wanted]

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

    @property
    def takes_formula(self) -> bool:
        """Whether its first argument may still be a `Binary`, which saves writing that number's digits."""
        parameters = self.forms[0].parameters
        return bool(parameters) and Binary in parameters[0].domain

    def call(self, arguments: Sequence[Value], runtime: Runtime) -> Value:
        for form in self.forms:
            if (accepted := form.accepted(form.gathered(arguments))) is not None:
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


_BUILTINS: dict[Dialect, dict[str, Builtin]] = {VERDICT: {}, DMN: {}}


def builtins_of(dialect: Dialect) -> Mapping[str, Builtin]:
    """The built-in functions that a dialect has, by name."""
    return _BUILTINS[dialect]


def builtin(name: str, *parameters: str, runtime: bool = False, only: Dialect | None = None) -> Callable[[_F], _F]:
    """Add a signature to a built-in, in both dialects or `only` one; a call uses the first that fits.

    With `runtime`, that is passed first. A parameter is "name: domain", with alternative domains joined by "|".

    - "negand/from" has the first name in `dmn` and the second in `verdict`.
    - "name?" may be left out.
    - "*name" takes one argument or more, each passed by itself.
    - "...name" takes any number, passed as one list. Given by name, its value is passed as it is.
    """

    def register(function: _F) -> _F:
        for dialect in (only,) if only else _BUILTINS:
            declared = tuple(_Parameter.read(parameter, dialect) for parameter in parameters)
            most = 2**31 if declared and (declared[-1].repeats or declared[-1].gathers) else len(declared)
            counts = range(sum(not parameter.optional for parameter in declared), most + 1)
            form = _Form(declared, function, runtime, counts, dialect)
            _BUILTINS[dialect].setdefault(name, Builtin(name)).forms.append(form)
        return function

    return register
