"""What a question is asked of: an archive, a selection from it, a time zone and prices."""

import time
from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from verdict_analytics.store.backends.address import Location
from verdict_analytics.store.manifest import Part
from verdict_analytics.times import format_instant

if TYPE_CHECKING:
    import numpy as np
    import numpy.typing as npt

# By the name of a traces part, a bit for each of its rows. A part with no chosen row is left out.
RowBits = Mapping[str, "npt.NDArray[np.uint8]"]


class Condition(Protocol):
    """A test on cases. A higher layer evaluates it, because it knows what a trace means."""

    @property
    def text(self) -> str: ...

    def matches(self, session: Any) -> RowBits:
        """The traces that pass, among those of a `Session`, which cannot be imported here as it imports this module."""


@dataclass(frozen=True)
class Selection:
    """Filters on traces. None means no filter; an empty set selects nothing."""

    model_ids: frozenset[str] | None = None
    model_hashes: frozenset[str] | None = None
    since: int | None = None  # nanoseconds, included
    until: int | None = None  # nanoseconds, excluded
    trace_ids: frozenset[str] | None = None
    trace_times: tuple[int, ...] = field(default=(), repr=False)  # sorted starts of `trace_ids`, to skip parts
    conditions: tuple[Condition, ...] = ()
    # The traces that pass every condition. Only a session's own selection has this, as it depends on the manifest.
    matches: RowBits | None = field(default=None, compare=False, repr=False)

    @property
    def by_trace(self) -> bool:
        """Whether it asks for something that only a trace has, and so leaves Treeship's records out."""
        chosen = (self.model_ids, self.model_hashes, self.trace_ids)
        return bool(self.conditions) or any(each is not None for each in chosen)

    def matching_rows(self, part: Part) -> "npt.NDArray[np.bool_] | None":
        """The rows of a traces part that pass the conditions; None where there are no conditions."""
        import numpy as np  # here, so that opening an archive does not wait for it

        if not self.conditions:
            return None
        assert self.matches is not None, "conditions are evaluated by a session, so use its selection"
        bits = self.matches.get(part.name, np.zeros(0, np.uint8))
        return np.unpackbits(bits, count=part.rows).view(np.bool_) if len(bits) else np.zeros(part.rows, np.bool_)

    def takes_model(self, model_id: str, model_hash: str | None) -> bool:
        return (self.model_ids is None or model_id in self.model_ids) and (
            self.model_hashes is None or model_hash in self.model_hashes
        )

    def may_need(self, part: Part) -> bool:
        if not part.overlaps(self.since, None if self.until is None else self.until - 1):
            return False
        if self.matches is not None and part.table in ("traces", "nodes", "cases") and part.name not in self.matches:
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
        words += [f"where {condition.text}" for condition in self.conditions]
        return ", ".join(words)


@dataclass(frozen=True)
class Source:
    root: Location
    selection: Selection = Selection()
    tz: str = "UTC"
    prices: Path | None = None
    now: int | None = None  # in nanoseconds, for a question that is asked as at a fixed time

    def present(self) -> int:
        return time.time_ns() if self.now is None else self.now
