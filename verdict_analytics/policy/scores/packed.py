"""A decision's results in a form that is small, that pickles, and that joins across batches.

They get their type only once they are joined, because a type that is chosen for each batch would depend on the batches.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from verdict_analytics.engine.columnar import joining
from verdict_analytics.engine.columnar.arrays import Floats, Mask
from verdict_analytics.engine.columnar.categories import Categories
from verdict_analytics.engine.columnar.documents import Documents, Numbers, Objects


@dataclass(frozen=True)
class Packed:
    """Each row's value is in at most one of `texts`, `numbers` and `members`."""

    texts: Categories[str] | pl.Series  # as JSON
    numbers: Floats | None = None  # NaN in the other rows
    objects: Mask | None = None  # the rows that `members` is about
    members: dict[str, "Packed"] = field(default_factory=dict)

    @property
    def bytes(self) -> int:
        texts = self.texts.codes.nbytes if isinstance(self.texts, Categories) else int(self.texts.estimated_size())
        arrays = sum(each.nbytes for each in (self.numbers, self.objects) if each is not None)
        return texts + arrays + sum(member.bytes for member in self.members.values())


def pack(values: Documents) -> Packed:
    numbers, objects, members = None, None, {}
    if (in_floats := values.rows_in(Numbers)).any():
        is_number, floats = values.numbers
        in_floats |= is_number & (np.abs(floats) < 2**53)  # a float would round a larger one
        numbers, values = np.where(in_floats, floats, np.nan), values.only(~in_floats)
    if values.rows_in(Objects).any():
        objects = values.is_object
        members = {key: pack(values.member(key)) for key in values.all_keys(objects)}
        values = values.only(~objects)
    return Packed(values.texts if values.categories is None else values.categories, numbers, objects, members)


def joined(parts: Sequence[Packed]) -> Documents:
    """The values of all the parts, one after another."""
    values, sizes = Documents(joining.joined([part.texts for part in parts])), [len(part.texts) for part in parts]
    if any(part.numbers is not None for part in parts):
        floats = np.concatenate([np.full(len(p.texts), np.nan) if p.numbers is None else p.numbers for p in parts])
        rows = ~np.isnan(floats)
        values = values.overlaid(rows, Documents.of(rows, Numbers(lambda: floats)))
    if any(part.objects is not None for part in parts):
        rows = np.concatenate([np.zeros(len(p.texts), np.bool_) if p.objects is None else p.objects for p in parts])
        absent = [Packed(Categories.repeat(None, size)) for size in sizes]
        members = {
            key: joined([part.members.get(key, nothing) for part, nothing in zip(parts, absent, strict=True)])
            for key in {key for part in parts for key in part.members}
        }
        values = values.overlaid(rows, Documents.objects(rows, members))
    return values
