"""From a user's arguments to a job: find the models, choose the traces, and refuse what cannot work."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from verdict_analytics.engine.program import Program
from verdict_analytics.errors import VerdictAnalyticsError, unknown, warn
from verdict_analytics.feel.dialects import VERDICT, dialect_named
from verdict_analytics.loaded.model import ModelSource, load_model, program_of, warn_of_faults
from verdict_analytics.model.read import read_model, read_model_file
from verdict_analytics.records.caveats import warn_of_gaps
from verdict_analytics.replay.decide.context import Agents, Options
from verdict_analytics.replay.inputs.supplied import read_supplement
from verdict_analytics.replay.run.job import Job
from verdict_analytics.replay.run.override_arguments import read_overrides
from verdict_analytics.store.parts import read_parts, require_sound
from verdict_analytics.store.session import Session
from verdict_analytics.store.source import Source

_HASH = re.compile(r"[0-9a-fA-F]{4,64}")
_ALLOW_UNPARSABLE = "Correct it, or pass allow_unparsable=True (--allow-unparsable) to see what Verdict would do."


def options(agents: Agents, recompute: bool) -> Options:
    if not callable(agents) and agents not in ("recorded", "fallback"):
        raise VerdictAnalyticsError(f'agents={agents!r} is not known. Pass "recorded", "fallback" or a function.')
    return Options("never" if recompute else "always", agents)


@contextmanager
def started(
    source: Source,
    model: ModelSource,
    baseline: ModelSource | None,
    inputs: object,
    how: Options,
    allow_unparsable: bool,
    dialect: str | None = None,
    overrides: object = None,
) -> Iterator[tuple[Session, Job]]:
    """The job, and a session on its traces that keeps their parts in place."""
    with Session.open(source) as whole:
        stored = stored_models(whole)
        candidate = program_from(model, stored, dialect)
        model_id = _model_id(whole, candidate)
        source = replace(source, selection=replace(source.selection, model_ids=frozenset([model_id])))
        session = Session(source, whole.manifest, whole.connect)
        hashes = {
            full
            for part in session.parts("traces")
            for own, full in part.models
            if source.selection.takes_model(own, full)
        }
        versions = {
            full: _in_verdicts_dialect(candidate) if full == candidate.model.hash else _read(stored[full])
            for full in hashes & {*stored, candidate.model.hash}
            if full
        }
        before = None if baseline is None else program_from(baseline, stored)
        if before and before.model.hash in hashes:
            recorded = versions.setdefault(before.model.hash, _in_verdicts_dialect(before))
            before = recorded if before.dialect is VERDICT else before
        if not allow_unparsable:
            refuse_unparsable(candidate, [*versions.values(), *([before] if before else [])])
        for program in dict.fromkeys(filter(None, (candidate, before))):
            warn_of_faults(program)
        if before and before.model.id not in (model_id, candidate.model.id):
            warn(f"The baseline is the model {before.model.id}, and these traces are of {model_id}.")
        warn_of_gaps(session)
        programs = [program for program in (candidate, before, *versions.values()) if program]
        supplement = None if inputs is None else read_supplement(session, inputs, programs)
        replaced = () if overrides is None else read_overrides(session, overrides, candidate, supplement)
        yield session, Job(source, candidate, before, versions, how, supplement, replaced, kept={})


def refuse_unparsable(candidate: Program, earlier: list[Program], remedy: str = _ALLOW_UNPARSABLE) -> None:
    """Such a cell matches everything, so it would decide the replay. One that is already in use does so today."""
    inherited = {fault.source.text for program in earlier for fault in program.parsed.unparsable}
    if faults := [fault for fault in candidate.parsed.unparsable if fault.source.text not in inherited]:
        lines = [f"- {fault}." for fault in faults[:10]] + [f"- and {len(faults) - 10} more."] * (len(faults) > 10)
        raise VerdictAnalyticsError(
            "\n".join([f"{candidate.model.filename} has text that does not parse:", *lines, remedy])
        )


def stored_models(session: Session) -> dict[str, pa.Table]:
    parts = [part for part in session.manifest.parts if part.table == "models"]
    require_sound(session.source.root, parts)
    models = read_parts(session.source.root, "models", parts, ["model_hash", "file", "source"])
    return {full: models.slice(row, 1) for row, full in enumerate(models["model_hash"].to_pylist())}


def _read(row: pa.Table) -> Program:
    return Program(read_model(row["source"][0].as_py(), row["file"][0].as_py()))


def _in_verdicts_dialect(program: Program) -> Program:
    """Every trace was recorded by Verdict, so the version that recorded it runs in that dialect."""
    return program if program.dialect is VERDICT else Program(program.model)


def program_from(model: ModelSource, stored: dict[str, pa.Table], dialect: str | None = None) -> Program:
    """The model that a user named. Without a dialect, a loaded model keeps its own, and any other has Verdict's."""
    program = _program(model, stored)
    wanted = program.dialect if dialect is None else dialect_named(dialect)
    return program if wanted is program.dialect else Program(program.model, wanted)


def _program(model: ModelSource, stored: dict[str, pa.Table]) -> Program:
    """A file, a loaded model, or the start of the hash of a model in the archive."""
    if isinstance(model, str | Path):
        if not _HASH.fullmatch(str(model)) or Path(model).exists():
            return Program(read_model_file(model))
        matches = [full for full in stored if full.startswith(str(model).lower())]
        if len(matches) > 1:
            raise VerdictAnalyticsError(
                f"More than one model hash starts with {model}: {', '.join(matches)}. Give more."
            )
        if not matches:
            raise VerdictAnalyticsError(
                f"{unknown('model hash', str(model), stored)} Ingest the model, or give its file."
            )
        return _read(stored[matches[0]])
    return program_of(load_model(model))


def _model_id(session: Session, candidate: Program) -> str:
    """The candidate's, unless a filter names exactly one other."""
    present = {model_id for part in session.manifest.parts if part.table == "traces" for model_id, _ in part.models}
    chosen, wanted = session.selection.model_ids, candidate.model.id
    if chosen is not None and len(chosen) == 1:
        return next(iter(chosen))
    if wanted in (present if chosen is None else chosen):
        return wanted
    ids = sorted(present if chosen is None else chosen)
    if not ids:
        raise VerdictAnalyticsError(
            f"There are no traces to replay, of {wanted} or of any other model. Ingest some first."
        )
    raise VerdictAnalyticsError(
        f"No trace has the candidate's model id, {wanted}. The traces are of: {', '.join(ids[:20])}. To replay "
        f"one of those on it, choose it with where(model_id={ids[0]!r}), or --model-id {ids[0]}."
    )
