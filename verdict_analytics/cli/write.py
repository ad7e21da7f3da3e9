"""Commands that change an archive."""

import tempfile
from typing import TYPE_CHECKING, Annotated

import typer

from verdict_analytics.cli import options
from verdict_analytics.cli.commands import Task, command, open_archive
from verdict_analytics.cli.options import Format, switch
from verdict_analytics.cli.output import print_frame, print_record
from verdict_analytics.garbage_collection import collecting_seldom
from verdict_analytics.paths import shipped
from verdict_analytics.tasks import dask_executor

if TYPE_CHECKING:
    from verdict_analytics.archive import Archive

_HEADLINES = {
    "rule_hits": (
        "Rule hits: how often each rule matched",
        ["model_hash", "decision_id", "position", "conditions", "hits", "hit_rate", "dead"],
    ),
    "default_rates": (
        "Table default used, and no rule matched",
        ["model_hash", "decision_id", "evaluations", "defaulted", "default_rate", "unmatched", "unmatched_rate"],
    ),
    "token_cost": (
        "Token cost per provider (estimated, US dollars)",
        ["provider", "calls", "tokens_in", "tokens_out", "cost_usd", "unpriced_calls", "retried_calls"],
    ),
}


@command(Task.START)
def demo(
    folder: Annotated[
        str | None, typer.Argument(metavar="[DIR]", help="Where to put the archive. A temporary folder by default.")
    ] = None,
    prices: options.Prices = None,
    tz: options.Zone = "UTC",
) -> None:
    """Ingest a synthetic lending archive, print the three headline answers and write DIR/report.html."""
    archive = open_archive(folder or tempfile.mkdtemp(prefix="verdict-demo-"), prices=prices, tz=tz)
    print(
        archive.ingest(shipped("data") / name for name in ("models", "traces", "treeship")), "All of it is synthetic."
    )
    for name, (title, columns) in _HEADLINES.items():
        print()
        print_frame(archive.query(name).select(columns), Format.table, title=title)
    current = shipped("data") / "models" / "working_capital-1.1.vdj"
    result = archive.replay(shipped("data") / "candidates" / "working_capital-1.2.dmn", baseline=current)
    report = archive.report(f"{archive.path}/report.html", replay=result)
    print(f"\nA report, with a replay of the next version of the model, is in {report}")
    print(f"The archive is in {archive.path}. To list more questions: verdict-analytics query {archive.path}")


@command(Task.START)
def ingest(
    archive: "Archive",
    paths: Annotated[list[str], typer.Argument(metavar="PATH...", help="Files, folders or globs, local or s3://.")],
    strict: Annotated[bool, switch("--strict", "Add nothing if any record is rejected.")] = False,
    scheduler: options.Scheduler = None,
    format: options.FormatFlag = Format.table,
) -> None:
    """Add traces, Treeship data and models to an archive, creating it if need be."""
    with collecting_seldom(), dask_executor(scheduler) as executor:
        report = archive.ingest(paths, strict=strict, executor=executor)
    print_record(dict(report), format)


@command(Task.UPKEEP)
def dismiss_rejects(
    archive: "Archive",
    files: Annotated[list[str] | None, typer.Argument(metavar="[FILE]...", help="By default, every file's.")] = None,
    format: options.FormatFlag = Format.table,
) -> None:
    """Delete rejects that will never be mended, so that answers stop warning about them."""
    print_record({"dismissed": archive.dismiss_rejects(*files or ())}, format)


@command(Task.UPKEEP)
def compact(archive: "Archive", format: options.FormatFlag = Format.table) -> None:
    """Merge small parts and delete leftovers. No answer changes."""
    print_record(archive.compact(), format)


@command(Task.UPKEEP)
def forget(
    view: "Archive",
    trace_ids: Annotated[list[str] | None, typer.Argument(metavar="[TRACE_ID]...", help="Traces to erase.")] = None,
    value: Annotated[
        str | None, typer.Option("--value", help="Erase the traces that `find` gives, and this value's other records.")
    ] = None,
    statements: Annotated[bool, switch("--statements", "Also erase their Treeship statements.")] = False,
    format: options.FormatFlag = Format.table,
) -> None:
    """Erase traces for good, by id, value or filter. A later ingest leaves them out."""
    print_record({"forgotten": view.forget(trace_ids or None, value=value, statements=statements)}, format)
