-- Each agent decision's attempts, fallbacks and failures.
-- by: day, week, month, model_hash, model
--
-- attempts: after a final failure Verdict records the permitted maximum, so this can be too high.
-- absorbed_failures: the agent failed and its policy gave a fallback or null. In a trace these look like successes.
-- failures: the agent failed, and so did the evaluation.
-- answered_rate: the share of calls whose output is the agent's own answer.
with totals as (
  select
    /*by*/ /*end*/
    model_id,
    decision_id,
    count(*) as calls,
    coalesce(sum(agent_attempts), 0)::bigint as attempts,
    count(*) filter (agent_attempts > 1) as retried_calls,
    count(*) filter (fallback_used) as fallbacks,
    count(*) filter (error is null and (agent_error is not null or fallback_used)) as absorbed_failures,
    count(error) as failures
  from (
    select
      *,
      agent_model as model,
      trace_started_at::date as day,
      date_trunc('week', day)::date as week,
      date_trunc('month', day)::date as month
    from _started_nodes  -- `nodes`, less those that a failure kept from starting
  )
  where node_kind = 'agentDecision'
  group by all
)
select
  *,
  retried_calls / calls as retry_rate,
  fallbacks / calls as fallback_rate,
  (calls - absorbed_failures - failures) / calls as answered_rate
from totals
order by all
