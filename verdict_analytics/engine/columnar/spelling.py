"""JSON text for whole columns, spelled as the archive stores it: compact, with sorted keys and no `.0`."""

import os
from collections.abc import Mapping, Sequence
from functools import cache

import duckdb
import msgspec
import polars as pl

_encode = msgspec.json.Encoder(order="deterministic").encode
_decode_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def json_text(value: object) -> str:
    return _encode(value).decode()


def number_text(number: float) -> str:
    return json_text(int(number) if number.is_integer() and abs(number) < 2.0**63 else number)


def listed_objects(members: Mapping[str, Sequence[str | None]], size: int) -> list[str]:
    """As `object_texts`, for lists of texts."""
    named = [(f"{json_text(key)}:", members[key]) for key in sorted(members)]
    entries = (",".join(f"{name}{texts[row]}" for name, texts in named if texts[row]) for row in range(size))
    return [f"{{{each}}}" for each in entries]


def number_texts(floats: pl.Expr) -> pl.Expr:
    is_whole = (floats == floats.floor()) & (floats.abs() < 2.0**63)
    whole = floats.cast(pl.Int64, strict=False).cast(pl.String)
    return pl.when(is_whole).then(whole).otherwise(floats.cast(pl.String).str.replace("e+", "e", literal=True))


def string_texts(strings: pl.Expr) -> pl.Expr:
    wrapped = pl.struct(s=strings).struct.json_encode()
    return pl.when(strings.is_not_null()).then(wrapped.str.strip_prefix('{"s":').str.strip_suffix("}"))


def object_texts(members: Mapping[str, pl.Expr]) -> pl.Expr:
    """From the texts of each member. A member is left out of the rows where its text is null."""
    return _joined("{}", [pl.lit(f"{json_text(key)}:") + members[key] for key in sorted(members)])


def list_texts(items: Sequence[pl.Expr]) -> pl.Expr:
    """From the texts of each item. An item is left out of the rows where its text is null."""
    return _joined("[]", items)


def _joined(brackets: str, pieces: Sequence[pl.Expr]) -> pl.Expr:
    if not pieces:
        return pl.lit(brackets)
    inner = pl.concat_str(pieces, separator=",", ignore_nulls=True)
    return pl.concat_str(pl.lit(brackets[0]), inner, pl.lit(brackets[1]))


def members_of(text: str) -> dict[str, str]:
    """The text of each member of one JSON object. Any other value has no members."""
    if not text.startswith("{"):
        return {}
    return {key: bytes(raw).decode() for key, raw in _decode_members(text).items()}


def member_texts(texts: pl.Series, key: str) -> pl.Series:
    """The text of one member of each JSON object, or null where there is none."""
    pointer = "/" + key.replace("~", "~0").replace("/", "~1")
    sql = "select case when starts_with(text, '{') then json_extract(text, $pointer)::varchar end from texts"
    with _connection(os.getpid()).cursor() as cursor:
        cursor.register("texts", texts.to_frame("text").to_arrow(compat_level=pl.CompatLevel.newest()))
        return pl.DataFrame(cursor.sql(sql, params={"pointer": pointer}).to_arrow_table()).to_series().rechunk()


@cache
def _connection(_process: int) -> duckdb.DuckDBPyConnection:
    # A column is one Arrow batch, which more threads could not share.
    settings = {"threads": 1, "autoinstall_known_extensions": False, "autoload_known_extensions": False}
    connection = duckdb.connect(config=settings)  # type: ignore[arg-type]
    connection.execute("set enable_progress_bar = false")
    return connection
