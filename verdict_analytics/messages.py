"""Where the library's messages appear: in the program's own logging if it has any, else in the notebook or terminal."""

import logging
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from html import escape
from typing import Any

LOGGER = logging.getLogger("verdict_analytics")

_NOTE = '<div style="border-left:3px solid {};padding:2px 10px;margin:2px 0;white-space:pre-wrap">{}</div>'
_formatting = threading.RLock()


def notebook() -> Any:
    """The IPython shell, if this process is a notebook's kernel."""
    shell = sys.modules["IPython"].get_ipython() if "ipykernel" in sys.modules else None
    return shell if hasattr(shell, "kernel") else None


def tell(message: str, level: int = logging.INFO) -> None:
    """Say something that the user must see."""
    if LOGGER.hasHandlers() and (level >= logging.WARNING or LOGGER.isEnabledFor(level)):
        LOGGER.log(level, message)
        return
    is_warning = level >= logging.WARNING
    text = f"Warning: {message}" if is_warning else message
    # Messages quote users' values, and a control character in one could command the terminal.
    text = "".join(char if char.isprintable() or char == "\n" else ascii(char)[1:-1] for char in text)
    if notebook():
        from IPython.display import display

        # A notebook paints stderr red, as if the cell had failed.
        html = _NOTE.format("#c9a227" if is_warning else "#8a94a0", escape(text))
        display({"text/plain": text, "text/html": html}, raw=True)  # type: ignore[no-untyped-call]
    else:
        from rich.console import Console

        Console(stderr=True).out(text, style="yellow" if is_warning else None, highlight=False)


@contextmanager
def showing_warnings(category: type[Warning]) -> Iterator[None]:
    """Within the block, `tell` shows each warning of this category that Python would have printed.

    Python formats a warning only after the filters have passed it, and only if nobody is recording warnings. A program
    that has replaced `warnings.showwarning` keeps its own display.
    """
    with _formatting:
        usual = warnings.formatwarning

        def divert(
            message: Warning | str, kind: type[Warning], filename: str, lineno: int, line: str | None = None
        ) -> str:
            if not issubclass(kind, category):
                return usual(message, kind, filename, lineno, line)
            _tell_once(str(message), filename, lineno, getattr(notebook(), "execution_count", None))
            return ""

        if getattr(warnings.showwarning, "__module__", None) in ("warnings", "_py_warnings"):
            warnings.formatwarning = divert  # type: ignore[assignment]
        try:
            yield
        finally:
            warnings.formatwarning = usual


@lru_cache(maxsize=1000)
def _tell_once(message: str, *_place: object) -> None:
    """A loop shows a warning once, and a notebook once each time that the cell is run.

    Python's own record of what it has shown is erased whenever any library changes a filter.
    """
    tell(message, logging.WARNING)
