"""Rules that never fire, and rules that match but never win."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from verdict_analytics.analysis.catalogue import answer_in
from verdict_analytics.analysis.rules.recorded_column import RecordedColumn
from verdict_analytics.costs.session import PricedSession
from verdict_analytics.engine.program import Program
from verdict_analytics.engine.tables import ranking
from verdict_analytics.feel import interpreter, syntax
from verdict_analytics.feel.builtins import builtins_of
from verdict_analytics.feel.dialects import VERDICT
from verdict_analytics.feel.errors import FeelError
from verdict_analytics.feel.operators import equal
from verdict_analytics.feel.runtime import Runtime
from verdict_analytics.model.elements import DecisionTable, Rule
from verdict_analytics.model.walk import OwnedTable, tables
from verdict_analytics.records.case_table.values import Integers
from verdict_analytics.records.json_paths import pointer
from verdict_analytics.records.stored_models import programs
from verdict_analytics.store.source import Source

_STATUSES = ("dead", "shadowed", "never_wins", "unknown", "ok")
_CONSTANT_FUNCTIONS = frozenset(builtins_of(VERDICT)) - {"now", "today"}
_OWN = {"status": pl.String, "wins": pl.Int64, "beaten_by": pl.String, "note": pl.String}
_COLUMNS = ("model_id", "model_hash", "decision_id", "rule_id", "position", "status", "hits", "wins", "evaluations")
_TEXTS = ("beaten_by", "conditions", "outputs", "annotation", "note")

# Under the other policies every match counts towards the result.
_CONTESTS = """
select c.model_hash, fit.owner, fit.table_index, c.hit_policy, c.matched_rules, c.runs
from (
  select model_hash, node_kind, decision_id, hit_policy, rule_count, matched_rules, count(*) as runs
  from nodes
  where not is_rerun and len(matched_rules) > 1
    and (hit_policy in ('U', 'P', 'C<', 'C>') or hit_policy = 'A' and contains(error, 'VERDICT_EVAL_003'))
  group by all
) as c,
  lateral _table_owner(c.model_hash, c.node_kind, c.decision_id, c.hit_policy, c.rule_count, c.matched_rules[1]) as fit
order by all
"""
_FIRST_MATCHES = """
select input_values, matched_rules[1] as winner, count(*) as runs from nodes
where model_hash = $hash and decision_id = $owner and not is_rerun and len(matched_rules) > 0
  and input_values is not null and hit_policy = 'F'
group by all
"""


@dataclass
class _Record:
    lost: int = 0
    undecided: int = 0
    beaten_by: Counter[str] = field(default_factory=Counter)


_Key = tuple[str | None, str, str]  # model hash, decision id, rule id


def rule_health(source: Source) -> pl.DataFrame:
    with PricedSession.open(source) as session:
        rules = answer_in(session, "rule_hits")
        models = programs(session, rules["model_hash"])
        records = _records(session, {version: (each, tables(each.model)) for version, each in models.items()})
        dead = set(rules.filter("dead").select("model_hash", "decision_id", "rule_id").rows())
        shadowed = {key: by for version, each in models.items() for key, by in _shadowed(session, version, each, dead)}
    rows: list[tuple[object, ...]] = []
    for rule in rules.iter_rows(named=True):
        key = rule["model_hash"], rule["decision_id"], rule["rule_id"]
        if key in shadowed:
            rows.append(("shadowed", 0, _most(shadowed[key]), "it fits recorded inputs, but an earlier rule matches"))
        else:
            rows.append(_verdict(rule, records[key]))
    frame = rules.hstack(pl.DataFrame(rows, _OWN, orient="row")).select(*_COLUMNS, *_TEXTS)
    return frame.sort(pl.col("status").cast(pl.Enum(_STATUSES)), maintain_order=True)


def _verdict(rule: dict[str, Any], record: _Record) -> tuple[str, Any, str | None, str | None]:
    sure = rule["hits"] - record.lost - record.undecided
    wins, beaten_by = None if record.undecided else sure, _most(record.beaten_by)
    unclear = "its outputs are not constants" if rule["position"] else "the model is not in the archive"
    note = f"{unclear}, so the winner among several matches is not known" if record.undecided else None
    if rule["lower_bound"]:
        note = "the table is nested, cached or called from FEEL text, so some runs left no record"
    elif not rule["evaluations"]:
        note = "its table never ran"
    if sure or note:
        return "ok" if sure else "unknown", wins, beaten_by, note
    if not rule["hits"]:
        return "dead", 0, None, None
    return "never_wins", 0, beaten_by, None if beaten_by else "it only matched with other rules, which failed the table"


def _most(counts: Counter[str]) -> str | None:
    return min(counts, key=lambda rule_id: (-counts[rule_id], rule_id), default=None)


def _records(session: PricedSession, models: dict[str | None, tuple[Program, list[OwnedTable]]]) -> dict[_Key, _Record]:
    records: dict[_Key, _Record] = defaultdict(_Record)
    rules_by_id: dict[tuple[str, int], dict[str, Rule]] = {}
    for version, decision_id, table_index, policy, matched, runs in session.rows(_CONTESTS):
        winners: list[str] | None = [] if policy in ("U", "A") else None
        if winners is None and version in models and table_index is not None:
            program, every = models[version]
            table = every[table_index - 1].table
            if (version, table_index) not in rules_by_id:
                rules_by_id[version, table_index] = {rule.id: rule for rule in table.rules}
            rules = rules_by_id[version, table_index]
            if all(rule_id in rules for rule_id in matched):
                winners = _winners(program, table, sorted((rules[each] for each in matched), key=lambda r: r.position))
        for rule_id in matched:
            record = records[version, decision_id, rule_id]
            if winners is None:
                record.undecided += runs
            elif rule_id not in winners:
                record.lost += runs
                record.beaten_by.update(dict.fromkeys(winners[:1], runs))
    return records


def _winners(program: Program, table: DecisionTable, rules: list[Rule]) -> list[str] | None:
    """As the evaluator chooses. None where that depends on the request."""
    parsed = program.parsed
    ranked_by = ranking(parsed, table) if table.hit_policy == "P" else (0, ())
    if ranked_by is None:
        return [rules[0].id]
    column, listed = ranked_by
    trees = [*(parsed.expression(rule.then[column]) or syntax.Literal(None) for rule in rules), *listed]
    if not all(map(_is_constant, trees)):
        return None
    try:
        values = [interpreter.evaluate(tree, {}, Runtime()) for tree in trees]
        outputs, order = values[: len(rules)], values[len(rules) :]
        if table.hit_policy != "P":
            best = builtins_of(VERDICT)["min" if table.hit_policy == "C<" else "max"].call([outputs], Runtime())
            found = [rule.id for rule, value in zip(rules, outputs, strict=True) if equal(value, best)]
            return None if best is None else found
    except FeelError:
        return None
    ranks = [next((n for n, other in enumerate(order) if equal(other, value)), len(order)) for value in outputs]
    return [rules[ranks.index(min(ranks))].id]


def _is_constant(tree: syntax.Tree) -> bool:
    return syntax.free_names(tree) <= {"?", *_CONSTANT_FUNCTIONS}


def _shadowed(
    session: PricedSession, version: str | None, program: Program, dead: set[tuple[Any, ...]]
) -> Iterator[tuple[_Key, Counter[str]]]:
    """Under FIRST a trace shows one match, so the rules that never fired are tried on the recorded inputs."""
    for owned in tables(program.model):
        table, owner = owned.table, owned.owner.id
        silent = [rule for rule in table.rules if (version, owner, rule.id) in dead]
        keys = [column.key for column in table.inputs]
        if table.hit_policy != "F" or not silent or len(set(keys)) < len(keys):
            continue
        pointers = {f"p{n}": pointer([key]) for n, key in enumerate(keys)}
        columns = "".join(
            f", coalesce(json_extract(input_values, ${name})::varchar, 'null') {name}" for name in pointers
        )
        sql = f"select winner, runs {columns} from ({_FIRST_MATCHES})"
        seen = session.frame(sql, {"hash": version, "owner": owner} | pointers)
        inputs = _RecordedInputs(seen, {rule.id: rule.position for rule in table.rules})
        for rule in silent:
            if winners := inputs.winners_where_it_fits(program, rule):
                yield (version, owner, rule.id), winners


class _RecordedInputs:
    """The distinct inputs of one FIRST table, with the rule that won each."""

    def __init__(self, seen: pl.DataFrame, positions: dict[str, int]) -> None:
        self._winners, self._runs = seen["winner"].to_list(), seen["runs"].to_list()
        self._positions = np.array([positions.get(winner, len(positions) + 1) for winner in self._winners])
        self._columns = [RecordedColumn(column) for column in seen.drop("winner", "runs")]

    def winners_where_it_fits(self, program: Program, rule: Rule) -> Counter[str]:
        cells = [program.parsed.cell(text) for text in rule.when]
        found: Counter[str] = Counter()
        if all(map(_is_constant, cells)):
            rows: Integers = np.flatnonzero(self._positions < rule.position)
            tests = [(column, cell) for column, cell in zip(self._columns, cells, strict=False) if cell.alternatives]
            for column, cell in sorted(tests, key=lambda test: test[0].size):
                rows = column.accepted(cell, rows)
            for row in rows.tolist():
                found[self._winners[row]] += self._runs[row]
        return found
