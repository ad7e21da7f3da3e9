"""Finds what a new version of a model adds to the findings of an older one."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace

from verdict_analytics.engine.program import Program
from verdict_analytics.lint.findings import Finding, by_severity
from verdict_analytics.lint.run import all_findings, findings_outside_tables, table_checks, verdict_scopes
from verdict_analytics.lint.scopes import Scopes
from verdict_analytics.lint.tables.check import CUT_SHORT, TableCheck
from verdict_analytics.model import elements as el
from verdict_analytics.model.matching import TableMatch, pair_elements
from verdict_analytics.model.walk import Slots

_INPUT_ROLES = ("input", "when")


def added_findings(candidate: Program, *baselines: Program) -> list[Finding]:
    """The candidate's findings that none of the baselines has, errors first.

    Decisions, columns and rules are matched as in a diff, so new ids and moved rows add nothing. A gap is new where
    the baseline had a rule for it. A check that was cut short on a changed table is always listed.
    """
    if not baselines:
        return all_findings(candidate)
    if any(baseline.model.hash == candidate.model.hash for baseline in baselines):
        return []
    scopes = verdict_scopes(candidate)
    first, *others = (list(_Comparison(verdict_scopes(baseline), scopes).added()) for baseline in baselines)
    in_others = [{(finding.code, str(finding.place), finding.subject) for finding in other} for other in others]
    return by_severity(f for f in first if all((f.code, str(f.place), f.subject) in other for other in in_others))


class _Comparison:
    def __init__(self, old: Scopes, new: Scopes) -> None:
        self._old, self._new = old, new
        logics = old.program.logic, new.program.logic
        pairs = (
            pair for kind in (el.Decision, el.Bkm, el.InputData, el.Service) for pair in pair_elements(*logics, kind)
        )
        self._old_ids = {after.id: before.id for before, after in pairs if before and after}
        old_checks = {(check.logic.owner.id, check.logic.path): check for check in table_checks(old)}
        self._tables: list[tuple[TableCheck | None, TableCheck]] = []
        self._matches: dict[tuple[str | None, Slots], TableMatch] = {}
        for check in table_checks(new):
            owner_id, path = check.logic.owner.id, check.logic.path
            before = old_checks.get((self._old_ids.get(owner_id, ""), path))
            self._tables.append((before, check))
            if before:
                self._matches[owner_id, path] = TableMatch(*logics, before.table, check.table)

    def added(self) -> Iterator[Finding]:
        yield from self._without(findings_outside_tables(self._new), findings_outside_tables(self._old))
        for before, after in self._tables:
            if before is None:
                yield from after.findings()
            elif _content(before) != _content(after):
                match = self._matches[after.logic.owner.id, after.logic.path]
                yield from self._without(after.rule_findings(), before.rule_findings())
                yield from _added_overlaps(before, after, match)
                yield from _added_gaps(before, after, match)

    def _without(self, new: Iterable[Finding], old: Iterable[Finding]) -> Iterator[Finding]:
        known = Counter(
            _identity(f, f.place.decision_id, f.place.rule.position - 1 if f.place.rule else None, f.place.index)
            for f in old
        )
        for finding in new:
            if finding.subject != CUT_SHORT and known[identity := self._identity_in_old(finding)]:
                known[identity] -= 1
            else:
                yield finding

    def _identity_in_old(self, finding: Finding) -> Hashable:
        """What `_identity` would give for this finding of the new model, had the old model had it."""
        place = finding.place
        owner_id = self._old_ids.get(place.owner.id, "") if place.owner else None
        rule, column = None, place.index
        if match := self._matches.get((place.decision_id, place.path)):
            rule = match.rules.old_of.get(place.rule.position - 1, -1) if place.rule else None
            if place.role:
                column = (match.inputs if place.role in _INPUT_ROLES else match.outputs).old_of.get(column, -1)
        return _identity(finding, owner_id, rule, column)


def _identity(finding: Finding, owner_id: str | None, rule: int | None, column: int) -> Hashable:
    subject = finding.text if finding.subject is None else finding.subject
    return finding.code, finding.severity, owner_id, finding.place.path, rule, finding.place.role, column, subject


def _content(check: TableCheck) -> Hashable:
    """All that a table's findings depend on."""
    table = check.table
    return (
        table.hit_policy,
        tuple(zip((column.expression for column in table.inputs), check.declared_inputs, strict=True)),
        tuple(zip((column.default for column in table.outputs), check.declared_outputs, strict=True)),
        tuple((rule.when, rule.then) for rule in table.rules),
    )


def _added_overlaps(before: TableCheck, after: TableCheck, match: TableMatch) -> Iterator[Finding]:
    def is_known(first: int, second: int) -> bool:
        earlier, later = sorted(match.rules.old_of.get(rule, -1) for rule in (first, second))
        if earlier < 0 or not before.conflicts[later] >> earlier & 1:
            return False
        return before.is_certain(earlier, later) or not after.is_certain(first, second)

    return after.overlaps(is_known)


def _added_gaps(before: TableCheck, after: TableCheck, match: TableMatch) -> Iterator[Finding]:
    old_gaps = {finding.text for finding in before.gaps() if finding.code == "gap"}
    columns = match.inputs.old_of
    if not old_gaps or any(before.declared_inputs[old] != after.declared_inputs[new] for new, old in columns.items()):
        return (finding for finding in after.gaps() if finding.text not in old_gaps)
    # Only an input that a removed or an edited rule used to match can have lost its rule.
    kept, width = {rule.when for rule in after.table.rules}, len(after.table.inputs)
    old_rules = (
        replace(rule, when=tuple(rule.when[columns[n]] if n in columns else "" for n in range(width)))
        for rule in before.table.rules
    )
    return after.gaps_within([rule for rule in old_rules if rule.when not in kept])
