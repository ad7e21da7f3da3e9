"""Models as users hold them: loading, evaluating, linting and comparing."""

from verdict_analytics.loaded.diff import diff_models
from verdict_analytics.loaded.model import load_model

__all__ = ["diff_models", "load_model"]
