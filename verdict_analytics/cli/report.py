"""The `report` command."""

from typing import TYPE_CHECKING, Annotated

import typer

from verdict_analytics.cli.commands import Task, command
from verdict_analytics.cli.options import switch
from verdict_analytics.cli.replay import (
    Agents,
    AgentsFlag,
    DialectFlag,
    Inputs,
    Overrides,
    Unparsable,
    parsed_overrides,
)

if TYPE_CHECKING:
    from verdict_analytics.archive import Archive


@command(Task.CHANGE, priced=True)
def report(
    view: "Archive",
    output: Annotated[str, typer.Option("--output", "-o", metavar="FILE", help="The HTML file to write.")],
    replay: Annotated[
        str | None, typer.Option("--replay", metavar="MODEL", help="Add a replay of this file or model hash.")
    ] = None,
    baseline: Annotated[
        str | None, typer.Option("--baseline", metavar="MODEL", help="Compare with this model, not the recording.")
    ] = None,
    inputs: Inputs = None,
    agents: AgentsFlag = Agents.recorded,
    allow_unparsable: Unparsable = False,
    dialect: DialectFlag = None,
    overrides: Overrides = None,
    values: Annotated[bool, switch("--values", "Include input values and prompts.")] = False,
) -> None:
    """Write one self-contained HTML report: findings, charts, costs, and with --replay a change to sign off."""
    from verdict_analytics.store.locations import locate
    from verdict_analytics.store.overwriting import refuse_to_overwrite

    settings: dict[str, object] = {
        "--baseline": baseline,
        "--inputs": inputs,
        "--agents": agents is not Agents.recorded,
    }
    settings |= {"--allow-unparsable": allow_unparsable, "--dialect": dialect, "--set": overrides}
    if replay is None and (flag := next((flag for flag, given in settings.items() if given), None)):
        raise typer.BadParameter("it needs --replay, the candidate model.", param_hint=flag)
    refuse_to_overwrite(output, archive=locate(view.path), inputs=[replay, baseline, inputs])
    result = None
    if replay is not None:
        result = view.replay(
            replay,
            baseline,
            inputs,
            agents=agents.value,
            allow_unparsable=allow_unparsable,
            dialect=dialect,
            overrides=parsed_overrides(overrides),
        )
    print(f"Wrote {view.report(output, replay=result, values=values)}")
