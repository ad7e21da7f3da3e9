"""One HTML file to sign off. It has no script and fetches nothing, so it opens anywhere and prints as it looks."""

import time
from collections import Counter
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl
from markupsafe import Markup

from verdict_analytics.analysis.audit.leaks import redaction_leaks
from verdict_analytics.analysis.snapshot import Snapshot
from verdict_analytics.display import formats
from verdict_analytics.display.charts import by_name
from verdict_analytics.display.charts.chart import figure
from verdict_analytics.display.html import grid, render, static
from verdict_analytics.display.models import versions
from verdict_analytics.display.privacy import error_code
from verdict_analytics.display.report.cost_section import cost_section
from verdict_analytics.display.report.draft import Draft, screen_for
from verdict_analytics.display.report.model_section import model_section
from verdict_analytics.display.reprs import versions_grid
from verdict_analytics.errors import VerdictAnalyticsError, counted
from verdict_analytics.store.source import Source
from verdict_analytics.times import format_instant

if TYPE_CHECKING:
    from verdict_analytics.replay.results.result import Replay

_MAX_MODELS, _ROWS = 10, 200
_DOCTYPE = b"<!doctype html>"
_GAPS = {
    "no_data": "Day with no data",
    "no_trace": "No trace",
    "no_model": "Model not held",
    "no_hash": "No model hash",
    "rejected": "Rejected at ingest",
}


def write_report(source: Source, path: Path, replay: "Replay | None", values: bool) -> Path:
    if path.is_dir() or not path.parent.is_dir():
        problem = "is a folder" if path.is_dir() else f"is in a folder that does not exist, {path.parent}"
        raise VerdictAnalyticsError(f"{path} {problem}. Name the report's file, such as report.html.")
    if _holds_something_else(path):
        raise VerdictAnalyticsError(f"{path} exists and is not a report, so it was not overwritten. Name another file.")
    if replay is not None and not hasattr(replay, "transitions"):
        raise VerdictAnalyticsError("`replay` takes the result of a replay. Pass archive.replay(model).")
    with Snapshot.open(source) as snapshot:
        screen = None if values else screen_for(snapshot, snapshot.versions["model_hash"])
        page = _page(Draft(snapshot, screen), replay)
    try:
        path.write_text(page.lstrip(), encoding="utf-8", errors="replace")
    except OSError as error:
        raise VerdictAnalyticsError(f"{path} cannot be written: {error.strerror}.") from None
    return path


def _holds_something_else(path: Path) -> bool:
    """A table of labels or of inputs is an input too, though nothing records that it was one."""
    if path.suffix.lower() in (".html", ".htm") or not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_DOCTYPE)) not in (b"", _DOCTYPE)


def _page(draft: Draft, replay: "Replay | None") -> Markup:
    source, found = draft.source, versions(draft.snapshot)
    front = Markup()
    if replay is not None:
        from verdict_analytics.display.report.replay_section import replay_section

        front = replay_section(draft, replay)
    of_the_replay = len(draft.sections)
    figures = _overview(draft, beside_a_replay=replay is not None)
    traffic: Counter[str] = Counter()
    for each in found:
        traffic[each["model_id"]] += each["traces"]
    model_ids = [model_id for model_id, _ in traffic.most_common()]
    for model_id in model_ids[:_MAX_MODELS]:
        own = [each for each in found if each["model_id"] == model_id]
        prefix = f"{formats.label(model_id)}: " if len(model_ids) > 1 else ""
        with draft.about_one_model((each["model_hash"] for each in own), prefix):
            model_section(draft, own)
    if rest := model_ids[_MAX_MODELS:]:
        draft.caveats.append(f"{counted(len(rest), 'smaller model')} with no section: {', '.join(rest)}.")
    figures.append(cost_section(draft))
    _left_out(draft)
    first, last = (
        pick((each[key] for each in found), default=None) for pick, key in ((min, "first_seen"), (max, "last_seen"))
    )
    period = (
        f"Traces from {formats.moment(first, source.tz)} to {formats.moment(last, source.tz)}" if found else "No traces"
    )
    about = f"{period}. Times are in {source.tz}. Filters: {formats.filters(source) or 'none'}."
    written = (
        f"Written on {format_instant(time.time_ns(), source.tz)[:10]} by verdict-analytics "
        f"{version('verdict-analytics')}, from the archive {source.root.name}."
    )
    title = "Model change report" if replay is not None else "Decision report"
    css = Markup(static("theme.css") + static("report.css"))
    return render("report", "page", title, written, css, front, of_the_replay, about, figures, draft)


def _overview(draft: Draft, *, beside_a_replay: bool) -> list[tuple[str, str, str]]:
    """Beside a replay, the archive's own failures must not read as the candidate's."""
    draft.section("Traffic")
    with draft.block():
        found = draft.ask("model_versions")
        table = versions_grid(found, draft.source.tz, limit=_ROWS)
        hashes = [(formats.version(*row), row[0]) for row in found.head(_ROWS).select("model_hash", "version").rows()]
        table += render("parts", "facts", hashes)
        draft.add("Model versions", table if found.height else render("parts", "empty", "There are no traces here."))
    traces, failed = int(found["traces"].sum()), int(found["failed_traces"].sum())
    with draft.block():
        errors = draft.ask("errors")
        shown = errors["code"].map_elements(error_code, pl.String) if draft.screen else errors["example"]
        headings = {"model_id": "Model", "error": "Error", "decisions": "In", "failed_traces": "Failed traces"}
        if errors.height:
            about = "An absorbed failure is an agent's, after which its policy let the evaluation go on."
            draft.add(
                "Failures", grid(errors.with_columns(error=shown), headings | {"absorbed": "Absorbed"}, limit=50), about
            )
    if failed:
        worst = errors.sort("failed_traces").row(-1, named=True)
        cause = error_code(worst["code"])
        text = f"{failed:,} of {counted(traces, 'trace')} failed as recorded. The commonest cause is {cause}."
        draft.findings.append(("Failures", "bad", text))
    if traces:
        with draft.block() as block:
            draft.cite("latency")
            block.html = figure(by_name.latency(draft.snapshot))
    return [
        (formats.count(traces), "recorded traces" if beside_a_replay else "traces", ""),
        (formats.count(failed), "recorded failures" if beside_a_replay else "failed", "bad" if failed else ""),
        (formats.count(found.filter(pl.col("traces") > 0).height), "model versions in use", ""),
    ]


def _left_out(draft: Draft) -> None:
    draft.section("What is left out")
    with draft.block():
        gaps = draft.ask("coverage").with_columns(pl.col("gap").replace(_GAPS), pl.col("model_hash").str.head(12))
        gaps = gaps.with_columns(where=pl.concat_str("day", "model_id", "model_hash", separator=" ", ignore_nulls=True))
        gaps = gaps.sort(pl.col("gap") == _GAPS["no_data"], maintain_order=True)
        table = grid(gaps, {"gap": "Gap", "where": "Where", "count": "Count", "detail": "Detail"}, limit=_ROWS)
        none = render("report", "text", "No day, model or record is known to be missing from the archive.")
        draft.add("Gaps in the archive", table if gaps.height else none)
    if rejected := int(gaps.filter(gap=_GAPS["rejected"])["count"].sum()):
        draft.findings.append(("Data", "bad", f"{counted(rejected, 'record')} rejected at ingest: in no figure here."))
    with draft.block("archive.redaction_leaks()"):
        modes = dict(draft.snapshot.query("modes").rows())
        for mode, text in (("summary", "in summary mode, with no inputs or prompts"), ("redacted", "with redactions")):
            draft.caveats += [f"{counted(modes.get(mode, 0), 'trace')} {text}."] * (mode in modes)
        if "redacted" in modes and (leaks := redaction_leaks(draft.source)).height:
            places = leaks.group_by("redacted", "decision_id", "location").agg().sort(pl.all())
            headings = {"redacted": "Redacted name", "decision_id": "Decision", "location": "Still in"}
            draft.add("Redacted data that still shows in the traces", grid(places, headings))
            names = ", ".join(f"`{formats.label(name)}`" for name in leaks["redacted"].unique().sort().head(5))
            draft.findings.append(("Privacy", "bad", f"Redacted data still shows elsewhere in the traces: {names}."))
    with draft.block():
        if draft.caveats:
            draft.cite("modes")
            draft.add("Every caveat in this report", render("parts", "notes", list(dict.fromkeys(draft.caveats))))
    if draft.caveats:
        blocks = draft.sections[-1].blocks
        blocks.insert(0, blocks.pop())  # the list is complete only now, but it opens the section
