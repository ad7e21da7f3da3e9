"""What a batch of traces recorded, as a column per decision. Stored columns are read when first needed."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from verdict_analytics.engine.columnar.documents import Documents, Mask, mask, repeated, where
from verdict_analytics.engine.columnar.vectors import Coded, Integers, combinations, distinct
from verdict_analytics.engine.once import once
from verdict_analytics.store.locations import Location, local_paths
from verdict_analytics.store.manifest import Part
from verdict_analytics.store.source import Selection
from verdict_analytics.times import EARLIEST, LATEST

CANCELLED = "context canceled"

_TRACE_COLUMNS = [
    "trace_id",
    "model_id",
    "model_hash",
    "entry",
    "started_at",
    "utc_offset_s",
    "mode",
    "output",
    "error",
]


def _read(root: Location, parts: Sequence[Part], columns: list[str]) -> pl.DataFrame:
    files = pl.scan_parquet(local_paths(root, parts), glob=False, hive_partitioning=False)
    return files.select(columns).collect(engine="in-memory")


class Nodes:
    """The nodes of some parts. Each trace's are together, in pre-order."""

    def __init__(self, root: Location, parts: Sequence[Part]) -> None:
        self._root, self._parts = root, parts
        self._columns: dict[str, pl.Series] = {}
        tables = []
        for part in parts:
            repeated = ["decision_id", "node_kind", "matched_rules.list.element"]
            with pq.ParquetFile(local_paths(root, [part])[0], read_dictionary=repeated) as file:
                tables.append(file.read(["depth", "decision_id", "node_kind", "matched_rules"], use_threads=False))
        table = pa.concat_tables(tables).unify_dictionaries().combine_chunks()
        depth, ids, kinds, rules = (column.chunk(0) for column in table.columns)
        self.ids: list[str] = ids.dictionary.to_pylist()
        self.id_codes: Integers = ids.indices.to_numpy()
        self.size, self._kinds, self._rules = len(table), kinds, rules
        # Roots and their children: each one's subtree ends where the next begins.
        levels = depth.to_numpy()
        self._upper = np.flatnonzero(np.append(levels <= 1, True))
        upper = self._upper[:-1]
        self.starts = np.flatnonzero(np.append(levels == 0, True))
        # Each one's decision id as its code plus one, or 0 for a root or a service.
        is_decision = (levels == 1) & ~self.are("decisionService")
        small = np.min_scalar_type(len(self.ids))
        self._upper_ids = ((self.id_codes.astype(small) + 1) * is_decision).take(upper)
        self._places: dict[str, tuple[Integers, Integers]] = {}

    @once
    def decision_ids(self) -> list[str]:
        return [self.ids[code] for code in np.flatnonzero(np.bincount(self._upper_ids)[1:]).tolist()]

    def are(self, kind: str, places: Integers | None = None) -> Mask:
        kinds, codes = self._kinds.dictionary.to_pylist(), self._kinds.indices.to_numpy()
        if kind not in kinds:
            return np.zeros(len(codes if places is None else places), np.bool_)
        return np.asarray((codes if places is None else codes.take(places)) == kinds.index(kind))

    def column(self, name: str) -> pl.Series:
        if name not in self._columns:
            column = _read(self._root, self._parts, [name]).to_series()
            self._columns[name] = column.rechunk() if name in ("inputs", "output") else column  # those are much used
        return self._columns[name]

    def places(self, decision_id: str | None) -> tuple[Integers, Integers]:
        """For each trace, the decision's node and the end of its subtree; 0 and 0 where it has none."""
        count = len(self.starts) - 1
        if decision_id is None or decision_id not in self.ids:
            return np.zeros(count, np.intp), np.zeros(count, np.intp)
        if decision_id not in self._places:
            chosen = np.flatnonzero(self._upper_ids == self.ids.index(decision_id) + 1)
            first, end = self._upper.take(chosen), self._upper[1:].take(chosen)
            if len(chosen) != count or not ((first > self.starts[:-1]) & (first < self.starts[1:])).all():
                owners, spread = np.searchsorted(self.starts, first) - 1, np.zeros((2, count), np.intp)
                spread[0, owners], spread[1, owners] = first, end
                first, end = spread
            self._places[decision_id] = first, end
        return self._places[decision_id]

    @once
    def _tables_before(self) -> Integers:
        found = np.zeros(self.size + 1, np.int32)
        np.cumsum(self._rules.is_valid().to_numpy(zero_copy_only=False), out=found[1:])
        return found

    @once
    def _rule_codes(self) -> Integers:
        return np.asarray(self._rules.values.indices.fill_null(0))

    def rules(self, first: Integers, end: Integers) -> Coded:
        """The rules matched in each stretch of nodes, or None where it has no table."""
        has_table = self._tables_before.take(end) > self._tables_before.take(first)
        if not has_table.any():
            return Coded([None], np.zeros(len(first), np.int32))
        offsets, codes, names = (
            self._rules.offsets.to_numpy(),
            self._rule_codes,
            self._rules.values.dictionary.to_pylist(),
        )
        start = offsets.take(first)
        count = offsets.take(end) - start
        columns: list[tuple[Any, int]] = [(has_table, 2)]
        for n in range(count.max()):
            columns.append(((codes.take(start + n, mode="clip") + 1) * (count > n), len(names) + 1))
        places, examples = combinations(columns, len(first))
        lists = [
            tuple(names[c] for c in codes[start[r] : start[r] + count[r]]) if has_table[r] else None for r in examples
        ]
        return Coded(lists, places)

    @once
    def agents(self) -> Integers:
        """The nodes that ask an agent, at any depth."""
        declared = self.are("agentDecision")
        return np.flatnonzero(declared | mask(self.column("agent_attempts").is_not_null()))


class Recorded:
    """One decision's nodes, a row per trace."""

    def __init__(self, cases: "Cases", decision_id: str | None) -> None:
        self._nodes, self._failed_traces = cases.nodes, cases.failed
        self._first, self._end = (
            places if len(places) == cases.size else places.take(cases.index)
            for places in cases.nodes.places(decision_id)
        )
        self.present: Mask = self._end > 0

    def column(self, name: str) -> pl.Series:
        return where(self.present, self._nodes.column(name).gather(self._index))

    @once
    def _index(self) -> pl.Series:
        return pl.Series(self._first.astype(np.uint32))

    @once
    def errors(self) -> pl.Series:
        """Its own failures. Being cancelled, because another decision failed, is none."""
        if not self._failed_traces.any():
            return repeated(None, len(self.present))
        errors = self.column("error")
        return where(~mask(errors.str.ends_with(CANCELLED)), errors)

    @once
    def failed(self) -> Mask:
        return mask(self.errors.is_not_null())

    @once
    def finished(self) -> Mask:
        if not self._failed_traces.any():
            return self.present
        # A failure leaves its siblings unrun, with neither output nor error.
        ran = mask(self.column("output").is_not_null() | (self.column("duration_ns") > 0)) | ~self._failed_traces
        return self.present & ran & mask(self.column("error").is_null())

    @once
    def texts(self) -> pl.Series:
        """Outputs as JSON, or null where the decision has none."""
        return where(self.finished, self.column("output").fill_null("null"))

    @once
    def rules(self) -> Coded:
        return self._nodes.rules(self._first, self._end)

    @once
    def is_agent(self) -> Mask:
        return self.present & self._nodes.are("agentDecision", self._first)

    @once
    def agent_errors(self) -> pl.Series:
        """An agent's own failures, whether or not its policy absorbed them."""
        absorbed = self.column("agent_error")
        return where(self.is_agent, where(mask(absorbed.is_not_null()), absorbed, self.errors))

    @once
    def inputs(self) -> Documents:
        return Documents(self.column("inputs"))


class Cases:
    """Traces of one model version and entry."""

    def __init__(self, traces: pl.DataFrame, nodes: Nodes, index: Integers) -> None:
        self.traces, self.nodes, self.index = traces, nodes, index
        self.size = len(traces)
        self.model_id, self.model_hash, self.entry = traces.select("model_id", "model_hash", "entry").row(0)
        self.failed = mask(traces["error"].is_not_null())
        self.clock = traces["started_at"].to_physical()
        self.outputs = Documents(traces["output"])
        self.documents: dict[tuple[str, ...], Documents] = {}  # decoded inputs, kept from one candidate to the next
        self._recorded: dict[str | None, Recorded] = {}

    def __getitem__(self, decision_id: str | None) -> Recorded:
        if decision_id not in self._recorded:
            self._recorded[decision_id] = Recorded(self, decision_id)
        return self._recorded[decision_id]

    @once
    def wall_clock(self) -> pl.Series:
        """Each start as the recording machine's clock showed it, which is the day that `today()` gave."""
        return self.clock + self.traces["utc_offset_s"].cast(pl.Int64) * 10**9

    def none(self) -> Mask:
        return np.zeros(self.size, np.bool_)

    def take(self, rows: Mask) -> "Cases":
        if rows.all():
            return self
        taken = Cases(self.traces.filter(rows), self.nodes, self.index[rows])
        taken.documents = {key: documents.take(rows) for key, documents in self.documents.items()}
        return taken

    @once
    def decision_ids(self) -> list[str]:
        return [each for each in self.nodes.decision_ids if self[each].present.any()]

    @once
    def names(self) -> dict[str, str]:
        """Each recorded decision's name, by id."""
        return {each: self[each].column("decision_name").max() or each for each in self.decision_ids}  # type: ignore[misc]

    def agent_calls(self, rows: Mask) -> dict[str, int]:
        """How many nodes of these traces ask an agent, by decision id."""
        nodes, agents = self.nodes, self.nodes.agents
        if np.count_nonzero(rows) < len(nodes.starts) - 1:
            chosen = np.zeros(len(nodes.starts), np.bool_)
            chosen[self.index[rows] + 1] = True
            agents = agents[chosen.take(np.searchsorted(nodes.starts, agents, "right"))]
        counts = np.bincount(nodes.id_codes.take(agents))
        return {nodes.ids[code]: int(counts[code]) for code in np.flatnonzero(counts).tolist()}

    def agent_nodes(self, row: int, decision_id: str | None) -> list[dict[str, Any]]:
        nodes, trace = self.nodes, self.index[row]
        first, end = np.searchsorted(nodes.agents, nodes.starts[trace : trace + 2])
        own = [int(n) for n in nodes.agents[first:end] if nodes.ids[nodes.id_codes[n]] == decision_id]
        columns = ("inputs", "output", "error", "agent_error", "agent_prompt")
        return [{name: nodes.column(name)[n] for name in columns} for n in own]


def read_cases(root: Location, families: Sequence[Sequence[Part]], selection: Selection) -> Iterator[Cases]:
    traces = _read(root, [family[0] for family in families], _TRACE_COLUMNS).rechunk()
    first, end = (
        EARLIEST if selection.since is None else selection.since,
        LATEST if selection.until is None else selection.until,
    )
    tests = [pl.col("started_at").to_physical().is_between(first, end, "left")]
    chosen = {"model_id": selection.model_ids, "model_hash": selection.model_hashes, "trace_id": selection.trace_ids}
    tests += [pl.col(name).is_in(list(values)) for name, values in chosen.items() if values is not None]
    selected = mask(traces.select(pl.all_horizontal(tests)).to_series())
    if not selected.any():
        return
    nodes = Nodes(root, [family[1] for family in families])
    keys = [traces[name] for name in ("model_id", "model_hash", "entry")]
    varying = [distinct(column) for column in keys if not column.eq_missing(column[0]).all()]
    groups, _ = combinations([(codes, len(values)) for codes, values in varying], len(traces))
    for group in np.flatnonzero(np.bincount(groups[selected])):
        rows = selected & (groups == group)
        yield Cases(traces if rows.all() else traces.filter(rows), nodes, np.flatnonzero(rows))
