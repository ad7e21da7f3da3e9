-- Every provider and model that a call can have once records are joined, without the work of joining them.
with treeship as (
  select distinct nullif(trim(provider), '') as provider, nullif(trim(model), '') as model
  from (select provider, model from _statement_copies union select provider, model from _event_copies)
)
from (select provider from treeship union select null),
  (
    select model from treeship
    union select model from _all_agent_events
    union select agent_model from (select distinct agent_model from {nodes})
    union select null
  )
