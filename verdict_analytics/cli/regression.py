"""The `export-tests` and `test` commands."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from verdict_analytics.cli.check import CheckFormat, CheckFormatFlag, print_outcome
from verdict_analytics.cli.commands import Task, command
from verdict_analytics.cli.options import Format, FormatFlag, switch
from verdict_analytics.cli.output import print_record
from verdict_analytics.display.terminal import plain_text
from verdict_analytics.errors import counted

if TYPE_CHECKING:
    from verdict_analytics.archive import Archive

_KEEP = "Also keep this field, for a candidate that starts to read it. Repeat it for several."


@command(Task.GATE)
def export_tests(
    view: "Archive",
    out: Annotated[str, typer.Option("--out", "-o", metavar="FILE", help="The file to write.", show_default=False)],
    keep: Annotated[list[str] | None, typer.Option("--keep", metavar="FIELD", help=_KEEP)] = None,
    format: FormatFlag = Format.table,
) -> None:
    """Write a few recorded cases that notice a change of any threshold or output. The file holds real values."""
    summary = view.export_tests(out, keep=keep or ()).row(0, named=True)
    caution = f"{out} holds real values from recorded requests. Check that they may go where you put it."
    if format is Format.table:
        version = f"{summary['model_id']} {summary['model_hash'][:12]}"
        chosen = f"{counted(summary['cases'], 'case')}, chosen from {counted(summary['traces'], 'trace')} of {version}"
        print(*map(plain_text, (f"Wrote {chosen}.", summary["coverage"], caution)), sep="\n")
    else:
        print_record(summary, format)
        print(plain_text(caution), file=sys.stderr)


@command(Task.GATE)
def test(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A DMN XML or VDJ file.", show_default=False)],
    tests: Annotated[Path, typer.Argument(metavar="TESTS.jsonl", help="From export-tests.", show_default=False)],
    accept: Annotated[bool, switch("--accept", "Write this model's results into the cases that differ.")] = False,
    format: CheckFormatFlag = CheckFormat.table,
) -> None:
    """Run exported cases on a model, with no archive. Exit 3 if any differs or cannot be run."""
    from verdict_analytics.gates.regression.case_file import read_cases, write_cases
    from verdict_analytics.gates.regression.suite import SuiteRun
    from verdict_analytics.loaded.model import load_model, program_of

    suite = SuiteRun.of(program_of(load_model(model)), read_cases(tests.expanduser()))
    outcome, notes = suite.frame(), [suite.coverage(), *suite.caveats()]
    statuses = outcome["status"].to_list()
    if accept and "fail" in statuses:
        write_cases(tests.expanduser().resolve(), suite.accepted())
        notes.append(f"Accepted: {counted(statuses.count('fail'), 'case')} of {tests} now expect this model's results.")
    print_outcome(outcome, format, "case", notes)
    if "error" in statuses or ("fail" in statuses and not accept):
        raise typer.Exit(3)
