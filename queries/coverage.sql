-- What the archive lacks, and so what other answers leave out. No rows means that no gap is known.
--
-- no_data: a day with no trace, from `since` to `until`, or to yesterday where there is only `since`. Without them,
-- between the first trace and the last. With no traces at all, a day with no statement.
-- no_trace: evaluations that a reply or an event reported without their trace.
-- no_model: traces of a version that is not in the archive. no_hash: traces that name no version.
-- rejected: records that could not be read, whatever the filters.
with days as (
  select distinct started_at::date as day from traces
  union
  select "timestamp"::date from statements where not exists (from traces)
),
ends as (
  select
    coalesce(any_value(first_day), min(day)) as first_day,
    greatest(any_value(last_day), max(day)) as last_day
  from _period left join days on true
),
gaps as (
  select 'no_data' as gap, day, 1 as count, 'Nothing was recorded on this day.' as detail
  from (select unnest(generate_series(first_day::timestamp, last_day::timestamp, interval 1 day))::date as day from ends)
  anti join days using (day)
  union all by name
  select
    'no_trace' as gap,
    reported_at::date as day,
    model_id,
    count(*) as count,
    format('{} reported by {} with no trace.', if(failed, 'Failures', 'Evaluations'), container) as detail
  from untraced
  group by all
  union all by name
  select
    if(model_hash is null, 'no_hash', 'no_model') as gap,
    model_id,
    model_hash,
    count(*) as count,
    if(model_hash is null, 'These traces name no version.', 'Ingest this version''s file.') as detail
  from traces anti join models using (model_hash)
  group by all
  union all by name
  select 'rejected' as gap, count(*) as count, file as detail from rejects group by all
)
select gap, day, model_id, model_hash, count, detail from gaps order by all
