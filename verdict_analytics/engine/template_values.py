"""The values that a prompt template sees, and the functions that it may call.

Verdict hands a template booleans as they are, every other scalar as its FEEL text ("null" for null), and lists and
contexts as indented JSON text. So `{{if .count}}` holds for 0, and `{{gt .count 5}}` is an error.
"""

import json
import operator
import re
from collections.abc import Callable, Mapping
from typing import Any

_VERB = re.compile(r"%(-?)(\d{0,3})(?:\.(\d{1,3}))?(.?)", re.S)
_GO_ESCAPES = {ord(character): f"\\u{ord(character):04x}" for character in "<>&\u2028\u2029"}


class TemplateError(Exception):
    """Go would refuse to parse or to render this template."""


class UnsupportedTemplate(Exception):
    """Go would accept this template, but it uses something that is not implemented here."""


class Structure(str):
    """A list or context as JSON text, which still knows its members."""

    members: Any

    def __new__(cls, members: list[Any] | dict[str, Any]) -> "Structure":
        text = json.dumps(members, indent=2, sort_keys=True, ensure_ascii=False).translate(_GO_ESCAPES)
        structure = super().__new__(cls, text)
        structure.members = members
        return structure


def _inner(value: Any) -> Any:
    return Structure(value) if isinstance(value, list | dict) else value


def member(value: Any, key: str | int) -> Any:
    members = value.members if isinstance(value, Structure) else value
    if isinstance(members, Mapping) and isinstance(key, str):
        return _inner(members.get(key))
    if isinstance(members, list) and isinstance(key, int) and 0 <= key < len(members):
        return _inner(members[key])
    raise TemplateError(f"cannot take {key!r} from {printed(value)[:40]!r}")


def entries(value: Any) -> list[tuple[Any, Any]]:
    members = value.members if isinstance(value, Structure) else value
    if isinstance(members, Mapping):
        return [(key, _inner(members[key])) for key in sorted(members)]
    if isinstance(members, list) or members is None:
        return list(enumerate(map(_inner, members or ())))
    if type(members) is int:
        raise UnsupportedTemplate("range over a number")
    raise TemplateError(f"range cannot iterate over {printed(value)[:40]!r}")


def printed(value: Any, nil: str = "<no value>") -> str:
    """As Go's %v writes it."""
    if isinstance(value, Mapping):
        return "map[" + " ".join(f"{key}:{printed(value[key])}" for key in sorted(value)) + "]"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    return nil if value is None else str(value)


def _comparison(compare: Callable[[Any, Any], bool], kinds: tuple[type, ...]) -> Callable[[Any, Any], bool]:
    def kind(value: Any) -> type:
        return str if isinstance(value, str) else type(value)

    def checked(left: Any, right: Any) -> bool:
        absent = compare is operator.eq and (left is None or right is None)
        if not absent and (kind(left) is not kind(right) or kind(left) not in kinds):
            raise TemplateError("incompatible types for comparison; a number reaches the template as text")
        return compare(left, right)

    return checked


def _index(value: Any, *keys: Any) -> Any:
    for key in keys:
        value = member(value, key)
    return value


def _print(*values: Any) -> str:
    """Go puts a space between two operands only when neither is a string."""
    text, spaced = "", False
    for value in values:
        text += " " * (spaced and not isinstance(value, str)) + printed(value, "<nil>")
        spaced = not isinstance(value, str)
    return text


def _printf(layout: str, *values: Any) -> str:
    remaining = list(values[::-1])

    def formatted(verb: re.Match[str]) -> str:
        left, width, precision, letter = verb.groups()
        if letter == "%":
            return "%"
        if not remaining or width.startswith("0"):
            raise UnsupportedTemplate(f"printf {layout!r}")
        text = _formatted(remaining.pop(), letter, int(precision) if precision else None)
        return text.ljust(int(width or 0)) if left else text.rjust(int(width or 0))

    text = _VERB.sub(formatted, layout)
    if remaining:
        raise UnsupportedTemplate(f"printf {layout!r} with spare arguments")
    return text


def _formatted(value: Any, letter: str, precision: int | None) -> str:
    if isinstance(value, str) and letter in tuple("svqdfeg"):
        text = value[:precision]
        if letter == "q":
            return json.dumps(text, ensure_ascii=False)
        return text if letter in "sv" else f"%!{letter}(string={text})"
    if precision is None and (letter == "v" or (letter, type(value)) in (("d", int), ("t", bool))):
        return printed(value, "<nil>")
    if letter == "f" and isinstance(value, float):
        return f"{value:.{6 if precision is None else precision}f}"
    raise UnsupportedTemplate(f"printf %{letter}")


_ORDERED = (str, int, float)
_equal = _comparison(operator.eq, (*_ORDERED, bool))

FUNCTIONS: dict[str, Callable[..., Any]] = {
    "and": lambda *values: next((value for value in values if not value), values[-1]),
    "or": lambda *values: next((value for value in values if value), values[-1]),
    "not": operator.not_,
    "eq": lambda left, first, *others: any(_equal(left, right) for right in (first, *others)),
    "ne": lambda left, right: not _equal(left, right),
    **{name: _comparison(getattr(operator, name), _ORDERED) for name in ("lt", "le", "gt", "ge")},
    "len": lambda value: len(value.encode(errors="replace") if isinstance(value, str) else value),
    "index": _index,
    "print": _print,
    "println": lambda *values: " ".join(printed(value, "<nil>") for value in values) + "\n",
    "printf": _printf,
}
