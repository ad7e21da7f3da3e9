"""How models, runs, diffs, ingest reports and archives show as a cell's last line."""

import polars as pl
from markupsafe import Markup

from verdict_analytics.analysis.snapshot import Snapshot
from verdict_analytics.display import formats
from verdict_analytics.display.graph import graph
from verdict_analytics.display.html import collected, grid, render, themed
from verdict_analytics.display.lint_view import lint_view
from verdict_analytics.display.tables import sheet_of
from verdict_analytics.display.trace.nodes import KnownTrace
from verdict_analytics.display.trace.tree import tree
from verdict_analytics.errors import VerdictAnalyticsError, counted
from verdict_analytics.ingest.run import IngestReport
from verdict_analytics.lint import faults_at_load
from verdict_analytics.lint.frame import LintFrame
from verdict_analytics.loaded.diff import ModelDiff, conclusion
from verdict_analytics.loaded.model import DecisionModel, Run, model_of, program_of
from verdict_analytics.model.changes import IGNORED, Change, shortened_pair
from verdict_analytics.model.walk import tables
from verdict_analytics.store.backends.interface import NoArchive
from verdict_analytics.store.source import Source

_MAX_CHANGES, _MAX_RULES, _MAX_TABLES = 200, 200, 50


def as_html(shown: object) -> str:
    match shown:
        case DecisionModel():
            return themed(_model(shown))
        case Run():
            return themed(tree(KnownTrace(shown.trace, model=model_of(shown), notes=shown.diagnostics[:10])))
        case ModelDiff():
            about = f"From version {shown.old_hash[:12]} to {shown.new_hash[:12]}: {counted(len(shown), 'change')}"
            return themed(render("parts", "card", "Model changes", about, [diff_table(shown)]))
        case LintFrame() if shown.model:
            return themed(lint_view(shown.model, shown.findings))
        case IngestReport():
            return themed(_ingest(shown))
    raise TypeError(f"no HTML for {type(shown).__name__}")


def _model(loaded: DecisionModel) -> Markup:
    model, blocks = program_of(loaded).model, []
    owned = tables(model)
    for each in owned[:_MAX_TABLES]:
        sheet = sheet_of(each.table)
        title = (
            f"{' / '.join((each.owner.title, *each.path))}: {sheet.policy}, {counted(len(each.table.rules), 'rule')}"
        )
        title += f", of which the first {_MAX_RULES} are shown" * (len(sheet.rows) > _MAX_RULES)
        sheet.rows = sheet.rows[:_MAX_RULES]
        blocks.append(render("parts", "folded", title, render("table", "table", sheet)))
    notes = [fault.message for fault in faults_at_load(program_of(loaded))[:10]]
    notes += [f"Showing {_MAX_TABLES} of {len(owned):,} tables."] * (len(owned) > _MAX_TABLES)
    about = f"{model.id}, version {formats.version(model.hash, model.version)}"
    return render("parts", "card", model.name or model.id, about, [graph(model), *blocks], notes)


def diff_table(diff: ModelDiff) -> Markup:
    rows = [(change, _place(change), *_texts(change)) for change in diff.changes[:_MAX_CHANGES]]
    has_ignored = any(change.part == IGNORED for change in diff.changes)
    return render("model", "diff", rows, len(diff) - len(rows), conclusion(diff), "warn" if has_ignored else "good")


def _place(change: Change) -> str:
    part = "" if change.part in ("rule", "cell") else change.part.replace("_", " ")
    place = (change.path, change.rule_id and f"rule {change.position}", part, change.column)
    return formats.cut(", ".join(filter(None, place)), 120)


def _texts(change: Change) -> tuple[str, str]:
    if change.change == "reordered" and change.rule_id:
        return f"row {change.old_position}", f"row {change.position}"
    before, after = (formats.cut(text, 600) for text in shortened_pair(change.before, change.after, 80))
    return (before or "(none)", after or "(none)") if change.change == "edited" else (before, after)


def _figure(count: int, noun: str, rest: str = "") -> tuple[str, str, str]:
    number, _, caption = counted(count, noun).partition(" ")
    return number, caption + rest, ""


def _ingest(report: IngestReport) -> Markup:
    items = [_figure(report[f"{noun}s"], noun, " added") for noun in ("trace", "statement", "model")]
    items.append(_figure(report.duplicates, "duplicate"))
    items.append((formats.count(report.skipped), "skipped as something else", ""))
    items.append((formats.count(report.rejected), "rejected", "bad" if report.rejected else ""))
    notes = ["The `rejects` table gives each rejected record's file, line and reason."] * (report.rejected > 0)
    notes += [f"{counted(report.untraced, 'evaluation')} came without a trace."] * (report.untraced > 0)
    about = f"From {counted(report.files, 'file')}, {report.unchanged_files:,} of them unchanged"
    return render("parts", "card", "Ingested", about, [render("parts", "figures", items)], notes)


def archive_card(source: Source) -> Markup:
    filters = formats.filters(source)
    about = f"Viewing {filters}" if filters else ""
    try:
        with collected() as notes, Snapshot.open(source) as snapshot:
            blocks = _overview(snapshot)
    except VerdictAnalyticsError as error:
        broken = not isinstance(error, NoArchive)
        blocks, notes = [render("parts", "empty", error if broken else "Nothing ingested yet. Call ingest(paths).")], []
    return render("parts", "card", f"Archive {source.root.name}", about, blocks, notes)


def _overview(snapshot: Snapshot) -> list[Markup]:
    snapshot.warn_of_gaps()
    found, tz = snapshot.versions, snapshot.source.tz
    traces, failed = int(found["traces"].sum()), int(found["failed_traces"].sum())
    items = [_figure(traces, "trace")]
    items.append((formats.count(failed), "failed", "bad" if failed else ""))
    items.append(_figure(found.filter(pl.col("traces") > 0).height, "model version", " in use"))
    if not snapshot.source.selection.by_trace:
        items.append(_figure(snapshot.statement_count(), "statement"))
    blocks = [render("parts", "figures", items)]
    if not traces:
        calls = int(snapshot.query("token_cost")["calls"].sum())
        bill = f" LLM calls from statements, events or spans: {formats.count(calls)}." if calls else ""
        blocks.append(render("parts", "empty", f"There are no traces here.{bill}"))
    return blocks + [versions_grid(found, tz)] * (found.height > 0)


def versions_grid(found: pl.DataFrame, tz: str, *, limit: int = 20) -> Markup:
    days = [pl.col(name).dt.convert_time_zone(tz).dt.date() for name in ("first_seen", "last_seen")]
    headings = {
        "model_id": "Model", "version": "Version", "model_hash": "Hash", "traces": "Traces", "failed_traces": "Failed",
        "first_seen": "First seen", "last_seen": "Last seen", "in_archive": "File held",
    }  # fmt: skip
    return grid(found.with_columns(pl.col("model_hash").str.head(12), *days), headings, limit=limit)
