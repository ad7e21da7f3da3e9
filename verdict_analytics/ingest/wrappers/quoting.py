"""Undoing the ways in which a log holds JSON as a string."""

import base64
import re

import msgspec
from msgspec import Raw

_decode_string = msgspec.json.Decoder(str).decode
_ESCAPE = re.compile(
    rb"\\(?:u(?P<high>[dD][89abAB][0-9a-fA-F]{2})\\u(?P<low>[dD][c-fC-F][0-9a-fA-F]{2})"
    rb"|(?P<code>u[0-9a-fA-F]{4}|U000[0-9a-fA-F]{5})|x(?P<byte>[0-9a-fA-F]{2})|(?P<letter>.))",
    re.DOTALL,
)
_LETTERS = {b"a": b"\a", b"b": b"\b", b"f": b"\f", b"n": b"\n", b"r": b"\r", b"t": b"\t", b"v": b"\v"}
# In what Python's repr() writes, every backslash starts one of these escapes. In plain JSON most do not.
_PYTHON_ESCAPES = re.compile(rb"(?:[^\\]++|\\[\\'x])*+")
_URL_SAFE = bytes.maketrans(b"-_", b"+/")


def string_content(quoted: bytes | Raw) -> bytes:
    """The bytes in a double-quoted string of JSON, Go, logfmt or syslog.

    The result need not be UTF-8, because a log driver can cut a line inside a character.
    """
    try:
        return _decode_string(quoted).encode()
    except (msgspec.DecodeError, UnicodeError):
        return _ESCAPE.sub(_unescaped, bytes(quoted)[1:-1])


def single_quoted_content(text: bytes) -> bytes:
    """What stood between single quotes: Python escapes backslashes there, and a shell does not."""
    if not _PYTHON_ESCAPES.fullmatch(text):
        return text
    return re.sub(rb"\\(?:x(..)|(.))", lambda escape: escape[2] or rb"\u00" + escape[1], text)


def base64_content(text: bytes) -> bytes:
    """The bytes that either alphabet of base64 spells, as far as it goes."""
    whole = text[:-1] if len(text) % 4 == 1 else text
    return base64.b64decode(whole.translate(_URL_SAFE) + b"==")


def _unescaped(escape: re.Match[bytes]) -> bytes:
    if letter := escape["letter"]:
        return _LETTERS.get(letter, letter)
    if escape["byte"]:
        return bytes([int(escape["byte"], 16)])
    if escape["high"]:
        return bytes.fromhex((escape["high"] + escape["low"]).decode()).decode("utf-16-be").encode()
    code = int(escape["code"][1:], 16)
    # Python writes a byte that is not UTF-8 as a lone surrogate from U+DC80 on.
    return chr(code).encode(errors="surrogateescape" if 0xDC80 <= code <= 0xDCFF else "surrogatepass")
