"""Finds the FEEL that Verdict accepts, but does not evaluate as its author would expect."""

from collections.abc import Iterator
from decimal import Decimal
from itertools import pairwise

from verdict_analytics.engine.sources import Parsed
from verdict_analytics.feel import interpreter, syntax
from verdict_analytics.feel.convert import to_wire
from verdict_analytics.feel.dialects import DMN, VERDICT
from verdict_analytics.feel.errors import FeelError
from verdict_analytics.feel.operators import compare
from verdict_analytics.feel.runtime import Runtime
from verdict_analytics.feel.temporal import Temporal
from verdict_analytics.feel.values import Value, spell
from verdict_analytics.lint.constants import INPUT, Constants, NotConstant, called_name
from verdict_analytics.lint.declared import TEMPORAL_TYPES, Declarations
from verdict_analytics.lint.findings import Finding
from verdict_analytics.lint.scopes import ScopedLogic, ScopedText, Scopes
from verdict_analytics.lint.tables.axis import as_sent, survives_json
from verdict_analytics.model import elements as el
from verdict_analytics.model.position import Position

_TEMPORAL_FUNCTIONS = ("date", "time", "date and time", "duration", "years and months duration", "today", "now")
_COMPARISONS = (syntax.Compare, syntax.Between, syntax.In)
_NULL = syntax.Literal(None)


class QuirkCheck:
    def __init__(self, scopes: Scopes) -> None:
        self._scopes, self._program = scopes, scopes.program
        self._declarations, self._constants = Declarations(scopes), Constants(scopes.program)
        self._parsed_as_dmn = Parsed(self._program.model, DMN)

    def findings(self) -> Iterator[Finding]:
        for logic in self._scopes.logic:
            yield from self._text_in_temporal_columns(logic)
        for text in self._scopes.texts:
            nodes = list(syntax.walk(text.tree))
            yield from self._other_reading(text)
            yield from self._null_condition(text, nodes)
            yield from self._null_match(text, nodes)
            yield from self._recursion(text)
            yield from self._constant_parts(text, nodes)
            yield from self._fractional_bounds(text, nodes)
            yield from self._text_as_temporal(text, nodes)
            yield from self._undeclared_requirements(text)
            yield from self._number_in_prompt(text)
            for message in dict.fromkeys(filter(None, map(self._other_result, nodes))):
                yield Finding("warning", "dialect", text.place, message)
            if any(map(_rounds_in_binary, nodes)) and not self._constants.is_constant(text.tree):
                message = (
                    "Verdict computes this in binary, so a result that should be exactly on a threshold can fall on "
                    'either side of it. A replay with dialect="dmn" finds the past cases.'
                )
                yield Finding("note", "dialect", text.place, message)

    def _other_reading(self, text: ScopedText) -> Iterator[Finding]:
        # The empty cell stands for a text that does not parse, which has a finding of its own.
        if text.tree != syntax.Cell() and self._parsed_as_dmn.tree(text.source) != text.tree:
            if text.source.is_test and text.source.text.count("[") != text.source.text.count("]"):
                remedy = "It splits a cell by counting brackets, so write open ends as (1..2), not as ]1..2[."
            else:
                remedy = "Use names that hold no keyword or operator, and add parentheses."
            message = f"Verdict does not read {text.source.text[:200]!r} as DMN does. {remedy}"
            yield Finding("warning", "dialect", text.place, message)

    def _null_condition(self, text: ScopedText, nodes: list[syntax.Tree]) -> Iterator[Finding]:
        conditions = [n.condition for n in nodes if isinstance(n, syntax.If) and _can_be_null(n.condition)]
        if not conditions:
            return
        functions = {syntax.dotted(node.function) for node in nodes if isinstance(node, syntax.Call)}
        tested = {syntax.dotted(operand) for node in nodes for operand in _tested_for_null(node)}
        read = {path for condition in conditions for path in syntax.free_paths(condition)}
        if untested := sorted(read - functions - tested):
            name = ".".join(untested[0])
            message = (
                f"when {name!r} is null, the condition of `if` can be null too. Verdict then takes `then`, where DMN "
                "takes `else`. Test for null first."
            )
            yield Finding("warning", "dialect", text.place, message, {name: None}, subject="null condition")

    def _null_match(self, text: ScopedText, nodes: list[syntax.Tree]) -> Iterator[Finding]:
        """A test such as `? > 1 and ? < 5` is null for a null input, and Verdict counts that as a match."""
        cell = text.tree
        if text.source.role != "when" or not isinstance(cell, syntax.Cell) or cell.negated:
            return
        tests = [test for test in cell.alternatives if isinstance(test, syntax.Logic | syntax.Call)]
        if tests and _NULL not in nodes and syntax.free_names(cell) <= self._constants.functions:
            on_input = syntax.Cell(tuple(test for test in tests if syntax.INPUT in syntax.free_names(test)))
            if on_input.alternatives and self._outcome(on_input, (syntax.INPUT,), None):
                message = "this cell also matches a null input in Verdict. Write a range, or add `? != null and`."
                yield Finding("warning", "dialect", text.place, message, {text.source.column: None})

    def _recursion(self, text: ScopedText) -> Iterator[Finding]:
        path = text.logic.path
        functions = {name for name, slot in pairwise(path) if slot == "body"}  # the context entries that hold this text
        for name in sorted(functions.intersection(path[0] for path in self._scopes.free_paths(text))):
            message = f"the boxed function {name!r} cannot call itself in Verdict, so that call is null."
            yield Finding("warning", "unsupported", text.place, message)

    def _constant_parts(self, text: ScopedText, nodes: list[syntax.Tree]) -> Iterator[Finding]:
        """The innermost constant that is null, or that has another value in DMN."""
        for node in reversed(nodes):
            if isinstance(node, syntax.Call | syntax.Arithmetic | syntax.If | syntax.Compare):
                try:
                    in_verdict, in_dmn = (self._constants.value(node, dialect) for dialect in (VERDICT, DMN))
                    differs = to_wire(in_verdict) != to_wire(in_dmn)
                except (NotConstant, FeelError):
                    continue
                what = _spelled_call(node) or "a constant part of it"
                if differs:
                    message = f"{what} is {spell(in_verdict)[:80]} in Verdict, and {spell(in_dmn)[:80]} in DMN."
                    yield Finding("warning", "dialect", text.place, message + _format_hint(node, in_verdict))
                    return
                if in_verdict is None and not isinstance(node, syntax.If):
                    message = f"{what} is always null in Verdict.{_format_hint(node, None)}"
                    yield Finding("warning", "unsupported", text.place, message)
                    return

    def _fractional_bounds(self, text: ScopedText, nodes: list[syntax.Tree]) -> Iterator[Finding]:
        """A test that gives another result for a number in a JSON request than for the same number as a literal."""
        if not any(map(_is_inexact_literal, nodes)):
            return
        for test, path, label in self._tests_of_requested_values(text, nodes):
            literals = (node for node in syntax.walk(test) if isinstance(node, syntax.Literal))
            for bound in (n.value for n in literals if isinstance(n.value, Decimal) and not survives_json(n.value)):
                if self._outcome(test, path, bound) != self._outcome(test, path, as_sent(bound)):
                    side = "above" if as_sent(bound) > bound else "below"
                    message = (
                        f"{spell(bound)} in a JSON request reaches Verdict as a binary number just {side} the literal "
                        f"{spell(bound)}, which reverses this test. Round the input with decimal(), or move the bound."
                    )
                    yield Finding("warning", "dialect", text.place, message, {label: to_wire(bound)})
                    return

    def _tests_of_requested_values(
        self, text: ScopedText, nodes: list[syntax.Tree]
    ) -> Iterator[tuple[syntax.Tree, tuple[str, ...], str]]:
        """Each test that reads one value of the request and nothing else, with that value's path and label."""
        table = text.logic.node
        if text.source.role == "when" and isinstance(table, el.DecisionTable):
            declared = self._declarations.of_input_column(table.inputs[text.source.index], text.scope)
            if declared.from_request and not self._scopes.free_paths(text):
                yield text.tree, (syntax.INPUT,), text.source.column
        for node in nodes:
            paths = list(syntax.free_paths(node)) if isinstance(node, _COMPARISONS) else []
            if len(paths) == 1 and self._declarations.of_path(paths[0], text.scope).from_request:
                yield node, paths[0], ".".join(paths[0])

    def _outcome(self, test: syntax.Tree, path: tuple[str, ...], value: Value) -> Value:
        try:
            if isinstance(test, syntax.Cell):
                return self._constants.matches(test, value)
            for key in reversed(path[1:]):
                value = {key: value}
            return interpreter.evaluate(test, {path[0]: value}, Runtime(0, None, VERDICT))
        except FeelError:
            return None

    def _text_in_temporal_columns(self, logic: ScopedLogic) -> Iterator[Finding]:
        if not isinstance(table := logic.node, el.DecisionTable):
            return
        for index, column in enumerate(table.inputs):
            if self._declarations.of_input_column(column, logic.scope).from_request:
                cells = (self._program.parsed.cell(rule.when[index]) for rule in table.rules)
                if any(_tests_against_temporal(test) for cell in cells for test in cell.alternatives):
                    place = Position(logic.owner, logic.path, None, "input", column.key, index)
                    yield _arrives_as_text(place, column.expression, "so no cell that holds a date or time matches")

    def _text_as_temporal(self, text: ScopedText, nodes: list[syntax.Tree]) -> Iterator[Finding]:
        for node in nodes:
            is_sum = isinstance(node, syntax.Arithmetic) and node.operator in ("+", "-")
            if is_sum or isinstance(node, (*_COMPARISONS, syntax.Path)):
                operands = list(syntax.children(node))
                for operand in operands:
                    declared = self._declarations.of_tree(operand, text.scope)
                    needs_its_type = declared.type in TEMPORAL_TYPES and not isinstance(node, _COMPARISONS)
                    if declared.from_request and (needs_its_type or any(map(_is_temporal, operands))):
                        name = ".".join(syntax.dotted(operand) or ())
                        yield _arrives_as_text(text.place, name, "so this operation on it is null")
                        return

    def _undeclared_requirements(self, text: ScopedText) -> Iterator[Finding]:
        owner, graph = text.logic.owner, self._program.graph
        if not isinstance(owner, el.Decision):
            return
        for name in sorted({path[0] for path in self._scopes.free_paths(text)}):
            element = self._scopes.element(text.scope, name)
            if element is None or isinstance(element, el.Service) or element.id in graph.requires[owner.id]:
                continue
            if all(required is not element for required in graph.closure([owner])):
                message = (
                    f"it reads {name!r} without requiring it, which DMN forbids. In Verdict that is null when this "
                    "decision is asked for alone. Add the requirement."
                )
                yield Finding("warning", "dialect", text.place, message)

    def _number_in_prompt(self, text: ScopedText) -> Iterator[Finding]:
        if text.source.role == "binding":
            declared = self._declarations.of_tree(text.tree, text.scope)
            if declared.from_request and declared.type == "number":
                message = (
                    "Verdict writes a fraction from a JSON request into the prompt with its binary error: 0.3 becomes "
                    "0.2999999999999999888977697537484346. If this value can be a fraction, round it with decimal()."
                )
                yield Finding("note", "dialect", text.place, message)

    def _other_result(self, node: syntax.Tree) -> str | None:
        """The message for a construct that has another result in Verdict, whatever its operands."""
        match node:
            case syntax.Call(syntax.Name("day of week" | "month of year" as name)):
                return f"{name}() gives no string in Verdict, so comparing its result with a string is null."
            case syntax.Interval(syntax.Literal(start), syntax.Literal(end), True, end_included) if compare(
                ">" if end_included else ">=", start, end
            ):
                return f"this range is empty, but Verdict still matches its start, {spell(start)}."
            case syntax.InstanceOf(type=syntax.Type(name)) if name in self._program.parsed.types:
                return f"Verdict's `instance of` does not know the model's type {name!r}, so it is null."
        return None


def _arrives_as_text(place: Position, name: str, effect: str) -> Finding:
    message = (
        f"{name!r} comes from the request, where JSON can only hold it as text. Verdict does not convert it, whatever "
        f"its declared type, {effect}. Convert it, as in date({name}) or date and time({name})."
    )
    return Finding("warning", "unsupported", place, message)


def _is_temporal(node: syntax.Tree) -> bool:
    if isinstance(node, syntax.Literal):
        return isinstance(node.value, Temporal)
    if isinstance(node, syntax.Call):
        return called_name(node) in _TEMPORAL_FUNCTIONS
    is_sum = isinstance(node, syntax.Arithmetic) and node.operator in ("+", "-")
    holds_values = isinstance(node, syntax.Interval | syntax.ListOf | syntax.Comparator)
    return (is_sum or holds_values) and any(map(_is_temporal, syntax.children(node)))


def _tests_against_temporal(test: syntax.Tree) -> bool:
    if isinstance(test, syntax.Logic):
        return any(map(_tests_against_temporal, test.operands))
    operands = list(syntax.children(test))
    if isinstance(test, _COMPARISONS):
        return INPUT in operands and any(map(_is_temporal, operands))
    return _is_temporal(test)


def _can_be_null(condition: syntax.Tree) -> bool:
    """Whether a null operand can make a condition take `then`. A null from `some` or `every` takes `else`."""
    match condition:
        case syntax.Compare(operator="=" | "!=") | syntax.InstanceOf() | syntax.Quantified():
            return False
        case syntax.Call(syntax.Name("is defined")):
            return False
        case syntax.Logic(operands=operands) | syntax.Call(syntax.Name("not"), operands):
            return any(map(_can_be_null, operands))
    return True


def _tested_for_null(node: syntax.Tree) -> tuple[syntax.Tree, ...]:
    if isinstance(node, syntax.Compare) and _NULL in (node.left, node.right):
        return node.left, node.right
    return (node.value,) if isinstance(node, syntax.InstanceOf) else ()


def _is_inexact_literal(node: syntax.Tree) -> bool:
    return isinstance(node, syntax.Literal) and isinstance(node.value, Decimal) and not survives_json(node.value)


def _rounds_in_binary(node: syntax.Tree) -> bool:
    """Whether an operation works on a decimal fraction, or on a quotient, that binary may not hold exactly."""
    return isinstance(node, syntax.Arithmetic) and any(
        _is_inexact_literal(operand) or (isinstance(operand, syntax.Arithmetic) and operand.operator == "/")
        for operand in (node.left, node.right)
    )


def _spelled_call(node: syntax.Tree) -> str:
    if isinstance(node, syntax.Call):
        literals = [spell(argument.value) for argument in node.arguments if isinstance(argument, syntax.Literal)]
        if len(literals) == len(node.arguments):
            return f"{called_name(node)}({', '.join(literals)})"
    return ""


def _format_hint(node: syntax.Tree, value: Value) -> str:
    formats = {"date": "2026-03-05", "time": "09:30:00", "date and time": "2026-03-05T09:30:00", "duration": "P1DT2H"}
    wanted = formats.get(called_name(node)) if isinstance(node, syntax.Call) and value is None else None
    return f' It reads text such as "{wanted}".' if wanted else ""
