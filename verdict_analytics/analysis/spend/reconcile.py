"""Which calls each system recorded."""

import polars as pl

from verdict_analytics.costs.caveats import warn_of_price_file
from verdict_analytics.costs.session import PricedSession
from verdict_analytics.records import caveats
from verdict_analytics.store.source import Source

_SQL = """
select
  case
    when possible_duplicate then 'possible_duplicate'
    when contains(source, '+') then 'matched'
    else source || '_only'
  end as status,
  "timestamp", source, provider, model, tokens_in, tokens_out, cost_usd, trace_id, node_id, decision_id, statement_id,
  event_id, actor, possible_duplicate_of, span_id
from llm_calls
order by "timestamp", trace_id, node_id, statement_id, event_id, span_id"""


def reconcile(source: Source) -> pl.DataFrame:
    with PricedSession.open(source) as session:
        caveats.warn_of_gaps(session)
        warn_of_price_file(session)
        return session.frame(session.reading_named_columns(_SQL))
