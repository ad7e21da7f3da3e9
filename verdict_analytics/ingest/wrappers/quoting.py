"""Undoing the ways in which a log holds JSON as a string."""

import ast
import base64
import html
import json
import re
import zlib
from contextlib import suppress
from urllib.parse import unquote_to_bytes

import msgspec
from msgspec import Raw

from verdict_analytics.ingest.files.split import MAX_RECORD_BYTES

_decode_string = msgspec.json.Decoder(str).decode
_ESCAPE = re.compile(
    rb"\\(?:u(?P<high>[dD][89abAB][0-9a-fA-F]{2})\\u(?P<low>[dD][c-fC-F][0-9a-fA-F]{2})"
    rb"|(?P<code>u[0-9a-fA-F]{4}|U000[0-9a-fA-F]{5})|x(?P<byte>[0-9a-fA-F]{2})|(?P<letter>.))",
    re.DOTALL,
)
_LETTERS = {b"a": b"\a", b"b": b"\b", b"f": b"\f", b"n": b"\n", b"r": b"\r", b"t": b"\t", b"v": b"\v"}
# In what Python's repr() writes, every backslash starts one of these escapes. In plain JSON most do not.
_PYTHON_ESCAPES = re.compile(rb"(?:[^\\]++|\\[\\'x])*+")
_HEX = re.compile(rb"(?:0?x)?((?:[0-9a-fA-F]{2})+)")
_LARGEST_DICT = 2**20  # bytes; parsing one as Python takes hundreds of times its size in memory
_URL_SAFE = bytes.maketrans(b"-_", b"+/")


def string_content(quoted: bytes | Raw) -> bytes:
    """The bytes in a double-quoted string of JSON, Go, logfmt or syslog.

    The result need not be UTF-8, because a log driver can cut a line inside a character.
    """
    try:
        return _decode_string(quoted).encode()
    except (msgspec.DecodeError, UnicodeError):
        return _ESCAPE.sub(_unescaped, bytes(quoted)[1:-1])


def single_quoted_content(text: bytes, *, is_bytes: bool) -> bytes:
    """What stood between single quotes. SQL and YAML double a quote, Python uses backslashes, and a shell neither.

    `is_bytes` says that it is Python's b'...', whose escapes are bytes and not characters.
    """
    if b"''" in text and b"'" not in text.replace(b"''", b""):
        return text.replace(b"''", b"'")
    if not _PYTHON_ESCAPES.fullmatch(text):
        return text
    if is_bytes:
        return _ESCAPE.sub(_unescaped, text)
    return re.sub(rb"\\(?:x(..)|(.))", lambda escape: escape[2] or rb"\u00" + escape[1], text)


def encoded_content(text: bytes) -> bytes:
    """The bytes that hex or either alphabet of base64 spells, as far as it goes. Gzip in base64 is undone too."""
    if digits := _HEX.fullmatch(text):
        return bytes.fromhex(digits[1].decode())
    whole = text[:-1] if len(text) % 4 == 1 else text
    content = base64.b64decode(whole.translate(_URL_SAFE) + b"==")
    if content.startswith(b"\x1f\x8b"):
        with suppress(zlib.error):
            return zlib.decompressobj(zlib.MAX_WBITS | 16).decompress(content, MAX_RECORD_BYTES)
    return content


def url_content(text: bytes) -> bytes:
    """A plus stands for a space, unless spaces are spelled %20."""
    return unquote_to_bytes(text if b"%20" in text else text.replace(b"+", b" "))


def html_content(text: bytes) -> bytes:
    return html.unescape(text.decode(errors="surrogateescape")).encode(errors="surrogateescape")


def python_content(text: bytes) -> bytes | None:
    """The JSON of a dict as Python prints it, or None if it is no such thing."""
    try:
        return json.dumps(ast.literal_eval(text.decode())).encode() if len(text) <= _LARGEST_DICT else None
    except (SyntaxError, ValueError, TypeError, MemoryError, RecursionError):
        return None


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
