"""How often each rule matched on two sides of a comparison.

An id means nothing outside its version, so across versions a rule is known by its decision and its conditions.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from verdict_analytics.analysis.catalogue import lookup
from verdict_analytics.records.cases.session import CaseSession
from verdict_analytics.records.caveats import warn_of_unknown_versions
from verdict_analytics.store.source import Source

_Row = dict[str, Any]


@dataclass
class RuleShare:
    decision_id: str
    name: str = ""
    conditions: str = ""
    before: list[int] = field(default_factory=lambda: [0, 0])  # hits, evaluations
    after: list[int] = field(default_factory=lambda: [0, 0])
    note: str | None = None

    def add(self, side: int, hits: int, evaluations: int) -> None:
        counts = self.after if side else self.before
        counts[0] += hits
        counts[1] += evaluations


def rule_shares(before: Source, after: Source) -> Iterator[RuleShare]:
    rules, tables = zip(_counts(before), _counts(after), strict=True)
    yield from _rules(rules, tables)
    gaps: dict[str, RuleShare] = {}
    for side, rows in enumerate(tables):
        for row in rows:
            table = row["decision_id"]
            share = gaps.setdefault(table, RuleShare(table, f"{table}: no rule", "no rule matched"))
            share.add(side, row["defaulted"] + row["unmatched"], row["evaluations"])
    yield from (share for share in gaps.values() if share.before[0] or share.after[0])


def _counts(side: Source) -> tuple[list[_Row], list[_Row]]:
    with CaseSession.open(side) as session:
        warn_of_unknown_versions(session, lists_rules=False)
        rules, tables = (session.frame(lookup(name).sql()).to_dicts() for name in ("rule_hits", "default_rates"))
    return rules, tables


def _rules(rules: tuple[list[_Row], ...], tables: tuple[list[_Row], ...]) -> Iterator[RuleShare]:
    runs = [{(row["model_hash"], row["decision_id"]): row["evaluations"] for row in rows} for rows in tables]
    groups: dict[tuple[object, ...], list[tuple[int, _Row]]] = defaultdict(list)
    for side, rows in enumerate(rules):
        repeats: Counter[tuple[object, ...]] = Counter()
        for row in rows:
            table, conditions = (row["model_hash"], row["decision_id"]), row["conditions"]
            repeats[*table, conditions] += 1
            key = (
                (*table, row["rule_id"]) if conditions is None else (table[1], conditions, repeats[*table, conditions])
            )
            groups[key].append((side, row))
    for members in groups.values():
        latest = members[-1][1]
        share = RuleShare(latest["decision_id"])
        table = latest["model_hash"], latest["decision_id"]
        for side, row in members:
            share.add(side, row["hits"], row["evaluations"])
        if latest["conditions"] is None and len(members) == 1:  # with no model, a rule with no hit has no row
            share.add(1 - members[0][0], 0, runs[1 - members[0][0]].get(table, 0))
        place = f"rule {latest['position']} ({latest['rule_id']})" if latest["position"] else latest["rule_id"]
        share.name, share.conditions = f"{table[1]}: {place}", latest["conditions"] or "matched"
        having = {row["model_hash"] for _, row in members}
        notes = ["some runs left no record"] if any(row["lower_bound"] for _, row in members) else []
        if {version for side in runs for version, decision_id in side if decision_id == table[1]} - having:
            share.name += f" in {table[0][:8] if table[0] else 'no known version'}"
            lack = (
                "another version lacks these conditions" if latest["conditions"] else "the model is not in the archive"
            )
            notes.append(f"not counted across versions: {lack}")
        share.note = "; ".join(notes) or None
        if share.before[0] or share.after[0]:
            yield share
