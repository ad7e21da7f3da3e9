"""Running a user's SQL on `cases`, and saying what is wrong with it when it names a column that is not there."""

import difflib
import re
from collections.abc import Callable
from typing import TypeVar

import duckdb

from verdict_analytics.costs.session import PricedSession
from verdict_analytics.records.cases.caveats import warn_of_named_columns
from verdict_analytics.records.cases.columns import TRACE_COLUMNS
from verdict_analytics.records.cases.session import CaseSession
from verdict_analytics.records.decision_names import plain
from verdict_analytics.store.database import identifier

T = TypeVar("T")

_LISTED = 12
_TOKEN = re.compile(r"""'((?:[^']|'')*)'|"((?:[^"]|"")*)"|([^\W\d][\w.]*)""")
_MISSING = re.compile(r'Referenced (?:column|table) "(.+?)" (?:was )?not found|(?:find key|a column named) "(.+?)"')


class SqlSession(PricedSession, CaseSession):
    """Every table that a user's SQL can name."""

    derived = {**PricedSession.derived, **CaseSession.derived}  # noqa: RUF012 - a ClassVar of Session

    def leave_undefined(self, table: str) -> None:
        """Keep a table's name free for the user's own CREATE."""
        self._defined.add(table)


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
        view = "_placed_cases" if placed else "cases"
        sql = session.cases_sql(placed=placed, lenient=True)
        session.connection.execute(f"create or replace temp view {view} as {sql}")
        result = run()
    named = {name.lower() for name in _names(text)}
    named |= {word for name in named for word in name.split(".")[:1]} | {name.partition(".")[2] for name in named}
    warn_of_named_columns({name: column for name, column in session.case_columns().items() if name.lower() in named})
    return result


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
