"""Text to tokens. A name may span several tokens; `references.py` puts those together."""

import re
from typing import NamedTuple

from verdict_analytics.feel.dialects import DMN, Dialect
from verdict_analytics.feel.errors import FeelSyntaxError

MAX_TEXT_LENGTH = 1_000_000

# The words that end a name in Verdict.
KEYWORDS = frozenset(
    (
        *("true", "false", "null", "and", "or", "in", "if", "then", "else"),
        *("for", "return", "some", "every", "satisfies", "function", "loop"),
    )
)

# The grammar's name characters, less the dashes, quotes and spaces that word processors put in.
_START = (
    r"A-Za-z_?\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u02ff\u0370-\u037d\u037f-\u1fff\u200c\u200d\u2070-\u218f"
    r"\u2c00-\u2fef\u3001-\ud7ff\uf900-\ufdcf\ufdf0-\ufefe\uff00-\ufffd\U00010000-\U000effff"
)
_PART = rf"{_START}0-9\u00b7\u0300-\u036f\u203f\u2040"
_SYMBOL = r"\*\*|\.\.|<=|>=|!=|->|."
_TOKEN = re.compile(
    rf"""(?P<space>[\s\u180e\u200b\ufeff]+|//[^\n\r]*|/\*.*?\*/)
      |(?P<number>(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)
      |(?P<word>[{_START}][{_PART}]*)
      |(?P<string>"(?:[^"\\]|\\.)*+")
      |(?P<unclosed>"|/\*)
      |(?P<symbol>{_SYMBOL})""",
    re.VERBOSE | re.DOTALL,
)
_RESTRICTED_WORD = re.compile(rf"[{_START}$\ufeff][{_PART}$\ufeff'’]*")
# Where every later quote is escaped, Verdict ends the string at the last of them.
_RESTRICTED_TOKEN = re.compile(
    rf"""(?P<space>[ \t\n\f\r]+|//[^\n]*\n|/\*.*\*/)
      |(?P<number>[0-9]++(?:\.[0-9]++)?+(?![A-Za-z_]))
      |(?P<word>{_RESTRICTED_WORD.pattern})
      |(?P<string>"(?:[^"\\]|\\.)*+"|".*")
      |(?P<unclosed>"|/\*)
      |(?P<refused>//|\.?[0-9][\w.]*|[\s\u200b])
      |(?P<symbol>{_SYMBOL})""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|U[0-9a-fA-F]{6}|.)", re.DOTALL)
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t", '"': '"', "'": "'", "\\": "\\"}


class Token(NamedTuple):
    kind: str  # number, word, string, symbol or end
    text: str
    start: int
    spaced: bool  # whether a space or a comment comes before it


def tokenize(text: str, dialect: Dialect = DMN) -> list[Token]:
    """The tokens, and an `end` token after them."""
    if len(text) > MAX_TEXT_LENGTH:
        raise FeelSyntaxError(f"the text is longer than the limit of {MAX_TEXT_LENGTH:,} characters", text, 1)
    tokens, spaced = [], False
    for match in (_RESTRICTED_TOKEN if dialect.restricted_tokens else _TOKEN).finditer(text):
        kind = match.lastgroup or ""
        if kind in ("unclosed", "refused"):
            raise FeelSyntaxError(_why_refused(match[0]), text, match.start() + 1)
        if kind != "space":
            tokens.append(Token(kind, match[0], match.start(), spaced))
        spaced = kind == "space"
    tokens.append(Token("end", "", len(text), spaced))
    return tokens


def _why_refused(found: str) -> str:
    if found in ('"', "/*"):
        return f"this {'comment' if found == '/*' else 'string'} is never closed"
    if found == "//":
        return "Verdict needs a line break after a // comment; write /* ... */"
    if len(found) == 1:
        return f"Verdict does not take U+{ord(found):04X} for a space; type a plain one"
    return f"Verdict cannot read {found[:30]!r}; write a number in plain digits, as 0.5 or 1000"


def is_plain_name(text: str) -> bool:
    """Whether both dialects read this text back as one name, so that a context's key needs no quotes."""
    return all(_RESTRICTED_WORD.fullmatch(word) and word not in KEYWORDS and word != "?" for word in text.split(" "))


def string_value(token: Token) -> str:
    """An unknown escape keeps its backslash, so that patterns such as "\\d" read as written."""
    text = _ESCAPE.sub(_unescape, token.text[1:-1])
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _unescape(match: re.Match[str]) -> str:
    if len(match[1]) == 1:
        return _ESCAPED.get(match[1], match[0])
    code = int(match[1][1:], 16)
    return chr(code) if code <= 0x10FFFF else "\ufffd"
