"""The SQL of `llm_calls`: every inference once, whichever systems recorded it."""

from pathlib import Path
from typing import TYPE_CHECKING

from verdict_analytics.errors import counted, warn
from verdict_analytics.store.session import FEW_IDS, among

if TYPE_CHECKING:
    from verdict_analytics.costs.session import PricedSession

_COLUMNS = """
  "timestamp", source, provider, provider_inferred, model, tokens_in, tokens_out, cost_usd, input_per_mtok,
  output_per_mtok, price_source, unpriced_reason, trace_id, node_id, trace_started_at, model_id, model_hash,
  decision_id, statement_id, event_id, session_id, actor, confidence, summary, prompt_digest, attempts,
  attempts - recorded_attempts as unrecorded_attempts, failed, fallback_used, twin is not null as possible_duplicate,
  twin as possible_duplicate_of"""
_ONLY_TREESHIP_KNOWS = ("provider", "statement_id", "event_id", "session_id", "actor", "summary", "twin")


def view(name: str, **slots: str) -> str:
    sql = (Path(__file__).with_name("views") / f"{name}.sql").read_text(encoding="utf-8")
    # Last to first, so that text in one slot is never taken for another.
    for slot in sorted(slots, key=lambda slot: -sql.index(f"{{{slot}}}")):
        sql = sql.replace(f"{{{slot}}}", slots[slot], 1)
    return sql


def llm_calls(session: "PricedSession", *, selected: bool) -> str:
    stored = "nodes" if selected else "_all_nodes"
    nodes = view("agent_nodes", nodes=stored)
    if any(map(session.count, ("agent_events", "statement_copies", "event_copies"))):
        priced = session.priced(_linked_calls(session, nodes, selected=selected), names=view("names", nodes=stored))
    else:
        unknown = ", ".join(f"null::varchar as {name}" for name in _ONLY_TREESHIP_KNOWS)
        calls = f"select *, 'trace' as source, null::double as confidence, {unknown} from ({nodes})"
        priced = session.priced(calls, names=f"select null::varchar provider, agent_model model from {stored}")
    calls = f"select *, (coalesce(tokens_in, tokens_out) is not null)::bigint as recorded_attempts from ({priced})"
    return f"select {_COLUMNS} from ({_with_every_attempt(session, calls) if session.count('agent_events') else calls})"


def _linked_calls(session: "PricedSession", nodes: str, *, selected: bool) -> str:
    untraced = session.within('"timestamp"') if selected else "true"
    if selected and session.selection.by_trace:
        _warn_of_untraced(session, untraced)
        untraced = "false"
    verdict = f"select 'trace' source, * from ({nodes}) union all by name from _journal_calls where {untraced}"
    paired = _paired_with_few(session) if selected else "true"
    treeship = "from _treeship_calls where "
    return view("calls", verdict=verdict, paired=treeship + paired, treeship=treeship + untraced)


def _paired_with_few(session: "PricedSession") -> str:
    """Naming the records spares merging every statement's copies just to show one trace."""
    if session.selection.trace_ids is None or len(session.selection.trace_ids) > FEW_IDS:
        return "true"
    records = session.rows(f"select record from _pairs where {among('trace_id', session.selection.trace_ids)}")
    return among("record", [record for (record,) in records])


def _warn_of_untraced(session: "PricedSession", within: str) -> None:
    if session.selection.trace_ids is not None and session.selection.model_ids is None:
        return  # whoever names traces expects their calls alone
    [(count,)] = session.rows(f"""
        select count(*) from (
          select "timestamp" from _treeship_calls anti join _pairs using (record)
          union all select "timestamp" from _journal_calls
        ) where {within}""")
    if count:
        warn(
            f"Left out by the model filter: {counted(count, 'LLM call')} known only from statements or events, which "
            "name no decision model. Filter by time alone to count them."
        )


def _with_every_attempt(session: "PricedSession", calls: str) -> str:
    """Where a journal has a node's attempts, they replace its figure. Each has its own model and size tier."""
    replaced = ("tokens_in", "tokens_out", "cost_usd", "input_per_mtok", "output_per_mtok", "unpriced_reason")
    chosen = ", ".join(f"if(j.recorded is null, c.{name}, j.{name}) as {name}" for name in (*replaced, "price_source"))
    named = ", ".join(
        f"if(c.model is null, coalesce(j.{name}, c.{name}), c.{name}) as {name}"
        for name in ("provider", "provider_inferred", "model")
    )
    totals = view("attempt_totals", priced=session.priced("from _recorded_attempts"))
    return f"""
        select c.* replace ({chosen}, {named}, coalesce(j.recorded, c.recorded_attempts) as recorded_attempts)
        from ({calls}) as c left join ({totals}) as j using (trace_id, node_id)"""
