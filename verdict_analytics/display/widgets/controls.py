"""The explorer's filter controls."""

from collections.abc import Callable
from typing import Any

import ipywidgets

from verdict_analytics.analysis.explore.browse import FAILED, Filters
from verdict_analytics.display import formats
from verdict_analytics.display.widgets.aggregates import ExploredView

_ALL = ""  # the value of "All versions": a dropdown whose value is None shows as a blank box
_MAX_OUTCOMES = 200
_WIDTHS = {"first": "0 0 132px", "last": "0 0 132px", "search": "1 1 28%", "condition": "2 1 60%"}


class Controls:
    def __init__(self, on_change: Callable[[], object]) -> None:
        self._on_change, self._is_offering = on_change, False
        self._view: ExploredView | None = None
        self.by_name = {
            "model": ipywidgets.Dropdown(description="Model"),
            "version": ipywidgets.Dropdown(description="Version"),
            "first": ipywidgets.DatePicker(description="From"),
            "last": ipywidgets.DatePicker(description="To"),
            "outcome": ipywidgets.Dropdown(description="Outcome"),
            "search": ipywidgets.Text(description="Search", placeholder="Id or input value", continuous_update=False),
            "condition": ipywidgets.Text(
                description="Condition",
                placeholder='SQL on inputs, results and labels, such as "Order.total" > 100',
                continuous_update=False,
            ),
        }
        for name, control in self.by_name.items():
            control.layout.flex = _WIDTHS.get(name, "1 1 18%")
            control.observe(self._changed, "value")

    @property
    def filters(self) -> Filters:
        model, version, first, last, outcome, search, condition = (each.value for each in self.by_name.values())
        return Filters(model or "", version or "", first, last, outcome or None, search.strip(), condition.strip())

    def offer(self, view: ExploredView) -> None:
        """Versions and outcomes are those of the chosen model."""
        self._view, model = view, self.by_name["model"].value
        own = [each for each in view.versions if not model or each["model_id"] == model]
        failed = [("Failed", FAILED)] if any(each["failed_traces"] for each in own) else []
        choices: dict[str, list[tuple[str, Any]]] = {
            "model": [(formats.label(each), each) for each in sorted({each["model_id"] for each in view.versions})],
            "version": [(each["label"], each["model_hash"]) for each in own if each["model_hash"]],
            "outcome": _outcomes(view, {each["model_id"] for each in own}) + failed,
        }
        self._is_offering = True
        try:
            for name, options in choices.items():
                control, chosen = self.by_name[name], self.by_name[name].value
                control.options = [(f"All {name}s", _ALL), *options]
                control.index = next((n for n, (_, value) in enumerate(options, 1) if value == chosen), 0)
        finally:
            self._is_offering = False

    def _changed(self, change: dict[str, Any]) -> None:
        if self._is_offering or self._view is None:
            return
        if change["owner"] is self.by_name["model"]:
            self.offer(self._view)
        self._on_change()


def _outcomes(view: ExploredView, model_ids: set[str]) -> list[tuple[str, Any]]:
    """The values of each outcome that has only a few. Text comes first, as it is likelier to be a verdict."""
    found = [
        (place, outcome)
        for place, outcome in enumerate(view.browser.index.outcomes)
        if outcome.model_id in model_ids and not any(group.kind in ("band", "other") for group in outcome.groups)
    ]
    options = []
    for place, outcome in sorted(found, key=lambda each: not each[1].groups[0].text.startswith('"')):
        model = f"{formats.label(outcome.model_id, 30)} / " if len(model_ids) > 1 else ""
        name = model + formats.label(outcome.name)
        values = sorted((group.label, n) for n, group in enumerate(outcome.groups) if group.kind == "value")
        options += [(f"{name}: {formats.label(label, 40)}", (place, n)) for label, n in values]
    return options[:_MAX_OUTCOMES]
