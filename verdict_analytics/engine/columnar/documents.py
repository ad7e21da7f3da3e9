"""A column of JSON texts, taken apart by path. Members stay text, so that no type is inferred or coerced."""

import os
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

import duckdb
import msgspec
import numpy as np
import numpy.typing as npt
import polars as pl

Mask = npt.NDArray[np.bool_]
Path = tuple[str, ...]

json_text = msgspec.json.Encoder(order="deterministic").encode


def mask(flags: pl.Series) -> Mask:
    """Null counts as false."""
    if flags.null_count() == len(flags):
        return np.zeros(len(flags), np.bool_)
    return (flags & flags.is_not_null() if flags.has_nulls() else flags).to_numpy()


def repeated(text: str | None, size: int) -> pl.Series:
    return pl.Series([text], dtype=pl.String).new_from_index(0, size)


def where(rows: Mask, then: pl.Series, otherwise: pl.Series | None = None) -> pl.Series:
    if rows.all() or (otherwise is None and then.null_count() == len(then)):
        return then
    if otherwise is not None and not rows.any():
        return otherwise
    if otherwise is None or otherwise.null_count() == len(otherwise):  # a single null needs no pass over the values
        otherwise = pl.Series([None], dtype=then.dtype)
    return then.zip_with(pl.Series(rows), otherwise)


@cache
def _connection(_process: int) -> duckdb.DuckDBPyConnection:
    # A column is one Arrow batch, which more threads could not share.
    settings = {"threads": 1, "autoinstall_known_extensions": False, "autoload_known_extensions": False}
    connection = duckdb.connect(config=settings)  # type: ignore[arg-type]
    connection.execute("set enable_progress_bar = false")
    return connection


class Documents:
    def __init__(self, texts: pl.Series) -> None:
        self.texts = texts
        self._members: dict[Path, pl.Series] = {(): texts}
        self._expected: set[Path] = set()
        self._brackets: bool | None = None  # found in the first parse, which has the text at hand anyway

    def expect(self, paths: Iterable[Path]) -> None:
        """Name paths that may be asked for. Parsing is the cost, so they are all taken in the first parse."""
        self._expected.update(paths)

    def member(self, path: Path) -> pl.Series:
        """The JSON text at a path, or null where there is none."""
        if path not in self._members:
            self._extract(sorted({path, *self._expected}.difference(self._members)))
        return self._members[path]

    def nearest(self, path: Path, rows: npt.NDArray[np.integer[Any]]) -> Iterator[tuple[str | None, Path]]:
        """For some rows: the shortest text at hand that holds the path, and the rest of the way."""
        end = max(end for end in range(len(path) + 1) if path[:end] in self._members)
        return ((text, path[end:]) for text in self._members[path[:end]].gather(rows))

    def lists_above(self, path: Path) -> Mask:
        """Rows where the path leads through a list, which FEEL projects and JSON does not."""
        found = np.zeros(len(self.texts), np.bool_)
        if self.has_brackets:
            self.expect(path[:end] for end in range(len(path)))
            for end in range(len(path)):
                found |= mask(self.member(path[:end]).str.starts_with("["))
        return found

    def holding(self, text: str) -> Mask:
        """Rows in which the text occurs. It must have a `[`, which most columns lack altogether."""
        if not self.has_brackets:
            return np.zeros(len(self.texts), np.bool_)
        return mask(self.texts.str.contains(text, literal=True))

    @property
    def has_brackets(self) -> bool:
        if self._brackets is None:
            self._extract(sorted(self._expected.difference(self._members)))
        return bool(self._brackets)

    def take(self, rows: Mask) -> "Documents":
        chosen = pl.Series(rows)
        taken = Documents(self.texts.filter(chosen))
        taken._members |= {path: texts.filter(chosen) for path, texts in self._members.items() if path}
        taken._brackets = self._brackets
        taken.expect(self._expected)
        return taken

    def _extract(self, paths: list[Path]) -> None:
        pointers = ["".join("/" + key.replace("~", "~0").replace("/", "~1") for key in path) for path in paths]
        listed = ", ".join(
            "'" + pointer.replace("'", "''").replace("\0", "' || chr(0) || '") + "'" for pointer in pointers
        )
        columns = "".join(f", found[{n + 1}]::varchar as c{n}" for n in range(len(paths)))
        parsed = (
            f"select contains(text, '[') as brackets, json_extract(text, [{listed}]::varchar[]) as found from texts"
        )
        with _connection(os.getpid()).cursor() as cursor:
            cursor.register("texts", self.texts.to_frame("text").to_arrow(compat_level=pl.CompatLevel.newest()))
            found = cursor.sql(f"select brackets{columns} from ({parsed})")
            brackets, *members = pl.DataFrame(found.to_arrow_table()).rechunk()
        self._brackets = bool(brackets.any())
        self._members |= dict(zip(paths, members, strict=True))
