"""Every combination of the values of some knobs."""

import math
from collections.abc import Iterable, Mapping, Sized
from concurrent.futures import Executor
from itertools import islice, product
from typing import Any

import polars as pl

from verdict_analytics.engine.program import Program
from verdict_analytics.errors import VerdictAnalyticsError, unknown
from verdict_analytics.loaded.model import ModelSource
from verdict_analytics.policy.scores.scorecard import Contenders, Scorecard, Scoring
from verdict_analytics.replay.decide.context import Agents
from verdict_analytics.replay.edits import Knob, set_together
from verdict_analytics.replay.run import start
from verdict_analytics.replay.sweep import value_series
from verdict_analytics.store.source import Source

MAX_COMBINATIONS = 10_000

_PLACE = {"rule": None, "column": None, "entry": "", "literal": None}  # what a knob may say, and its defaults
_EXAMPLE = '{"good": dict(decision="credit_rating", literal=670, values=[650, 670, 690])}'


def grid(
    source: Source,
    model: ModelSource,
    knobs: object,
    metrics: object,
    baseline: ModelSource | None,
    inputs: object,
    agents: Agents,
    same_traces: bool,
    executor: Executor | None,
) -> Scorecard:
    settings = _settings(knobs)
    values = _values({name: each["values"] for name, each in settings.items()})
    with start.started(source, model, baseline, inputs, start.options(agents, False), False) as (session, job):
        made = {name: _knob(job.candidate, name, settings[name], values[name]) for name in settings}

        start_from, combinations = job.candidate, list(product(*values.values()))

        def program(row: int) -> Program:
            return set_together(start_from, dict(zip(made.values(), combinations[row], strict=True)))

        shown = [value_series(each).to_list() for each in values.values()]
        keys = pl.DataFrame(list(product(*shown)), list(values), orient="row")
        titles = [", ".join(f"{name} = {value}" for name, value in row.items()) for row in keys.iter_rows(named=True)]
        with Scoring.open(session, job, metrics, executor) as scoring:
            live = scoring.live_program([job.candidate])
            return scoring.score(Contenders(keys, titles, program), live, "Grid", same_traces=same_traces)


def _settings(knobs: object) -> dict[str, Mapping[str, Any]]:
    if not isinstance(knobs, Mapping) or not knobs or not all(isinstance(each, Mapping) for each in knobs.values()):
        raise VerdictAnalyticsError(f"`knobs` gives each knob a name, a place and its values, like {_EXAMPLE}.")
    known = ["decision", "values", *_PLACE]
    for name, settings in knobs.items():
        if stray := [key for key in settings if key not in known]:
            raise VerdictAnalyticsError(f"The knob {name!r}: {unknown('setting', stray[0], known)}")
        if missing := [key for key in ("decision", "values") if key not in settings]:
            raise VerdictAnalyticsError(f"The knob {name!r} has no `{missing[0]}`. Write it like {_EXAMPLE}.")
    return {str(name): settings for name, settings in knobs.items()}


def _values(given: dict[str, Any]) -> dict[str, list[Any]]:
    """Each knob's distinct values. A grid that is too large is refused before any of it is made."""
    values, sizes = {}, []
    for name, each in given.items():
        listed = [] if isinstance(each, str) or not isinstance(each, Iterable) else islice(each, MAX_COMBINATIONS + 1)
        listed = list(listed)
        if not listed or any(isinstance(value, list | dict | set) for value in listed):
            raise VerdictAnalyticsError(f"The `values` of the knob {name!r} are a list, such as range(700, 790, 10).")
        values[name] = list(dict.fromkeys(listed))
        is_long = len(listed) > MAX_COMBINATIONS
        sizes.append((len(each) if isinstance(each, Sized) else len(listed)) if is_long else len(values[name]))
    if (size := math.prod(sizes)) > MAX_COMBINATIONS:
        at_least = "" if all(isinstance(each, Sized) for each in given.values()) else "at least "
        raise VerdictAnalyticsError(
            f"This grid has {at_least}{size:,} combinations ({' × '.join(f'{n:,}' for n in sizes)}), and the limit is "
            f"{MAX_COMBINATIONS:,}. Take wider steps, and then a finer grid around the best."
        )
    return values


def _knob(program: Program, name: str, settings: Mapping[str, Any], values: list[Any]) -> Knob:
    """Each value is tried here, so that a bad one is refused before the first replay."""
    try:
        knob = Knob(program, settings["decision"], *(settings.get(key, default) for key, default in _PLACE.items()))
        for value in values:
            knob.set_to(value)
    except VerdictAnalyticsError as error:
        raise VerdictAnalyticsError(f"The knob {name!r}: {error}") from None
    knob.warn_of_other_side()
    return knob
