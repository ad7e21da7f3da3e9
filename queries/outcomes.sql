-- Each decision's outputs, as shares of its evaluations, over time.
-- by: day, week, month, model_hash
--
-- output: JSON text; null for a failure, and for values that are pooled.
-- outcome: the same for reading, or (failed), or (other).
-- Where a decision has more than 25 different outputs, those under 1% of its evaluations are pooled as (other).
with counted as (
  select
    /*by*/ day, /*end*/
    model_id,
    decision_id,
    if(error is null, coalesce(output, 'null'), null) as value,
    count(*) as runs
  from (
    select *, trace_started_at::date as day, date_trunc('week', day)::date as week, date_trunc('month', day)::date as month
    from _started_nodes  -- `nodes`, less those that a failure kept from starting
  )
  where depth > 0 and node_kind <> 'decisionService' and invoked_bkm is null and not is_rerun
  group by all
),
shown as (
  select model_id, decision_id, value
  from (select model_id, decision_id, value, sum(runs) as runs from counted group by all)
  window decision as (partition by model_id, decision_id)
  qualify count(value) over decision <= 25 or runs >= 0.01 * sum(runs) over decision
),
pooled as (
  select
    /*by*/ day, /*end*/
    c.model_id,
    c.decision_id,
    s.value as output,
    case
      when c.value is null then '(failed)'
      when s.value is null then '(other)'
      when s.value ^@ '"' then s.value ->> '$'
      else s.value
    end as outcome,
    sum(runs)::bigint as evaluations
  from counted as c
  left join shown as s on c.model_id = s.model_id and c.decision_id = s.decision_id and c.value = s.value
  group by all
)
select *, evaluations / sum(evaluations) over (partition by /*by*/ day, /*end*/ model_id, decision_id) as share
from pooled
order by model_id, decision_id, /*by*/ day, /*end*/ evaluations desc, outcome, output
