"""The one reader of the case table. It needs no DuckDB, and reads a column only when it is asked for."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import msgspec
import numpy as np
import pyarrow as pa

from verdict_analytics.records.case_table.derive import CASES
from verdict_analytics.records.case_table.files import CaseFile, decoded_layout
from verdict_analytics.records.case_table.kinds import Kind, Kinds
from verdict_analytics.records.case_table.layout import (
    SECTION,
    Layout,
    NodeFacts,
    Numbers,
    Section,
    StoredDecision,
    StoredValues,
)
from verdict_analytics.records.case_table.values import (
    Integers,
    LazyMembers,
    Mask,
    Values,
    dictionary_codes,
    joined,
    one_array,
    only_used,
    plain,
)
from verdict_analytics.store.locations import Location, local_paths
from verdict_analytics.store.manifest import Part
from verdict_analytics.store.parts import families, read_part
from verdict_analytics.store.session import Session
from verdict_analytics.store.source import Selection

Path = Sequence[str]


@dataclass(frozen=True, eq=False)
class Piece:
    """The selected traces of one section of one part."""

    file: CaseFile
    number: int  # of the section
    chosen: Integers | None = None  # rows of the part; None for all that the section has

    @property
    def section(self) -> Section:
        return self.file.sections[self.number]

    @cached_property
    def layout(self) -> Layout:
        return decoded_layout(bytes(self.section.layout))

    @property
    def size(self) -> int:
        return self.section.rows if self.chosen is None else len(self.chosen)

    @cached_property
    def rows(self) -> Integers:
        if self.chosen is not None:
            return self.chosen
        if len(self.file.sections) == 1:
            return np.arange(self.size)
        return np.flatnonzero(self.file.column(SECTION).to_numpy() == self.number)

    def column(self, name: str | None) -> pa.Array | None:
        return None if name is None else self._own(self.file.column(name))

    def trace(self, name: str, *, coded: bool = False) -> pa.Array:
        return self._own(self.file.trace_column(name, coded=coded))

    def numbers(self, stored: Numbers, dtype: type[np.uint8 | np.int64] = np.uint8) -> Integers:
        if isinstance(stored, int):
            return np.full(self.size, stored, dtype)
        return np.asarray(self._own(self.file.column(stored)).to_numpy())

    def values(self, stored: StoredValues | None, path: Path = ()) -> Values:
        if stored is None:
            return Values.not_recorded(self.size)
        if path and path[0] in stored.members:
            return self.values(stored.members[path[0]], path[1:])
        members = LazyMembers(stored.members, lambda key: self.values(stored.members[key]))
        kinds = self.numbers(stored.kinds).astype(np.uint8, copy=False)
        return Values.lazy(kinds, lambda: (self.column(stored.typed), self.column(stored.overflow)), members).at(path)

    def input(self, path: Path) -> Values:
        if path[0] in self.layout.inputs or self.layout.other_inputs is None:
            return self.values(self.layout.inputs.get(path[0]), path[1:])
        values = self.values(self.layout.other_inputs, path[:1])
        return values.only(~values.are(Kind.ABSENT)).at(path[1:])

    def _own(self, column: pa.Array) -> pa.Array:
        return column if len(column) == self.size else column.take(self.rows)


class RecordedDecision:
    """What one decision's nodes recorded, a row per trace."""

    def __init__(self, pieces: Sequence[Piece], decision_id: str | None) -> None:
        self._stored: list[tuple[Piece, StoredDecision | None]] = [
            (piece, None if decision_id is None else piece.layout.decisions.get(decision_id)) for piece in pieces
        ]
        self.name = max((stored.name for _, stored in self._stored if stored), default=decision_id or "")

    @cached_property
    def status(self) -> Kinds:
        """Each row's `node_status.Status`."""
        return self._numbers("status").astype(np.uint8, copy=False)

    def output(self, path: Path = ()) -> Values:
        return Values.concat([piece.values(stored.output if stored else None, path) for piece, stored in self._stored])

    @property
    def rules(self) -> tuple[Integers, list[tuple[str, ...] | None]]:
        """The rules matched in the node and beneath it, as a code per row. None means that there was no table."""
        codes, texts = only_used(*dictionary_codes(self._texts("rules")))
        return codes, [None if each is None else tuple(msgspec.json.decode(f"[{each}]")) for each in texts.to_pylist()]

    @property
    def error(self) -> pa.Array:
        return plain(self._texts("error"))

    @property
    def agent_error(self) -> pa.Array:
        """A failure that the agent's policy absorbed."""
        return plain(self._texts("agent_error"))

    @property
    def attempts(self) -> Integers:
        return self._numbers("attempts", np.int64)

    @property
    def is_agent(self) -> Mask:
        return self._facts & np.uint8(NodeFacts.IS_AGENT) > 0

    @property
    def asked(self) -> Mask:
        """Rows where it asked an agent, so that its node holds bindings in place of requirements."""
        return self._facts & np.uint8(NodeFacts.ASKED) > 0

    @property
    def has_inputs(self) -> Mask:
        return self._facts & np.uint8(NodeFacts.HAS_INPUTS) > 0

    @property
    def fell_back(self) -> Mask:
        return self._facts & np.uint8(NodeFacts.FELL_BACK) > 0

    def binding(self, path: Path = ()) -> Values:
        """What the agent was given. With no path, the object of all its bindings."""
        return Values.concat([piece.values(each.bindings if each else None, path) for piece, each in self._stored])

    @cached_property
    def _facts(self) -> Integers:
        return self._numbers("facts")

    def _numbers(self, name: str, dtype: type[np.uint8 | np.int64] = np.uint8) -> Integers:
        return np.concatenate([piece.numbers(getattr(stored, name, 0), dtype) for piece, stored in self._stored])

    def _texts(self, name: str) -> pa.Array:
        sizes = [piece.size for piece, _ in self._stored]
        texts = joined([piece.column(getattr(stored, name, None)) for piece, stored in self._stored], sizes)
        return pa.nulls(sum(sizes), pa.string()) if texts is None else texts


class CaseRows:
    """Traces of one model version and entry, from one part or several."""

    def __init__(self, pieces: Sequence[Piece]) -> None:
        self.pieces, first = pieces, pieces[0].section
        self.model_id, self.model_hash, self.entry = first.model_id, first.model_hash, first.entry
        self.size = sum(piece.size for piece in pieces)
        self._decisions: dict[str | None, RecordedDecision] = {}

    def take(self, rows: Mask) -> "CaseRows":
        masks = np.split(rows, np.cumsum([piece.size for piece in self.pieces])[:-1])
        pieces = [replace(piece, chosen=piece.rows[mask]) for piece, mask in zip(self.pieces, masks, strict=True)]
        return CaseRows([piece for piece in pieces if piece.size] or pieces[:1])

    def trace(self, name: str) -> pa.Array:
        """A column of `traces`."""
        return pa.concat_arrays([piece.trace(name) for piece in self.pieces])

    def repeated_text(self, name: str) -> pa.Array:
        """A column of `traces` that has few distinct texts, as a DictionaryArray."""
        return one_array(pa.chunked_array([piece.trace(name, coded=True) for piece in self.pieces]))

    @cached_property
    def names(self) -> list[str]:
        """The top-level names in the inputs of the parts' nodes: both inputs and the variables of decisions."""
        return sorted({name for piece in self.pieces for name in piece.layout.inputs})

    def input(self, path: Path) -> Values:
        """What the first node that has the path's top-level name recorded at the path."""
        return Values.concat([piece.input(path) for piece in self.pieces])

    @cached_property
    def decision_ids(self) -> list[str]:
        """The decisions that have a node in any of these traces, upstream first."""
        positions: dict[str, int] = {}
        for piece in self.pieces:
            for key, stored in piece.layout.decisions.items():
                if has_node(piece, stored):
                    positions[key] = max(positions.get(key, 0), stored.position)
        return sorted(positions, key=lambda key: (positions[key], key))

    def decision(self, decision_id: str | None) -> RecordedDecision:
        if decision_id not in self._decisions:
            self._decisions[decision_id] = RecordedDecision(self.pieces, decision_id)
        return self._decisions[decision_id]

    @property
    def agent_calls(self) -> dict[str, Integers]:
        """For each decision at any depth, how many of its nodes ask an agent in each trace."""
        return {
            key: np.concatenate([each.numbers(each.layout.agent_calls.get(key, 0), np.int64) for each in self.pieces])
            for key in sorted({key for piece in self.pieces for key in piece.layout.agent_calls})
        }

    def nodes(self, columns: Sequence[str]) -> tuple[pa.Table, Integers]:
        """These traces' rows of `nodes`, in order, and where each trace's begin. The last item is their end."""
        tables = []
        for piece in self.pieces:
            table = read_part(piece.file.root, piece.file.nodes, list(dict.fromkeys(["node_id", *columns])))
            wanted = np.zeros(piece.file.traces.rows, np.bool_)
            wanted[piece.rows] = True
            tables.append(table if wanted.all() else table.filter(wanted[np.cumsum(table[0].to_numpy() == 0) - 1]))
        table = pa.concat_tables(tables)
        return table.select(list(columns)), np.flatnonzero(np.append(table[0].to_numpy() == 0, True))


def has_node(piece: Piece, decision: StoredDecision) -> bool:
    """Whether any of the piece's traces has a node of the decision."""
    if piece.chosen is None or decision.always_has_node:
        return piece.size > 0
    return bool(piece.numbers(decision.status).any())


def case_families(session: Session) -> list[list[Part]]:
    """Each traces part that the selection may need, followed by the parts of its nodes and its cases."""
    return families([part for table in ("traces", "nodes", "cases") for part in session.parts(table)], "traces")


def read_cases(root: Location, parts: Sequence[Sequence[Part]], selection: Selection) -> Iterator[CaseRows]:
    """The selected traces of these families, by model version and entry. Pass a session's own selection."""
    groups: dict[tuple[str | None, ...], list[Piece]] = {}
    for piece in _pieces(root, parts, selection):
        groups.setdefault((piece.section.model_id, piece.section.model_hash, piece.section.entry), []).append(piece)
    return map(CaseRows, groups.values())


def selected_pieces(session: Session) -> list[Piece]:
    return list(_pieces(session.source.root, case_families(session), session.selection))


def _pieces(root: Location, parts: Sequence[Sequence[Part]], selection: Selection) -> Iterator[Piece]:
    times = np.array(selection.trace_times, np.int64)
    needed = [family for family in parts if selection.may_need(family[0])]
    local_paths(root, filter(None, map(CASES.stored_in, needed)))  # from a bucket, they are fetched side by side
    for family in needed:
        file = CaseFile(root, family)
        selected = _selected_rows(file, selection, times)
        for number, section in enumerate(file.sections):
            if selection.takes_model(section.model_id, section.model_hash):
                piece = Piece(file, number)
                if selected is not None and not (kept := selected[piece.rows]).all():
                    piece = Piece(file, number, piece.rows[kept])
                if piece.size:
                    yield piece


def _selected_rows(file: CaseFile, selection: Selection, chosen_times: Integers) -> Mask | None:
    """The rows that pass the filters on time, ids and conditions. None if the part need not be read to tell."""
    part, since, until = file.traces, selection.since, selection.until
    selected = selection.matching_rows(part)
    cut = (since is not None and part.overlaps(None, since - 1)) or (until is not None and part.overlaps(until, None))
    if not cut and selection.trace_ids is None:
        return selected
    times = file.column("started_at").cast(pa.int64()).to_numpy()
    selected = np.ones(part.rows, np.bool_) if selected is None else selected
    if since is not None:
        selected &= times >= since
    if until is not None:
        selected &= times < until
    if selection.trace_ids is not None:
        # The times rule out nearly every row, so that few ids have to be looked up.
        selected &= chosen_times.searchsorted(times, "right") > chosen_times.searchsorted(times)
        ids = file.column("trace_id").filter(selected).to_pylist()
        selected[np.flatnonzero(selected)] = np.fromiter(map(selection.trace_ids.__contains__, ids), np.bool_, len(ids))
    return selected
