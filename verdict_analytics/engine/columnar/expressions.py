"""FEEL's syntax tree on vectors: the counterpart of `feel.interpreter`."""

from collections.abc import Mapping
from contextlib import nullcontext
from typing import TypeAlias

from verdict_analytics.engine.columnar import functions, operators
from verdict_analytics.engine.columnar.arrays import Mask, distinct
from verdict_analytics.engine.columnar.convert import coded, lane, per_value
from verdict_analytics.engine.columnar.vectors import (
    NULL,
    Batch,
    Coded,
    Inlined,
    Items,
    Record,
    Span,
    Unsupported,
    Vector,
    choose,
    constant,
    is_constant,
)
from verdict_analytics.feel import interpreter
from verdict_analytics.feel import syntax as s
from verdict_analytics.feel.builtins import builtins_of
from verdict_analytics.feel.operators import all_true, any_true
from verdict_analytics.feel.temporal import DAY, Date, date_from_ordinal
from verdict_analytics.feel.values import Value

Vectors: TypeAlias = Mapping[str, Vector]

_EPOCH = Date(1970, 1, 1).ordinal
_CONSTRUCTS: dict[type, str] = {
    s.For: "a for loop",
    s.Quantified: "some or every",
    s.Filter: "a filter or an index",
    s.InstanceOf: "instance of",
    s.Call: "a call with named arguments, or of a function that is not the model's",
}


def evaluate(batch: Batch, node: s.Tree, scope: Vectors) -> Vector:
    def of(child: s.Tree) -> Vector:
        return evaluate(batch, child, scope)

    builtins = builtins_of(batch.dialect)
    match node:
        case s.Literal(value):
            return constant(value)
        case s.Name(name):
            return scope[name] if name in scope else constant(builtins.get(name))
        case s.Path(base, key):
            return operators.member(batch, of(base), key)
        case s.Filter(base, s.Literal(str(key))) if isinstance(record := of(base), Record):
            return record.entries.get(key, NULL)
        case s.Negate(operand):
            return operators.negate(batch, of(operand))
        case s.Arithmetic(sign, left, right):
            return operators.arithmetic(batch, sign, of(left), of(right))
        case s.Compare() | s.Between() | s.In():
            with batch.coarse():
                return _condition(batch, node, scope)
        case s.Logic(sign, operands):
            first = of(operands[0])
            with batch.skippable():
                others = [of(each) for each in operands[1:]]
            return operators.logic(batch, all_true if sign == "and" else any_true, [first, *others])
        case s.If(condition, then, otherwise):
            taken, parts = _takes_then(batch, node, coded(batch, of(condition))), []
            for rows, branch in ((taken, then), (~taken, otherwise)):
                with batch.only(rows):
                    parts += [(rows, of(branch))] if batch.active.any() else []
            return choose(parts)
        case s.Interval(start, end, start_included, end_included) if not _is_fixed(node, scope):
            return Span(of(start), of(end), start_included, end_included)
        case s.ListOf(items) if not _is_fixed(node, scope):
            return Items([of(item) for item in items])
        case s.ContextOf(keys, values) if not _is_fixed(node, scope) and len(set(keys)) == len(keys):
            entries: dict[str, Vector] = {}
            for key, value_node in zip(keys, values, strict=True):
                if isinstance(value_node, s.Lambda):  # it would see entries that come later, and itself
                    raise Unsupported("a function in a context")
                entries[key] = evaluate(batch, value_node, {**scope, **entries})
            return Record(entries)
        case s.Call(s.Name(name), arguments, names) if isinstance(function := scope.get(name), Inlined):
            if len(set(names)) < len(names):
                raise Unsupported("a call that names an argument twice")
            given = [of(argument) for argument in arguments]
            if len(given) != len(function.parameters) or (names and sorted(names) != sorted(function.parameters)):
                return NULL
            return function.body(dict(zip(names or function.parameters, given, strict=True)))
        case s.Call(s.Name("today"), (), ()) if "today" not in scope:
            codes, days = distinct(batch.clock // DAY)
            return Coded([date_from_ordinal(_EPOCH + day) for day in days], codes)
        case s.Call(s.Name(name), arguments, ()) if name not in scope and name in builtins and name != "is defined":
            with batch.coarse() if name in functions.ROUNDINGS else nullcontext():
                given = [of(argument) for argument in arguments]
            return functions.call(batch, name, given)
    return _interpreted(batch, node, scope)


def _takes_then(batch: Batch, node: s.If, condition: Coded) -> Mask:
    if interpreter.takes_then(node, None, batch.dialect):
        batch.took_then_on_null(condition.where(lambda value: value is None, batch.size))
    return condition.where(lambda value: interpreter.takes_then(node, value, batch.dialect), batch.size)


def _is_fixed(node: s.Tree, scope: Vectors) -> bool:
    return all(is_constant(scope[name]) if name in scope else name != "today" for name in s.free_names(node))


def _interpreted(batch: Batch, node: s.Tree, scope: Vectors) -> Vector:
    """Anything can be evaluated exactly where all that it reads has few values."""
    read = {name: scope[name] for name in sorted(s.free_names(node)) if name in scope}
    if not all(isinstance(vector, Coded) for vector in read.values()):
        is_defined = isinstance(node, s.Call) and node.function == s.Name("is defined")
        raise Unsupported("is defined()" if is_defined else _CONSTRUCTS.get(type(node), "a range or a function"))

    def run(*values: Value) -> Value:
        return interpreter.evaluate(node, dict(zip(read, values, strict=True)), batch.runtime())

    return per_value(batch, run, *read.values())


def _condition(batch: Batch, node: s.Compare | s.Between | s.In, scope: Vectors) -> Coded:
    if isinstance(node, s.Compare):
        return operators.compare(batch, node.operator, *(evaluate(batch, n, scope) for n in (node.left, node.right)))
    value = evaluate(batch, node.value, scope)
    if isinstance(node, s.Between):
        above = operators.compare(batch, ">=", value, evaluate(batch, node.low, scope))
        below = operators.compare(batch, "<=", value, evaluate(batch, node.high, scope))
        return operators.logic(batch, all_true, [above, below])
    with batch.skippable():
        outcomes = [(_test if node.binds_input else _contained)(batch, test, value, scope) for test in node.tests]
    return operators.logic(batch, any_true, outcomes)


def _contained(batch: Batch, test: s.Tree, value: Vector, scope: Vectors) -> Coded:
    if isinstance(test, s.Comparator):
        return operators.compare(batch, test.operator, lane(batch, value), evaluate(batch, test.operand, scope))
    return operators.contained(batch, value, evaluate(batch, test, scope))


def matches(batch: Batch, cell: s.Cell, value: Vector, scope: Vectors) -> Mask:
    """The rows in which a table's input entry accepts the value."""
    if not cell.alternatives:
        return batch.active & (not cell.negated)
    if isinstance(value, Coded) and len(value.values) <= operators.FEW_VALUES and not s.free_names(cell):
        return value.where(lambda each: interpreter.matches(cell, each, {}, batch.runtime()), batch.size)
    with batch.skippable():
        outcomes = [_test(batch, alternative, value, scope) for alternative in cell.alternatives]
    outcome = outcomes[0] if len(outcomes) == 1 else operators.logic(batch, any_true, outcomes)
    return outcome.where(lambda truth: truth is (not cell.negated), batch.size)


def _test(batch: Batch, node: s.Tree, value: Vector, scope: Vectors) -> Coded:
    if isinstance(node, s.Literal):
        return operators.compare(batch, "=", value, constant(node.value))
    result = evaluate(batch, node, {**scope, s.INPUT: value})
    if isinstance(node, s.In | s.Between) or (isinstance(node, s.Compare) and node.operator in s.ORDERINGS):
        return coded(batch, result)
    # A boolean is the outcome itself; anything else is compared with the value.
    if not isinstance(result, Span | Items):
        doubts = batch.doubts
        try:
            result = result if isinstance(result, Coded) else lane(batch, result)
        except Unsupported:
            batch.doubts = doubts
            result = coded(batch, result)
    if not isinstance(result, Coded):
        return operators.satisfies(batch, value, result)
    settled = result.where(lambda each: isinstance(each, bool), batch.size)
    with batch.only(~settled):
        if not batch.active.any():
            return result
        tested = operators.satisfies(batch, value, result)
    return coded(batch, choose([(settled, result), (~settled, tested)]))
