"""What a batch of traces recorded. Each column is read from the case table when first needed, and then kept."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

import numpy as np
import polars as pl

from verdict_analytics.engine.columnar.arrays import Integers, Mask, all_rows, code_type, no_rows
from verdict_analytics.engine.columnar.categories import Categories
from verdict_analytics.engine.columnar.documents import Documents
from verdict_analytics.engine.columnar.joining import joined
from verdict_analytics.engine.once import once
from verdict_analytics.records.case_table.reader import CaseRows, RecordedDecision
from verdict_analytics.records.case_table.values import plain
from verdict_analytics.records.node_status import Status
from verdict_analytics.replay.compare import same_values
from verdict_analytics.replay.inputs.stored_values import categories_of, documents_of, documents_of_json

T = TypeVar("T")
Rules = tuple[str, ...]

_AGENT_COLUMNS = ("inputs", "output", "error", "agent_error", "agent_prompt")


class _KeptColumns:
    """Columns by name. Those of rows that were taken from other batches are gathered from theirs, not read again."""

    def __init__(self, stored: CaseRows, origins: Sequence[tuple["_KeptColumns", Mask]]) -> None:
        self._stored, self._origins = stored, [(whole, np.flatnonzero(rows)) for whole, rows in origins]
        self._columns: dict[Hashable, Any] = {}

    def get(self, name: Hashable, read: Callable[[CaseRows], T]) -> T:
        if name not in self._columns:
            parts = [_taken(whole.get(name, read), positions) for whole, positions in self._origins]
            self._columns[name] = joined(parts) if parts else read(self._stored)
        return self._columns[name]  # type: ignore[no-any-return]


def _taken(column: Any, positions: Integers) -> Any:
    return column.gather(positions) if isinstance(column, pl.Series) else column.take(positions)


class RecordedStep:
    """One decision's nodes, a row per trace."""

    def __init__(self, name: str, columns: _KeptColumns, decision_id: str | None) -> None:
        self.name, self._columns, self._id = name, columns, decision_id
        status = self._column("status", lambda stored: stored.status)
        self.present: Mask = status != np.uint8(Status.NO_NODE)
        self.finished: Mask = status == np.uint8(Status.RAN)
        # The rows where it raised an error. Those where another decision's error only cancelled it are excluded.
        self.failed: Mask = status == np.uint8(Status.FAILED)

    def _column(self, name: Hashable, read: Callable[[RecordedDecision], T]) -> T:
        return self._columns.get(("decision", self._id, name), lambda stored: read(stored.decision(self._id)))

    @property
    def written(self) -> Documents:
        """Its output, in the rows where it finished."""
        return self._column("output", lambda stored: _read_now(documents_of(stored.output())))

    @once
    def errors(self) -> Categories[str]:
        if not self.failed.any():
            return Categories.repeat(None, len(self.failed))
        return self._column("error", lambda stored: categories_of(stored.error)).only(self.failed)

    @property
    def rules(self) -> Categories[Rules]:
        def read(stored: RecordedDecision) -> Categories[Rules]:
            codes, values = stored.rules
            return Categories.of(values, codes)

        return self._column("rules", read)

    @property
    def is_agent(self) -> Mask:
        return self._column("is_agent", lambda stored: stored.is_agent)

    @property
    def asked(self) -> Mask:
        """The rows where it asked an agent, so that its node shows bindings in place of what it requires."""
        return self._column("asked", lambda stored: stored.asked)

    @property
    def has_inputs(self) -> Mask:
        return self._column("has_inputs", lambda stored: stored.has_inputs)

    @property
    def fell_back(self) -> Mask:
        return self._column("fell_back", lambda stored: stored.fell_back)

    @once
    def agent_errors(self) -> Categories[str]:
        """An agent's own failures, whether or not its policy absorbed them."""
        absorbed = self._column("agent_error", lambda stored: categories_of(stored.agent_error))
        return self.errors.overlaid(absorbed.present, absorbed).only(self.is_agent)

    @property
    def bindings(self) -> Documents:
        """What the agent was given, as an object."""
        return self._column("bindings", lambda stored: documents_of(stored.binding()))


def _read_now(output: Documents) -> Documents:
    """A decision's output is compared in every replay, so labels are turned into codes once, here."""
    return output if output.categories is None else Documents(output.categories)


class Cases:
    """Traces of one model version and entry."""

    def __init__(self, stored: CaseRows, origins: Sequence[tuple["Cases", Mask]] = ()) -> None:
        """With `origins`, the traces are those rows of other batches, and `stored` is all that those were read from."""
        self._stored, self._origins = stored, origins
        self.model_id, self.model_hash, self.entry = stored.model_id, stored.model_hash, stored.entry
        self.size = sum(int(np.count_nonzero(rows)) for _, rows in origins) if origins else stored.size
        self._columns: _KeptColumns = _KeptColumns(stored, [(whole._columns, rows) for whole, rows in origins])
        self._steps: dict[str | None, RecordedStep] = {}
        self._received: dict[Hashable, tuple[Documents, dict[str, Documents]]] = {}

    @staticmethod
    def of(origins: Sequence[tuple["Cases", Mask]]) -> "Cases":
        """Some rows of each of these, which are of one model version and entry."""
        if len(origins) == 1 and origins[0][1].all():
            return origins[0][0]
        return Cases(CaseRows([piece for whole, _ in origins for piece in whole._stored.pieces]), origins)

    def take(self, rows: Mask) -> "Cases":
        return Cases.of([(self, rows)])

    @once
    def rows(self) -> CaseRows:
        """These traces in the case table."""
        pieces = [piece for whole, rows in self._origins for piece in whole.rows.take(rows).pieces]
        return CaseRows(pieces) if pieces else self._stored

    def no_rows(self) -> Mask:
        return no_rows(self.size)

    def all_rows(self) -> Mask:
        return all_rows(self.size)

    def __getitem__(self, decision_id: str | None) -> RecordedStep:
        if decision_id not in self._steps:
            self._steps[decision_id] = RecordedStep(self._stored.decision(decision_id).name, self._columns, decision_id)
        return self._steps[decision_id]

    def input(self, name: str) -> Documents:
        """What the first node that requires this name recorded for it. The name may be a decision's variable."""
        return self._columns.get(("input", name), lambda stored: documents_of(stored.input((name,))))

    def column(self, name: str) -> pl.Series:
        """A column of `traces`."""
        return self._columns.get(name, lambda stored: pl.Series(name, plain(stored.trace(name))))

    @property
    def errors(self) -> Categories[str]:
        return self._columns.get("errors", lambda stored: categories_of(stored.repeated_text("error")))

    @property
    def modes(self) -> Categories[str]:
        return self._columns.get("modes", lambda stored: categories_of(stored.repeated_text("mode")))

    @property
    def outputs(self) -> Documents:
        """What each caller got: an object with a key for each of the entry's decisions."""
        return self._columns.get("outputs", lambda stored: documents_of_json(stored.repeated_text("output")))

    def received(self, returned: dict[str, str]) -> tuple[Documents, dict[str, Documents]]:
        """What the callers got, as a whole and by decision id. `returned` has the decisions' ids by their keys.

        The root of a trace overrules the decisions' nodes, and only it has an output that the caller supplied.
        """
        if (name := tuple(returned.items())) not in self._received:
            by_id = {decision_id: self[decision_id].written for decision_id in returned.values()}
            answered = ~self.failed
            whole = Documents.objects(answered, {key: by_id[decision_id] for key, decision_id in returned.items()})
            at_root = self.outputs.overlaid(~self.outputs.present, Documents.repeat("{}", self.size))
            if (other := answered & ~same_values(at_root, whole, exactly=True)).any():
                whole = whole.overlaid(other, at_root)
                for key, decision_id in returned.items():
                    member = at_root.only(other).member(key)
                    by_id[decision_id] = by_id[decision_id].overlaid(member.present, member)
            self._received[name] = whole, by_id
        return self._received[name]

    @once
    def failed(self) -> Mask:
        return self.errors.present

    @property
    def clock(self) -> pl.Series:
        return self.column("started_at").to_physical()

    @once
    def wall_clock(self) -> pl.Series:
        """Each start as the recording machine's clock showed it, which is the day that `today()` gave."""
        return self.clock + self.column("utc_offset_s").cast(pl.Int64) * 10**9

    @once
    def decision_ids(self) -> list[str]:
        return [each for each in self._stored.decision_ids if self[each].present.any()]

    @once
    def names(self) -> dict[str, str]:
        """Each recorded decision's name, by id."""
        return {each: self[each].name or each for each in self.decision_ids}

    @once
    def _agent_calls(self) -> dict[str, Integers]:
        return {key: calls.astype(code_type(int(calls.max()))) for key, calls in self.rows.agent_calls.items()}

    def agent_calls(self, rows: Mask) -> dict[str, int]:
        """How many nodes of these traces ask an agent, by decision id."""
        counts = {key: int((calls * rows.view(np.uint8)).sum()) for key, calls in self._agent_calls.items()}
        return {key: count for key, count in counts.items() if count}

    @once
    def _agent_nodes(self) -> pl.DataFrame:
        """The nodes that ask an agent, at any depth, each with the `row` of its trace. This reads `nodes`."""
        table, starts = self.rows.nodes(["decision_id", "depth", "node_kind", "agent_attempts", *_AGENT_COLUMNS])
        nodes = pl.DataFrame(table).with_columns(row=np.repeat(np.arange(self.size), np.diff(starts)))
        return nodes.filter((pl.col("node_kind") == "agentDecision") | pl.col("agent_attempts").is_not_null()).rechunk()

    @once
    def _first_agent_nodes(self) -> Integers:
        return np.searchsorted(self._agent_nodes["row"].to_numpy(), np.arange(self.size + 1))

    def agent_nodes(self, row: int, decision_id: str | None) -> list[dict[str, Any]]:
        """One trace's nodes in which this decision asks an agent."""
        first, end = self._first_agent_nodes[row : row + 2].tolist()
        nodes = (self._agent_nodes.row(number, named=True) for number in range(first, end))
        return [node for node in nodes if node["decision_id"] == decision_id]

    def prompts(self, decision_id: str | None) -> pl.DataFrame:
        """For each trace, the `inputs` and `agent_prompt` of a decision of the entry that asks an agent."""
        nodes = self._agent_nodes.filter(pl.col("depth") == 1, pl.col("decision_id") == pl.lit(decision_id, pl.String))
        rows = pl.DataFrame({"row": np.arange(self.size)})
        return rows.join(nodes.unique("row", keep="last"), on="row", how="left", maintain_order="left")
