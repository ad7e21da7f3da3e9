"""Coerce an agent's answer to its declared type: generous about spelling, strict about meaning."""

import json
import re
from collections.abc import Callable
from decimal import Decimal

from verdict_analytics.engine.failures import quoted
from verdict_analytics.feel.convert import from_python, to_wire
from verdict_analytics.feel.numbers import read_number
from verdict_analytics.feel.temporal import go_time
from verdict_analytics.feel.values import Value, kind, spell
from verdict_analytics.model.elements import AnswerType

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?", re.ASCII)
_BOOLEANS = {"true": True, "yes": True, "false": False, "no": False}
_PARSERS: dict[str, Callable[[str], Value]] = {
    "number": lambda text: read_number(text) if _NUMBER.fullmatch(text) else None,
    "boolean": lambda text: _BOOLEANS.get(text.lower()),
    "date": go_time.parse_date,
    "time": go_time.parse_time,
    "date and time": go_time.parse_date_time,
    "days and time duration": go_time.parse_duration,
    "years and months duration": go_time.parse_duration,
}
_TYPE_NAMES = {
    **{name: name for name in (*_PARSERS, "string")},
    **dict.fromkeys(("integer", "long", "double", "decimal"), "number"),
    **dict.fromkeys(("datetime", "dateandtime"), "date and time"),
    "text": "string",
    "bool": "boolean",
    "daytimeduration": "days and time duration",
    "yearmonthduration": "years and months duration",
}


class WrongType(Exception):
    pass


def base_type(answer_type: AnswerType) -> str | None:
    """The FEEL type that an answer must have, or None where anything passes."""
    return _TYPE_NAMES.get(answer_type.type_ref.strip().rpartition(":")[2].lower())


def coerce(value: Value, answer_type: AnswerType) -> Value:
    if not answer_type.collection:
        return _coerce_one(value, answer_type)
    if not isinstance(value, list):
        raise WrongType(f"expected a list, got {_shown(value)}")
    return [_coerce_one(item, answer_type) for item in value]


def _coerce_one(value: Value, answer_type: AnswerType) -> Value:
    if answer_type.components:
        return _structure(value, answer_type)
    if answer_type.enumeration:
        return _choice(value, answer_type.enumeration)
    wanted = base_type(answer_type)
    result = _PARSERS[wanted](value.strip()) if isinstance(value, str) and wanted in _PARSERS else value
    if wanted and kind(result) != wanted:
        raise WrongType(f"expected a {wanted}, got {_shown(value)}")
    return result


def _structure(value: Value, answer_type: AnswerType) -> Value:
    fields = value
    if isinstance(value, str):
        try:
            fields = from_python(json.loads(value))
        except (ValueError, RecursionError):
            fields = None
    if not isinstance(fields, dict):
        names = ", ".join(name for name, _ in answer_type.components)
        raise WrongType(f"expected an object with fields {names}, got {_shown(value)}")
    for name, _ in answer_type.components:
        if name not in fields:
            raise WrongType(f"missing field {quoted(name)}")
    return {name: coerce(fields[name], inner) for name, inner in answer_type.components}


def _choice(value: Value, allowed: tuple[str, ...]) -> str:
    plain = str(to_wire(value)) if isinstance(value, Decimal) else "<nil>" if value is None else spell(value)
    text = value.strip() if isinstance(value, str) else plain
    if text in allowed:
        return text
    for choice in allowed:
        if choice.lower() == text.lower():
            return choice
    raise WrongType(f"{quoted(text[:200])} is not one of {', '.join(allowed)}")


def _shown(value: Value) -> str:
    return spell(value)[:200]
