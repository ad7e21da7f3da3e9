"""The numbers that the explorer's tabs and timeline draw, worked out once per choice of filters."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property, lru_cache
from typing import Any, TypeVar

import polars as pl

from verdict_analytics.analysis.explore.browse import Browser, Filters
from verdict_analytics.analysis.explore.outcomes import Outcome
from verdict_analytics.analysis.explore.picks import Pick
from verdict_analytics.analysis.snapshot import Snapshot
from verdict_analytics.display import formats
from verdict_analytics.display.html import collected
from verdict_analytics.display.models import CountedTable, counted_tables, of_version, versions
from verdict_analytics.errors import VerdictAnalyticsError, counted
from verdict_analytics.model.elements import Model
from verdict_analytics.store.source import Selection

Row = dict[str, Any]
T = TypeVar("T")

_MAX_COLUMNS = 190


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
    last: date
    traces: int
    failed: int
    versions: list[str]  # that are first seen here


def _remembered(ask: Callable[[str], T]) -> Callable[[str], tuple[T, list[str]]]:
    """The function, giving its warnings beside its answer, and keeping both for the last text."""

    @lru_cache(maxsize=1)
    def answer(text: str) -> tuple[T, list[str]]:
        with collected() as notes:
            found = ask(text)
        return found, notes

    return answer


class ExploredView:
    """What is known of the explored view, whatever the explorer's filters."""

    def __init__(self, browser: Browser) -> None:
        self.browser, self._models = browser, dict[str | None, Model | None]()
        self._dead_rules: frozenset[object] | None = None
        # Every change of a filter needs these again, and what they leave out is still to be said each time.
        self.condition, self.search = _remembered(browser.condition), _remembered(browser.search)
        self.unseen_inputs = _remembered(browser.differences.warn_of_unseen_inputs)
        with collected() as self.gaps, Snapshot.open(browser.source) as snapshot:
            snapshot.warn_of_gaps()
            self.versions = versions(snapshot)
            for each in self.versions[:1]:
                self._models[each["model_hash"]] = snapshot.model(each["model_hash"])

    def dead_rules(self) -> frozenset[object]:
        if self._dead_rules is None:
            with Snapshot.open(self.browser.source) as snapshot:
                self._dead_rules = snapshot.dead_rules()
        return self._dead_rules

    def learn_dead_rules(self, hits: pl.DataFrame) -> None:
        """Where the view is the whole archive, its own `rule_hits` spares asking again."""
        if self.browser.source.selection == Selection():
            self._dead_rules = frozenset(hits.filter("dead").select("model_hash", "decision_id", "rule_id").iter_rows())

    def model(self, model_hash: str | None) -> Model | None:
        if model_hash not in self._models:
            with Snapshot.open(self.browser.source) as snapshot:
                self._models[model_hash] = snapshot.model(model_hash)
        return self._models[model_hash]


class Aggregates:
    def __init__(self, view: ExploredView, filters: Filters) -> None:
        self.filters, self._view, self._browser = filters, view, view.browser
        self.picks: list[Pick] = []
        self.notes: list[str] = []
        self.refusal = ""  # why the condition is not applied
        if filters.condition:
            self._add_condition()
        self.picks += self._browser.picks(filters)
        if filters.search:
            (pick, _), notes = view.search(filters.search)
            self.picks.append(pick)
            self.notes += [note for note in notes if note not in self.notes]
        self.chosen = self._browser.mask(self.picks)
        self._days = self._browser.index.per_day(self.chosen)
        counts = [(each, of_version(self._days, each)["traces"].sum()) for each in view.versions]
        self.versions: list[Row] = [each | {"traces": int(count)} for each, count in counts if count]

    def _add_condition(self) -> None:
        try:
            pick, notes = self._view.condition(self.filters.condition)
        except VerdictAnalyticsError as error:
            self.filters, self.refusal = replace(self.filters, condition=""), f"Not applied. {error}"
        else:
            self.picks.append(pick)
            self.notes += notes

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
        starts = [(of_version(self._days, each)["start"].sort()[0], str(each["label"])) for each in self.versions]
        last = pl.col("start").dt.offset_by(step).dt.offset_by("-1d").alias("last")
        rows = filled.select("start", last, "traces", "failed").iter_rows()
        return name, [Column(a, b, n, bad, [label for day, label in starts if a <= day <= b]) for a, b, n, bad in rows]

    @cached_property
    def hits(self) -> tuple[tuple[pl.DataFrame, pl.DataFrame], list[str]]:
        with collected() as notes:
            frames = self._browser.rule_hits(self.chosen)
        if not self.picks:
            self._view.learn_dead_rules(frames[0])
        return frames, notes

    def tables(self, version: Row) -> list[CountedTable]:
        hits, misses = (of_version(frame, version) for frame in self.hits[0])
        model = self._view.model(version["model_hash"])
        dead_rules = self._view.dead_rules() if hits["dead"].any() else ()
        return counted_tables(model, hits, misses, dead_rules, is_filtered=bool(self.picks))

    @cached_property
    def results(self) -> list[tuple[str, int, list[Bar]]]:
        """Each outcome's name, its traces and its bars. Those with a few values come before bands of numbers."""
        index, found = self._browser.index, []
        for place, outcome in sorted(enumerate(index.outcomes), key=lambda each: each[1].is_banded):
            counts = index.group_counts(outcome, self.chosen)
            if sum(counts):
                found.append((self.title_of(outcome), sum(counts), _result_bars(place, outcome, counts)))
        return found

    def title_of(self, outcome: Outcome) -> str:
        has_several_models = len({each["model_id"] for each in self.versions}) > 1
        return (f"{formats.label(outcome.model_id)} / " if has_several_models else "") + formats.label(outcome.name)

    @cached_property
    def cost(self) -> tuple[pl.DataFrame, pl.DataFrame, list[str]]:
        """The calls, their sums by provider and model, and what those leave out."""
        with collected() as notes:
            calls = self._browser.calls(self.filters, self.chosen)
            sums = self._browser.token_cost(calls)
        return calls, sums, notes


def _result_bars(place: int, outcome: Outcome, counts: list[int]) -> list[Bar]:
    """Bands in their own order, then values by count."""
    groups, total = outcome.groups, sum(counts)
    is_value = [group.kind == "value" for group in groups]
    order = sorted(range(len(groups)), key=lambda n: (groups[n].kind != "band", -counts[n] if is_value[n] else 0))
    return [
        Bar(
            formats.label(groups[n].label),
            counts[n] / total,
            (formats.count(counts[n]), formats.percent(counts[n] / total)),
            ("result", place, n),
            "bad" if groups[n].kind == "failed" else "",
        )
        for n in order
        if counts[n]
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
