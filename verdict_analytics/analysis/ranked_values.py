"""A column of JSON texts as small whole numbers, and the FEEL that names a stretch of them."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, SupportsInt

import numpy as np
import numpy.typing as npt
import polars as pl
import pyarrow as pa

from verdict_analytics.records.case_table.values import Values, dictionary_codes

Integers = npt.NDArray[np.int64]
Mask = npt.NDArray[np.bool_]

OTHER = "(rare values)"
_QUANTILES = 10
_CATEGORIES = 50
_RARE = 5  # a value seen less often than this says nothing by itself
_LONGEST = 80
_LISTED = 10
_MANY = 10_000  # distinct values
_DATE = r'^"\d{4}-\d\d-\d\d(T[\d:.]+Z?)?"$'  # in one spelling, so that text order is time order


@dataclass(frozen=True, eq=False)
class Scale:
    """Numbers (or else dates) get the first codes, in order; other values follow. Unknown is -1."""

    codes: Integers
    texts: pl.Series
    ordered: int

    @classmethod
    def of(cls, values: pl.Series) -> "Scale":
        """From JSON texts, of which a null one is unknown."""
        return cls._of_codes(*dictionary_codes(values.cast(pl.String).to_arrow()), sort_all=True)

    @classmethod
    def of_values(cls, values: Values) -> "Scale":
        codes, texts = values.as_data().coded()
        return cls._of_codes(codes, texts, sort_all=len(texts) < _MANY)

    @classmethod
    def _of_codes(cls, codes: npt.NDArray[np.integer[Any]], texts: pa.Array, *, sort_all: bool) -> "Scale":
        """Unless `sort_all`, texts that occur once stay as they come: sorting a million notes would take seconds."""
        distinct = pl.DataFrame({"text": pl.Series(texts, dtype=pl.String)}).with_row_index("code")
        text = pl.col("text")
        distinct = distinct.with_columns(
            number=text.cast(pl.Float64, strict=False), repeats=np.bincount(codes, minlength=len(texts)) > 1
        ).drop_nulls("text")
        placed = (
            distinct["number"].is_not_null() if distinct["number"].count() else distinct["text"].str.contains(_DATE)
        )
        ordered, loose = distinct.filter(placed).sort("number", "text"), distinct.filter(~placed)
        named = loose["repeats"] | sort_all
        ranked = pl.concat([ordered, loose.filter(named).sort("text"), loose.filter(~named)], rechunk=True)
        ranks = np.full(len(texts), -1, np.int64)
        ranks[ranked["code"].to_numpy()] = np.arange(len(ranked))
        return cls(ranks.take(codes), ranked["text"], len(ordered))

    def counts(self, rows: Mask | Integers) -> Integers:
        return np.bincount(self.codes[rows] + 1, minlength=len(self.texts) + 1)[1:]

    def label(self, code: SupportsInt) -> str:
        text: str = self.texts[int(code)]
        return text if len(text) <= _LONGEST else f"{text[: _LONGEST - 1]}…"

    def listed(self, codes: Integers) -> str:
        more = f" and {len(codes) - _LISTED:,} more" if len(codes) > _LISTED else ""
        return ", ".join(map(self.label, codes[:_LISTED])) + more

    def between(self, first: int, last: int) -> str:
        return self.label(first) if first == last else f"[{self.label(first)}..{self.label(last)}]"

    def bins(self, reference: Integers, other: Integers) -> tuple[Integers, list[str]]:
        """Each code's bin, and the bins' names: the reference's deciles, then common values, then all the rare ones."""
        total, ordered = reference + other, self.ordered
        places, names = np.zeros(len(total), np.int64), []
        present = np.flatnonzero(total[:ordered])
        if len(present) <= _QUANTILES:
            places[present], names = np.arange(len(present)), list(map(self.label, present))
        else:
            ends = _decile_ends(reference[:ordered] if reference[:ordered].any() else other[:ordered], present)
            places[:ordered], names = ends.searchsorted(np.arange(ordered)), self._ranges(ends, present)
        weight = (reference / max(reference.sum(), 1) + other / max(other.sum(), 1))[ordered:]
        loose = ordered + np.argsort(-weight, kind="stable")[: np.count_nonzero(weight)]
        common = loose[total[loose] >= _RARE][:_CATEGORIES] if len(loose) > _QUANTILES else loose
        if (null := self.texts.index_of("null")) is not None and total[null] and null not in common:
            common = np.append(common, null)
        places[ordered:] = len(names) + len(common) if len(common) < len(loose) else 0
        places[common] = len(names) + np.arange(len(common))
        return places, [*names, *map(self.label, common), *[OTHER] * (len(common) < len(loose))]

    def _ranges(self, ends: Integers, present: Integers) -> list[str]:
        names = []
        for low, high in pairwise([-1, *ends, present[-1]]):
            inside = present[(present > low) & (present <= high)]
            if len(inside) == 1:
                names.append(self.label(inside[0]))
            elif low < 0 or high == present[-1]:
                names.append(f"<= {self.label(high)}" if low < 0 else f"> {self.label(low)}")
            else:
                names.append(f"({self.label(low)}..{self.label(high)}]")
        return names


def bands(texts: pl.Series) -> pl.Series:
    """Each JSON text's band, as drift would bin the column, in an Enum whose order is that of the bands.

    Example:
        >>> bands(pl.Series(map(str, range(100)))).unique().sort().to_list()[:2]
        ['<= 9', '(9..19]']
    """
    scale = Scale.of(texts)
    counts = scale.counts(scale.codes >= 0)
    places, names = scale.bins(counts, counts)
    # Two long texts can share a shortened name.
    named = pl.Series(texts.name, [*names, None], pl.Enum(list(dict.fromkeys(names))))
    return named.gather(np.append(places, len(names))[scale.codes])


def _decile_ends(counts: Integers, present: Integers) -> Integers:
    """The last code of every bin but the last."""
    running = counts.cumsum() * _QUANTILES
    ends = running.searchsorted(counts.sum() * np.arange(1, _QUANTILES))
    if not counts[: ends[0]].any():  # a heap at the minimum, such as 0, must not hide what falls below it
        ends = np.append(ends, present[present < ends[0]][-1:])
    return np.unique(ends[ends < present[-1]])
