"""Methods that count and look up."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from verdict_analytics.archive.base import Base

if TYPE_CHECKING:
    import polars as pl

    from verdict_analytics.display.trace.stored_trace import Trace

By = str | Sequence[str]


class Queries(Base):
    def query(self, name: str | None = None, by: By | None = None) -> "pl.DataFrame":
        """Answer a named question; with no name, list them. `by` adds columns to group by, such as "day"."""
        from verdict_analytics.analysis import catalogue

        return catalogue.listing() if name is None else catalogue.answer(self._source, name, by)

    def query_sql(self, name: str, by: By | None = None) -> str:
        """The SQL behind `query`, ready for `sql`."""
        from verdict_analytics.analysis import catalogue

        return catalogue.lookup(name).sql(by)

    def rule_hits(self, by: By | None = None) -> "pl.DataFrame":
        """How often each rule matched, per model version, with the rules that never did."""
        return self.query("rule_hits", by)

    def default_rates(self, by: By | None = None) -> "pl.DataFrame":
        """How often no rule of a table matched: with the table's default used, and with no default to use."""
        return self.query("default_rates", by)

    def sql(self, query: str, /, **frames: object) -> "pl.DataFrame":
        """Run DuckDB SQL on the archive's tables. Each keyword makes a Polars, pandas or Arrow frame a table too."""
        from verdict_analytics.analysis.explore.user_sql import run

        return run(self._source, query, frames)

    def cases(self, model_id: str | None = None) -> "pl.DataFrame":
        """A row per trace of one model: typed input columns, then each decision's output under its id."""
        from verdict_analytics.analysis.explore.cases import cases

        return cases(self._source, model_id)

    def find(self, value: object, *, contains: bool = False) -> "pl.DataFrame":
        """Traces whose id, request id or any input equals `value`; with `contains`, also as part of a longer text."""
        from verdict_analytics.analysis.explore.find import find

        return find(self._source, value, contains=contains)

    def trace(self, trace_id: str) -> "Trace":
        """One trace, which shows as a tree. The start of its id is enough."""
        from verdict_analytics.display.trace.stored_trace import Trace
        from verdict_analytics.store.trees import read_tree

        whole_id, wire = read_tree(self._source, trace_id)
        return Trace(wire, whole_id, self._source)
