-- Adds a price to each row that has a time, a provider, a model and tokens. Cached tokens are part of tokens_in.
select
  calls.* replace (
    r.provider as provider,
    if(uncached_tokens < 0, null, cache_read_tokens) as cache_read_tokens,
    if(uncached_tokens < 0, null, cache_write_tokens) as cache_write_tokens
  ),
  r.provider_inferred,
  if(uncached_tokens < 0, null, (
    uncached_tokens * r.input_per_mtok + tokens_read * r.cache_read_per_mtok + tokens_written * r.cache_write_per_mtok
    + tokens_out * r.output_per_mtok
  ) / 1e6 + r.per_call) as cost_usd,
  if(cost_usd is null, null, (
    tokens_read * (r.input_per_mtok - r.cache_read_per_mtok)
    + tokens_written * (r.input_per_mtok - r.cache_write_per_mtok)
  ) / 1e6) as cache_savings_usd,
  r.input_per_mtok,
  r.output_per_mtok,
  r.cache_read_per_mtok,
  r.cache_write_per_mtok,
  r.price_source,
  case
    when cost_usd is not null then null
    when tokens_in is null or tokens_out is null then 'no token count'
    when uncached_tokens < 0 then 'cached tokens above input'
    when calls.model is null then 'no model name'
    when r.provider = 'unknown' then 'no provider'
    else 'no price'
  end as unpriced_reason,
  (coalesce(tokens_in, tokens_out) is not null)::bigint as recorded_attempts
from (
  select
    *,
    coalesce(cache_read_tokens, 0) as tokens_read,
    coalesce(cache_write_tokens, 0) as tokens_written,
    tokens_in - tokens_read - tokens_written as uncached_tokens
  from ({calls}
  )
) as calls
left join {rates} as r
  on coalesce(calls.provider, '') = r.given_provider
  and coalesce(calls.model, '') = r.given_model
  and epoch_ns("timestamp") >= r.from_ns and epoch_ns("timestamp") < r.to_ns
  and (epoch_ns("timestamp") // 1000000000 % 86400 + 86400) % 86400 between r.from_second and r.to_second - 1
  and coalesce(tokens_in, 0) > r.above_tokens and coalesce(tokens_in, 0) <= r.up_to_tokens
