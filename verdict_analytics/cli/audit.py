"""Commands that follow Treeship's chains and look for redaction leaks."""

from typing import TYPE_CHECKING, Annotated

import typer

from verdict_analytics.cli.commands import Task, command
from verdict_analytics.cli.options import switch

if TYPE_CHECKING:
    import polars as pl

    from verdict_analytics.archive import Archive

SignedOnly = Annotated[bool, switch("--signed-only", "Follow only a signed parentId.")]


@command(Task.AUDIT, priced=True)
def chains(view: "Archive", signed_only: SignedOnly = False) -> "pl.DataFrame":
    """List the chains of Treeship statements, with their cost, missing parents and cycles."""
    return view.chains(signed_only=signed_only)


@command(Task.AUDIT, priced=True)
def chain(
    view: "Archive",
    statement_id: Annotated[str, typer.Argument(metavar="STATEMENT_ID", help="The id, or its start.")],
    signed_only: SignedOnly = False,
) -> "pl.DataFrame":
    """Show one statement's ancestors and descendants."""
    return view.chain(statement_id, signed_only=signed_only)


@command(Task.AUDIT)
def redaction_leaks(view: "Archive") -> "pl.DataFrame":
    """Show where redacted data is still in the traces, without printing it."""
    return view.redaction_leaks()
