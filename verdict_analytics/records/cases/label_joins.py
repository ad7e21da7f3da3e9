"""The SQL that gives each trace its labels. They are joined when asked for, so they also reach later traces."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from verdict_analytics.store.database import identifier, literal
from verdict_analytics.store.parts import read_parts
from verdict_analytics.store.session import Session

KEY_SEPARATOR = "\x1f"  # between the parts of a key of several fields
BY_TRACE, BY_REQUEST = ("trace_id",), ("request_id",)

Fields = tuple[str, ...]


@dataclass(frozen=True)
class LabelColumn:
    """A row of `label_columns`: one label under one kind of key."""

    column_id: int
    label: str
    fields: Fields
    type: str  # in SQL


def stored_columns(session: Session) -> list[LabelColumn]:
    """In the order in which they were added."""
    parts = session.parts("label_columns", selected=False)
    rows = read_parts(session.source.root, "label_columns", parts).to_pylist() if parts else []
    columns = [LabelColumn(row["column_id"], row["label"], tuple(row["fields"]), row["type"]) for row in rows]
    return sorted(columns, key=lambda column: column.column_id)


def key_text(name: str, sql_type: str, *, is_json: bool) -> str:
    """SQL for an input as text, spelt as a key is stored: 7 and 7.0 are both "7", and text has no quotes."""
    column = identifier(name)
    if is_json:
        return f"case when json_valid({column}) then {column} ->> '$' else {column} end"
    return rf"regexp_replace({column}::varchar, '\.0$', '')" if sql_type == "DOUBLE" else f"{column}::varchar"


def key_of(fields: Fields, inputs: Mapping[str, str]) -> str:
    """SQL for a case's key, which is null unless it has every field. `inputs` has each input's `key_text`."""
    if fields == BY_TRACE:
        return "trace_id"
    return f" || {literal(KEY_SEPARATOR)} || ".join(f"({inputs.get(field, 'null::varchar')})" for field in fields)


def keys_of_traces(fields: Fields, inputs: Mapping[str, str]) -> str:
    """A query for `trace_id` and `case_key`, with a row for each key that a selected trace has."""
    if fields == BY_REQUEST:
        return "select distinct trace_id, request_id as case_key from trace_refs where request_id is not null"
    table = "traces" if fields == BY_TRACE else "cases"
    return f"from (select trace_id, {key_of(fields, inputs)} as case_key from {table}) where case_key is not null"


def with_labels(cases: str, columns: Sequence[LabelColumn], inputs: Mapping[str, str]) -> str:
    """The query `cases`, with a further column for each label."""
    joins, sources = [], dict[str, list[str]]()
    for column in columns:
        name, rows = f"_label_{column.column_id}", f"_all_label_values where column_id = {column.column_id}"
        # Grouping shows DuckDB that a join adds no row, so it leaves out the joins that a query does not read.
        if column.fields == BY_REQUEST:
            # A trace that was seen under two request ids has a label only if their rows agree.
            values = f"""
                select trace_id as __key, case when min(value) = max(value) then min(value) end as __value,
                  max(generation) as __generation
                from (from {rows}) join _all_trace_refs on case_key = request_id group by trace_id"""
        else:
            values = f"""
                select case_key as __key, any_value(value) as __value, max(generation) as __generation
                from {rows} group by case_key"""
        key = key_of(BY_TRACE if column.fields == BY_REQUEST else column.fields, inputs)
        joins.append(f"left join ({values}) {name} on {name}.__key = {key}")
        sources.setdefault(column.label, []).append(name)
    types = {column.label: column.type for column in columns}
    labels = [f"({_latest(names)})::{types[label]} as {identifier(label)}" for label, names in sources.items()]
    return f"select _case.*, {', '.join(labels)} from ({cases}) _case {' '.join(joins)}"


def _latest(joins: list[str]) -> str:
    """The value that was stored last, for a label that has several kinds of key."""
    if len(joins) == 1:
        return f"{joins[0]}.__value"
    newest = f"greatest({', '.join(f'{name}.__generation' for name in joins)})"
    return f"case {newest} {' '.join(f'when {name}.__generation then {name}.__value' for name in joins)} end"
