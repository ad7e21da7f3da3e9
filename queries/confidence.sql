-- The confidence that Treeship agents report for their decisions.
-- by: provider, model, actor, decision_id, day, week, month
--
-- It can also group by a label of a statement or span, such as meta.team.
-- calls: those that Treeship recorded. with_confidence: those that gave one from 0 to 1; the figures use only these.
-- It is the agent's own claim, not a measured accuracy.
select
  /*by*/ provider, model, /*end*/
  count(*) as calls,
  count(confidence) as with_confidence,
  round(favg(confidence), 10) as mean_confidence,
  min(confidence) as min_confidence,
  round(quantile_cont(confidence, 0.1), 10) as p10_confidence,
  round(median(confidence), 10) as median_confidence,
  count(*) filter (confidence < 0.5) as below_half
from (
  select *, "timestamp"::date as day, date_trunc('week', day)::date as week, date_trunc('month', day)::date as month
  from llm_calls
)
where statement_id is not null or event_id is not null
group by all
order by all
