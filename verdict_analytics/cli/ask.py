"""Commands that count and look up."""

from typing import Annotated

import typer

from verdict_analytics.cli import options
from verdict_analytics.cli.options import Format, open_archive, switch
from verdict_analytics.cli.output import print_frame, print_json
from verdict_analytics.errors import VerdictAnalyticsError


def query(
    archive: options.ArchivePath,
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="The question. Omit it to list them.")] = None,
    by: Annotated[list[str] | None, typer.Option("--by", metavar="COLUMN", help="Group by this; repeatable.")] = None,
    show_sql: Annotated[bool, switch("--show-sql", "Print the SQL instead of running it.")] = False,
    model_id: options.ModelId = None,
    model_hash: options.ModelHash = None,
    since: options.Since = None,
    until: options.Until = None,
    prices: options.Prices = None,
    tz: options.Zone = "UTC",
    format: options.FormatFlag = Format.table,
) -> None:
    """Answer a named question, such as rule_hits, default_rates or token_cost."""
    view = open_archive(
        archive, prices=prices, tz=tz, model_id=model_id, model_hash=model_hash, since=since, until=until
    )
    if show_sql and name:
        if any((model_id, model_hash, since, until, prices)) or tz != "UTC":
            print("-- Filters, prices and the time zone shape the tables: give `sql` the same flags.")
        print(view.query_sql(name, by).rstrip())
    else:
        print_frame(view.query(name, by), format)


def sql(
    archive: options.ArchivePath,
    statement: Annotated[str, typer.Argument(metavar="SQL", help="A DuckDB query on the archive's tables.")],
    model_id: options.ModelId = None,
    model_hash: options.ModelHash = None,
    since: options.Since = None,
    until: options.Until = None,
    prices: options.Prices = None,
    tz: options.Zone = "UTC",
    format: options.FormatFlag = Format.table,
) -> None:
    """Run your own SQL. "show tables" lists what there is."""
    view = open_archive(
        archive, prices=prices, tz=tz, model_id=model_id, model_hash=model_hash, since=since, until=until
    )
    print_frame(view.sql(statement), format)


def reconcile(
    archive: options.ArchivePath,
    model_id: options.ModelId = None,
    model_hash: options.ModelHash = None,
    since: options.Since = None,
    until: options.Until = None,
    prices: options.Prices = None,
    tz: options.Zone = "UTC",
    format: options.FormatFlag = Format.table,
) -> None:
    """List LLM calls as matched, trace-only, statement-only or possibly duplicate."""
    view = open_archive(
        archive, prices=prices, tz=tz, model_id=model_id, model_hash=model_hash, since=since, until=until
    )
    print_frame(view.reconcile(), format)


def cases(
    archive: options.ArchivePath,
    model_id: options.ModelId = None,
    model_hash: options.ModelHash = None,
    since: options.Since = None,
    until: options.Until = None,
    tz: options.Zone = "UTC",
    format: options.FormatFlag = Format.table,
) -> None:
    """Print a row per trace of one model: its inputs and each decision's output."""
    view = open_archive(archive, tz=tz, model_id=model_id, model_hash=model_hash, since=since, until=until)
    print_frame(view.cases(), format)


def find(
    archive: options.ArchivePath,
    value: Annotated[str, typer.Argument(metavar="VALUE", help="A request id, a trace id or an input's value.")],
    contains: Annotated[bool, switch("--contains", "Also match part of a longer text.")] = False,
    model_id: options.ModelId = None,
    model_hash: options.ModelHash = None,
    since: options.Since = None,
    until: options.Until = None,
    tz: options.Zone = "UTC",
    format: options.FormatFlag = Format.table,
) -> None:
    """Find traces by request id or input value."""
    view = open_archive(archive, tz=tz, model_id=model_id, model_hash=model_hash, since=since, until=until)
    print_frame(view.find(value, contains=contains), format)


def trace(
    archive: options.ArchivePath,
    trace_id: Annotated[str, typer.Argument(metavar="TRACE_ID", help="The id, or its start.")],
    values: Annotated[bool, switch("--values", "Show inputs and outputs.")] = False,
    format: options.FormatFlag = Format.table,
) -> None:
    """Print one trace: as a tree, in Verdict's JSON, or as a CSV of its nodes."""
    whole = open_archive(archive)
    found = whole.trace(trace_id)
    if format is Format.table:
        print(found.text(values=values))
    elif format is Format.csv:
        print_frame(whole.where(trace_ids=found.trace_id).sql("from nodes order by node_id"), format)
    else:
        try:
            print_json(found.to_dict())
        except RecursionError:
            raise VerdictAnalyticsError("This trace is too deep to print as JSON. Use --format csv.") from None
