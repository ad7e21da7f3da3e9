"""The `check` command."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from verdict_analytics.cli.commands import Task, command
from verdict_analytics.cli.options import Format
from verdict_analytics.cli.output import print_frame

if TYPE_CHECKING:
    from verdict_analytics.archive import Archive


class CheckFormat(StrEnum):
    table = "table"
    json = "json"
    csv = "csv"
    markdown = "markdown"
    junit = "junit"


@command(Task.UPKEEP, priced=True)
def check(
    view: "Archive",
    checks: Annotated[Path, typer.Argument(metavar="CHECKS.toml", help="The checks to run.", show_default=False)],
    now: Annotated[str | None, typer.Option("--now", metavar="TIME", help="Run them as at this time.")] = None,
    format: Annotated[
        CheckFormat, typer.Option("--format", case_sensitive=False, help="How to print the result.")
    ] = CheckFormat.table,
) -> None:
    """Check freshness, metrics, drift, the bill and candidate models. Exit 3 unless every check passes."""
    from verdict_analytics.gates.checks import formats

    outcome = view.check(checks, now=now)
    writers = {"table": formats.as_table, "markdown": formats.as_markdown, "junit": formats.as_junit}
    if format.value in writers:
        print(writers[format.value](outcome))
    else:
        print_frame(outcome, Format(format.value))
    if (outcome["status"] != "pass").any():
        raise typer.Exit(3)
