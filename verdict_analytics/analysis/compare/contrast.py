"""The inputs, and their values, that set some traces apart from the rest."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple, cast

import numpy as np
import polars as pl

from verdict_analytics.analysis.compare.fields import Field, case_fields, label_fields, side_by_side
from verdict_analytics.analysis.compare.sides import pieces_of, rows_among, within
from verdict_analytics.analysis.compare.significance import LEVEL, chi_squared_tail, g_statistic
from verdict_analytics.analysis.ranked_values import Integers, Mask, Scale
from verdict_analytics.errors import VerdictAnalyticsError, warn
from verdict_analytics.records.case_table.reader import selected_pieces
from verdict_analytics.records.cases.caveats import warn_of_unseen_inputs
from verdict_analytics.records.cases.columns import ModelCases, require_one_model
from verdict_analytics.records.cases.session import CaseSession
from verdict_analytics.records.caveats import warn_of_gaps
from verdict_analytics.store.lookup import narrowed
from verdict_analytics.store.session import Session
from verdict_analytics.store.source import Source

FEWEST = 5
_CLEAR = 10.83  # a G statistic that chance exceeds once in a thousand
_RANGES = 5000  # ranges overlap so much that more of them add almost no chances
_SCHEMA = {"kind": pl.String, "name": pl.String, "condition": pl.String, "separation": pl.Float64}
_SCHEMA |= {"selected_share": pl.Float64, "rest_share": pl.Float64, "selected_count": pl.Int64, "rest_count": pl.Int64}
_SCHEMA |= {"p_value": pl.Float64, "note": pl.String}


class RankedField(NamedTuple):
    kind: str
    name: str
    scale: Scale


class _Condition(NamedTuple):
    text: str
    codes: Integers
    tried: int  # how many conditions it is the best of


def contrast(
    source: Source, traces: Source | pl.DataFrame | Iterable[str], outputs: bool, labels: str | Iterable[str] = ()
) -> pl.DataFrame:
    view = within(source, traces) if isinstance(traces, Source) else narrowed(source, trace_ids=_ids(source, traces))
    with CaseSession.open(source) as session:
        chosen = pieces_of(session, view)
        if not chosen:
            raise VerdictAnalyticsError(
                "No trace of this view is selected, so there is nothing to contrast. Select some."
            )
        outside = len(view.selection.trace_ids or ()) - sum(piece.size for piece in chosen)
        if outside > 0 and not isinstance(traces, Source):
            warn(f"{outside:,} of the given traces are outside the view's filters, and are left out.")
        require_one_model(piece.section.model_id for piece in chosen)
        model_id = chosen[0].section.model_id
        model = ModelCases(session, [each for each in selected_pieces(session) if each.section.model_id == model_id])
        warn_of_gaps(session)
        warn_of_unseen_inputs(model)
        selected = rows_among(model.pieces, chosen)
        fields = chain(case_fields(model, outputs=outputs), label_fields(session, model, labels))
        return contrast_of(side_by_side(ranked, fields), selected, ~selected)


def ranked(field: Field) -> RankedField:
    return RankedField(field.kind, field.name, Scale.of_values(field.values))


def contrast_of(fields: Iterable[RankedField], selected: Mask, rest: Mask) -> pl.DataFrame:
    """A trace that is in neither mask plays no part."""
    _require_enough(int(selected.sum()), int(rest.sum()))
    sides = np.flatnonzero(selected), np.flatnonzero(rest)
    frame = pl.DataFrame([_row(field, *sides) for field in fields], _SCHEMA, orient="row")
    real = (pl.col("p_value") * pl.col("p_value").count() < LEVEL).fill_null(False)
    frame = frame.sort(real, "separation", "name", descending=[True, True, False], nulls_last=True)
    return frame.select(
        pl.when(real).then(pl.int_range(1, pl.len() + 1)).alias("rank"),
        pl.exclude("note"),
        note=pl.when(~real).then(pl.col("note").fill_null("could be chance")),
    )


def _require_enough(selected: int, rest: int) -> None:
    if min(selected, rest) < FEWEST:
        raise VerdictAnalyticsError(
            f"{selected:,} of {selected + rest:,} traces are selected, and a contrast needs {FEWEST} on each side. "
            + ("Select fewer, or widen the view." if selected >= FEWEST else "Select more.")
        )


def _ids(source: Source, frame: Any) -> Iterable[str]:
    """Trace ids as they are, or from a Polars or pandas frame."""
    if not hasattr(frame, "columns") or "trace_id" in frame.columns:
        return cast("Iterable[str]", frame)
    if "request_id" not in frame.columns:
        raise VerdictAnalyticsError("The selection has no `trace_id` or `request_id` column. Add one.")
    wanted = pl.Series("request_id", [str(each) for each in frame["request_id"]], pl.String).unique()
    with Session.open(source) as session:
        session.register("_wanted", wanted.to_frame())
        found = session.frame(
            "select distinct request_id, trace_id from trace_refs semi join _wanted using (request_id)"
        )
    if missing := len(wanted) - found["request_id"].n_unique():
        warn(f"{missing:,} of {len(wanted):,} request ids belong to no trace of this view, and are left out.")
    if shared := found.filter(pl.col("request_id").is_duplicated())["request_id"].n_unique():
        warn(f"{shared:,} request ids belong to more than one trace. All of those traces are selected.")
    return found["trace_id"]


def _row(field: RankedField, selected: Integers, others: Integers) -> tuple[object, ...]:
    scale = field.scale
    ours, rest = scale.counts(selected), scale.counts(others)
    if not (seen := ours + rest > 0).all():  # a value that neither side has must not widen a range
        scale = replace(scale, texts=scale.texts.filter(seen), ordered=int(seen[: scale.ordered].sum()))
        ours, rest = ours[seen], rest[seen]
    sizes = int(ours.sum()), int(rest.sum())
    if min(sizes) < FEWEST:
        note = f"fewer than {FEWEST} values on one side"
    elif len(scale.texts) == 1:
        note = "constant"
    elif conditions := [each for find in (_range, _values) if (each := find(scale, ours, rest))]:
        tried = sum(each.tried for each in conditions)
        best = max(conditions, key=lambda each: (ours / sizes[0] - rest / sizes[1])[each.codes].sum())
        shares = float(ours[best.codes].sum() / sizes[0]), float(rest[best.codes].sum() / sizes[1])
        p_value = min(1.0, tried * chi_squared_tail(_evidence(ours, rest, best.codes), 1))
        return field.kind, field.name, best.text, shares[0] - shares[1], *shares, *sizes, p_value, None
    else:
        note = "nearly every value differs" if (ours + rest).max() < FEWEST else "no difference"
    return field.kind, field.name, None, None, None, None, *sizes, None, note


def _evidence(ours: Integers, rest: Integers, codes: Integers) -> float:
    a, b = ours[codes].sum(), rest[codes].sum()
    return float(g_statistic([a, ours.sum() - a], [b, rest.sum() - b]))


def _range(scale: Scale, ours: Integers, rest: Integers) -> _Condition | None:
    """The stretch of values with the greatest excess share, left open at an end that the data does not support."""
    count = scale.ordered
    # In whole numbers, so that equal shares cancel exactly.
    running = np.concatenate([[0], (ours * rest.sum() - rest * ours.sum())[:count].cumsum()])
    gains = running - np.minimum.accumulate(running)
    if not gains.any():
        return None
    end = int(gains.argmax())
    start = end - int(running[end::-1].argmin())
    closed = _evidence(ours, rest, np.arange(start, end))
    wider = [(a, b) for a, b in ((0, end), (start, count)) if (a, b) != (0, count) and running[b] > running[a]]
    if wider:
        a, b = max(wider, key=lambda span: running[span[1]] - running[span[0]])
        if closed - _evidence(ours, rest, np.arange(a, b)) < min(_CLEAR, closed / 4):
            start, end = a, b
    if end - start == 1 or (start == 0) == (end == count):
        text = scale.between(start, end - 1)
    else:
        text = f"<= {scale.label(end - 1)}" if start == 0 else f">= {scale.label(start)}"
    return _Condition(text, np.arange(start, end), min(count * (count + 1) // 2, _RANGES))


def _values(scale: Scale, ours: Integers, rest: Integers) -> _Condition | None:
    """The values that are each clearly more common among the selected; failing that, the one that comes nearest."""
    excess = ours * rest.sum() - rest * ours.sum()
    candidates = scale.ordered + np.flatnonzero((ours + rest)[scale.ordered :] >= FEWEST)
    codes = candidates[excess[candidates] > 0]
    if not len(codes):
        return None
    codes = codes[np.argsort(-excess[codes], kind="stable")]
    evidence = g_statistic([ours[codes], ours.sum() - ours[codes]], [rest[codes], rest.sum() - rest[codes]])
    clear = codes[evidence > _CLEAR + 2 * np.log(len(candidates))]
    codes = clear if len(clear) else codes[:1]
    return _Condition(scale.listed(codes), codes, len(candidates))
