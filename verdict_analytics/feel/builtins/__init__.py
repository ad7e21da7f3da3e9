"""The built-in functions, one module to a family. Importing a family declares its functions."""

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
from verdict_analytics.feel.builtins.registry import Builtin, builtins_of

__all__ = ["Builtin", "builtins_of"]
