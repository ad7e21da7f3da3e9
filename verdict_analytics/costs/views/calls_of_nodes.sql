-- The calls of an archive whose only source is traces, with nulls for what the other sources would tell.
select
  *,
  'trace' as source,
  null::varchar as provider,
  null::bigint as cache_read_tokens,
  null::bigint as cache_write_tokens,
  null::ubigint as twin_key,
  null::varchar as possible_duplicate_of,
  null::varchar as statement_id,
  null::varchar as event_id,
  null::varchar as session_id,
  null::varchar as actor,
  null::double as confidence,
  null::varchar as summary,
  null::varchar as span_id,
  null::varchar as span_trace_id,
  null::varchar as meta
from {nodes}
