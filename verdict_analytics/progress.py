"""Showing how far a slow job has got."""

import sys
import time
from typing import Any

from verdict_analytics.messages import LOGGER, notebook

_QUIET_SECONDS = 2.0
_REDRAW_SECONDS = 0.25
_LOG_SECONDS = 30.0


class Progress:
    """Nothing shows until a job has proved slow.

    A terminal then gets a bar and a notebook a line, which vanish when the job ends. Anywhere else, such as in a log
    file, progress goes only to `logging`, at the level INFO. A job with no label is a step of a larger one, and
    shows nothing.
    """

    def __init__(self, label: str, total: int) -> None:
        self._label, self._total, self._done = label, max(total, 1), 0
        self._started = time.monotonic()
        self._next = self._started + _QUIET_SECONDS
        self._bar: Any = None
        self._line: Any = None

    def advance(self, steps: int = 1) -> None:
        self._done += steps
        if (now := time.monotonic()) < self._next or not self._label:
            return
        text = f"{self._label}: {self._done / self._total:.0%} after {now - self._started:.0f} s"
        self._next = now + _REDRAW_SECONDS
        if notebook():
            self._show_line({"text/plain": text})
        elif sys.stderr is not None and sys.stderr.isatty():
            self._show_bar(text)
        else:
            LOGGER.info(text)
            self._next = now + _LOG_SECONDS

    def close(self) -> None:
        if self._bar:
            self._bar.stop()
        if self._line:
            self._show_line({"text/plain": "", "text/html": ""})

    def _show_line(self, bundle: dict[str, str]) -> None:
        from IPython.display import display

        if self._line:
            self._line.update(bundle, raw=True)
        else:
            self._line = display(bundle, raw=True, display_id=True)  # type: ignore[no-untyped-call]

    def _show_bar(self, text: str) -> None:
        from rich import progress
        from rich.console import Console

        if not self._bar:
            columns = (progress.BarColumn(), progress.TextColumn("{task.description}", markup=False))
            self._bar = progress.Progress(
                *columns, console=Console(stderr=True), auto_refresh=False, transient=True, redirect_stdout=False
            )
            self._bar.add_task(text, total=self._total)
            self._bar.start()
        self._bar.update(self._bar.task_ids[0], completed=self._done, description=text, refresh=True)
