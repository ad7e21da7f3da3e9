"""The method that exports regression tests. docs/concepts/regression-tests.md describes how they are chosen."""

import os
from collections.abc import Iterable

from verdict_analytics import hints
from verdict_analytics.archive.base import Base


class Regression(Base):
    def export_tests(self, path: str | os.PathLike[str], *, keep: str | Iterable[str] = ()) -> "hints.DataFrame":
        """Write a few recorded cases with which `verdict-analytics test` gates a change to the model, with no archive.

        Together they hit every recorded rule, default and outcome, and notice any change of one threshold or output
        that alters a recorded result. They are of the version that made the newest trace, whose model must be in the
        archive. The file has no ids and only the fields that the logic reads, but **those hold real values**.

        Args:
            path: The JSON Lines file to write.
            keep: Further fields to keep, such as `Applicant.age`, for a candidate that starts to read them.

        Returns:
            One row: `model_id`, `model_hash`, `cases`, the `traces` that they were chosen from, those `left_out` (a
            warning says why), and the rule `coverage` as a sentence.

        Example:
            >>> archive.where(since="2026-11-29T19:00").export_tests("tests.jsonl")["model_id"].item()
            'working_capital'
        """
        from verdict_analytics.gates.regression.export import export_tests

        return export_tests(self._source, os.fspath(path), [keep] if isinstance(keep, str) else keep)
