"""Replay many variants, a group at a time, and keep of each only what its metrics read.

An aggregate cannot be added up over batches, so a variant's results are needed for all the traces at once. Variants are
therefore replayed in groups whose results fit in a fixed amount of memory.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np
import polars as pl

from verdict_analytics.engine.columnar.arrays import Mask
from verdict_analytics.engine.columnar.documents import Documents
from verdict_analytics.engine.program import Program
from verdict_analytics.errors import VerdictAnalyticsError
from verdict_analytics.policy.scores.packed import Packed, joined, pack
from verdict_analytics.progress import Progress
from verdict_analytics.records.decision_names import DecisionField
from verdict_analytics.replay.kept import counting
from verdict_analytics.replay.kept.tally import ReplayCounts
from verdict_analytics.replay.variants import CHANGED, CaseBatch, Job, Variant, for_each_batch
from verdict_analytics.store.session import Session

GROUP_BYTES = 128 * 2**20
MAX_GROUP = 16  # progress shows after each batch of a group, so a group is kept short

Wanted = dict[str, DecisionField]  # the results that the metrics read, by the name of their column


@dataclass(frozen=True)
class _OfBatch:
    tally: ReplayCounts
    known: Mask
    answered: Mask
    changed: Mask
    results: dict[str, Packed]


@dataclass(frozen=True)
class Replayed:
    """One variant on all the traces. Every array is in the order of `VariantReplays.trace_ids`."""

    variant: Variant
    tally: ReplayCounts
    known: Mask  # not unreplayable
    answered: Mask  # known, and not failed
    changed: Mask
    results: dict[str, Documents]


class VariantReplays:
    def __init__(
        self, session: Session, job: Job, wanted: Callable[[Program], Wanted], executor: Executor | None, label: str
    ) -> None:
        self._session, self._job, self._wanted, self._executor, self._label = session, job, wanted, executor, label
        ids = list(for_each_batch(_trace_ids, session, job, executor, label))
        if not ids:
            filters = session.source.selection.describe(session.source.tz)
            raise VerdictAnalyticsError(f"There are no traces to replay: none is of {filters}. Widen the filters.")
        self.trace_ids = pl.concat(ids)

    def of(self, variants: Iterable[Variant], count: int) -> Iterator[Replayed]:
        """Each of `count` variants, in order. They are taken from the iterable only as they are needed."""
        waiting, size = iter(variants), 1
        with closing(Progress(self._label, count * len(self.trace_ids))) as progress:
            while group := [(variant, self._wanted(variant.program)) for variant in islice(waiting, size)]:
                batches = []
                for batch in for_each_batch(partial(_replay, group), self._session, self._job, self._executor, ""):
                    batches.append(batch)
                    progress.advance(len(group) * len(batch[0].known))
                held = sum(3 * len(each.known) + _bytes(each.results) for batch in batches for each in batch)
                size = min(max(GROUP_BYTES * len(group) // held, 1), MAX_GROUP)
                for place, (variant, _) in enumerate(group):
                    yield _whole(variant, [batch[place] for batch in batches])


def _trace_ids(_: Job, batch: CaseBatch) -> pl.Series:
    return batch.trace_ids


def _replay(group: Sequence[tuple[Variant, Wanted]], job: Job, batch: CaseBatch) -> list[_OfBatch]:
    found = []
    for variant, wanted in group:
        judged, tally = job.judge(batch, variant), ReplayCounts()
        counting.count_statuses(judged, tally)
        results = {name: pack(judged.after(field.decision_id).at(field.path)) for name, field in wanted.items()}
        found.append(_OfBatch(tally, judged.known, judged.answered, judged.status == CHANGED, results))
    return found


def _bytes(results: dict[str, Packed]) -> int:
    return sum(each.bytes for each in results.values())


def _whole(variant: Variant, parts: Sequence[_OfBatch]) -> Replayed:
    tally = ReplayCounts()
    for part in parts:
        tally.counts.update(part.tally.counts)
    known, answered, changed = (
        np.concatenate([getattr(part, name) for part in parts]) for name in ("known", "answered", "changed")
    )
    results = {name: joined([part.results[name] for part in parts]) for name in parts[0].results}
    return Replayed(variant, tally, known, answered, changed, results)
