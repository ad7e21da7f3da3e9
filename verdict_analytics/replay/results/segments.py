"""Each trace's value of a name in `by` or `weight`: a label, an input, a decision, a period or a column."""

from functools import partial

import polars as pl

from verdict_analytics.analysis.ranked_values import bands
from verdict_analytics.engine.columnar import spelling
from verdict_analytics.engine.columnar.documents import Documents, Path
from verdict_analytics.errors import VerdictAnalyticsError, counted, unknown, warn
from verdict_analytics.model import elements as el
from verdict_analytics.records.cases.session import CaseSession
from verdict_analytics.replay.inputs.gaps import rows_of
from verdict_analytics.replay.kept.state import SCHEMAS, State
from verdict_analytics.replay.results.plain_values import at_field, plain
from verdict_analytics.replay.variants import CaseBatch, Job, Variant, for_each_batch
from verdict_analytics.store.database import identifier
from verdict_analytics.user_files.table import UserTable

_OF_TRACES = [name for name in SCHEMAS["traces"] if name not in ("trace_id", "before", "after")]
_PERIODS = {"day": "1d", "week": "1w", "month": "1mo"}


def values_of(state: State, name: str, wanted: pl.DataFrame, labels: UserTable | None, in_bands: bool) -> pl.DataFrame:
    """`trace_id` and the name's value, for at least the `wanted` traces. Bands are cut from all the replay's traces."""
    if labels and name in labels.frame.columns:
        frame = labels.frame.select("trace_id", name)
    elif (texts := _json_values(state, name, wanted)) is None:
        frame = _typed_values(state, name, labels.frame.columns if labels else [])
    elif in_bands:
        return texts.with_columns(bands(texts[name]))
    else:
        texts = texts.join(wanted, on="trace_id", how="semi")
        return texts.with_columns(plain(texts[name]))
    if not in_bands:
        return frame
    column = pl.col(name)
    if frame[name].dtype.is_float():
        spelled = spelling.number_texts(column.cast(pl.Float64).fill_nan(None))
    elif frame[name].dtype.is_numeric() or frame[name].dtype == pl.Boolean:
        spelled = column.cast(pl.String)
    else:
        spelled = spelling.string_texts(column.cast(pl.String))
    return frame.with_columns(bands(frame.select(spelled.alias(name)).to_series()))


def _json_values(state: State, name: str, wanted: pl.DataFrame) -> pl.DataFrame | None:
    """Those of an input, or of a decision before. None if the name is neither."""
    for data in sorted(state.job.candidate.model.inputs, key=lambda data: -len(data.binding)):
        if name == data.binding or name.startswith(f"{data.binding}."):
            return _input_texts(state.job, wanted, name, data, tuple(name[len(data.binding) :].split(".")[1:]))
    if name in (*_PERIODS, *_OF_TRACES) and not state.job.candidate.graph.find(name, el.Decision):
        return None
    if not any(state.job.candidate.graph.find(start, el.Decision) for start in _starts(name)):
        return None
    field = state.decision_field(name)
    rows = state.scan("decisions", decisions=[field.decision_id]).select("trace_id", "before").collect()
    return rows.select("trace_id", at_field([rows["before"]], field)[0].texts.alias(name))


def _starts(name: str) -> list[str]:
    words = name.split(".")
    return [".".join(words[:end]) for end in range(1, len(words) + 1)]


def _typed_values(state: State, name: str, other_names: list[str]) -> pl.DataFrame:
    traces = state.scan("traces")
    if name in _PERIODS:
        local = pl.col("started_at").dt.convert_time_zone(state.job.source.tz).dt.date()
        return traces.select("trace_id", local.dt.truncate(_PERIODS[name]).alias(name)).collect()
    if name in _OF_TRACES:
        return traces.select("trace_id", name).collect()
    with CaseSession.open(state.job.source) as session:
        of_cases = [*session.label_names, *session.case_columns(), "request_id"]
        if name in of_cases:
            return session.frame(f"select trace_id, {identifier(name)} from cases")
    raise unknown("input, label, decision or column", name, [*_OF_TRACES, *_PERIODS, *of_cases, *other_names])


def _input_texts(job: Job, wanted: pl.DataFrame, name: str, data: el.InputData, path: Path) -> pl.DataFrame:
    with CaseSession.open(job.source) as session:
        found = for_each_batch(partial(_read_input, data, path), session, job, label="Reading inputs")
        frame = pl.concat([pl.DataFrame(schema={"trace_id": pl.String, "value": pl.String}), *found])
    if not (frame["value"] != "null").any() and len(frame):
        raise VerdictAnalyticsError(
            f"No replayed trace has a value for {name}. Check its spelling; `cases` lists the inputs."
        )
    if hidden := frame.filter(pl.col("value").is_null()).join(wanted, on="trace_id", how="semi").height:
        warn(f"{name} was not recorded, or was redacted, in {counted(hidden, 'trace')}, where it shows as null.")
    return frame.rename({"value": name})


def _read_input(data: el.InputData, path: Path, job: Job, batch: CaseBatch) -> pl.DataFrame:
    """As it was recorded or supplied, whatever the overrides."""
    values = Documents.repeat(None, batch.size)
    if context := batch.context(Variant(job.candidate)):
        value = context.input(data)
        values = value.written.at(path).or_null().only(~rows_of(value.gaps([path]), batch.size))
    return pl.DataFrame({"trace_id": batch.trace_ids, "value": values.texts})
