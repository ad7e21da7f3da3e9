-- Failures, grouped by Verdict's error code.
-- by: day, week, month, model_hash, decision_id
--
-- failed_traces: evaluations that ended in this error. Each counts once, though several of its nodes repeat it.
-- absorbed: agent failures that a policy absorbed, so that the evaluation went on.
-- Where one message quotes another, the first code counts. CLI and MCP output holds no failed evaluations.
with culprits as (
  -- The deepest node that failed, rather than a sibling that its failure cancelled.
  select trace_id, arg_min(decision_id, (contains(error, 'context canceled'), -depth, node_id)) as decision_id
  from nodes
  where error is not null and depth > 0
  group by all
),
failures as (
  select trace_id, model_id, model_hash, started_at, decision_id, error, false as absorbed
  from traces left join culprits using (trace_id)
  where error is not null
  union all
  select trace_id, model_id, model_hash, trace_started_at, decision_id, agent_error, true
  from nodes
  where agent_error is not null and error is null
)
select
  /*by*/ /*end*/
  model_id,
  coalesce(nullif(regexp_extract(error, 'VERDICT_[A-Z]+_\d+'), ''), '(no code)') as code,
  count(*) filter (not absorbed) as failed_traces,
  count(*) filter (absorbed) as absorbed,
  array_to_string(list_sort(list(distinct decision_id)), ', ') as decisions,
  min(started_at) as first_seen,
  max(started_at) as last_seen,
  arg_max(trace_id, (started_at, trace_id, error)) as example_trace_id,
  arg_max(error, (started_at, trace_id, error)) as example
from (
  select *, started_at::date as day, date_trunc('week', day)::date as week, date_trunc('month', day)::date as month
  from failures
)
group by all
order by all
