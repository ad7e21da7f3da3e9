"""The explorer's questions. Each reads the archive afresh, and brings back a total or one page."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl
import pyarrow as pa

from verdict_analytics.analysis.catalogue import answer_in
from verdict_analytics.analysis.snapshot import Snapshot
from verdict_analytics.costs.session import PricedSession
from verdict_analytics.store.database import instant, literal
from verdict_analytics.store.lookup import narrowed
from verdict_analytics.store.session import FEW_IDS, among
from verdict_analytics.store.source import Source

Object = dict[str, Any]

PAGE = 6
FAILED = ("", "")  # as an outcome: no field, and no value
_MAX_OUTCOMES = 20  # a field with more values is no outcome to filter by
_OUTCOMES = f"""
with found as (
  select distinct fullkey, atom::varchar as value
  from (select distinct output from traces where error is null), json_tree(output)
  where atom is not null and not regexp_matches(fullkey, '\\[\\d+\\]')
)
select fullkey, value from found qualify count(*) over (partition by fullkey) <= {_MAX_OUTCOMES}
order by bool_and(value ^@ '"') over (partition by fullkey) desc, fullkey, try_cast(value as double), value limit 200"""
# As in the named queries: a table that was called from FEEL text annotates the root or a service.
_OF_TABLE = """
not is_rerun and model_id = $model_id and model_hash is not distinct from $model_hash and if(
  node_kind in ('evaluation', 'decisionService'), {called_from_feel}, decision_id = $decision_id)"""
_RESULTS = """
depth > 0 and node_kind <> 'decisionService' and invoked_bkm is null and not is_rerun
and (duration_ns > 0 or output is not null or error is not null)
and model_id = $model_id and decision_id = $decision_id"""
# Pairing and pricing would be most of each click in the Cost tab, so up to this many calls are kept, at 150 bytes each.
_CALLS_KEPT = 1_000_000
_CALL_COLUMNS = """
"timestamp", source, trace_id, node_id, trace_started_at, decision_id, statement_id, event_id, actor, provider, model,
tokens_in, tokens_out, cost_usd, unpriced_reason, attempts, provider_inferred, possible_duplicate, span_id,
cache_read_tokens, cache_write_tokens, cache_savings_usd, unrecorded_attempts"""
# Totals only: the periods are merged.
_RUNS = """
select min(period_start) as period_start, * exclude (period_start, runs), sum(runs) as runs
from table_runs group by all"""
_DAYS = """
select started_at::date as start, model_id, model_hash, count(*) as traces, count(error) as failed
from traces group by all"""


class _Narrowed(PricedSession):
    kept = False

    @property
    def picks_traces(self) -> bool:
        return self.kept or super().picks_traces

    def selects(self, time: str) -> str:
        return super().selects(time) + " and trace_id in (from _kept)" * self.kept


@dataclass(frozen=True)
class Filters:
    """What the filters leave. Ids stay in Arrow: a `Selection` of 100,000 would take a second to build."""

    source: Source
    kept: pa.Table | None = None
    calls: pa.Table | None = field(default=None, compare=False)  # its `llm_calls`, once they have been read
    _sessions: list[PricedSession] = field(default_factory=list, compare=False, init=False)

    @contextmanager
    def open(self) -> Iterator[PricedSession]:
        """Within a block, a second `open` gives the same session, whose tables are defined already."""
        if self._sessions:
            yield self._sessions[0]
            return
        with _Narrowed.open(self.source) as session:
            if self.kept is not None:
                session.register("_kept", self.kept)
                session.kept = True
            if self.calls is not None:
                session.register("llm_calls", self.calls)
            self._sessions.append(session)
            try:
                yield session
            finally:
                self._sessions.clear()

    @contextmanager
    def snapshot(self) -> Iterator[Snapshot]:
        with self.open() as session:
            yield Snapshot(session)

    def keeping(self, ids: pa.Table, model_ids: frozenset[str]) -> "Filters":
        """Naming the models too leaves out the LLM calls that belong to no trace."""
        selection = replace(self.source.selection, model_ids=self.source.selection.model_ids or model_ids)
        source = replace(self.source, selection=selection)
        if ids.num_rows <= FEW_IDS:  # which lets whole parts be skipped
            return Filters(narrowed(source, trace_ids=ids["trace_id"].to_pylist()))
        return Filters(source, ids)


@dataclass(frozen=True)
class Pick:
    """What was clicked, as SQL for the `trace_id` and `started_at` of its traces."""

    action: tuple[object, ...] = ()
    label: str = ""
    sql: str = "select trace_id, started_at from traces"
    values: Object = field(default_factory=dict)
    focus: str | None = None  # the decision to open in a tree


def _of_nodes(condition: str) -> str:
    return f"select distinct trace_id, trace_started_at as started_at from nodes where {condition}"


def table_pick(
    session: PricedSession, version: Object, decision_id: str, kind: str, rule_id: str
) -> tuple[str, Object]:
    values = {"model_id": version["model_id"], "model_hash": version["model_hash"], "decision_id": decision_id}
    shapes = session.rows(
        "select distinct hit_policy, rule_count from rules where called_from_feel and model_id = $model_id "
        "and model_hash = $model_hash and decision_id = $decision_id",
        values,
    )
    fits = [f"(hit_policy = {literal(policy)} and rule_count = {count})" for policy, count in shapes]
    table = _OF_TABLE.format(called_from_feel=" or ".join([*fits, "$decision_id = '(called from FEEL)'"]))
    if kind == "rule":
        return _of_nodes(f"list_contains(matched_rules, $rule_id) and {table}"), values | {"rule_id": rule_id}
    missed = "defaulted and coalesce(len(matched_rules), 0) = 0"
    return _of_nodes(
        f"{missed if kind == 'defaulted' else 'not defaulted and len(matched_rules) = 0'} and {table}"
    ), values


def result_pick(model_id: str, decision_id: str, outputs: list[str], *, inside: bool) -> tuple[str, Object]:
    """Traces whose result is among these JSON texts, or is not. Among none means that the decision failed."""
    values: Object = {"model_id": model_id, "decision_id": decision_id}
    if inside and not outputs:
        return _of_nodes(f"error is not null and {_RESULTS}"), values
    listed = among("coalesce(output, 'null')", outputs)
    return _of_nodes(f"error is null and {'' if inside else 'not '}({listed}) and {_RESULTS}"), values


def calls_where(path: list[str | None]) -> tuple[str, Object]:
    """The calls of a provider, or of one of its models."""
    values = dict(zip(("provider", "model"), path, strict=False))
    return "from llm_calls where " + " and ".join(f"{name} is not distinct from ${name}" for name in values), values


def outcome_choices(scope: Filters) -> list[tuple[str, str]]:
    """Each value of each field of the traces' results: its JSON path and its JSON text."""
    with scope.open() as session:
        return session.rows(_OUTCOMES)


def with_outcome(session: PricedSession, outcome: tuple[str, str]) -> pa.Table:
    if outcome == FAILED:
        return session.arrow("select trace_id from traces where error is not null")
    outputs = "select output from (select distinct output from traces), json_tree(output) where fullkey = $path"
    sql = f"select trace_id from traces where error is null and output in ({outputs} and atom::varchar = $value)"
    return session.arrow(sql, dict(zip(("path", "value"), outcome, strict=True)))


def page_of(session: PricedSession, pick: Pick, page: int, total: int | None = None) -> tuple[int, list[Object]]:
    """How many traces a pick has, and one page of them, newest first. A known `total` spares counting."""
    count = "count(*) over ()" if total is None else total
    order = f"order by started_at desc, trace_id limit {PAGE} offset {page * PAGE}"
    found = session.rows(f"select trace_id, epoch_ns(started_at), {count} from ({pick.sql}) {order}", pick.values)
    if not found:
        return 0, []
    # The times let DuckDB skip every part but these traces' own.
    ids, first, last = among("trace_id", [row[0] for row in found]), instant(found[-1][1]), instant(found[0][1])
    these = f"where {ids} and started_at between {first} and {last}"
    rows = session.frame(f"""
        select trace_id, started_at, model_id, request_id, output, error is not null as failed
        from (from _all_traces {these})
        left join (select trace_id, min(request_id) as request_id from _all_trace_refs {these} group by all)
          using (trace_id)
        order by started_at desc, trace_id""")
    return found[0][2], rows.to_dicts()


def as_source(scope: Filters, pick: Pick) -> Source:
    if scope.kept is None and not pick.action:
        return scope.source
    with scope.open() as session:
        found = session.rows(f"select trace_id, epoch_ns(started_at) from ({pick.sql}) order by 2", pick.values)
    ids, times = frozenset(row[0] for row in found), tuple(row[1] for row in found)
    return replace(scope.source, selection=replace(scope.source.selection, trace_ids=ids, trace_times=times))


def days(scope: Filters) -> pl.DataFrame:
    with scope.open() as session:
        return session.frame(_DAYS)


def hits(scope: Filters) -> list[pl.DataFrame]:
    with scope.open() as session:
        if session.picks_traces:  # the runs are then counted from the nodes, which both queries would read
            session.register("_runs", session.arrow(_RUNS))
            session.connection.execute("create or replace temp view table_runs as from _runs")
        return [answer_in(session, name) for name in ("rule_hits", "default_rates")]


def results(scope: Filters) -> pl.DataFrame:
    with scope.open() as session:
        names = session.frame("select model_id, decision_id, max(decision_name) as name from decisions group by all")
        frame = answer_in(session, "outcomes", [])
    return frame.join(names, on=["model_id", "decision_id"], how="left", maintain_order="left")


def cost(scope: Filters, traces: int) -> tuple[pl.DataFrame, Filters]:
    with scope.open() as session:
        if traces + session.count("statement_copies") <= _CALLS_KEPT:
            sql = session.reading_named_columns(f"select {_CALL_COLUMNS} from llm_calls")
            scope = replace(scope, calls=session.arrow(sql))
            session.register("_calls", scope.calls)
            session.connection.execute("create or replace temp view llm_calls as from _calls")
        return answer_in(session, "token_cost", ["provider", "model"]), scope


def period_pick(start: str, end: str) -> tuple[str, Object]:
    sql = "select trace_id, started_at from traces where started_at::date >= $start and started_at::date < $end"
    return sql, {"start": start, "end": end}


def calls_pick(path: list[str | None]) -> tuple[str, Object]:
    calls, values = calls_where(path)
    return f"select distinct trace_id, trace_started_at as started_at {calls} and trace_id is not null", values


def calls_page(scope: Filters, path: list[str | None], page: int, size: int) -> list[Object]:
    source, values = calls_where(path)
    order = 'order by cost_usd desc nulls last, "timestamp" desc, trace_id, node_id, statement_id, event_id'
    with scope.open() as session:
        return session.frame(f"{source} {order} limit {size} offset {page * size}", values).to_dicts()
