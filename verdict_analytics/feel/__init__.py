"""FEEL, the expression language of DMN, as Verdict evaluates it. Only `evaluate` is public."""

from verdict_analytics.feel.standalone import evaluate

__all__ = ["evaluate"]


def __dir__() -> list[str]:
    return __all__
