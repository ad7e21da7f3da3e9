-- Where a journal has a node's attempts, they replace its figure. Each attempt has its own model and size tier, and
-- the call has a cost only if each of them has.
select
  c.* replace (
    if(c.model is null, coalesce(j.provider, c.provider), c.provider) as provider,
    if(c.model is null, coalesce(j.provider_inferred, c.provider_inferred), c.provider_inferred) as provider_inferred,
    coalesce(c.model, j.model) as model,
    coalesce(j.recorded, c.recorded_attempts) as recorded_attempts,
    if(j.recorded is null, c.tokens_in, j.tokens_in) as tokens_in,
    if(j.recorded is null, c.tokens_out, j.tokens_out) as tokens_out,
    if(j.recorded is null, c.cache_read_tokens, j.cache_read_tokens) as cache_read_tokens,
    if(j.recorded is null, c.cache_write_tokens, j.cache_write_tokens) as cache_write_tokens,
    if(j.recorded is null, c.cost_usd, j.cost_usd) as cost_usd,
    if(j.recorded is null, c.cache_savings_usd, j.cache_savings_usd) as cache_savings_usd,
    if(j.recorded is null, c.input_per_mtok, j.input_per_mtok) as input_per_mtok,
    if(j.recorded is null, c.output_per_mtok, j.output_per_mtok) as output_per_mtok,
    if(j.recorded is null, c.cache_read_per_mtok, j.cache_read_per_mtok) as cache_read_per_mtok,
    if(j.recorded is null, c.cache_write_per_mtok, j.cache_write_per_mtok) as cache_write_per_mtok,
    if(j.recorded is null, c.price_source, j.price_source) as price_source,
    if(j.recorded is null, c.unpriced_reason, j.unpriced_reason) as unpriced_reason
  )
from ({calls}
) as c
left join (
  select
    node_key,
    count(*) as recorded,
    arg_max(provider, ("timestamp", model)) as provider,
    arg_max(provider_inferred, ("timestamp", model)) as provider_inferred,
    arg_max(model, ("timestamp", model)) as model,
    sum(a.tokens_in)::bigint as tokens_in,
    sum(a.tokens_out)::bigint as tokens_out,
    sum(a.cache_read_tokens)::bigint as cache_read_tokens,
    sum(a.cache_write_tokens)::bigint as cache_write_tokens,
    if(count(a.cost_usd) = count(*), sum(a.cost_usd), null) as cost_usd,
    if(count(a.cost_usd) = count(*), sum(a.cache_savings_usd), null) as cache_savings_usd,
    coalesce(sum(uncached_tokens * a.input_per_mtok) / nullif(sum(uncached_tokens), 0), max(a.input_per_mtok))
      as input_per_mtok,
    coalesce(sum(a.tokens_out * a.output_per_mtok) / nullif(sum(a.tokens_out), 0), max(a.output_per_mtok))
      as output_per_mtok,
    coalesce(
      sum(a.cache_read_tokens * a.cache_read_per_mtok) / nullif(sum(a.cache_read_tokens), 0), max(a.cache_read_per_mtok)
    ) as cache_read_per_mtok,
    coalesce(
      sum(a.cache_write_tokens * a.cache_write_per_mtok) / nullif(sum(a.cache_write_tokens), 0),
      max(a.cache_write_per_mtok)
    ) as cache_write_per_mtok,
    min(a.price_source) as price_source,
    min(a.unpriced_reason) as unpriced_reason
  from ({attempts}
  ) as a
  group by node_key
) as j using (node_key)
