"""Text to tokens. A name may span several tokens; `names.py` puts those together."""

import re
from typing import NamedTuple

from verdict_analytics.feel.errors import FeelSyntaxError

MAX_TEXT_LENGTH = 1_000_000

# The grammar's name characters, less the dashes, quotes and spaces that word processors put in.
_START = (
    r"A-Za-z_?\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u02ff\u0370-\u037d\u037f-\u1fff\u200c\u200d\u2070-\u218f"
    r"\u2c00-\u2fef\u3001-\ud7ff\uf900-\ufdcf\ufdf0-\ufefe\uff00-\ufffd\U00010000-\U000effff"
)
_TOKEN = re.compile(
    rf"""(?P<space>[\s\u180e\u200b\ufeff]+|//[^\n\r]*|/\*.*?\*/)
      |(?P<number>(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)
      |(?P<word>[{_START}][{_START}0-9\u00b7\u0300-\u036f\u203f\u2040]*)
      |(?P<string>"(?:[^"\\]|\\.)*+")
      |(?P<unclosed>"|/\*)
      |(?P<symbol>\*\*|\.\.|<=|>=|!=|->|.)""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|U(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4}|.)", re.DOTALL)
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t", '"': '"', "'": "'", "\\": "\\"}


class Token(NamedTuple):
    kind: str  # number, word, string, symbol or end
    text: str
    start: int
    spaced: bool  # whether a space or a comment comes before it


def tokenize(text: str) -> list[Token]:
    """The tokens, and an `end` token after them."""
    if len(text) > MAX_TEXT_LENGTH:
        raise FeelSyntaxError(f"the text is longer than the limit of {MAX_TEXT_LENGTH:,} characters", text, 1)
    tokens, spaced = [], False
    for match in _TOKEN.finditer(text):
        kind = match.lastgroup or ""
        if kind == "unclosed":
            what = "string" if match[0] == '"' else "comment"
            raise FeelSyntaxError(f"this {what} is never closed", text, match.start() + 1)
        if kind != "space":
            tokens.append(Token(kind, match[0], match.start(), spaced))
        spaced = kind == "space"
    tokens.append(Token("end", "", len(text), spaced))
    return tokens


def string_value(token: Token) -> str:
    """An unknown escape keeps its backslash, so that patterns such as "\\d" read as written."""
    text = _ESCAPE.sub(_unescape, token.text[1:-1])
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _unescape(match: re.Match[str]) -> str:
    return chr(int(match[1][1:], 16)) if len(match[1]) > 1 else _ESCAPED.get(match[1], match[0])
