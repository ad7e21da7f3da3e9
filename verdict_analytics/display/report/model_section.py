"""The report's section on one decision model: its results, rules, gaps and drift."""

from datetime import timedelta
from functools import partial
from typing import Any
from zoneinfo import ZoneInfo

import polars as pl

from verdict_analytics.analysis.compare.drift import drift
from verdict_analytics.analysis.rules.health import rule_health
from verdict_analytics.analysis.snapshot import Snapshot
from verdict_analytics.display import formats
from verdict_analytics.display.charts import over_time
from verdict_analytics.display.charts.changes import shifts_chart
from verdict_analytics.display.charts.chart import figure
from verdict_analytics.display.graph import traffic_graph
from verdict_analytics.display.html import grid, render
from verdict_analytics.display.models import about_version, counted_tables, of_version
from verdict_analytics.display.privacy import LEFT_OUT, Screen
from verdict_analytics.display.report.draft import Draft
from verdict_analytics.display.report.outcome_shift import outcome_shifts
from verdict_analytics.errors import VerdictAnalyticsError, counted, warn
from verdict_analytics.records.decision_names import DecisionField
from verdict_analytics.store.lookup import narrowed

Object = dict[str, Any]

_MAX_VERSIONS = 3  # of one model, whose tables are shown
_IDLE = {"dead": "never matched", "shadowed": "is hidden by an earlier rule", "never_wins": "matches but never wins"}


def model_section(draft: Draft, found: list[Object]) -> None:
    """`found` has one model's versions, the latest first."""
    latest = found[0]
    draft.section(formats.label(latest["name"] or latest["model_id"]))
    with Snapshot.open(narrowed(draft.source, latest["model_id"])) as snapshot:
        by = over_time.period(None, found)
        with draft.block():
            draft.cite("traffic")
            draft.add("Requirements and traffic", traffic_graph(snapshot, latest), about_version(latest))
        with draft.block() as block:
            draft.cite("outcomes", by)
            screening = partial(_screened, screen=draft.screen) if draft.screen else None
            block.html = figure(over_time.outcomes_of(snapshot, by, None, screening))
        with draft.block() as block:
            draft.cite("default_rates", by)
            block.html = figure(over_time.table_defaults(snapshot, by=by))
    outcome_shifts(draft, found)
    _tables(draft, found)
    _health(draft, found)
    _drift(draft, latest)


def _screened(outcomes: pl.DataFrame, screen: Screen) -> pl.DataFrame:
    def shown(row: Object) -> str:
        return str(row["outcome"]) if screen.shows(DecisionField(row["decision_id"]), row["output"]) else LEFT_OUT

    return outcomes.with_columns(outcome=pl.Series(map(shown, outcomes.iter_rows(named=True)), dtype=pl.String))


def _tables(draft: Draft, found: list[Object]) -> None:
    with draft.block() as block:
        hits, misses = draft.ask("rule_hits"), draft.ask("default_rates")
        dead_rules = draft.snapshot.dead_rules()
        for version in found[:_MAX_VERSIONS]:
            model = draft.snapshot.model(version["model_hash"])
            entries = counted_tables(model, of_version(hits, version), of_version(misses, version), dead_rules)
            tables = render("report", "tables", entries)
            if entries and version is found[0]:
                draft.add("Rule hits", tables, about_version(version))
            elif entries:
                block.html += render("parts", "folded", f"Earlier rule hits. {about_version(version)}", tables)
        if len(found) > _MAX_VERSIONS:
            warn(f"Rule hits of {counted(len(found) - _MAX_VERSIONS, 'older version')} are not shown.")
    latest = of_version(misses, found[0]).filter(pl.col("gaps") > 0)
    for column, text in (("defaulted", "table default used"), ("unmatched", "no rule matched, with no default,")):
        for row in latest.filter(pl.col(column) > 0).sort(column, descending=True).head(2).iter_rows(named=True):
            share = formats.percent(row[column] / row["evaluations"])
            where = f"{formats.label(row['decision_name'] or row['decision_id'])}, version {found[0]['label']}"
            counts = f"{'at least ' * row['lower_bound']}{row[column]:,} of {row['evaluations']:,} evaluations"
            draft.findings.append(("Gaps", "warn", f"{where}: {text} in {counts} ({share})."))


def _health(draft: Draft, found: list[Object]) -> None:
    latest = found[0]
    with draft.block("archive.rule_health()"):
        health = of_version(rule_health(narrowed(draft.source, latest["model_id"], latest["model_hash"])), latest)
        idle = health.filter(pl.col("status").is_in(list(_IDLE))).with_columns(pl.col("status").replace(_IDLE))
        if unsure := health.filter(status="unknown").height:
            warn(f"Whether {counted(unsure, 'rule')} ever decided anything cannot be told from the traces.")
        if idle.height:
            headings = {"decision_id": "Decision", "position": "Rule", "conditions": "Conditions", "status": "Finding"}
            about = f"In version {latest['label']}, on these traces. Other requests might reach them."
            draft.add("Rules that decided nothing", grid(idle, headings | {"hits": "Hits"}, limit=50), about)
    for row in idle.head(3).iter_rows(named=True):
        rule = f"Rule {row['position'] or row['rule_id']} of {formats.label(row['decision_id'])}"
        draft.findings.append(
            ("Rules", "warn", f"{rule} ({formats.cut(row['conditions'] or '', 80)}) {row['status']}.")
        )
    if idle.height > 3:
        draft.findings.append(("Rules", "warn", f"{counted(idle.height - 3, 'more rule')} decided nothing."))


def _drift(draft: Draft, version: Object) -> None:
    """Within one version, so that an edit to the model does not pass for a change in the requests."""
    first, last = (version[key].astimezone(ZoneInfo(draft.source.tz)).date() for key in ("first_seen", "last_seen"))
    if first == last:
        return
    middle = first + timedelta(days=((last - first).days + 1) // 2)
    chosen = (
        f"model_hash={version['model_hash'][:12]!r}" if version["model_hash"] else f"model_id={version['model_id']!r}"
    )
    with draft.block(
        f"archive.where({chosen}).drift(at='{middle}')", topic=f"Drift in version {version['label']}"
    ) as block:
        try:
            shifts = drift(
                narrowed(draft.source, version["model_id"], version["model_hash"]), None, None, middle, False
            )
        except VerdictAnalyticsError as error:
            warn(f"Drift is not shown. {error}")
            return
        if draft.screen:
            names = pl.col("name").map_elements(draft.screen.field_name, pl.String)
            shifts = shifts.with_columns(
                name=pl.when(kind="rule").then("name").otherwise(names), value=pl.lit(None, pl.String)
            )
        about = f"Version {version['label']}, split at the middle of its period: before {middle}, and from then on."
        block.html = figure(shifts_chart(shifts, about))
    for row in shifts.filter(pl.col("shift").is_in(["major", "moderate"])).head(2).iter_rows(named=True):
        text = f"A {row['shift']} shift in the {row['kind']} `{formats.label(row['name'])}`"
        index = f"population stability index {row['psi']:.2f}"
        draft.findings.append(("Drift", "warn", f"{text}, before and since {middle} ({index})."))
