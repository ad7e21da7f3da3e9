"""A view's traces held in memory as a few small columns, so that a filter or a click is a mask over them."""

from dataclasses import dataclass
from datetime import date

import numpy as np
import numpy.typing as npt
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from verdict_analytics.analysis.explore.outcomes import Outcome, outcomes_of
from verdict_analytics.records.case_table.reader import CaseRows, case_families, read_cases
from verdict_analytics.records.case_table.values import Mask, flags
from verdict_analytics.store.schemas import TABLES, TIME
from verdict_analytics.store.session import Session
from verdict_analytics.store.source import Source
from verdict_analytics.store.table_runs import IS_TABLE_RUN

Version = tuple[str, str | None]  # a model's id and hash

_EPOCH = date(1970, 1, 1)
# The columns that tell one kind of table run from another.
_PATTERN = ", ".join(name for name in TABLES["table_runs"].schema.names if name not in ("period_start", "runs"))


def case_rows(session: Session) -> list[CaseRows]:
    """The selected traces. Those of one model stand together."""
    found = read_cases(session.source.root, case_families(session), session.selection)
    return sorted(found, key=lambda rows: rows.model_id)


def local_days(started_at: pa.Array, tz: str) -> pl.Series:
    return pl.Series(started_at).dt.convert_time_zone(tz).dt.date()


def _column(groups: list[CaseRows], name: str, kind: pa.DataType) -> pa.Array:
    return pa.concat_arrays([pa.array([], kind), *(rows.trace(name).cast(kind) for rows in groups)])


class TraceIndex:
    """A row per trace. Everything is read at once, so a later ingest or `compact` cannot put columns out of step."""

    def __init__(self, session: Session) -> None:
        groups = case_rows(session)
        self.ids, started_at = _column(groups, "trace_id", pa.string()), _column(groups, "started_at", TIME)
        self.size = len(self.ids)
        self.times: npt.NDArray[np.int64] = started_at.cast(pa.int64()).to_numpy()
        self.failed = flags(_column(groups, "error", pa.string()).is_valid())
        self._days = local_days(started_at, session.source.tz).to_physical().to_numpy()
        self._versions: list[Version] = [(rows.model_id, rows.model_hash) for rows in groups]
        self._group = np.repeat(np.arange(len(groups), dtype=np.int32), [rows.size for rows in groups])
        keys = pl.DataFrame({"time": self.times, "id": pl.Series(self.ids)})
        self._newest_first = keys.select(pl.arg_sort_by("time", "id", descending=[True, False])).to_series().to_numpy()
        self._spans: dict[str, slice] = {}  # each model's rows
        self.outcomes: list[Outcome] = []  # downstream decisions first
        for model_id in dict.fromkeys(rows.model_id for rows in groups):
            own = [rows for rows in groups if rows.model_id == model_id]
            start = max((span.stop for span in self._spans.values()), default=0)
            self._spans[model_id] = slice(start, start + sum(rows.size for rows in own))
            for key in reversed(dict.fromkeys(key for rows in own for key in rows.decision_ids)):
                self.outcomes += outcomes_of(model_id, key, [rows.decision(key) for rows in own])

    def all(self) -> Mask:
        return np.ones(self.size, np.bool_)

    def of_versions(self, model_id: str | None, model_hash: str | None) -> Mask:
        """None stands for any."""
        wanted = [model_id in (None, one) and model_hash in (None, other) for one, other in self._versions]
        return np.array(wanted, np.bool_)[self._group]

    def models_among(self, chosen: Mask) -> list[str]:
        return [model_id for model_id, span in self._spans.items() if chosen[span].any()]

    def on_days(self, first: date, last: date) -> Mask:
        """Both days are included."""
        return (self._days >= (first - _EPOCH).days) & (self._days <= (last - _EPOCH).days)

    def with_ids(self, ids: pa.Array | pa.ChunkedArray) -> Mask:
        return flags(pc.is_in(self.ids, ids.cast(pa.string())))

    def in_group(self, outcome: Outcome, group: int) -> Mask:
        found = np.zeros(self.size, np.bool_)
        found[self._spans[outcome.model_id]] = outcome.codes == group
        return found

    def group_counts(self, outcome: Outcome, chosen: Mask) -> list[int]:
        codes = outcome.codes[chosen[self._spans[outcome.model_id]]]
        return [int(count) for count in np.bincount(codes + 1, minlength=len(outcome.groups) + 1)[1:]]

    def per_day(self, chosen: Mask) -> pl.DataFrame:
        """`traces` and `failed` by day (`start`), `model_id` and `model_hash`."""
        rows = pl.DataFrame({"start": self._days, "group": self._group, "failed": self.failed}).filter(chosen)
        counts = rows.group_by("start", "group").agg(pl.len().alias("traces"), pl.sum("failed"))
        versions = pl.DataFrame(self._versions, {"model_id": pl.String, "model_hash": pl.String}, orient="row")
        counts = counts.cast({"start": pl.Date, "traces": pl.Int64, "failed": pl.Int64})
        return counts.hstack(versions[counts["group"]]).drop("group")

    def newest_first(self, chosen: Mask) -> npt.NDArray[np.uint32]:
        return np.asarray(self._newest_first[chosen[self._newest_first]])


@dataclass(frozen=True)
class TableRuns:
    """Every run of a decision table, as its trace's row in the index and its pattern: the table and what matched."""

    patterns: pa.Table  # the columns of `table_runs`, and `pattern`, which numbers the rows
    rows: npt.NDArray[np.int32]
    codes: npt.NDArray[np.int32]

    @classmethod
    def read(cls, source: Source, index: TraceIndex) -> "TableRuns":
        with Session.open(source) as session:
            patterns = session.arrow(f"select distinct {_PATTERN}, hash({_PATTERN}) as key from table_runs")
            patterns = patterns.append_column("pattern", pa.array(np.arange(len(patterns), dtype=np.int32)))
            session.register("_patterns", patterns.select(["key", "pattern"]))
            session.register("_index", pa.table({"trace_id": index.ids, "row": np.arange(index.size, dtype=np.int32)}))
            runs = session.arrow(f"""
                select row, pattern
                from (select trace_id, hash({_PATTERN}) as key from nodes where {IS_TABLE_RUN})
                join _patterns using (key) join _index using (trace_id)""")
        return cls(patterns.drop_columns("key"), runs["row"].to_numpy(), runs["pattern"].to_numpy())

    def counted(self, chosen: Mask) -> pa.Table:
        """The rows of `table_runs` for these traces, with every period merged into one."""
        runs = np.bincount(self.codes[chosen[self.rows]], minlength=len(self.patterns))
        table = self.patterns.append_column("runs", pa.array(runs)).filter(runs > 0)
        return table.append_column("period_start", pa.nulls(len(table), TIME))

    def traces_with(self, patterns: list[int], size: int) -> Mask:
        wanted, found = np.zeros(len(self.patterns), np.bool_), np.zeros(size, np.bool_)
        wanted[patterns] = True
        found[self.rows[wanted[self.codes]]] = True
        return found
