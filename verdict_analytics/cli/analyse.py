"""Commands that explain outcomes. Each is named after its Archive method."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from verdict_analytics.cli import options
from verdict_analytics.cli.commands import Task, command
from verdict_analytics.cli.options import switch

if TYPE_CHECKING:
    import polars as pl

    from verdict_analytics.archive import Archive

_Labels = Annotated[list[str] | None, typer.Option("--label", metavar="NAME", help="Also this label; repeatable.")]


@command(Task.EXPLAIN)
def drift(
    view: "Archive",
    before: options.Before = None,
    after: options.After = None,
    at: options.At = None,
    detail: Annotated[bool, switch("--detail", "A row per bin.")] = False,
    ignore: Annotated[
        list[str] | None,
        typer.Option("--ignore", metavar="FIELD", help="Leave out this field or decision; repeatable."),
    ] = None,
    labels: _Labels = None,
) -> "pl.DataFrame":
    """Rank the inputs, outputs and rules that shifted between two periods or versions."""
    return view.drift(before, after, at=at, detail=detail, ignore=ignore or (), labels=labels or ())


@command(Task.EXPLAIN)
def contrast(
    view: "Archive",
    no_match: Annotated[
        str | None, typer.Option("--no-match", metavar="DECISION_ID", help="Traces in which no rule of it matched.")
    ] = None,
    sql: Annotated[str | None, typer.Option("--sql", metavar="SQL", help="A query that gives trace_id.")] = None,
    traces: Annotated[
        Path | None, typer.Option("--traces", metavar="FILE", help="A table with trace_id or request_id.")
    ] = None,
    outputs: Annotated[bool, switch("--outputs", "Also rank the decisions' outputs.")] = False,
    labels: _Labels = None,
) -> "pl.DataFrame":
    """Rank the inputs and value ranges that set some traces apart from the rest."""
    from verdict_analytics.records.decision_names import resolve_decision
    from verdict_analytics.store.database import literal
    from verdict_analytics.user_files.read import read_table

    if [no_match, sql, traces].count(None) != 2:
        raise typer.BadParameter("choose the traces with exactly one of --no-match, --sql and --traces.")
    if traces:
        chosen = read_table(traces, [("trace_id", "request_id")]).frame
    elif sql:
        chosen = view.sql(sql)
    else:
        tables = dict(view.default_rates().select("decision_id", "decision_name").rows())
        table = resolve_decision(no_match or "", tables, "decision id (of a table that ran)").decision_id
        gap = "len(matched_rules) = 0 and not is_rerun"
        chosen = view.sql(f"select trace_id from nodes where decision_id = {literal(table)} and {gap}")
    return view.contrast(chosen, outputs=outputs, labels=labels or ())


@command(Task.EXPLAIN)
def rule_health(view: "Archive") -> "pl.DataFrame":
    """List every rule, starting with those that never fire or never win."""
    return view.rule_health()


@command(Task.EXPLAIN)
def rule_gaps(
    view: "Archive",
    decision_id: options.Decision = None,
    detail: Annotated[bool, switch("--detail", "A row per combination of values.")] = False,
) -> "pl.DataFrame":
    """Show the input values that no rule matched."""
    return view.rule_gaps(decision_id, detail=detail)
