"""Decision tables: matching rules, and the eleven hit policies."""

from verdict_analytics.engine import failures
from verdict_analytics.engine.context import Context
from verdict_analytics.engine.failures import Failure, from_feel
from verdict_analytics.engine.recording import NodeWriter, written
from verdict_analytics.engine.sources import Parsed
from verdict_analytics.feel import interpreter, syntax
from verdict_analytics.feel.builtins import builtins_of
from verdict_analytics.feel.errors import FeelError
from verdict_analytics.feel.operators import equal
from verdict_analytics.feel.values import Value, Variables
from verdict_analytics.model.elements import DecisionTable, Rule

AGGREGATORS = {"C+": "sum", "C<": "min", "C>": "max", "C#": "count"}
LISTING = ("C", "R", "O")


def evaluate_table(context: Context, table: DecisionTable, scope: Variables, node: NodeWriter) -> Value:
    inputs = [context.feel(column.expression, scope) for column in table.inputs]
    if node.full:
        node.annotate("input_values", {c.key: written(value) for c, value in zip(table.inputs, inputs, strict=True)})
    node.annotate("hit_policy", table.hit_policy)
    node.annotate("rule_count", len(table.rules))
    matched = _matching(context, table, inputs, scope)
    node.annotate("matched_rules", [rule.id for rule in matched])
    return result(context, table, matched, scope, node)


def result(context: Context, table: DecisionTable, matched: list[Rule], scope: Variables, node: NodeWriter) -> Value:
    return _with_matches(context, table, matched, scope, node) if matched else _no_match(context, table, scope, node)


def has_default(parsed: Parsed, table: DecisionTable) -> bool:
    return any(parsed.expression(column.default) is not None for column in table.outputs)


def ranking(parsed: Parsed, table: DecisionTable) -> tuple[int, tuple[syntax.Tree, ...]] | None:
    """The first output column that lists its values, and those values, best first."""
    listed = ((n, parsed.cell(column.values).alternatives) for n, column in enumerate(table.outputs))
    return next(((n, values) for n, values in listed if values), None)


def _matching(context: Context, table: DecisionTable, inputs: list[Value], scope: Variables) -> list[Rule]:
    cell, runtime = context.program.parsed.cell, context.runtime
    runtime.work(len(table.rules))
    matched = []
    for rule in table.rules:
        for text, value in zip(rule.when, inputs, strict=True):
            try:
                if not interpreter.matches(cell(text), value, scope, runtime):
                    break
            except FeelError as error:
                raise from_feel(error, text) from None
        else:
            matched.append(rule)
            if table.hit_policy == "F":
                break
    return matched


def _output(context: Context, table: DecisionTable, texts: tuple[str, ...], scope: Variables) -> Value:
    if len(texts) == 1:
        return context.feel(texts[0], scope)
    values = {column.key: context.feel(text, scope) for column, text in zip(table.outputs, texts, strict=True)}
    return context.runtime.admit(values)


def _no_match(context: Context, table: DecisionTable, scope: Variables, node: NodeWriter) -> Value:
    if has_default(context.program.parsed, table):
        node.annotate("defaulted", True)
        return _output(context, table, tuple(column.default for column in table.outputs), scope)
    if table.hit_policy in LISTING:
        return []
    if table.hit_policy not in AGGREGATORS:
        context.warn(failures.NO_MATCH, "no rule matched and the table has no default, so its result is null")
    return None


def _with_matches(
    context: Context, table: DecisionTable, matched: list[Rule], scope: Variables, node: NodeWriter
) -> Value:
    policy = table.hit_policy
    if policy == "U" and len(matched) > 1:
        message = f"hit policy UNIQUE requires exactly one matching rule, but {len(matched)} matched ({_ids(matched)})"
        raise Failure(failures.OVERLAP, message, table.id)
    if policy in ("P", "O"):
        matched = ranked(context, table, matched, scope)
    if policy in ("U", "F", "P"):
        return _output(context, table, matched[0].then, scope)
    outputs = [_output(context, table, rule.then, scope) for rule in matched]
    if policy == "A":
        if not all(equal(outputs[0], other, context.runtime.dialect) for other in outputs[1:]):
            message = f"hit policy ANY requires every matching rule to agree, but rules {_ids(matched)} produced"
            raise Failure(failures.DISAGREEMENT, f"{message} different outputs", table.id)
        return outputs[0]
    if policy in AGGREGATORS:
        node.annotate("aggregation", AGGREGATORS[policy].upper())
        return builtins_of(context.runtime.dialect)[AGGREGATORS[policy]].call([outputs], context.runtime)
    return context.runtime.admit(outputs)


def ranked(context: Context, table: DecisionTable, matched: list[Rule], scope: Variables) -> list[Rule]:
    if not (ranked_by := ranking(context.program.parsed, table)):
        return matched
    column, listed = ranked_by
    order = [interpreter.evaluate(value, scope, context.runtime) for value in listed]

    def rank(rule: Rule) -> int:
        value = context.feel(rule.then[column], scope)
        return next((n for n, other in enumerate(order) if equal(other, value, context.runtime.dialect)), len(order))

    return sorted(matched, key=rank)


def _ids(rules: list[Rule]) -> str:
    return f"[{' '.join(rule.id for rule in rules)}]"
