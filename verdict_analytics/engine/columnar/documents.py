"""A column of JSON values as a trace writes them, kept in whichever form is quick to compare and to compute with.

Values that repeat are codes, numbers are floats, and objects are a column for each member. JSON text is made only when
someone asks for `texts`.
"""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial, reduce
from typing import Generic, Self, TypeVar

import numpy as np
import polars as pl
import pyarrow as pa

from verdict_analytics.engine.columnar import spelling
from verdict_analytics.engine.columnar.arrays import Floats, Integers, Mask, all_rows, distinct, either, mask, where
from verdict_analytics.engine.columnar.categories import Categories
from verdict_analytics.engine.once import once

Path = tuple[str, ...]
Store = Callable[[pl.Series], pl.Expr]  # keeps a column somewhere, and gives the expression that reads it
Data = TypeVar("Data", Floats, pl.Series, "pa.Array | Categories[str]")

MAX_CATEGORIES = 2000  # past this many distinct texts, a pass over the rows is quicker than Python on each text


class Column(Generic[Data]):
    """Values of one type, one per row. They are loaded, or gathered from a longer column, when first used."""

    def __init__(self, load: Callable[[], Data]) -> None:
        self._load: Callable[[], Data] = load

    @once
    def data(self) -> Data:
        return self._load()

    def take(self, positions: Integers) -> Self:
        def gather() -> Data:
            data = self.data
            return data.gather(positions) if isinstance(data, pl.Series) else data.take(positions)

        return type(self)(gather)


class Numbers(Column[Floats]):
    """Numbers that a float holds exactly."""


class Strings(Column["pa.Array | Categories[str]"]):
    """Strings, without their quotes. None of them is the marker of a redacted value."""

    @property
    def series(self) -> pl.Series:
        return self.data.series() if isinstance(self.data, Categories) else pl.Series(self.data)


class Texts(Column[pl.Series]):
    """JSON texts, for values that fit no other form."""


class Objects:
    """Objects, as a column for each key. A member has no value in the rows whose object lacks that key."""

    def __init__(self, keys: Collection[str], load: Callable[[str], "Documents"]) -> None:
        self.keys, self._load = keys, load
        self._members: dict[str, Documents] = {}

    def member(self, key: str) -> "Documents":
        if key not in self._members:
            self._members[key] = self._load(key)
        return self._members[key]

    def take(self, positions: Integers) -> "Objects":
        return Objects(self.keys, lambda key: self.member(key).take(positions))


Form = Numbers | Strings | Texts | Objects


class Documents:
    """Each row holds a JSON value, or has none. JSON's `null` is a value.

    A row's value is in `coded`, as one of a few JSON texts, or else in the one of `forms` whose mask has that row.
    What a form holds outside its mask is undefined.
    """

    def __init__(self, texts: Categories[str] | pl.Series, forms: Iterable[tuple[Mask, Form]] = ()) -> None:
        if isinstance(texts, pl.Series):
            texts, forms = _coded_if_few(texts)
        self.coded = texts
        self.forms = [(rows, form) for rows, form in forms if rows.any()]
        self._members: dict[str, Documents] = {}
        self._holding: dict[tuple[str, bool], Mask] = {}

    @staticmethod
    def repeat(text: str | None, size: int) -> "Documents":
        return Documents(Categories.repeat(text, size))

    @staticmethod
    def of(rows: Mask, form: Form) -> "Documents":
        return Documents(Categories.repeat(None, len(rows)), [(rows, form)])

    @staticmethod
    def objects(rows: Mask, members: Mapping[str, "Documents"]) -> "Documents":
        return Documents.of(rows, Objects(members.keys(), members.__getitem__))

    def __len__(self) -> int:
        return len(self.coded)

    def __getitem__(self, row: int) -> str | None:
        """One row's JSON text."""
        return self.coded[row] or (self.take(np.array([row])).listed()[0] if self.present[row] else None)

    @once
    def present(self) -> Mask:
        """The rows that have a value."""
        return reduce(either, (rows for rows, _ in self.forms), self.coded.present)

    def rows_in(self, *kinds: type[Form]) -> Mask:
        found = np.zeros(len(self), np.bool_)
        for rows, form in self.forms:
            if isinstance(form, kinds):
                found |= rows
        return found

    def take(self, positions: Integers) -> "Documents":
        forms = [(rows.take(positions), form.take(positions)) for rows, form in self.forms]
        return Documents(self.coded.take(positions), forms)

    def only(self, rows: Mask) -> "Documents":
        """The same values in these rows, and none in the others."""
        if not (self.present & ~rows).any():
            return self
        return Documents(self.coded.only(rows), [(own & rows, form) for own, form in self.forms])

    def overlaid(self, rows: Mask, other: "Documents") -> "Documents":
        """With `other`'s values in these rows."""
        if not rows.any():
            return self
        if not (self.present & ~rows).any():
            return other.only(rows)
        forms = {form: own & ~rows for own, form in self.forms}
        for own, form in other.forms:
            forms[form] = (own & rows) | forms[form] if form in forms else own & rows
        return Documents(self.coded.overlaid(rows, other.coded), [(own, form) for form, own in forms.items()])

    def or_null(self, rows: Mask | None = None) -> "Documents":
        """With JSON's null in the rows that have no value, or in those of them that are among `rows`."""
        return self.overlaid(~self.present if rows is None else rows & ~self.present, self.repeat("null", len(self)))

    def member(self, key: str) -> "Documents":
        """What each object holds under a key. Other rows have no value."""
        if key not in self._members:
            found = Documents(self.coded.map(lambda text: self._coded_members[text].get(key)))
            for rows, form in self.forms:
                if isinstance(form, Objects) and key in form.keys:
                    found = found.overlaid(rows, form.member(key))
                elif isinstance(form, Texts):
                    found = found.overlaid(rows, Documents(spelling.member_texts(where(rows, form.data), key)))
            self._members[key] = found
        return self._members[key]

    def at(self, path: Path) -> "Documents":
        return self.member(path[0]).at(path[1:]) if path else self

    def with_value(self, path: Path, rows: Mask, values: "Documents") -> "Documents":
        """With `values` at this path in these rows. Whatever is on the way and is not an object becomes one."""
        if not path or not rows.any():
            return self.overlaid(rows, values)
        key, changed = path[0], self.member(path[0]).with_value(path[1:], rows, values)
        keys = {key, *self.all_keys(rows)}
        objects = Objects(keys, lambda each: changed if each == key else self.member(each))
        return self.overlaid(rows, Documents.of(rows, objects))

    @once
    def _coded_members(self) -> dict[str, dict[str, str]]:
        return {text: spelling.members_of(text) for text in self.coded.values if text}

    @once
    def keys(self) -> list[str]:
        """The keys of the objects, apart from those that are held as `Texts`."""
        found = [form.keys for _, form in self.forms if isinstance(form, Objects)]
        return sorted({key for keys in (*found, *self._coded_members.values()) for key in keys})

    def all_keys(self, rows: Mask) -> list[str]:
        """As `keys`, with those of the `Texts` in these rows too, each of which has to be parsed."""
        texts = (form.data.filter(own & rows).unique() for own, form in self.forms if isinstance(form, Texts))
        return sorted({*self.keys, *(key for each in texts for text in each for key in spelling.members_of(text))})

    def narrowed(self, paths: Collection[Path]) -> "Documents":
        """With the objects cut down to the members on these paths, so that no other member needs to be loaded."""
        if () in paths or not self.is_object.any():
            return self
        keys = {path[0] for path in paths}
        members = {key: self.member(key).narrowed([path[1:] for path in paths if path[0] == key]) for key in keys}
        return self.overlaid(self.is_object, Documents.objects(self.is_object, members))

    @once
    def is_object(self) -> Mask:
        return self.matching(r"^\{") | self.rows_in(Objects)

    @once
    def is_null(self) -> Mask:
        return self.matching("^null$")

    @once
    def is_list(self) -> Mask:
        return self.matching(r"^\[")

    def lists_above(self, path: Path) -> Mask:
        """Rows where the path leads through a list, which FEEL projects and JSON does not."""
        return self.is_list | self.member(path[0]).lists_above(path[1:]) if path else np.zeros(len(self), np.bool_)

    def matching(self, pattern: str) -> Mask:
        """The rows whose value is held as JSON text, coded or not, in which the regular expression is found."""
        found = self.coded.where(re.compile(pattern).search)
        for rows, form in self.forms:
            if isinstance(form, Texts):
                found |= rows & mask(form.data.str.contains(pattern))
        return found

    def holding(self, pattern: str, *, in_strings: bool = False) -> Mask:
        """As `matching`, but members of `Objects` are searched too. `Numbers` never are, and `Strings` on request."""
        if (pattern, in_strings) not in self._holding:
            found = self.matching(pattern)
            for rows, form in self.forms:
                if isinstance(form, Objects):
                    for key in form.keys:
                        found |= rows & form.member(key).holding(pattern, in_strings=in_strings)
                elif isinstance(form, Strings) and in_strings:
                    found |= Documents(Documents.of(rows, form).texts).matching(pattern)
            self._holding[pattern, in_strings] = found
        return self._holding[pattern, in_strings]

    @once
    def holds_floats(self) -> Mask:
        """The rows that have `Numbers`, at any depth."""
        found = self.rows_in(Numbers)
        for rows, form in self.forms:
            for key in form.keys if isinstance(form, Objects) else ():
                found |= rows & self.member(key).holds_floats
        return found

    @once
    def numbers(self) -> tuple[Mask, Floats]:
        """The rows that hold a number, and the nearest floats, which are undefined in other rows."""
        few = np.array([float(text) if text and text[0] in "-0123456789" else np.nan for text in self.coded.values])
        found: list[tuple[Mask, Floats]] = []
        if not np.isnan(few).all():
            found.append((~np.isnan(floats := few.take(self.coded.codes)), floats))
        for rows, form in self.forms:
            if isinstance(form, Numbers):
                found.append((rows, form.data))
            elif isinstance(form, Texts):
                floats = form.data.cast(pl.Float64, strict=False).to_numpy()
                found.append((rows & ~np.isnan(floats), floats))
        is_number, floats = found[0] if found else (np.zeros(len(self), np.bool_), np.zeros(len(self)))
        for rows, more in found[1:]:
            is_number, floats = is_number | rows, np.where(rows, more, floats)
        return is_number, floats

    @once
    def categories(self) -> Categories[str] | None:
        """Every row's JSON text as a code, where the values are already held so."""
        found = self.coded
        for rows, form in self.forms:
            if not (isinstance(form, Strings) and isinstance(form.data, Categories)):
                return None
            found = found.overlaid(rows, form.data.map(spelling.json_text))
        return found

    def key_columns(self) -> list[tuple[Integers | Mask, int]]:
        """Columns of codes, each with its limit, that two rows agree on only if they hold the same value."""
        if self.categories is not None:
            return [(self.categories.codes, len(self.categories.values))]
        found: list[tuple[Integers | Mask, int]] = [(self.coded.codes, len(self.coded.values))]
        for rows, form in self.forms:
            found.append((rows, 2))
            if isinstance(form, Objects):
                found += [column for key in form.keys for column in form.member(key).only(rows).key_columns()]
            else:
                codes, few = distinct(where(rows, form.series if isinstance(form, Strings) else pl.Series(form.data)))
                found.append((codes, len(few)))
        return found

    @property
    def texts(self) -> pl.Series:
        """Each row's JSON text, or null where it has no value."""
        if not self.forms:
            return self.coded.series()
        texts = pl.select(self.spelled(pl.lit)).to_series().rename("")
        return texts if len(texts) == len(self) else texts.new_from_index(0, len(self))

    def listed(self) -> list[str | None]:
        """As `texts`, but quicker for a few rows."""
        found = [self.coded.values[code] for code in self.coded.codes.tolist()]
        for rows, form in self.forms:
            positions = np.flatnonzero(rows)
            for row, text in zip(positions.tolist(), _listed(form.take(positions), len(positions)), strict=True):
                found[row] = text
        return found

    def spelled(self, store: Store) -> pl.Expr:
        """An expression for `texts`, which reads the columns that it hands to `store`."""
        result = pl.lit(None, pl.String)
        if self.coded.present.any():
            result = pl.lit(pl.Series(self.coded.values, dtype=pl.String)).gather(store(pl.Series(self.coded.codes)))
        for rows, form in self.forms:
            texts = _spelled(form, store)
            result = (
                texts
                if rows.all()
                else pl.when(store(pl.Series(rows.view(np.uint8))) == 1).then(texts).otherwise(result)
            )
        return result


def _listed(form: Form, size: int) -> Iterable[str | None]:
    if isinstance(form, Objects):
        return spelling.listed_objects({key: form.member(key).listed() for key in form.keys}, size)
    if isinstance(form, Numbers):
        return map(spelling.number_text, form.data.tolist())
    if isinstance(form, Texts):
        return form.data.to_list()
    data = form.data
    return map(
        spelling.json_text, map(data.__getitem__, range(size)) if isinstance(data, Categories) else data.to_pylist()
    )


def _spelled(form: Form, store: Store) -> pl.Expr:
    if isinstance(form, Objects):
        return spelling.object_texts({key: form.member(key).spelled(store) for key in form.keys})
    if isinstance(form, Numbers):
        return spelling.number_texts(store(pl.Series(form.data)))
    return spelling.string_texts(store(form.series)) if isinstance(form, Strings) else store(form.data)


def _coded_if_few(texts: pl.Series) -> tuple[Categories[str], Sequence[tuple[Mask, Form]]]:
    if texts.drop_nulls().head(2 * MAX_CATEGORIES).n_unique() <= MAX_CATEGORIES:
        codes, few = distinct(texts)
        if len(few) <= MAX_CATEGORIES:
            return Categories.of(few.to_list(), codes), ()
    rows = mask(texts.is_not_null()) if texts.has_nulls() else all_rows(len(texts))
    return Categories.repeat(None, len(texts)), [(rows, Texts(partial(pl.Series.rechunk, texts)))]
