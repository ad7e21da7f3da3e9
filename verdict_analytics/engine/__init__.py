"""Evaluates a model as Verdict would."""
