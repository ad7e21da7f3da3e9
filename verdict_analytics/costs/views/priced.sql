-- Adds a price to each row that has a time, a provider, a model and tokens.
select
  calls.* replace (r.provider as provider),
  r.provider_inferred,
  (tokens_in * r.input_per_mtok + tokens_out * r.output_per_mtok) / 1e6 + r.per_call as cost_usd,
  r.input_per_mtok,
  r.output_per_mtok,
  r.price_source,
  case
    when cost_usd is not null then null
    when tokens_in is null or tokens_out is null then 'no token count'
    when calls.model is null then 'no model name'
    when r.provider = 'unknown' then 'no provider'
    else 'no price'
  end as unpriced_reason
from ({calls}
) as calls
left join {rates} as r
  on coalesce(calls.provider, '') = r.given_provider
  and coalesce(calls.model, '') = r.given_model
  and epoch_ns("timestamp") >= r.from_ns and epoch_ns("timestamp") < r.to_ns
  and (epoch_ns("timestamp") // 1000000000 % 86400 + 86400) % 86400 between r.from_second and r.to_second - 1
  and coalesce(tokens_in, 0) > r.above_tokens and coalesce(tokens_in, 0) <= r.up_to_tokens
