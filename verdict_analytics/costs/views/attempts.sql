-- Each attempt that a Nexus journal reports as completed. Nexus leaves out a count of zero.
select
  hash(event_id) as key,
  event_id,
  "timestamp",
  decision_name,
  session_ref,
  model,
  if(tokens_out is null, tokens_in, coalesce(tokens_in, 0)) as tokens_in,
  if(tokens_in is null, tokens_out, coalesce(tokens_out, 0)) as tokens_out,
  failed
from _all_agent_events
where kind = 'completed'
