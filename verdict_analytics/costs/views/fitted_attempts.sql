-- Each attempt that is not a node's own figure, with the agent node that made it. Evaluations can share a session and
-- overlap in time, so an attempt that fits two nodes equally well, or that finds its node full, gets none.
with other_attempts as (from _attempts anti join _own_attempts on key = attempt_key),
open_nodes as (
  select
    n.*,
    attempts - (own.attempt_key is not null)::int as room,
    epoch_ns("timestamp") as began,
    began + least(duration_ns, 86400e9::bigint) as ended
  from _all_agent_nodes as n
  left join _own_attempts as own on n.key = own.node_key
  where room > 0
),
-- Joining by the minute keeps the work in step with the number of attempts.
by_minute as (
  select *, unnest(range(began // 60e9::bigint - 5, ended // 60e9::bigint + 6)) as minute from open_nodes
),
fits as (
  select
    a.key,
    n.key as node_key,
    n.room,
    epoch_ns(a."timestamp") between began and ended as during,
    epoch_ns(a."timestamp") between began - 1e9::bigint and ended + 1e9::bigint as close,
    coalesce(a.session_ref = n.session_ref, false) as same_session,
    2 * during::int + 2 * close::int + same_session::int as fit
  from other_attempts as a
  join by_minute as n on epoch_ns(a."timestamp") // 60e9::bigint = n.minute
  where coalesce(a.decision_name = n.decision_name, true)
    -- A delegate, which names no model, runs each attempt in a session of its own.
    and (same_session or (close and (a.session_ref is null or n.session_ref is null or n.model is null)))
),
best as (
  select *, count(*) over (partition by key) = 1 as alone
  from (from fits qualify fit = max(fit) over (partition by key))
),
settled as (
  select *, alone and count(*) filter (alone) over (partition by node_key) <= room as certain from best
),
owners as (select distinct key, if(certain, node_key, null) as owner_key from settled)
select a.key, "timestamp", model, tokens_in, tokens_out, failed, owner_key
from other_attempts as a
left join owners on a.key = owners.key
-- An attempt with no tokens that fits several nodes is already among their attempts.
where owners.key is null or owner_key is not null or tokens_in is not null
