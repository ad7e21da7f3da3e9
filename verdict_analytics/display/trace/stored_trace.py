"""One trace, as the object that a user holds."""

from collections.abc import Iterable
from copy import copy
from typing import TYPE_CHECKING, Any

from verdict_analytics import hints
from verdict_analytics.display.html import View, themed
from verdict_analytics.display.terminal import tree_text
from verdict_analytics.errors import VerdictAnalyticsError
from verdict_analytics.model.elements import Model
from verdict_analytics.showing import Shown
from verdict_analytics.store.source import Source

if TYPE_CHECKING:
    from verdict_analytics.display.trace.nodes import KnownTrace


class Trace(Shown):
    """One evaluation. It shows as a tree, in a notebook and in a terminal.

    Attributes:
        trace_id: Its id in the archive. A trace that a replay wrote has none.
    """

    def __init__(
        self,
        wire: dict[str, Any],
        trace_id: str | None = None,
        source: Source | None = None,
        model: Model | None = None,
    ) -> None:
        """A stored trace has a `source`, which knows its model and its calls. Any other brings its `model`."""
        self.trace_id = trace_id
        self._wire, self._source, self._model = wire, source, model

    def to_dict(self) -> dict[str, Any]:
        """The trace in Verdict's own format, with its nodes' times in UTC.

        Returns:
            A copy of the whole trace, with `model_id`, `model_hash`, `entry`, `started_at`, `duration_ns` and `root`.

        Example:
            >>> trace = archive.trace(archive.find("wc-1116-015")["trace_id"][0])
            >>> trace.to_dict()["model_id"]
            'working_capital'
        """
        whole = copy(self._wire)
        pending: list[Any] = [whole]
        while pending:  # a trace can be too deep for `deepcopy`
            owner = pending.pop()
            for key, value in owner.items() if isinstance(owner, dict) else enumerate(owner):
                if isinstance(value, dict | list):
                    owner[key] = copy(value)
                    pending.append(owner[key])
        return whole

    def request(self) -> dict[str, Any]:
        """Rebuild the request that this trace answered.

        A warning says so where the trace is in summary mode or holds redacted values. An input that only an agent
        reads is there if the model is in the archive and binds it unchanged.

        Returns:
            The nested inputs by name, ready for `model.evaluate`, with any decision's value that the caller supplied.
            Results of upstream decisions are left out.

        Example:
            >>> first = archive.sql("select trace_id from traces where mode = 'full' order by all limit 1").item()
            >>> request = archive.trace(first).request()
            >>> sorted(request)
            ['Business', 'Cover Letter', 'Request']
        """
        from verdict_analytics.records.request import request_of

        return request_of(*self._stored("request"))

    def counterfactuals(
        self, decision: str, wanted: object, vary: str | Iterable[str] | None = None
    ) -> "hints.DataFrame":
        """Find the nearest value of each input field that alone would have given another result.

        The trace's own version is evaluated, with the agent's recorded answer, on values within the range that the
        archive has seen. Where no change works the frame is empty, and a warning says what was searched.

        Args:
            decision: A decision's id or name, or a field of its result such as `offer.status`.
            wanted: The result to reach, or a list of results of which any will do.
            vary: Input fields, such as `Applicant.monthly_income`. By default, all that the decision depends on.

        Returns:
            A row per field and direction: `field`, its recorded `value`, the value `needed`, `agent_stale` (an agent
            would have been asked another question), `direction` and the range `searched`. `direction` is `down` or
            `up`; `other` for each text or boolean that works; and `lowest` or `highest` where the field was null.
            `value` and `needed` are numbers if all the rows' are, and otherwise text.

        Example:
            >>> trace = archive.trace(archive.find("wc-1116-015")["trace_id"][0])
            >>> trace.counterfactuals("outcome", "refer", vary="Request.amount")["field", "direction"].rows()
            [('Request.amount', 'down')]
        """
        from verdict_analytics.policy.counterfactuals.answer import counterfactuals

        return counterfactuals(*self._stored("counterfactuals"), decision, wanted, vary)

    def _stored(self, method: str) -> tuple[Source, str]:
        if self._source is None or self.trace_id is None:
            raise VerdictAnalyticsError(f"This trace is not from an archive. Use archive.trace(trace_id).{method}().")
        return self._source, self.trace_id

    def text(self, *, values: bool = False) -> str:
        """The tree for a terminal, laid out as `verdict trace` does.

        Args:
            values: Whether to add each node's inputs and output.

        Returns:
            The tree, a line per node and detail.

        Example:
            >>> trace = archive.trace(archive.find("wc-1116-015")["trace_id"][0])
            >>> "Sector Band  [decisionTable]" in trace.text()
            True
        """
        return tree_text(self._wire, values=values)

    def compare(self, other: "Trace") -> View:
        """Show this trace and another side by side, with different results, rules and inputs marked.

        Args:
            other: The trace for the right-hand side. It may be of another version or archive.

        Returns:
            A view, which shows as a cell's last line.

        Example:
            >>> declined, approved = (archive.find(each)["trace_id"][0] for each in ("wc-1116-015", "wc-1129-011"))
            >>> archive.trace(declined).compare(archive.trace(approved))
            <Two traces side by side: shows in a notebook>
        """
        from verdict_analytics.display.trace.tree import comparison

        if not isinstance(other, Trace):
            raise VerdictAnalyticsError("`compare` takes another trace. Pass archive.trace(trace_id).")
        return View("Two traces side by side", comparison(self._record(), other._record()))

    def _record(self) -> "KnownTrace":
        from verdict_analytics.display.trace.nodes import KnownTrace
        from verdict_analytics.display.trace.tree import read_record

        if self._source is None or self.trace_id is None:
            return KnownTrace(self._wire, self.trace_id, self._model)
        try:
            return read_record(self._source, self.trace_id)
        except VerdictAnalyticsError as error:  # forgotten or moved since it was read
            return KnownTrace(self._wire, self.trace_id, tz=self._source.tz, notes=[str(error)])

    def _repr_html_(self) -> str:
        from verdict_analytics.display.trace.tree import tree

        return themed(tree(self._record()))

    def __repr__(self) -> str:
        return self.text(values=True)
