-- One row per inference, before prices: a paired node and statement are one.
select
  v."timestamp",
  if(t.record is null, v.source, 'trace+statement') as source,
  t.provider,
  coalesce(v.model, t.model) as model,
  coalesce(v.tokens_in, t.tokens_in) as tokens_in,
  coalesce(v.tokens_out, t.tokens_out) as tokens_out,
  v.trace_id,
  v.node_id,
  v.trace_started_at,
  v.model_id,
  v.model_hash,
  v.decision_id,
  t.statement_id,
  t.event_id,
  t.session_id,
  t.actor,
  t.confidence,
  t.summary,
  v.prompt_digest,
  v.attempts,
  v.failed,
  v.fallback_used,
  doubt.twin
from ({verdict}) as v
left join (select trace_id, node_id, t.* from _pairs join ({paired}) as t using (record)) as t
  on v.trace_id = t.trace_id and v.node_id = t.node_id
left join (from _twins where record is null) as doubt
  on coalesce(v.trace_id, v.attempt_id) = doubt.verdict_id and coalesce(v.node_id, -1) = doubt.node_id
union all by name
select t.* exclude (record, is_bare, is_stray_mirror), 1 as attempts, false as failed, false as fallback_used, doubt.twin
from ({treeship}) as t
anti join _pairs using (record)
left join _twins as doubt using (record)
