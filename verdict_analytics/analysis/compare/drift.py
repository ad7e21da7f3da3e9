"""What shifted between two periods or model versions, by the population stability index."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date

import numpy as np
import polars as pl

from verdict_analytics.analysis.compare.rule_shares import rule_shares
from verdict_analytics.analysis.compare.sides import SideSpec, around, described, two_sides
from verdict_analytics.analysis.compare.significance import LEVEL, Floats, chi_squared_tail, g_statistic
from verdict_analytics.analysis.ranked_values import OTHER, Integers, Mask, Scale
from verdict_analytics.errors import VerdictAnalyticsError, warn
from verdict_analytics.records.fields import Field, only_model, read_fields
from verdict_analytics.store.session import Session
from verdict_analytics.store.source import Source

FEWEST = 20  # values on each side
_SHIFTS = ((0.25, "major"), (0.1, "moderate"), (0.0, "slight"))
_COUNTS = {"before_count": pl.Int64, "after_count": pl.Int64}
_SHARES = {"before_share": pl.Float64, "after_share": pl.Float64}
_NAMED = {"kind": pl.String, "name": pl.String}
_DETAIL = _NAMED | {"value": pl.String} | _COUNTS | _SHARES | {"psi": pl.Float64}
_SUMMARY = _NAMED | {"psi": pl.Float64, "shift": pl.String, "value": pl.String} | _SHARES | _COUNTS
_SUMMARY |= {"p_value": pl.Float64, "note": pl.String}


@dataclass(frozen=True, eq=False)
class _Histogram:
    kind: str
    name: str
    bins: list[str]
    before: Integers
    after: Integers
    note: str | None = None
    comparable: bool = True

    @property
    def terms(self) -> Floats | None:
        """Each bin's part of the index. An empty bin counts as half a case, but never as more than the other side."""
        if not self.comparable:
            return None
        n, m = self.before.sum(), self.after.sum()
        before = np.where(self.before > 0, self.before / n, np.minimum(0.5 / n, self.after / m))
        after = np.where(self.after > 0, self.after / m, np.minimum(0.5 / m, self.before / n))
        terms: Floats = (after - before) * np.log(np.divide(after, before, out=np.ones(len(after)), where=before > 0))
        return terms

    def shares(self, index: int) -> list[float | None]:
        return [float(side[index] / side.sum()) if side.any() else None for side in (self.before, self.after)]


def drift(
    source: Source, before: SideSpec | None, after: SideSpec | None, at: str | date | None, detail: bool
) -> pl.DataFrame:
    sides = two_sides(source, before, after, at)
    with Session.open(around(*sides)) as session:
        only_model(session)
        fields = read_fields(session)
        earlier, later = (_among(fields.traces, *each) for each in zip(("before", "after"), sides, strict=True))
        if both := int((earlier & later).sum()):
            warn(f"{both:,} traces are on both sides of the comparison, which makes every shift look smaller.")
    columns = [leaf for field in (*fields.inputs, *fields.outputs) for leaf in field.leaves()]
    found = [_of_field(field, earlier, later) for field in columns]
    for rule in rule_shares(*sides):
        old, new = (np.array([hits, total - hits]) for hits, total in (rule.before, rule.after))
        found.append(_Histogram("rule", rule.name, [rule.conditions, "(the rest)"], old, new, rule.note))
    histograms = [_checked(each) for each in found if each.before.any() or each.after.any()]
    summary = _ranked(histograms)
    if not detail:
        return summary.drop("place")
    rows = [row for place in summary["place"] for row in _bins(histograms[place])]
    return pl.DataFrame(rows, _DETAIL, orient="row")


def _among(traces: pl.DataFrame, name: str, side: Source) -> Mask:
    chosen, start = side.selection, pl.col("started_at").dt.epoch("ns")
    lists = {"model_id": chosen.model_ids, "model_hash": chosen.model_hashes, "trace_id": chosen.trace_ids}
    tests = [pl.col(column).is_in(list(values)) for column, values in lists.items() if values is not None]
    tests += [] if chosen.since is None else [start >= chosen.since]
    tests += [] if chosen.until is None else [start < chosen.until]
    mask = traces.select(pl.all_horizontal(start.is_not_null(), *tests).fill_null(False)).to_series()
    if mask.sum() < FEWEST:
        raise VerdictAnalyticsError(
            f"{described(name, side)} has {mask.sum():,} traces, and drift needs {FEWEST} on each side. "
            "Choose a longer period; the `coverage` query shows the days that have data."
        )
    return mask.to_numpy()


def _of_field(field: Field, earlier: Mask, later: Mask) -> _Histogram:
    scale = Scale.of(field.values)
    before, after = scale.counts(earlier), scale.counts(later)
    places, names = scale.bins(before, after)
    seen = before + after > 0
    old, new = (np.bincount(places[seen], side[seen], len(names)).astype(np.int64) for side in (before, after))
    histogram = _Histogram(field.kind, field.name, names, old, new)
    if names == [OTHER]:
        return replace(histogram, note="nearly every value differs", comparable=False)
    if len(names) == 1:
        return replace(histogram, note="constant")
    # Ranges come and go with their edges; only single values are news.
    single = np.bincount(places[seen], minlength=len(names)) == 1
    notes = []
    for word, side in (("new", histogram.before), ("gone", histogram.after)):
        if values := [names[index] for index in np.flatnonzero(single & (side == 0)) if names[index] != OTHER]:
            notes.append(f"{word}: {', '.join(values[:5])}{', …' * (len(values) > 5)}")
    if OTHER in names and (histogram.before[-1] + histogram.after[-1]) * 2 > (before + after).sum():
        notes.append("most values are rare, and were not compared")
    return replace(histogram, note="; ".join(notes) or None)


def _checked(histogram: _Histogram) -> _Histogram:
    if min(histogram.before.sum(), histogram.after.sum()) >= FEWEST:
        return histogram
    note = (histogram.kind == "rule" and histogram.note) or f"fewer than {FEWEST} values on one side"
    return replace(histogram, note=note, comparable=False)


def _ranked(histograms: list[_Histogram]) -> pl.DataFrame:
    tests = sum(each.comparable for each in histograms)
    rows = []
    for each in histograms:
        psi = p_value = shift = None
        moved = 0 if each.kind == "rule" else int(np.argmax(each.before + each.after))
        if (terms := each.terms) is not None:
            psi, moved = float(terms.sum()), moved if each.kind == "rule" else int(terms.round(12).argmax())
            p_value = chi_squared_tail(float(g_statistic(each.before, each.after)), len(each.bins) - 1)
            shift = next(word for least, word in _SHIFTS if psi >= least) if p_value * tests < LEVEL else "none"
        counts = int(each.before.sum()), int(each.after.sum())
        value, shares = (each.bins[moved], each.shares(moved)) if each.bins != [OTHER] else (None, [None, None])
        rows.append((each.kind, each.name, psi, shift, value, *shares, *counts, p_value, each.note))
    real = (pl.col("shift") != "none").fill_null(False)
    frame = pl.DataFrame(rows, _SUMMARY, orient="row").with_row_index("place")
    frame = frame.sort(real, pl.col("psi").round(12), "place", descending=[True, True, False], nulls_last=True)
    return frame.select(pl.when(real).then(pl.int_range(1, pl.len() + 1)).alias("rank"), pl.all())


def _bins(each: _Histogram) -> Iterator[tuple[object, ...]]:
    terms = each.terms
    for index, value in enumerate(each.bins):
        counts = int(each.before[index]), int(each.after[index])
        yield each.kind, each.name, value, *counts, *each.shares(index), None if terms is None else float(terms[index])
