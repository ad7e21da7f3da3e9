"""One trace, as the object that a user holds."""

from copy import copy
from typing import TYPE_CHECKING, Any

from verdict_analytics.display.terminal import tree_text
from verdict_analytics.errors import VerdictAnalyticsError
from verdict_analytics.store.source import Source

if TYPE_CHECKING:
    from verdict_analytics.display.html import View
    from verdict_analytics.display.trace.nodes import Record
    from verdict_analytics.model.elements import Model


class Trace:
    """One evaluation. It shows as a tree."""

    def __init__(
        self,
        wire: dict[str, Any],
        trace_id: str | None = None,
        source: Source | None = None,
        model: "Model | None" = None,
    ) -> None:
        """A stored trace has a `source`, which knows its model and its calls. Any other brings its `model`."""
        self.trace_id = trace_id
        self._wire, self._source, self._model = wire, source, model

    def to_dict(self) -> dict[str, Any]:
        """The trace in Verdict's own format, with its nodes' times in UTC."""
        whole = copy(self._wire)
        pending: list[Any] = [whole]
        while pending:  # a trace can be too deep for `deepcopy`
            owner = pending.pop()
            for key, value in owner.items() if isinstance(owner, dict) else enumerate(owner):
                if isinstance(value, dict | list):
                    owner[key] = copy(value)
                    pending.append(owner[key])
        return whole

    def text(self, *, values: bool = False) -> str:
        """The tree for a terminal. `values` adds each node's inputs and output."""
        return tree_text(self._wire, values=values)

    def compare(self, other: "Trace") -> "View":
        """This trace and another side by side, with their differences marked."""
        from verdict_analytics.display.html import View
        from verdict_analytics.display.trace.tree import comparison

        if not isinstance(other, Trace):
            raise VerdictAnalyticsError("`compare` takes another trace. Pass archive.trace(trace_id).")
        return View("Two traces side by side", comparison(self._record(), other._record()))

    def _record(self) -> "Record":
        from verdict_analytics.display.trace.nodes import Record
        from verdict_analytics.display.trace.tree import read_record

        if self._source is None or self.trace_id is None:
            return Record(self._wire, self.trace_id, self._model)
        try:
            return read_record(self._source, self.trace_id)
        except VerdictAnalyticsError as error:  # forgotten or moved since it was read
            return Record(self._wire, self.trace_id, tz=self._source.tz, notes=[str(error)])

    def _repr_html_(self) -> str:
        from verdict_analytics.display.html import themed
        from verdict_analytics.display.trace.tree import tree

        return themed(tree(self._record()))

    def __repr__(self) -> str:
        return self.text(values=True)
