"""The explorer's questions. The view is indexed once, and each filter or click is then a mask over its traces."""

import re
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cached_property, reduce
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from verdict_analytics.analysis.catalogue import answer_in
from verdict_analytics.analysis.explore.conditions import with_condition
from verdict_analytics.analysis.explore.differences import Differences
from verdict_analytics.analysis.explore.picks import Pick, equals, ids_from, outcome_where, python_text, table_condition
from verdict_analytics.analysis.explore.search import search
from verdict_analytics.analysis.explore.trace_index import TableRuns, TraceIndex, Version, local_days
from verdict_analytics.costs.ledger import is_needed, ledger_of
from verdict_analytics.costs.session import PricedSession
from verdict_analytics.errors import counted, warn
from verdict_analytics.records.case_table.values import Mask
from verdict_analytics.records.cases.columns import TRACE_COLUMNS
from verdict_analytics.store.database import instant
from verdict_analytics.store.lookup import narrowed
from verdict_analytics.store.session import Session, among
from verdict_analytics.store.source import Selection, Source

Row = dict[str, Any]

FAILED = (-1, -1)  # as an outcome: the traces that failed
_WHOLE_ID = re.compile(r"[0-9a-f]{32}")
# With fewer traces the tabs are quick anyway. With more, what they need takes too much memory to read unasked.
_READ_AHEAD = range(20_000, 1_000_001)
# What `token_cost` and the list of single calls read.
_CALL_COLUMNS = """
"timestamp", source, trace_id, decision_id, statement_id, span_id, actor, provider, model, tokens_in, tokens_out,
cache_read_tokens, cache_write_tokens, cost_usd, cache_savings_usd, unpriced_reason, attempts, unrecorded_attempts,
provider_inferred, possible_duplicate"""
_EARLIEST, _LATEST = date(1678, 1, 1), date(2261, 12, 31)  # an archive's times lie between these days


@dataclass(frozen=True)
class Filters:
    """What the controls hold. An empty value is no filter."""

    model: str = ""
    version: str = ""
    first: date | None = None
    last: date | None = None  # included
    outcome: tuple[int, int] | None = None  # places in `TraceIndex.outcomes` and in its groups
    search: str = ""
    condition: str = ""

    @property
    def by_trace(self) -> bool:
        """Whether it asks for something that only a trace has, and so leaves out LLM calls with no trace."""
        return bool(self.model or self.version or self.outcome or self.search or self.condition)


class Browser:
    def __init__(self, source: Source) -> None:
        self.source = source
        # DuckDB and Polars work on another core while Python indexes the traces and draws the first screen.
        self._reader = ThreadPoolExecutor(1)
        self._reader.submit(self._pair_calls)
        with PricedSession.open(source) as session:
            self.index, self._label_names = TraceIndex(session), session.label_names
        self.differences = Differences(source, self.index)
        self._runs = self._reader.submit(TableRuns.read, source, self.index)
        self._calls_ahead: Future[pl.DataFrame] | None = None

    def read_ahead(self, model_id: str | None) -> None:
        """Start on what the Cost and Differences tabs need, while the user reads the first screen."""
        if model_id is not None and self.index.size in _READ_AHEAD:
            self._calls_ahead = self._reader.submit(self._read_calls)
            self._reader.submit(self.differences.read_ahead, model_id)
        self._reader.shutdown(wait=False)

    def _pair_calls(self) -> None:
        """The first trace to open needs the ledger for its cost, and reports any failure to build it."""
        with PricedSession.open(self.source) as session:
            if is_needed(session):
                ledger_of(session)

    # Picks

    def picks(self, filters: Filters) -> list[Pick]:
        """One for each filter that is set, but for the search and the condition, which read the archive."""
        found = []
        if filters.model:
            found.append(Pick(self.index.of_versions(filters.model, None), f"model_id={python_text(filters.model)}"))
        if filters.version:
            where = f"model_hash={python_text(filters.version)}"
            found.append(Pick(self.index.of_versions(None, filters.version), where))
        if filters.first or filters.last:
            found.append(self.days(filters.first or date.min, filters.last or date.max))
        if filters.outcome:
            found.append(self.outcome(*filters.outcome))
        return found

    def days(self, first: date, last: date) -> Pick:
        first, last = max(first, _EARLIEST), min(last, _LATEST)
        ends = [f'since="{first}"'] if first > _EARLIEST else []
        ends += [f'until="{last + timedelta(days=1)}"'] if last < _LATEST else []
        return Pick(self.index.on_days(first, last), ", ".join(ends) if first <= last else "trace_ids=[]")

    def outcome(self, place: int, group: int) -> Pick:
        if (place, group) == FAILED:
            return Pick(self.index.failed, ids_from("traces", "error is not null"))
        outcome = self.index.outcomes[place]
        is_one_of_several = len(outcome.codes) < self.index.size
        # In SQL a name may stand for a label, or for a decision whose id differs only in letter case.
        others = {each.decision_id for each in self.index.outcomes} - {outcome.decision_id}
        is_own = outcome.decision_id.lower() not in map(str.lower, (*TRACE_COLUMNS, *self._label_names, *others))
        where = outcome_where(outcome, outcome.groups[group], names_model=is_one_of_several, has_own_column=is_own)
        return Pick(self.index.in_group(outcome, group), where)

    def table_row(self, version: Version, decision_id: str, kind: str, rule_id: str) -> Pick:
        with PricedSession.open(self.source) as session:
            session.register("_patterns", self._runs.result().patterns)
            condition = table_condition(session, version, decision_id, kind, rule_id)
            patterns = [row[0] for row in session.rows(f"select pattern from _patterns where {condition}")]
        where = ids_from("nodes", f"{condition} and not is_rerun")
        return Pick(self._runs.result().traces_with(patterns, self.index.size), where)

    def callers(self, path: Sequence[str | None]) -> Pick:
        """The traces that called a provider, or one of its models."""
        traces = np.zeros(self.index.size, np.bool_)
        traces[_of_llm(self._calls, path)["_row"].drop_nulls().to_numpy()] = True
        tests = [equals(name, value) for name, value in zip(("provider", "model"), path, strict=False)]
        return Pick(traces, ids_from("llm_calls", " and ".join([*tests, "trace_id is not null"])))

    def search(self, text: str) -> tuple[Pick, bool]:
        """Among all of the view's traces. The flag says that nothing equals the text, and these only contain it."""
        if _WHOLE_ID.fullmatch(text) and (traces := self.index.with_ids(pa.array([text]))).any():
            return Pick(traces, f"trace_ids=[{python_text(text)}]"), False
        found = search(self.source, text)
        call = f"archive.find({python_text(found.text)}{', contains=True' if found.contains else ''})"
        return Pick(self.index.with_ids(found.ids), f'trace_ids={call}["trace_id"]'), found.contains

    def matches_outside(self, text: str) -> int:
        """How many traces of the whole archive a search finds, for a view that has filters of its own."""
        whole = replace(self.source, selection=Selection())
        return 0 if whole == self.source else len(search(whole, text).ids)

    def condition(self, text: str) -> Pick:
        with Session.open(with_condition(self.source, text)) as session:
            ids = session.arrow("select trace_id from traces")["trace_id"]
        return Pick(self.index.with_ids(ids), f"condition={python_text(text)}")

    def mask(self, picks: Sequence[Pick]) -> Mask:
        return reduce(np.logical_and, (pick.traces for pick in picks), self.index.all())

    # Answers

    def rule_hits(self, chosen: Mask) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The queries `rule_hits` and `default_rates`, for these traces."""
        with PricedSession.open(self.source) as session:
            if not chosen.all():
                session.register("table_runs", self._runs.result().counted(chosen))
            return answer_in(session, "rule_hits"), answer_in(session, "default_rates")

    @cached_property
    def _calls(self) -> pl.DataFrame:
        """The period's `llm_calls`, each with its trace's `_row` in the index. Pricing is too slow for each click."""
        return self._calls_ahead.result() if self._calls_ahead else self._read_calls()

    def _read_calls(self) -> pl.DataFrame:
        # Other filters would warn of the calls that they leave out, and this may run on a thread that nobody hears.
        period = Selection(since=self.source.selection.since, until=self.source.selection.until)
        with PricedSession.open(replace(self.source, selection=period)) as session:
            calls = session.arrow(session.reading_named_columns(f"select {_CALL_COLUMNS} from llm_calls"))
        rows = pc.index_in(calls["trace_id"].cast(pa.string()), self.index.ids)
        return pl.DataFrame(calls.append_column("_row", rows))

    def calls(self, filters: Filters, chosen: Mask) -> pl.DataFrame:
        """The calls of these traces, and those with no trace that the filters allow."""
        calls = self._calls
        days = local_days(calls["timestamp"].to_arrow(), self.source.tz)
        untraced = calls["trace_id"].is_null() & days.is_between(filters.first or date.min, filters.last or date.max)
        traced = pl.Series(chosen).gather(calls["_row"]).fill_null(False)
        if not (filters.by_trace or self.source.selection.by_trace):
            return calls.filter(traced | untraced)
        if count := int(untraced.sum()):
            left_out = f"Left out by the filters: {counted(count, 'LLM call')} with no trace."
            warn(f"{left_out} Filter by time alone to count them.")
        return calls.filter(traced)

    def token_cost(self, calls: pl.DataFrame) -> pl.DataFrame:
        with PricedSession.open(self.source) as session:
            session.register("llm_calls", calls)
            return answer_in(session, "token_cost", ["provider", "model"])

    def rows(self, places: Sequence[int]) -> list[Row]:
        """What the list shows of some traces, which are given newest first."""
        if not places:
            return []
        ids, times = self.index.ids.take(places).to_pylist(), self.index.times[list(places)].tolist()
        # The times let DuckDB skip every part but these traces' own.
        these = f"where {among('trace_id', ids)} and started_at between {instant(times[-1])} and {instant(times[0])}"
        with Session.open(replace(self.source, selection=Selection())) as session:
            return session.frame(f"""
                select trace_id, started_at, model_id, request_id, output, error is not null as failed
                from (from _all_traces {these})
                left join (select trace_id, min(request_id) as request_id from _all_trace_refs {these} group by all)
                  using (trace_id)
                order by started_at desc, trace_id""").to_dicts()

    def as_source(self, filters: Filters, chosen: Mask | None) -> Source:
        """A view of the `chosen` traces; with none, of what the filters on models and days leave."""
        if chosen is not None:
            ids, times = frozenset(self.index.ids.filter(chosen).to_pylist()), np.sort(self.index.times[chosen])
            selection = replace(self.source.selection, trace_ids=ids, trace_times=tuple(times.tolist()))
            return replace(self.source, selection=selection)
        since = filters.first and min(max(filters.first, _EARLIEST), _LATEST)
        until = filters.last and min(max(filters.last, _EARLIEST), _LATEST) + timedelta(days=1)
        return narrowed(self.source, filters.model or None, filters.version or None, since, until)


def _of_llm(calls: pl.DataFrame, path: Sequence[str | None]) -> pl.DataFrame:
    return calls.filter(
        pl.col(name).eq_missing(value) for name, value in zip(("provider", "model"), path, strict=False)
    )


def dearest_calls(calls: pl.DataFrame, path: Sequence[str | None], start: int, count: int) -> list[Row]:
    """One page of the calls to a provider's model."""
    order = (
        _of_llm(calls, path).lazy().sort("cost_usd", "timestamp", descending=True, nulls_last=True, maintain_order=True)
    )
    return order.slice(start, count).collect().to_dicts()
