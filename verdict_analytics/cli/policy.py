"""Commands that weigh a policy by replaying it. Each is named after its Archive method."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from verdict_analytics.cli import options
from verdict_analytics.cli.commands import Task, command
from verdict_analytics.cli.options import switch
from verdict_analytics.cli.replay import Agents, AgentsFlag, Baseline, Inputs, Model, listed_values
from verdict_analytics.tasks import dask_executor

if TYPE_CHECKING:
    import polars as pl

    from verdict_analytics.archive import Archive

_KNOB = "good decision=credit_rating literal=670 values=650,670,690"

_Metrics = Annotated[
    list[str] | None, typer.Option("--metric", metavar="NAME=SQL", help="An aggregate over cases; repeatable.")
]
_SameTraces = Annotated[bool, switch("--same-traces", "Measure only the traces that every model can replay.")]


@command(Task.EXPLAIN)
def outcome_change(
    view: "Archive",
    decision: Annotated[str, typer.Argument(metavar="DECISION", help="Its id or name, or a field of its result.")],
    before: options.Before = None,
    after: options.After = None,
    at: options.At = None,
    scheduler: options.Scheduler = None,
) -> "pl.DataFrame":
    """Split a shift in a decision's outcomes into what the policy, the traffic and the agent did."""
    with dask_executor(scheduler) as executor:
        return view.outcome_change(decision, before, after, at=at, executor=executor)


@command(Task.TUNE)
def compare(
    view: "Archive",
    models: Annotated[list[str], typer.Argument(metavar="[NAME=]MODEL...", help="Files, or hashes in the archive.")],
    metrics: _Metrics = None,
    baseline: Baseline = None,
    inputs: Inputs = None,
    agents: AgentsFlag = Agents.recorded,
    same_traces: _SameTraces = False,
    scheduler: options.Scheduler = None,
) -> "pl.DataFrame":
    """Replay several models, and measure each on your own metrics."""
    pairs = [(each, each) if "=" not in each or Path(each).exists() else each.split("=", 1) for each in models]
    with dask_executor(scheduler) as executor:
        return view.compare(
            _by_name(pairs, "model"),
            _metrics(metrics),
            baseline=baseline,
            inputs=inputs,
            agents=agents.value,
            same_traces=same_traces,
            executor=executor,
        )


@command(Task.TUNE)
def grid(
    view: "Archive",
    model: Model,
    knobs: Annotated[
        list[str],
        typer.Option(
            "--knob",
            metavar="KNOB",
            help=f"A name and then what `sweep` takes, like '{_KNOB}'. A range is FIRST:LAST:STEP. Repeatable.",
        ),
    ],
    metrics: _Metrics = None,
    baseline: Baseline = None,
    inputs: Inputs = None,
    agents: AgentsFlag = Agents.recorded,
    same_traces: _SameTraces = False,
    scheduler: options.Scheduler = None,
) -> "pl.DataFrame":
    """Replay every combination of some thresholds, and measure each on your own metrics."""
    with dask_executor(scheduler) as executor:
        return view.grid(
            model,
            _by_name(list(map(_knob, knobs)), "knob"),
            _metrics(metrics),
            baseline=baseline,
            inputs=inputs,
            agents=agents.value,
            same_traces=same_traces,
            executor=executor,
        )


@command(Task.TUNE)
def rule_value(
    view: "Archive",
    model: Model,
    metrics: _Metrics = None,
    decision: Annotated[str | None, typer.Option(help="Only the rules of this decision or BKM.")] = None,
    inputs: Inputs = None,
    same_traces: _SameTraces = False,
    scheduler: options.Scheduler = None,
) -> "pl.DataFrame":
    """Take each rule out in turn, to see what it alone decides and what that does to your metrics."""
    with dask_executor(scheduler) as executor:
        return view.rule_value(
            model, _metrics(metrics), decision=decision, inputs=inputs, same_traces=same_traces, executor=executor
        )


def _by_name(pairs: list[Any], what: str) -> dict[str, Any]:
    names = [name for name, _ in pairs]
    if repeated := next((name for name in names if names.count(name) > 1), None):
        raise typer.BadParameter(f"the {what} {repeated!r} is given twice. Keep one, or rename the other.")
    return dict(pairs)


def _metrics(given: list[str] | None) -> dict[str, str]:
    pairs = []
    for text in given or ():
        name, _, sql = (part.strip() for part in text.partition("="))
        if not (name and sql) or "(" in name:
            example = "declines=avg((routing = 'decline')::int)"
            raise typer.BadParameter(f'write --metric {text!r} as NAME=SQL, like "{example}".')
        pairs.append((name, sql))
    return _by_name(pairs, "metric")


def _knob(text: str) -> tuple[str, dict[str, Any]]:
    """A setting with spaces goes in quotes, as in a shell. `values` may be repeated, once for each text of a cell."""
    try:
        name, *words = shlex.split(text)
    except ValueError:
        name, words = "", []
    if not words or "=" in name or not all("=" in word for word in words):
        raise typer.BadParameter(f"write --knob {text!r} as a name and its settings, like '{_KNOB}'.")
    settings: dict[str, Any] = {}
    for key, _, value in (word.partition("=") for word in words):
        if key == "values":
            numbers = [each for part in value.split(",") for each in listed_values(part)]
            settings.setdefault(key, []).extend([value] if any(isinstance(n, str) for n in numbers) else numbers)
        else:
            settings[key] = int(value) if key == "column" and value.isdecimal() else value
    return name, settings
