-- A node's attempts as one call. It has a cost only if each of them has.
select
  trace_id,
  node_id,
  count(*) as recorded,
  arg_max(provider, ("timestamp", model)) as provider,
  arg_max(provider_inferred, ("timestamp", model)) as provider_inferred,
  arg_max(model, ("timestamp", model)) as model,
  sum(a.tokens_in)::bigint as tokens_in,
  sum(a.tokens_out)::bigint as tokens_out,
  if(count(a.cost_usd) = count(*), sum(a.cost_usd), null) as cost_usd,
  coalesce(sum(a.tokens_in * a.input_per_mtok) / nullif(sum(a.tokens_in), 0), max(a.input_per_mtok)) as input_per_mtok,
  coalesce(sum(a.tokens_out * a.output_per_mtok) / nullif(sum(a.tokens_out), 0), max(a.output_per_mtok))
    as output_per_mtok,
  min(price_source) as price_source,
  min(unpriced_reason) as unpriced_reason
from ({priced}
) as a
group by trace_id, node_id
