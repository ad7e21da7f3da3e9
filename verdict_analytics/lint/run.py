"""Runs the checks on a model: all of them, or only the quick ones that loading needs."""

from collections.abc import Iterator
from weakref import WeakKeyDictionary

from verdict_analytics.engine.program import Program
from verdict_analytics.feel.dialects import VERDICT
from verdict_analytics.lint.findings import Finding, Severity, by_severity
from verdict_analytics.lint.names import NameCheck
from verdict_analytics.lint.quirks import QuirkCheck
from verdict_analytics.lint.scopes import Scopes
from verdict_analytics.lint.tables.check import TableCheck
from verdict_analytics.model import elements as el
from verdict_analytics.model.position import Position

_findings: WeakKeyDictionary[Program, list[Finding]] = WeakKeyDictionary()


def all_findings(program: Program) -> list[Finding]:
    """Every finding, errors first. They describe what Verdict does, whichever dialect the program has."""
    if program not in _findings:
        scopes = verdict_scopes(program)
        of_tables = [finding for check in table_checks(scopes) for finding in check.findings()]
        _findings[program] = by_severity([*findings_outside_tables(scopes), *of_tables])
    return list(_findings[program])


def faults_at_load(program: Program) -> list[Finding]:
    """The errors that need no analysis of tables, and the faults of the document's structure."""
    unbound = (finding for finding in NameCheck(Scopes(program)).findings() if finding.severity == "error")
    return by_severity([*_unparsable(program), *_structure(program), *unbound])


def verdict_scopes(program: Program) -> Scopes:
    return Scopes(program if program.dialect is VERDICT else Program(program.model, VERDICT))


def table_checks(scopes: Scopes) -> list[TableCheck]:
    return [TableCheck(scopes, logic) for logic in scopes.logic if isinstance(logic.node, el.DecisionTable)]


def findings_outside_tables(scopes: Scopes) -> Iterator[Finding]:
    """The findings that need no comparison of a table's rules. Some of them are still about a cell."""
    yield from _unparsable(scopes.program)
    yield from _structure(scopes.program)
    yield from NameCheck(scopes).findings()
    yield from _ignored(scopes)
    yield from QuirkCheck(scopes).findings()


def _unparsable(program: Program) -> Iterator[Finding]:
    for fault in program.parsed.unparsable:
        place = fault.source.place(fault.owner, fault.path)
        yield Finding("error", "unparsable", place, f"{fault.explanation}.")


def _structure(program: Program) -> Iterator[Finding]:
    for problem in program.structural_problems:
        place = Position(program.graph.by_id.get(problem.owner_id))
        yield Finding("error" if problem.is_error else "warning", "unsupported", place, f"{problem.text}.")


def _ignored(scopes: Scopes) -> Iterator[Finding]:
    graph = scopes.program.graph
    functions = [(Position(bkm), bkm.language) for bkm in graph.all(el.Bkm)]
    functions += [
        (Position(logic.owner, logic.path), logic.node.language)
        for logic in scopes.logic
        if isinstance(logic.node, el.FunctionDefinition)
    ]
    for place, language in functions:
        if language != "FEEL":
            yield Finding("warning", "unsupported", place, f"Verdict does not run {language}, so every call is null.")
    for decision in scopes.program.decisions:
        if decision.logic is None:
            yield Finding("warning", "unsupported", Position(decision), "it has no logic, so it is null.")
    # Unknown kinds of logic and unknown VDJ fields are among the structural problems already.
    ignored = (each for each in scopes.program.model.ignored if each.kind in ("import", "extension"))
    for kind, owner_id, name in dict.fromkeys((each.kind, each.owner_id, each.name) for each in ignored):
        severity: Severity = "warning" if kind == "import" or name.endswith("inputVariable") else "note"
        text = f"Verdict ignores {name!r}." if kind == "import" else f"Verdict ignores the extension {name!r}."
        yield Finding(severity, "unsupported", Position(graph.by_id.get(owner_id)), text)
