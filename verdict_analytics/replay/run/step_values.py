"""The values that a step reads, as vectors for the compiler and as exact values for the interpreter.

A trace writes a number to 17 digits, and a date as text. So before another decision reads a reused output of such a
kind, that output is computed again, where the inputs allow.
"""

import json
from decimal import Decimal
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from verdict_analytics.engine.answers import base_type
from verdict_analytics.engine.columnar.convert import UNREADABLE, decoded
from verdict_analytics.engine.columnar.documents import Documents, Mask, mask, where
from verdict_analytics.engine.columnar.operators import FEW_VALUES
from verdict_analytics.engine.columnar.vectors import NULL, Coded, Integers, Json, Vector, choose, distinct
from verdict_analytics.feel.temporal import DAY, parse_temporal
from verdict_analytics.model import elements as el
from verdict_analytics.replay.compare import same_texts
from verdict_analytics.replay.inputs.steps import Step
from verdict_analytics.replay.outcomes import NOT_RECORDED, Gap, Outcome, Piece, among
from verdict_analytics.replay.run import by_interpreter

if TYPE_CHECKING:
    from verdict_analytics.replay.run.rerun import Rerun

_FUNCTION = r'"function"|"external \w+ function"'
_RANGE = r'"[\[(].*\.\..*[\])]"|"(?:[<>]=?|!?=) '
_TEMPORAL = r'"(?:-?[0-9]{4,9}-[0-9]{2}-[0-9]{2}|[0-9]{2}:[0-9]{2}:[0-9]{2}|-?PT?[0-9])'
_MAKES_TIMES = frozenset(("@time", "date", "time", "date and time", "duration", "now", "today"))


def is_lossy(texts: pl.Series, rows: Mask) -> Mask:
    """Rows whose text may not be the whole value."""
    return mask(where(rows, texts).str.contains(f"[0-9]|{_FUNCTION}|{_RANGE}"))


def holds_functions(outcome: Outcome) -> bool:
    vectors = (piece.vector for piece in outcome.pieces if isinstance(piece.vector, Coded))
    return any(_has_function(value) for vector in vectors for value in vector.values)


def _has_function(value: Any) -> bool:
    if isinstance(value, list | dict):
        return any(map(_has_function, value.values() if isinstance(value, dict) else value))
    return hasattr(value, "call")


def as_written(texts: pl.Series) -> Vector:
    if texts.head(4 * FEW_VALUES).n_unique() <= FEW_VALUES // 2:
        codes, few = distinct(texts)
        if len(few) <= FEW_VALUES:
            values = [decoded(text, as_written=True) for text in few]
            if not any(value is UNREADABLE for value in values):
                return Coded(values, codes)
    return Json(Documents(texts), as_written=True)


class StepValues:
    def __init__(self, rerun: "Rerun") -> None:
        self._rerun, self._size = rerun, rerun.cases.size

    def gaps(self, step: Step, rows: Mask) -> list[Gap]:
        """Make ready what the step reads in these rows, and say where that cannot be done."""
        found: list[Gap] = []
        for name, source in step.reads.items():
            if given := self._rerun.request.inputs.get(source.id):
                found += given.gaps(step.paths(name))
            else:
                outcome = self._rerun.outcomes[source.id]
                self._recover(outcome, rows)
                found += outcome.unreadable if name == source.binding else among(outcome.unreadable, ~outcome.supplied)
        return among(found, rows)

    def vector(self, step: Step, name: str) -> Vector:
        source = step.reads[name]
        if given := self._rerun.request.inputs.get(source.id):
            return given.vector
        return choose([(rows, vector) for rows, vector, _ in self._pieces(source, name) if vector is not None])

    def values(self, step: Step, name: str, rows: Integers) -> list[Any]:
        source = step.reads[name]
        if given := self._rerun.request.inputs.get(source.id):
            return _picked(given.vector, rows)
        outcome, values = self._rerun.outcomes[source.id], [None] * len(rows)
        for piece in self._pieces(source, name):
            sources: list[tuple[Mask, Any]] = [(piece.rows, piece.vector)]
            if piece.step and piece.vector is not None and not isinstance(piece.vector, Coded | Json):
                wanted = np.zeros(self._size, np.bool_)
                wanted[rows] = piece.rows[rows]
                for known, _ in outcome.exact:
                    wanted &= ~known
                if wanted.any():
                    again = by_interpreter.interpret(self._rerun, piece.step, wanted)
                    outcome.exact += [(p.rows, p.vector) for p in again.pieces if isinstance(p.vector, Coded)]
                sources = [(known & piece.rows, vector) for known, vector in outcome.exact]
            for covered, vector in sources:
                places = np.flatnonzero(covered[rows])
                for place, value in zip(
                    places.tolist(), _picked(vector, rows[places]) if len(places) else (), strict=True
                ):
                    values[place] = value
        return values

    def keys(self, step: Step, seen: set[Step] | None = None, *, asks: bool = True) -> list[pl.Series]:
        """Columns that two rows agree on only if the step reads the same in both."""
        rerun, seen = self._rerun, set() if seen is None else seen
        if step in seen:
            return []
        seen.add(step)
        if len(step.needs.agents) > (not asks):  # each trace has its own answers
            return [pl.int_range(self._size, eager=True)]
        found = []
        if step.needs.clock:
            wall = rerun.cases.wall_clock
            found += [wall, rerun.cases.clock] if "now" in step.needs.mentions else [wall // DAY]
        for name, source in step.reads.items():
            if given := rerun.request.inputs.get(source.id):
                documents, root = given.vector.documents, given.vector.path
                listed = any(documents.lists_above((*root, *path)).any() for path in step.paths(name))
                found += map(given.texts, [()] if listed or "is defined" in step.needs.mentions else step.paths(name))
            else:
                outcome = rerun.outcomes[source.id]
                found += [outcome.texts, *(pl.Series(p.rows) for p in outcome.pieces[1:])]
                for made in (p.step for p in outcome.pieces if p.step and not p.step.is_literal):
                    found += self.keys(made, seen)
        return found

    def _pieces(self, source: el.Element, name: str) -> list[Piece]:
        outcome = self._rerun.outcomes[source.id]
        if name == source.binding or not outcome.supplied.any():
            return outcome.pieces
        # Verdict does not bind the alias of a decision that was supplied.
        return [
            Piece(outcome.supplied, NULL, None),
            *(p._replace(rows=p.rows & ~outcome.supplied) for p in outcome.pieces),
        ]

    def _recover(self, outcome: Outcome, rows: Mask) -> None:
        """Give vectors to the reused rows among these."""
        for piece in list(outcome.pieces):
            if piece.vector is not None or piece.step is None or not (wanted := piece.rows & rows).any():
                continue
            outcome.pieces = [other for other in outcome.pieces if other is not piece]
            lossy = self._rerun.cases.none() if piece.step.is_literal else is_lossy(outcome.texts, piece.rows)
            if (later := lossy & ~wanted).any():
                outcome.pieces.append(piece._replace(rows=later))
            left = piece.rows & ~later
            if (lossy & wanted).any():
                again = self._rerun.compute(piece.step, lossy & wanted)
                agreed = same_texts(outcome.texts, again.texts)
                outcome.pieces += [each._replace(rows=each.rows & agreed) for each in again.pieces]
                left = left & ~agreed
                left &= ~self._revive(outcome, piece.step, left & lossy)
            if left.any():
                outcome.pieces.append(Piece(left, as_written(where(left, outcome.texts)), None))

    def _revive(self, outcome: Outcome, step: Step, rows: Mask) -> Mask:
        """Deal with text that may stand for a date, a range or a function, and give the rows that have some."""
        if not rows.any():
            return rows
        texts, title = where(rows, outcome.texts), step.decision.title
        upstream = self._rerun.route.steps.upstream(step)
        mentions = {name for each in upstream for name in each.needs.mentions}
        answers = any(_has_times(agent.output_type) for each in upstream for agent in each.needs.agents)
        opaque = mask(texts.str.contains(f"{_FUNCTION}|{_RANGE}"))
        detail = f"{title} is recorded only as the text of a function or a range, and cannot be computed again"
        outcome.unreadable += among([Gap(opaque, NOT_RECORDED, detail)], rows)
        declared = base_type(el.AnswerType(step.decision.type_ref))
        if (declared == "string" and "string" in mentions) or not (answers or mentions & _MAKES_TIMES):
            return opaque
        timed = mask(texts.str.contains(_TEMPORAL)) & ~opaque
        if "string" in mentions and declared is None:
            detail = f"{title} may have been a date or its text, and the inputs that would tell were not recorded"
            outcome.unreadable += among([Gap(timed, NOT_RECORDED, detail)], rows)
        elif timed.any():
            codes, few = distinct(where(timed, texts))
            values = [_with_times(json.loads(text or "null", parse_float=Decimal, parse_int=Decimal)) for text in few]
            outcome.pieces.append(Piece(timed, Coded(values, codes), None))
        return opaque | timed


def _has_times(answer: el.AnswerType) -> bool:
    return base_type(answer) not in (None, "string", "number", "boolean") or any(
        _has_times(a) for _, a in answer.components
    )


def _with_times(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_times(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_times(item) for item in value]
    return (parse_temporal(value) or value) if isinstance(value, str) else value


def _picked(vector: Coded | Json, rows: Integers) -> list[Any]:
    if isinstance(vector, Json):
        return [decoded(text, vector.as_written, rest) for text, rest in vector.documents.nearest(vector.path, rows)]
    return (
        [vector.values[0]] * len(rows)
        if vector.codes is None
        else [vector.values[c] for c in vector.codes[rows].tolist()]
    )
