"""The `labels` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from verdict_analytics.cli import options
from verdict_analytics.cli.commands import Task, command
from verdict_analytics.cli.options import Format, switch
from verdict_analytics.cli.output import print_record

if TYPE_CHECKING:
    from verdict_analytics.archive import Archive

_KEY = "A column and the input that it matches; repeatable. Without it, trace_id or request_id."


@command(Task.START)
def labels(
    view: "Archive",
    file: Annotated[Path, typer.Argument(metavar="FILE", help="CSV, Parquet, JSON or JSON Lines.")],
    key: Annotated[list[str] | None, typer.Option("--key", metavar="COLUMN=FIELD", help=_KEY)] = None,
    replace: Annotated[bool, switch("--replace", "Drop all stored values of these labels first.")] = False,
    format: options.FormatFlag = Format.table,
) -> None:
    """Store outcomes or groups that you learnt elsewhere, as further columns of `cases`."""
    pairs = [each.partition("=") for each in key or ()]
    fields = {column.strip(): field.strip() or column.strip() for column, _, field in pairs}
    print_record(view.add_labels(file, fields, replace=replace), format)
