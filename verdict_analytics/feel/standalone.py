"""One expression, outside any model."""

from collections.abc import Iterator, Mapping
from typing import Any

from verdict_analytics.errors import warn
from verdict_analytics.feel import interpreter
from verdict_analytics.feel.convert import from_python
from verdict_analytics.feel.dialects import dialect_named
from verdict_analytics.feel.errors import FeelError
from verdict_analytics.feel.parser import Names, parse
from verdict_analytics.feel.runtime import Runtime
from verdict_analytics.feel.values import Value


def evaluate(text: str, variables: Mapping[str, Any] | None = None, *, dialect: str = "verdict") -> Any:
    """Evaluate a FEEL expression. The result can be used as a variable here, or as an input of a model.

    Args:
        text: The expression.
        variables: The values of the names that it uses. A name that is not given is null.
        dialect: `"verdict"` answers as Verdict does, faults included. `"dmn"` follows the specification.

    Returns:
        The value. A number is a `Decimal`, and null is `None`. `str()` of a date, time or duration is its FEEL
        spelling.

    Raises:
        VerdictAnalyticsError: If the text does not parse, calls an unknown function, or passes a limit.

    Example:
        >>> va.feel.evaluate("Monthly Income * 12", {"Monthly Income": 2500})
        Decimal('30000')
        >>> va.feel.evaluate("1.1 + 2.2 = 3.3"), va.feel.evaluate("1.1 + 2.2 = 3.3", dialect="dmn")
        (False, True)
        >>> str(va.feel.evaluate('date("2026-01-31") + duration("P1M")'))
        '2026-02-28'
    """
    if not isinstance(text, str):
        raise FeelError(f"A FEEL expression is a str, not a {type(text).__name__}.")
    runtime = Runtime(dialect=dialect_named(dialect))
    scope = {} if variables is None else from_python(variables, as_written=runtime.dialect.inputs_as_written)
    if not isinstance(scope, dict):
        raise FeelError(f"`variables` is a dict of names and values, not a {type(variables).__name__}.")
    result = interpreter.evaluate(parse(text, Names(scope, fields=set(_keys(scope))), runtime.dialect), scope, runtime)
    for message in runtime.diagnostics:
        warn(message)
    if runtime.null_conditions:
        warn(f"In this expression, {runtime.null_condition_message()}.")
    return result


def _keys(value: Value) -> Iterator[str]:
    if isinstance(value, dict):
        yield from value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _keys(item)
