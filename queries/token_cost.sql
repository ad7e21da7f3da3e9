-- LLM calls, tokens and estimated cost in US dollars.
-- by: provider, model, day, week, month, actor, decision_id, model_id, model_hash, source, price_source, unpriced_reason
--
-- tokens_in, tokens_out: sums of the counts that were recorded.
-- cost_usd: the priced calls only; null where none has a price.
-- unpriced_calls: calls with no price or no token count, failed ones included. They are not in cost_usd.
-- retried_calls: calls of more than one attempt. Without a Nexus journal, only the last attempt's tokens are known.
-- inferred_provider_calls: the provider was not recorded, and follows from the model's name.
-- possible_duplicate_calls: both halves of each pair that may be one call recorded twice. Both are counted.
select
  /*by*/ provider, /*end*/
  count(*) as calls,
  coalesce(sum(tokens_in), 0)::bigint as tokens_in,
  coalesce(sum(tokens_out), 0)::bigint as tokens_out,
  round(fsum(cost_usd), 10) as cost_usd,
  count(*) - count(cost_usd) as unpriced_calls,
  count(*) filter (attempts > 1) as retried_calls,
  count(*) filter (provider_inferred) as inferred_provider_calls,
  count(*) filter (possible_duplicate) as possible_duplicate_calls
from (
  select *, "timestamp"::date as day, date_trunc('week', day)::date as week, date_trunc('month', day)::date as month
  from llm_calls
)
group by all
order by all
