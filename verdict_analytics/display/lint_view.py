"""A model's lint findings, marked on its decision tables."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from markupsafe import Markup

from verdict_analytics.display import formats
from verdict_analytics.display.html import render
from verdict_analytics.display.tables import sheet_of
from verdict_analytics.errors import counted
from verdict_analytics.lint.findings import SEVERITIES, Finding, tally
from verdict_analytics.model import elements as el
from verdict_analytics.model.changes import POLICY_NAMES
from verdict_analytics.model.position import rule_name
from verdict_analytics.model.walk import OwnedTable, tables

_MAX_FINDINGS = 200
_MAX_RULES = 40  # a longer table shows only the rules that a finding names
_TONES = {"error": "bad", "warning": "warn", "note": "info"}


@dataclass
class _Row:
    rule: el.Rule
    hidden_above: int
    findings: list[Finding] = field(default_factory=list)
    overlapped_by: list[str] = field(default_factory=list)


def lint_view(model: el.Model, findings: Sequence[Finding]) -> Markup:
    """`findings` has errors first, so those are the ones that show when there are too many."""
    shown = findings[:_MAX_FINDINGS]
    owned = {(each.owner.id, each.path): each for each in tables(model)}
    by_place: dict[tuple[str, tuple[str, ...]], list[Finding]] = {}
    for finding in shown:
        key = finding.place.decision_id or "", finding.place.path
        by_place.setdefault(key if key in owned else ("", ()), []).append(finding)
    blocks = [
        _table(owned[key], found) if key in owned else render("lint", "elsewhere", found, _TONES)
        for key, found in by_place.items()
    ]
    if findings:
        counts = [sum(finding.severity == severity for finding in findings) for severity in SEVERITIES]
        figures = [
            (formats.count(count), severity if count == 1 else f"{severity}s", _TONES[severity] if count else "")
            for severity, count in zip(SEVERITIES, counts, strict=True)
        ]
        blocks.insert(0, render("parts", "figures", figures))
    is_complete = all(finding.code != "not_analysed" for finding in findings)
    if not is_complete or not findings:
        blocks.insert(1, render("parts", "notes", [tally(findings)], "good" if is_complete else "warn"))
    notes = []
    if len(shown) < len(findings):
        notes.append(f"Showing {len(shown):,} of {len(findings):,} findings. The frame's rows hold them all.")
    about = f"Version {formats.version(model.hash, model.version)}, {counted(len(owned), 'decision table')}"
    return render("parts", "card", f"Lint of {model.name or model.id}", about, blocks, notes)


def _table(owned: OwnedTable, findings: list[Finding]) -> Markup:
    table = owned.table
    named = {rule.position for finding in findings for rule in (finding.place.rule, finding.other_rule) if rule}
    rows: dict[int, _Row] = {}
    last_shown = 0
    for rule in table.rules:
        if len(table.rules) <= _MAX_RULES or rule.position in named:
            rows[rule.position] = _Row(rule, rule.position - last_shown - 1)
            last_shown = rule.position
    tones: dict[tuple[int, str, int], str] = {}  # by rule number (0 for none), role and column
    for finding in findings:
        place = finding.place
        tones.setdefault(
            (place.rule.position if place.rule else 0, place.role or "", place.index), _TONES[finding.severity]
        )
        if place.rule:
            rows[place.rule.position].findings.append(finding)
        if place.rule and finding.other_rule and finding.code == "overlap":
            rows[finding.other_rule.position].overlapped_by.append(rule_name(place.rule))
            tones.setdefault((finding.other_rule.position, "", 0), "bad")
    return render(
        "lint",
        "marked_table",
        title=" / ".join((owned.owner.title, *owned.path)),
        policy=POLICY_NAMES[table.hit_policy],
        table=table,
        rows=list(rows.values()),
        hidden_below=len(table.rules) - last_shown,
        marks=tones,
        gaps=[finding for finding in findings if finding.code == "gap"],
        others=[finding for finding in findings if finding.code != "gap" and not finding.place.rule],
        tones=_TONES,
        as_lists=sheet_of(table).is_too_wide,
    )
