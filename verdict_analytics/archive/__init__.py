"""Archive, the one way in. Its methods delegate, and import what they need when first called."""

import os
from collections.abc import Iterable
from concurrent.futures import Executor
from copy import copy
from datetime import date
from pathlib import Path
from typing import Self

from verdict_analytics import hints
from verdict_analytics.archive.analyses import Analyses
from verdict_analytics.archive.checks import Checks
from verdict_analytics.archive.costs import Costs
from verdict_analytics.archive.explanations import Explanations
from verdict_analytics.archive.labels import Labels
from verdict_analytics.archive.policy import PolicyQuestions
from verdict_analytics.archive.queries import Queries
from verdict_analytics.archive.regression import Regression
from verdict_analytics.archive.replays import Replays
from verdict_analytics.archive.views import Views
from verdict_analytics.store.locations import describe, locate
from verdict_analytics.store.source import Source
from verdict_analytics.times import checked_zone

PathLike = str | os.PathLike[str]
Names = str | Iterable[str]


class Archive(Queries, Labels, Checks, Regression, Analyses, Explanations, Costs, Replays, PolicyQuestions, Views):
    """Traces, statements and models, kept as Parquet files in a folder or a bucket. The first ingest creates it.

    Args:
        path: A folder, or a URL such as `s3://bucket/lake`. A bucket needs the extra `cloud`, and takes its
            credentials from the provider's usual environment variables.
        prices: A CSV file that overrides list prices.
        tz: The time zone of days, and of dates in filters, such as `Asia/Kolkata`.

    Example:
        >>> lake = va.Archive("lake", tz="Europe/Berlin")
        >>> lake
        <Archive lake: nothing ingested yet>
        >>> lake.ingest(demo / "models").models
        2
    """

    def __init__(self, path: PathLike, prices: PathLike | None = None, tz: str = "UTC") -> None:
        price_file = None if prices is None else Path(str(locate(prices)))
        self._source = Source(locate(path), tz=checked_zone(tz), prices=price_file)

    @property
    def path(self) -> Path | str:
        """The archive's folder, or the URL of an archive in a bucket."""
        root = self._source.root
        return root if isinstance(root, Path) else str(root)

    def ingest(
        self, *paths: PathLike | Iterable[PathLike], strict: bool = False, executor: Executor | None = None
    ) -> "hints.IngestReport":
        """Add what is new in files, folders and globs: all of it, or on an error none.

        Traces, Treeship data, spans and models are recognised by content, also inside application and container logs.
        Ingesting the same files again is safe and quick, since only what has changed is read.

        Args:
            *paths: Files, folders, globs or `s3://` URLs, or lists of them. Files may be compressed.
            strict: Raise an error and add nothing if a record is rejected. Otherwise a bad record goes to the
                `rejects` table with a warning, and its neighbours are kept.
            executor: Where the reading runs, such as a Dask cluster that can reach the sources and the archive.
                By default a large ingest uses this machine's cores.

        Returns:
            A report whose counts are attributes and keys: `traces`, `statements`, `models`, `spans`, `artifacts`,
            `events` and `untraced` (newly added), `duplicates`, `rejected`, `skipped`, `files` and `unchanged_files`.

        Example:
            >>> lake = va.Archive("lake")
            >>> lake.ingest(demo / "models", demo / "traces/branch.jsonl.zst").models
            2
            >>> lake.ingest(demo / "models").unchanged_files
            2
        """
        from verdict_analytics.ingest.run import ingest

        flat = [path for each in paths for path in ([each] if isinstance(each, str | os.PathLike) else each)]
        return ingest(self._source.root, flat, strict=strict, executor=executor)

    def dismiss_rejects(self, *files: PathLike) -> int:
        """Delete rejects that will never be mended, so that answers stop warning about them.

        The records stay out of the archive. One is rejected again only if its part of its file is read again.

        Args:
            *files: Files whose rejects to dismiss, as the `rejects` table names them. They need not exist any more.
                With none, every reject is dismissed.

        Returns:
            How many rejects were dismissed.

        Example:
            >>> lake = va.Archive("lake")
            >>> lake.ingest(demo / "models").rejected
            0
            >>> lake.dismiss_rejects()
            0
        """
        from verdict_analytics.ingest.rejects import dismiss

        return dismiss(self._source.root, [os.fspath(file) for file in files] or None)

    def where(
        self,
        *,
        model_id: Names | None = None,
        model_hash: Names | None = None,
        since: str | date | None = None,
        until: str | date | None = None,
        trace_ids: Names | None = None,
        condition: str | None = None,
    ) -> Self:
        """Make a view of some traces. It has the same methods, and its filters add to those that this view has.

        Args:
            model_id: One model or several.
            model_hash: One version or several. The start of a hash is enough.
            since: The first date or time that is included.
            until: The first date or time that is left out.
            trace_ids: Ids, their starts, or a frame with a `trace_id` column.
            condition: Any SQL condition on the columns of `cases`. A trace for which it is null is left out.

        Returns:
            The view. It also shows traces that are ingested later.

        Example:
            >>> young = archive.where(since="2026-09-01", condition='"Business.months_trading" < 24')
            >>> young.sql('select max("Business.months_trading") from cases').item()
            23
        """
        from verdict_analytics.store.lookup import narrowed

        view = copy(self)
        view._source = narrowed(self._source, model_id, model_hash, since, until, trace_ids)
        if condition is not None:
            from verdict_analytics.analysis.explore.conditions import with_condition

            view._source = with_condition(view._source, condition)
        return view

    def compact(self) -> dict[str, int]:
        """Merge small parts and delete leftovers, in the whole archive. No answer changes.

        Ingest merges parts as it goes, so this is seldom needed. It also stores the case table of an archive that an
        earlier release wrote. In a bucket, replaced parts stay for six hours, for the queries that are reading them.

        Returns:
            The counts `parts_before`, `parts_after` and `files_removed`.

        Example:
            >>> lake = va.Archive("compacted")
            >>> for model in sorted((demo / "models").iterdir()):
            ...     _ = lake.ingest(model)
            >>> lake.compact()
            {'parts_before': 10, 'parts_after': 5, 'files_removed': 10}
        """
        from verdict_analytics.records.case_table.derive import CASES
        from verdict_analytics.store.upkeep import compact

        return compact(self._source.root, CASES)

    def forget(
        self,
        trace_ids: Names | None = None,
        *,
        model_id: Names | None = None,
        model_hash: Names | None = None,
        since: str | date | None = None,
        until: str | date | None = None,
        condition: str | None = None,
        value: object = None,
        statements: bool = False,
    ) -> int:
        """Erase traces for good: their files are rewritten without them, and a later ingest leaves them out.

        The labels that only these traces used go too, and the names of source files that have no trace left. A message
        says what was erased, and a warning names whatever remains in the archive. Source files, backups, saved replays
        and reports are not touched.

        Args:
            trace_ids: Ids, their starts, or a frame with a `trace_id` column.
            model_id: Only traces of this model.
            model_hash: Only traces of this version.
            since: Only traces from this time on.
            until: Only traces before this time.
            condition: Only traces that meet this SQL condition on `cases`.
            value: Only the traces that `find(value)` gives. That value's labels and untraced requests are erased too.
            statements: Also erase the Treeship statements that are paired with these traces or mention `value`. With
                no other argument and no filter, erase the paired statements that earlier calls left.

        Returns:
            The number of traces erased.

        Example:
            >>> lake = va.Archive("erased")
            >>> _ = lake.ingest(demo / "traces" / "branch.jsonl.zst")
            >>> lake.forget(lake.sql("select trace_id from traces limit 2"))
            2
        """
        from verdict_analytics.erasure.forget import forget

        chosen = self.where(model_id=model_id, model_hash=model_hash, since=since, until=until, trace_ids=trace_ids)
        return forget(chosen.where(condition=condition)._source, value, statements=statements)

    def __repr__(self) -> str:
        filters = self._source.selection.describe(self._source.tz)
        root = self._source.root
        return f"<Archive {root.name}: {describe(root)}{f'; viewing {filters}' if filters else ''}>"
