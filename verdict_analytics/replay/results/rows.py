"""A judgement as the rows of `traces` and `decisions`.

A summary needs neither table, so they are kept packed: one row per trace, with codes for what repeats. A `View` spreads
that into a table's rows when someone asks.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from verdict_analytics.engine.columnar.documents import Mask, where
from verdict_analytics.engine.columnar.vectors import NULL, Coded, Integers
from verdict_analytics.replay.results import causes
from verdict_analytics.replay.results.causes import TEXTS
from verdict_analytics.replay.run.judge import CHANGED, FAILED, Judgement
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

Columns = dict[str, pl.Expr]


def scan(source: pl.DataFrame | Path) -> pl.LazyFrame:
    return pl.scan_parquet(source, glob=False, hive_partitioning=False) if isinstance(source, Path) else source.lazy()


@dataclass(frozen=True)
class View:
    table: str
    packed: pl.DataFrame | Path
    columns: Columns
    kept: pl.Expr | None = None

    def scan(self) -> pl.LazyFrame:
        frame = scan(self.packed) if self.kept is None else scan(self.packed).filter(self.kept)
        return frame.with_columns(**self.columns).select(*SCHEMAS[self.table])


class _Packer:
    """Each method stores a column, unless it is a constant or is there already, and gives the way to read it."""

    def __init__(self) -> None:
        self.stored: list[pl.Series] = []

    def column(self, values: pl.Series) -> pl.Expr:
        if values.null_count() == len(values):
            return pl.lit(None, values.dtype)
        number = next((n for n, each in enumerate(self.stored) if each is values), len(self.stored))
        self.stored[number : number + 1] = [values]
        return pl.col(str(number))

    def flags(self, rows: Mask) -> pl.Expr:
        return self.column(pl.Series(rows)) if rows.any() and not rows.all() else pl.lit(bool(rows[0]))

    def codes(self, codes: Integers | None) -> pl.Expr | int:
        if codes is None or (codes == codes[0]).all():
            return 0 if codes is None else int(codes[0])
        return self.column(pl.Series(codes.astype(np.min_scalar_type(codes.max()))))

    def coded(self, coded: Coded, dtype: Any) -> pl.Expr:
        return _spread(coded.values, dtype, self.codes(coded.codes))

    def frame(self) -> pl.DataFrame:
        return pl.DataFrame({str(number): values for number, values in enumerate(self.stored)})


def _spread(values: Sequence[Any] | pl.Series, dtype: Any, codes: pl.Expr | int) -> pl.Expr:
    few = pl.lit(pl.Series(values, dtype=dtype))
    return few.get(codes) if isinstance(codes, int) else few.gather(codes)


def views(judged: Judgement, candidate_hash: str, baseline_hash: str | None) -> list[View]:
    """They all read one packed frame."""
    packer = _Packer()
    shared = {"trace_id": packer.column(judged.cases.traces["trace_id"])}
    hashes = {"candidate_hash": pl.lit(candidate_hash), "baseline_hash": pl.lit(baseline_hash, pl.String)}
    traces, decisions = _traces(judged, packer), list(_decisions(judged, packer))
    known = None if judged.known.all() else packer.flags(judged.known)
    packed = packer.frame()
    return [
        View("traces", packed, shared | hashes | traces),
        *(View("decisions", packed, shared | columns, known) for columns in decisions),
    ]


def _traces(judged: Judgement, packer: _Packer) -> Columns:
    cases, nothing = judged.cases, pl.lit(None, pl.String)
    stored = {name: cases.traces[name] for name in ("started_at", "mode")}
    stored |= {"before": cases.traces["output"], "error_before": cases.traces["error"]}
    found, places = pl.DataFrame(schema=causes.COLUMNS).clear(1), None
    if judged.sides and judged.run:
        before, after = judged.sides
        stored |= {"before": before.outputs, "error_before": before.errors}
        stored |= {"after": where(judged.known, after.outputs), "error_after": where(judged.known, after.errors)}
        if (flipped := (judged.status == CHANGED) | (judged.status == FAILED)).any():
            found, places = causes.attribute(judged.run, before, after, judged.differs, flipped)
    cause, reason = packer.codes(places), packer.codes(judged.reasons.codes)
    reasons, details = zip(*judged.reasons.values, strict=True)
    return {
        "model_hash": pl.lit(cases.model_hash, pl.String),
        "entry": pl.lit(cases.entry, pl.String),
        "status": packer.coded(Coded(STATUSES, judged.status), pl.String),
        "reason": _spread(reasons, pl.String, reason),
        "detail": _spread(details, pl.String, reason),
        "after": nothing,
        "error_after": nothing,
        **{name: packer.column(values) for name, values in stored.items()},
        **{name: packer.flags(rows) for name, rows in zip(FLAGS, (judged.stale, judged.depends), strict=True)},
        **{column.name: _spread(column, column.dtype, cause) for column in found},
    }


def _decisions(judged: Judgement, packer: _Packer) -> Iterator[Columns]:
    if not (judged.sides and judged.run and judged.known.any()):
        return
    for name in judged.differs:
        old, new = (side.results[name].rules if name in side.results else NULL for side in judged.sides)
        paths = outcome.paths if (outcome := judged.run.outcomes.get(name)) else []
        path = np.zeros(judged.cases.size, np.int16)
        for number, (rows, _, _) in enumerate(paths, 1):
            np.copyto(path, number, where=rows)
        compared, changed = judged.compared(name)
        yield {
            "decision_id": pl.lit(name),
            "before": packer.column(judged.shown_before(name)),
            "after": packer.column(judged.texts(name)[1]),
            "changed": pl.when(packer.flags(compared)).then(packer.flags(changed)),
            "rules_before": packer.coded(old, TEXTS),
            "rules_after": packer.coded(new, TEXTS),
            "path": packer.coded(Coded([None, *(each for _, each, _ in paths)], path), pl.String),
            "is_output": pl.lit(judged.is_output(name)),
        }
