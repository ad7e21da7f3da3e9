"""A metric: the user's SQL aggregate over `cases`. This reads one, runs it, and says what is wrong with it."""

import difflib
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import duckdb
import polars as pl

from verdict_analytics.analysis.explore.case_queries import cause_of, column_hint, leave_out_unused_joins, on_cases
from verdict_analytics.costs.session import PricedSession
from verdict_analytics.errors import VerdictAnalyticsError, warn
from verdict_analytics.records.caveats import warn_of_rejects
from verdict_analytics.store.database import literal

SqlNode = dict[str, Any]  # of the tree that DuckDB parses a query into

_EXAMPLE = "avg((routing = 'decline')::int)"
_MAX_COMPARED = 1000  # results among which a near spelling is looked for
_NULL_TESTS = (
    "OPERATOR_COALESCE",
    "OPERATOR_IS_NULL",
    "OPERATOR_IS_NOT_NULL",
    "COMPARE_DISTINCT_FROM",
    "COMPARE_NOT_DISTINCT_FROM",
)


@dataclass(frozen=True)
class Metric:
    name: str  # "" for a metric that stands alone, as in a check
    sql: str
    columns: frozenset[str]  # those that it names, as it spells them
    reads_every_column: bool  # as with `*`
    compared_texts: frozenset[tuple[str, str]]  # each column, or field of one, and a text that it is compared with
    null_tested: frozenset[str]  # in lower case, the columns inside a `coalesce`, an `is null` or the like

    def reads(self, column: str) -> bool:
        return self.reads_every_column or column.lower() in map(str.lower, self.columns)

    def ignores_nulls(self, column: str) -> bool:
        """Whether it reads the column without saying what a null there means."""
        return self.reads(column) and column.lower() not in self.null_tested


class MetricError(VerdictAnalyticsError):
    """A metric cannot be computed on some cases."""


def read_metrics(session: PricedSession, given: object) -> list[Metric]:
    if given is None:
        return []
    if not isinstance(given, Mapping) or not all(isinstance(name, str) and name for name in given):
        raise VerdictAnalyticsError(f'`metrics` gives each metric a name, like {{"declines": "{_EXAMPLE}"}}.')
    return [read_metric(session, name, sql) for name, sql in given.items()]


def read_metric(session: PricedSession, name: str, sql: object) -> Metric:
    if not isinstance(sql, str) or not sql.strip():
        raise _refusal(name, f"it is {sql!r}", f"Write it as SQL text, such as {_EXAMPLE}.")
    sql = sql.strip().removesuffix(";")
    nodes: list[SqlNode] = []

    def collect(node: SqlNode) -> SqlNode:
        nodes.append(node)
        return node

    [(text,)] = session.connection.execute(f"select json_serialize_sql({literal(_query([sql]))})").fetchall()
    parsed = json.loads(text, object_hook=collect)
    if parsed["error"] or [len(each["node"].get("select_list", ())) for each in parsed["statements"]] != [2]:
        cause = parsed.get("error_message", "it is more than one expression")
        raise _refusal(name, cause, f"Write one SQL aggregate over `cases`, such as {_EXAMPLE}.")
    tables = [node for node in nodes if node.get("type") == "BASE_TABLE"]
    aliases = {str(node["alias"] or node["table_name"]).lower() for node in tables}

    def path(node: SqlNode) -> list[str]:
        first, *rest = node["column_names"]
        return rest if first.lower() in aliases else [first, *rest]

    paths = [path(node) for node in nodes if node.get("class") == "COLUMN_REF"]
    reads_all = [] in paths or any(node.get("class") in ("STAR", "POSITIONAL_REFERENCE") for node in nodes)
    compared = set()
    for operands in filter(None, map(_compared_operands, nodes)):
        texts = [each["literal"]["text"] for each in operands if each.get("literal", {}).get("kind") == "STRING"]
        if texts and all(each["class"] == "CONSTANT" for each in operands):
            cause = f"it compares the text {literal(texts[0])} with another constant, and not with a column"
            raise _refusal(name, cause, column_hint(session, sql))
        named = [".".join(path(each)) for each in operands if each["class"] == "COLUMN_REF"]
        compared |= {(column, each) for column in named for each in texts}
    tested = (path(column) for node in nodes if node.get("type") in _NULL_TESTS for column in _columns_in(node))
    columns, null_tested = frozenset(each[0] for each in paths if each), (each[0].lower() for each in tested if each)
    return Metric(name, sql, columns, reads_all, frozenset(compared), frozenset(null_tested))


def _columns_in(part: object) -> Iterator[SqlNode]:
    if isinstance(part, dict) and part.get("class") == "COLUMN_REF":
        yield part
    elif isinstance(part, dict | list):
        for inner in part.values() if isinstance(part, dict) else part:
            yield from _columns_in(inner)


def _compared_operands(node: SqlNode) -> list[SqlNode]:
    if node.get("type") in ("COMPARE_EQUAL", "COMPARE_NOTEQUAL"):
        return [node["left"], node["right"]]
    return list(node["children"]) if node.get("type") in ("COMPARE_IN", "COMPARE_NOT_IN") else []


def measure_recorded(session: PricedSession, metric: Metric) -> tuple[int, int, object]:
    """On the cases as they were recorded: how many there are, how many of them failed, and the metric's value."""
    query = _query(["count(error)", metric.sql])
    try:
        leave_out_unused_joins(session, query)
        row = _one_row(on_cases(session, metric.sql, lambda: session.frame(query)), [metric])
    except duckdb.Error as error:
        raise _failure(session, metric, error) from None
    warn_of_rejects(session)
    _warn_of_misspelt_results(session, metric)
    traces, failed, value = row.row(0)
    return traces, failed, value


def _warn_of_misspelt_results(session: PricedSession, metric: Metric) -> None:
    """A result may well be absent from a short period, so only a text that is close to a given one is doubted."""
    results = {
        name.lower(): shared.of_model
        for name, shared in session.case_columns(flat=True).items()
        if shared.type == "VARCHAR" and all(own.kind == "output" for own in shared.of_model.values())
    }
    for name, text in sorted(metric.compared_texts):
        columns = results.get(name.lower(), {}).items()
        texts = {each for model, own in columns for each in model.values(own).coded()[1].to_pylist()}
        given = [json.loads(each) for each in texts if each and each.startswith('"')]
        if text not in given and (near := difflib.get_close_matches(text.lower(), given[:_MAX_COMPARED], 1, 0.8)):
            warn(f"{name} is never {literal(text)} in these traces. Did you mean {literal(near[0])}?")


def measure(session: PricedSession, metrics: Sequence[Metric], cases: pl.DataFrame, where: str) -> pl.DataFrame:
    """One row, with each metric on these cases. `where` names them in an error, as in "for strict"."""
    session.register("cases", cases.to_arrow())
    try:
        row = _one_row(session.frame(_query([metric.sql for metric in metrics])), metrics)
    except duckdb.Error as error:
        if len(metrics) == 1:
            raise _failure(session, metrics[0], error, where) from None
        return pl.concat([measure(session, [metric], cases, where) for metric in metrics], how="horizontal")
    row = row.select(pl.nth(place).alias(metric.name) for place, metric in enumerate(metrics, 1))
    return row.cast({pl.selectors.decimal(): pl.Float64}).fill_nan(None)


def _query(expressions: Sequence[str]) -> str:
    # count(*) makes it an aggregate query. The line breaks keep a comment from swallowing the rest.
    listed = ", ".join(f"(\n{sql}\n) as __{place}" for place, sql in enumerate(expressions))
    return f"select count(*) as __traces, {listed} from cases"


def _one_row(frame: pl.DataFrame, metrics: Sequence[Metric]) -> pl.DataFrame:
    if len(frame) != 1:
        names = " or ".join(metric.name for metric in metrics)
        raise _refusal(names, f"it gives {len(frame):,} rows", "Write an aggregate that gives one number.")
    return frame


def _failure(session: PricedSession, metric: Metric, error: duckdb.Error, where: str = "") -> MetricError:
    cause = cause_of(error)
    if "must appear in the GROUP BY" in cause:
        return _refusal(metric.name, "it is not an aggregate", f"Write one, such as {_EXAMPLE}.")
    is_about_a_name = any(words in cause for words in ("not found", "find key", "column named", "Ambiguous"))
    remedy = column_hint(session, metric.sql, str(error)) if is_about_a_name else "Correct its SQL."
    return _refusal(metric.name, cause or str(error), remedy, where)


def _refusal(name: str, cause: str, remedy: str, where: str = "") -> MetricError:
    subject = " ".join(filter(None, ("The metric", name and repr(name), "cannot be computed", where)))
    return MetricError(f"{subject}: {cause}. {remedy}")
