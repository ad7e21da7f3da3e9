"""Running a user's SQL on `cases`, and saying what is wrong with it when it names a column that is not there."""

import difflib
import json
import re
from collections.abc import Callable
from typing import Any, TypeVar

import duckdb

from verdict_analytics.records.cases.caveats import warn_of_named_columns
from verdict_analytics.records.cases.columns import TRACE_COLUMNS
from verdict_analytics.records.cases.session import CaseSession
from verdict_analytics.records.decision_names import plain
from verdict_analytics.store.database import identifier, literal

T = TypeVar("T")

_LISTED = 12
_TABLE_NAMES = ("table_name", "alias")
_TOKEN = re.compile(r"""'((?:[^']|'')*)'|"((?:[^"]|"")*)"|([^\W\d][\w.]*)""")
_MISSING = re.compile(r'Referenced (?:column|table) "(.+?)" (?:was )?not found|(?:find key|a column named) "(.+?)"')


def on_cases(session: CaseSession, text: str, run: Callable[[], T], *, placed: bool = False, retry: bool = True) -> T:
    """Run a query that reads `cases` (or `_placed_cases`), and warn of what the columns named in `text` hide.

    A filter can leave a view without a column that the archive has. The query then runs with nulls in its place,
    unless it cannot be run twice and `retry` is false.
    """
    try:
        result = run()
    except duckdb.BinderException:
        if not retry:
            raise
        session.redefine("_placed_cases" if placed else "cases", session.cases_sql(placed=placed, lenient=True))
        result = run()
    named = {name.lower() for name in _names(text)}
    named |= {word for name in named for word in name.split(".")[:1]} | {name.partition(".")[2] for name in named}
    warn_of_named_columns({name: column for name, column in session.case_columns().items() if name.lower() in named})
    return result


def leave_out_unused_joins(session: CaseSession, query: str, *, placed: bool = False) -> None:
    """Before a session's only query: spare it the joins for `request_id` and the labels if it cannot see them.

    DuckDB does not reliably drop an unused join, and these would take several times as long as the rest.
    """
    if any(name.replace('"', '""').lower() in query.lower() for name in ("request_id", *session.label_names)):
        return
    [(parsed,)] = session.connection.execute(f"select json_serialize_sql({literal(query)})").fetchall()
    if not _may_read_unnamed_columns(parsed):
        session.redefine("_placed_cases" if placed else "cases", session.cases_sql(placed=placed, joins=False))


def _may_read_unnamed_columns(parsed: str) -> bool:
    """By `*`, by position, by a natural join, or by a table's name, which stands for its whole row."""
    nodes: list[dict[str, Any]] = []

    def collect(node: dict[str, Any]) -> dict[str, Any]:
        nodes.append(node)
        return node

    json.loads(parsed, object_hook=collect)
    tables = {str(node.get(key)).lower() for node in nodes if node.get("type") == "BASE_TABLE" for key in _TABLE_NAMES}
    return any(
        node.get("error") is True
        or node.get("class") in ("STAR", "POSITIONAL_REFERENCE")
        or node.get("type") in ("SHOW_REF", "PIVOT")
        or node.get("ref_type") == "NATURAL"
        or node.get("column_name_alias")
        or (node.get("class") == "COLUMN_REF" and str(node["column_names"][-1]).lower() in {*tables, "cases"})
        for node in nodes
    )


def cause_of(error: duckdb.Error) -> str:
    """DuckDB's complaint as a clause, without the query around the user's text."""
    return str(error).partition("\n")[0].partition("Error: ")[2].removesuffix(" in FROM clause!").rstrip(".!")


def column_hint(session: CaseSession, text: str, error: str = "") -> str:
    """The columns that SQL text may have meant, spelled as SQL needs them; or else some that there are."""
    columns = [*session.case_columns(), *session.case_columns(flat=True), *session.label_names, *TRACE_COLUMNS]
    columns = list(dict.fromkeys(columns))
    typed = _names(text, with_strings=True)
    if missing := _MISSING.search(error):
        word = (missing[1] or missing[2]).lower()
        typed = [each for each in typed if word in (each.lower(), *each.lower().split("."))] or [word]
    # A column is also found by its last key, and a decision by its name.
    spellings = [(plain(each), name) for name in columns for each in (name, name.rpartition(".")[2])]
    titles = [item for model in session.models for item in model.decision_names.items()]
    spellings += [(plain(title), key) for key, title in titles if key in columns]
    known = list({spelling for spelling, _ in spellings})
    close = [each for word in typed for each in difflib.get_close_matches(plain(word), known, cutoff=0.7)]
    near = list(dict.fromkeys(name for each in close for spelling, name in spellings if spelling == each))
    listed = ", ".join(name if name.isidentifier() else identifier(name) for name in (near or columns)[:_LISTED])
    more = f" and {len(columns) - _LISTED:,} more" if len(columns) > _LISTED else ""
    found = f"Did you mean: {listed}?" if near else f"The columns of `cases`: {listed}{more}."
    return f"{found} A name with a dot or a space goes in \"double quotes\", and text in 'single quotes'."


def _names(text: str, *, with_strings: bool = False) -> list[str]:
    found = (
        quoted.replace('""', '"') or bare or (string if with_strings else "")
        for string, quoted, bare in _TOKEN.findall(text)
    )
    return [name for name in found if name]
