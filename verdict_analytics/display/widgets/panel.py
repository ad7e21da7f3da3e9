"""The parts that both explorers are made of."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import anywidget
import ipywidgets
import traitlets
from markupsafe import Markup

from verdict_analytics.display.html import render, static, themed
from verdict_analytics.display.outputs.publish import new_key, outputs, publish
from verdict_analytics.errors import VerdictAnalyticsError

_FADED = '<div class="out-of-date" inert>'


class Panel(anywidget.AnyWidget):
    """HTML whose elements can be clicked. The script travels with the widget, so nothing is fetched."""

    _esm = static("typing.js") + static("panel.js")
    _css = static("theme.css") + static("widget.css")

    name = traitlets.Unicode().tag(sync=True)
    html = traitlets.Unicode().tag(sync=True)
    subject = traitlets.Unicode().tag(sync=True)  # when it changes, so does the scroll position
    max_height = traitlets.Unicode().tag(sync=True)
    is_editor = traitlets.Bool().tag(sync=True)
    typed = traitlets.Dict()  # text in the browser's boxes that has not been applied, by each box's action

    def __init__(self, name: str, act: Callable[..., bool], max_height: str = "") -> None:
        super().__init__(name=name, max_height=max_height)
        self._act = act
        self.on_msg(self._received)

    def _received(self, _widget: object, content: dict[str, Any], _buffers: object) -> None:
        if "typed" in content:
            self.typed = content["typed"]
            return
        text, applied = content.get("text"), False
        try:
            applied = self._act(*json.loads(content["act"]), *([] if text is None else [text]))
        finally:
            self.send({"act": content["act"], "text": text, "applied": applied})

    def fade(self) -> None:
        """Mark what is shown as out of date, until the next `show`."""
        if self.html and not self.html.startswith(_FADED):
            self.html = f"{_FADED}{self.html}</div>"

    def show(self, html: Markup | str, subject: str = "") -> None:
        with self.hold_sync():
            self.subject, self.html = subject, str(html).strip()


class Frame(ipywidgets.VBox):  # type: ignore[misc]
    """Panels around a line for errors. The action "name" calls the method `_on_name`."""

    def __init__(self) -> None:
        super().__init__()
        self._key = new_key()
        self.add_class("va-frame").add_class(f"{self._key}-live")
        self._panels: dict[str, Panel] = {}
        self._error = self._panel("error")

    def _panel(self, name: str, max_height: str = "") -> Panel:
        self._panels[name] = Panel(name, self._act, max_height)
        return self._panels[name]

    def _act(self, name: str, *arguments: object) -> bool:
        """Whether it succeeded."""
        with self._guarded():
            getattr(self, f"_on_{name}")(*arguments)
            return True
        return False

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        """Jupyter sends a callback's exception to a log that nobody watches, and the widget would just look stuck."""
        self._error.show("")
        try:
            yield
        except Exception as error:
            cause = str(error) if isinstance(error, VerdictAnalyticsError) else f"{type(error).__name__}: {error}"
            self._error.show(render("parts", "notes", [cause], "bad"))

    def _still(self) -> str:
        panels = [Markup(panel.html) for panel in self._panels.values() if panel.html]
        return themed(render("explorer", "still", panels))

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        """For a host that takes a single output. One that runs no widgets shows the still copy."""
        return {**super()._repr_mimebundle_(**options), "text/html": self._still()}

    def _ipython_display_(self) -> None:
        """The widget, and under it a still copy, which is hidden for as long as the widget has its kernel.

        In the widget's own output, the copy would lose to Jupyter's "model not found" when the notebook is reopened.
        """
        swap = f"<style>{static('still.css').replace('KEY', self._key)}</style>"
        widget = {**super()._repr_mimebundle_(), "text/plain": ""}
        publish([(widget, {})])  # first, so that it can be read while the rest is drawn
        publish(outputs(swap + self._still(), repr(self), self._key))


def row(style: str, *children: ipywidgets.Widget) -> ipywidgets.HBox:
    return ipywidgets.HBox(children).add_class(style)
