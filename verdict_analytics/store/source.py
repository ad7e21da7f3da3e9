"""What a question is asked of: an archive, a selection from it, a time zone and prices."""

from bisect import bisect_left
from dataclasses import dataclass, field
from pathlib import Path

from verdict_analytics.store.manifest import Part
from verdict_analytics.times import format_instant


@dataclass(frozen=True)
class Selection:
    """Filters on traces. None means no filter; an empty set selects nothing."""

    model_ids: frozenset[str] | None = None
    model_hashes: frozenset[str] | None = None
    since: int | None = None  # nanoseconds, included
    until: int | None = None  # nanoseconds, excluded
    trace_ids: frozenset[str] | None = None
    trace_times: tuple[int, ...] = field(default=(), repr=False)  # sorted starts of `trace_ids`, to skip parts

    @property
    def by_trace(self) -> bool:
        """Whether it asks for something that only a trace has, and so leaves Treeship's records out."""
        return any(chosen is not None for chosen in (self.model_ids, self.model_hashes, self.trace_ids))

    def takes_model(self, model_id: str, model_hash: str | None) -> bool:
        return (self.model_ids is None or model_id in self.model_ids) and (
            self.model_hashes is None or model_hash in self.model_hashes
        )

    def may_need(self, part: Part) -> bool:
        if not part.overlaps(self.since, None if self.until is None else self.until - 1):
            return False
        if part.models and not any(self.takes_model(*model) for model in part.models):
            return False
        if self.trace_ids is None or part.min_time is None or part.max_time is None:
            return True
        index = bisect_left(self.trace_times, part.min_time)
        return index < len(self.trace_times) and self.trace_times[index] <= part.max_time

    def describe(self, tz: str) -> str:
        """The filters in words; empty where there are none."""
        words = []
        if self.model_ids is not None:
            words.append(f"model {', '.join(sorted(self.model_ids)) or 'none'}")
        if self.model_hashes is not None:
            words.append(f"version {', '.join(sorted(full[:12] for full in self.model_hashes)) or 'none'}")
        for name, instant in (("since", self.since), ("until", self.until)):
            if instant is not None:
                words.append(f"{name} {format_instant(instant, tz)}")
        if self.trace_ids is not None:
            words.append(f"{len(self.trace_ids):,} chosen trace{'' if len(self.trace_ids) == 1 else 's'}")
        return ", ".join(words)


@dataclass(frozen=True)
class Source:
    root: Path
    selection: Selection = Selection()
    tz: str = "UTC"
    prices: Path | None = None
