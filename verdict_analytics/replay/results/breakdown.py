"""Cutting a replay's rows by what the user names: transitions by segment, and numeric deltas."""

import json
from collections.abc import Sequence
from functools import partial
from typing import Any

import polars as pl

from verdict_analytics.engine.columnar.arrays import mask, where
from verdict_analytics.engine.columnar.documents import Documents, Path
from verdict_analytics.engine.columnar.spelling import json_text
from verdict_analytics.errors import VerdictAnalyticsError, counted, unknown, warn
from verdict_analytics.model import elements as el
from verdict_analytics.replay.inputs.gaps import rows_of
from verdict_analytics.replay.inputs.keyed import by_trace
from verdict_analytics.replay.results.state import SCHEMAS, State
from verdict_analytics.replay.variants import CaseBatch, Job, Variant, for_each_batch
from verdict_analytics.store.session import Session
from verdict_analytics.user_files.table import UserTable

_OF_TRACES = [name for name in SCHEMAS["traces"] if name not in ("trace_id", "before", "after")]
_PERIODS = {"day": "1d", "week": "1w", "month": "1mo"}
_OWN = ("trace_id", "decision_id", "before", "after", "traces", "weight", "unweighted")


def plain(*columns: pl.Series) -> list[pl.Series]:
    """JSON texts as the one type that they all have. Where they have none, they are text, and strings lose their
    quotes unless that would make "7" look like 7."""
    texts = [column.replace("null", None) for column in columns]
    every = pl.concat([column.rename("") for column in texts]).drop_nulls()
    if every.str.starts_with('"').all():
        return [column.str.json_decode(pl.String) for column in texts]
    if every.is_in(["true", "false"]).all():
        return [column == "true" for column in texts]
    for dtype in (pl.Int64, pl.Float64):
        if not every.cast(dtype, strict=False).has_nulls():
            return [column.cast(dtype) for column in texts]
    bare = [where(mask(column.str.starts_with('"')), column).str.json_decode(pl.String) for column in texts]
    if pl.concat([column.rename("") for column in bare]).is_in(every.implode()).any():
        return texts
    return [strings.fill_null(column) for strings, column in zip(bare, texts, strict=True)]


def holds(column: str, value: object) -> pl.Expr:
    """Whether JSON text is this value, as `plain` or a summary shows it."""
    texts = pl.col(column).fill_null("null")
    if isinstance(value, int | float) and not isinstance(value, bool):
        return texts.cast(pl.Float64, strict=False) == value
    spelled = texts == json_text(value)
    # Text is itself JSON where the decision's values are of several types.
    return (
        pl.when((texts == value).any()).then(texts == value).otherwise(spelled) if isinstance(value, str) else spelled
    )


def transitions(
    state: State, rows: pl.LazyFrame, by: Sequence[str], weight: str | None, labels: object
) -> pl.DataFrame:
    """`rows` are some of `decisions`."""
    if taken := [name for name in by if name in _OWN]:
        raise VerdictAnalyticsError(f"by={taken[0]!r} is a column of the answer itself. Rename it in `labels`.")
    if labels is not None and not (by or weight):
        raise VerdictAnalyticsError("`labels` is used through `by` or `weight`. Name one of its columns there.")
    rows = rows.select("trace_id", "decision_id", pl.col("before", "after").fill_null("null"))
    measures = [pl.len().cast(pl.Int64).alias("traces")]
    if by or weight:
        rows = _with_values(state, rows, [*dict.fromkeys([*by, *([weight] if weight else [])])], weight, labels)
    if weight:
        each = pl.col("weight")
        measures += [pl.when(each.count() > 0).then(each.sum()), each.null_count().cast(pl.Int64).alias("unweighted")]
    frame = rows.group_by("decision_id", *by, "before", "after").agg(measures).collect()
    return frame.with_columns(plain(frame["before"], frame["after"])).sort(
        "decision_id", *by, "before", "after", nulls_last=True
    )


def _with_values(
    state: State, rows: pl.LazyFrame, names: list[str], weight: str | None, labels: object
) -> pl.LazyFrame:
    labelled = None
    if labels is not None:
        with Session.open(state.job.source) as session:
            labelled = by_trace(session, labels, "labels", names)
        if (
            lacking := rows.select("trace_id")
            .unique()
            .join(labelled.frame.lazy(), on="trace_id", how="anti")
            .collect()
            .height
        ):
            warn(f"`labels` has no row for {counted(lacking, 'trace')} counted here, whose labels are therefore null.")
    for name in names:
        values = _values(state, rows, name, labelled, is_weight=name == weight)
        if name == weight:
            if not (values[name].dtype.is_numeric() or values[name].dtype == pl.Boolean or not values[name].count()):
                raise VerdictAnalyticsError(f"weight={weight!r} is not a number in every trace. Name a numeric value.")
            values = values.with_columns(weight=pl.col(name).cast(pl.Float64).fill_nan(None))
        rows = rows.join(values.lazy(), on="trace_id", how="left")
    return rows


def _values(
    state: State, rows: pl.LazyFrame, name: str, labelled: UserTable | None, *, is_weight: bool
) -> pl.DataFrame:
    """`trace_id` and that name's value."""
    traces, program = state.scan("traces"), state.job.candidate
    if labelled and name in labelled.frame.columns:
        frame = labelled.frame.select("trace_id", name)
        if labelled.separator and is_weight:
            numbers = frame[name].cast(pl.Float64, strict=False)
            for row in (numbers.is_null() & frame[name].is_not_null()).arg_true().head(1):
                raise labelled.fault(row, f"{name}: {frame[name][row]!r} is not a plain number. Write it like 1234.5.")
            return frame.with_columns(numbers)
        return frame
    for data in sorted(program.model.inputs, key=lambda data: -len(data.binding)):
        if name == data.binding or name.startswith(f"{data.binding}."):
            return _input_values(state.job, rows, name, data, tuple(name[len(data.binding) :].split(".")[1:]))
    if decision := program.graph.find(name, el.Decision):
        frame = (
            state.scan("decisions")
            .filter(decision_id=decision.id)
            .select("trace_id", pl.col("before").alias(name))
            .collect()
        )
        return frame.with_columns(plain(frame[name]))
    if name in _PERIODS:
        local = pl.col("started_at").dt.convert_time_zone(state.job.source.tz).dt.date()
        return traces.select("trace_id", local.dt.truncate(_PERIODS[name]).alias(name)).collect()
    if name in _OF_TRACES:
        return traces.select("trace_id", name).collect()
    known = [*_OF_TRACES, *_PERIODS, *(d.id for d in program.decisions), *(row[0] for row in state.tally.rows("field"))]
    raise unknown("input, label, decision or column", name, known + (labelled.frame.columns if labelled else []))


def _input_values(asked: Job, rows: pl.LazyFrame, name: str, data: el.InputData, path: Path) -> pl.DataFrame:
    with Session.open(asked.source) as session:
        found = for_each_batch(partial(_read_input, data, path), session, asked, label="Reading inputs")
        frame = pl.concat([pl.DataFrame(schema={"trace_id": pl.String, "value": pl.String}), *found])
    if not (frame["value"] != "null").any() and len(frame):
        raise VerdictAnalyticsError(
            f"No replayed trace has a value for {name}. Check its spelling; `cases` lists the inputs."
        )
    frame = frame.lazy().join(rows, on="trace_id", how="semi").collect()
    if hidden := frame["value"].null_count():
        warn(f"{name} was not recorded, or was redacted, in {counted(hidden, 'trace')}, where it shows as null.")
    return frame.select("trace_id", plain(frame["value"])[0].alias(name))


def _read_input(data: el.InputData, path: Path, job: Job, batch: CaseBatch) -> pl.DataFrame:
    """As it was recorded or supplied, whatever the overrides."""
    texts = Documents.repeat(None, batch.size)
    if context := batch.context(Variant(job.candidate)):
        value = context.input(data)
        texts = value.written.at(path).or_null().only(~rows_of(value.gaps([path]), batch.size))
    return pl.DataFrame({"trace_id": batch.trace_ids, "value": texts.texts})


def deltas(rows: pl.LazyFrame, decision_id: str) -> list[pl.DataFrame]:
    """For the decision's value and each of its fields, over the traces where that is a number on both sides."""
    frame = rows.filter(decision_id=decision_id).select("before", "after", "changed").collect()
    sides, found = [Documents(frame[side]) for side in ("before", "after")], []
    objects = frame["after"].filter(frame["after"].str.starts_with("{"))
    samples = objects.gather_every(len(objects) // 1000 + 1).unique(maintain_order=True)
    paths = [(), *sorted({path for text in samples for path in _numeric_paths(json.loads(text))})]
    for path in paths:
        before, after = (side.at(path).texts.cast(pl.Float64, strict=False) for side in sides)
        both = pl.DataFrame({"before": before, "after": after, "delta": (after - before) * frame["changed"]})
        delta = pl.col("delta")
        if both["delta"].count():
            measures = both.drop_nulls().select(
                decision_id=pl.lit(decision_id),
                field=pl.lit(".".join(path) or None, pl.String),
                traces=pl.len(),
                changed=(delta != 0).sum(),
                increased=(delta > 0).sum(),
                decreased=(delta < 0).sum(),
                not_numeric=pl.lit(both["delta"].null_count()),
                sum_before=pl.col("before").sum(),
                sum_after=pl.col("after").sum(),
                **{f"{name}_delta": getattr(delta, name)() + 0.0 for name in ("sum", "mean", "min", "median", "max")},
            )
            found.append(measures.cast(DELTAS))  # type: ignore[arg-type]
    return found


DELTAS: dict[str, Any] = {
    **dict.fromkeys(("decision_id", "field"), pl.String),
    **dict.fromkeys(("traces", "changed", "increased", "decreased", "not_numeric"), pl.Int64),
    **dict.fromkeys(
        ("sum_before", "sum_after", "sum_delta", "mean_delta", "min_delta", "median_delta", "max_delta"), pl.Float64
    ),
}


def _numeric_paths(value: Any, path: Path = ()) -> list[Path]:
    if isinstance(value, dict):
        return [found for key, item in value.items() for found in _numeric_paths(item, (*path, key))]
    return [path] if type(value) in (int, float) else []
