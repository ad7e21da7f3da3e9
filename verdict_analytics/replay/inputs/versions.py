"""Matches decisions and rules between two versions of a model."""

from collections.abc import Iterable
from functools import cached_property, lru_cache

from verdict_analytics.engine.program import Plan, Program
from verdict_analytics.model import elements as el
from verdict_analytics.model.changes import Change
from verdict_analytics.model.diff import diff
from verdict_analytics.model.matching import TableMatch, pair_elements
from verdict_analytics.model.walk import tables

RuleKey = tuple[str, str]  # the id of the decision or BKM that has the table, and the rule's


class Versions:
    def __init__(self, old: Program, new: Program) -> None:
        self.old, self.new = old, new
        kinds: tuple[type[el.Element], ...] = (el.InputData, el.Decision, el.Bkm, el.Service)
        pairs = [pair for kind in kinds for pair in pair_elements(old.logic, new.logic, kind)]
        self.old_of = {after.id: before for before, after in pairs if before and after}
        self.new_of = {before.id: after for before, after in pairs if before and after}

    @cached_property
    def changes(self) -> list[Change]:
        return [change for change in diff(self.old.logic, self.new.logic) if change.affects_logic]

    @cached_property
    def rules(self) -> dict[RuleKey, RuleKey]:
        """The new rule for each old one that is still there."""
        now = {(owned.owner.id, owned.path): owned.table for owned in tables(self.new.model)}
        found = {}
        for owned in tables(self.old.model):
            if (owner := self.new_of.get(owned.owner.id)) and (table := now.get((owner.id, owned.path))):
                for old, new in TableMatch(self.old.logic, self.new.logic, owned.table, table).rules.pairs():
                    found[owned.owner.id, owned.table.rules[old].id] = owner.id, table.rules[new].id
        return found

    def plan_for(self, old_plan: Plan) -> Plan | None:
        """The new model's plan for the same request, whatever became of the ids."""
        if not self.new.decisions:
            return None
        if old_plan is self.old.plan():
            return self.new.plan()
        for service in self.old.services:
            if old_plan is self.old.service_plan(service):
                found = self.new_of.get(service.id)
                return self.new.service_plan(found) if isinstance(found, el.Service) else None
        if all(decision.id in self.new_of for decision in old_plan.returns):
            return self.new.plan([self.new_of[decision.id].id for decision in old_plan.returns])
        return None


versions = lru_cache(maxsize=256)(Versions)


@lru_cache(maxsize=64)
def _rule_keys(program: Program) -> frozenset[RuleKey]:
    return frozenset((owned.owner.id, rule.id) for owned in tables(program.model) for rule in owned.table.rules)


def rule_key(program: Program, owners: Iterable[str], rule_id: str) -> RuleKey | None:
    """The first of these decisions and BKMs that has such a rule."""
    return next(((owner, rule_id) for owner in owners if (owner, rule_id) in _rule_keys(program)), None)
