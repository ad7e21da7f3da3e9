"""The `report` command."""

from pathlib import Path
from typing import Annotated

import typer

from verdict_analytics.cli import options
from verdict_analytics.cli.options import open_archive, switch


def report(
    archive: options.ArchivePath,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The HTML file to write.")],
    replay: Annotated[
        str | None, typer.Option("--replay", metavar="MODEL", help="Add a replay of this file or model hash.")
    ] = None,
    baseline: Annotated[
        str | None, typer.Option("--baseline", metavar="MODEL", help="Compare with this model, not the recording.")
    ] = None,
    values: Annotated[bool, switch("--values", "Include input values and prompts.")] = False,
    model_id: options.ModelId = None,
    model_hash: options.ModelHash = None,
    since: options.Since = None,
    until: options.Until = None,
    prices: options.Prices = None,
    tz: options.Zone = "UTC",
) -> None:
    """Write one self-contained HTML report: findings, charts, costs, and with --replay a change to sign off."""
    if baseline is not None and replay is None:
        raise typer.BadParameter("it needs --replay, the model to compare it with.", param_hint="--baseline")
    view = open_archive(
        archive, prices=prices, tz=tz, model_id=model_id, model_hash=model_hash, since=since, until=until
    )
    result = None if replay is None else view.replay(replay, baseline)
    print(f"Wrote {view.report(output, replay=result, values=values)}")
