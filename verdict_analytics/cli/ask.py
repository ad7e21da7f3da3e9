"""Commands that count and look up."""

from typing import TYPE_CHECKING, Annotated

import typer

from verdict_analytics.cli import options
from verdict_analytics.cli.commands import Task, command, shapes_tables
from verdict_analytics.cli.options import Format, switch
from verdict_analytics.cli.output import print_frame, print_json, print_record
from verdict_analytics.errors import VerdictAnalyticsError, counted

if TYPE_CHECKING:
    import polars as pl

    from verdict_analytics.archive import Archive


@command(Task.LOOK_UP, priced=True)
def query(
    view: "Archive",
    context: typer.Context,
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="The question. Omit it to list them.")] = None,
    by: Annotated[list[str] | None, typer.Option("--by", metavar="COLUMN", help="Group by this; repeatable.")] = None,
    show_sql: Annotated[bool, switch("--show-sql", "Print the SQL instead of running it.")] = False,
    format: options.FormatFlag = Format.table,
) -> None:
    """Answer a named question, such as rule_hits, default_rates or token_cost."""
    if show_sql and name:
        if shapes_tables(context):
            print("-- Filters, prices and the time zone shape the tables: give `sql` the same flags.")
        print(view.query_sql(name, by).rstrip())
    else:
        print_frame(view.query(name, by), format)


@command(Task.LOOK_UP, priced=True, free_text=True)
def sql(
    view: "Archive",
    statement: Annotated[str, typer.Argument(metavar="SQL", help="A DuckDB query on the archive's tables.")],
) -> "pl.DataFrame":
    """Run your own SQL. "show tables" lists what there is."""
    return view.sql(statement)


@command(Task.LOOK_UP)
def cases(
    view: "Archive",
    flat: Annotated[bool, switch("--flat", "Give each field of a result its own column, and lists as JSON.")] = False,
    out: Annotated[
        str | None, typer.Option("--out", "-o", metavar="FILE", help="Write a .parquet or a flat .csv file.")
    ] = None,
    format: options.FormatFlag = Format.table,
) -> None:
    """Print or save a row per trace of one model: its inputs and each decision's output."""
    if out is None:
        print_frame(view.cases(flat=flat), format)
        return
    from verdict_analytics.cli.saving import checked_target, save_frame
    from verdict_analytics.store.locations import file_to_write, locate
    from verdict_analytics.store.overwriting import refuse_to_overwrite

    refuse_to_overwrite(out, archive=locate(view.path))
    with file_to_write(locate(out)) as file:
        target = checked_target(file)
        frame = view.cases(flat=flat or target.suffix.lower() == ".csv")
        save_frame(frame, target)
    if format is Format.table:
        print(f"Wrote {counted(frame.height, 'case')} to {out}.")
    else:
        print_record({"cases": frame.height, "out": str(out)}, format)


@command(Task.LOOK_UP, free_text=True)
def find(
    view: "Archive",
    value: Annotated[str, typer.Argument(metavar="VALUE", help="A request id, a trace id or an input's value.")],
    contains: Annotated[bool, switch("--contains", "Also match part of a longer text.")] = False,
) -> "pl.DataFrame":
    """Find traces by request id or input value."""
    return view.find(value, contains=contains)


@command(Task.LOOK_UP)
def trace(
    archive: "Archive",
    trace_id: Annotated[str, typer.Argument(metavar="TRACE_ID", help="The id, or its start.")],
    values: Annotated[bool, switch("--values", "Show inputs and outputs.")] = False,
    format: options.FormatFlag = Format.table,
) -> None:
    """Print one trace: as a tree, in Verdict's JSON, or as a CSV of its nodes."""
    found = archive.trace(trace_id)
    if format is Format.table:
        print(found.text(values=values))
    elif format is Format.csv:
        print_frame(archive.where(trace_ids=found.trace_id).sql("from nodes order by node_id"), format)
    else:
        try:
            print_json(found.to_dict())
        except RecursionError:
            raise VerdictAnalyticsError("This trace is too deep to print as JSON. Use --format csv.") from None
