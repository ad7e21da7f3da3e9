"""The query behind the report's table of prices."""

PRICE_BASIS = """-- The prices that were applied, in US dollars per million tokens, and the calls that had none.
select
  provider, model, price_source, unpriced_reason,
  if(cost_usd is null, null, round(input_per_mtok, 6)) as input_price,
  if(cost_usd is null, null, round(output_per_mtok, 6)) as output_price,
  if(cost_usd is null, null, round(cache_read_per_mtok, 6)) as cache_read_price,
  if(cost_usd is null, null, round(cache_write_per_mtok, 6)) as cache_write_price,
  count(*) as calls, min("timestamp")::date as first_day, max("timestamp")::date as last_day
from llm_calls
group by all
order by all
"""
