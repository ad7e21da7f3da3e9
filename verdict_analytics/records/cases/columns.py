"""The columns that some traces of one model have: its inputs, taken apart, and each decision's output.

They are worked out from the parts' footers. Rows are read only where a filter cuts through a part.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import final

import pyarrow as pa

from verdict_analytics.errors import VerdictAnalyticsError, unknown
from verdict_analytics.records.case_table.column_types import column_type
from verdict_analytics.records.case_table.kinds import NO_VALUE, Kind, bits_of, kinds_in
from verdict_analytics.records.case_table.layout import Address, Layout, StoredDecision, StoredValues
from verdict_analytics.records.case_table.limits import MAX_PATHS, limit_paths
from verdict_analytics.records.case_table.reader import Piece, has_node, selected_pieces
from verdict_analytics.records.case_table.values import Values
from verdict_analytics.records.cases.variables import decision_variables
from verdict_analytics.records.decision_names import resolve_decision
from verdict_analytics.records.node_status import Status
from verdict_analytics.store.session import Session

TRACE_COLUMNS = ("trace_id", "started_at", "model_id", "model_hash", "entry", "mode", "request_id", "error")


@dataclass(eq=False)
class PieceGroup:
    """Pieces of one model version that are laid out alike."""

    layout: Layout
    pieces: list[Piece] = field(default_factory=list)


@dataclass(frozen=True)
class Origin:
    """Where one group stores a top-level name, a decision's output or an agent's binding."""

    stored: StoredValues
    # The decision whose variable the name is. The value is an input only where that has no node: the caller gave it.
    variable_of: StoredDecision | None = None


@final
@dataclass(eq=False)
class CaseColumn:
    address: Address
    path: tuple[str, ...]  # what it is named after
    origins: dict[PieceGroup, Origin]
    keys: tuple[str, ...] = ()  # from the origin down to this column
    kinds: frozenset[Kind] = frozenset()
    members: dict[str, "CaseColumn"] = field(default_factory=dict)

    @property
    def kind(self) -> str:
        return "output" if self.address[0] == "output" else "input"

    @property
    def name(self) -> str:
        return ".".join(self.path)

    @property
    def type(self) -> str:
        return column_type(self.kinds)

    @property
    def only_members(self) -> bool:
        """Whether every value is an object, so that its members' columns say it all."""
        return bool(self.members) and self.kinds - NO_VALUE == {Kind.OBJECT}

    def leaves(self) -> Iterator["CaseColumn"]:
        if not self.only_members:
            yield self
        for member in self.members.values():
            yield from member.leaves()

    def walk(self) -> Iterator["CaseColumn"]:
        yield self
        for member in self.members.values():
            yield from member.walk()

    def stored(self, group: PieceGroup) -> StoredValues | None:
        stored = self.origins[group].stored if group in self.origins else None
        for key in self.keys:
            stored = stored.members.get(key) if stored else None
        return stored


class ModelCases:
    """The selected traces of one model. Every column's values come in the order of `pieces`."""

    def __init__(self, session: Session, pieces: Sequence[Piece]) -> None:
        self.pieces, self.model_id = pieces, pieces[0].section.model_id
        self.size = sum(piece.size for piece in pieces)
        groups: dict[tuple[str | None, bytes], PieceGroup] = {}
        self._group_of: dict[Piece, PieceGroup] = {}
        for piece in pieces:
            key = piece.section.model_hash, bytes(piece.section.layout)
            self._group_of[piece] = groups[key] = groups.get(key) or PieceGroup(piece.layout)
            groups[key].pieces.append(piece)
        self.groups = list(groups.values())
        self.guessed_variables: dict[str, str] = {}  # names taken for a decision's by their values alone
        self.lacks_names = any(group.layout.other_inputs for group in self.groups)
        self.decision_names = {key: each.name for group in self.groups for key, each in group.layout.decisions.items()}

        self.names, self.outputs = self._names(session), self._outputs()
        bindings = self._bindings()
        limit_paths([*self.names, *self.outputs, *bindings])
        shown = {each.address: each for root in (*self.names, *self.outputs) for each in root.walk()}
        # A binding that repeats no other column is the only record of what an agent alone reads.
        own = {root: list(_own_leaves(root, shown)) for root in bindings}
        self.bindings = [root for root, leaves in own.items() if leaves]
        self.inputs = [leaf for root in self.names for leaf in root.leaves()]
        self.inputs += [leaf for leaves in own.values() for leaf in leaves]

    def values(self, column: CaseColumn) -> Values:
        return Values.concat([self._values(column, piece) for piece in self.pieces])

    def trace(self, name: str) -> pa.Array:
        """A column of `traces`."""
        return pa.concat_arrays([piece.trace(name) for piece in self.pieces])

    def named(self, *, flat: bool = False, reserved: Iterable[str] = ()) -> dict[str, CaseColumn]:
        """The columns by name, inputs first. One whose name is taken, as by a label in `reserved`, gets a prefix."""
        outputs = [leaf for output in self.outputs for leaf in output.leaves()] if flat else self.outputs
        taken, names = {*TRACE_COLUMNS, *reserved}, {}
        for column in (*outputs, *self.inputs):  # a decision keeps its id, whatever an input is called
            name = column.name
            while name in taken:
                name = f"{column.kind}.{name}"
            taken.add(name)
            names[column] = name
        return {names[column]: column for column in (*self.inputs, *outputs)}

    def _values(self, column: CaseColumn, piece: Piece) -> Values:
        if (origin := column.origins.get(self._group_of[piece])) is None:
            return Values.not_recorded(piece.size)
        values = piece.values(origin.stored, column.keys)
        return values.only(piece.numbers(origin.variable_of.status) == Status.NO_NODE) if origin.variable_of else values

    def _names(self, session: Session) -> list[CaseColumn]:
        variables, self.guessed_variables = decision_variables(session, self.pieces)
        origins: dict[str, dict[PieceGroup, Origin]] = {}
        for group in self.groups:
            known = variables[group.pieces[0].section.model_hash]
            for name, stored in group.layout.inputs.items():
                decision = group.layout.decisions.get(known[name]) if name in known else None
                if decision is None or not decision.always_has_node:
                    origins.setdefault(name, {})[group] = Origin(stored, decision)
        # A name that some part holds only among its other inputs would seem to be missing from that part's traces.
        names = [name for name in origins if all(g in origins[name] for g in self.groups if g.layout.other_inputs)]
        self.lacks_names |= len(names) > MAX_PATHS
        names = sorted(names, key=lambda name: (-len(origins[name]), name))[:MAX_PATHS]
        columns = (_surveyed(CaseColumn(("input", name), (name,), origins[name])) for name in sorted(names))
        return [column for column in columns if column.kinds - {Kind.NOT_RECORDED}]

    def _outputs(self) -> list[CaseColumn]:
        origins: dict[str, dict[PieceGroup, Origin]] = {}
        positions: dict[str, int] = {}
        for group in self.groups:
            for key, decision in group.layout.decisions.items():
                if any(has_node(piece, decision) for piece in group.pieces):
                    origins.setdefault(key, {})[group] = Origin(decision.output)
                    positions[key] = max(positions.get(key, 0), decision.position)
        order = sorted(origins, key=lambda key: (positions[key], key))
        return [_surveyed(CaseColumn(("output", key), (key,), origins[key])) for key in order]

    def _bindings(self) -> list[CaseColumn]:
        origins: dict[tuple[str, str], dict[PieceGroup, Origin]] = {}
        agents, taken = set(), {column.name for column in self.names}
        for group in self.groups:
            for key, decision in group.layout.decisions.items():
                agents |= {key} if decision.is_agent else set()
                for name, stored in decision.bindings.members.items() if decision.bindings else ():
                    origins.setdefault((key, name), {})[group] = Origin(stored)
        columns = []
        for key, name in sorted(origins):
            # Where the agent is only a part of a decision's logic, the names may as well be its requirements.
            path = (key, name) if key in agents or name in taken else (name,)
            column = _surveyed(CaseColumn(("binding", key, name), path, origins[key, name]))
            if column.kinds - {Kind.NOT_RECORDED, Kind.ABSENT}:
                columns.append(column)
                taken.add(column.name)
        return columns


def _surveyed(column: CaseColumn) -> CaseColumn:
    """The column, with the kinds and the members that the selected traces have."""
    bits, keys = 0, set[str]()
    for group, origin in column.origins.items():
        if (stored := column.stored(group)) is None:
            continue
        keys.update(stored.members)
        if origin.variable_of is None and (
            isinstance(stored.kinds, int) or any(p.chosen is None for p in group.pieces)
        ):
            bits |= stored.seen
            continue
        for piece in group.pieces:
            kinds = piece.numbers(stored.kinds)
            if origin.variable_of:
                kinds = kinds[piece.numbers(origin.variable_of.status) == Status.NO_NODE]
            bits |= bits_of(kinds.astype("uint8"))
    column.kinds = kinds_in(bits)
    if Kind.OBJECT in column.kinds and Kind.MAP not in column.kinds:
        inherited = {Kind.NOT_RECORDED, Kind.ABSENT, Kind.IN_LIST} | (column.kinds & {Kind.REDACTED})
        for key in sorted(keys):
            member = CaseColumn((*column.address, key), (*column.path, key), column.origins, (*column.keys, key))
            if _surveyed(member).kinds - inherited:
                member.kinds |= column.kinds & {Kind.NOT_RECORDED, Kind.REDACTED}
                column.members[key] = member
    return column


def _own_leaves(binding: CaseColumn, shown: dict[Address, CaseColumn]) -> Iterator[CaseColumn]:
    """The leaves of a binding that are not copies of an input or a result."""
    stored = {group: each for group in binding.origins if (each := binding.stored(group))}
    for address in {address for each in stored.values() for address in each.equals}:
        other = shown.get(address)
        if other is not None and other.kinds - {Kind.NOT_RECORDED, Kind.REDACTED}:
            # A part that lacks the other column says nothing against it.
            compared = [each for group, each in stored.items() if other.stored(group)]
            if all(address in each.equals or address in each.not_compared for each in compared):
                return
    if not binding.only_members:
        yield binding
    for member in binding.members.values():
        yield from _own_leaves(member, shown)


def cases_by_model(session: Session) -> list[ModelCases]:
    """The selection's traces, by model id."""
    pieces: dict[str, list[Piece]] = {}
    for piece in selected_pieces(session):
        pieces.setdefault(piece.section.model_id, []).append(piece)
    return [ModelCases(session, pieces[model_id]) for model_id in sorted(pieces)]


def outputs_named(models: Sequence[ModelCases], text: str | None) -> dict[ModelCases, list[CaseColumn]]:
    """In each model, the result that a user named by id, by name or as in `offer.status`. With no text, all results."""
    if text is None:
        return {model: model.outputs for model in models}
    names = {output.name: model.decision_names[output.name] for model in models for output in model.outputs}
    decision_id, keys = resolve_decision(text, names, "decision id")
    columns = [
        (model, each) for model in models for out in model.outputs if out.name == decision_id for each in out.walk()
    ]
    if found := {model: [column] for model, column in columns if column.keys == keys}:
        return found
    raise unknown("field of a result", text, (column.name for _, column in columns))


def require_one_model(model_ids: Iterable[str]) -> None:
    if len(ids := sorted(set(model_ids))) > 1:
        raise VerdictAnalyticsError(
            f"These traces are of {len(ids)} models, each with inputs of its own: {', '.join(ids[:12])}. "
            "Choose one with where(model_id=...), or --model-id."
        )
