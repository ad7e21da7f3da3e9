"""Boolean functions."""

from verdict_analytics.feel.builtins.registry import builtin
from verdict_analytics.feel.dialects import DMN
from verdict_analytics.feel.operators import equal
from verdict_analytics.feel.runtime import Runtime
from verdict_analytics.feel.temporal import DateTime, Time
from verdict_analytics.feel.values import Value


@builtin("not", "negand/from: boolean")
def not_(negand: bool) -> bool:
    return not negand


@builtin("is", "value1: any", "value2: any", runtime=True, only=DMN)
def is_(runtime: Runtime, first: Value, second: Value) -> bool:
    """Stricter than `=` for times, which must be in the same zone or at the same offset."""
    if isinstance(first, Time | DateTime):
        return first == second
    return equal(runtime.admit(first), runtime.admit(second), DMN) is True


@builtin("is defined", "value: any")
def is_defined(value: Value) -> bool:
    """Reached only when passed as a value. The interpreter answers a direct call, since it needs the syntax."""
    return True
