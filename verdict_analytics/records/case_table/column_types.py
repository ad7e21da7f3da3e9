"""The type of a column of `cases`: the narrowest that holds every value exactly, and else the JSON text."""

from collections.abc import Set
from typing import TYPE_CHECKING

from verdict_analytics.records.case_table.kinds import LISTS, NO_VALUE, Kind
from verdict_analytics.records.case_table.values import Values, plain
from verdict_analytics.records.redaction import MARKER

if TYPE_CHECKING:
    import polars as pl

JSON = "JSON"  # objects, or lists whose items have no one type
MIXED = "MIXED"  # values of several types, each as JSON

# Each SQL type and the kinds that it holds. The first that holds all of a column's is its type.
_TYPES = {
    "VARCHAR": {Kind.TEXT},
    "BOOLEAN": {Kind.BOOLEAN},
    "BIGINT": {Kind.WHOLE, Kind.LONG},
    "DECIMAL(38,0)": {Kind.WHOLE, Kind.LONG, Kind.HUGE},
    "DOUBLE": {Kind.WHOLE, Kind.FRACTION},
    "VARCHAR[]": {Kind.EMPTY_LIST, Kind.TEXT_LIST},
    "BOOLEAN[]": {Kind.EMPTY_LIST, Kind.BOOLEAN_LIST},
    "BIGINT[]": {Kind.EMPTY_LIST, Kind.WHOLE_LIST, Kind.LONG_LIST},
    "DOUBLE[]": {Kind.EMPTY_LIST, Kind.WHOLE_LIST, Kind.NUMBER_LIST},
}


def column_type(kinds: Set[Kind]) -> str:
    """A SQL type, JSON or MIXED.

    Example:
        >>> column_type({Kind.WHOLE, Kind.FRACTION, Kind.NULL}), column_type({Kind.LONG, Kind.FRACTION})
        ('DOUBLE', 'MIXED')
    """
    valued = kinds - NO_VALUE
    if fitting := next((name for name, held in _TYPES.items() if valued <= held), None):
        return fitting
    return JSON if valued <= LISTS or valued <= {Kind.OBJECT, Kind.MAP} else MIXED


def typed_column(texts: "pl.Series") -> "pl.Series":
    """JSON texts as `cases` would type them, except that objects stay JSON. Redacted values become null."""
    import polars as pl

    values = Values.of_json(texts.cast(pl.String).to_arrow().cast("string"))
    sql_type = column_type(values.present)
    if sql_type in ("VARCHAR", "BOOLEAN", "BIGINT", "DOUBLE") and values.typed is not None:
        return pl.Series(texts.name, plain(values.typed))
    given = pl.Series(texts.name, values.only(~values.are(*NO_VALUE)).json(), pl.String)
    if sql_type == "DECIMAL(38,0)":
        return given.cast(pl.Decimal(38, 0))
    if sql_type == "VARCHAR[]":
        return given.str.json_decode(pl.List(pl.String)).list.eval(pl.element().replace(MARKER, None))
    items = {"BOOLEAN[]": pl.Boolean, "BIGINT[]": pl.Int64, "DOUBLE[]": pl.Float64}
    return given.str.json_decode(pl.List(items[sql_type])) if sql_type in items else given
