"""The built-in functions, one module to a family. Importing a family adds it to `BUILTINS`."""

from verdict_analytics.feel.builtins import aggregates, logic, numeric
from verdict_analytics.feel.builtins.registry import BUILTINS

__all__ = ["BUILTINS", "aggregates", "logic", "numeric"]
