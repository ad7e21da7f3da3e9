"""The numbers that the explorer's tabs and timeline draw, read once per choice of filters."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any, TypeVar

import polars as pl

from verdict_analytics.analysis.explore import browse
from verdict_analytics.analysis.explore.browse import Filters
from verdict_analytics.analysis.snapshot import Snapshot
from verdict_analytics.display import formats
from verdict_analytics.display.html import collected
from verdict_analytics.display.models import CountedTable, counted_tables, of_version, versions
from verdict_analytics.errors import counted

Object = dict[str, Any]
T = TypeVar("T")

_MAX_COLUMNS, _MAX_RESULTS = 190, 10


@dataclass
class Bar:
    label: str
    share: float  # of the full width
    numbers: tuple[str, ...]
    action: tuple[object, ...]
    tone: str = ""
    warning: str = ""


@dataclass
class Column:
    start: date
    end: date
    traces: int
    failed: int
    versions: list[str]  # that are first seen here


class Aggregates:
    def __init__(self, scope: Filters, whole: "Aggregates | None" = None) -> None:
        """`whole` has no filters, and knows the versions' names."""
        self.scope, self._whole = scope, whole
        self._tables: dict[int, list[CountedTable]] = {}

    def _asked(self, question: Callable[[Snapshot], T]) -> tuple[T, list[str]]:
        with collected() as notes, self.scope.snapshot() as snapshot:
            answer = question(snapshot)
        return answer, notes

    @cached_property
    def versions(self) -> list[Object]:
        if self._whole is None:
            return self._asked(versions)[0]
        counts = [(each, of_version(self._days, each)["traces"].sum()) for each in self._whole.versions]
        return [each | {"traces": count} for each, count in counts if count]

    @cached_property
    def _days(self) -> pl.DataFrame:
        return browse.days(self.scope)

    @cached_property
    def timeline(self) -> tuple[str, list[Column]]:
        """Traces per day, or per longer period where days would be too thin to click."""
        days = self._days.select("start", "traces", "failed")
        if not days.height:
            return "day", []
        for name, step in (("day", "1d"), ("week", "1w"), ("month", "1mo"), ("year", "1y")):  # noqa: B007
            sums = days.group_by(pl.col("start").dt.truncate(step)).sum().sort("start")
            filled = sums.upsample("start", every=step).fill_null(0)
            if filled.height <= _MAX_COLUMNS:
                break
        starts = [(of_version(self._days, each)["start"].sort()[0], each["label"]) for each in self.versions]
        rows = filled.select("start", pl.col("start").dt.offset_by(step).alias("end"), "traces", "failed").iter_rows()
        return name, [Column(a, b, n, bad, [label for day, label in starts if a <= day < b]) for a, b, n, bad in rows]

    @cached_property
    def hits(self) -> tuple[list[pl.DataFrame], list[str]]:
        return self._asked(lambda _: browse.hits(self.scope))

    def tables(self, index: int) -> list[CountedTable]:
        """Those of one of `versions`."""
        if index not in self._tables:
            version = self.versions[index]
            model = self._asked(lambda snapshot: snapshot.model(version["model_hash"]))[0]
            self._tables[index] = counted_tables(model, *(of_version(frame, version) for frame in self.hits[0]))
        return self._tables[index]

    @cached_property
    def results(self) -> tuple[list[tuple[str, int, list[Bar]]], list[str]]:
        """Each decision's name, evaluations and bars. Those with the fewest results come first."""
        (frame, notes), found = self._asked(lambda _: browse.results(self.scope)), []
        for (model_id, decision_id), rows in frame.group_by("model_id", "decision_id", maintain_order=True):
            name = formats.label(rows["name"][0] or decision_id)
            title = f"{formats.label(model_id)} / {name}" if frame["model_id"].n_unique() > 1 else name
            found.append((title, int(rows["evaluations"].sum()), _result_bars(model_id, decision_id, name, rows)))
        return sorted(found, key=lambda each: len(each[2]) > 6 or each[2][-1].label == "(other)"), notes

    @cached_property
    def cost(self) -> tuple[pl.DataFrame, list[str]]:
        traces = sum(each["traces"] for each in self.versions)
        (rows, self.scope), notes = self._asked(lambda _: browse.cost(self.scope, traces))
        return rows, notes


def _result_bars(model_id: object, decision_id: object, name: str, rows: pl.DataFrame) -> list[Bar]:
    total, shown = int(rows["evaluations"].sum()), rows.filter(pl.col("output").is_not_null()).head(_MAX_RESULTS)
    failed = int(rows.filter(pl.col("output").is_null(), outcome="(failed)")["evaluations"].sum())
    groups = [(formats.label(row["outcome"]), row["evaluations"], [row["output"]], True) for row in shown.to_dicts()]
    groups.append(("(failed)", failed, [], True))
    groups.append(("(other)", total - sum(group[1] for group in groups), shown["output"].to_list(), False))
    return [
        Bar(
            label,
            count / total,
            (formats.count(count), formats.percent(count / total)),
            ("result", model_id, decision_id, outputs, among, f"{name}: {label}"),
            "bad" if among and not outputs else "",
        )
        for label, count, outputs, among in groups
        if count
    ]


def cost_bars(rows: pl.DataFrame, path: list[str | None]) -> list[Bar]:
    """Providers, or the models of one."""
    level = "model" if path else "provider"
    known = pl.when(pl.col("cost_usd").count() > 0).then(pl.sum("cost_usd"))
    sums = rows.group_by(level).agg(known, pl.sum("calls", "unpriced_calls"))
    sums = sums.sort("cost_usd", "calls", level, descending=[True, True, False], nulls_last=True)
    dearest = sums["cost_usd"][0] or 1
    return [
        Bar(
            formats.label(name or "(no name)"),
            (cost or 0) / dearest,
            (formats.money(cost), counted(calls, "call")),
            ("cost", [*path[:1], name]),
            warning=f"{unpriced:,} unpriced" if unpriced and cost is not None else "",
        )
        for name, cost, calls, unpriced in sums.iter_rows()
    ]
