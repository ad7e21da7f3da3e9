"""A session that also has `cases`, which DuckDB reads straight from the parts, and the other rules of records/."""

import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import msgspec

from verdict_analytics.records.case_table.column_types import JSON, MIXED
from verdict_analytics.records.case_table.kinds import NO_VALUE, Kind
from verdict_analytics.records.case_table.layout import SECTION
from verdict_analytics.records.case_table.reader import Piece
from verdict_analytics.records.cases import label_joins
from verdict_analytics.records.cases.columns import TRACE_COLUMNS, CaseColumn, ModelCases, cases_by_model
from verdict_analytics.records.cases.expressions import expression, sql_type
from verdict_analytics.records.node_status import STARTED_NODES
from verdict_analytics.records.table_owners import TABLE_KEYS, TABLE_OWNER
from verdict_analytics.store import database
from verdict_analytics.store.database import identifier, literal
from verdict_analytics.store.session import Session, words
from verdict_analytics.store.source import Selection

# Each trace's part and its row there. They are columns of `_placed_cases`, which is otherwise the same as `cases`.
PART, ROW = "__part", "__row"

_STORED = {"trace_id": "VARCHAR", "started_at": "TIMESTAMPTZ_NS", "mode": "VARCHAR", "error": "VARCHAR"}
_OF_SECTION = ("model_id", "model_hash", "entry")


@dataclass
class SharedColumn:
    """One column of `cases`: the columns of that name in each model that has one."""

    name: str  # in a frame; in SQL, where letter case does not count, it may need a prefix
    of_model: dict[ModelCases, CaseColumn]
    flat: bool

    @cached_property
    def types(self) -> set[str]:
        return {sql_type(each, flat=self.flat) for each in self.of_model.values() if each.kinds - NO_VALUE}

    @cached_property
    def type(self) -> str:
        long = any(Kind.LONG in each.kinds for each in self.of_model.values())
        if self.types == {"BIGINT", "DOUBLE"} and not long:
            return "DOUBLE"
        if self.types == {"BIGINT", "DECIMAL(38,0)"}:
            return "DECIMAL(38,0)"
        return next(iter(self.types)) if len(self.types) == 1 else "VARCHAR"


class CaseSession(Session):
    derived: ClassVar[Mapping[str, Callable[[Any], str]]] = {
        "cases": lambda session: session.cases_sql(),
        "_placed_cases": lambda session: session.cases_sql(placed=True),
        "_started_nodes": lambda _: STARTED_NODES,
        "_table_keys": lambda _: TABLE_KEYS,
    }

    def define(self, names: Iterable[str]) -> None:
        names = list(names)
        if "_table_owner" in names and "_table_owner" not in self._defined:
            self._defined.add("_table_owner")
            super().define(["_table_keys"])
            self.connection.execute(TABLE_OWNER)
        super().define(names)

    @cached_property
    def models(self) -> list[ModelCases]:
        return cases_by_model(self)

    @cached_property
    def label_columns(self) -> list[label_joins.LabelColumn]:
        return label_joins.stored_columns(self)

    @property
    def label_names(self) -> list[str]:
        """The stored labels, which are the last columns of `cases`."""
        return list(dict.fromkeys(column.label for column in self.label_columns))

    @cached_property
    def key_texts(self) -> dict[str, str]:
        """For each input that can be a key of labels, SQL for its value as text."""
        texts = {}
        for name, shared in self.case_columns().items():
            own = shared.of_model.values()
            if all(each.kind == "input" and each.type != JSON for each in own) and not shared.type.endswith("[]"):
                texts[name] = label_joins.key_text(name, shared.type, is_json=any(each.type == MIXED for each in own))
        return texts

    def with_labels(self, cases: str) -> str:
        """A query for the cases, with a further column for each label."""
        return label_joins.with_labels(cases, self.label_columns, self.key_texts) if self.label_columns else cases

    def case_columns(self, *, flat: bool = False) -> dict[str, SharedColumn]:
        """The inputs and then the results, by their names in SQL."""
        columns: dict[str, SharedColumn] = {}
        spelled: dict[str, str] = {}
        for model in self.models:
            named = model.named(flat=flat, reserved=self.label_names)
            sql_names = _differing_beyond_case(named, [*TRACE_COLUMNS, *self.label_names, PART, ROW])
            for name, column in named.items():
                key = spelled.setdefault(sql_names[name].lower(), sql_names[name])
                columns.setdefault(key, SharedColumn(name, {}, flat)).of_model[model] = column
        return dict(sorted(columns.items(), key=lambda item: next(iter(item[1].of_model.values())).kind))

    def cases_sql(self, *, flat: bool = False, placed: bool = False, lenient: bool = False, joins: bool = True) -> str:
        """The query behind `cases`.

        With `lenient` it has further columns that a query may name although `select *` should not show them: each
        field of a result, as in "offer.status", and, as nulls, those that only traces outside the selection have.
        Without `joins` it lacks `request_id` and the labels, and takes a fraction of the time.
        """
        columns = self.case_columns(flat=flat)
        if lenient:
            columns = self._with_columns_elsewhere(columns)
        branches = [branch for model in self.models for branch in self._branches(model, columns, placed)]
        types = _STORED | dict.fromkeys(_OF_SECTION, "VARCHAR") | {name: each.type for name, each in columns.items()}
        types |= {PART: "VARCHAR", ROW: "BIGINT"} if placed else {}
        nothing = f"select {', '.join(f'null::{each} as {identifier(name)}' for name, each in types.items())} limit 0"
        listed = ", ".join(map(identifier, [*TRACE_COLUMNS, *columns, *([PART, ROW] if placed else [])]))
        rows = f"from ({' union all '.join(branches) or nothing}) where {self.selects('started_at')}"
        if not joins:
            return rows
        return self.with_labels(f"""
            select {listed} from ({rows})
            left join (
              select trace_id, min(request_id) as request_id from {self.scan("trace_refs", self.parts("trace_refs"))}
              where request_id is not null group by trace_id
            ) using (trace_id)""")

    def redefine(self, table: str, sql: str) -> None:
        self._defined.add(table)
        self.define(words(sql))
        self.connection.execute(f"create or replace temp view {table} as {sql}")

    def _branches(self, model: ModelCases, columns: dict[str, SharedColumn], placed: bool) -> Iterable[str]:
        """A SELECT for each set of parts that one list of expressions can read."""
        scans: dict[tuple[str, str | None, str], list[Piece]] = {}
        for group in model.groups:
            values = []
            for name, shared in columns.items():
                column = shared.of_model.get(model)
                if column is None or not column.kinds - NO_VALUE:
                    value = f"null::{shared.type}"
                else:
                    value, own_type = expression(column, group, flat=shared.flat), sql_type(column, flat=shared.flat)
                    if own_type != shared.type:
                        is_nested = own_type.endswith("[]") or own_type.startswith("STRUCT")
                        value = f"{'to_json' if is_nested else ''}({value})::{shared.type}"
                values.append(f"{value} as {identifier(name)}")
            values += [f"filename as {PART}", f"file_row_number as {ROW}"] if placed else []
            first = group.pieces[0].section
            values += [f"{_text(getattr(first, name))} as {name}" for name in ("model_id", "model_hash")]
            listed = ", ".join([*_STORED, *values])
            for piece in group.pieces:
                section = f"{SECTION} = {piece.number}" if len(piece.file.sections) > 1 else "true"
                scans.setdefault((listed, piece.section.entry, section), []).append(piece)
        options = "filename = true, file_row_number = true" if placed else ""
        for (listed, entry, test), pieces in scans.items():
            for source in self._scans(pieces, options):
                yield f"select {listed}, {_text(entry)} as entry from {source} where {test}"

    def _scans(self, pieces: Sequence[Piece], options: str) -> Iterable[str]:
        if stored := [piece.file.stored for piece in pieces if piece.file.stored]:
            yield database.scan(self.source.root, stored, options)
        if derived := [piece.file for piece in pieces if not piece.file.stored]:
            parts = [msgspec.structs.replace(file.traces, path=file.traces.name) for file in derived]
            for part, file in zip(parts, derived, strict=True):
                if file.content is not None and not (path := self._scratch / part.path).exists():
                    path.write_bytes(file.content)
            yield database.scan(self._scratch, parts, options)

    @cached_property
    def _scratch(self) -> Path:
        """Where derived parts wait for DuckDB, which reads only files. The archive itself may be read-only."""
        return Path(self.resources.enter_context(tempfile.TemporaryDirectory(prefix="verdict-analytics-")))

    def _with_columns_elsewhere(self, columns: dict[str, SharedColumn]) -> dict[str, SharedColumn]:
        whole = replace(self.source, selection=Selection(model_ids=self.selection.model_ids))
        with CaseSession.of_manifest(whole, self.manifest) as everything:
            others = [self.case_columns(flat=True), everything.case_columns(), everything.case_columns(flat=True)]
        found = {name.lower(): (name, column) for name, column in columns.items()}
        for name, column in (item for each in others for item in each.items()):
            if name.lower() not in found or not found[name.lower()][1].types:
                found[name.lower()] = name, column
        return dict(found.values())


def _text(value: str | None) -> str:
    return "null::varchar" if value is None else f"({literal(value)})"


def _differing_beyond_case(named: dict[str, CaseColumn], reserved: Iterable[str]) -> dict[str, str]:
    """Each column's name in SQL. Of two names that differ only in letter case, the input's gets a prefix."""
    taken, names = {"", *(name.lower() for name in reserved)}, {}
    for name, column in sorted(named.items(), key=lambda item: item[1].kind != "output"):
        spelled = name.replace("\0", " ")
        while spelled.lower() in taken:
            spelled = f"{column.kind}.{spelled}"
        taken.add(spelled.lower())
        names[name] = spelled
    return names
