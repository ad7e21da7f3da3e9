"""Which shift in a model's outcomes a reader must be told of, when nobody has said what to compare."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

from verdict_analytics.analysis.compare.significance import chi_squared_tail, g_statistic
from verdict_analytics.policy.outcome_change.counting import Counts, count_recorded, share
from verdict_analytics.records.case_table.kinds import NO_VALUE, Kind
from verdict_analytics.records.cases.session import CaseSession
from verdict_analytics.records.decision_names import DecisionField
from verdict_analytics.records.stored_models import programs
from verdict_analytics.store.lookup import narrowed
from verdict_analytics.store.source import Source
from verdict_analytics.times import EARLIEST

NOTABLE = 0.02  # a smaller change of a share is not worth a headline

_LEVEL = 0.01
_DAY_NS = 86_400 * 10**9
_MAX_RESULTS = 12  # a decision that has more is an amount or a text, and not an outcome
_MAX_VERSIONS = 6  # the latest ones, whose neighbours are compared


@dataclass(frozen=True)
class Shift:
    field: DecisionField
    before: Source
    after: Source
    size: float  # of the largest change of a share
    beyond_chance: set[str]  # the results, as JSON text, whose share changed by more than chance explains

    @property
    def is_notable(self) -> bool:
        return bool(self.beyond_chance)


def largest_shifts(
    source: Source, hashes: Sequence[str], main_decision: str | None, period: tuple[datetime, datetime]
) -> list[Shift]:
    """The largest between two versions, if there are several, and then any notable one over time.

    `source` is of one model, `hashes` are its versions from the earliest, and `period` is that of its traces.
    """
    versions = [narrowed(source, model_hash=each) for each in hashes]
    pairs = [*pairwise(versions[-_MAX_VERSIONS:]), *([(versions[0], versions[-1])] if len(versions) > 2 else [])]
    with CaseSession.open(source) as session:
        fields = _outcomes(session, hashes, main_decision)
        counted: dict[Source, dict[DecisionField, Counts]] = {}

        def shifts(sides: Sequence[tuple[Source, Source]]) -> Iterator[Shift]:
            for side in {side for pair in sides for side in pair} - counted.keys():
                with CaseSession.of_manifest(side, session.manifest) as own:
                    counted[side] = {f: count_recorded(cases, f).recorded for cases in own.models for f in fields}
            for before, after in sides:
                for field in counted[before].keys() & counted[after].keys():
                    if counted[before][field] and counted[after][field]:
                        yield _shift(field, before, after, counted[before][field], counted[after][field])

        def rank(shift: Shift) -> tuple[bool, float, int]:
            return shift.is_notable, shift.size, -fields.index(shift.field)

        between = max(shifts(pairs), key=rank, default=None)
        if between and between.is_notable:
            return [between]
        over_time = max(shifts(_periods(source, *period)), key=rank, default=None)
    return [each for each in (between, over_time if over_time and over_time.is_notable else None) if each]


def _outcomes(session: CaseSession, hashes: Sequence[str], main_decision: str | None) -> list[DecisionField]:
    """The results that callers get, and the fields of them, that have few values. Numbers only if nothing else has."""
    returned = [main_decision]
    for program in programs(session, hashes[-1:]).values():
        returned += [decision.id for decision in program.plan().returns] if program.decisions else []
    words, numbers = list[DecisionField](), list[DecisionField]()
    for cases in session.models:
        outputs = sorted(
            (each for each in cases.outputs if each.name in returned), key=lambda o: returned.index(o.name)
        )
        for column in (leaf for output in outputs for leaf in output.leaves()):
            field, kinds = DecisionField(column.address[1], column.keys), column.kinds - NO_VALUE
            if kinds and len(cases.values(column).coded()[1]) <= _MAX_RESULTS:
                (words if kinds <= {Kind.TEXT, Kind.BOOLEAN} else numbers).append(field)
    return words or numbers


def _periods(source: Source, first: datetime, last: datetime) -> list[tuple[Source, Source]]:
    """The two halves of the period. A view that starts at some time is also set against as long a time before it.

    Otherwise a monthly report would miss a version that was released on the first of the month.
    """
    zone, pairs = ZoneInfo(source.tz), []
    start, end = first.astimezone(zone).date(), last.astimezone(zone).date()
    if start < end:
        middle = start + timedelta(((end - start).days + 1) // 2)
        pairs.append((narrowed(source, until=middle), narrowed(source, since=middle)))
    if (since := source.selection.since) is not None and source.selection.trace_ids is None:
        days = math.ceil(((source.selection.until or int(last.timestamp()) * 10**9) - since) / _DAY_NS)
        earlier = replace(source.selection, since=max(since - max(days, 1) * _DAY_NS, EARLIEST), until=since)
        pairs.append((replace(source, selection=earlier), source))
    return pairs


def _shift(field: DecisionField, before: Source, after: Source, old: Counts, new: Counts) -> Shift:
    moves = {result: abs(share(new, result) - share(old, result)) for result in old | new}
    beyond_chance = set()
    for result in (result for result, move in moves.items() if move >= NOTABLE):
        table = ([counts[result], counts.total() - counts[result]] for counts in (old, new))
        if chi_squared_tail(float(g_statistic(*table)), 1) < _LEVEL:
            beyond_chance.add(result)
    return Shift(field, before, after, max(moves.values()), beyond_chance)
