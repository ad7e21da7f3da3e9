"""The user's own SQL, on the archive's tables and on their frames."""

import re
from collections.abc import Mapping

import duckdb
import polars as pl

from verdict_analytics.analysis.explore.case_queries import column_hint, leave_out_unused_joins, on_cases
from verdict_analytics.costs.session import PUBLIC_TABLES, PricedSession
from verdict_analytics.errors import VerdictAnalyticsError
from verdict_analytics.records import caveats
from verdict_analytics.store.session import words
from verdict_analytics.store.source import Source

# Not INSTALL, LOAD or SET, which could fetch an extension, nor COPY, which could overwrite a part.
_ALLOWED = ("SELECT", "EXPLAIN", "CREATE", "MULTI")  # a PIVOT is MULTI
_ABOUT_TABLES = {"show", "information_schema", "duckdb_views", "duckdb_columns"}
_TABLES = tuple(dict.fromkeys((*PUBLIC_TABLES, "cases")))
_CREATES_CASES = re.compile(r'\b(table|view)\s+(if\s+not\s+exists\s+)?("?\w+"?\.)*"?cases"?\s*(\(|as\b)', re.IGNORECASE)
_NAMES_OWN_CASES = re.compile(r'(\bwith|\brecursive|,)\s*"?cases"?\s*(\([^()]*\)\s*)?as\s*[\w\s]*\(', re.IGNORECASE)


def run(source: Source, query: str, frames: Mapping[str, object]) -> pl.DataFrame:
    with PricedSession.open(source) as session:
        for name, frame in frames.items():
            _register(session, name, frame)
        # `cases` is newer than programs that give a frame or a table of their own that name, so theirs wins.
        if _CREATES_CASES.search(query):
            session.leave_undefined("cases")
        named = "cases" in words(query) and not _CREATES_CASES.search(query) and not _NAMES_OWN_CASES.search(query)
        reads_cases = named and "cases" not in map(str.lower, frames)
        try:
            result = _last_result(session, query, reads_cases)
        except (duckdb.Error, pl.exceptions.PolarsError) as error:
            hint = f"\nThe archive's tables: {', '.join(_TABLES)}." if "Table with name" in str(error) else ""
            if reads_cases and isinstance(error, duckdb.BinderException):
                hint = f"\n{column_hint(session, query, str(error))}"
            raise VerdictAnalyticsError(f"The SQL failed. {error}{hint}") from None
        if "rejects" not in words(query):
            caveats.warn_of_rejects(session)
        return result


def _register(session: PricedSession, name: str, frame: object) -> None:
    if name.lower() in set(_TABLES) - {"cases"} or name.startswith("_"):
        raise VerdictAnalyticsError(f"The name {name!r} is taken by the archive. Give your frame another.")
    try:
        session.register(name, frame)
    except duckdb.Error:
        raise VerdictAnalyticsError(
            f"{name} is a {type(frame).__name__}, not a table. Pass a Polars, pandas or Arrow frame."
        ) from None


def _last_result(session: PricedSession, query: str, reads_cases: bool) -> pl.DataFrame:
    statements = session.connection.extract_statements(query)
    if not statements or statements[-1].type == duckdb.StatementType.CREATE:
        raise VerdictAnalyticsError('The SQL must end in a query, such as "select * from traces" or "show tables".')
    for statement in statements:
        if statement.type.name not in _ALLOWED or _runs_something_else(statement):
            raise VerdictAnalyticsError(
                "Only queries run here, and CREATE for your own temporary tables. To save an answer, write the frame "
                "that it returns, or use --format csv."
            )
    session.borrowed.reusable = all(statement.type.name == "SELECT" for statement in statements)
    named = set(words(query))
    if reads_cases and not named & _ABOUT_TABLES:
        leave_out_unused_joins(session, query)
    # A name in quotes, or in a string, escapes the search for names.
    quoted = [name for name in _TABLES if f"'{name}'" in query.lower()]
    session.define([*(_TABLES if named & _ABOUT_TABLES else quoted), *named])
    if named & _ABOUT_TABLES and " ".join(query.lower().strip("; \n").split()) == "show tables":
        return session.frame(query).filter(~pl.col("name").str.starts_with("_"))
    if reads_cases:
        return on_cases(session, query, lambda: session.frame(query), retry=len(statements) == 1)
    return session.frame(query)


def _runs_something_else(statement: duckdb.Statement) -> bool:
    """EXPLAIN ANALYZE runs the statement that it wraps, and a COPY of a PIVOT is MULTI too."""
    return statement.type.name in ("EXPLAIN", "MULTI") and not {"copy", "install", "load", "set"}.isdisjoint(
        words(statement.query)[:4]
    )
