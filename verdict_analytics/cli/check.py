"""The `check` command."""

import sys
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from verdict_analytics.cli.commands import Task, command
from verdict_analytics.cli.options import Format
from verdict_analytics.cli.output import print_frame
from verdict_analytics.display.terminal import plain_text

if TYPE_CHECKING:
    import polars as pl

    from verdict_analytics.archive import Archive


class CheckFormat(StrEnum):
    table = "table"
    json = "json"
    csv = "csv"
    markdown = "markdown"
    junit = "junit"


CheckFormatFlag = Annotated[
    CheckFormat, typer.Option("--format", case_sensitive=False, help="How to print the result.")
]


@command(Task.GATE, priced=True)
def check(
    view: "Archive",
    checks: Annotated[Path, typer.Argument(metavar="CHECKS.toml", help="The checks to run.", show_default=False)],
    now: Annotated[str | None, typer.Option("--now", metavar="TIME", help="Run them as at this time.")] = None,
    format: CheckFormatFlag = CheckFormat.table,
) -> None:
    """Check freshness, metrics, drift, the bill and candidate models. Exit 3 unless every check passes."""
    outcome = view.check(checks, now=now)
    print_outcome(outcome, format, "check")
    if (outcome["status"] != "pass").any():
        raise typer.Exit(3)


def print_outcome(outcome: "pl.DataFrame", format: CheckFormat, noun: str, notes: Sequence[str] = ()) -> None:
    """JSON and CSV hold only the rows, so there the notes go to standard error."""
    from verdict_analytics.gates.checks import formats

    writers = {"table": formats.as_table, "markdown": formats.as_markdown, "junit": formats.as_junit}
    if format.value in writers:
        print(writers[format.value](outcome, noun, notes))
    else:
        print_frame(outcome, Format(format.value))
        for note in notes:
            print(plain_text(note), file=sys.stderr)
