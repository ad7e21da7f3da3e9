"""The `replay`, `attribution` and `sweep` commands."""

import re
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
from verdict_analytics.errors import counted
from verdict_analytics.tasks import dask_executor

if TYPE_CHECKING:
    import polars as pl

    from verdict_analytics.archive import Archive
    from verdict_analytics.replay.results.result import Replay

# A list with a space after each comma is FEEL's "one of these", and so a cell's whole text.
_NUMBER_LIST = re.compile(r"-?\d*\.?\d+(,-?\d*\.?\d+)+")
_GROUPED_DIGITS = re.compile(r"-?0,\d+|-?\d{1,3}(,\d{3})*,0\d\d(,\d{3})*(\.\d+)?|-?\d{1,2}(,\d{3})+(\.\d+)?")


class Agents(StrEnum):
    recorded = "recorded"
    fallback = "fallback"


class Waiver(StrEnum):
    unreplayable = "unreplayable"
    depends_on_agent = "depends_on_agent"


Model = Annotated[str, typer.Argument(metavar="MODEL", help="A file, or the hash of a model in the archive.")]
Baseline = Annotated[str | None, typer.Option(metavar="MODEL", help="Compare with its replay, not with the recording.")]
Inputs = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Inputs that traces lack, by trace_id or request_id.")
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
    from verdict_analytics.cli.replay_tables import print_replay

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
            print_replay(result, executor)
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
    """The gate tests one share. What that share hides is said beside it."""
    from verdict_analytics.replay.results.notes import inner_changes
    from verdict_analytics.replay.results.result import state_of

    state, share = state_of(result), result.share_at_risk(waived)
    counts = state.tally.statuses()
    if counts["traces"] == counts["unreplayable"] * ("unreplayable" in waived):
        verdict, passed = "no trace was replayed", False
    else:
        verdict, passed = f"{share:.2%} of the traces are at risk, and the limit is {limit:.2%}", share <= limit
    sentences = [f"Gate {'passed' if passed else 'failed'}: {verdict}."]
    if counts["failed"]:
        sentences.append(f"The candidate newly fails on {counted(counts['failed'], 'trace')}.")
    if errors := sum(finding.severity == "error" for finding in state.added_findings):
        sentences.append(f"Lint finds {counted(errors, 'new error')}.")
    sentences += [
        f"Waived: {counted(counts[name], 'trace')} ({name})." for name in dict.fromkeys(waived) if counts[name]
    ]
    print(plain_text(" ".join([*sentences, inner_changes(state)]).strip()), file=sys.stderr)
    if not passed:
        raise typer.Exit(3)


@command(Task.TUNE)
def sweep(
    view: "Archive",
    model: Model,
    decision: Annotated[str, typer.Argument(metavar="DECISION", help="The decision or BKM to edit: its id or name.")],
    values: Annotated[
        list[str],
        typer.Argument(
            metavar="VALUE...",
            help="Numbers, apart or as 0.4,0.45; a range as FIRST:LAST:STEP; or a cell's whole text.",
        ),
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

    if _NUMBER_LIST.fullmatch(text):
        if _GROUPED_DIGITS.fullmatch(text):
            raise typer.BadParameter(
                f"{text} may be one number or several. Write one without a comma, or several with spaces between."
            )
        return [value for part in text.split(",") for value in listed_values(part)]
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
