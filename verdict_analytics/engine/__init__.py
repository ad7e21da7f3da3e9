"""Evaluates a model as Verdict would."""

from verdict_analytics.engine.loaded import load_model
from verdict_analytics.engine.model_diff import diff_models

__all__ = ["diff_models", "load_model"]
