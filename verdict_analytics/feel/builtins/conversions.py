"""`string`, `number` and `range`: between values and text. The temporal conversions are in `dates.py`."""

import re
from decimal import Decimal

from verdict_analytics.feel import syntax as s
from verdict_analytics.feel.builtins.registry import builtin, builtins_of
from verdict_analytics.feel.dialects import DMN
from verdict_analytics.feel.errors import FeelLimitError, FeelSyntaxError
from verdict_analytics.feel.numbers import read_number
from verdict_analytics.feel.operators import compare
from verdict_analytics.feel.parser import parse
from verdict_analytics.feel.runtime import Runtime
from verdict_analytics.feel.values import Range, Value, spelled

_NUMBER = re.compile(r"-?(?:\d+(?:\.\d+)?|\.\d+)(?:[eE][+-]?\d+)?", re.ASCII)
_PARSE_COST = 20  # per character, in list items


@builtin("string", "from: any", runtime=True)
def string(runtime: Runtime, value: Value) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return runtime.join(spelled(runtime.admit(value), runtime.dialect))


@builtin("number", "from: string")
@builtin("number", "from: string", "grouping separator: string|null", "decimal separator: string|null")
def number(text: str, grouping: str | None = None, point: str | None = None) -> Decimal | None:
    if grouping not in (None, " ", ",", ".") or point not in (None, ",", ".") or grouping == (point or "."):
        return None
    text = text.replace(grouping, "") if grouping else text
    if point == ",":
        text = text.translate(str.maketrans(",.", ".,"))
    try:
        return read_number(text) if _NUMBER.fullmatch(text) else None
    except FeelLimitError:
        return None


@builtin("range", "from: string", runtime=True, only=DMN)
def range_(runtime: Runtime, text: str) -> Range | None:
    """Both ends must be constants of one kind, in order."""
    runtime.work(_PARSE_COST * len(text))
    try:
        node = parse(text, dialect=DMN)
    except FeelSyntaxError:
        return None
    if not isinstance(node, s.Interval):
        return None
    start, end = _constant(node.start, runtime), _constant(node.end, runtime)
    return Range(start, end, node.start_included, node.end_included) if compare("<=", start, end, DMN) else None


def _constant(node: s.Tree, runtime: Runtime) -> Value:
    match node:
        case s.Literal(value):
            return value
        case s.Call(s.Name("date" | "time" | "date and time" | "duration" as name), (s.Literal(str(text)),), ()):
            return builtins_of(DMN)[name].call([text], runtime)
    return None
