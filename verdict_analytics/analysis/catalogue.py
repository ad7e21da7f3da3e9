"""The named questions: one SQL file each in queries/.

A file's first comment line says what it answers, and a `-- by:` line lists the columns that it can also group by.
Those replace whatever stands between `/*by*/` and `/*end*/`, so that the file runs by hand as it is.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import polars as pl

from verdict_analytics.costs import meta
from verdict_analytics.costs.caveats import warn_of_doubtful_costs
from verdict_analytics.costs.session import PricedSession
from verdict_analytics.errors import VerdictAnalyticsError, unknown
from verdict_analytics.paths import shipped
from verdict_analytics.records import caveats
from verdict_analytics.store.source import Source

By = str | Sequence[str] | None

_SLOT = re.compile(r"/\*by\*/.*?/\*end\*/")


@dataclass(frozen=True)
class Query:
    name: str
    text: str

    @property
    def description(self) -> str:
        return self.text.partition("\n")[0].removeprefix("-- ")

    @property
    def groupings(self) -> list[str]:
        found = re.search(r"^-- by: (.*)", self.text, re.MULTILINE)
        return found[1].split(", ") if found else []

    def sql(self, by: By = None) -> str:
        if by is None:
            return self.text
        typed = [name for each in ([by] if isinstance(by, str) else by) for name in str(each).split(",")]
        columns = dict.fromkeys(self._grouping(name.strip()) for name in typed)
        filled = " ".join(["/*by*/", *(f"{column}," for column in columns), "/*end*/"])
        return _SLOT.sub(lambda _: filled, self.text)

    def _grouping(self, name: str) -> str:
        takes_labels = "from llm_calls" in self.text
        label = name[len(meta.PREFIX) :]  # a label's letter case matters
        if name.lower().startswith(meta.PREFIX) and label and label.isprintable() and takes_labels:
            return meta.grouping(meta.PREFIX + label)
        if name.lower() not in self.groupings:
            known = [*self.groupings, "a label such as meta.team"] if takes_labels else self.groupings
            choices = f"Choose from: {', '.join(known)}" if known else "It takes no `by`"
            raise VerdictAnalyticsError(f"{self.name} cannot be grouped by {name.lower()!r}. {choices}.")
        return name.lower()


@cache
def _queries() -> dict[str, Query]:
    files = sorted(shipped("queries").glob("*.sql"))
    return {file.stem: Query(file.stem, file.read_text(encoding="utf-8")) for file in files}


def listing() -> pl.DataFrame:
    rows = [(query.name, query.description, ", ".join(query.groupings) or None) for query in _queries().values()]
    return pl.DataFrame(rows, dict.fromkeys(("name", "description", "by"), pl.String), orient="row")


def lookup(name: str) -> Query:
    if query := _queries().get(str(name).lower().replace("-", "_").removesuffix(".sql")):
        return query
    raise unknown("query", name, _queries())


def answer(source: Source, name: str, by: By = None) -> pl.DataFrame:
    lookup(name).sql(by)  # a mistake in the question comes before one in the archive
    with PricedSession.open(source) as session:
        return answer_in(session, name, by)


def answer_in(session: PricedSession, name: str, by: By = None) -> pl.DataFrame:
    query = lookup(name)
    frame = session.frame(session.reading_named_columns(query.sql(by)))
    if query.name != "coverage":  # which lists all of these
        caveats.warn_of_gaps(session)
    if query.name in ("rule_hits", "default_rates"):
        caveats.warn_of_unknown_versions(session, lists_rules=query.name == "rule_hits")
    if query.name in ("token_cost", "confidence"):
        caveats.warn_of_impossible_values(session)
        meta.warn_of_absent_labels(session, frame)
    if query.name == "token_cost" and frame.height:
        warn_of_doubtful_costs(session)
    return frame
