"""Sends a view to the notebook twice: styled, and as a plain copy.

No single output suits every reader, because sanitisers print a style sheet as text or strip it. They drop a script
silently, though. So a short script carries the styled view and hides the plain copy that follows it. Wherever scripts
do not run, the reader sees the plain copy.
"""

import json
from base64 import b64encode
from typing import Any
from uuid import uuid4

from verdict_analytics.display.html import static
from verdict_analytics.display.outputs.plain import Image, plain_copy

Output = tuple[dict[str, Any], dict[str, Any]]  # data and metadata, both by MIME type


def new_key() -> str:
    """A class name that ties together the outputs of one view."""
    return f"va-{uuid4().hex[:12]}"


def outputs(rich: str, text: str, key: str) -> list[Output]:
    """`text` is for a console. It stands once, in the last output."""
    copy = [_output(piece, key) for piece in plain_copy(rich)]
    copy[-1][0]["text/plain"] = text
    has_images = any("image/png" in data for data, _ in copy)
    view = {"html": rich, "key": key, "plainOutputs": len(copy), "hasImages": has_images}
    # An export puts this text inside a script element, which a literal "</script>" or "<!--" would break.
    argument = json.dumps(view, ensure_ascii=False).replace("</", "<\\/").replace("<!", "\\u003c!")
    script = f'({static("show.js").rstrip(";")})(typeof element === "undefined" ? null : element, {argument});'
    return [({"application/javascript": script, "text/plain": ""}, {}), *copy]


def _output(piece: str | Image, key: str) -> Output:
    if isinstance(piece, Image):
        return {"image/png": b64encode(piece.png).decode(), "text/plain": ""}, {"image/png": {"width": piece.width}}
    return {"text/html": f'<div class="{key}-plain">{piece}</div>', "text/plain": ""}, {}


def publish(shown: list[Output]) -> None:
    from IPython.display import display

    for data, metadata in shown:
        display(data, metadata=metadata, raw=True)  # type: ignore[no-untyped-call]
