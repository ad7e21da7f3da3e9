-- Each statement, with its gaps filled from its mirror events, and each event that mirrors no statement here.
with mirrors as (
  select
    artifact_ref as statement_id,
    arg_min(event_id, event_id) as event_id,
    arg_min(session_id, event_id) as session_id,
    arg_min(nullif(trim(provider), ''), event_id) as provider,
    arg_min(nullif(trim(model), ''), event_id) as model,
    arg_min(tokens_in, event_id) as tokens_in,
    arg_min(tokens_out, event_id) as tokens_out,
    arg_min(confidence, event_id) as confidence,
    arg_min(summary, event_id) as summary,
    arg_min(meta, event_id) as meta
  from _all_session_events
  group by artifact_ref
),
signed as (
  select *, if(strlen(given) = 64 and regexp_full_match(given, '[0-9a-f]+'), 'sha256:' || given, given) as digest
  from (select *, nullif(lower(trim(prompt_digest)), '') as given from _all_statements)
)
select
  hash(statement_id) as key,
  'statement' as source,
  s."timestamp",
  coalesce(nullif(trim(s.provider), ''), m.provider) as provider,
  coalesce(nullif(trim(s.model), ''), m.model) as model,
  coalesce(s.tokens_in, m.tokens_in) as tokens_in,
  coalesce(s.tokens_out, m.tokens_out) as tokens_out,
  statement_id,
  m.event_id,
  m.session_id,
  s.actor,
  coalesce(s.confidence, m.confidence) as confidence,
  coalesce(s.summary, m.summary) as summary,
  coalesce(s.meta, m.meta) as meta,
  s.digest as prompt_digest,
  if(s.digest is null, null, hash(s.digest)) as prompt_key,
  not s.enveloped as is_bare,
  false as is_stray_mirror
from signed as s
left join mirrors as m using (statement_id)
union all by name
select
  hash(concat(session_id, '/', event_id)) as key,
  'event' as source,
  "timestamp",
  nullif(trim(provider), '') as provider,
  nullif(trim(model), '') as model,
  tokens_in,
  tokens_out,
  event_id,
  session_id,
  actor,
  confidence,
  summary,
  meta,
  false as is_bare,
  artifact_ref is not null as is_stray_mirror
from _all_session_events as e
anti join _all_statements as s on e.artifact_ref = s.statement_id
