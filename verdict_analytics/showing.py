"""How an object of a lower layer shows in a notebook, without that layer importing `display`.

The package's root, which is above every layer, supplies the two functions.
"""

from collections.abc import Callable

renderer: Callable[[object], str] = repr
publisher: Callable[[str, str], None] = print  # takes a view's HTML, and its text for a console


class Shown:
    """A base for public objects that show in a notebook. By default `display/reprs.py` draws them."""

    def _repr_html_(self) -> str:
        return renderer(self)

    def _ipython_display_(self) -> None:
        publisher(self._repr_html_(), repr(self))
