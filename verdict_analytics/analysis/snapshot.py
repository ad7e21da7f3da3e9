"""One consistent reading of an archive, with the questions that views, charts and the report ask of it.

The display layer holds a `Snapshot` and never a session, so it can draw frames but cannot run SQL.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import polars as pl

from verdict_analytics.analysis import catalogue
from verdict_analytics.analysis.catalogue import By
from verdict_analytics.analysis.explore.outcome_trend import outcome_trend
from verdict_analytics.analysis.spend.price_basis import PRICE_BASIS
from verdict_analytics.costs.session import PricedSession
from verdict_analytics.engine.program import Program
from verdict_analytics.model import elements as el
from verdict_analytics.records import caveats
from verdict_analytics.records.decision_names import DecisionField
from verdict_analytics.records.node_status import STARTED
from verdict_analytics.records.stored_models import programs
from verdict_analytics.records.table_owners import COLLECTING_POLICIES
from verdict_analytics.store.source import Selection, Source
from verdict_analytics.store.trees import read_trees

Row = dict[str, Any]

_TRAFFIC = f"""-- Each decision's and BKM's runs. A fallback's re-run is not one.
-- A table that collects all its matches has no gaps, so it is in neither of the last two counts.
select
  model_hash,
  decision_id,
  count(*) as runs,
  count(error) as failed,
  count(*) filter (fallback_used) as fallbacks,
  count(*) filter (len(matched_rules) = 0 and hit_policy not in {COLLECTING_POLICIES} and defaulted) as defaulted,
  count(*) filter (len(matched_rules) = 0 and hit_policy not in {COLLECTING_POLICIES} and not defaulted) as unmatched
from nodes
where depth > 0 and not is_rerun and {STARTED}
group by all
order by all
"""
_MODES = "-- Traces by how much they record.\nselect mode, count(*) as traces from traces group by all order by all\n"
# The report prints these beside the named queries of the catalogue, so they read only public tables.
_UNLISTED_QUERIES = {"traffic": _TRAFFIC, "modes": _MODES, "prices": PRICE_BASIS}

# The result of the latest trace that succeeded. Text makes a better outcome than a number, and later than earlier.
_MAIN_DECISION = """
with latest as (from traces where error is null and model_id = $model order by started_at desc, trace_id limit 1)
select decision_id from nodes as n join latest using (trace_id) where depth = 1 and node_kind <> 'decisionService'
order by contains(latest.output, ':' || n.output) desc nulls last, n.output ^@ '"' desc, node_id desc limit 1"""

_CALL_COLUMNS = """
node_id, provider, provider_inferred, model, tokens_in, tokens_out, cost_usd, price_source, unpriced_reason,
unrecorded_attempts, possible_duplicate, statement_id, actor, confidence, summary"""


def query_sql(name: str, by: By = None) -> str:
    """The SQL that `Snapshot.query` runs for this name."""
    return _UNLISTED_QUERIES.get(name) or catalogue.lookup(name).sql(by)


class Snapshot:
    def __init__(self, session: PricedSession) -> None:
        self._session, self.source = session, session.source

    @classmethod
    @contextmanager
    def open(cls, source: Source) -> Iterator[Self]:
        with PricedSession.open(source) as session:
            yield cls(session)

    def query(self, name: str, by: By = None) -> pl.DataFrame:
        """A named query of the catalogue, with its warnings, or one of "traffic", "modes" and "prices"."""
        if name in _UNLISTED_QUERIES:
            return self._session.frame(self._session.reading_named_columns(_UNLISTED_QUERIES[name]))
        return catalogue.answer_in(self._session, name, by)

    def warn_of_gaps(self) -> None:
        caveats.warn_of_gaps(self._session)

    @cached_property
    def versions(self) -> pl.DataFrame:
        """The `model_versions` query, without its warnings."""
        return self._session.frame(query_sql("model_versions"))

    def dead_rules(self) -> frozenset[tuple[str | None, str, str]]:
        """The model hash, decision id and rule id of each rule that never matched, whatever the filters."""
        with PricedSession.open(replace(self.source, selection=Selection())) as session:
            dead = session.frame(query_sql("rule_hits")).filter("dead")
        return frozenset(dead.select("model_hash", "decision_id", "rule_id").iter_rows())

    def busiest_llms(self, column: str, count: int) -> list[str]:
        """The values of `model` or `provider` that have the most calls, whatever the filters."""
        calls = self._session.calls([column], selected=False)
        sql = f"select {column} from ({calls}) group by all order by count(*) desc, {column} limit {count}"
        return [row[0] for row in self._session.rows(sql)]

    def outcome_trend(self, model_id: str, field: DecisionField, by: str) -> pl.DataFrame:
        return outcome_trend(self._session, model_id, field, by)

    def statement_count(self) -> int:
        return int(self._session.rows("select count(*) from statements")[0][0])

    def model(self, model_hash: str | None) -> el.Model | None:
        """A version's document, or None where the archive does not hold it."""
        program = programs(self._session, [model_hash]).get(model_hash)
        return program.model if program else None

    def programs(self) -> dict[str | None, Program]:
        """The selected versions that the archive holds, by hash."""
        return programs(self._session, self.versions["model_hash"])

    def decision_names(self) -> pl.DataFrame:
        """Each `decision_id` that the traces record, with each `decision_name` that it has had."""
        return self._session.frame("select distinct decision_id, decision_name from nodes where depth > 0")

    def main_decision(self, model_id: str) -> str | None:
        """The id of the decision that best stands for a model's result."""
        return next((row[0] for row in self._session.rows(_MAIN_DECISION, {"model": model_id})), None)

    def trees(self) -> dict[str, Row]:
        """The selected traces in Verdict's own format, by id."""
        return read_trees(self._session)

    def first_request_id(self) -> str | None:
        request_id: str | None = self._session.rows("select min(request_id) from trace_refs")[0][0]
        return request_id

    def llm_calls(self) -> pl.DataFrame:
        """What a trace's view shows of each call. The other columns would take joins, and twice the time."""
        return self._session.frame(self._session.reading_named_columns(f"select {_CALL_COLUMNS} from llm_calls"))
