-- The agent node of each attempt that is not a node's own figure. Evaluations can share a session and overlap in
-- time, so an attempt that fits two nodes equally well, or that finds its node full, gets none.
with open_nodes as (
  select
    n.*,
    attempts - (own.event_id is not null)::int as room,
    epoch_ns("timestamp") as began,
    began + least(duration_ns, 86400e9::bigint) as ended
  from _all_agent_nodes as n
  left join _own_attempts as own using (trace_id, node_id)
  where room > 0
),
-- Joining by the minute keeps the work in step with the number of attempts.
by_minute as (
  select *, unnest(range(began // 60e9::bigint - 5, ended // 60e9::bigint + 6)) as minute from open_nodes
),
fits as (
  select
    a.event_id,
    a.tokens_in is not null as has_tokens,
    n.trace_id,
    n.node_id,
    n.room,
    epoch_ns(a."timestamp") between began and ended as during,
    epoch_ns(a."timestamp") between began - 1e9::bigint and ended + 1e9::bigint as close,
    coalesce(a.session_ref = n.session_ref, false) as same_session,
    2 * during::int + 2 * close::int + same_session::int as fit
  from (from _attempts anti join _own_attempts using (event_id)) as a
  join by_minute as n on epoch_ns(a."timestamp") // 60e9::bigint = n.minute
  where coalesce(a.decision_name = n.decision_name, true)
    -- A delegate, which names no model, runs each attempt in a session of its own.
    and (same_session or (close and (a.session_ref is null or n.session_ref is null or n.model is null)))
),
best as (
  select *, count(*) over (partition by event_id) = 1 as alone
  from (from fits qualify fit = max(fit) over (partition by event_id))
),
settled as (
  select *, alone and count(*) filter (alone) over (partition by trace_id, node_id) <= room as certain from best
)
select distinct event_id, if(certain, trace_id, null) as trace_id, if(certain, node_id, null) as node_id, has_tokens
from settled
