"""`matches`, `replace` and `split`. Patterns run on RE2, as in Verdict, so none can backtrack without end.

An invalid pattern, flag or replacement makes the call null.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import re2

from verdict_analytics.feel.builtins.registry import builtin
from verdict_analytics.feel.runtime import Runtime
from verdict_analytics.feel.values import Value

_MATCH_COST = 40  # of each match found, in list items
_COMPILE_COST = 500
_FAILURE_COST = 100_000  # RE2 may have filled its memory limit before it gave up
_STEPS_PER_ITEM = 50  # of RE2 at its slowest: one instruction on one character
_PIECES = re.compile(r"\\\s*.|\[\^?\]?(?:\\.|\[:\w+:\]|[^\]])*+\]?|.", re.DOTALL)
_REPLACEMENT = re.compile(r"\\([\\$])|\$([0-9])|([^\\$]+)|(.)", re.DOTALL)


@lru_cache(maxsize=256)
def _compile(pattern: str, flags: str) -> Any:
    """The pattern over UTF-8 bytes, or None."""
    if set(flags) - set("smixq"):
        return None
    options = re2.Options()
    options.log_errors = False
    options.literal = "q" in flags
    options.case_sensitive = "i" not in flags
    options.dot_nl = "s" in flags
    if not options.literal:
        pieces = _PIECES.findall(pattern)
        if "x" in flags:  # drops white space, except inside a character class
            pieces = [piece if piece[0] == "[" else re.sub(r"[ \t\n\r]", "", piece) for piece in pieces]
        pattern = "(?m)" * ("m" in flags) + "".join(pieces)
    try:
        return re2.compile(_utf8(pattern), options)
    except re2.error:
        return None


def _utf8(text: str) -> bytes:
    return text.encode(errors="replace")


def _prepare(runtime: Runtime, pattern: str, flags: str | None, text: str) -> Any:
    runtime.work(len(pattern))
    compiled = _compile(pattern, flags or "")
    if (key := f"{flags}/{pattern}") not in runtime.patterns:
        runtime.patterns.add(key)
        runtime.work(_FAILURE_COST if compiled is None else _COMPILE_COST + 3 * compiled.programsize)
    if compiled is not None:
        runtime.work(_MATCH_COST + compiled.programsize * len(text) // _STEPS_PER_ITEM)
    return compiled


def _pieces(runtime: Runtime, compiled: Any, text: str) -> Iterator[tuple[str, Any]]:
    """The text before each match, with that match; and last the text after them all, with None."""
    data, at = _utf8(text), 0
    for match in compiled.finditer(data):
        # Each search may read to the end of the text before it settles on a short match.
        runtime.work(_MATCH_COST + (len(data) - at) // 1000)
        yield data[at : match.start()].decode(errors="replace"), match
        at = match.end()
    yield data[at:].decode(errors="replace"), None


@builtin("matches", "input: string", "pattern: string", "flags?: string|null", runtime=True)
def matches(runtime: Runtime, text: str, pattern: str, flags: str | None = None) -> bool | None:
    compiled = _prepare(runtime, pattern, flags, text)
    return None if compiled is None else compiled.search(_utf8(text)) is not None


@builtin("split", "string: string", "delimiter: string", runtime=True)
def split(runtime: Runtime, text: str, delimiter: str) -> Value:
    compiled = _prepare(runtime, delimiter, None, text)
    if compiled is None or compiled.search(b""):
        return None
    return [piece for piece, _ in _pieces(runtime, compiled, text)]


@builtin("replace", "input: string", "pattern: string", "replacement: string", "flags?: string|null", runtime=True)
def replace(runtime: Runtime, text: str, pattern: str, replacement: str, flags: str | None = None) -> str | None:
    compiled = _prepare(runtime, pattern, flags, text)
    if compiled is None or compiled.search(b""):
        return None
    runtime.work(len(replacement))
    template = _template(replacement, compiled.groups)
    if template is None:
        return None
    return runtime.join(_replaced(runtime, _pieces(runtime, compiled, text), template))


def _replaced(runtime: Runtime, pieces: Iterator[tuple[str, Any]], template: list[str | int]) -> Iterator[str]:
    for before, match in pieces:
        yield before
        if match is not None:
            runtime.work(len(template))
            for part in template:
                yield part if isinstance(part, str) else (match[part] or b"").decode(errors="replace")


def _template(replacement: str, groups: int) -> list[str | int] | None:
    """Text and group numbers. As in Verdict, a group number is one digit."""
    parts: list[str | int] = []
    for escaped, digit, plain, stray in _REPLACEMENT.findall(replacement):
        if stray:
            return None
        parts.append(int(digit) if digit and int(digit) <= groups else escaped or plain)
    return parts
