"""The values at one path, a row per trace: each row's kind, a typed column, and JSON for whatever does not fit it."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, reduce
from typing import Any

import msgspec
import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from verdict_analytics.records.case_table.kinds import (
    KIND_BELOW,
    NO_VALUE,
    Kind,
    Kinds,
    among,
    bits_of,
    kinds_in,
    kinds_of,
)
from verdict_analytics.records.redaction import MARKER_JSON

Mask = npt.NDArray[np.bool_]
Integers = npt.NDArray[np.integer[Any]]
Objects = npt.NDArray[np.object_]
Columns = tuple[Any, Any]  # the typed column and the overflow: each an Arrow array or None

TEXT = pa.string()
# The kinds that each type of column holds. Where two types hold as many rows, the first is used.
_HELD = {
    pa.int64(): frozenset({Kind.WHOLE, Kind.LONG}),
    pa.float64(): frozenset({Kind.WHOLE, Kind.FRACTION}),
    TEXT: frozenset({Kind.TEXT}),
    pa.bool_(): frozenset({Kind.BOOLEAN}),
}
_RECURSION_LIMIT = 5000  # enough for the most deeply nested value that ingest accepts
_ENCODER, _DECODER = msgspec.json.Encoder(order="deterministic"), msgspec.json.Decoder()


class LazyMembers(Mapping[str, "Values"]):
    """An object's members, each of which is read when it is asked for."""

    def __init__(self, keys: Iterable[str], read: Callable[[str], "Values"]) -> None:
        self._keys, self._read = dict.fromkeys(keys), read

    def __getitem__(self, key: str) -> "Values":
        if key not in self._keys:
            raise KeyError(key)
        return self._read(key)

    def __contains__(self, key: object) -> bool:
        return key in self._keys

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)


class Values:
    def __init__(
        self,
        kinds: Kinds,
        typed: pa.Array | None = None,
        overflow: pa.Array | None = None,
        members: Mapping[str, "Values"] | None = None,
    ) -> None:
        self.kinds, self.members = kinds, {} if members is None else members
        self._read: Callable[[], Columns] = lambda: (typed, overflow)

    @classmethod
    def lazy(cls, kinds: Kinds, read: Callable[[], Columns], members: Mapping[str, "Values"]) -> "Values":
        """`read` gives `typed` and `overflow` when either is first needed."""
        values = cls(kinds, members=members)
        values._read = read
        return values

    @classmethod
    def not_recorded(cls, size: int) -> "Values":
        return cls(np.zeros(size, np.uint8))

    @classmethod
    def of_objects(cls, objects: Objects, kinds: Kinds) -> "Values":
        """From decoded JSON. Only the rows whose kind is a value's are looked at."""
        best = _best_type(kinds, _HELD)
        fits = among(kinds, _HELD[best])
        others = ~fits & ~among(kinds, {*NO_VALUE, Kind.OBJECT})
        typed = _spread(pa.array(objects[fits].tolist(), best), fits) if fits.any() else None
        return cls(kinds, typed, _spread(encoded(objects[others].tolist()), others) if others.any() else None)

    @classmethod
    def of_json(cls, texts: pa.Array | pa.ChunkedArray) -> "Values":
        """From JSON texts, of which a null one is NOT_RECORDED. Objects stay JSON."""
        codes, distinct = dictionary_codes(texts)
        objects = decoded(distinct)
        kinds = kinds_of(objects)
        kinds[flags(distinct.is_null())] = Kind.NOT_RECORDED
        return cls.of_objects(objects, kinds).take(codes)

    @classmethod
    def concat(cls, pieces: Sequence["Values"]) -> "Values":
        if len(pieces) == 1:
            return pieces[0]
        kinds = np.concatenate([np.zeros(0, np.uint8), *(piece.kinds for piece in pieces)])

        def read() -> Columns:
            alike, types = pieces, {_plain_type(piece.typed) for piece in pieces if piece.typed is not None}
            if len(types) > 1:
                best = _best_type(kinds, [each for each in _HELD if each in types])
                alike = [piece._as_type(best) for piece in pieces]
            sizes = [piece.size for piece in pieces]
            return joined([each.typed for each in alike], sizes), joined([each.overflow for each in alike], sizes)

        keys = sorted({key for piece in pieces for key in piece.members})
        return cls.lazy(kinds, read, LazyMembers(keys, lambda key: cls.concat([each.member(key) for each in pieces])))

    @cached_property
    def _columns(self) -> Columns:
        return self._read()

    @property
    def typed(self) -> pa.Array | None:
        """The values of the commonest type, and null in other rows. Text that repeats is a DictionaryArray."""
        return self._columns[0]

    @property
    def overflow(self) -> pa.Array | None:
        """The JSON of each value that is not in `typed`, null or an OBJECT."""
        return self._columns[1]

    @property
    def size(self) -> int:
        return len(self.kinds)

    @cached_property
    def present(self) -> frozenset[Kind]:
        """The kinds that occur."""
        return kinds_in(bits_of(self.kinds))

    def are(self, *kinds: Kind) -> Mask:
        if self.present.isdisjoint(kinds) or self.present.issubset(kinds):
            return np.full(self.size, not self.present.isdisjoint(kinds))
        return among(self.kinds, kinds)

    def take(self, rows: Integers) -> "Values":
        members = LazyMembers(self.members, lambda key: self.members[key].take(rows))
        return Values.lazy(self.kinds.take(rows), lambda: self._taken(rows), members)

    def only(self, rows: Mask) -> "Values":
        """The same, but NOT_RECORDED outside these rows."""
        members = LazyMembers(self.members, lambda key: self.members[key].only(rows))
        return Values.lazy(self.kinds * rows, lambda: self._taken(pa.array(np.arange(self.size), mask=~rows)), members)

    def _taken(self, rows: Integers | pa.Array) -> Columns:
        typed, overflow = (None if each is None else each.take(rows) for each in self._columns)
        return typed, overflow

    def member(self, key: str) -> "Values":
        """The values under a key, whether or not it has a column of its own."""
        if key in self.members:
            return self.members[key]
        kinds = KIND_BELOW.take(self.kinds)
        if Kind.MAP not in self.present or self.overflow is None:
            return Values(kinds)
        rows = np.flatnonzero(self.kinds == Kind.MAP)
        maps = decoded(self.overflow.take(rows))
        rows = rows[[key in each for each in maps]]
        objects = np.empty(self.size, object)
        objects[rows] = object_array([each[key] for each in maps if key in each])
        kinds[rows] = kinds_of(objects[rows])
        return Values.of_objects(objects, kinds)

    def at(self, path: Iterable[str]) -> "Values":
        return reduce(Values.member, path, self)

    def as_data(self) -> "Values":
        """As a decision would see them: a missing key is null. A redacted value counts as not recorded."""
        if self.present.isdisjoint({Kind.ABSENT, Kind.IN_LIST, Kind.REDACTED}):
            return self
        kinds = np.where(self.are(Kind.ABSENT, Kind.IN_LIST), np.uint8(Kind.NULL), self.kinds)
        return Values.lazy(kinds * ~self.are(Kind.REDACTED), lambda: self._columns, self.members)

    def json(self) -> pa.Array:
        """Each value as `nodes` spells it. Null where the trace has nothing at the path."""
        codes, texts = self.coded()
        return texts.take(codes)

    def coded(self) -> tuple[Integers, pa.Array]:
        """Each row's place among the distinct JSON texts, and those texts. The text null stands for no value."""
        texts = [pa.array([None, "null", MARKER_JSON], TEXT)]
        codes: Integers = np.zeros(self.size, np.int32)
        for code, kind in enumerate((Kind.NULL, Kind.REDACTED), 1):
            if kind in self.present:
                codes[self.kinds == kind] = code
        # An object can be taken apart in one part and be JSON in another, so both are coded together.
        spelled = [each for each in (self.overflow, self._objects_as_json()) if each is not None]
        for column, is_json in ((self.typed, False), (pc.coalesce(*map(plain, spelled)) if spelled else None, True)):
            if column is not None:
                places, distinct = dictionary_codes(column)
                places = places + sum(map(len, texts))
                codes = np.where(flags(column.is_valid()), places, codes) if column.null_count else places
                texts.append(distinct if is_json else _spelled(distinct))
        return only_used(codes, pa.concat_arrays(texts))

    def holds_redacted(self) -> Mask:
        """Rows with the marker at this path, above it, or anywhere beneath it."""
        found = self.are(Kind.REDACTED)
        if not self.present.isdisjoint({Kind.MAP, Kind.TEXT_LIST, Kind.OTHER_LIST}) and self.overflow is not None:
            found = found | flags(pc.match_substring(plain(self.overflow), MARKER_JSON))
        for member in self.members.values():
            found = found | member.holds_redacted()
        return found

    def _objects_as_json(self) -> pa.Array | None:
        if Kind.OBJECT not in self.present:
            return None
        entries = [
            pc.binary_join_element_wise(f",{_ENCODER.encode(key).decode()}:", self.members[key].json(), "")
            for key in sorted(self.members)
        ]
        listed = pc.binary_join_element_wise(pa.repeat("", self.size), *entries, "", null_handling="skip")
        texts = pc.binary_join_element_wise("{", pc.utf8_slice_codeunits(listed, 1), "}", "")
        return pc.if_else(self.are(Kind.OBJECT), texts, pa.scalar(None, TEXT))

    def _as_type(self, wanted: pa.DataType) -> "Values":
        """The same values, with those of the wanted type in `typed` and the rest in `overflow`."""
        if self.typed is None or _plain_type(self.typed) == wanted:
            return self
        if self.overflow is None and self.present - NO_VALUE - {Kind.OBJECT} <= _HELD[wanted]:
            return Values(self.kinds, self.typed.cast(wanted), None, self.members)
        texts, fits = Values(self.kinds, self.typed, self.overflow).json(), self.are(*_HELD[wanted])
        others = ~fits & ~self.are(*NO_VALUE, Kind.OBJECT)
        typed = _spread(pa.array(decoded(texts.filter(fits)).tolist(), wanted), fits)
        return Values(self.kinds, typed, _spread(texts.filter(others), others), self.members)


def flags(tests: pa.Array | pa.ChunkedArray) -> Mask:
    """An Arrow test as a mask, in which null counts as false."""
    return np.asarray((tests.fill_null(False) if tests.null_count else tests).to_numpy(zero_copy_only=False))


def plain(column: pa.Array) -> pa.Array:
    return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column


def one_array(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    if isinstance(column, pa.Array):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def joined(columns: Sequence[pa.Array | None], sizes: Sequence[int]) -> pa.Array | None:
    """Columns end to end. None stands for a column of nulls."""
    given = [column for column in columns if column is not None]
    if not given:
        return None
    if len({column.type for column in given}) > 1:
        columns = [None if column is None else plain(column) for column in columns]
    common = next(column.type for column in columns if column is not None)
    filled = [pa.nulls(size, common) if each is None else each for each, size in zip(columns, sizes, strict=True)]
    return one_array(pa.chunked_array(filled))


def dictionary_codes(column: pa.Array | pa.ChunkedArray) -> tuple[Integers, pa.Array]:
    """Each row's place among a column's distinct values, and those values. A null, if any, comes last."""
    coded = one_array(column)
    coded = coded if pa.types.is_dictionary(coded.type) else coded.dictionary_encode()
    distinct = coded.dictionary
    if not coded.null_count:
        return coded.indices.to_numpy(), distinct
    return coded.indices.fill_null(len(distinct)).to_numpy(), pa.concat_arrays([distinct, pa.nulls(1, distinct.type)])


def only_used(codes: Integers, distinct: pa.Array) -> tuple[Integers, pa.Array]:
    """The same coding without the values that no row has. A stored dictionary also serves the part's other rows."""
    used = np.bincount(codes, minlength=len(distinct)) > 0
    if used.all():
        return codes, distinct
    return (np.cumsum(used, dtype=np.int32) - 1).take(codes), distinct.filter(used)


def object_array(values: Sequence[Any]) -> Objects:
    """Unlike `np.array`, this leaves lists whole."""
    return np.fromiter(values, object, len(values))


def decoded(texts: pa.Array) -> Objects:
    """JSON texts as Python values. A null text gives None."""
    lines = pa.LargeListArray.from_arrays([0, len(texts)], plain(texts).cast(pa.large_string()).fill_null("null"))
    text = pc.binary_join(lines, pa.scalar("\n", pa.large_string()))[0].as_buffer()
    try:
        return object_array(_DECODER.decode_lines(text) if len(texts) else [])
    except RecursionError:
        sys.setrecursionlimit(max(sys.getrecursionlimit(), _RECURSION_LIMIT))
        return object_array(_DECODER.decode_lines(text))


def encoded(values: list[Any]) -> pa.Array:
    """Python values as JSON texts, spelled as ingest stores them."""
    return pc.split_pattern(pa.array([_ENCODER.encode_lines(values)], pa.binary()), "\n").values[:-1].view(TEXT)


def _spelled(typed: pa.Array) -> pa.Array:
    if typed.type == TEXT:
        characters = np.frombuffer(typed.buffers()[2] or b"", np.uint8)
        if ((characters < ord(" ")) | (characters == ord('"')) | (characters == ord("\\"))).any():
            return encoded(typed.to_pylist())
        return pc.binary_join_element_wise('"', typed, '"', "")
    if typed.type != pa.float64():
        return typed.cast(TEXT)
    numbers = typed.fill_null(0).to_numpy()
    whole = (numbers == np.floor(numbers)) & (np.abs(numbers) < 2**53)
    return pc.if_else(whole, pa.array((numbers * whole).astype(np.int64)).cast(TEXT), encoded(numbers.tolist()))


def _best_type(kinds: Kinds, types: Iterable[pa.DataType]) -> pa.DataType:
    counts = np.bincount(kinds, minlength=len(Kind))
    return max(types, key=lambda each: counts[list(_HELD[each])].sum())


def _plain_type(column: pa.Array) -> pa.DataType:
    return column.type.value_type if pa.types.is_dictionary(column.type) else column.type


def _spread(column: pa.Array, rows: Mask) -> pa.Array:
    """A column that has these values in the marked rows, and null in the others."""
    return column if len(column) == len(rows) else column.take(pa.array(np.cumsum(rows) - 1, mask=~rows))
