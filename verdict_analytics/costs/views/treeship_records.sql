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
  select *, case
    when prompt_digest ^@ 'sha256:' and strlen(prompt_digest) = 71 then prompt_digest  -- nearly all, so tested first
    else regexp_replace(nullif(lower(trim(prompt_digest)), ''), '^([0-9a-f]{64})$', 'sha256:\1')
  end as digest
  from _all_statements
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
  lower(s.digest) as prompt_digest,
  -- A digest of another kind gets a key that no agent node has.
  coalesce(
    if(s.digest ^@ 'sha256:' and strlen(s.digest) = 71, xor(
      try_cast('0x' || substr(s.digest, 8, 16) as ubigint), try_cast('0x' || substr(s.digest, 56, 16) as ubigint)
    ), null),
    if(s.digest is null, null, 0::ubigint)
  ) as prompt_key,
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
