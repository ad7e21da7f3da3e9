"""Archive, the one way in. Its methods delegate, and import what they need when first called."""

import os
from collections.abc import Iterable
from concurrent.futures import Executor
from copy import copy
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Self

from verdict_analytics.archive.analyses import Analyses
from verdict_analytics.archive.costs import Costs
from verdict_analytics.archive.queries import Queries
from verdict_analytics.archive.replays import Replays
from verdict_analytics.archive.views import Views
from verdict_analytics.store.source import Source
from verdict_analytics.times import checked_zone

if TYPE_CHECKING:
    from verdict_analytics.ingest.run import IngestReport

PathLike = str | os.PathLike[str]
Names = str | Iterable[str]


class Archive(Queries, Analyses, Costs, Replays, Views):
    """A folder of Parquet files that holds traces, statements and models. The first ingest creates it.

    `prices` is a CSV that overrides list prices. `tz` is the time zone of days, and of dates in filters.
    """

    def __init__(self, path: PathLike, prices: PathLike | None = None, tz: str = "UTC") -> None:
        price_file = None if prices is None else Path(prices).expanduser().resolve()
        self._source = Source(Path(path).expanduser().resolve(), tz=checked_zone(tz), prices=price_file)

    @property
    def path(self) -> Path:
        """The archive's folder."""
        return self._source.root

    def ingest(
        self, *paths: PathLike | Iterable[PathLike], strict: bool = False, executor: Executor | None = None
    ) -> "IngestReport":
        """Add what is new in files, folders and globs: all of it, or on an error none.

        A bad record goes to the `rejects` table with a warning; with `strict`, it is an error. `executor` runs the
        work elsewhere, such as on a Dask cluster that shares the file system.
        """
        from verdict_analytics.ingest.run import ingest

        flat = [path for each in paths for path in ([each] if isinstance(each, str | os.PathLike) else each)]
        return ingest(self.path, flat, strict=strict, executor=executor)

    def where(
        self,
        *,
        model_id: Names | None = None,
        model_hash: Names | None = None,
        since: str | date | None = None,
        until: str | date | None = None,
        trace_ids: Names | None = None,
    ) -> Self:
        """A view of some traces, with the same methods. `since` is inclusive and `until` exclusive.

        The start of a hash or of a trace id is enough. Filters on a view add to those that it has.
        """
        from verdict_analytics.store.lookup import narrowed

        view = copy(self)
        view._source = narrowed(self._source, model_id, model_hash, since, until, trace_ids)
        return view

    def compact(self) -> dict[str, int]:
        """Merge small parts and delete leftovers, in the whole archive. No answer changes."""
        from verdict_analytics.records.case_table.derive import CASES
        from verdict_analytics.store.upkeep import compact

        return compact(self.path, CASES)

    def forget(
        self,
        trace_ids: Names | None = None,
        *,
        model_id: Names | None = None,
        model_hash: Names | None = None,
        since: str | date | None = None,
        until: str | date | None = None,
    ) -> int:
        """Delete the traces that `where` would select, for good: a later ingest leaves them out. Gives their number."""
        from verdict_analytics.records.case_table.derive import CASES
        from verdict_analytics.store.upkeep import forget

        chosen = self.where(model_id=model_id, model_hash=model_hash, since=since, until=until, trace_ids=trace_ids)
        return forget(chosen._source, CASES)

    def __repr__(self) -> str:
        from verdict_analytics.store.manifest import describe

        filters = self._source.selection.describe(self._source.tz)
        return f"<Archive {self.path.name}: {describe(self.path)}{f'; viewing {filters}' if filters else ''}>"
