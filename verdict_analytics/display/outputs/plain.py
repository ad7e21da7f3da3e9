"""A view as plain tables and images, for readers whose notebook is sanitised.

JupyterLab strips style sheets, classes and SVG from a notebook that it does not trust. Its HTML export is stricter: it
prints every tag but a dozen as text, `<style>`, `<p>` and `<th>` included. The plain copy uses only tags that both
keep, and gives each SVG as a PNG, which a notebook stores as an output of its own.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from lxml import html
from lxml.html import HtmlElement
from markupsafe import escape

_SVG = re.compile(r"<svg\b.*?</svg>", re.DOTALL)  # users' text is escaped, so this finds only our own drawings
_IMAGE = "\0"  # stands for an SVG in the converted text
_DROPPED_TAGS = {"style", "textarea"}
_DROPPED_CLASSES = {"meter", "timeline", "tabs", "pager", "live-only"}  # these mean nothing without a style sheet
_INLINE = {"b": "b", "code": "code", "ins": "b", "h3": "b", "h4": "b"}
_BLOCKS = {"div", "p", "figure", "figcaption", "summary", "details", "h3", "h4", "li", "ul"}
# An untrusted notebook keeps style attributes. These colours are translucent, so that they suit both themes.
_GREEN, _AMBER, _RED = "rgba(58,168,137,0.25)", "rgba(224,160,48,0.25)", "rgba(224,96,90,0.25)"
_WASHES = {"matched": _GREEN, "good": _GREEN, "conflict": _RED, "bad": _RED, "given": "rgba(77,127,217,0.2)"}
_WASHES |= dict.fromkeys(("warn", "fell-through", "differs", "flip"), _AMBER)


@dataclass(frozen=True)
class Image:
    png: bytes
    width: int  # in CSS pixels


def plain_copy(rich: str) -> Iterator[str | Image]:
    """The pieces of a view, in order: HTML, and an image wherever the view has an SVG."""
    drawings = iter(_SVG.findall(rich))
    root = html.fromstring(_SVG.sub("<svg></svg>", rich), parser=html.HTMLParser(huge_tree=True))
    # A dollar sign in an element of its own cannot open a MathJax formula.
    pieces = _converted(root).replace("$", "<span>$</span>").split(_IMAGE)
    for index, piece in enumerate(pieces):
        if index:
            yield _image(next(drawings))
        if re.sub(r"<[^>]*>|\s", "", piece):
            yield piece


def _image(svg: str) -> Image:
    import vl_convert

    on_white = svg.replace(">", '><rect width="100%" height="100%" fill="#fff"/>', 1)
    png = vl_convert.svg_to_png(on_white, scale=2)
    return Image(png, int.from_bytes(png[16:20]) // 2)  # a PNG's header has its width at this offset


def _classes(element: HtmlElement) -> list[str]:
    return str(element.get("class", "")).split()


def _wash(*elements: HtmlElement) -> str:
    colours = (_WASHES[name] for element in elements for name in _classes(element) if name in _WASHES)
    return next((f"background-color:{colour};" for colour in colours), "")


def _content(element: HtmlElement) -> str:
    # The style sheet spaces the children of these, so here they need a space of their own.
    gap = " " if {"line", "node"} & set(_classes(element)) else ""
    children = (gap + _converted(child) + _text(child.tail) for child in element)
    return _text(element.text) + "".join(children)


def _text(text: str | None) -> str:
    return str(escape(text or "")).replace(_IMAGE, "")


def _converted(element: HtmlElement) -> str:
    tag, classes = element.tag, _classes(element)
    if not isinstance(tag, str) or tag in _DROPPED_TAGS or _DROPPED_CLASSES.intersection(classes):
        return ""
    if tag == "svg":
        return _IMAGE
    if element.find(".//svg") is not None:  # an image ends one output, so no tag may stay open across it
        return _content(element)
    if tag == "table":
        return _table(_rows(element))
    if tag == "dl":
        cells = [_cell(_content(child), _wash(child)) for child in element]
        return _table([cells[start : start + 2] for start in range(0, len(cells), 2)])
    if "figures" in classes:
        return _table([[_cell(_content(child).replace("</b>", "</b> ", 1)) for child in element]])
    if "pair" in classes:
        return _table([[_cell(_content(child), "width:50%;") for child in element]], "width:100%")
    if tag == "details" and element.get("open") is None:
        is_node = element.get("data-node") is not None
        return _converted(element[0]) if is_node else f"<div>{_content(element[0])} <i>(not in this copy)</i></div>"
    if "inside" in classes:
        return f"<ul>{''.join(f'<li>{_converted(child)}</li>' for child in element)}</ul>"
    if tag == "pre":
        return f"<pre>{_content(element)}</pre>"
    return _wrapped(element, tag, classes)


def _wrapped(element: HtmlElement, tag: str, classes: list[str]) -> str:
    inner = " " if tag == "br" else _content(element)
    if tag in _INLINE:
        inner = f"<{_INLINE[tag]}>{inner}</{_INLINE[tag]}>"
    if "tag" in classes or tag == "button":
        inner = f"<i>[{inner}]</i>"
    if {"push", "num"} & set(classes):  # the style sheet sets it apart, and "2 18.2%" would read as one number
        inner = f"· {inner}"
    in_a_line = element.getparent() is not None and "line" in _classes(element.getparent())
    outer, style = "div" if tag in _BLOCKS and not in_a_line else "span", _wash(element)
    if style:
        return f'<{outer} style="{style}">{inner}</{outer}>'
    return f"<div>{inner}</div>" if outer == "div" else inner


def _rows(table: HtmlElement) -> list[list[str]]:
    """The export drops `colspan` and `rowspan`, so empty cells keep the columns in line."""
    rows: list[list[str]] = []
    covered: set[tuple[int, int]] = set()
    for number, row in enumerate(table.xpath("./tr | ./*/tr")):
        cells: list[str] = []
        empty = _cell("", _wash(row, row.getparent()))
        for cell in row:
            while (number, len(cells)) in covered:
                cells.append(empty)
            across, down = int(cell.get("colspan", 1)), int(cell.get("rowspan", 1))
            covered.update((number + y, len(cells) + x) for y in range(down) for x in range(across))
            is_heading = cell.tag == "th" or {"group", "total"} & set(_classes(row))
            text = f"<b>{_content(cell)}</b>" if is_heading else _content(cell)
            is_number = "num" in _classes(cell) or "matrix" in _classes(table)
            cells.append(_cell(text, _wash(cell, row, row.getparent()), is_number=is_number))
        while (number, len(cells)) in covered:
            cells.append(empty)
        rows.append(cells)
    return rows


def _cell(text: str, style: str = "", *, is_number: bool = False) -> str:
    return f'<td style="{style}text-align:{"right" if is_number else "left"}">{text} </td>'


def _table(rows: list[list[str]], style: str = "") -> str:
    body = "".join(f"<tr>{''.join(cells)}</tr>" for cells in rows)
    return f'<table style="margin-left:0;table-layout:auto;{style}">{body}</table>'
