"""The SQL that turns a part's stored columns into one column of `cases`."""

import msgspec

from verdict_analytics.records.case_table.column_types import JSON, MIXED
from verdict_analytics.records.case_table.kinds import Kind, kinds_in
from verdict_analytics.records.case_table.layout import StoredValues
from verdict_analytics.records.cases.columns import CaseColumn, PieceGroup
from verdict_analytics.records.node_status import Status
from verdict_analytics.records.redaction import MARKER, MARKER_JSON
from verdict_analytics.store.database import identifier, literal


def is_struct(column: CaseColumn) -> bool:
    """A struct's fields need names that differ in more than letter case. Any other object stays JSON."""
    keys = {key.lower() for key in column.members if key and "\0" not in key}
    return column.only_members and len(keys) == len(column.members)


def sql_type(column: CaseColumn, *, flat: bool = False) -> str:
    """With `flat`, a list is its JSON text."""
    if is_struct(column):
        return f"STRUCT({', '.join(f'{identifier(key)} {sql_type(each)}' for key, each in column.members.items())})"
    return "VARCHAR" if column.type in (JSON, MIXED) or (flat and column.type.endswith("[]")) else column.type


def expression(column: CaseColumn, group: PieceGroup, *, flat: bool = False) -> str:
    value = _value(column, group, flat)
    decision = column.origins[group].variable_of if group in column.origins else None
    return f"case when {decision.status} = {Status.NO_NODE:d} then {value} end" if decision else value


def _value(column: CaseColumn, group: PieceGroup, flat: bool) -> str:
    stored, wanted = column.stored(group), sql_type(column, flat=flat)
    if stored is None:
        return f"null::{wanted}"
    if is_struct(column):
        fields = ", ".join(f"{identifier(key)} := {_value(each, group, flat)}" for key, each in column.members.items())
        return _where(stored, Kind.OBJECT, f"struct_pack({fields})")
    if column.type in (JSON, MIXED):
        return _json(stored)
    if column.type.endswith("[]"):
        return _list(stored, column.type, flat)
    # The part's other rows may have decided which column holds these, and may hold values of any other type.
    values = []
    if stored.typed and _holds(stored.typed, wanted):
        whole_from_float = stored.typed.startswith("number") and wanted != "DOUBLE"
        values.append(
            f"try_cast({f'try_cast({stored.typed} as bigint)' if whole_from_float else stored.typed} as {wanted})"
        )
    if stored.overflow:
        values.append(
            f"({stored.overflow} ->> '$')" if wanted == "VARCHAR" else f"try_cast({stored.overflow} as {wanted})"
        )
    return f"coalesce({', '.join(values)})" if len(values) > 1 else values[0] if values else f"null::{wanted}"


def _holds(typed: str, wanted: str) -> bool:
    prefixes = {"VARCHAR": ("text", "word"), "BOOLEAN": ("truth",)}.get(wanted, ("whole", "number"))
    return typed.startswith(prefixes)


def _list(stored: StoredValues, list_type: str, flat: bool) -> str:
    items = f"try_cast({stored.overflow or 'null'}::json as {list_type})"
    if list_type == "VARCHAR[]":
        items = f"[nullif(item, {literal(MARKER)}) for item in {items}]"
        return f"to_json({items})::varchar" if flat else items
    return stored.overflow or "null::varchar" if flat else items


def _where(stored: StoredValues, kind: Kind, value: str) -> str:
    return value if stored.kinds == kind else f"case when {stored.kinds} = {kind:d} then {value} end"


def _json(stored: StoredValues, *, in_object: bool = False) -> str:
    """The value's JSON text. Inside an object a null and the redaction marker are written out too."""
    kinds, texts = kinds_in(stored.seen), [stored.overflow] if stored.overflow else []
    if stored.typed and stored.typed.startswith("number"):
        texts.append(_where(stored, Kind.WHOLE, f"{stored.typed}::bigint::varchar"))
    if stored.typed:
        texts.append(f"to_json({stored.typed})::varchar")
    if Kind.OBJECT in kinds:
        entries = [
            f"{literal(msgspec.json.encode(key).decode() + ':')} || {_json(member, in_object=True)}"
            for key, member in stored.members.items()
        ]
        listed = f"concat_ws(',', {', '.join(entries)})" if entries else "''"
        texts.append(_where(stored, Kind.OBJECT, f"'{{' || {listed} || '}}'"))
    for kind, text in ((Kind.NULL, "null"), (Kind.REDACTED, MARKER_JSON)):
        if in_object and kind in kinds:
            texts.append(_where(stored, kind, literal(text)))
    return f"coalesce({', '.join([*texts, 'null::varchar'])})"
