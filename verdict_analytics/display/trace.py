"""One trace, as the object that a user holds."""

from copy import deepcopy
from typing import Any

from verdict_analytics.display.terminal import tree_text
from verdict_analytics.store.source import Source


class Trace:
    """One evaluation. It shows as a tree."""

    def __init__(self, wire: dict[str, Any], trace_id: str | None = None, source: Source | None = None) -> None:
        self.trace_id = trace_id
        self._wire, self._source = wire, source

    def to_dict(self) -> dict[str, Any]:
        """The trace in Verdict's own format, with times in UTC."""
        return deepcopy(self._wire)

    def text(self, *, values: bool = False) -> str:
        """The tree for a terminal. `values` adds each node's inputs and output."""
        return tree_text(self._wire, values=values)

    def __repr__(self) -> str:
        return self.text(values=True)
