"""How an object of a lower layer shows in a notebook, without that layer importing `display`.

The package's root, which is above every layer, supplies the renderer.
"""

from collections.abc import Callable

renderer: Callable[[object], str] = repr


class Shown:
    """A base for public objects that `display/reprs.py` knows how to draw."""

    def _repr_html_(self) -> str:
        return renderer(self)
