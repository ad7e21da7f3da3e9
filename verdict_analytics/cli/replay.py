"""The `replay`, `attribution` and `sweep` commands."""

import sys
from decimal import Decimal, InvalidOperation
from enum import StrEnum
from itertools import count, islice, takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from verdict_analytics.cli import options
from verdict_analytics.cli.commands import Task, command
from verdict_analytics.cli.options import Format, switch
from verdict_analytics.cli.output import print_frame, print_record
from verdict_analytics.display.terminal import plain_text
from verdict_analytics.tasks import dask_executor

if TYPE_CHECKING:
    import polars as pl

    from verdict_analytics.archive import Archive
    from verdict_analytics.replay.results.result import Replay

_SHOWN = 15


class Agents(StrEnum):
    recorded = "recorded"
    fallback = "fallback"


class Waiver(StrEnum):
    unreplayable = "unreplayable"
    depends_on_agent = "depends_on_agent"


Model = Annotated[str, typer.Argument(metavar="MODEL", help="A file, or the hash of a model in the archive.")]
Baseline = Annotated[str | None, typer.Option(metavar="MODEL", help="Compare with its replay, not with the recording.")]
Inputs = Annotated[
    Path | None, typer.Option(metavar="FILE", help="CSV or Parquet, by trace_id or request_id, with what traces lack.")
]
AgentsFlag = Annotated[Agents, typer.Option(help="Feed recorded answers back in, or see what happens with no agent.")]
Recompute = Annotated[bool, switch("--recompute", "Reuse no recorded output but agents' answers.")]
Unparsable = Annotated[bool, switch("--allow-unparsable", "Replay a model whose cells do not all parse.")]
DialectFlag = Annotated[
    str | None, typer.Option(metavar="NAME", help="The candidate's FEEL: verdict (the default) or dmn.")
]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="FIELD=FEEL", help="Give the candidate this value for an input field. Repeatable."),
]


def parsed_overrides(settings: list[str] | None) -> dict[str, str] | None:
    """The `overrides` that the --set flags stand for."""
    found: dict[str, str] = {}
    for setting in settings or ():
        name, _, text = (part.strip() for part in setting.partition("="))
        if not (name and text):
            raise typer.BadParameter(f"write --set {setting!r} as FIELD=FEEL, like 'Loan.amount=Loan.amount * 1.1'.")
        if name in found:
            raise typer.BadParameter(f"--set gives {name} twice. Keep one.")
        found[name] = text
    return found or None


def _share(value: float | None) -> float | None:
    if value is not None and not 0 <= value <= 1:
        raise typer.BadParameter("it is a share from 0 to 1, such as 0.02 for 2%.")
    return value


@command(Task.CHANGE, priced=True)
def replay(
    view: "Archive",
    model: Model,
    baseline: Baseline = None,
    inputs: Inputs = None,
    agents: AgentsFlag = Agents.recorded,
    recompute: Recompute = False,
    allow_unparsable: Unparsable = False,
    dialect: DialectFlag = None,
    overrides: Overrides = None,
    out: Annotated[str | None, typer.Option(metavar="DIR", help="Save the result there, as Parquet.")] = None,
    fail_above: Annotated[
        float | None,
        typer.Option(
            metavar="SHARE",
            callback=_share,
            help="Exit 3 if more than this share is changed, failed, unreplayable or depends on an agent.",
        ),
    ] = None,
    waive: Annotated[
        list[Waiver] | None,
        typer.Option(metavar="WHAT", help="Do not count `unreplayable` or `depends_on_agent` against --fail-above."),
    ] = None,
    scheduler: options.Scheduler = None,
    format: options.FormatFlag = Format.table,
) -> None:
    """Re-evaluate the archived traces on a candidate model, and say which would change and why."""
    with dask_executor(scheduler) as executor:
        result = view.replay(
            model,
            baseline,
            inputs,
            agents=agents.value,
            recompute=recompute,
            allow_unparsable=allow_unparsable,
            out=out,
            executor=executor,
            dialect=dialect,
            overrides=parsed_overrides(overrides),
        )
    if format is Format.table:
        _print_tables(result)
    else:
        print_record(result.summary(), format)
    if fail_above is not None:
        _gate(result, fail_above, [waiver.value for waiver in waive or ()])


@command(Task.CHANGE)
def attribution(
    view: "Archive",
    model: Model,
    decision: Annotated[
        str | None, typer.Option(metavar="NAME", help="A decision or a field of one. By default, the entry's outputs.")
    ] = None,
    baseline: Baseline = None,
    inputs: Inputs = None,
    agents: AgentsFlag = Agents.recorded,
    recompute: Recompute = False,
    allow_unparsable: Unparsable = False,
    dialect: DialectFlag = None,
    overrides: Overrides = None,
    scheduler: options.Scheduler = None,
) -> "pl.DataFrame":
    """Replay a candidate, and say for each transition which edits were needed, which sufficed, and their shares."""
    with dask_executor(scheduler) as executor:
        result = view.replay(
            model,
            baseline,
            inputs,
            agents=agents.value,
            recompute=recompute,
            allow_unparsable=allow_unparsable,
            executor=executor,
            dialect=dialect,
            overrides=parsed_overrides(overrides),
        )
        return result.attribution(decision, executor=executor)


def _gate(result: "Replay", limit: float, waived: list[str]) -> None:
    from verdict_analytics.replay.results.result import state_of

    counts, share = state_of(result).tally.statuses(), result.share_at_risk(waived)
    if counts["traces"] == counts["unreplayable"] * ("unreplayable" in waived):
        verdict, passed = "no trace was replayed", False
    else:
        verdict, passed = f"{share:.2%} of the traces are at risk, and the limit is {limit:.2%}", share <= limit
    print(f"Gate {'passed' if passed else 'failed'}: {verdict}.", file=sys.stderr)
    if not passed:
        raise typer.Exit(3)


def _print_tables(result: "Replay") -> None:
    import polars as pl

    from verdict_analytics.replay.results.notes import remarks
    from verdict_analytics.replay.results.result import state_of

    state = state_of(result)
    counts = state.tally.statuses()
    total = counts.pop("traces")
    against = f"the baseline {result.baseline.hash[:12]}" if result.baseline else "the recording"
    statuses = pl.DataFrame({"status": list(counts), "traces": list(counts.values())})
    title = f"{total:,} traces on {result.model.id} {result.model.hash[:12]}, against {against}"
    print_frame(statuses.with_columns(share=pl.col("traces") / max(total, 1)), Format.table, title=title)
    unreplayable = state.count("traces", ["reason", "detail"]).drop_nulls("reason")
    causes = result.causes().group_by("decision_id", "edit").agg(pl.col("traces").sum())
    calls = result.agent_calls() if any(row[0] for row in state.tally.rows("calls")) else pl.DataFrame()
    tables = {
        "Unreplayable": unreplayable.collect(),
        "Outputs that changed": result.transitions(),
        "Numbers that changed": result.deltas()
        .filter(pl.col("changed") > 0)
        .select("decision_id", "field", "changed", "^m.*_delta$"),
        "Causes": causes.select("decision_id", "traces", "edit"),
        "Agent calls (estimated cost, US dollars)": calls,
        "Absent input fields": result.missing_fields().filter(pl.col("absent") > 0),
        "Evaluations": result.paths()
        .group_by("path", "reason")
        .agg(pl.col("evaluations").sum())
        .sort("path", "reason"),
    }
    for title, frame in tables.items():
        if "traces" in frame.columns:
            frame = frame.sort(pl.col("traces") * -1, pl.exclude("traces"))
        if len(frame):
            print()
            more = f" (the first {_SHOWN} of {len(frame):,} rows)" if len(frame) > _SHOWN else ""
            print_frame(frame.head(_SHOWN), Format.table, title=title + more)
    for remark in remarks(state):
        print(f"\n{plain_text(remark)}")


@command(Task.CHANGE)
def sweep(
    view: "Archive",
    model: Model,
    decision: Annotated[str, typer.Argument(metavar="DECISION", help="The decision or BKM to edit: its id or name.")],
    values: Annotated[
        list[str],
        typer.Argument(metavar="VALUE...", help="Numbers, a range as FIRST:LAST:STEP, or a cell's whole text."),
    ],
    literal: Annotated[str | None, typer.Option(metavar="NUMBER", help="Move this number wherever it stands.")] = None,
    rule: Annotated[str | None, typer.Option(help="The cell's rule: an id, a row number or `default`.")] = None,
    column: Annotated[str | None, typer.Option(help="The cell's column: a label, or a number from 1.")] = None,
    entry: Annotated[str, typer.Option(help="The context entry or argument that holds the cell.")] = "",
    outcome: Annotated[str | None, typer.Option(metavar="DECISION", help="Report it, not the entry's outputs.")] = None,
    baseline: Baseline = None,
    inputs: Inputs = None,
    agents: AgentsFlag = Agents.recorded,
    recompute: Recompute = False,
    allow_unparsable: Unparsable = False,
    dialect: DialectFlag = None,
    overrides: Overrides = None,
    scheduler: options.Scheduler = None,
    format: options.FormatFlag = Format.table,
) -> None:
    """Replay a list of values for one cell or number, and print the share of each outcome."""
    with dask_executor(scheduler) as executor:
        result = view.sweep(
            model,
            decision,
            [value for text in values for value in listed_values(text)],
            literal=literal,
            rule=rule,
            column=int(column) if column and column.isdecimal() else column,
            entry=entry,
            outcome=outcome,
            baseline=baseline,
            inputs=inputs,
            agents=agents.value,
            recompute=recompute,
            allow_unparsable=allow_unparsable,
            executor=executor,
            dialect=dialect,
            overrides=parsed_overrides(overrides),
        )
    print_frame(result.outcomes, format, title=result.label)
    if format is Format.table:
        print()
        print_frame(result.summary(), format)


def listed_values(text: str) -> list[Any]:
    from verdict_analytics.replay.sweep import MAX_VALUES

    try:
        numbers = [Decimal(part) for part in text.split(":")]
    except InvalidOperation:
        return [text]
    if len(numbers) > 1:
        if len(numbers) != 3 or not all(n.is_finite() for n in numbers) or numbers[2] <= 0 or numbers[0] > numbers[1]:
            raise typer.BadParameter(f"{text} is not a rising range. Write it like 700:780:10.")
        first, last, step = numbers
        numbers = list(islice(takewhile(last.__ge__, (first + n * step for n in count())), MAX_VALUES + 1))
    return [int(n) if n.is_finite() and n == n.to_integral_value() else n for n in numbers]
