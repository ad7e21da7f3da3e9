-- Percentiles of each decision's duration, in milliseconds.
-- by: day, week, month, model_hash
--
-- Durations overlap, so they do not add up: decisions of one layer start together, and an agent's includes its
-- fallback. A BKM call is part of the decision that made it. Percentiles interpolate between neighbouring values.
select
  /*by*/ /*end*/
  model_id,
  decision_id,
  node_kind,
  count(*) as evaluations,
  quantile_cont(duration_ns, [0.5, 0.9, 0.95, 0.99])[1] / 1e6 as p50_ms,
  quantile_cont(duration_ns, [0.5, 0.9, 0.95, 0.99])[2] / 1e6 as p90_ms,
  quantile_cont(duration_ns, [0.5, 0.9, 0.95, 0.99])[3] / 1e6 as p95_ms,
  quantile_cont(duration_ns, [0.5, 0.9, 0.95, 0.99])[4] / 1e6 as p99_ms,
  max(duration_ns) / 1e6 as max_ms
from (
  select *, trace_started_at::date as day, date_trunc('week', day)::date as week, date_trunc('month', day)::date as month
  from _started_nodes  -- `nodes`, less those that a failure kept from starting
)
where depth > 0 and invoked_bkm is null and not is_rerun
group by all
order by all
