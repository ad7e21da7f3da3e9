"""Methods that count and look up."""

from collections.abc import Sequence

from verdict_analytics import hints
from verdict_analytics.archive.base import Base

By = str | Sequence[str]


class Queries(Base):
    def query(self, name: str | None = None, by: By | None = None) -> "hints.DataFrame":
        """Answer a named question, or list the questions.

        Args:
            name: The question, such as "outcomes" or "latency". With none, they are listed.
            by: Further columns to group by, such as "day".

        Returns:
            The answer, whose columns the comments of `query_sql(name)` explain. The list has `name`, `description`
            and `by`.

        Example:
            >>> archive.query("outcomes", by="month").columns
            ['month', 'model_id', 'decision_id', 'output', 'outcome', 'evaluations', 'share']
        """
        from verdict_analytics.analysis import catalogue

        return catalogue.listing() if name is None else catalogue.answer(self._source, name, by)

    def query_sql(self, name: str, by: By | None = None) -> str:
        """Give the SQL behind `query`, to read or to adapt.

        Args:
            name: The question.
            by: Further columns to group by.

        Returns:
            The text, ready for `sql`.

        Example:
            >>> archive.query_sql("errors").splitlines()[0]
            "-- Failures, grouped by Verdict's error code."
        """
        from verdict_analytics.analysis import catalogue

        return catalogue.lookup(name).sql(by)

    def rule_hits(self, by: By | None = None) -> "hints.DataFrame":
        """Count how often each rule matched, per model version, with the rules that never did.

        Args:
            by: day, week or month.

        Returns:
            A row per rule: `model_id`, `model_hash`, `decision_id`, `decision_name`, `rule_id`, `position`,
            `conditions`, `outputs`, `annotation`, `hits`, `evaluations` (of its table), `hit_rate`, `lower_bound` (some
            runs left no record) and `dead`.

        Example:
            >>> archive.rule_hits().filter("dead")["hits"].sum()
            0
        """
        return self.query("rule_hits", by)

    def default_rates(self, by: By | None = None) -> "hints.DataFrame":
        """Count how often no rule of a table matched. These are table defaults, not loan defaults.

        Args:
            by: day, week or month.

        Returns:
            A row per table and model version: `model_id`, `model_hash`, `decision_id`, `decision_name`, `evaluations`,
            `defaulted` (the table's default was used), `unmatched` (there was none, so the result was null), `empty` (a
            table that collects its matches found none), `default_rate`, `unmatched_rate`, `lower_bound` and `gaps`
            (no rule matched in a table that needs one; finding nothing to collect is no gap).

        Example:
            >>> archive.default_rates()["default_rate"].max() < 1
            True
        """
        return self.query("default_rates", by)

    def sql(self, query: str, /, **frames: object) -> "hints.DataFrame":
        """Run DuckDB SQL on the archive's tables, within this view's filters.

        `cases` has the columns of `archive.cases()`; "show tables" lists the others.

        Args:
            query: One query, which CREATE statements for temporary tables may precede.
            **frames: Polars, pandas or Arrow frames, each of which becomes a table of that name.

        Returns:
            The query's rows and columns.

        Example:
            >>> archive.sql('select min("Business.months_trading") >= 0 as sound from cases').item()
            True
        """
        from verdict_analytics.analysis.explore.user_sql import run

        return run(self._source, query, frames)

    def cases(self, model_id: str | None = None, *, flat: bool = False) -> "hints.DataFrame":
        """Give a row per trace of one model, with a typed column for each input and each decision.

        A value that was redacted or not recorded is null, and a warning counts those. A column whose values have no
        one type holds their JSON text.

        Args:
            model_id: The model, where the view has several.
            flat: Have no nested column. Each field of a result gets its own, and a list is JSON text.

        Returns:
            The traces in order of time: `trace_id`, `started_at`, `model_id`, `model_hash`, `entry`, `mode`,
            `request_id` and `error`; each input under its path, such as `Applicant.age`; each decision's result under
            its id; and the stored labels.

        Example:
            >>> archive.cases().schema["Business.months_trading"]
            Int64
        """
        from verdict_analytics.analysis.explore.cases import cases

        return cases(self._source, model_id, flat=flat)

    def find(self, value: object, *, contains: bool = False) -> "hints.DataFrame":
        """Find the traces whose id, request id or any input equals a value.

        Args:
            value: Text, a number or a truth value.
            contains: Also match it as part of a longer text.

        Returns:
            A row per trace, newest first, with `trace_id`, `started_at`, `model_id`, `request_id`, `output` and
            `matched_in`, which lists where the value was found.

        Example:
            >>> first = archive.sql("select min(trace_id) from traces").item()
            >>> archive.find(first)["matched_in"].to_list()
            [['trace_id']]
        """
        from verdict_analytics.analysis.explore.find import find

        return find(self._source, value, contains=contains)

    def trace(self, trace_id: str) -> "hints.Trace":
        """Open one trace.

        Args:
            trace_id: Its id, or the start of it.

        Returns:
            The trace, which a notebook shows as a tree.

        Example:
            >>> first = archive.sql("select min(trace_id) from traces").item()
            >>> archive.trace(first[:10]).trace_id == first
            True
        """
        from verdict_analytics.display.trace.stored_trace import Trace
        from verdict_analytics.store.trees import read_tree

        whole_id, wire = read_tree(self._source, trace_id)
        return Trace(wire, whole_id, self._source)
