"""Methods that explain the numbers. docs/analysis.md has the formula of each."""

import os
from collections.abc import Iterable
from datetime import date
from typing import TYPE_CHECKING, TypeAlias, TypeVar

from verdict_analytics.archive.base import Base
from verdict_analytics.store.source import Source

if TYPE_CHECKING:
    import polars as pl

Side: TypeAlias = Base | str | date
_T = TypeVar("_T")


def _unwrapped(given: Base | _T) -> Source | _T:
    return given._source if isinstance(given, Base) else given


class Analyses(Base):
    def drift(
        self,
        before: Side | None = None,
        after: Side | None = None,
        *,
        at: str | date | None = None,
        detail: bool = False,
    ) -> "pl.DataFrame":
        """The population stability index of every input, output and rule of one model, largest shift first.

        A side is a view, a month ("2026-09"), a day, a period ("2026-09-01..2026-10-01") or the start of a model hash.
        `at` instead splits this view at a date. With `detail`, there is a row per bin.
        """
        from verdict_analytics.analysis.compare.drift import drift

        return drift(self._source, _unwrapped(before), _unwrapped(after), at, detail)

    def contrast(self, traces: "Base | pl.DataFrame | Iterable[str]", *, outputs: bool = False) -> "pl.DataFrame":
        """The inputs and value ranges that set some traces apart from the rest of this view.

        `traces` is a view, trace ids, or a frame with `trace_id` or `request_id`. `outputs` adds decisions' outputs.
        """
        from verdict_analytics.analysis.compare.contrast import contrast

        return contrast(self._source, _unwrapped(traces), outputs)

    def rule_health(self) -> "pl.DataFrame":
        """Every rule's status, problems first: dead, shadowed, never_wins, unknown or ok."""
        from verdict_analytics.analysis.rules.health import rule_health

        return rule_health(self._source)

    def rule_gaps(self, decision_id: str | None = None, *, detail: bool = False) -> "pl.DataFrame":
        """The input values that no rule matched, as regions; with `detail`, each combination of values."""
        from verdict_analytics.analysis.rules.gaps import rule_gaps

        return rule_gaps(self._source, decision_id, detail)

    def chains(self, *, signed_only: bool = False) -> "pl.DataFrame":
        """A row per chain of Treeship statements, with its cost, and any missing parent or cycle."""
        from verdict_analytics.analysis.audit.chains import chains

        return chains(self._source, signed_only)

    def chain(self, statement_id: str, *, signed_only: bool = False) -> "pl.DataFrame":
        """A statement's ancestors and descendants, of every type. The start of its id is enough."""
        from verdict_analytics.analysis.audit.chains import chain

        return chain(self._source, statement_id, signed_only)

    def verify(self, keys: str | os.PathLike[str] | Iterable[str | os.PathLike[str]] = ()) -> "pl.DataFrame":
        """A row per file and statement, problems first. Signatures are checked against the files in `keys` alone."""
        from verdict_analytics.analysis.audit.verify import verify

        return verify(self._source, [keys] if isinstance(keys, str | os.PathLike) else keys)

    def redaction_leaks(self) -> "pl.DataFrame":
        """Where the data behind a redacted name still shows, by place and count. It holds none of that data."""
        from verdict_analytics.analysis.audit.leaks import redaction_leaks

        return redaction_leaks(self._source)
