"""Cutting a byte stream into JSON records, however they are laid out, and lines of text, carrying on past broken ones.

JSON Lines, arrays and appended indented documents are all just objects, one after another. An object's end is first
guessed from the layout and confirmed by parsing it; only when that fails are its brackets counted.
"""

import re
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

import msgspec
import numpy as np

MAX_RECORD_BYTES = 64 * 2**20
MAX_NESTING = 2048  # arrays and objects; a trace uses two for each level of nodes
MAX_BROKEN_IN_A_ROW = 10_000
RECORD_AT_MARGIN = re.compile(rb"\n[^\s}\]]")

_CHUNK = 2**20
_WINDOW = 2**18  # how far ahead a guess looks
_GAP = re.compile(rb"(?:[\s,\x00\x1e]|\xef\xbb\xbf)*+")
_STRING = rb'"(?:[^"\\\n]++|\\.)*+"'
_TO_BRACKET = re.compile(rb'(?:[^"{}\[\]]++|' + _STRING + rb")*+")
_SCALAR = re.compile(
    rb"(?:" + _STRING + rb"|-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?|true|false|null)(?=[ \t]*(?:[\r\n]|\Z|([,\]])))"
)
_FIRST_KEY = re.compile(rb'\{\s*"[^"\n]{1,64}"')
_ALONE = re.compile(rb"\{[ \t\r]*\n")
_OPENS_OBJECT = re.compile(rb'\{[ \t\r]*(?:["}\n]|\Z)')
_OPENS_ARRAY = re.compile(rb'\[\s*(?:[\[\]{"]|\Z|[\w.+-]+\s*(?:,|\][ \t\r]*\n))')  # and not `[warn] ...`
# A line of text, with the lines of an indented document that it opens.
_TEXT_LINE = re.compile(rb"[^\n]*\{\r?(?:\n[ \t][^\n]*+)++(?:\n\}[^\n]*+)?|[^\n]*+")
_NOT_BRACKETS = bytes(set(range(256)) - set(b"{}[]"))
_DEPTH_STEPS = bytes.maketrans(b"{[}]", b"\x01\x01\xff\xff")
_json_lines = msgspec.json.Decoder(msgspec.Raw).decode_lines

_TOO_LARGE = f"the record is larger than {MAX_RECORD_BYTES >> 20} MB. Write one evaluation per record"
_TOO_DEEP = f"the record is nested more than {MAX_NESTING:,} levels deep. Flatten its values"
_CUT_SHORT = "the JSON is cut short, or has an unmatched quote or bracket. Mend or remove the record"

UNFINISHED = "the last line is unfinished. Ingest the file again once it is complete"
TOO_MANY_BROKEN = f"{MAX_BROKEN_IN_A_ROW:,} records in a row are not JSON, so the rest was not read. Check the file"

Parsed = TypeVar("Parsed")


class Malformed(Exception):
    """Bytes that are not one JSON value."""


class Unreadable(Exception):
    """The stream has failed, and nothing more will come from it."""


@dataclass(frozen=True, slots=True)
class Broken:
    reason: str
    unfinished: bool = False  # it ends a file that may still be being written
    start: bytes = b""  # its first bytes, to judge whether it was meant for us; never stored


@dataclass(frozen=True, slots=True)
class TextLine:
    text: bytes
    is_whole: bool  # False where the file ends before the line does


class Splitter(Generic[Parsed]):
    """Yields (line, offset, what `parse` made of the record), or a TextLine or a Broken in its place.

    With `stop`, it ends at the first record from there on that starts a line, where the next piece's reader begins.
    With `mostly_text`, it opens no array, and gives JSON that does not parse as text.
    """

    def __init__(
        self,
        read: Callable[[int], bytes],
        parse: Callable[[bytes], Parsed],
        offset: int,
        line: int,
        stop: int | None,
        *,
        mostly_text: bool = False,
    ) -> None:
        self._read, self._parse, self._stop, self._mostly_text = read, parse, stop, mostly_text
        self._buffer, self._at, self._base = b"", 0, offset
        self._ended = False
        self._failure: str | None = None
        self._arrays = 0
        self._indent = 0
        self._checksum = 0
        self._checked_to = 0  # lines before this offset have been offered to `pass_lines_without`
        self.line = line
        self.mid_message = False  # set by the caller while a split line is open; nothing stops or resumes there
        self.resume = (offset, line)  # after the last whole record: where to go on once the file has grown

    @property
    def offset(self) -> int:
        return self._base + self._at

    @property
    def checksum(self) -> int:
        """The CRC-32 of everything passed so far."""
        return zlib.crc32(memoryview(self._buffer)[: self._at], self._checksum)

    def __iter__(self) -> Iterator[tuple[int, int, Parsed | TextLine | Broken]]:
        in_a_row, array_line, cut = 0, 0, False
        while self._skip_gap():
            line, offset, first = self.line, self._base + self._at, self._buffer[self._at : self._at + 1]
            opens_array = first == b"[" and not self._mostly_text and _OPENS_ARRAY.match(self._buffer, self._at)
            if opens_array and self._arrays < MAX_NESTING:
                self._arrays, self._at, array_line = self._arrays + 1, self._at + 1, line
                continue
            if first == b"]" and self._arrays:
                self._arrays, self._at = self._arrays - 1, self._at + 1
                continue
            is_object = _OPENS_OBJECT.match(self._buffer, self._at)
            found = self._object() if is_object else self._other(opens_line=array_line == line)
            cut = isinstance(found, Broken) or (isinstance(found, TextLine) and not found.is_whole)
            in_a_row = in_a_row + 1 if cut else 0
            if cut and self._failure and self._at == len(self._buffer):
                break  # the failure is the cause, and is reported below
            yield line, offset, found
            if not cut and not self._arrays:
                if not self.mid_message:
                    self.resume = (self.offset, self.line)
                yield from self._plain_lines()
            if in_a_row == MAX_BROKEN_IN_A_ROW:
                self._failure = TOO_MANY_BROKEN
                break
        if self._failure:
            yield self.line, self.offset, Broken(self._failure)
        elif self._arrays and not cut:
            reason = "the array is never closed, so records may be missing. Ingest the file again once it is whole"
            yield self.line, self.offset, Broken(reason, unfinished=not self._buffer.endswith(b"\n"))

    def pass_lines_without(self, hints: re.Pattern[bytes]) -> int:
        """Pass the whole lines ahead that lack `hints` and, unless text is expected, are JSON. Gives how many."""
        buffer, start = self._buffer, self._at
        if self._arrays or self.offset < self._checked_to or not buffer.startswith((b"\n", b"\r\n"), start):
            return 0
        limit = start + _WINDOW if self._stop is None else min(start + _WINDOW, self._stop - self._base)
        hint = hints.search(buffer, start, limit)
        end = buffer.rfind(b"\n", start, hint.start() if hint else max(limit, start))
        if end <= start + 1:
            return 0
        self._checked_to, lines = self._base + end, buffer.count(b"\n", start, end)
        try:
            if not self._mostly_text and len(_json_lines(buffer[start:end])) != lines:
                return 0
        except (msgspec.DecodeError, RecursionError):
            return 0
        self._pass(end)
        return lines

    def _plain_lines(self) -> Iterator[tuple[int, int, Parsed]]:
        """The common case without its checks: after a record, more of them, one to a line, while they are at hand."""
        buffer, base, parse = self._buffer, self._base, self._parse
        stop = len(buffer) if self._stop is None else self._stop - base
        while (start := self._at + 1) < stop and buffer[start - 1 : start + 2] == b'\n{"':
            end = buffer.find(b"\n", start)
            record = buffer[start:end]
            if end < 0 or (end - start > 2 * MAX_NESTING and may_be_too_deep(record)):
                return
            try:
                parsed = parse(record)
            except Malformed:
                return
            self._at, self._indent = end, 0
            self.line += 1
            yield self.line, base + start, parsed
            if not self.mid_message:
                self.resume = (base + self._at, self.line)

    def _fill(self, size: int = _CHUNK) -> bool:
        """Read on, dropping what has been passed. False at the end of the stream."""
        chunks: list[bytes] = []
        while size > 0 and not self._ended:
            try:
                chunks.append(self._read(size))
            except Unreadable as error:
                self._failure = str(error)
                chunks.append(b"")
            size, self._ended = size - len(chunks[-1]), not chunks[-1]
        if not any(chunks):
            return False
        self._checksum, self._base = self.checksum, self.offset
        self._buffer, self._at = b"".join([self._buffer[self._at :], *chunks]), 0
        return True

    def _pass(self, end: int) -> None:
        self.line += self._buffer.count(b"\n", self._at, end)
        self._at = end

    def _skip_gap(self) -> bool:
        """Move to the next record. False when there is none for this reader."""
        starts_line = False
        while True:
            if len(self._buffer) - self._at < _WINDOW and not self._ended:
                self._fill()
            gap = _match(_GAP, self._buffer, self._at)[0]
            if gap:
                starts_line = gap.endswith(b"\n")
                self._at += len(gap)
                if b"\n" in gap:
                    self.line += gap.count(b"\n")
                    self._indent = len(gap) - gap.rindex(b"\n") - 1
            if self._ended or len(self._buffer) - self._at >= _WINDOW:
                break
        is_past_stop = self._stop is not None and self.offset >= self._stop
        if is_past_stop and starts_line and not self._arrays and not self.mid_message:
            return self._buffer[self._at : self._at + 1] in (b"}", b"]")
        return self._at < len(self._buffer)

    def _object(self) -> Parsed | TextLine | Broken:
        if guess := self._guess():
            try:
                parsed = self._parse(guess)
            except Malformed:
                pass
            else:
                if _ALONE.match(guess):
                    self.line += guess.count(b"\n")
                self._at += len(guess)
                return parsed
        length = self._measure()
        if isinstance(length, str):
            return self._text_line() if self._mostly_text else self._recover(length, None)
        try:
            parsed = self._parse(self._buffer[self._at : self._at + length])
        except Malformed as error:
            return self._text_line() if self._mostly_text else self._recover(str(error), length)
        self._pass(self._at + length)
        return parsed

    def _guess(self) -> bytes | None:
        """The rest of the line or, for an indented record, everything up to the brace at the same indent."""
        is_indented = _ALONE.match(self._buffer, self._at)
        closing = b"\n" + b" " * self._indent + b"}" if is_indented else b"\n"
        # Only a record at the margin is looked for far ahead: a long line of many would be searched once for each.
        at_margin = not self._arrays and self._buffer[max(self._at - 1, 0) : self._at] in (b"", b"\n")
        length = self._distance_to(closing, MAX_RECORD_BYTES if at_margin else _WINDOW)
        if length is None:
            return None
        guess = self._buffer[self._at : self._at + length + len(closing)].rstrip(b" \t\r\n,")
        return guess if guess.endswith(b"}") and not may_be_too_deep(guess) else None

    def _distance_to(self, mark: bytes, limit: int) -> int | None:
        """How far ahead `mark` or the end of the stream is, reading on as needed. None if that is past `limit`."""
        while (found := self._buffer.find(mark, self._at, self._at + limit + 1)) < 0:
            if (held := len(self._buffer) - self._at) > limit:
                return None
            if not self._fill(min(max(held, _CHUNK), limit + 1 - held)):
                return held
        return found - self._at

    def _text_line(self) -> TextLine | Broken:
        if self._distance_to(b"\n", MAX_RECORD_BYTES) is None:
            return self._recover(_TOO_LARGE, None)
        text = _match(_TEXT_LINE, self._buffer, self._at)[0]
        self._pass(self._at + len(text))
        is_open = b"\n" in text and b"\n}" not in text and self._ended and len(self._buffer) - self._at < 2
        return TextLine(text.removesuffix(b"\r"), is_whole=self._at < len(self._buffer) and not is_open)

    def _measure(self) -> int | str:
        """The length of the object here, by its brackets, or why it has none."""
        depth = length = 0
        while length <= MAX_RECORD_BYTES:
            buffer = self._buffer
            end = _match(_TO_BRACKET, buffer, self._at + length).end()
            found = buffer[end : end + 1]
            if found in (b"", b'"'):
                if buffer.find(b"\n", end) >= 0:
                    return _CUT_SHORT
                if (held := len(buffer) - self._at) > MAX_RECORD_BYTES:
                    break
                if not self._fill(min(max(held, _CHUNK), MAX_RECORD_BYTES + 1 - held)):
                    return _CUT_SHORT
                continue
            length = end + 1 - self._at
            if found in b"}]":
                depth -= 1
                if not depth and length <= MAX_RECORD_BYTES:
                    return length
            elif depth and buffer[max(end - 256, self._at) : end].rstrip()[-1:] not in b":,[":
                return _CUT_SHORT  # the next record has begun
            elif (depth := depth + 1) > MAX_NESTING:
                return _TOO_DEEP
        return _TOO_LARGE

    def _other(self, *, opens_line: bool) -> Parsed | TextLine | Broken:
        scalar = _SCALAR.match(self._buffer, self._at)
        if scalar and (self._arrays or not scalar[1]):
            try:
                parsed = self._parse(scalar[0])
            except Malformed as error:
                return self._text_line() if self._mostly_text else self._recover(str(error), len(scalar[0]))
            self._at = scalar.end()
            return parsed
        too_deep = self._arrays == MAX_NESTING
        if opens_line:
            self._arrays = 0  # that bracket began a line of text, such as `[warn] ...`
        return self._recover(_TOO_DEEP, None) if too_deep else self._text_line()

    def _recover(self, reason: str, length: int | None) -> Broken:
        """Pass a broken record, up to the first place where another may start. `length` is its own, if known."""
        start = self._buffer[self._at : self._at + 4096]
        marks = [rb"\n[ \t]{0,%d}[^\s}]" % self._indent if _ALONE.match(start) else rb"\n"]
        if length is not None:
            found = re.compile(marks[0]).search(self._buffer, self._at, self._at + length)
            self._pass(found.start() if found else self._at + length)
            return Broken(reason, start=start)
        if reason == _CUT_SHORT and (key := _FIRST_KEY.match(start)):
            marks.append(re.escape(key[0]))  # a restarted writer begins again in mid-line
        mark = re.compile(b"|".join(marks))
        self._at += 1
        while not (found := mark.search(self._buffer, self._at)):
            self._pass(max(self._at, len(self._buffer) - 4096))
            if not self._fill():
                break
        self._pass(found.start() if found else len(self._buffer))
        on_last_line = self._ended and self._buffer.find(b"\n", self._at) < 0 and not self._buffer.endswith(b"\n")
        if on_last_line and reason not in (_TOO_LARGE, _TOO_DEEP):
            return Broken(UNFINISHED, True, start)
        return Broken(reason, start=start)


def may_be_too_deep(record: bytes) -> bool:
    """A quick test, which takes brackets in strings for real ones."""
    if len(record) <= 2 * MAX_NESTING:
        return False
    steps = record.translate(_DEPTH_STEPS, _NOT_BRACKETS)
    return len(steps) > MAX_NESTING and bool(np.frombuffer(steps, np.int8).cumsum(dtype=np.int32).max() > MAX_NESTING)


def _match(pattern: re.Pattern[bytes], buffer: bytes, at: int) -> re.Match[bytes]:
    found = pattern.match(buffer, at)
    assert found  # these patterns match the empty string
    return found
