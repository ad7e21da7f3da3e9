"""The counts of a replay. Each task makes its own, and they add up in any order."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import polars as pl

from verdict_analytics.replay.run.judge import STATUSES

FLAGS = ("agent_stale", "depends_on_agent")

Key = tuple[str | int | bool | None, ...]


class ReplayCounts:
    """Each key starts with the name of what it counts.

    - "status", status, agent_stale, depends_on_agent
    - "reason", reason
    - "version", model hash, whether the archive has that model
    - "path", decision id, path, reason
    - "decision", decision id, name, is_output, "traces" | "changed"
    - "hits", decision or BKM id, rule id, position, conditions, change, "before" | "after"
    - "calls", decision id, "before" | "after" | "stale" | "recorded"
    - "recorded_as", model hash, recorded id, decision id
    - "field", path, "traces" | "absent"
    - "flag", "supplied" | "unchecked" | "null_condition" | "runaway" | "conflict" | "rejected" | "untraced"
    - "conflict", a column of `inputs`
    - "outputs", what changed about the entry's outputs
    """

    def __init__(self, counts: Iterable[tuple[Key, int]] = ()) -> None:
        self.counts: Counter[Key] = Counter(dict(counts))

    def add(self, count: Any, *key: str | int | bool | None) -> None:
        self.counts[key] += int(count)

    def rows(self, name: str) -> list[tuple[Any, ...]]:
        """The rest of each such key, and its count."""
        return [(*key[1:], count) for key, count in self.counts.items() if key[0] == name]

    def pivot(self, name: str, keys: dict[str, Any], columns: dict[str, str]) -> pl.DataFrame:
        """A row for each key but its last part, which names one of `columns`."""
        found: dict[tuple[Any, ...], Counter[str]] = {}
        for *key, column, count in self.rows(name):
            found.setdefault(tuple(key), Counter())[column] += count
        rows = [(*key, *(counts[column] for column in columns)) for key, counts in found.items()]
        return pl.DataFrame(rows, keys | dict.fromkeys(columns.values(), pl.Int64), orient="row")

    def statuses(self) -> dict[str, int]:
        totals = dict.fromkeys(("traces", *STATUSES, *FLAGS), 0)
        for status, stale, depends, count in self.rows("status"):
            for name, holds in (("traces", True), (status, True), *zip(FLAGS, (stale, depends), strict=True)):
                totals[name] += count * holds
        return totals
