"""The ledger's rows for a session's filters, as SQL, with the ids and texts that a query names."""

from collections.abc import Collection
from typing import NamedTuple

import polars as pl

from verdict_analytics.costs.ledger import Ledger, is_needed, ledger_of
from verdict_analytics.costs.pairing import WINDOW_NS
from verdict_analytics.costs.sql_files import view
from verdict_analytics.errors import counted, warn
from verdict_analytics.store.database import instant
from verdict_analytics.store.session import Session
from verdict_analytics.store.source import Selection
from verdict_analytics.times import EARLIEST, LATEST

_OF_NODES = ("trace_id", "node_id", "trace_started_at", "model_id", "model_hash", "decision_id")
_OF_TREESHIP = ("statement_id", "event_id", "session_id", "actor", "confidence", "summary")
_OF_SPANS = ("span_id", "span_trace_id")
# The columns of `llm_calls` that the ledger does not hold: the SQL of each, and the joins that it needs.
DETAILS = {
    **{name: (f"n.{name}", "n") for name in _OF_NODES},
    **{name: (f"t.{name}", "t") for name in _OF_TREESHIP},
    **{name: (f"s.{name}", "s") for name in _OF_SPANS},
    "prompt_digest": ("coalesce(n.prompt_digest, t.prompt_digest)", "nt"),
    "meta": (
        "if(t.meta ^@ '{' and s.meta is not null, json_merge_patch(s.meta, t.meta)::varchar, coalesce(s.meta, t.meta))",
        "ts",
    ),
    "possible_duplicate_of": ("d.name", "d"),
}
_SOURCE = """concat_ws('+', c.source, if(node_key is not null and treeship_key is not null, 'statement', null),
  if(c.span_key is not null and c.source <> 'span', 'span', null))"""
_SPANS = """
select hash(span_key) as key, "timestamp", meta, string_split(span_key, '/')[-1] as span_id,
  split_part(span_key, '/', 1) as span_trace_id
from _all_spans"""
_RECORD_NAMES = f"""
select key, trace_id as name from _all_agent_nodes
union all select key, event_id from _attempts
union all select key, coalesce(statement_id, concat(session_id, '/', event_id)) from _treeship_records
union all select key, span_id from ({_SPANS})"""


class SelectedCalls(NamedTuple):
    calls: str  # SQL
    attempts: str | None  # SQL for the attempts that replace their node's figure, if there are any
    names: list[tuple[str | None, str | None]]  # each provider and model among them, as recorded


def selected_calls(session: Session, details: Collection[str], *, selected: bool) -> SelectedCalls:
    """Calls before pricing. Without `selected`, those of the whole archive."""
    nodes = "_agent_nodes" if selected else "_all_agent_nodes"
    if not is_needed(session):
        return SelectedCalls(view("calls_of_nodes", nodes=nodes), None, _node_names(session, selected=selected))
    ledger, near = ledger_of(session), "true"
    if selected and session.selection != Selection():
        ledger = _filtered(session, ledger)
        near = _near(ledger.calls["timestamp"].to_physical())
    table = "_selected_ledger" if selected else "_whole_ledger"
    session.register(table, ledger.calls.to_arrow())
    session.register(f"{table}_attempts", ledger.attempts.to_arrow())
    has_twins = ledger.calls["twin_key"].count() > 0
    joins = {
        "n": f"left join {nodes} as n on node_key = n.key",
        "t": f"left join (from _treeship_records where {near}) as t on treeship_key = t.key",
        "s": f'left join ({_SPANS} where "timestamp" is not null and {near}) as s on c.span_key = s.key',
        "d": f"left join (from ({_RECORD_NAMES}) where {has_twins}) as d on twin_key = d.key",
    }
    used = "".join(DETAILS[name][1] for name in details)
    columns = [f"c.* replace ({_SOURCE} as source)", *(f"{DETAILS[name][0]} as {name}" for name in details)]
    calls = f"select {', '.join(columns)} from {table} as c {' '.join(joins[a] for a in joins if a in used)}"
    return SelectedCalls(calls, f"from {table}_attempts" if ledger.attempts.height else None, ledger.names)


def all_names(session: Session) -> list[tuple[str | None, str | None]]:
    """Each provider and model in the whole archive, as recorded."""
    return ledger_of(session).names if is_needed(session) else _node_names(session, selected=False)


def _node_names(session: Session, *, selected: bool) -> list[tuple[str | None, str | None]]:
    nodes = "nodes" if selected else "_all_nodes"
    return [(None, model) for (model,) in session.rows(f"select distinct agent_model from {nodes}")]


def _filtered(session: Session, ledger: Ledger) -> Ledger:
    """A call that has a trace goes with its trace. Any other is selected by its own time."""
    selection, at = session.selection, pl.col("timestamp").to_physical()
    is_chosen = pl.col("node_key").is_in(session.frame("select key from _agent_nodes")["key"].implode())
    untraced = pl.col("node_key").is_null()
    if selection.since is not None:
        untraced &= at >= selection.since
    if selection.until is not None:
        untraced &= at < selection.until
    if selection.by_trace:
        names_traces_alone = selection.trace_ids is not None and selection.model_ids is None
        if not names_traces_alone and (count := ledger.calls.select(untraced.sum()).item()):
            warn(
                f"Left out by the filter: {counted(count, 'LLM call')} known only from statements, events or spans, "
                "which name no decision model. Filter by time alone to count them."
            )
        untraced = pl.lit(False)
    return Ledger(ledger.calls.filter(is_chosen.fill_null(False) | untraced), ledger.attempts.filter(is_chosen))


def _near(times: pl.Series) -> str:
    """SQL for the records that can belong to calls at these times, so that one trace does not read them all."""
    if times.is_empty():
        return "false"
    first, last = times.to_numpy().min().item() - WINDOW_NS, times.to_numpy().max().item() + WINDOW_NS
    return f'"timestamp" between {instant(max(first, EARLIEST))} and {instant(min(last, LATEST))}'
