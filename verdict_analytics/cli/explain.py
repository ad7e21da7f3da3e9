"""Commands that say why decisions came out as they did, and for whom."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from verdict_analytics.cli.commands import Task, command
from verdict_analytics.cli.options import switch

if TYPE_CHECKING:
    import polars as pl

    from verdict_analytics.archive import Archive

_Decision = Annotated[
    str, typer.Argument(metavar="DECISION", help="An id, a name, or a field of a result such as offer.status.")
]


@command(Task.EXPLAIN, free_text=True)
def fairness(
    view: "Archive",
    group: Annotated[str, typer.Argument(metavar="GROUP", help="A column of cases, or a SQL expression on them.")],
    decision: _Decision,
    favourable: Annotated[list[str], typer.Argument(metavar="FAVOURABLE...", help="The favourable results.")],
    replay: Annotated[
        Path | None, typer.Option("--replay", metavar="MODEL", help="Under this candidate, beside the rates before.")
    ] = None,
    baseline: Annotated[
        Path | None, typer.Option("--baseline", metavar="MODEL", help="With --replay, the model that gives before.")
    ] = None,
) -> "pl.DataFrame":
    """Compare how often each group gets the favourable result."""
    if baseline and not replay:
        raise typer.BadParameter("--baseline needs --replay.")
    subject = view.replay(replay, baseline=baseline) if replay else view
    return subject.fairness(group, decision, _one_or_several(favourable))


@command(Task.EXPLAIN)
def reasons(
    view: "Archive",
    decision: _Decision,
    trace_ids: Annotated[
        list[str] | None, typer.Option("--trace", metavar="TRACE_ID", help="Only this trace; repeatable.")
    ] = None,
    no_passed_over: Annotated[bool, switch("--no-passed-over", "Leave out the rules that failed.")] = False,
) -> "pl.DataFrame":
    """List the rules that each trace's result rests on."""
    return view.where(trace_ids=trace_ids or None).reasons(decision, passed_over=not no_passed_over)


@command(Task.EXPLAIN, free_text=True)
def counterfactuals(
    view: "Archive",
    trace_id: Annotated[str, typer.Argument(metavar="TRACE_ID", help="The id, or its start.")],
    decision: _Decision,
    wanted: Annotated[list[str], typer.Argument(metavar="WANTED...", help="The results of which any will do.")],
    vary: Annotated[
        list[str] | None, typer.Option("--vary", metavar="FIELD", help="Only this input field; repeatable.")
    ] = None,
) -> "pl.DataFrame":
    """Find the nearest value of each input field that alone would have given one trace another result."""
    return view.trace(trace_id).counterfactuals(decision, _one_or_several(wanted), vary or None)


def _one_or_several(results: list[str]) -> str | set[str]:
    """A set, because a list could be taken for one result of a collecting table."""
    return results[0] if len(results) == 1 else set(results)
