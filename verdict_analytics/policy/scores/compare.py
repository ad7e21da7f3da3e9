"""Whole models, side by side."""

import os
from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import replace

import polars as pl

from verdict_analytics.engine.program import Program
from verdict_analytics.errors import VerdictAnalyticsError, warn
from verdict_analytics.loaded.model import ModelSource, warn_of_faults
from verdict_analytics.policy.scores.scorecard import Contenders, Scorecard, Scoring
from verdict_analytics.replay.decide.context import Agents
from verdict_analytics.replay.inputs.supplied import read_supplement
from verdict_analytics.replay.run import start
from verdict_analytics.store.source import Source


def compare(
    source: Source,
    models: object,
    metrics: object,
    baseline: ModelSource | None,
    inputs: object,
    agents: Agents,
    same_traces: bool,
    executor: Executor | None,
) -> Scorecard:
    named = _named(models)
    first, *others = named.values()
    with start.started(source, first, baseline, None, start.options(agents, False), True) as (session, job):
        stored = start.stored_models(session)
        programs = [job.candidate, *(start.program_from(model, stored) for model in others)]
        # Any of the models may be a version that recorded some traces, although the archive lacks it.
        recorded = {full for part in session.parts("traces") for _, full in part.models}
        versions = {each.model.hash: Program(each.model) for each in programs if each.model.hash in recorded}
        job = replace(job, versions=versions | job.versions)
        in_use = [*job.versions.values(), *filter(None, [job.baseline])]
        for name, program in zip(named, programs, strict=True):
            start.refuse_unparsable(program, in_use, "Correct it.")
            if program is not job.candidate:
                warn_of_faults(program)
            if program.model.id != job.candidate.model.id:
                warn(f"{name!r} is the model {program.model.id}, and the first is {job.candidate.model.id}.")
        if inputs is not None:
            job = replace(job, supplement=read_supplement(session, inputs, [*programs, *in_use]))
        contenders = Contenders(pl.DataFrame({"model": list(named)}), list(named), programs.__getitem__)
        with Scoring.open(session, job, metrics, executor) as scoring:
            return scoring.score(contenders, scoring.live_program(programs), "Compare", same_traces=same_traces)


def _named(models: object) -> dict[str, ModelSource]:
    if isinstance(models, list | tuple) and all(isinstance(each, str | os.PathLike) for each in models):
        models = {os.fspath(each): each for each in models}
    if not isinstance(models, Mapping) or not models:
        raise VerdictAnalyticsError('`models` gives each model a name, like {"live": "live.dmn", "new": "new.dmn"}.')
    return {str(name): model for name, model in models.items()}
