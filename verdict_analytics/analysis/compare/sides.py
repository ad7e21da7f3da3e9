"""The two sides of a comparison: periods, model versions, or any two views."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import TypeVar

import numpy as np

from verdict_analytics.errors import VerdictAnalyticsError, warn
from verdict_analytics.records.case_table.reader import Piece, selected_pieces
from verdict_analytics.records.case_table.values import Mask
from verdict_analytics.store.locations import read_manifest
from verdict_analytics.store.lookup import narrowed
from verdict_analytics.store.session import Session
from verdict_analytics.store.source import Selection, Source
from verdict_analytics.times import span_nanoseconds

SideSpec = Source | str | date
T = TypeVar("T")

_MONTH = re.compile(r"(\d{4})-(\d\d)")
_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_FORMS = (
    "a month (2026-09), a day, a period (2026-09-01..2026-10-01), a span before now (7d) or the start of a model hash"
)


def two_sides(
    source: Source, before: SideSpec | None, after: SideSpec | None, at: str | date | None
) -> tuple[Source, Source]:
    """Each side, within the view's own filters."""
    if at is not None and before is None and after is None:
        moment = f"{at}-01" if _MONTH.fullmatch(str(at)) else at
        try:
            return narrowed(source, until=moment), narrowed(source, since=moment)
        except VerdictAnalyticsError:
            raise VerdictAnalyticsError(f"at={at!r} is not a date or time. Write it like 2026-10-01.") from None
    if at is not None or before is None or after is None:
        raise VerdictAnalyticsError(
            f"Say what to compare: either `at` (--at), the date that splits before from after, or both `before` and "
            f"`after` (--before, --after), each {_FORMS}."
        )
    one, other = _side(source, before), _side(source, after)
    if one == other:
        raise VerdictAnalyticsError("`before` and `after` select the same. Give two different periods or versions.")
    return one, other


def described(name: str, side: Source) -> str:
    return f"`{name}` ({side.selection.describe(side.tz) or 'everything'})"


def within(source: Source, view: Source) -> Source:
    """What both select, with the first one's prices and time zone."""
    if view.root != source.root:
        raise VerdictAnalyticsError(f"That view is of {view.root}, not {source.root}. Ingest both into one archive.")
    one, other = source.selection, view.selection
    chosen = Selection(
        _common(one.model_ids, other.model_ids),
        _common(one.model_hashes, other.model_hashes),
        max((each for each in (one.since, other.since) if each is not None), default=None),
        min((each for each in (one.until, other.until) if each is not None), default=None),
        _common(one.trace_ids, other.trace_ids),
        other.trace_times or one.trace_times,
        (*one.conditions, *(each for each in other.conditions if each not in one.conditions)),
    )
    return replace(source, selection=chosen)


def pieces_of(session: Session, side: Source) -> list[Piece]:
    """A side's traces, as the archive stood when the session was opened."""
    with Session.of_manifest(side, session.manifest) as own:
        return selected_pieces(own)


def rows_among(pieces: Sequence[Piece], others: Sequence[Piece]) -> Mask:
    """For each trace of some pieces, whether the other pieces have it too."""
    rows = {(other.file.traces.name, other.number): other.rows for other in others}
    found = [np.isin(each.rows, rows.get((each.file.traces.name, each.number), [])) for each in pieces]
    return np.concatenate([np.zeros(0, np.bool_), *found])


def _common(one: frozenset[T] | None, other: frozenset[T] | None) -> frozenset[T] | None:
    return other if one is None else one if other is None else one & other


def require_side(text: str) -> None:
    """Refuse text that no archive could take as a side."""
    if not re.fullmatch("[0-9a-fA-F]+", text) and span_nanoseconds(text) is None:
        if text.isalnum():
            raise VerdictAnalyticsError(f"Cannot compare {text!r}. Give {_FORMS}.")
        _side(Source(Path()), text)


def _side(source: Source, side: SideSpec) -> Source:
    if isinstance(side, Source):
        return within(source, side)
    text = str(side).strip() if isinstance(side, str | date) and not isinstance(side, datetime) else ""
    if ".." in text:
        ends = (end.strip() for end in text.split("..", 1))
        since, until = (f"{end}-01" if _MONTH.fullmatch(end) else end or None for end in ends)
        return narrowed(source, since=since, until=until)
    try:
        if _MONTH.fullmatch(text):
            first = date.fromisoformat(f"{text}-01")
            return narrowed(source, since=first, until=(first + timedelta(31)).replace(day=1))
        if _DAY.fullmatch(text):
            return narrowed(source, since=text, until=date.fromisoformat(text) + timedelta(1))
    except (ValueError, OverflowError):
        raise VerdictAnalyticsError(f"{text!r} is not in the calendar. Write a day like 2026-10-01.") from None
    if span_nanoseconds(text) is not None:
        hashes = (full for part in read_manifest(source.root).parts for _, full in part.models if full)
        if not any(full.startswith(text.lower()) for full in hashes):
            return narrowed(source, since=text)
        warn(f"{text} is read as the start of a model hash, since the archive has one. For the span, write '{text}..'.")
    if not text.isalnum():
        raise VerdictAnalyticsError(f"Cannot compare {side!r}. Give a view, {_FORMS}.")
    return narrowed(source, model_hash=text)
