"""Finds the faults of a model from its document alone, with no traces."""

from verdict_analytics.lint.added import added_findings
from verdict_analytics.lint.findings import Finding
from verdict_analytics.lint.run import all_findings, faults_at_load

__all__ = ["Finding", "added_findings", "all_findings", "faults_at_load"]
