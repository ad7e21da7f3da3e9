"""Which calls each system recorded."""

import polars as pl

from verdict_analytics.costs.session import PricedSession
from verdict_analytics.records import caveats
from verdict_analytics.store.source import Source

_SQL = """
select
  case
    when possible_duplicate then 'possible_duplicate'
    when source = 'trace+statement' then 'matched'
    else source || '_only'
  end as status,
  "timestamp", source, provider, model, tokens_in, tokens_out, cost_usd, trace_id, node_id, decision_id, statement_id,
  event_id, actor, possible_duplicate_of
from llm_calls
order by "timestamp", trace_id, node_id, statement_id, event_id"""


def reconcile(source: Source) -> pl.DataFrame:
    with PricedSession.open(source) as session:
        caveats.warn_of_gaps(session)
        return session.frame(_SQL)
