"""From an archive to a file of test cases."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl

from verdict_analytics.engine.columnar.documents import Path as FieldPath
from verdict_analytics.engine.program import Program
from verdict_analytics.errors import VerdictAnalyticsError, counted, unknown, warn
from verdict_analytics.gates.regression.case_file import write_cases
from verdict_analytics.gates.regression.picking import Picker
from verdict_analytics.gates.regression.suite import SuiteRun
from verdict_analytics.records.caveats import warn_of_gaps
from verdict_analytics.records.stored_models import programs
from verdict_analytics.replay.decide.context import Options
from verdict_analytics.replay.variants import Job, for_each_batch
from verdict_analytics.store.backends.address import Bucket
from verdict_analytics.store.locations import locate
from verdict_analytics.store.lookup import narrowed
from verdict_analytics.store.overwriting import refuse_to_overwrite
from verdict_analytics.store.session import Session
from verdict_analytics.store.source import Source

_VERSIONS = """
select model_id, model_hash, count(*) from traces group by all order by max(started_at) desc, model_hash"""


def export_tests(source: Source, out: str | Path, keep: Iterable[str]) -> pl.DataFrame:
    if isinstance(target := locate(out), Bucket):
        raise VerdictAnalyticsError(f"{out} is in a bucket. Tests belong beside the model, so name a local file.")
    refuse_to_overwrite(target, archive=source.root)
    with Session.open(source) as whole:
        program, other_versions = _newest_version(whole)
        warn_of_gaps(whole)
        source, model = narrowed(source, model_hash=program.model.hash), program.model
        picker = Picker(program, kept := [_path(program, field) for field in keep])
        job = Job(source, program, None, {model.hash: program}, Options("never"))
        # Each batch starts from what the earlier ones found, so they take turns.
        with ThreadPoolExecutor(1) as one_at_a_time:
            session = Session(source, whole.manifest, whole.connect)
            list(for_each_batch(lambda _, batch: picker.add(batch), session, job, one_at_a_time, "Export"))
    reasons = "; ".join(f"in {count:,}, {reason}" for reason, count in picker.left_out.most_common())
    if not (cases := picker.cases()):
        raise VerdictAnalyticsError(
            f"No trace of version {model.hash[:12]} can become a test case, so nothing was written: "
            f"{reasons or 'none passes on its own model'}. Choose traces that were recorded in full."
        )
    if unseen := [path for path in kept if path not in picker.kept_fields_seen]:
        raise VerdictAnalyticsError(f"No trace records {'.'.join(unseen[0])}, so it cannot be kept. Check its name.")
    write_cases(target, cases)
    if other_versions:
        warn(
            f"The cases are of version {model.hash[:12]}, which made the newest trace. That leaves out "
            f"{counted(other_versions, 'trace')} of other versions. Choose another with model_hash (--model-hash)."
        )
    if left_out := picker.left_out.total():
        warn(
            f"{left_out:,} of {counted(picker.traces, 'trace')} cannot become test cases, so a change that affects "
            f"only them is not caught: {reasons}."
        )
    if picker.unverified:
        warn(
            f"{counted(picker.unverified, 'chosen case')} did not pass on the model that recorded them and were "
            "dropped, so some changes that alter a recorded result are not caught."
        )
    summary = {
        "model_id": model.id,
        "model_hash": model.hash,
        "cases": len(cases),
        "traces": picker.traces - left_out,
        "left_out": left_out + other_versions,
        "coverage": SuiteRun.of(program, dict(enumerate(cases, 1))).coverage(),
    }
    return pl.DataFrame([summary])


def _newest_version(session: Session) -> tuple[Program, int]:
    """The model that made the newest trace, and how many traces other versions made."""
    versions = session.rows(_VERSIONS)
    if not versions:
        raise VerdictAnalyticsError("There are no traces to export tests from. Ingest some, or widen the filters.")
    if len(ids := sorted({model_id for model_id, _, _ in versions})) > 1:
        raise VerdictAnalyticsError(
            f"The traces are of several models: {', '.join(ids[:20])}. A file of tests is for one, so choose it with "
            f"where(model_id={ids[0]!r}), or --model-id {ids[0]}."
        )
    (model_id, model_hash, _), *others = versions
    if (program := programs(session, [model_hash]).get(model_hash)) is None:
        raise VerdictAnalyticsError(
            f"The newest trace was made by version {(model_hash or 'unknown')[:12]} of {model_id}, which is not in "
            "the archive, and the cases are chosen by its logic. Ingest that model file, or choose another version "
            "with model_hash (--model-hash)."
        )
    return program, sum(count for _, _, count in others)


def _path(program: Program, field: str) -> FieldPath:
    names = [data.binding for data in program.model.inputs]
    for name in names:
        if f"{field}.".startswith(f"{name}."):
            return (name, *field[len(name) :].split(".")[1:])
    raise unknown("input", field.partition(".")[0], names)
