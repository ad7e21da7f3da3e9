"""The one error family and the one warning that the library raises on purpose."""

import difflib
import warnings
from collections.abc import Iterable
from inspect import currentframe

from verdict_analytics.messages import showing_warnings

_LISTED = 8


class VerdictAnalyticsError(Exception):
    """Something the user can put right. The message gives the cause and the remedy."""


class VerdictAnalyticsWarning(UserWarning):
    """An answer left something out, or rests on something doubtful."""


def warn(message: str) -> None:
    """Warn at the user's own line, so that each call shows its warning, however deep it arose."""
    frame, level = currentframe(), 1
    while frame is not None and frame.f_globals.get("__package__", "") and _is_ours(frame.f_globals["__package__"]):
        frame, level = frame.f_back, level + 1
    with showing_warnings(VerdictAnalyticsWarning):
        warnings.warn(message, VerdictAnalyticsWarning, stacklevel=level)


def _is_ours(package: str) -> bool:
    return package.partition(".")[0] in ("verdict_analytics", "importlib")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def unknown(what: str, name: object, known: Iterable[str]) -> VerdictAnalyticsError:
    """The error for a name that does not exist, with the nearest names that do."""
    names = sorted(set(known))
    if near := difflib.get_close_matches(str(name), names, n=_LISTED, cutoff=0.6):
        hint = f"Did you mean: {', '.join(near)}?"
    elif names:
        more = f" and {len(names) - _LISTED} more" if len(names) > _LISTED else ""
        hint = f"Known: {', '.join(names[:_LISTED])}{more}."
    else:
        hint = "There are none."
    return VerdictAnalyticsError(f"Unknown {what} {name!r}. {hint}")
