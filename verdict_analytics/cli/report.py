"""The `report` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from verdict_analytics.cli.commands import Task, command
from verdict_analytics.cli.options import switch

if TYPE_CHECKING:
    from verdict_analytics.archive import Archive


@command(Task.CHANGE, priced=True)
def report(
    view: "Archive",
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The HTML file to write.")],
    replay: Annotated[
        str | None, typer.Option("--replay", metavar="MODEL", help="Add a replay of this file or model hash.")
    ] = None,
    baseline: Annotated[
        str | None, typer.Option("--baseline", metavar="MODEL", help="Compare with this model, not the recording.")
    ] = None,
    values: Annotated[bool, switch("--values", "Include input values and prompts.")] = False,
) -> None:
    """Write one self-contained HTML report: findings, charts, costs, and with --replay a change to sign off."""
    if baseline is not None and replay is None:
        raise typer.BadParameter("it needs --replay, the model to compare it with.", param_hint="--baseline")
    result = None if replay is None else view.replay(replay, baseline)
    print(f"Wrote {view.report(output, replay=result, values=values)}")
