"""The check on a candidate model: what it changes, what it newly fails, and what lint finds in it."""

import json
from collections.abc import Mapping
from functools import partial
from typing import Any

from verdict_analytics.errors import VerdictAnalyticsError, counted
from verdict_analytics.gates.checks.reading import Reading, against_limits, all_of
from verdict_analytics.lint import Finding
from verdict_analytics.records.decision_names import resolve_decision
from verdict_analytics.replay.kept import state
from verdict_analytics.replay.results import notes
from verdict_analytics.replay.results.result import Replay
from verdict_analytics.replay.run import start
from verdict_analytics.store.source import Source

_PERCENT = "{:.2%}"
_FINDINGS_SHOWN, _MOVES_SHOWN, _LONGEST_LABEL = 3, 8, 40


def replay(source: Source, settings: Mapping[str, Any]) -> Reading:
    # A cell that does not parse is a lint error, which fails the check with its cause.
    arguments = settings["replay"], settings.get("baseline"), settings.get("inputs"), start.options("recorded", False)
    with start.started(source, *arguments, True) as (session, job):
        result = Replay(replayed := state.replay(session, job))
    summary = result.summary()
    if summary["traces"] == summary["unreplayable"]:
        raise VerdictAnalyticsError(" ".join(["No trace could be replayed.", *summary["notes"]]))
    share = result.share_at_risk(settings.get("waive", ()))
    parts = (
        f"{summary['changed']:,} changed, {summary['failed']:,} newly failing, {summary['unreplayable']:,} not "
        f"replayable, and {summary['depends_on_agent']:,} that depend on an agent's new answer"
    )
    waived = f", with {' and '.join(_names(settings['waive']))} waived" if settings.get("waive") else ""
    shown = f"{share:.2%} of {counted(summary['traces'], 'trace')} are at risk{waived} ({parts})"
    if "max" not in settings:
        shown += ", which is not held to any limit, since the check has no `max`"
    readings = [against_limits(share, shown, None, settings.get("max"), _PERCENT)]
    if failed := summary["failed"]:
        shown = f"The candidate newly fails on {counted(failed, 'trace')}"
        readings.append(against_limits(failed, shown, None, settings.get("max_failed", 0)))
    readings += (lint := _lint(replayed.added_findings, settings.get("max_lint_errors", 0)))
    readings += [_changed(result, name, limit) for name, limit in settings["max_changed"].items()]
    remarks = [str(each) for each in notes.caveats(replayed) if not (lint and each.topic == "lint")]
    return all_of(readings, _moves(summary["transitions"]), *remarks)


def _moves(transitions: list[dict[str, Any]]) -> str:
    """What changes into what. Many different moves are amounts or free text, which do not belong in a comment."""
    values = (each[side] for each in transitions for side in ("before", "after"))
    if not 0 < len(transitions) <= _MOVES_SHOWN or not all(map(_is_label, values)):
        return ""
    shown = partial(json.dumps, ensure_ascii=False)
    moves = (
        f"{each['decision_id']} from {shown(each['before'])} to {shown(each['after'])} in {each['traces']:,}"
        for each in sorted(transitions, key=lambda each: -each["traces"])
    )
    return f"Changed: {'; '.join(moves)}."


def _is_label(value: object) -> bool:
    return value is None or isinstance(value, bool) or (isinstance(value, str) and len(value) <= _LONGEST_LABEL)


def _names(given: str | list[str]) -> list[str]:
    return [given] if isinstance(given, str) else given


def _lint(added: list[Finding], limit: int) -> list[Reading]:
    errors = [finding for finding in added if finding.severity == "error"]
    listed = "; ".join(f"{each.code}: {each.message.rstrip('.')}" for each in errors[:_FINDINGS_SHOWN])
    shown = f"Lint finds {counted(len(errors), 'new error')} ({listed})"
    return [against_limits(len(errors), shown, None, limit)] if errors else []


def _changed(result: Replay, name: str, limit: float) -> Reading:
    decisions = result.decision_summary()
    field = resolve_decision(name, dict(decisions.select("decision_id", "decision_name").rows()))
    compared = int(decisions.filter(decision_id=field.decision_id)["traces"].sum())
    if not compared:
        raise VerdictAnalyticsError(f"`max_changed`: no trace has a result of {name} both before and after.")
    changed = len(result.flips(field.name))
    shown = f"{field.name} changes in {changed / compared:.2%} of the traces compared ({changed:,} of {compared:,})"
    return against_limits(changed / compared, shown, None, limit, _PERCENT)
