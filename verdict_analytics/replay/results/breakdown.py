"""Cutting a replay's rows by what the user names: transitions by segment, and the traces behind one."""

from collections.abc import Collection, Sequence
from typing import Any

import polars as pl

from verdict_analytics.errors import VerdictAnalyticsError, counted, warn
from verdict_analytics.records.decision_names import DecisionField
from verdict_analytics.replay.compare import same_value, same_values
from verdict_analytics.replay.inputs.keyed import by_trace
from verdict_analytics.replay.kept.state import IS_FLIP, State
from verdict_analytics.replay.results.plain_values import at_field, holds, plain
from verdict_analytics.replay.results.segments import values_of
from verdict_analytics.store.session import Session
from verdict_analytics.user_files.table import UserTable

_ANSWER_COLUMNS = ("trace_id", "decision_id", "before", "after", "traces", "weight", "unweighted")
_COMPARED = ("decision_id", "before", "after", "changed", "is_output")


def compared_rows(state: State, field: DecisionField | None, *, per_trace: bool, unchanged: bool) -> pl.DataFrame:
    """Before and after of a decision, a field of one, or else the entry's outputs, where there is an after.

    `traces` says how many traces a row stands for. With `per_trace` that is one, whose `trace_id` is given.
    """
    outputs = {name for name, _, is_output, _, _ in state.tally.rows("decision") if is_output}
    decisions = [field.decision_id] if field else outputs
    # A field must be looked for in every result, or a mistyped one could not be told from one that never changes.
    test = pl.col("changed").is_not_null() if unchanged or (field and field.path) else pl.col("changed")
    test = test if field else test & pl.col("is_output")
    if per_trace:
        rows = state.scan("decisions", test, decisions).select("trace_id", *_COMPARED, traces=pl.lit(1, pl.Int64))
    else:
        rows = state.count("decisions", _COMPARED, decisions).filter(test)
    frame = rows.with_columns(pl.col("before", "after").fill_null("null")).collect()
    if field and field.path:
        before, after = at_field([frame["before"], frame["after"]], field)
        changed = frame["changed"] & pl.Series(~same_values(before, after))
        frame = frame.with_columns(
            decision_id=pl.lit(field.name), before=before.texts, after=after.texts, changed=changed
        )
    return frame if unchanged else frame.filter("changed")


def transitions(
    state: State,
    field: DecisionField | None,
    by: Sequence[str],
    weight: str | None,
    labels: object,
    unchanged: bool,
    banded: Collection[str],
) -> pl.DataFrame:
    if taken := [name for name in by if name in _ANSWER_COLUMNS]:
        raise VerdictAnalyticsError(f"by={taken[0]!r} is a column of the answer itself. Rename it in `labels`.")
    if labels is not None and not (by or weight):
        raise VerdictAnalyticsError("`labels` is used through `by` or `weight`. Name one of its columns there.")
    if stray := [name for name in banded if name not in by]:
        raise VerdictAnalyticsError(f"`bands` names {stray[0]!r}, which is not in `by`. Add it there.")
    rows = compared_rows(state, field, per_trace=bool(by or weight), unchanged=unchanged)
    rows, measures = rows.drop("changed", "is_output"), [pl.col("traces").sum()]
    if by or weight:
        wanted = rows.select("trace_id").unique()
        table = None if labels is None else _labels(state, labels, [*by, *filter(None, [weight])], wanted)
        for name in by:
            rows = rows.join(values_of(state, name, wanted, table, name in banded), on="trace_id", how="left")
        if weight:
            rows = rows.join(_weights(state, weight, wanted, table), on="trace_id", how="left")
            each = pl.col("weight")
            measures.append(pl.when(each.count() > 0).then(each.sum()))
            measures.append(each.null_count().cast(pl.Int64).alias("unweighted"))
    keys = ["decision_id", *by, "before", "after"]
    frame = rows.group_by(keys).agg(measures)
    return frame.with_columns(plain(frame["before"], frame["after"])).sort(keys, nulls_last=True)


def flips(state: State, field: DecisionField | None, values: dict[str, Any]) -> pl.DataFrame:
    """`values` may have a wanted value for "before", and one for "after"."""
    if field is None and not values:
        traces = state.scan("traces", IS_FLIP)
    else:
        # Two different values are a change, and it is much quicker to look among the changes only.
        unchanged = len(values) == 2 and (same_value(*values.values()) or values["before"] == values["after"])
        rows = compared_rows(state, field, per_trace=True, unchanged=unchanged)
        chosen = rows.filter(True, *(holds(side, value) for side, value in values.items()))
        traces = state.scan("traces", pl.col("trace_id").is_in(chosen["trace_id"].implode()))
    return traces.sort("started_at", "trace_id").collect()


def _labels(state: State, labels: object, names: list[str], wanted: pl.DataFrame) -> UserTable:
    with Session.open(state.job.source) as session:
        table = by_trace(session, labels, "labels", names)
    if lacking := wanted.join(table.frame, on="trace_id", how="anti").height:
        warn(f"`labels` has no row for {counted(lacking, 'trace')} counted here, whose labels are therefore null.")
    return table


def _weights(state: State, name: str, wanted: pl.DataFrame, labels: UserTable | None) -> pl.DataFrame:
    frame = values_of(state, name, wanted, labels, in_bands=False)
    values = frame[name]
    if labels and labels.separator and name in labels.frame.columns:
        numbers = values.cast(pl.Float64, strict=False)
        if (row := (numbers.is_null() & values.is_not_null()).index_of(True)) is not None:
            raise labels.fault(row, f"{name}: {values[row]!r} is not a plain number. Write it like 1234.5.")
    elif not (values.dtype.is_numeric() or values.dtype == pl.Boolean or not values.count()):
        raise VerdictAnalyticsError(f"weight={name!r} is not a number in every trace. Name a numeric value.")
    return frame.select("trace_id", weight=values.cast(pl.Float64).fill_nan(None))
