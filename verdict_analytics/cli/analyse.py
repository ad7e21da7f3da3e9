"""Commands that explain the numbers. Each is named after its Archive method."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from verdict_analytics.cli import options
from verdict_analytics.cli.options import Format, open_archive, switch
from verdict_analytics.cli.output import print_frame

if TYPE_CHECKING:
    import polars as pl

    from verdict_analytics.archive import Archive

_SIDE = "A month (2026-09), a day, a period (2026-09-01..2026-10-01) or the start of a model hash."
Before = Annotated[str | None, typer.Option("--before", help=f"One side. {_SIDE}")]
After = Annotated[str | None, typer.Option("--after", help="The other side, written the same way.")]
At = Annotated[str | None, typer.Option("--at", metavar="DATE", help="Compare what came before this with the rest.")]
Decision = Annotated[str | None, typer.Argument(metavar="[DECISION_ID]", help="Only this decision.")]
SignedOnly = Annotated[bool, switch("--signed-only", "Follow only a signed parentId.")]

_SHARED = {
    "model_id": (options.ModelId, None),
    "model_hash": (options.ModelHash, None),
    "since": (options.Since, None),
    "until": (options.Until, None),
    "prices": (options.Prices, None),
    "tz": (options.Zone, "UTC"),
    "format": (options.FormatFlag, Format.table),
}

COMMANDS: list[Callable[..., None]] = []


def _command(*, priced: bool = False) -> Callable[[Callable[..., "pl.DataFrame"]], None]:
    """Makes a command of a function from a view to a frame, by adding the archive and the shared flags."""
    shared = {name: flag for name, flag in _SHARED.items() if priced or name != "prices"}

    def register(analysis: Callable[..., "pl.DataFrame"]) -> None:
        @wraps(analysis)
        def run(archive: Path, format: Format, **given: Any) -> None:
            view = open_archive(archive, **{name: given.pop(name) for name in shared if name in given})
            print_frame(analysis(view, **given), format)

        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        parameters = [
            inspect.Parameter("archive", kind, annotation=options.ArchivePath),
            *list(inspect.signature(analysis).parameters.values())[1:],
            *(inspect.Parameter(name, kind, annotation=flag, default=value) for name, (flag, value) in shared.items()),
        ]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        COMMANDS.append(run)

    return register


@_command()
def drift(
    view: "Archive",
    before: Before = None,
    after: After = None,
    at: At = None,
    detail: Annotated[bool, switch("--detail", "A row per bin.")] = False,
) -> "pl.DataFrame":
    """Rank the inputs, outputs and rules that shifted between two periods or versions."""
    return view.drift(before, after, at=at, detail=detail)


@_command()
def contrast(
    view: "Archive",
    no_match: Annotated[
        str | None, typer.Option("--no-match", metavar="DECISION_ID", help="Traces in which no rule of it matched.")
    ] = None,
    sql: Annotated[str | None, typer.Option("--sql", metavar="SQL", help="A query that gives trace_id.")] = None,
    traces: Annotated[
        Path | None, typer.Option("--traces", metavar="FILE", help="CSV or Parquet with trace_id or request_id.")
    ] = None,
    outputs: Annotated[bool, switch("--outputs", "Also rank the decisions' outputs.")] = False,
) -> "pl.DataFrame":
    """Rank the inputs and value ranges that set some traces apart from the rest."""
    from verdict_analytics.store.database import literal
    from verdict_analytics.user_files import read_table

    if [no_match, sql, traces].count(None) != 2:
        raise typer.BadParameter("choose the traces with exactly one of --no-match, --sql and --traces.")
    if traces:
        chosen = read_table(traces, [("trace_id", "request_id")]).frame
    elif sql:
        chosen = view.sql(sql)
    else:
        view.rule_gaps(no_match)  # for its error, which lists the tables that there are
        gap = "len(matched_rules) = 0 and not is_rerun"
        chosen = view.sql(f"select trace_id from nodes where decision_id = {literal(no_match or '')} and {gap}")
    return view.contrast(chosen, outputs=outputs)


@_command()
def rule_health(view: "Archive") -> "pl.DataFrame":
    """List every rule, starting with those that never fire or never win."""
    return view.rule_health()


@_command()
def rule_gaps(
    view: "Archive",
    decision_id: Decision = None,
    detail: Annotated[bool, switch("--detail", "A row per combination of values.")] = False,
) -> "pl.DataFrame":
    """Show the input values that no rule matched."""
    return view.rule_gaps(decision_id, detail=detail)


@_command(priced=True)
def cost_change(
    view: "Archive",
    before: Before = None,
    after: After = None,
    at: At = None,
    detail: Annotated[bool, switch("--detail", "A row per LLM.")] = False,
) -> "pl.DataFrame":
    """Split a change in LLM cost into volume, model mix, tokens per call and price."""
    return view.cost_change(before, after, at=at, detail=detail)


@_command(priced=True)
def cost_per_decision(view: "Archive") -> "pl.DataFrame":
    """Show the LLM cost of each agent decision."""
    return view.cost_per_decision()


@_command(priced=True)
def cost_per_outcome(view: "Archive", decision_id: Decision = None) -> "pl.DataFrame":
    """Show the LLM cost of the traces that ended in each outcome."""
    return view.cost_per_outcome(decision_id)


@_command(priced=True)
def cost_waste(view: "Archive") -> "pl.DataFrame":
    """Show the spend on fallbacks, failures, repeated prompts and unrecorded retries."""
    return view.cost_waste()


@_command(priced=True)
def repeated_prompts(view: "Archive") -> "pl.DataFrame":
    """List the prompts that an LLM was asked again after it had answered."""
    return view.repeated_prompts()


@_command(priced=True)
def reprice(
    view: "Archive",
    model: Annotated[str, typer.Argument(metavar="LLM", help="Such as gpt-5-mini.")],
    provider: Annotated[str | None, typer.Option("--provider", help="Needed where the name does not tell.")] = None,
) -> "pl.DataFrame":
    """Price the same calls on another LLM."""
    return view.reprice(model, provider=provider)


@_command(priced=True)
def agent_worth(
    view: "Archive", detail: Annotated[bool, switch("--detail", "The agreement matrix.")] = False
) -> "pl.DataFrame":
    """Compare each agent's answers with its fallback decision's, and price the differences."""
    return view.agent_worth(detail=detail)


@_command(priced=True)
def chains(view: "Archive", signed_only: SignedOnly = False) -> "pl.DataFrame":
    """List the chains of Treeship statements, with their cost, missing parents and cycles."""
    return view.chains(signed_only=signed_only)


@_command(priced=True)
def chain(
    view: "Archive",
    statement_id: Annotated[str, typer.Argument(metavar="STATEMENT_ID", help="The id, or its start.")],
    signed_only: SignedOnly = False,
) -> "pl.DataFrame":
    """Show one statement's ancestors and descendants."""
    return view.chain(statement_id, signed_only=signed_only)


@_command()
def redaction_leaks(view: "Archive") -> "pl.DataFrame":
    """Show where redacted data is still in the traces, without printing it."""
    return view.redaction_leaks()
