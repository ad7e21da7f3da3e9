"""Turning what a user typed (a model id, the start of a hash or of a trace id) into a narrower selection."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import date
from typing import TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from verdict_analytics.errors import VerdictAnalyticsError, unknown
from verdict_analytics.store import index
from verdict_analytics.store.locations import leased, read_manifest
from verdict_analytics.store.manifest import Manifest, Part
from verdict_analytics.store.parts import read_part, require_sound
from verdict_analytics.store.schemas import INT, TEXT
from verdict_analytics.store.source import Selection, Source
from verdict_analytics.times import bound

Names = str | Iterable[str]
T = TypeVar("T")

_WHOLE_ID = "^[0-9a-f]{32}$"


def narrowed(
    source: Source,
    model_id: Names | None = None,
    model_hash: Names | None = None,
    since: str | date | None = None,
    until: str | date | None = None,
    trace_ids: Names | None = None,
) -> Source:
    """Filters add up: a view can only lose traces."""
    chosen = source.selection
    if model_id is not None:
        chosen = replace(chosen, model_ids=_both(chosen.model_ids, _model_ids(source, _names(model_id))))
    if model_hash is not None:
        known = {full for _, full in _versions(read_manifest(source.root)) if full}
        hashes = {_completed("model hash", start, known) for start in _names(model_hash)}
        chosen = replace(chosen, model_hashes=_both(chosen.model_hashes, hashes))
    first = None if since is None else bound("since", since, source.tz, source.now)
    end = None if until is None else bound("until", until, source.tz, source.now)
    if first is not None and end is not None and first >= end:
        raise VerdictAnalyticsError(
            f"since={since} is not before until={until}, so nothing can match. `until` is exclusive: for a single "
            "day, give the next one."
        )
    chosen = replace(
        chosen,
        since=max((each for each in (chosen.since, first) if each is not None), default=None),
        until=min((each for each in (chosen.until, end) if each is not None), default=None),
    )
    if trace_ids is not None:
        chosen = _with_traces(source, chosen, _names(trace_ids))
    return replace(source, selection=chosen)


def _names(given: Names) -> list[str]:
    if "trace_id" in getattr(given, "columns", ()):  # a frame, such as `find` returns
        given = given["trace_id"]  # type: ignore[index]
    if isinstance(given, str) or not isinstance(given, Iterable):
        return [str(given)]
    return list(map(str, given.to_list() if hasattr(given, "to_list") else given))  # a column is slow to iterate


def _both(earlier: frozenset[T] | None, later: Iterable[T]) -> frozenset[T]:
    return frozenset(later) if earlier is None else earlier.intersection(later)


def _versions(manifest: Manifest) -> set[tuple[str, str | None]]:
    return {version for part in manifest.parts for version in part.models}


def _model_ids(source: Source, names: list[str]) -> list[str]:
    known = {model_id for model_id, _ in _versions(read_manifest(source.root))}
    for name in names:
        if name not in known:
            raise unknown("model id", name, known)
    return names


def _completed(what: str, start: str, known: set[str]) -> str:
    if start in known:
        return start
    typed = start.strip().lower()
    matches = sorted(full for full in known if typed and full.lower().startswith(typed))
    if len(matches) > 1:
        raise VerdictAnalyticsError(f"More than one {what} starts with {start!r}: {', '.join(matches[:8])}. Give more.")
    if not matches:
        near = {full for full in known if typed and full[:2] == typed[:2]}
        raise unknown(what, start, near or known)
    return matches[0]


def _with_traces(source: Source, chosen: Selection, names: list[str]) -> Selection:
    with leased(source.root) as manifest:
        parts = {table: [part for part in manifest.parts if part.table == table] for table in ("traces", "trace_keys")}
        require_sound(source.root, parts["trace_keys"])
        ids, are_whole = list(names), pc.match_substring_regex(pa.array(names, TEXT), _WHOLE_ID)
        for place in pc.indices_nonzero(pc.invert(are_whole)).to_pylist():
            ids[place] = _whole_id(source, parts["traces"], ids[place])
        prefixes = index.prefixes(pa.array(ids, TEXT))
        keys = index.matching(source.root, parts["trace_keys"], prefixes)
        for missing in pc.indices_nonzero(pc.invert(pc.is_in(prefixes, keys["id_prefix"].combine_chunks())))[:1]:
            _whole_id(source, parts["traces"], ids[missing.as_py()])
    times = tuple(keys["started_at"].cast(INT).sort().to_numpy().tolist())
    return replace(chosen, trace_ids=_both(chosen.trace_ids, ids), trace_times=times)


def _whole_id(source: Source, parts: list[Part], typed: str) -> str:
    """The id that starts with `typed`; else an error that names the ids with the same start or end."""
    require_sound(source.root, parts)
    text, near = typed.strip().lower(), set[str]()
    for part in parts:
        ids = read_part(source.root, part, ["trace_id"])[0]
        alike = pc.or_(pc.starts_with(ids, text[:5]), pc.ends_with(ids, text[-6:]))
        near.update(ids.filter(alike)[:100].to_pylist() or (() if near else ids[:3].to_pylist()))
    if not any(text and full.startswith(text) for full in near):
        raise VerdictAnalyticsError(f"{unknown('trace id', typed, near)} `find` looks a trace up by its request id.")
    return _completed("trace id", typed, near)
