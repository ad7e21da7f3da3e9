"""The method that runs a file of checks. docs/concepts/checks.md describes the file."""

import os
from datetime import date
from pathlib import Path

from verdict_analytics import hints
from verdict_analytics.archive.base import Base


class Checks(Base):
    def check(self, checks: str | os.PathLike[str], *, now: str | date | None = None) -> "hints.DataFrame":
        """Run a TOML file of checks on freshness, metrics, drift, the LLM bill and candidate models.

        A faulty file is refused before anything runs. A check that has no data, or cannot be computed, is an `error`.

        Args:
            checks: The file. Paths inside it are relative to it.
            now: Run the checks as at this time: spans such as `7d` count back from it, and later records are left out.

        Returns:
            A row per check: `name`, `status` (`pass`, `fail` or `error`), `value`, `limit`, and a `message` that also
            says what was left out.

        Example:
            >>> _ = Path("checks.toml").write_text('[[check]]\\nname = "the feed is alive"\\nfresh = "26h"')
            >>> archive.check("checks.toml", now="2026-12-05").select("status", "limit").rows()
            [('fail', 26.0)]
        """
        from verdict_analytics.gates.checks.run import run_checks

        return run_checks(self._source, Path(checks).expanduser(), now)
