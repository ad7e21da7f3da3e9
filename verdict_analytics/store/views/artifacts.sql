-- Copies of one artifact differ only in what is not signed: they pool their signatures and record parent.
with merged as (
  select
    artifact_id,
    any_value(type) as type,
    any_value("timestamp") as "timestamp",
    any_value(actor) as actor,
    any_value(signed_parent_id) as signed_parent_id,
    min(record_parent_id) as record_parent_id,
    any_value(payload_type) as payload_type,
    any_value(statement) as statement,
    list_sort(list_distinct(flatten(list(signatures)))) as signatures
  from _artifact_copies
  where payload_type is not null
    or content_id not in (select content_id from _artifact_copies where payload_type is not null)
  group by artifact_id
)
select
  artifact_id,
  type,
  coalesce(signed_parent_id, record_parent_id) as parent_id,
  "timestamp",
  actor,
  signed_parent_id,
  record_parent_id,
  payload_type,
  statement,
  signatures,
  case when payload_type is not null then json_object(
    'payload', translate(to_base64(encode(statement)), '+/=', '-_'),
    'payloadType', payload_type,
    'signatures', signatures
  )::varchar end as envelope
from merged
