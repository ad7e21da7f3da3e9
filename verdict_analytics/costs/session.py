"""A session that also has `llm_calls`: every LLM call once, priced as of now."""

import re
from collections.abc import Collection, Iterable
from functools import cached_property
from typing import TYPE_CHECKING

from verdict_analytics.costs.sql_files import view
from verdict_analytics.records.cases.session import CaseSession
from verdict_analytics.store.session import STORE_TABLES, words

if TYPE_CHECKING:
    from verdict_analytics.costs.prices import PriceList

PUBLIC_TABLES = (*STORE_TABLES, "llm_calls")

# fmt: off
_COLUMNS = (
    "timestamp", "source", "provider", "provider_inferred", "model", "tokens_in", "tokens_out", "cost_usd",
    "input_per_mtok", "output_per_mtok", "price_source", "unpriced_reason", "trace_id", "node_id", "trace_started_at",
    "model_id", "model_hash", "decision_id", "statement_id", "event_id", "session_id", "actor", "confidence", "summary",
    "prompt_digest", "attempts", "unrecorded_attempts", "failed", "fallback_used", "possible_duplicate",
    "possible_duplicate_of", "cache_read_tokens", "cache_write_tokens", "cache_read_per_mtok", "cache_write_per_mtok",
    "cache_savings_usd", "span_id", "span_trace_id", "meta",
)
# fmt: on
_FROM_CALLS = re.compile(r"\bfrom llm_calls\b")


class PricedSession(CaseSession):
    # Polars and the list prices are imported by the methods below, so that other queries do not wait for them.
    derived = {  # noqa: RUF012 - a ClassVar of Session
        **CaseSession.derived,
        "llm_calls": lambda session: session.calls(_COLUMNS),
        "_all_llm_calls": lambda session: session.calls(_COLUMNS, selected=False),
        "_agent_nodes": lambda _: view("agent_nodes", nodes="nodes"),
        "_all_agent_nodes": lambda _: view("agent_nodes", nodes="_all_nodes"),
        "_attempts": lambda _: view("attempts"),
        "_treeship_records": lambda _: view("treeship_records"),
    }
    _tables_made = 0

    def calls(self, columns: Collection[str], *, selected: bool = True) -> str:
        """SQL for those columns of `llm_calls` that are among `columns`. Ids and texts are read only if named."""
        from verdict_analytics.costs.selected_calls import DETAILS, selected_calls

        wanted = [name for name in _COLUMNS if name in columns] or ["timestamp"]
        found = selected_calls(self, [name for name in wanted if name in DETAILS], selected=selected)
        rates = self._rates(found.names)
        calls = view("priced", calls=found.calls, rates=rates)
        if found.attempts:
            calls = view("with_attempts", calls=calls, attempts=view("priced", calls=found.attempts, rates=rates))
        return f"""
            select {", ".join(f'"{name}"' for name in wanted)} from (
              select *, attempts - recorded_attempts as unrecorded_attempts, twin_key is not null as possible_duplicate
              from ({calls}))"""

    def reading_named_columns(self, sql: str) -> str:
        """The same query, quicker. It must name each column that it takes from `llm_calls`, and not output `*`."""
        if not _FROM_CALLS.search(sql) or "llm_calls" in self._defined:
            return sql
        calls = self.calls(re.findall(r"\w+", re.sub(r"(?m)^--.*", "", sql)))
        self.define(words(calls))
        name = self._new_name("calls")
        self.connection.execute(f"create temp view {name} as {calls}")
        return _FROM_CALLS.sub(f"from {name}", sql)

    def priced(self, calls: str, names: Iterable[tuple[str | None, str | None]]) -> str:
        """SQL that adds prices to rows with a time, a provider, a model and the four token counts.

        `names` has at least every provider and model among the rows.
        """
        return view("priced", calls=calls, rates=self._rates(names))

    @cached_property
    def prices(self) -> "PriceList":
        from verdict_analytics.costs.prices import PriceList

        return PriceList(self.source.prices)

    def _rates(self, names: Iterable[tuple[str | None, str | None]]) -> str:
        self.register(name := self._new_name("rates"), self.prices.rate_table(names).to_arrow())
        return name

    def _new_name(self, kind: str) -> str:
        self._tables_made += 1
        return f"_{kind}_{self._tables_made}"
