"""Prompt templates: the part of Go's text/template that prompts use."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from verdict_analytics.engine.template_values import (
    FUNCTIONS,
    TemplateError,
    UnsupportedTemplate,
    entries,
    member,
    printed,
)

MAX_NESTING = 50
MAX_STEPS = 1_000_000

_QUOTED = r""""(?:[^"\\\n]|\\.)*"|`[^`]*`"""
_ACTION = re.compile(rf"""\{{\{{(-\s)?(/\*.*?\*/|(?:{_QUOTED}|[^"`])*?)(\s-)?\}}\}}""", re.S)
_TOKEN = re.compile(rf"{_QUOTED}|:=|[|(),=]|[^\s|(),=:]+|\S")
_NUMBER = re.compile(r"[+-]?\d{1,18}(\.\d+)?")
_PATH = re.compile(r"(\$\w*)?((?:\.[^\W\d]\w*)*)|\.")
_CONSTANTS = {"true": True, "false": False, "nil": None}
_ELSEWHERE = ("define", "template", "block", "break", "continue", "html", "js", "urlquery", "slice", "call")


@dataclass(frozen=True)
class _Path:
    variable: str  # "" for the dot
    steps: tuple[str, ...]


@dataclass(frozen=True)
class _Pipeline:
    declares: tuple[str, ...]
    assigns: bool
    commands: list[list[Any]]  # of _Path, _Pipeline, _Function and constants


@dataclass(frozen=True)
class _Function:
    name: str


@dataclass
class _Block:
    keyword: str
    pipeline: _Pipeline
    chained: bool  # opened by `else if` or `else with`, so one `end` closes its parent too
    body: list["_Part"] = field(default_factory=list)
    otherwise: list["_Part"] | None = None


_Part: TypeAlias = str | _Pipeline | _Block
_WHOLE_DATA = ([_Path("", ())], [_Path("$", ())])


class Template:
    """Raises TemplateError where Go would, and UnsupportedTemplate for Go features that are not implemented here."""

    def __init__(self, text: str) -> None:
        self.reaches_inside = False  # it uses a field or the items of a binding, not just the binding
        self._parts: list[_Part] = []
        self._open: list[_Block] = []
        for piece in _pieces(text):
            if isinstance(piece, str):
                self._current().append(piece)
            else:
                self._action(piece)
        if self._open:
            raise TemplateError(f"{{{{{self._open[-1].keyword}}}}} has no {{{{end}}}}")

    @property
    def is_plain(self) -> bool:
        """Whether every prompt has all of its text, as it has no branch or loop."""
        return not any(isinstance(part, _Block) for part in self._parts)

    def render(self, data: Mapping[str, Any]) -> str:
        renderer = _Renderer()
        renderer.parts(self._parts, data, [{"$": data}])
        return "".join(renderer.output)

    def _current(self) -> list[_Part]:
        if not self._open:
            return self._parts
        block = self._open[-1]
        return block.body if block.otherwise is None else block.otherwise

    def _action(self, tokens: list[str]) -> None:
        match tokens:
            case ["if" | "range" | "with", *_]:
                self._begin(tokens, chained=False)
            case ["else", *rest] if self._open and self._open[-1].otherwise is None:
                self._open[-1].otherwise = []
                if rest and rest[0] not in ("if", "with"):
                    raise TemplateError(f"unexpected {rest[0]!r} after else")
                if rest:
                    self._begin(rest, chained=True)
            case ["end"] if self._open:
                while self._open.pop().chained:
                    pass
            case ["else" | "end", *_]:
                raise TemplateError(f"unexpected {{{{{tokens[0]}}}}}")
            case _:
                self._current().append(self._pipeline(tokens[::-1], 0))

    def _begin(self, tokens: list[str], chained: bool) -> None:
        if len(self._open) >= MAX_NESTING:
            raise UnsupportedTemplate(f"blocks nested more than {MAX_NESTING} deep")
        block = _Block(tokens[0], self._pipeline(tokens[:0:-1], 0), chained)
        self.reaches_inside |= block.keyword == "range"
        self._current().append(block)
        self._open.append(block)

    def _pipeline(self, stack: list[str], depth: int) -> _Pipeline:
        """Consume a pipeline from a reversed list of tokens."""
        if depth > MAX_NESTING:
            raise UnsupportedTemplate(f"brackets nested more than {MAX_NESTING} deep")
        declares, sign = [], ""
        while len(stack) > 1 and stack[-1].startswith("$") and stack[-2] in (",", ":=", "="):
            declares.append(stack.pop())
            sign = stack.pop()
        commands: list[list[Any]] = [[]]
        while stack and stack[-1] != ")":
            token = stack.pop()
            if token == "|":
                commands.append([])
            else:
                commands[-1].append(self._pipeline(stack, depth + 1) if token == "(" else self._operand(token))
        if bool(stack) != bool(depth):
            raise TemplateError("unbalanced brackets")
        if not all(commands):
            raise TemplateError("an action has no value")
        del stack[-1:]
        for head, *operands in commands:  # `index . "a b"` only names a binding
            self.reaches_inside |= head == _Function("index") and operands[:-1] not in _WHOLE_DATA
        return _Pipeline(tuple(declares), sign == "=", commands)

    def _operand(self, token: str) -> Any:
        if token[0] in '"`':
            return _unquote(token)
        if number := _NUMBER.fullmatch(token):
            return float(token) if number[1] else int(token)
        if path := _PATH.fullmatch(token):
            steps = tuple((path[2] or "").split(".")[1:])
            moved = path[1] != "$" and any(b.keyword == "with" and b.otherwise is None for b in self._open)
            self.reaches_inside |= len(steps) > (0 if moved or len(path[1] or "") > 1 else 1)
            return _Path(path[1] or "", steps)
        if token in _CONSTANTS:
            return _CONSTANTS[token]
        if token in FUNCTIONS:
            return _Function(token)
        if token in _ELSEWHERE or token[0] in "'0123456789":
            raise UnsupportedTemplate(repr(token))
        raise TemplateError(f"function {token!r} is not defined; a binding is written .{token}")


def _unquote(token: str) -> str:
    try:
        return token[1:-1] if token[0] == "`" else str(json.loads(token, strict=False))
    except ValueError:
        raise UnsupportedTemplate(f"the escape in {token}") from None


def _pieces(text: str) -> Iterator[str | list[str]]:
    """Plain text, with trim markers applied, and each action's tokens."""
    position, trim = 0, False
    while (start := text.find("{{", position)) >= 0:
        action = _ACTION.match(text, start)
        if action is None:
            raise TemplateError(f"the {{{{ on line {text.count(chr(10), 0, start) + 1} is never closed")
        yield _trimmed(text[position:start], trim, bool(action[1]))
        if not action[2].startswith("/*"):
            yield _TOKEN.findall(action[2])
        position, trim = action.end(), bool(action[3])
    yield _trimmed(text[position:], trim, False)


def _trimmed(text: str, left: bool, right: bool) -> str:
    return text.lstrip(" \t\r\n" * left).rstrip(" \t\r\n" * right)


class _Renderer:
    def __init__(self) -> None:
        self.output: list[str] = []
        self._steps = 0

    def parts(self, parts: list[_Part], dot: Any, scopes: list[dict[str, Any]]) -> None:
        self._steps += len(parts) + 1
        if self._steps > MAX_STEPS:
            raise TemplateError(f"rendering took more than {MAX_STEPS:,} steps")
        for part in parts:
            if isinstance(part, str):
                self.output.append(part)
            elif isinstance(part, _Block):
                self._block(part, dot, [*scopes, {}])
            else:
                value = self._pipeline(part, dot, scopes)
                self.output.append("" if part.declares else printed(value))

    def _block(self, block: _Block, dot: Any, scopes: list[dict[str, Any]]) -> None:
        value = self._pipeline(block.pipeline, dot, scopes)
        if block.keyword != "range" and value:
            self.parts(block.body, value if block.keyword == "with" else dot, scopes)
        elif block.keyword == "range" and (items := entries(value)):
            for key, item in items:
                scopes[-1].update(zip(block.pipeline.declares[::-1], (item, key), strict=False))
                self.parts(block.body, item, scopes)
        else:
            self.parts(block.otherwise or [], dot, scopes)

    def _pipeline(self, pipeline: _Pipeline, dot: Any, scopes: list[dict[str, Any]]) -> Any:
        piped: list[Any] = []
        for head, *operands in pipeline.commands:
            arguments = [self._value(operand, dot, scopes) for operand in operands] + piped
            if arguments and not isinstance(head, _Function):
                raise TemplateError("only a function takes arguments")
            piped = [_call(head, arguments) if arguments else self._value(head, dot, scopes)]
        for name in pipeline.declares:
            (_scope_of(name, scopes) if pipeline.assigns else scopes[-1])[name] = piped[0]
        return piped[0]

    def _value(self, operand: Any, dot: Any, scopes: list[dict[str, Any]]) -> Any:
        match operand:
            case _Pipeline():
                return self._pipeline(operand, dot, scopes)
            case _Function():
                return _call(operand, [])
            case _Path(variable, steps):
                value = _scope_of(variable, scopes)[variable] if variable else dot
                for step in steps:
                    value = member(value, step)
                return value
        return operand


def _scope_of(variable: str, scopes: list[dict[str, Any]]) -> dict[str, Any]:
    for scope in scopes[::-1]:
        if variable in scope:
            return scope
    raise TemplateError(f"variable {variable} is not defined")


def _call(function: _Function, arguments: list[Any]) -> Any:
    try:
        return FUNCTIONS[function.name](*arguments)
    except (TypeError, IndexError):
        raise TemplateError(f"wrong arguments for {function.name}") from None
