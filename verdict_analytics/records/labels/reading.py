"""A user's table of labels, checked and put in the form in which it is stored."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import polars as pl

from verdict_analytics.errors import VerdictAnalyticsError, unknown
from verdict_analytics.records.cases.label_joins import BY_REQUEST, BY_TRACE, KEY_SEPARATOR, Fields
from verdict_analytics.user_files.keys import ID_COLUMNS, first_row, key_texts, one_row_per_key
from verdict_analytics.user_files.read import read_table
from verdict_analytics.user_files.spellings import as_it_looks
from verdict_analytics.user_files.table import UserTable

LabelKey: TypeAlias = str | Sequence[str] | Mapping[str, str] | None

MAX_LABELS = 200  # each is a join in `cases`
_NUMBERS = ("BIGINT", "DOUBLE", "DECIMAL(38,0)")
_TEXT = "VARCHAR"


@dataclass(frozen=True)
class NewLabels:
    fields: Fields
    keys: pl.Series  # a row for each distinct key; null where a row has none
    values: dict[str, pl.Series]  # each label as text, row for row
    types: dict[str, str]  # each label's type in SQL, which also holds its stored values


def read_labels(
    given: object,
    key: LabelKey,
    input_types: Mapping[str, str],
    taken: Sequence[str],
    stored_types: Mapping[str, str | None],
) -> NewLabels:
    """`input_types` has the inputs that can be keys, and `taken` the names that no new label may have.

    `stored_types` has each stored label's type, or None where its values are to be dropped.
    """
    wanted = _field_of_each_column(key, input_types)
    table = read_table(given, [*wanted] or [ID_COLUMNS], [*ID_COLUMNS, *stored_types], argument="labels")
    wanted = wanted or next({name: name} for name in ID_COLUMNS if name in table.frame.columns)
    names = [name for name in table.frame.columns if name not in wanted and name not in ID_COLUMNS]
    _check_names(table, names, taken, stored_types)
    keys = [_key_part(table, name, input_types.get(field)) for name, field in wanted.items()]
    labels = [_label(table, name, stored_types.get(name)) for name in names]
    types = {label.name: _type_with_stored(table, label, stored_types.get(label.name)) for label in labels}
    frame = one_row_per_key(replace(table, frame=pl.DataFrame([*keys, *labels])), [*wanted]).frame
    by_field = sorted(wanted, key=wanted.__getitem__)
    return NewLabels(
        tuple(wanted[name] for name in by_field),
        frame.select(case_key=pl.concat_str(by_field, separator=KEY_SEPARATOR)).to_series(),
        {name: frame[name].cast(pl.String) for name in names},
        types,
    )


def _field_of_each_column(key: LabelKey, input_types: Mapping[str, str]) -> dict[str, str]:
    names = [key] if isinstance(key, str) else key or ()
    wanted = dict(key) if isinstance(key, Mapping) else {name: name for name in names}
    if tuple(wanted.values()) in (BY_TRACE, BY_REQUEST):
        return wanted
    if set(wanted.values()) & {*ID_COLUMNS} or len(set(wanted.values())) < len(wanted):
        raise VerdictAnalyticsError("A key is trace_id alone, request_id alone, or different input fields.")
    spelt = {name.lower(): name for name in input_types}
    for field in wanted.values():
        if str(field).lower() not in spelt:
            raise VerdictAnalyticsError(
                f"{unknown('input field for a key,', field, input_types)} Nothing was stored. A key maps a column of "
                'the labels to an input, as in key={"customer": "Applicant.id"} or --key customer=Applicant.id.'
            )
    return {name: spelt[field.lower()] for name, field in wanted.items()}


def _check_names(table: UserTable, names: list[str], taken: Sequence[str], stored: Mapping[str, str | None]) -> None:
    if not names or table.frame.is_empty():
        lacking = "no column beside its key" if not names else "no rows"
        raise VerdictAnalyticsError(f"{table.name} has {lacking}, so there is no label to store.")
    if len({*names, *stored}) > MAX_LABELS:
        raise table.header_fault(f"an archive holds at most {MAX_LABELS} labels. Keep the columns that you need.")
    # SQL does not tell names apart by letter case.
    used = {name.lower(): name for name in taken}
    for name in names:
        if not name.isprintable() or not name.strip() or name.startswith("__"):
            raise table.header_fault(f"{name!r} cannot be the name of a label. Rename the column, or remove it.")
        if name not in stored and name.lower() in used:
            raise table.header_fault(
                f"the column {name} clashes with {used[name.lower()]}, which `cases` has already. Rename it or remove "
                "it; or, if it says which case a row is about, make it the key."
            )
        used[name.lower()] = name


def _key_part(table: UserTable, name: str, input_type: str | None) -> pl.Series:
    texts = key_texts(table, name)
    if input_type in _NUMBERS:  # a spreadsheet or pandas may have written 88123 as 088123 or 88123.0
        return texts.str.replace(r"^\+?0*([0-9]+)(?:\.0*)?$", "$1").str.replace(r"^(-?[0-9]+\.[0-9]*[1-9])0+$", "$1")
    return texts.str.to_lowercase() if input_type == "BOOLEAN" else texts


def _label(table: UserTable, name: str, stored_type: str | None) -> pl.Series:
    """In one of the few types that a label can have."""
    column = table.frame[name] if stored_type == _TEXT else as_it_looks(table, name)
    dtype = column.dtype
    if dtype.is_nested() or dtype in (pl.Binary, pl.Object, pl.Duration, pl.Time):
        raise table.header_fault(f"the column {name} is of type {dtype}. A label is a number, text, boolean or date.")
    if dtype.is_integer() or (isinstance(dtype, pl.Decimal) and not dtype.scale):
        whole = column.cast(pl.Int64, strict=False)
        return whole if whole.count() == column.count() else column.cast(pl.String)
    if dtype.is_numeric():
        # Through text, so that a 32-bit 0.1 stays 0.1. pandas writes NaN for a missing value.
        return column.cast(pl.String).cast(pl.Float64).fill_nan(None)
    return column


def _type_with_stored(table: UserTable, label: pl.Series, stored: str | None) -> str:
    types = {pl.Boolean: "BOOLEAN", pl.Int64: "BIGINT", pl.Float64: "DOUBLE", pl.Date: "DATE"}
    new = types.get(label.dtype.base_type(), _TEXT)
    if isinstance(label.dtype, pl.Datetime):
        new = "TIMESTAMPTZ" if label.dtype.time_zone else "TIMESTAMP"
    if stored is None or stored == new:
        return new
    if not label.count():
        return stored
    if {stored, new} == {"BIGINT", "DOUBLE"}:
        return "DOUBLE"
    misfits = label.is_not_null()
    if stored in _NUMBERS and new == _TEXT:
        misfits &= label.cast(pl.String).cast(pl.Float64, strict=False).is_null()
    row = first_row(misfits) or 0
    raise table.fault(
        row,
        f"the stored label {label.name} is of type {stored}, which {table.frame[label.name][row]!r} is not. Correct "
        "the column, or drop the stored values with replace=True (--replace).",
    )
