"""The report's account of the largest shift in a model's outcomes, which leads its findings."""

from dataclasses import replace
from typing import Any

import polars as pl

from verdict_analytics.display import formats
from verdict_analytics.display.charts.chart import figure
from verdict_analytics.display.charts.outcome_change import change_chart, points
from verdict_analytics.display.privacy import LEFT_OUT, Screen
from verdict_analytics.display.report.draft import Draft
from verdict_analytics.errors import VerdictAnalyticsError, counted, warn
from verdict_analytics.policy.outcome_change.largest import NOTABLE, Shift, largest_shifts
from verdict_analytics.policy.outcome_change.split import OutcomeChange, outcome_change
from verdict_analytics.store.lookup import narrowed
from verdict_analytics.store.source import Selection, Source
from verdict_analytics.times import format_instant

Row = dict[str, Any]

_MAX_FINDINGS = 2  # of one decision's results


def outcome_shifts(draft: Draft, found: list[Row]) -> None:
    """`found` has one model's versions, the latest first."""
    model_id = found[0]["model_id"]
    labels = {each["model_hash"]: each["label"] for each in sorted(found, key=lambda each: each["first_seen"])}
    period = min(each["first_seen"] for each in found), max(each["last_seen"] for each in found)
    source = narrowed(draft.source, model_id)
    for shift in largest_shifts(source, list(filter(None, labels)), draft.snapshot.main_decision(model_id), period):
        with draft.block() as block:
            try:
                # The earlier side may lie before the report's own period.
                change = outcome_change(
                    replace(source, selection=Selection()), shift.field.name, shift.before, shift.after
                )
            except VerdictAnalyticsError as error:
                warn(f"The change in outcomes is not split. {error}")
                continue
            change = _screened(change, draft.screen) if draft.screen else change
            sides = [_side(side, source, labels) for side in (shift.before, shift.after)]
            name = _field_name(change, draft.screen)
            block.call = f"archive.outcome_change({name!r}, {sides[0][1]!r}, {sides[1][1]!r})"
            if shift.before.selection.until == source.selection.since is not None:
                block.call += " without the filter `since`"
            block.html = figure(change_chart(change, 0, [], [words for words, _ in sides]))
            for message in change.warnings:
                warn(message)
        rows = [
            row for row, text in zip(change.frame.to_dicts(), change.results, strict=True) if _tells(row, text, shift)
        ]
        # Of two results, one's rise is the other's fall.
        for row in rows[: min(_MAX_FINDINGS, max(len(change.results) - 1, 1))]:
            draft.leading.append(("Outcomes", "warn", _finding(change, row, sides[0][0], sides[1][0])))


def _field_name(change: OutcomeChange, screen: Screen | None) -> str:
    return screen.field_name(change.field.name) if screen else change.field.name


def _screened(change: OutcomeChange, screen: Screen) -> OutcomeChange:
    shown = [screen.shows(change.field, text) for text in change.results]
    names = [formats.label(each) if own else LEFT_OUT for each, own in zip(change.frame["output"], shown, strict=True)]
    title = change.title if screen.field_name(change.field.name) == change.field.name else _field_name(change, screen)
    return replace(change, title=title, frame=change.frame.with_columns(output=pl.Series(names)))


def _side(side: Source, whole: Source, labels: dict[str | None, str]) -> tuple[str, str]:
    """In words, and as `outcome_change` takes it."""
    own, hashes = side.selection, side.selection.model_hashes
    if hashes and hashes != whole.selection.model_hashes:
        return f"version {labels[min(hashes)]}", min(hashes)[:12]
    since, until = ("" if at is None else _time(at, side.tz) for at in (own.since, own.until))
    words = f"from {since} until {until}" if since and until else f"since {since}" if since else f"before {until}"
    return f"the time {words}", f"{since}..{until}"


def _time(nanoseconds: int, tz: str) -> str:
    text = format_instant(nanoseconds // 10**9 * 10**9, tz)
    return text[:10] if text[10:19] == "T00:00:00" else text


def _tells(row: Row, result: str, shift: Shift) -> bool:
    """The policy's part is exact, so it needs no test of chance. It counts even where other causes cancel it."""
    return result in shift.beyond_chance or abs(row["policy"] or 0) >= NOTABLE


def _finding(change: OutcomeChange, row: Row, before: str, after: str) -> str:
    old, new = row["recorded_before"], row["recorded_after"]
    verb = "rose from" if new > old else "fell from" if new < old else "went from"
    text = (
        f"The share of `{formats.label(row['output'], 40)}` in {formats.label(change.title)} {verb} "
        f"{formats.percent(old)} in {before} to {formats.percent(new)} in {after}."
    )
    if row["traffic"] is None:
        return f"{text} It cannot be split into policy, traffic and agent: see the note at its chart."
    causes = {"policy": row["policy"], "traffic": row["traffic"], "agent": row["agent"]}
    if row["agent"] is None and change.has_agent:
        causes["traffic and agent"] = causes.pop("traffic")
    parts = ", ".join(f"{name} {points(amount)}" for name, amount in causes.items() if amount is not None)
    if (old, new) == (row["share_before"], row["share_after"]):
        text += f" By cause: {parts}."
    else:
        moved = points(row["share_after"] - row["share_before"])
        text += f" Among the traces that can be replayed it moved {moved}: {parts}."
    if unsure := row["depends_on_agent"]:
        text += f" In {counted(unsure, 'trace')} the agent's question changed, so the policy's part is not exact."
        if row["policy_agent_off"] is not None:
            text += f" With the agent off it is {points(row['policy_agent_off'])}."
    return text
