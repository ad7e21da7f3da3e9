"""A row per trace, with a typed column for each input and each decision."""

import polars as pl

from verdict_analytics.errors import warn
from verdict_analytics.records.fields import REDACTED, Field, only_model, read_fields
from verdict_analytics.store.lookup import narrowed
from verdict_analytics.store.session import Session
from verdict_analytics.store.source import Source

_EXACT_IN_FLOAT = 2**53
_TEXT = r'"(?:[^"\\]|\\.)*"'
_LISTS = {_TEXT: pl.String(), r"-?\d{1,18}": pl.Int64(), r"-?\d{1,15}(?:[.e][-+e\d]+)?": pl.Float64()}
_LISTS["true|false"] = pl.Boolean()


def cases(source: Source, model_id: str | None) -> pl.DataFrame:
    with Session.open(narrowed(source, model_id)) as session:
        only_model(session)
        fields = read_fields(session)
    taken, columns = set(fields.traces.columns), {}
    for field in (*fields.outputs, *fields.inputs):  # a decision keeps its id, whatever an input is called
        name = field.name
        while name in taken:
            name = f"{field.kind}.{name}"
        taken.add(name)
        columns[field] = _typed(field).alias(name)
    return fields.traces.hstack([columns[field] for field in (*fields.inputs, *fields.outputs)])


def _typed(field: Field) -> pl.Series:
    """The narrowest type that holds every row's value exactly. Where there is none, the JSON text."""
    texts = field.values.replace("null", None)
    if field.only_members:
        members = pl.DataFrame([_typed(member).alias(member.path[-1]) for member in field.members]).to_struct()
        return pl.select(pl.when(texts.is_not_null()).then(members)).to_series()
    given = texts.drop_nulls()
    starts = set(given.str.head(1).unique())
    if starts <= {'"'}:
        return texts.str.json_decode(pl.String) if starts else texts
    if starts <= set("tf"):
        return texts == "true"
    if starts <= set("-0123456789"):
        if (numbers := _numbers(texts)) is not None:
            return numbers
    elif starts == {"["}:
        return _lists(texts)
    elif starts == {"{"}:
        return texts
    warn(f"No one type holds all the values of `{field.name}`, so the column has the JSON text of each.")
    return texts


def _numbers(texts: pl.Series) -> pl.Series | None:
    fractional = texts.str.contains("[.e]")
    if not fractional.any():
        whole = texts.cast(pl.Int64, strict=False)
        return whole if whole.null_count() == texts.null_count() else texts.cast(pl.Decimal(38, 0))
    large = texts.filter(~fractional).cast(pl.Float64).abs() >= _EXACT_IN_FLOAT
    return None if large.any() else texts.cast(pl.Float64)


def _lists(texts: pl.Series) -> pl.Series:
    for item, dtype in _LISTS.items():
        if texts.str.contains(rf"^\[(?:(?:{item}|null)(?:,|\]$))*\]?$").all():
            unredacted = texts.str.replace_all(f"[{REDACTED}", "[null", literal=True)
            return unredacted.str.replace_all(f",{REDACTED}", ",null", literal=True).str.json_decode(pl.List(dtype))
    return texts
