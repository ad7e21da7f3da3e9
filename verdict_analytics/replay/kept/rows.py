"""A judgement as the rows of `traces` and `decisions`.

A summary needs neither table, so they are kept packed: one row per trace, with codes for what repeats and floats for
numbers. `PackedRows` spreads that into a table's rows, and writes the JSON text, when someone asks.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from verdict_analytics.engine.columnar.arrays import Integers, Mask, code_type
from verdict_analytics.engine.columnar.categories import Categories
from verdict_analytics.engine.columnar.documents import Documents
from verdict_analytics.replay.kept import causes
from verdict_analytics.replay.kept.causes import TEXTS
from verdict_analytics.replay.kept.tally import FLAGS
from verdict_analytics.replay.run.judge import CHANGED, FAILED, STATUSES, Judgement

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
class PackedRows:
    """Some rows of a table: those of one batch, and for `decisions` those of one decision."""

    table: str
    packed: pl.DataFrame | Path
    columns: Columns  # how each of the table's columns is made from the packed ones
    kept: pl.Expr | None = None
    decision_id: str | None = None

    def scan(self, test: pl.Expr | None = None) -> pl.LazyFrame:
        frame = self._packed()
        if test is not None:
            frame = frame.with_columns(**{name: self.columns[name] for name in test.meta.root_names()}).filter(test)
        return frame.with_columns(**self.columns).select(*SCHEMAS[self.table])

    def count(self, names: Sequence[str]) -> pl.LazyFrame:
        """These columns and a count of `traces`. The rows are counted by their codes, before any text is made."""
        columns = {name: self.columns[name] for name in names}
        packed = sorted({root for column in columns.values() for root in column.meta.root_names()})
        traces = pl.len().cast(pl.Int64).alias("traces")
        counted = self._packed().group_by(packed).agg(traces) if packed else self._packed().select(traces)
        return counted.with_columns(**columns).select(*names, "traces")

    def _packed(self) -> pl.LazyFrame:
        packed = self.packed
        if isinstance(packed, pl.DataFrame):  # planning takes time for each column, and a large model has thousands
            used = (*self.columns.values(), *([] if self.kept is None else [self.kept]))
            packed = pl.DataFrame([packed[name] for name in {root for each in used for root in each.meta.root_names()}])
        return scan(packed) if self.kept is None else scan(packed).filter(self.kept)


class _Packer:
    """Each method stores a column, unless it is a constant, and gives the expression that reads it."""

    def __init__(self) -> None:
        self.stored: list[pl.Series] = []

    def column(self, values: pl.Series) -> pl.Expr:
        self.stored.append(values)
        return pl.col(str(len(self.stored) - 1))

    def flags(self, rows: Mask) -> pl.Expr:
        if rows.all() or not rows.any():
            return pl.lit(bool(rows[0]))
        return self.column(pl.Series(rows.view(np.uint8))) == 1

    def codes(self, codes: Integers) -> pl.Expr | int:
        if (codes == codes[0]).all():
            return int(codes[0])
        return self.column(pl.Series(codes.astype(code_type(int(codes.max())), copy=False)))

    def categories(self, values: Categories[Any], dtype: Any = pl.String) -> pl.Expr:
        return _spread(values.values, dtype, self.codes(values.codes))

    def documents(self, values: Documents) -> pl.Expr:
        return values.spelled(self.column)

    def frame(self) -> pl.DataFrame:
        return pl.DataFrame({str(number): values for number, values in enumerate(self.stored)})


def _spread(values: Sequence[Any] | pl.Series, dtype: Any, codes: pl.Expr | int) -> pl.Expr:
    if isinstance(codes, int) and dtype == pl.String:
        return pl.lit(values[codes], pl.String)
    few = pl.lit(pl.Series(values, dtype=dtype))
    return few.get(codes) if isinstance(codes, int) else few.gather(codes)


def pack(judged: Judgement, baseline_hash: str | None) -> list[PackedRows]:
    """The rows of `traces`, and then those of each decision. They all read one packed frame."""
    packer = _Packer()
    shared = {"trace_id": packer.column(judged.batch.trace_ids)}
    hashes = {
        "candidate_hash": pl.lit(judged.variant.program.model.hash),
        "baseline_hash": pl.lit(baseline_hash, pl.String),
    }
    traces, decisions = _traces(judged, packer), dict(_decisions(judged, packer))
    known = None if judged.known.all() else packer.flags(judged.known)
    packed = packer.frame()
    return [
        PackedRows("traces", packed, shared | hashes | traces),
        *(PackedRows("decisions", packed, shared | columns, known, name) for name, columns in decisions.items()),
    ]


def _traces(judged: Judgement, packer: _Packer) -> Columns:
    cases, nothing = judged.cases, pl.lit(None, pl.String)
    found = pl.DataFrame(schema=causes.COLUMNS).clear(1)
    places: Integers = np.zeros(cases.size, np.uint8)
    if judged.sides and judged.run:
        before, after = judged.sides
        sides = {
            "before": packer.documents(before.outputs),
            "after": packer.documents(after.outputs.only(judged.known)),
            "error_before": packer.categories(before.errors),
            "error_after": packer.categories(after.errors.only(judged.known)),
        }
        if (flipped := (judged.status == CHANGED) | (judged.status == FAILED)).any():
            found, places = causes.first_differences(judged, flipped)
    else:
        sides = {"before": packer.documents(cases.outputs), "error_before": packer.categories(cases.errors)}
        sides |= {"after": nothing, "error_after": nothing}
    cause, reason = packer.codes(places), packer.codes(judged.reasons.codes)
    reasons, details = zip(*(each or (None, None) for each in judged.reasons.values), strict=True)
    flags = zip(FLAGS, (judged.stale, judged.depends_on_agent), strict=True)
    return {
        "started_at": packer.column(cases.column("started_at")),
        "model_hash": pl.lit(cases.model_hash, pl.String),
        "entry": pl.lit(cases.entry, pl.String),
        "mode": packer.categories(cases.modes),
        "status": _spread(STATUSES, pl.String, packer.codes(judged.status)),
        "reason": _spread(reasons, pl.String, reason),
        "detail": _spread(details, pl.String, reason),
        **sides,
        **{name: packer.flags(rows) for name, rows in flags},
        **{column.name: _spread(column, column.dtype, cause) for column in found},
    }


def _decisions(judged: Judgement, packer: _Packer) -> Iterator[tuple[str, Columns]]:
    if not (judged.sides and judged.run and judged.known.any()):
        return
    for name in judged.differs:
        old, new = (side.decisions.get(name) for side in judged.sides)
        paths: Categories[str] = Categories.repeat(None, judged.batch.size)
        for rows, path, _ in judged.run.outcomes[name].paths if name in judged.run.outcomes else ():
            paths = paths.overlaid(rows, Categories.repeat(path, len(rows)))
        compared, changed = judged.compared(name)
        columns = {
            "decision_id": pl.lit(name),
            "before": packer.documents(judged.before(name)),
            "after": packer.documents(new.written) if new else pl.lit(None, pl.String),
            "changed": pl.when(packer.flags(compared)).then(packer.flags(changed)),
            "rules_before": packer.categories(old.rules, TEXTS) if old else pl.lit(None, TEXTS),
            "rules_after": packer.categories(new.rules, TEXTS) if new else pl.lit(None, TEXTS),
            "path": packer.categories(paths),
            "is_output": pl.lit(judged.is_output(name)),
        }
        yield name, columns
