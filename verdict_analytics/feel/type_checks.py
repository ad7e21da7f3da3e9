"""`instance of`, and the check of a function's typed parameters."""

from verdict_analytics.feel.runtime import Function, Runtime
from verdict_analytics.feel.syntax import Type
from verdict_analytics.feel.temporal import UTC_MIDNIGHT, Date, DateTime
from verdict_analytics.feel.values import Callee, Range, Value, kind

_ANY = Type("Any")
_SYNONYMS = {
    "dateTime": "date and time",
    "dayTimeDuration": "days and time duration",
    "yearMonthDuration": "years and months duration",
}
_SIMPLE = frozenset({"Any", "Null", "boolean", "string", "number", "date", "time", *_SYNONYMS.values()})
_GENERIC = frozenset({"list", "range", "context", "function"})


def instance_of(value: Value, type_: Type, runtime: Runtime) -> bool | None:
    """Null is an instance of nothing, though it may stand inside a list or context. An unknown type gives null."""
    if not (runtime.dialect.knows_model_types or _is_standard(type_)):
        return None
    return type_.name == "Null" if value is None else _conforms(value, type_, runtime)


def as_argument(value: Value, type_: Type, runtime: Runtime) -> tuple[bool, Value]:
    """Whether a value fits a parameter, and what the function then sees. An unknown type is not checked.

    A value stands for a list of one and the other way round, and a date for its midnight in UTC.
    """
    if not (runtime.dialect.knows_model_types or _is_standard(type_)) or _conforms(value, type_, runtime) is not False:
        return True, value
    wanted = _resolved(type_, runtime).name
    if wanted == "list" and not isinstance(value, list):
        value = [value]
    elif wanted == "date and time" and isinstance(value, Date):
        value = DateTime(value, UTC_MIDNIGHT)
    elif wanted != "list" and isinstance(value, list) and len(value) == 1:
        value = value[0]
    return bool(_conforms(value, type_, runtime)), value


def _is_standard(type_: Type) -> bool:
    """Whether it is built from FEEL's own type names alone, with every generic type given its parameters."""
    return type_.name in _SIMPLE if type_.arguments is None else all(map(_is_standard, type_.arguments))


def _resolved(type_: Type, runtime: Runtime) -> Type:
    """The definition behind a name that the model gives to a type."""
    for _ in range(len(runtime.types)):  # bounded, since definitions may go round in a circle
        if type_.arguments is not None or type_.name in _SIMPLE or type_.name not in runtime.types:
            break
        type_ = runtime.types[type_.name]
    return Type(_SYNONYMS[type_.name]) if type_.name in _SYNONYMS else type_


def _conforms(value: Value, type_: Type, runtime: Runtime) -> bool | None:
    """Whether a value may stand where the type is declared, as null always may."""
    type_ = _resolved(type_, runtime)
    name, arguments = type_.name, type_.arguments
    if value is None or name == "Any":
        return True
    if name not in _SIMPLE and name not in _GENERIC:
        return None
    if kind(value) != name or arguments is None:
        return kind(value) == name
    if isinstance(value, Callee):
        declared = value.types if isinstance(value, Function) else ()
        given = zip(arguments, declared, strict=False)
        return value.takes(len(arguments) - 1) and all(_is_subtype(sent, taken) for sent, taken in given)
    if isinstance(value, dict):
        fields = zip(type_.keys, arguments, strict=True)
        return all(key in value and _conforms(value[key], field, runtime) for key, field in fields)
    items = [value.start, value.end] if isinstance(value, Range) else value
    return isinstance(items, list) and all(_conforms(item, arguments[0], runtime) for item in items)


def _is_subtype(narrow: Type, wide: Type) -> bool:
    """Whether every value of one type is of the other. A type that is not standard counts as Any."""
    narrow, wide = (each if _is_standard(each) else _ANY for each in (narrow, wide))
    if wide.name == "Any" or narrow.name == "Null":
        return True
    if narrow.name != wide.name or narrow.arguments is None or wide.arguments is None:
        return narrow.name == wide.name
    if wide.name == "context":
        fields = dict(zip(narrow.keys, narrow.arguments, strict=True))
        wanted = zip(wide.keys, wide.arguments, strict=True)
        return all(key in fields and _is_subtype(fields[key], field) for key, field in wanted)
    # The last argument is a list's or range's item, or a function's result. Parameters compare the other way round.
    return (
        len(narrow.arguments) == len(wide.arguments)
        and _is_subtype(narrow.arguments[-1], wide.arguments[-1])
        and all(map(_is_subtype, wide.arguments[:-1], narrow.arguments[:-1]))
    )
