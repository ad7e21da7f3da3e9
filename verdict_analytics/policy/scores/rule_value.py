"""The model with each of its rules taken out in turn."""

from collections import Counter
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from verdict_analytics.engine.columnar.arrays import Mask
from verdict_analytics.engine.program import Program
from verdict_analytics.errors import VerdictAnalyticsError, counted
from verdict_analytics.loaded.model import ModelSource
from verdict_analytics.model import elements as el
from verdict_analytics.model.changes import rule_text
from verdict_analytics.model.edit import without_rule
from verdict_analytics.model.walk import OwnedTable, owners, tables
from verdict_analytics.policy.scores.scorecard import Contenders, Scorecard, Scoring
from verdict_analytics.records.decision_names import resolve_decision
from verdict_analytics.replay.inputs.versions import RuleKey, rule_key
from verdict_analytics.replay.run import start
from verdict_analytics.replay.variants import CaseBatch, Job, for_each_batch
from verdict_analytics.store.source import Source

_KEYS = pl.Schema(
    {"decision_id": pl.String, "rule_id": pl.String, "position": pl.Int64, "conditions": pl.String, "hits": pl.Int64}
)


def rule_value(
    source: Source,
    model: ModelSource,
    metrics: object,
    decision: str | None,
    inputs: object,
    same_traces: bool,
    executor: Executor | None,
) -> Scorecard:
    with start.started(source, model, None, inputs, start.options("recorded", False), False) as (session, job):
        # Against the model's own replay, so that no difference from the recording is blamed on a rule.
        program, job = job.candidate, replace(job, baseline=job.candidate)
        rules = [(owned, rule) for owned in _tables(program, decision) for rule in owned.table.rules]
        if not rules:
            where = repr(decision) if decision else program.model.filename
            raise VerdictAnalyticsError(f"{where} has no rule to take out. Name a model or decision with a table.")

        def without(row: int) -> Program:
            return Program(without_rule(program.model, rules[row][1]), program.dialect)

        with Scoring.open(session, job, metrics, executor) as scoring:
            hits = sum(for_each_batch(_hits, session, job, executor, "Rule hits"), Counter())
            countable = _countable_rules(program)
            rows = [
                (*key, rule.position, rule_text(owned.table, rule), hits[key] if key in countable else None)
                for owned, rule in rules
                for key in [(owned.owner.id, rule.id)]
            ]
            titles = [f"{owned.owner.title} without rule {rule.position}" for owned, rule in rules]
            contenders = Contenders(pl.DataFrame(rows, _KEYS, orient="row"), titles, without)
            card = scoring.score(contenders, program, "Rule value", same_traces=same_traces, changes=True)
    said = list(card.warnings)
    if uncounted := card.frame["hits"].null_count():
        said.append(
            f"`hits` is null for {counted(uncounted, 'rule')}: no trace node shows all the matches of a table that "
            "FEEL text calls, that shares its node with another table, or whose rules share an id."
        )
    return replace(card, frame=card.frame.drop("live"), warnings=said)


def _tables(program: Program, decision: str | None) -> list[OwnedTable]:
    if decision is None:
        return tables(program.model)
    chosen = resolve_decision(decision, {owner.id: owner.name for owner in owners(program.model)}).decision_id
    return [owned for owned in tables(program.model) if owned.owner.id == chosen]


def _countable_rules(program: Program) -> set[RuleKey]:
    """The rules whose every match shows in a node."""
    found = tables(program.model)
    per_owner, countable = Counter(owned.owner.id for owned in found), set()
    for owned in found:
        owner, ids = owned.owner, Counter(rule.id for rule in owned.table.rules)
        in_function = "body" in owned.path or (isinstance(owner, el.Bkm) and owner.name in program.called_from_text)
        if per_owner[owner.id] == 1 and not in_function:
            countable |= {(owner.id, rule_id) for rule_id, count in ids.items() if count == 1}
    return countable


def _hits(job: Job, batch: CaseBatch) -> Counter[RuleKey]:
    """In how many traces each rule matches. A table that runs twice in a trace, as a fallback does, counts once."""
    judged, matching = job.judge(batch), dict[RuleKey, Mask]()
    for name, step in judged.run.route.steps.by_id.items() if judged.run else ():
        rules = judged.rules_after(name)
        for rule_id in {rule_id for ids in rules.values for rule_id in ids or ()}:
            if key := rule_key(step.program, step.owners, rule_id):
                matching[key] = matching.get(key, batch.cases.no_rows()) | rules.where(partial(_has, rule_id))
    return Counter({key: int(np.count_nonzero(rows)) for key, rows in matching.items()})


def _has(rule_id: str, matched: tuple[str, ...]) -> bool:
    return rule_id in matched
