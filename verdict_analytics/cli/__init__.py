"""The `verdict-analytics` command."""

import io
import os
import sys
import warnings
from collections.abc import Callable
from typing import Any

import typer

from verdict_analytics.cli import analyse, ask, diff, replay, report, verify, write
from verdict_analytics.display.terminal import plain_text
from verdict_analytics.errors import VerdictAnalyticsError, VerdictAnalyticsWarning
from verdict_analytics.tasks import do_without_pandas

app = typer.Typer(
    name="verdict-analytics",
    help="Query, replay and explain archives of Verdict decision traces and Treeship statements.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

_COMMANDS: tuple[Callable[..., None], ...] = (
    write.demo,
    write.ingest,
    ask.query,
    ask.sql,
    ask.cases,
    ask.find,
    ask.trace,
    ask.reconcile,
    *analyse.COMMANDS,
    diff.diff,
    replay.replay,
    replay.sweep,
    verify.verify,
    report.report,
    write.compact,
    write.forget,
)
for command in _COMMANDS:
    # SQL may start with a comment, and a value with a minus sign: neither is a flag.
    app.command(context_settings={"ignore_unknown_options": command in (ask.sql, ask.find)})(command)


def main() -> None:
    do_without_pandas()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # else a pipe on Windows, or an ASCII locale, fails on users' text
    with warnings.catch_warnings():
        warnings.simplefilter("always", VerdictAnalyticsWarning)
        shown: set[str] = set()

        def show(message: Warning | str, *_where: Any, **_more: Any) -> None:
            if str(message) not in shown:
                shown.add(str(message))
                _tell(f"warning: {message}")

        warnings.showwarning = show
        try:
            app()
        except VerdictAnalyticsError as error:
            _tell(f"error: {error}")
            sys.exit(1)
        except BrokenPipeError:
            # The reader has had enough, as `head` does; Python's own flush at exit must not fail again.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _tell(message: str) -> None:
    print(*map(plain_text, message.split("\n")), sep="\n", file=sys.stderr)
