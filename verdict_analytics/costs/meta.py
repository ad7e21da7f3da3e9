"""Grouping calls by a label in `meta`, such as `meta.team` or `meta.service.name`."""

from difflib import get_close_matches

import polars as pl

from verdict_analytics.costs.session import PricedSession
from verdict_analytics.errors import warn
from verdict_analytics.store.database import identifier, literal

PREFIX = "meta."
_NAMES_SHOWN = 20


def grouping(column: str) -> str:
    """SQL for a label as text. A span's attribute has dots in its name, and a statement's `meta` nests objects."""
    key = column.removeprefix(PREFIX).replace("~", "~0").replace("/", "~1")
    found = [f"meta ->> {literal('/' + pointer)}" for pointer in dict.fromkeys((key, key.replace(".", "/")))]
    return f"coalesce({', '.join(found)}) as {identifier(column)}"


def warn_of_absent_labels(session: PricedSession, groups: pl.DataFrame) -> None:
    """A misspelt label would put the whole bill under null."""
    for column in groups.columns:
        if column.startswith(PREFIX) and groups.height and not groups[column].count():
            sql = "select distinct unnest(json_keys(meta)) from llm_calls order by all"
            names = [PREFIX + name for (name,) in session.rows(session.reading_named_columns(sql))]
            if near := get_close_matches(column, names, cutoff=0.75) or [
                n for n in names if column[len(PREFIX) :] in n
            ]:
                hint = f"Did you mean: {', '.join(near[:3])}?"
            else:
                hint = (
                    f"These calls have: {', '.join(names[:_NAMES_SHOWN])}." if names else "These calls have no labels."
                )
            if session.count("spans"):
                hint += " A span's label counts if it is on the innermost span of the call or on its resource."
            warn(f"No call has {column}. {hint}")
