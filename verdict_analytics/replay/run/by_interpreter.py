"""The interpreter over many rows. Rows that read the same values are evaluated once."""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from verdict_analytics.engine.columnar.convert import UNREADABLE, value_text
from verdict_analytics.engine.columnar.documents import Mask
from verdict_analytics.engine.columnar.vectors import Coded, Integers, combinations, distinct
from verdict_analytics.engine.evaluation import Evaluation
from verdict_analytics.engine.failures import Failure, Unpredictable
from verdict_analytics.engine.recording import NodeWriter
from verdict_analytics.feel.runtime import local_time
from verdict_analytics.feel.values import Value, Variables
from verdict_analytics.replay.inputs.steps import Step
from verdict_analytics.replay.outcomes import NO_ANSWER, UNSUPPORTED, Gap, Outcome
from verdict_analytics.replay.run.nested_agents import RecordedBridge, Unanswered

if TYPE_CHECKING:
    from verdict_analytics.replay.run.rerun import Rerun

Work = Callable[[Evaluation, Variables, int, NodeWriter], Value]

_AT_ONCE = 5000  # rows whose inputs are decoded together


class _Rules(NodeWriter):
    """Keeps only the rules that a node and its children match."""

    def __init__(self) -> None:
        self._own: list[str] | None = None
        self._children: list[_Rules] = []

    def child(self, decision_id: str, name: str, kind: str) -> NodeWriter:
        self._children.append(child := _Rules())
        return child

    def annotate(self, key: str, value: Any) -> None:
        if key == "matched_rules":
            self._own = value

    def matched(self) -> tuple[str, ...] | None:
        found = [rules for rules in (self._own, *(child.matched() for child in self._children)) if rules is not None]
        return tuple(rule for rules in found for rule in rules) if found else None


def scopes(rerun: "Rerun", step: Step, rows: Integers) -> Iterator[tuple[int, Variables | None]]:
    """What the step sees in each row, or None where that is past FEEL's limits. The evaluation is set for the row."""
    evaluation = rerun.evaluation
    functions = evaluation.starting_scope(step.plan, {})
    for start in range(0, len(rows), _AT_ONCE):
        some = rows[start : start + _AT_ONCE]
        columns = [rerun.scope.values(step, name, some) for name in step.reads]
        clocks = rerun.cases.clock.gather(some), rerun.cases.traces["utc_offset_s"].gather(some)
        for row, now, offset, *values in zip(some.tolist(), *clocks, *columns, strict=True):
            evaluation.restart(local_time(now, offset) if offset else now)
            readable = not any(value is UNREADABLE for value in values)
            yield row, functions | dict(zip(step.reads, values, strict=True)) if readable else None


def interpret(
    rerun: "Rerun", step: Step, rows: Mask, work: Work | None = None, keys: Sequence[pl.Series] = ()
) -> Outcome:
    """Evaluate the step, or do other `work` in its scope, which may also depend on `keys`."""
    size, chosen = len(rows), np.flatnonzero(rows)
    columns = [distinct(key.gather(chosen)) for key in (*keys, *rerun.scope.keys(step, asks=work is None))]
    groups, examples = combinations([(codes, len(values)) for codes, values in columns], len(chosen))
    codes = np.zeros(size, np.int32)
    codes[chosen] = groups
    outcome, bridge = Outcome(size), RecordedBridge(rerun, step)
    blank: list[Any] = [None] * len(examples)
    values, texts, errors, rules, gaps = (blank.copy() for _ in range(5))
    for n, (row, scope) in enumerate(scopes(rerun, step, chosen[examples])):
        node, rerun.evaluation.bridge = _Rules(), bridge.at(row)
        if scope is None:
            gaps[n] = UNSUPPORTED, "a value that it reads is too large, or too deeply nested"
            continue
        try:
            values[n] = (
                work(rerun.evaluation, scope, row, node)
                if work
                else rerun.evaluation.decide(step.decision, scope, node)
            )
            texts[n] = value_text(values[n])
        except Unpredictable as failure:
            gaps[n] = UNSUPPORTED, str(failure)
        except Unanswered as lack:
            gaps[n] = NO_ANSWER, str(lack)
        except UnicodeError:
            gaps[n] = UNSUPPORTED, f"{step.decision.title} gives text that is not Unicode"
        except Failure as failure:
            errors[n] = str(failure)
        rules[n] = node.matched()

    def having(items: list[Any]) -> Mask:
        return rows & Coded(items, codes).where(lambda item: item is not None, size)

    result = Coded(values, codes)
    outcome.give(having(texts), result.series(texts, pl.String, size), result, step)
    if any(errors):
        outcome.fail(having(errors), result.series(errors, pl.String, size))
    places = {matched: n for n, matched in enumerate(dict.fromkeys(rules))}
    outcome.rules.append((rows, Coded(list(places), np.array([places[matched] for matched in rules])[codes])))
    for gap in sorted(set(gaps) - {None}):
        outcome.gaps.append(Gap(having([each == gap or None for each in gaps]), *gap))
    bridge.report(outcome)
    rerun.evaluation.bridge = None
    return outcome
