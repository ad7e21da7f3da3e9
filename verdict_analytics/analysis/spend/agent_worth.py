"""An agent's answers beside what its fallback decision said in the same trace."""

from collections.abc import Iterator

import polars as pl

from verdict_analytics.analysis.spend.spending import read_calls
from verdict_analytics.costs.session import PricedSession
from verdict_analytics.errors import counted, warn
from verdict_analytics.model.elements import AgentDecision
from verdict_analytics.records.stored_models import programs
from verdict_analytics.store.source import Source

_FALLBACKS = dict.fromkeys(("model_id", "model_hash", "decision_id", "fallback_id"), pl.String)
_AGENTS = "select distinct model_id, model_hash, decision_id from nodes where node_kind = 'agentDecision'"
# With no model, a version's fallback is the decision that stood in, in any of its traces.
_STAND_INS = """
select a.model_id, a.model_hash, a.decision_id, min(n.decision_id)
from (select distinct model_id, model_hash, decision_id, fallback_from from _all_nodes where fallback_used) as a
join (select distinct model_id, model_hash, decision_id, decision_name from _all_nodes where depth > 0) as n
  on a.model_id = n.model_id and a.model_hash is not distinct from n.model_hash
  and a.fallback_from in (n.decision_name, n.decision_id)
group by all having count(distinct n.decision_id) = 1
"""
# After a failure the node's output is not the agent's. A sibling is evaluated on the same inputs.
_PAIRS = """
with agents as (
  select a.trace_id, a.node_id, a.parent_id, a.model_id, a.decision_id, f.fallback_id,
    coalesce(a.output, 'null') as agent_answer, a.error is null and a.agent_error is null and not a.fallback_used
      and (a.output is not null or a.agent_attempts > 0) as answered
  from nodes as a join _fallbacks as f
    on a.model_id = f.model_id and a.model_hash is not distinct from f.model_hash and a.decision_id = f.decision_id
  where a.node_kind = 'agentDecision' and not a.is_rerun
), rules_said as (
  select trace_id, parent_id, decision_id as fallback_id, coalesce(output, 'null') as fallback_answer
  from _started_nodes
  where decision_id in (select fallback_id from _fallbacks) and not is_rerun and error is null
)
select a.model_id, a.decision_id, fallback_id, c.model, agent_answer, fallback_answer, count(*) as answers,
  fsum(c.cost_usd) as cost_usd, count(*) - count(c.cost_usd) as unpriced_calls
from agents as a
left join rules_said using (trace_id, parent_id, fallback_id)
left join _calls as c using (trace_id, node_id)
where answered
group by all
"""
_GROUP = ["model_id", "decision_id", "fallback_id", "model"]


def agent_worth(source: Source, detail: bool) -> pl.DataFrame:
    with PricedSession.open(source) as session:
        session.register("_fallbacks", pl.DataFrame(list(_fallbacks(session)), _FALLBACKS, orient="row"))
        read_calls(session, "trace_id, node_id, model")
        pairs = session.frame(_PAIRS)
    if alone := int(pairs.filter(pl.col("fallback_answer").is_null())["answers"].sum()):
        warn(f"Left out: {counted(alone, 'agent answer')} in traces that did not also evaluate the fallback decision.")
    pairs, answers = pairs.drop_nulls("fallback_answer"), pl.col("answers")
    if detail:
        pairs = pairs.select(pl.exclude("cost_usd", "unpriced_calls"), share=answers / answers.sum().over(_GROUP))
        return pairs.sort(*_GROUP, "agent_answer", "fallback_answer", nulls_last=True)
    differs, priced = pl.col("agent_answer") != pl.col("fallback_answer"), answers - pl.col("unpriced_calls")
    priced_differences = priced.filter(differs).sum()
    totals = pairs.group_by(_GROUP).agg(
        answers.sum(),
        agreed=answers.filter(~differs).sum(),
        differed=answers.filter(differs).sum(),
        agreement_rate=answers.filter(~differs).sum() / answers.sum(),
        cost_usd=pl.when(priced.sum() > 0).then(pl.sum("cost_usd").round(10)),
        unpriced_calls=pl.sum("unpriced_calls"),
        cost_per_difference_usd=pl.when(priced_differences > 0).then(pl.sum("cost_usd").round(10) / priced_differences),
    )
    return totals.sort(_GROUP, nulls_last=True)


def _fallbacks(session: PricedSession) -> Iterator[tuple[str | None, ...]]:
    agents = session.rows(_AGENTS)
    models = programs(session, (version for _, version, _ in agents))
    lacking = any(version not in models for _, version, _ in agents)
    seen = {row[:3]: row[3] for row in session.rows(_STAND_INS)} if lacking else {}
    without = set()
    for agent in agents:
        _, version, decision_id = agent
        fallback_id = seen.get(agent)
        if program := models.get(version):
            logic = getattr(program.graph.by_id.get(decision_id), "logic", None)
            fallback = program.fallback(logic) if isinstance(logic, AgentDecision) else None
            fallback_id = fallback.id if fallback else None
        if fallback_id:
            yield *agent, fallback_id
        else:
            without.add(f"{decision_id} ({'it has none' if program else 'ingest the model to find it'})")
    if without:
        warn(f"Left out, for want of a fallback decision to compare with: {', '.join(sorted(without))}.")
