"""The `verdict-analytics` command."""

import io
import os
import sys
import warnings
from importlib import import_module
from typing import Any

from verdict_analytics.cli.commands import app
from verdict_analytics.display.terminal import plain_text
from verdict_analytics.errors import VerdictAnalyticsError, VerdictAnalyticsWarning
from verdict_analytics.garbage_collection import skip_the_collections_at_exit
from verdict_analytics.local_pool import allow_forking

__all__ = ["app", "main"]

# Importing a module adds its commands. Within a heading of `--help` they stand in this order.
for _module in (
    "write",
    "labels",
    "check",
    "ask",
    "analyse",
    "explain",
    "lint",
    "diff",
    "replay",
    "regression",
    "policy",
    "report",
    "spend",
    "verify",
    "audit",
):
    import_module(f"{__name__}.{_module}")


def main() -> None:
    skip_the_collections_at_exit()
    allow_forking()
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
