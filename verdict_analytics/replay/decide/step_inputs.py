"""The values that a step reads, as vectors for the compiler and as exact values for the interpreter.

A trace writes a number to 17 digits, and a date as text. So before another decision reads a reused output of such a
kind, that output is computed again, where the inputs allow.
"""

import json
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from verdict_analytics.engine.answers import base_type
from verdict_analytics.engine.columnar.arrays import Mask, combinations
from verdict_analytics.engine.columnar.convert import coded_if_few
from verdict_analytics.engine.columnar.documents import Documents
from verdict_analytics.engine.columnar.operators import FEW_VALUES
from verdict_analytics.engine.columnar.vectors import NULL, Coded, Json, Number, Vector, choose
from verdict_analytics.feel.temporal import parse_temporal
from verdict_analytics.model import elements as el
from verdict_analytics.replay.compare import same_values
from verdict_analytics.replay.decide.by_interpreter import ExactValues, interpret
from verdict_analytics.replay.decide.context import RunContext
from verdict_analytics.replay.decide.outcomes import FUNCTION_TEXT, Outcome, OutcomePiece
from verdict_analytics.replay.inputs.gaps import NOT_RECORDED, Gap, among
from verdict_analytics.replay.inputs.steps import Step

Compute = Callable[[RunContext, Step, Mask], Outcome]

_RANGE = r'"[\[(].*\.\..*[\])]"|"(?:[<>]=?|!?=) '
_TEMPORAL = r'"(?:-?[0-9]{4,9}-[0-9]{2}-[0-9]{2}|[0-9]{2}:[0-9]{2}:[0-9]{2}|-?PT?[0-9])'
_MAKES_TIMES = frozenset(("@time", "date", "time", "date and time", "duration", "now", "today"))


def is_lossy(written: Documents) -> Mask:
    """The rows in which what a trace writes may not be the whole value."""
    return written.holds_floats | written.holding(f"[0-9]|{FUNCTION_TEXT}|{_RANGE}", in_strings=True)


def as_written(written: Documents) -> Coded | Json:
    return coded_if_few(Json(written, as_written=True), FEW_VALUES)


def holds_times(answer: el.AnswerType) -> bool:
    """Whether an agent's answer of this type is or holds a date, a time or a duration."""
    is_temporal = base_type(answer) not in (None, "string", "number", "boolean")
    return is_temporal or any(holds_times(inner) for _, inner in answer.components)


def prepare(context: RunContext, step: Step, rows: Mask, compute: Compute) -> list[Gap]:
    """Make ready what the step reads in these rows, and say where that cannot be done."""
    if not rows.any():
        return []
    for outcome in _upstream(context, step, lambda _, piece: piece.vector is None and bool((piece.rows & rows).any())):
        _recover(context, outcome, rows, compute)
    found: list[Gap] = []
    for name, source in step.reads.items():
        if isinstance(source, el.InputData):
            found += context.input(source).gaps(step.paths(name))
        else:
            outcome = context.outcomes[source.id]
            found += outcome.unreadable if name == source.binding else among(outcome.unreadable, ~outcome.supplied)
    return among(found, rows)


def vectors(context: RunContext, step: Step) -> dict[str, Vector]:
    """What the step reads, for the rows that have been prepared."""
    found: dict[str, Vector] = {}
    for name, source in step.reads.items():
        if isinstance(source, el.InputData):
            given = context.input(source).vector
            found[name] = coded_if_few(given, FEW_VALUES) if step.paths(name) == [()] else given
            continue
        outcome = context.outcomes[source.id]
        pieces = _pieces(outcome, source, name)
        if pieces is outcome.pieces and len(pieces) > 1 and all(_has_only_labels(each.vector) for each in pieces):
            found[name] = as_written(outcome.written)  # which has the pieces' codes joined already
        else:
            found[name] = choose([(rows, vector) for rows, vector, _ in pieces if vector is not None])
    return found


def exact_values(context: RunContext, step: Step, rows: Mask) -> dict[str, ExactValues]:
    """What the step reads in these rows, which have been prepared, as the interpreter would have computed it."""

    def lacking(outcome: Outcome, piece: OutcomePiece) -> Mask:
        if piece.vector is None or _exact_form(outcome, piece):
            return context.cases.no_rows()
        return piece.rows & rows & ~outcome.exact[0] if outcome.exact else piece.rows & rows

    for outcome in _upstream(context, step, lambda outcome, piece: bool(lacking(outcome, piece).any())):
        for piece in outcome.pieces:
            if piece.step and (wanted := lacking(outcome, piece)).any():
                again = interpret(context, piece.step, exact_values(context, piece.step, wanted), wanted)
                known = [outcome.exact] if outcome.exact else []
                merged = choose([*known, *((each.rows, each.vector or NULL) for each in again.pieces)])
                assert isinstance(merged, Coded)
                outcome.exact = (wanted | outcome.exact[0] if outcome.exact else wanted), merged
    found: dict[str, ExactValues] = {}
    for name, source in step.reads.items():
        if isinstance(source, el.InputData):
            found[name] = [(rows, context.input(source).vector)]
            continue
        outcome, found[name] = context.outcomes[source.id], []
        for piece in _pieces(outcome, source, name):
            if form := _exact_form(outcome, piece):
                found[name].append((piece.rows, form))
            elif outcome.exact:
                found[name].append((piece.rows & outcome.exact[0], outcome.exact[1]))
    return found


def _exact_form(outcome: Outcome, piece: OutcomePiece) -> Coded | Json | None:
    if isinstance(piece.vector, Number) and piece.vector.is_its_text:
        return Json(outcome.written, as_written=True)
    return piece.vector if isinstance(piece.vector, Coded | Json) else None


def _upstream(context: RunContext, step: Step, is_pending: Callable[[Outcome, OutcomePiece], bool]) -> list[Outcome]:
    """The outcomes with pending pieces that the step reads, directly or through such pieces, earliest first.

    Dealing with them in this order keeps a long chain of decisions from becoming as deep a recursion.
    """
    pending: set[str] = set()
    readers = [step]
    for reader in readers:
        for source in reader.reads.values():
            if isinstance(source, el.Decision) and source.id not in pending:
                outcome = context.outcomes[source.id]
                for piece in outcome.pieces:
                    if piece.step and is_pending(outcome, piece):
                        pending.add(source.id)
                        if piece.vector is not None or _needs_computing(outcome, piece).any():
                            readers.append(piece.step)
    return [outcome for name, outcome in context.outcomes.items() if name in pending] if pending else []


def _has_only_labels(vector: Vector | None) -> bool:
    return isinstance(vector, Coded) and vector.has_only_labels


def _pieces(outcome: Outcome, source: el.Element, name: str) -> list[OutcomePiece]:
    if name == source.binding or not outcome.supplied.any():
        return outcome.pieces
    # Verdict does not bind the alias of a decision that was supplied.
    computed = (piece._replace(rows=piece.rows & ~outcome.supplied) for piece in outcome.pieces)
    return [OutcomePiece(outcome.supplied, NULL, None), *computed]


def _needs_computing(outcome: Outcome, piece: OutcomePiece) -> Mask:
    """The rows of a reused piece whose recorded output may not be the whole value."""
    if piece.step is None or piece.step.is_literal:
        return piece.rows & False
    return piece.rows & is_lossy(outcome.written)


def _recover(context: RunContext, outcome: Outcome, rows: Mask, compute: Compute) -> None:
    """Give vectors to the reused rows among these."""
    for piece in list(outcome.pieces):
        if piece.vector is not None or piece.step is None or not (piece.rows & rows).any():
            continue
        lossy, recovered = _needs_computing(outcome, piece), []
        if (later := lossy & ~rows).any():
            recovered.append(piece._replace(rows=later))
        left = piece.rows & ~later
        if (lossy & rows).any():
            again = compute(context, piece.step, lossy & rows)
            agreed = same_values(outcome.written, again.written)
            recovered += [each._replace(rows=each.rows & agreed) for each in again.pieces]
            left &= ~agreed
            left &= ~_revive(context, outcome, piece.step, left & lossy, recovered)
        if left.any():
            recovered.append(OutcomePiece(left, as_written(outcome.written), None))
        outcome.pieces = [other for other in outcome.pieces if other is not piece] + recovered


def _revive(context: RunContext, outcome: Outcome, step: Step, rows: Mask, recovered: list[OutcomePiece]) -> Mask:
    """Deal with text that may stand for a date, a range or a function, and give the rows that have some."""
    if not rows.any():
        return rows
    written, title = outcome.written, step.decision.title
    upstream = context.route.steps.upstream(step)
    mentions = {name for each in upstream for name in each.needs.mentions}
    answers = any(holds_times(agent.output_type) for each in upstream for agent in each.needs.agents)
    opaque = rows & written.holding(f"{FUNCTION_TEXT}|{_RANGE}", in_strings=True)
    detail = f"{title} is recorded only as the text of a function or a range, and cannot be computed again"
    outcome.unreadable += among([Gap(opaque, NOT_RECORDED, detail)], rows)
    declared = base_type(el.AnswerType(step.decision.type_ref))
    if (declared == "string" and "string" in mentions) or not (answers or mentions & _MAKES_TIMES):
        return opaque
    timed = rows & written.holding(_TEMPORAL, in_strings=True) & ~opaque
    if "string" in mentions and declared is None:
        detail = f"{title} may have been a date or its text, and the inputs that would tell were not recorded"
        outcome.unreadable += among([Gap(timed, NOT_RECORDED, detail)], rows)
    elif timed.any():
        codes, examples = combinations(written.only(timed).key_columns(), len(timed))
        texts = written.only(timed).take(examples).listed()
        values = [_with_times(json.loads(text or "null", parse_float=Decimal, parse_int=Decimal)) for text in texts]
        recovered.append(OutcomePiece(timed, Coded(values, codes), None))
    return opaque | timed


def _with_times(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_times(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_times(item) for item in value]
    return (parse_temporal(value) or value) if isinstance(value, str) else value
