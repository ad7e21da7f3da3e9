-- Each version of each decision model: when it ran, how often, and whether the archive holds it.
--
-- A version in the archive with no traces has a row too. Traces with no hash share one row per model.
with seen as (
  select
    model_id,
    model_hash,
    count(*) as traces,
    count(error) as failed_traces,
    min(started_at) as first_seen,
    max(started_at) as last_seen
  from traces
  group by all
)
select
  model_id,
  model_hash,
  models.name,
  models.version,
  coalesce(seen.traces, 0) as traces,
  coalesce(failed_traces, 0) as failed_traces,
  first_seen,
  last_seen,
  models.format is not null as in_archive
from seen full join models using (model_id, model_hash)
order by model_id, first_seen, model_hash
