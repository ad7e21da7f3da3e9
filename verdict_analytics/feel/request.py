"""The old name of `runtime`, until its last importers are changed."""

from verdict_analytics.feel.runtime import Runtime as Request
from verdict_analytics.feel.runtime import local_time

__all__ = ["Request", "local_time"]
