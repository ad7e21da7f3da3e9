"""The user's own SQL, on the archive's tables and on their frames."""

from collections.abc import Mapping

import duckdb
import polars as pl

from verdict_analytics.costs.session import PUBLIC_TABLES, PricedSession
from verdict_analytics.errors import VerdictAnalyticsError
from verdict_analytics.records import caveats
from verdict_analytics.store.session import words
from verdict_analytics.store.source import Source

# Not INSTALL, LOAD or SET, which could fetch an extension, nor COPY, which could overwrite a part.
_ALLOWED = ("SELECT", "EXPLAIN", "CREATE", "MULTI")  # a PIVOT is MULTI
_ABOUT_TABLES = {"show", "information_schema", "duckdb_views", "duckdb_columns"}


def run(source: Source, query: str, frames: Mapping[str, object]) -> pl.DataFrame:
    with PricedSession.open(source) as session:
        for name, frame in frames.items():
            _register(session, name, frame)
        try:
            result = _last_result(session, query)
        except (duckdb.Error, pl.exceptions.PolarsError) as error:
            hint = f"\nThe archive's tables: {', '.join(PUBLIC_TABLES)}." if "Table with name" in str(error) else ""
            raise VerdictAnalyticsError(f"The SQL failed. {error}{hint}") from None
        if "rejects" not in words(query):
            caveats.warn_of_rejects(session)
        return result


def _register(session: PricedSession, name: str, frame: object) -> None:
    if name.lower() in PUBLIC_TABLES or name.startswith("_"):
        raise VerdictAnalyticsError(f"The name {name!r} is taken by the archive. Give your frame another.")
    try:
        session.register(name, frame)
    except duckdb.Error:
        raise VerdictAnalyticsError(
            f"{name} is a {type(frame).__name__}, not a table. Pass a Polars, pandas or Arrow frame."
        ) from None


def _last_result(session: PricedSession, query: str) -> pl.DataFrame:
    statements = session.connection.extract_statements(query)
    if not statements or statements[-1].type == duckdb.StatementType.CREATE:
        raise VerdictAnalyticsError('The SQL must end in a query, such as "select * from traces" or "show tables".')
    for statement in statements:
        if statement.type.name not in _ALLOWED or _runs_something_else(statement):
            raise VerdictAnalyticsError(
                "Only queries run here, and CREATE for your own temporary tables. To save an answer, write the frame "
                "that it returns, or use --format csv."
            )
    named = set(words(query))
    # A name in quotes, or in a string, escapes the search for names.
    quoted = [name for name in PUBLIC_TABLES if f"'{name}'" in query.lower()]
    session.define([*(PUBLIC_TABLES if named & _ABOUT_TABLES else quoted), *named])
    if named & _ABOUT_TABLES and " ".join(query.lower().strip("; \n").split()) == "show tables":
        return session.frame(query).filter(~pl.col("name").str.starts_with("_"))
    return session.frame(query)


def _runs_something_else(statement: duckdb.Statement) -> bool:
    """EXPLAIN ANALYZE runs the statement that it wraps, and a COPY of a PIVOT is MULTI too."""
    return statement.type.name in ("EXPLAIN", "MULTI") and not {"copy", "install", "load", "set"}.isdisjoint(
        words(statement.query)[:4]
    )
