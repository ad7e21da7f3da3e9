"""Reading HTML as a person would, and clicking a panel as the browser does."""

from lxml import html

HOSTILE = "</script><b>x</b>"
LONG = 107505301260286111


def parsed(shown):
    page = html.fromstring(
        shown if isinstance(shown, str) else shown._repr_html_(), parser=html.HTMLParser(huge_tree=True)
    )
    for style in page.xpath("//style"):
        style.drop_tree()
    return page


def text(element):
    return " ".join(" ".join(element.itertext()).replace("\u200b", "").split())


def words(shown):
    return text(parsed(shown))


def of_class(page, name):
    return [text(each) for each in page.find_class(name)]


def stays_text(shown):
    page = parsed(shown)
    return HOSTILE in text(page) and not page.xpath("//script | //b[.='x']")


def panel(widget, name):
    return parsed(f"<div>{widget._panels[name].html}</div>")


def click(widget, name, wanted, *, typed=None):
    """The first clickable element of a panel whose text, title or label has `wanted`."""
    for element in panel(widget, name).xpath("//*[@data-act]"):
        if any(wanted in each for each in (text(element), element.get("title", ""), element.get("aria-label", ""))):
            widget._panels[name]._handle_custom_msg({"act": element.get("data-act"), "text": typed}, [])
            return
    raise AssertionError(f"nothing to click for {wanted!r} in: {text(panel(widget, name))}")


def listed(widget):
    assert text(panel(widget, "error")) == ""
    return int(panel(widget, "traces").xpath("//@data-total")[0])
