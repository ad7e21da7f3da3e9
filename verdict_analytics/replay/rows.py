"""A judgement as the rows of `traces` and `decisions`. The frames are lazy, since a summary needs neither."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from verdict_analytics.engine.columnar.documents import where
from verdict_analytics.engine.columnar.vectors import NULL, Coded, Integers
from verdict_analytics.replay import causes
from verdict_analytics.replay.causes import TEXTS
from verdict_analytics.replay.judge import CHANGED, FAILED, Judgement
from verdict_analytics.replay.tally import FLAGS, STATUSES

SCHEMAS: dict[str, dict[str, Any]] = {
    "traces": {
        "trace_id": pl.String,
        "started_at": pl.Datetime("ns", "UTC"),
        **dict.fromkeys(("model_hash", "entry", "mode", "status", "reason", "detail"), pl.String),
        **dict.fromkeys(FLAGS, pl.Boolean),
        **dict.fromkeys(("before", "after", "error_before", "error_after"), pl.String),
        **causes.COLUMNS,
        **dict.fromkeys(("candidate_hash", "baseline_hash"), pl.String),
    },
    "decisions": {
        **dict.fromkeys(("trace_id", "decision_id", "before", "after"), pl.String),
        "changed": pl.Boolean,
        "rules_before": TEXTS,
        "rules_after": TEXTS,
        "path": pl.String,
        "is_output": pl.Boolean,
    },
}


def _spread(values: Sequence[Any] | pl.Series, dtype: Any, codes: str) -> pl.Expr:
    return pl.lit(pl.Series(values, dtype=dtype)).gather(pl.col(codes))


def _codes(coded: Coded, size: int) -> Integers:
    return np.zeros(size, np.int8) if coded.codes is None else coded.codes


def trace_rows(judged: Judgement, candidate_hash: str, baseline_hash: str | None) -> pl.LazyFrame:
    cases, nothing = judged.cases, pl.lit(None, pl.String)
    frame = cases.traces.select(
        "trace_id", "started_at", "model_hash", "entry", "mode", before="output", error_before="error"
    )
    frame = frame.with_columns(after=nothing, error_after=nothing)
    found, places = pl.DataFrame(schema=causes.COLUMNS).clear(1), np.zeros(cases.size, np.int32)
    if judged.sides and judged.run:
        before, after = judged.sides
        frame = frame.with_columns(before=before.outputs, error_before=before.errors)
        frame = frame.with_columns(
            after=where(judged.known, after.outputs), error_after=where(judged.known, after.errors)
        )
        if (flipped := (judged.status == CHANGED) | (judged.status == FAILED)).any():
            found, places = causes.attribute(judged.run, before, after, judged.differs, flipped)
    codes = {"status": judged.status, "reason": judged.reasons.codes, "cause": places}
    frame = frame.hstack(pl.DataFrame(codes | dict(zip(FLAGS, (judged.stale, judged.depends), strict=True))))
    reasons, details = zip(*judged.reasons.values, strict=True)
    spread = {column.name: _spread(column, column.dtype, "cause") for column in found}
    spread |= {"reason": _spread(reasons, pl.String, "reason"), "detail": _spread(details, pl.String, "reason")}
    spread |= {"candidate_hash": pl.lit(candidate_hash), "baseline_hash": pl.lit(baseline_hash, pl.String)}
    return frame.lazy().with_columns(status=_spread(STATUSES, pl.String, "status"), **spread).select(*SCHEMAS["traces"])


def decision_rows(judged: Judgement) -> Iterator[pl.LazyFrame]:
    if not (judged.sides and judged.run and judged.known.any()):
        return
    size = judged.cases.size
    for name in judged.differs:
        old, new = (side.results[name].rules if name in side.results else NULL for side in judged.sides)
        paths = outcome.paths if (outcome := judged.run.outcomes.get(name)) else []
        path = np.zeros(size, np.int16)
        for number, (rows, _, _) in enumerate(paths, 1):
            path[rows] = number
        compared, changed = judged.compared(name)
        columns = {"trace_id": judged.cases.traces["trace_id"], "before": judged.shown_before(name)}
        columns |= {"after": judged.texts(name)[1], "changed": where(compared, pl.Series(changed))}
        codes = {
            "rules_before": _codes(old, size),
            "rules_after": _codes(new, size),
            "path": path,
            "known": judged.known,
        }
        yield (
            pl.LazyFrame(columns | codes)
            .filter("known")
            .with_columns(
                decision_id=pl.lit(name),
                rules_before=_spread(old.values, TEXTS, "rules_before"),
                rules_after=_spread(new.values, TEXTS, "rules_after"),
                path=_spread([None, *(each for _, each, _ in paths)], pl.String, "path"),
                is_output=pl.lit(judged.is_output(name)),
            )
            .select(*SCHEMAS["decisions"])
        )
