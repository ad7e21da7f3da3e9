-- Every attempt with known tokens, of each node whose journal tells more than its own figure does.
with told as (
  select trace_id, node_id, count(*) as attempts_told from _attempt_owners where trace_id is not null group by all
),
pieces as (
  select trace_id, node_id, "timestamp", model, tokens_in, tokens_out
  from _attempt_owners join _attempts using (event_id)
  where trace_id is not null and tokens_in is not null
  union all
  select trace_id, node_id, "timestamp", model, tokens_in, tokens_out
  from _all_agent_nodes join told using (trace_id, node_id)
  where attempts_told < attempts and coalesce(tokens_in, tokens_out) is not null
)
select p.* exclude (model), coalesce(p.model, n.model) as model, t.provider
from pieces as p
join (select trace_id, node_id, model from _all_agent_nodes) as n using (trace_id, node_id)
left join (select trace_id, node_id, provider from _pairs join _treeship_calls using (record)) as t
  using (trace_id, node_id)
