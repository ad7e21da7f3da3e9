"""Runs every check of a file. One that cannot be computed is an error, and the others still run."""

import time
import warnings
from dataclasses import replace
from datetime import date
from pathlib import Path

import polars as pl

from verdict_analytics.analysis.explore.conditions import with_condition
from verdict_analytics.errors import VerdictAnalyticsError, VerdictAnalyticsWarning
from verdict_analytics.gates.checks import candidate, measures
from verdict_analytics.gates.checks.file import Check, read_checks
from verdict_analytics.store.locations import read_manifest
from verdict_analytics.store.lookup import narrowed
from verdict_analytics.store.source import Source
from verdict_analytics.times import bound

_MEASURES = {
    "fresh": measures.fresh,
    "metric": measures.metric,
    "drift": measures.drift,
    "budget": measures.budget,
    "replay": candidate.replay,
}
_COLUMNS = {"name": pl.String, "status": pl.String, "value": pl.Float64, "limit": pl.Float64, "message": pl.String}


def run_checks(source: Source, path: Path, now: str | date | None) -> pl.DataFrame:
    checks = read_checks(path)
    read_manifest(source.root)  # a wrong path is one error, and not one for each check
    if now is None:
        source = replace(source, now=time.time_ns())
    else:
        source = narrowed(replace(source, now=bound("now", now, source.tz)), until=now)
    return pl.DataFrame([_row(source, check) for check in checks], _COLUMNS, orient="row")


def _row(source: Source, check: Check) -> tuple[str, str, float | None, float | None, str]:
    # Nobody watches a nightly job's warnings, so what a check left out goes into its message.
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", VerdictAnalyticsWarning)
        try:
            reading = _MEASURES[check.kind](_filtered(source, check), check.settings)
            status, value, limit, message = (
                "pass" if reading.passed else "fail",
                reading.value,
                reading.limit,
                reading.message,
            )
        except VerdictAnalyticsError as error:
            status, value, limit, message = "error", None, check.settings.get("max"), str(error)
    left_out = dict.fromkeys(str(each.message) for each in caught if each.category is VerdictAnalyticsWarning)
    return check.name, status, value, limit, " ".join([message, *(each for each in left_out if each not in message)])


def _filtered(source: Source, check: Check) -> Source:
    filters = dict(check.filters)
    condition = filters.pop("where", None)
    view = narrowed(source, **filters)
    return view if condition is None else with_condition(view, condition)
