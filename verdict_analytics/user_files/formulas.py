"""Keeps a spreadsheet from running users' text as a formula, in a way that our own reader can undo."""

import re

# Text that already has apostrophes in front gets one more, so that taking one off always gives the original.
RISKY = r"'*(?:[=+\-@\t\r]|\s+=)"
GUARDED = f"^'{RISKY}"

_is_risky = re.compile(RISKY).match


def guarded(text: str) -> str:
    """The text as a CSV cell.

    >>> guarded("+44 20 7946 0000"), guarded("London")
    ("'+44 20 7946 0000", 'London')
    """
    return f"'{text}" if _is_risky(text) else text
