"""The `lint` command."""

import json
from pathlib import Path
from typing import Annotated

import typer

from verdict_analytics.cli.commands import Task, command
from verdict_analytics.cli.options import Format, FormatFlag
from verdict_analytics.cli.output import print_frame
from verdict_analytics.display.terminal import plain_text


@command(Task.CHANGE)
def lint(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A DMN XML or VDJ file.", show_default=False)],
    format: FormatFlag = Format.table,
) -> None:
    """Find where a model does not do what its author meant, with no traces. Exit 3 on an error."""
    # Imported here, so that --help does not wait for the evaluator.
    from verdict_analytics.engine.program import Program
    from verdict_analytics.lint.findings import tally
    from verdict_analytics.lint.frame import findings_frame
    from verdict_analytics.lint.run import all_findings
    from verdict_analytics.model.read import read_model_file

    # `load_model` would warn of the errors, which are about to be printed anyway.
    findings = all_findings(Program(read_model_file(model)))
    if format is Format.table:
        for finding in findings:
            print(plain_text(f"{finding.severity} [{finding.code}] {finding.message}"))
            if finding.example:
                print(plain_text(f"    example: {json.dumps(finding.example, ensure_ascii=False)}"))
        print(tally(findings))
    else:
        print_frame(findings_frame(findings), format)
    if any(finding.severity == "error" for finding in findings):
        raise typer.Exit(3)
