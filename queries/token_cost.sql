-- LLM calls, tokens and estimated cost in US dollars.
-- by: provider, model, day, week, month, actor, decision_id, model_id, model_hash, source, price_source, unpriced_reason
--
-- It can also group by a label of a statement or span, such as meta.team.
-- tokens_in, tokens_out: sums of the counts that were recorded.
-- cost_usd: the priced calls only; null where none has a price.
-- unpriced_calls: calls with no price or no token count, failed ones included. They are not in cost_usd.
-- retried_calls: calls of more than one attempt. Without a Nexus journal, only the last attempt's tokens are known.
-- inferred_provider_calls: the provider was not recorded, and follows from the model's name.
-- possible_duplicate_calls: both halves of each pair that may be one call recorded twice. Both are counted.
-- cache_read_tokens, cache_write_tokens: the part of tokens_in that spans report as cached. Other sources do not tell.
-- cache_savings_usd: what those tokens would have cost uncached, less what they cost. Writes alone make it negative.
-- partly_recorded_calls: retried calls with an attempt whose tokens no record has, so that their cost is too low.
select
  /*by*/ provider, /*end*/
  count(*) as calls,
  coalesce(sum(tokens_in), 0)::bigint as tokens_in,
  coalesce(sum(tokens_out), 0)::bigint as tokens_out,
  round(fsum(cost_usd), 10) as cost_usd,
  count(*) - count(cost_usd) as unpriced_calls,
  count(*) filter (attempts > 1) as retried_calls,
  count(*) filter (provider_inferred) as inferred_provider_calls,
  count(*) filter (possible_duplicate) as possible_duplicate_calls,
  coalesce(sum(cache_read_tokens), 0)::bigint as cache_read_tokens,
  coalesce(sum(cache_write_tokens), 0)::bigint as cache_write_tokens,
  round(fsum(cache_savings_usd), 10) + 0 as cache_savings_usd,
  count(*) filter (attempts > 1 and unrecorded_attempts > 0) as partly_recorded_calls
from (
  select *, "timestamp"::date as day, date_trunc('week', day)::date as week, date_trunc('month', day)::date as month
  from llm_calls
)
group by all
order by all
