"""A written file's path, which a notebook shows as a link."""

import os
from pathlib import Path, PosixPath, WindowsPath
from typing import TYPE_CHECKING
from urllib.parse import quote

from markupsafe import Markup

# Python 3.11 cannot subclass `Path` itself.
if TYPE_CHECKING:
    _LocalPath = Path
else:
    _LocalPath = WindowsPath if os.name == "nt" else PosixPath


class LinkedPath(_LocalPath):
    def _repr_html_(self) -> str | None:
        if not self.is_file():  # a path derived from this one, such as its folder
            return None
        whole, here = self.resolve(), Path.cwd().resolve()
        if not whole.is_relative_to(here):
            # Jupyter serves only its own folders, and a browser does not follow a file: link from a page.
            return str(Markup("<div>Written to <code>{}</code>. Open it in a browser.</div>").format(whole))
        name = whole.relative_to(here).as_posix()
        return str(Markup('<div>Written: <a href="./{}" target="_blank">{}</a></div>').format(quote(name), name))
