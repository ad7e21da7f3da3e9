"""`where(condition=...)`: choosing traces by any SQL condition on `cases`."""

from dataclasses import dataclass, field, replace
from pathlib import PurePath

import duckdb
import numpy as np

from verdict_analytics.analysis.explore.case_queries import cause_of, column_hint, leave_out_unused_joins, on_cases
from verdict_analytics.costs.session import PricedSession
from verdict_analytics.errors import VerdictAnalyticsError
from verdict_analytics.records.cases.session import PART, ROW
from verdict_analytics.store.manifest import Manifest
from verdict_analytics.store.session import Session
from verdict_analytics.store.source import RowBits, Source


@dataclass(frozen=True)
class SqlCondition:
    """It is evaluated again after each commit, so a view shows later traces and labels as it does with any filter."""

    text: str
    scope: Source  # the view that it was stated on, whose columns it names; later filters do not change its meaning
    _latest: list[tuple[Manifest, RowBits]] = field(default_factory=list, compare=False, repr=False)

    def matches(self, session: Session) -> RowBits:
        for manifest, bits in self._latest:
            if manifest == session.manifest:
                return bits
        with PricedSession.of_manifest(self.scope, session.manifest) as own:
            bits = self._evaluate(own)
        self._latest[:] = [(session.manifest, bits)]
        return bits

    def __reduce__(self) -> tuple[type["SqlCondition"], tuple[str, Source]]:
        """A worker gets the matches with its selection, and so has no use for the manifest."""
        return SqlCondition, (self.text, self.scope)

    def _evaluate(self, session: PricedSession) -> RowBits:
        sql = f"select {PART}, list({ROW}) from _placed_cases as cases where (\n{self.text}\n) group by all"
        try:
            self._require_one_condition(session, sql)
            leave_out_unused_joins(session, sql, placed=True)
            found = on_cases(session, self.text, lambda: session.arrow(sql), placed=True)
        except duckdb.Error as error:
            cause = cause_of(error)
            raise self._refusal(session, cause) from None
        sizes = {part.name: part.rows for part in session.manifest.parts if part.table == "traces"}
        bits = {}
        for path, rows in zip(found.column(0).to_pylist(), found.column(1), strict=True):
            chosen = np.zeros(sizes[name := PurePath(path).name], np.bool_)
            chosen[rows.values.to_numpy()] = True
            bits[name] = np.packbits(chosen)
        return bits

    def _require_one_condition(self, session: PricedSession, sql: str) -> None:
        # Parsing it without the brackets too refuses text that closes them and goes on with a query of its own.
        for query in (f"select 1 where {self.text}", sql):
            if len(session.connection.extract_statements(query)) != 1:
                raise self._refusal(session, "it is more than one statement")
        if "'" in self.text:
            try:
                session.connection.sql(f"select (\n{self.text}\n)")
            except (duckdb.BinderException, duckdb.CatalogException):
                return
            # Such as 'routing' <> 'decline', which compares two texts and so holds for every trace.
            raise self._refusal(session, "it names no column")

    def _refusal(self, session: PricedSession, cause: str) -> VerdictAnalyticsError:
        hint = column_hint(session, self.text, cause)
        return VerdictAnalyticsError(f"The condition `{self.text}` cannot be used: {cause}. {hint}")


def with_condition(source: Source, text: str) -> Source:
    """The view's traces for which the condition is true. It is evaluated at once, so that a mistake shows here."""
    if not isinstance(text, str) or not text.strip():
        raise VerdictAnalyticsError("""A condition is SQL text, such as "routing = 'decline'". Give one, or None.""")
    condition = SqlCondition(text.strip().removesuffix(";"), source)
    with Session.open(replace(source, selection=replace(source.selection, conditions=()))) as session:
        condition.matches(session)
    return replace(source, selection=replace(source.selection, conditions=(*source.selection.conditions, condition)))
