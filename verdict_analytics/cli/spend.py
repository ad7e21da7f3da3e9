"""Commands that explain the LLM bill. Each is named after its Archive method."""

from typing import TYPE_CHECKING, Annotated

import typer

from verdict_analytics.cli import options
from verdict_analytics.cli.commands import Task, command
from verdict_analytics.cli.options import switch

if TYPE_CHECKING:
    import polars as pl

    from verdict_analytics.archive import Archive


@command(Task.BILL, priced=True)
def token_cost(
    view: "Archive",
    by: Annotated[
        list[str] | None, typer.Option("--by", metavar="COLUMN", help="Such as model, month or meta.team. Repeatable.")
    ] = None,
) -> "pl.DataFrame":
    """Add up LLM calls, tokens and estimated cost, by provider unless told otherwise."""
    return view.token_cost(by or "provider")


@command(Task.BILL, priced=True)
def cost_forecast(
    view: "Archive",
    now: Annotated[str | None, typer.Option("--now", metavar="TIME", help="Forecast as of this date or time.")] = None,
) -> "pl.DataFrame":
    """Show each provider's LLM cost so far this month, and forecast the whole month."""
    return view.cost_forecast(now)


@command(Task.BILL, priced=True)
def cost_change(
    view: "Archive",
    before: options.Before = None,
    after: options.After = None,
    at: options.At = None,
    detail: Annotated[bool, switch("--detail", "A row per LLM.")] = False,
) -> "pl.DataFrame":
    """Split a change in LLM cost into volume, model mix, tokens per call, cached share and price."""
    return view.cost_change(before, after, at=at, detail=detail)


@command(Task.BILL, priced=True)
def cost_per_decision(view: "Archive") -> "pl.DataFrame":
    """Show the LLM cost of each agent decision."""
    return view.cost_per_decision()


@command(Task.BILL, priced=True)
def cost_per_outcome(view: "Archive", decision_id: options.Decision = None) -> "pl.DataFrame":
    """Show the LLM cost of the traces that ended in each outcome."""
    return view.cost_per_outcome(decision_id)


@command(Task.BILL, priced=True)
def cost_waste(view: "Archive") -> "pl.DataFrame":
    """Show the spend on fallbacks, failures, repeated prompts and unrecorded retries."""
    return view.cost_waste()


@command(Task.BILL, priced=True)
def repeated_prompts(view: "Archive") -> "pl.DataFrame":
    """List the prompts that an LLM was asked again after it had answered."""
    return view.repeated_prompts()


@command(Task.BILL, priced=True)
def reprice(
    view: "Archive",
    model: Annotated[str, typer.Argument(metavar="LLM", help="Such as gpt-5-mini.")],
    provider: Annotated[str | None, typer.Option("--provider", help="Needed where the name does not tell.")] = None,
) -> "pl.DataFrame":
    """Price the same calls on another LLM."""
    return view.reprice(model, provider=provider)


@command(Task.BILL, priced=True)
def agent_worth(
    view: "Archive", detail: Annotated[bool, switch("--detail", "The agreement matrix.")] = False
) -> "pl.DataFrame":
    """Compare each agent's answers with its fallback decision's, and price the differences."""
    return view.agent_worth(detail=detail)


@command(Task.BILL, priced=True)
def reconcile(view: "Archive") -> "pl.DataFrame":
    """List LLM calls as matched, known to one source only, or possibly duplicate."""
    return view.reconcile()
