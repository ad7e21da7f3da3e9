"""The `diff` command."""

from pathlib import Path
from typing import Annotated

import typer

from verdict_analytics.cli.commands import Task, command
from verdict_analytics.cli.options import Format, FormatFlag
from verdict_analytics.cli.output import print_frame
from verdict_analytics.display.terminal import plain_text


@command(Task.CHANGE)
def diff(
    old: Annotated[Path, typer.Argument(metavar="OLD_MODEL", help="A DMN XML or VDJ file.", show_default=False)],
    new: Annotated[Path, typer.Argument(metavar="NEW_MODEL", help="The same, in either format.", show_default=False)],
    format: FormatFlag = Format.table,
) -> None:
    """List what changed in the logic between two models. Ids, comments and layout are not logic."""
    # Imported here, so that --help does not wait for the evaluator.
    from verdict_analytics.loaded import diff_models

    result = diff_models(old, new)
    if format is Format.table:
        print(*map(plain_text, str(result).split("\n")), sep="\n")
    else:
        print_frame(result.to_frame(), format)
