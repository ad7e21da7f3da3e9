"""Regression tests: a few recorded cases, chosen so that a model's own repository can gate a change with no archive."""
