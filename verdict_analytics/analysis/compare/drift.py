"""What shifted between two periods or model versions, by the population stability index."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from itertools import chain

import numpy as np
import polars as pl

from verdict_analytics.analysis.compare.clock import distance_from_start
from verdict_analytics.analysis.compare.fields import (
    Field,
    as_names,
    case_fields,
    item_fields,
    label_fields,
    side_by_side,
)
from verdict_analytics.analysis.compare.rule_shares import rule_shares
from verdict_analytics.analysis.compare.sides import SideSpec, described, pieces_of, rows_among, two_sides
from verdict_analytics.analysis.compare.significance import LEVEL, Floats, chi_squared_tail, g_statistic
from verdict_analytics.analysis.ranked_values import OTHER, Integers, Mask, Scale
from verdict_analytics.errors import VerdictAnalyticsError, unknown, warn
from verdict_analytics.records.cases.caveats import warn_of_unseen_inputs
from verdict_analytics.records.cases.columns import ModelCases, require_one_model
from verdict_analytics.records.cases.session import CaseSession
from verdict_analytics.records.caveats import warn_of_gaps
from verdict_analytics.records.decision_names import resolve_decision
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
    decision_id: str | None = None  # of a rule
    partial: bool = False  # most values were too rare to compare, so finding no shift would prove nothing
    per_trace: float = 1.0  # values for each trace; one list's items are not independent evidence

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
    source: Source,
    before: SideSpec | None,
    after: SideSpec | None,
    at: str | date | None,
    detail: bool,
    ignore: str | Iterable[str] = (),
    labels: str | Iterable[str] = (),
) -> pl.DataFrame:
    sides = two_sides(source, before, after, at)
    with CaseSession.open(source) as session:
        model, later = _both_sides(session, *sides)
        starts = model.trace("started_at").cast("int64").to_numpy()
        fields = chain(case_fields(model, outputs=True), label_fields(session, model, labels))
        every = (each for field in fields for each in chain([field], item_fields(field)))
        found = list(side_by_side(lambda field: _of_field(field, later, starts, source.tz), every))
    for rule in rule_shares(*sides):
        old, new = (np.array([hits, total - hits]) for hits, total in (rule.before, rule.after))
        bins = [rule.conditions, "(the rest)"]
        found.append(_Histogram("rule", rule.name, bins, old, new, rule.note, decision_id=rule.decision_id))
    ignored = {each for name in as_names(ignore) for each in _under(found, name, model)}
    found = [each for each in found if each not in ignored]
    histograms = [_checked(each) for each in found if each.before.any() or each.after.any()]
    summary = _ranked(histograms)
    if not detail:
        return summary.drop("place")
    rows = [row for place in summary["place"] for row in _bins(histograms[place])]
    return pl.DataFrame(rows, _DETAIL, orient="row")


def _both_sides(session: CaseSession, before: Source, after: Source) -> tuple[ModelCases, Mask]:
    """The traces of one side and then of the other, and which of them are the later side's."""
    earlier, later = pieces_of(session, before), pieces_of(session, after)
    require_one_model(piece.section.model_id for piece in (*earlier, *later))
    sizes = [sum(piece.size for piece in pieces) for pieces in (earlier, later)]
    for name, side, size in zip(("before", "after"), (before, after), sizes, strict=True):
        if size < FEWEST:
            raise VerdictAnalyticsError(
                f"{described(name, side)} has {size:,} traces, and drift needs {FEWEST} on each side. "
                "Choose a longer period; the `coverage` query shows the days that have data."
            )
    model = ModelCases(session, [*earlier, *later])
    warn_of_gaps(session)
    warn_of_unseen_inputs(model)
    if both := int(rows_among(earlier, later).sum()):
        warn(f"{both:,} traces are on both sides of the comparison, which makes every shift look smaller.")
    return model, np.repeat([False, True], sizes)


def _under(histograms: list[_Histogram], name: str, model: ModelCases) -> list[_Histogram]:
    """Those of a field and all that is beneath it, or of a decision and its rules."""

    def is_under(each: _Histogram, above: str) -> bool:
        own = each.name.removeprefix("count(").removesuffix(")") if each.name.startswith("count(") else each.name
        return above in (each.name, own, each.decision_id) or own.startswith((f"{above}.", f"{above}[]"))

    if not any(is_under(each, name) for each in histograms):
        with suppress(VerdictAnalyticsError):
            name = resolve_decision(name, model.decision_names).name
    if found := [each for each in histograms if is_under(each, name)]:
        return found
    raise unknown("field to ignore", name, (each.name for each in histograms if each.kind != "rule"))


def _of_field(field: Field, later: Mask, starts: Integers, tz: str) -> _Histogram:
    traces = slice(None) if field.traces is None else field.traces
    values, unit = distance_from_start(field.values, starts[traces], tz) or (field.values, None)
    histogram = _binned(field, Scale.of_values(values), later[traces])
    if unit:
        notes = [f"follows the clock, so compared as {unit} after the trace's start", histogram.note]
        histogram = replace(histogram, note="; ".join(filter(None, notes)))
    if field.traces is not None and len(field.traces):
        histogram = replace(histogram, per_trace=len(field.traces) / np.count_nonzero(np.bincount(field.traces)))
    return histogram


def _binned(field: Field, scale: Scale, later: Mask) -> _Histogram:
    before, after = scale.counts(~later), scale.counts(later)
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
            notes.append(f"{word}: {', '.join(values[:5])}{', …' if len(values) > 5 else ''}")
    partial = OTHER in names and (histogram.before[-1] + histogram.after[-1]) * 2 > (before + after).sum()
    if partial:
        notes.append("most values are rare, and were not compared")
    return replace(histogram, note="; ".join(notes) or None, partial=bool(partial))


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
            p_value = chi_squared_tail(float(g_statistic(each.before, each.after)) / each.per_trace, len(each.bins) - 1)
            shift = next(word for least, word in _SHIFTS if psi >= least) if p_value * tests < LEVEL else "none"
            if each.partial and shift == "none":
                psi = p_value = shift = None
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
