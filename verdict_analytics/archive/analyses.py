"""Methods that explain the numbers. Their formulas are in docs/concepts/: drift.md, rules.md and audit.md."""

import os
from collections.abc import Iterable
from datetime import date
from typing import TypeAlias, TypeVar

from verdict_analytics import hints
from verdict_analytics.archive.base import Base
from verdict_analytics.store.source import Source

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
        ignore: str | Iterable[str] = (),
        labels: str | Iterable[str] = (),
    ) -> "hints.DataFrame":
        """Rank what shifted between two periods or versions of one model, by the population stability index (PSI).

        Every input, result and rule is compared, and so are the length and the items of each list. A date that
        follows the clock is compared as its distance from the trace's start.

        Args:
            before: A view, a month ("2026-09"), a day, a period ("2026-09-01..2026-10-01") or the start of a hash.
            after: The other side, written in any of the same ways.
            at: In place of both sides, the date that splits this view in two.
            detail: Give a row per bin.
            ignore: Fields to leave out, each with all that is beneath it. A decision's rules go with it.
            labels: Stored labels to compare too.

        Returns:
            A row per field and rule, largest shift first: `rank` (null unless the shift is beyond chance), `kind`,
            `name`, `psi`, `shift` (major, moderate, slight or none; null where it could not be compared), `value` (the
            bin that moved most), `before_share`, `after_share`, `before_count`, `after_count`, `p_value` and `note`.
            With `detail`: `kind`, `name`, `value`, the counts, the shares and the bin's part of `psi`.

        Example:
            >>> shifts = archive.drift("2026-09", "2026-11", ignore="Request")
            >>> shifts.columns[:5]
            ['rank', 'kind', 'name', 'psi', 'shift']
        """
        from verdict_analytics.analysis.compare.drift import drift

        return drift(self._source, _unwrapped(before), _unwrapped(after), at, detail, ignore, labels)

    def contrast(
        self,
        traces: "Base | hints.DataFrame | Iterable[str]",
        *,
        outputs: bool = False,
        labels: str | Iterable[str] = (),
    ) -> "hints.DataFrame":
        """Rank the inputs, and their values, that set some traces apart from the rest of their model's in this view.

        Args:
            traces: A view, trace ids, or a frame with `trace_id` or `request_id`.
            outputs: Rank the decisions' results too.
            labels: Stored labels to rank too.

        Returns:
            A row per field: `rank` (null where the difference could be chance), `kind`, `name`, `condition` (in FEEL),
            `separation` (the difference of the next two), `selected_share`, `rest_share`, `selected_count`,
            `rest_count`, `p_value` and `note`.

        Example:
            >>> young = archive.where(condition='"Business.months_trading" < 24')
            >>> archive.contrast(young)["name"][0]
            'Business.months_trading'
        """
        from verdict_analytics.analysis.compare.contrast import contrast

        return contrast(self._source, _unwrapped(traces), outputs, labels)

    def rule_health(self) -> "hints.DataFrame":
        """List every rule, starting with those that never fire or never win.

        Returns:
            A row per rule and model version: `model_id`, `model_hash`, `decision_id`, `rule_id`, `position`, `status`
            (dead, shadowed, never_wins, unknown or ok), `hits`, `wins`, `evaluations`, `beaten_by`, `conditions`,
            `outputs`, `annotation` and `note`.

        Example:
            >>> archive.rule_health()["status"][0]
            'dead'
        """
        from verdict_analytics.analysis.rules.health import rule_health

        return rule_health(self._source)

    def rule_gaps(self, decision_id: str | None = None, *, detail: bool = False) -> "hints.DataFrame":
        """Find the input values that no rule matched, gathered into regions that could each become a rule.

        A table that collects all its matches has no gaps, because an empty result is one of its answers.

        Args:
            decision_id: Only this table, by its id or name.
            detail: Give a row per combination of values.

        Returns:
            A row per region, commonest first: `model_id`, `model_hash`, `decision_id`, `result` (defaulted or
            unmatched), `conditions`, `evaluations`, `share`, `matched_inside` (runs in the region that did match),
            `first_seen`, `last_seen` and `example_trace_id`.

        Example:
            >>> set(archive.rule_gaps()["result"]) <= {"defaulted", "unmatched"}
            True
        """
        from verdict_analytics.analysis.rules.gaps import rule_gaps

        return rule_gaps(self._source, decision_id, detail)

    def chains(self, *, signed_only: bool = False) -> "hints.DataFrame":
        """List the chains of Treeship statements, each being all that lead back to one root.

        Args:
            signed_only: Follow only the links to parents that were signed.

        Returns:
            A row per chain: `root_id`, `artifacts`, `longest_line`, `max_ancestors`, `calls`, `tokens_in`,
            `tokens_out`, `cost_usd`, `unpriced_calls`, `first_seen`, `last_seen`, `missing_parent_id`, `cycle` and
            `outside_view` (statements that the filters left out).

        Example:
            >>> archive.chains()["longest_line"].min() >= 1
            True
        """
        from verdict_analytics.analysis.audit.chains import chains

        return chains(self._source, signed_only)

    def chain(self, statement_id: str, *, signed_only: bool = False) -> "hints.DataFrame":
        """List one Treeship statement's ancestors from the root down, and then its descendants.

        Args:
            statement_id: Its id, or the start of it.
            signed_only: Follow only the links to parents that were signed.

        Returns:
            A row per statement of any type: `relation`, `distance`, `artifact_id`, `parent_id`, `link`, `type`,
            `timestamp`, `actor`, `model`, `tokens_in`, `tokens_out`, `cost_usd`, `trace_id`, `summary` and `problem` (a
            missing parent or a cycle).

        Example:
            >>> first = archive.sql("select min(statement_id) from statements").item()
            >>> first in archive.chain(first)["artifact_id"]
            True
        """
        from verdict_analytics.analysis.audit.chains import chain

        return chain(self._source, statement_id, signed_only)

    def verify(self, keys: str | os.PathLike[str] | Iterable[str | os.PathLike[str]] = ()) -> "hints.DataFrame":
        """Check each of the archive's files against its checksum, and each statement against its signature.

        Args:
            keys: Files of public keys that Treeship exported. No other key is trusted.

        Returns:
            A row per file and statement, problems first: `kind`, `id`, `status` (intact, damaged, valid, invalid,
            unknown_key, unsigned or unchecked), `key_id` and `detail`.

        Example:
            >>> sorted(set(archive.verify(demo / "keys" / "demo.json")["status"]))
            ['intact', 'valid']
        """
        from verdict_analytics.analysis.audit.verify import verify

        return verify(self._source, [keys] if isinstance(keys, str | os.PathLike) else keys)

    def redaction_leaks(self) -> "hints.DataFrame":
        """Find where the data behind a redacted name still shows. The answer holds none of that data.

        Returns:
            A row per place: `model_id`, `model_hash`, `redacted` (the name), `decision_id`, `location`, `field`,
            `evidence`, `traces` and `example_trace_id`.

        Example:
            >>> "prompt" in archive.redaction_leaks()["location"]
            True
        """
        from verdict_analytics.analysis.audit.leaks import redaction_leaks

        return redaction_leaks(self._source)
