"""The built-in functions, one module to a family. Importing a family adds it to `BUILTINS`."""

from verdict_analytics.feel.builtins import (  # noqa: F401
    aggregates,
    contexts,
    conversions,
    dates,
    lists,
    logic,
    numeric,
    patterns,
    ranges,
    strings,
)
from verdict_analytics.feel.builtins.registry import BUILTINS, builtins_of

__all__ = ["BUILTINS", "builtins_of"]
