"""Rules that never fire, and rules that match but never win."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import msgspec
import polars as pl

from verdict_analytics.analysis.catalogue import answer_in
from verdict_analytics.costs.session import PricedSession
from verdict_analytics.engine.program import Program
from verdict_analytics.engine.tables import ranking
from verdict_analytics.feel import interpreter, syntax
from verdict_analytics.feel.builtins import builtins_of
from verdict_analytics.feel.convert import from_python
from verdict_analytics.feel.dialects import VERDICT
from verdict_analytics.feel.errors import FeelError
from verdict_analytics.feel.operators import equal
from verdict_analytics.feel.runtime import Runtime
from verdict_analytics.feel.values import Value
from verdict_analytics.model.elements import DecisionTable, Rule
from verdict_analytics.model.walk import OwnedTable, tables
from verdict_analytics.records.json_paths import pointer
from verdict_analytics.records.stored_models import programs
from verdict_analytics.store.source import Source

_STATUSES = ("dead", "shadowed", "never_wins", "unknown", "ok")
_TRIED = 2000  # values of one column, in the search for inputs that a rule under FIRST would have matched
_CONSTANT_FUNCTIONS = frozenset(builtins_of(VERDICT)) - {"now", "today"}
_OWN = {"status": pl.String, "wins": pl.Int64, "beaten_by": pl.String, "note": pl.String}
_COLUMNS = ("model_id", "model_hash", "decision_id", "rule_id", "position", "status", "hits", "wins", "evaluations")
_TEXTS = ("beaten_by", "conditions", "outputs", "annotation", "note")

# Under the other policies every match counts towards the result.
_CONTESTS = """
select model_hash, if(node_kind in ('evaluation', 'decisionService'), null, decision_id), hit_policy, matched_rules,
  count(*)
from nodes
where not is_rerun and len(matched_rules) > 1
  and (hit_policy in ('U', 'P', 'C<', 'C>') or hit_policy = 'A' and contains(error, 'VERDICT_EVAL_003'))
group by all order by all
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
    for version, owner, policy, matched, runs in session.rows(_CONTESTS):
        program, every = models.get(version, (None, []))
        fitting = [
            each
            for each in every
            if owner in (None, each.owner.id)
            and each.table.hit_policy == policy
            and {rule.id for rule in each.table.rules}.issuperset(matched)
        ]
        owners = {each.owner.id for each in fitting}
        decision_id = owner or (owners.pop() if len(owners) == 1 else "(called from FEEL)")
        winners: list[str] | None = [] if policy in ("U", "A") else None
        if winners is None and program and fitting:
            winners = _winners(program, fitting[-1].table, matched)
        for rule_id in matched:
            record = records[version, decision_id, rule_id]
            if winners is None:
                record.undecided += runs
            elif rule_id not in winners:
                record.lost += runs
                record.beaten_by.update(dict.fromkeys(winners[:1], runs))
    return records


def _winners(program: Program, table: DecisionTable, matched: list[str]) -> list[str] | None:
    """As the evaluator chooses. None where that depends on the request."""
    rules, parsed = [rule for rule in table.rules if rule.id in matched], program.parsed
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
        for rule in silent:
            earlier = [other.id for other in table.rules[: rule.position - 1]]
            fits = _fitting(program, rule, seen.filter(pl.col("winner").is_in(earlier)))
            if not fits.is_empty():
                yield (version, owner, rule.id), Counter(dict(fits.group_by("winner").agg(pl.sum("runs")).rows()))


def _fitting(program: Program, rule: Rule, seen: pl.DataFrame) -> pl.DataFrame:
    cells = {f"p{n}": program.parsed.cell(text) for n, text in enumerate(rule.when)}
    if not all(map(_is_constant, cells.values())):
        return seen.clear()
    for name in sorted((name for name in cells if cells[name].alternatives), key=lambda name: seen[name].n_unique()):
        texts = seen[name].unique().to_frame().sort(pl.col(name).cast(pl.Float64, strict=False), name)[name]
        spread = pl.concat([texts.gather_every(len(texts) // _TRIED + 1), texts.tail(1)])
        seen = seen.filter(pl.col(name).is_in([text for text in spread if _accepts(cells[name], text)]))
    return seen


def _accepts(cell: syntax.Cell, text: str) -> bool:
    try:
        value: Value = from_python(msgspec.json.decode(text))
        return interpreter.matches(cell, value, {}, Runtime())
    except FeelError:
        return False
