"""The one rule for logs: a record is read wherever it stands.

It may stand alone, after text on a line, at any depth of another object or inside a string, and those may stand in one
another. JSON that is left open waits for the next text on its channel. Whatever looks like a trace and gives none is
rejected. No wrapper is known by name but Kubernetes' CRI lines, which mark their own pieces.
"""

import re
from collections.abc import Callable
from typing import Any

import msgspec
from msgspec import Raw

from verdict_analytics.ingest.files.split import Malformed, may_be_too_deep
from verdict_analytics.ingest.sources import formats, marks
from verdict_analytics.ingest.sources.record import Found, Record, Row, Sighting
from verdict_analytics.ingest.values import BadRecord
from verdict_analytics.ingest.wrappers import fragments, quoting
from verdict_analytics.ingest.wrappers.fragments import Channel, Fragment, Nesting, NestingState, Place

MAX_WRAPPERS = 64  # objects, arrays and strings around a record
MAX_PIECE_GAP = 4 * 2**20  # bytes of the file between two pieces of one line
_MAX_OPEN_FRAGMENTS = 256
_MAX_BROKEN_OPENINGS = 64  # in one text; each can cost a pass over the rest of it

_LINE: Channel = ("line",)  # followed by the pattern of the line's prefix
_CRI = re.compile(rb"([^{\n]{0,300}?\d(?:Z|[+-]\d\d:\d\d) std(?:out|err)) ([PF])(?: |$)")
_OPENING = re.compile(
    rb'(?P<csv>\{\s*""\w)|(?P<plain>\{\s*(?:"|\Z))|(?P<escaped>\{(?:\s|\\++[nrt])*+\\)'
    rb'|(?P<url>%7[Bb](?:%20|%0[AaDd]|\+)*+%22[^\s&"]*+)|(?P<html>\{\s*&(?:quot|#34|#x22);[^<"]*+)|(?P<python>\{\'\w)'
    rb"|(?P<encoded>\beyJ[\w+/-]{40,}+|(?<![\w+/-])[\w+/-]{200,}+)"
)
_DECODERS: dict[str | None, Callable[[bytes], bytes]] = {
    "encoded": quoting.encoded_content,
    "url": quoting.url_content,
    "html": quoting.html_content,
}
_CSV_CELL = re.compile(rb'(?:[^"]++|"")*+')
_INDENTED = re.compile(rb"\{[ \t\r]*(?:\n|\Z)")
_items = msgspec.json.Decoder(list[Raw]).decode
_byte_values = msgspec.json.Decoder(list[int]).decode

_UNREADABLE = (
    "it holds part of a trace, or a trace that is not valid JSON. If the log split or shortened the line, ingest a "
    "copy that has all of it"
)
_GZIP_IN_GZIP = "it holds gzip inside gzip, which is not read. Unpack the outer layer"
_UNFINISHED = "the rest of this split line has not arrived. Ingest the file again once it is complete"
_LOST_CHARACTER = "the log split this line inside a character and lost it. Export the trace from its source"


class Unwrapper:
    """Reads one file's values and lines in order. Each method says whether it kept, rejected or held anything."""

    def __init__(self, keep: Callable[[Found, Place], None], reject: Callable[[str, Place, bool], None]) -> None:
        self._keep, self._reject = keep, reject
        self._quiet = False  # inside broken JSON, which gets one reject and not one for each of its nodes
        self._rejects = 0
        self.open: dict[Channel, Fragment] = {}

    def value(self, parsed: formats.Parsed, place: Place) -> bool:
        """A JSON value at the top of the file."""
        self._expire(place)
        return self._parsed(parsed, (), place)

    def line(self, text: bytes, place: Place) -> bool:
        """A line that is not JSON, without its line end."""
        self._expire(place)
        for channel, fragment in self.open.items():
            if fragment.prefix and (prefix := fragment.prefix.match(text)):
                return self._text(text[prefix.end() :], channel, place, line=text)
        return self._text(text, _LINE, place)

    def give_up(self, *, at_end: bool) -> None:
        """Reject what is still open. At the end of a container's log, the rest may yet be written."""
        while self.open:
            channel = next(iter(self.open))
            self._abandon(channel, unfinished=at_end and self.open[channel].has_one_writer)

    def _expire(self, place: Place) -> None:
        for channel, fragment in list(self.open.items()):
            is_stale = place.offset - fragment.pieces[-1][1].offset > MAX_PIECE_GAP
            if channel in self.open and (is_stale or len(self.open) > _MAX_OPEN_FRAGMENTS):
                self._abandon(channel)

    def _parsed(self, parsed: formats.Parsed, channel: Channel, place: Place) -> bool:
        if isinstance(parsed, Sighting):
            self._keep([parsed], place)
            return True
        return self._object(parsed, channel, place) if isinstance(parsed, Record) else self._raw(parsed, channel, place)

    def _object(self, record: Record, channel: Channel, place: Place) -> bool:
        record.is_wrapped = bool(channel)
        found = formats.read(record)
        if found is None:
            return self._members(record.keys, channel, place) or self._refuse(bytes(record.text), place)
        # A record that seems ours may carry a trace under a key that its format does not have.
        if any(isinstance(item, Sighting) for item in found):
            if "trace" in record.keys:
                self._members(_with_traces(record, besides="trace"), channel, place)
        elif marks.starts_a_trace(record.text) and "root" not in record.keys:
            if any(isinstance(item, BadRecord) for item in found):
                found = _traces_within(record, channel) or found
            elif self._members(_with_traces(record), channel, place):
                found = [item for item in found if not (isinstance(item, Row) and item.table == "untraced")]
        self._keep(found, place)
        return True

    def _members(self, keys: dict[str, Raw], channel: Channel, place: Place) -> bool:
        wanted = [key for key, raw in keys.items() if self.open or marks.HINTS.search(raw)]
        labels = fragments.stream_labels(keys) if wanted else {}
        used = False
        for key in wanted:
            writer = b",".join(label for name, label in labels.items() if name != key)
            used |= self._raw(keys[key], (*channel, key, writer), place)
        return used

    def _raw(self, raw: bytes | Raw, channel: Channel, place: Place) -> bool:
        first = bytes(memoryview(raw)[:1])
        if len(channel) > 2 * MAX_WRAPPERS:
            return self._refuse(bytes(raw), place, f"it lies inside more than {MAX_WRAPPERS} wrappers. Unwrap it")
        if first == b'"':
            return self._text(quoting.string_content(raw), channel, place)
        if first == b"{":
            parsed = _parse(bytes(raw))
            return self._refuse(bytes(raw), place) if parsed is None else self._parsed(parsed, channel, place)
        return first == b"[" and self._array(raw, channel, place)

    def _array(self, raw: bytes | Raw, channel: Channel, place: Place) -> bool:
        try:
            text = bytes(_byte_values(raw))  # journald writes a message that is not printable UTF-8 like this
        except (msgspec.ValidationError, ValueError):
            # In a list of rows, such as Loki's [time, line], each column is a channel of its own.
            is_row, used = channel[-1:] == ("[]",), False
            for index, item in enumerate(_items(raw)):
                if self.open or marks.HINTS.search(item):
                    used |= self._raw(item, (*channel, index if is_row else "[]"), place)
            return used
        return self._text(text, channel, place)

    def _text(self, text: bytes, channel: Channel, place: Place, *, line: bytes | None = None) -> bool:
        """Text that may go on from its channel's open fragment. `line` is the same text with its prefix."""
        if fragment := self.open.get(channel):
            progress = fragment.add(text, place)
            if progress is NestingState.CLOSED:
                del self.open[channel]
                start = fragment.pieces[0][1]
                if fragment.lost_a_character() and self._refuse(_joined(fragment.pieces), start, _LOST_CHARACTER):
                    return True
                return self._scan(_joined(fragment.pieces), channel, start)
            if progress is NestingState.BROKEN:
                return self._abandon(channel, last_line=line)
            return True
        if not _CRI.match(text):
            return self._scan(text, channel, place)
        used = False
        for each in text.splitlines():
            if cri := _CRI.match(each):
                piece = each[cri.end() :] + (b"\n" if cri[2] == b"F" else b"")
                used |= self._text(piece, (*channel, "cri", fragments.prefix_pattern(cri[1])), place)
            else:
                used |= self._scan(each, channel, place, may_wait=False)
        return used

    def _abandon(self, channel: Channel, *, unfinished: bool = False, last_line: bytes | None = None) -> bool:
        """Reject a fragment that cannot be completed. The pieces from the next trace on are read afresh."""
        fragment, rejects = self.open.pop(channel), self._rejects
        pieces = fragment.pieces
        starts = (index for index in range(1, len(pieces)) if _begins_anew(pieces, index))
        fresh = next(starts, len(pieces))
        used = self._scan(_joined(pieces[:fresh]), channel, pieces[0][1], may_wait=False, unfinished=unfinished)
        # Where several writers share a channel, the lost pieces may yet come, and would fit the next trace too.
        may_join = fragment.has_one_writer or fragment.is_indented or self._rejects == rejects
        for index, (text, place) in enumerate(pieces[fresh:], fresh):
            if not may_join:
                used |= self._scan(text, channel, place, may_wait=False)
            elif last_line is not None and index == len(pieces) - 1 and channel not in self.open:
                used |= self._text(last_line, _LINE, place)
            else:
                used |= self._text(text, channel, place)
        return used

    def _scan(
        self, text: bytes, channel: Channel, place: Place, *, may_wait: bool = True, unfinished: bool = False
    ) -> bool:
        """Read each JSON object that a text holds, plain or quoted, and reject what is left of a trace."""
        was_quiet, used, cut_short = self._quiet, False, False
        unread: list[bytes] = []
        at = read_to = broken = 0
        while broken < _MAX_BROKEN_OPENINGS and (opening := _OPENING.search(text, at)):
            start, nesting = opening.start(), Nesting(in_string=opening.lastgroup == "escaped")
            progress, at, content = _extent(text, opening, nesting)
            if progress is NestingState.OPEN and may_wait and self._wait(text, start, nesting, channel, place):
                unread.append(text[read_to:start])
                used, read_to = True, len(text)
                break
            cut_short |= progress is NestingState.OPEN and bool(formats.MARKERS.search(text, start))
            if content is None:
                self._quiet, at, broken = True, opening.end(), broken + 1
                continue
            wrapper = "gzip" if opening[0].startswith(b"H4sI") else "quoted" if isinstance(content, bytes) else "json"
            if wrapper == "gzip" and wrapper in channel:  # each level could multiply the text by a thousand
                self._reject(_GZIP_IN_GZIP, place, False)
                used = True
                break
            inner = (*channel, wrapper, b"")
            if not isinstance(content, bytes):
                is_read = self._parsed(content, inner, place)
            else:
                is_read = len(inner) <= 2 * MAX_WRAPPERS and self._scan(content, inner, place, may_wait=False)
            if is_read:
                unread.append(text[read_to:start])
                used, read_to = True, at
        self._quiet = was_quiet
        rest, reason = b" ".join([*unread, text[read_to:]]), _UNFINISHED if unfinished else _UNREADABLE
        is_ours = cut_short and bool(formats.MARKERS.search(rest))
        return self._refuse(rest, place, reason, is_ours=is_ours, unfinished=unfinished) or used

    def _wait(self, text: bytes, start: int, nesting: Nesting, channel: Channel, place: Place) -> bool:
        """Hold open JSON for the next piece, unless the line is known to be over."""
        is_indented = bool(_INDENTED.match(text, start))
        if text.endswith(b"\n") and not is_indented:
            return False
        prefix = None
        if channel == _LINE:
            if not start:
                return False
            prefix = re.compile(fragments.prefix_pattern(text[:start]))
            channel = (*_LINE, prefix.pattern)
        if channel in self.open:
            return False
        pieces, one_writer = [(text[start:], place)], fragments.has_one_writer(channel)
        self.open[channel] = Fragment(pieces, nesting, is_indented, one_writer, prefix)
        return True

    def _refuse(
        self, text: bytes, place: Place, reason: str = _UNREADABLE, *, is_ours: bool = False, unfinished: bool = False
    ) -> bool:
        if self._quiet or not (is_ours or marks.holds_part_of_a_trace(text)):
            return False
        self._reject(reason, place, unfinished)
        self._rejects += 1
        return True


def _with_traces(record: Record, besides: str | None = None) -> dict[str, Raw]:
    return {key: raw for key, raw in record.keys.items() if key != besides and marks.starts_a_trace(raw)}


def _traces_within(record: Record, channel: Channel) -> Found:
    """What a refused record holds, if it turns out to be only a wrapper around sound traces."""
    found: list[Any] = []
    inner = Unwrapper(lambda items, _: found.extend(items), lambda reason, *_: found.append(BadRecord(reason)))
    inner._members(_with_traces(record), channel, Place(0, 0))
    inner.give_up(at_end=False)
    return found if all(isinstance(item, Sighting) for item in found) else ()


def _extent(
    text: bytes, opening: re.Match[bytes], nesting: Nesting
) -> tuple[NestingState, int, Sighting | Record | bytes | None]:
    """How far the JSON at `opening` gets, where it ends, and what it is: parsed, unquoted, or None if it is broken."""
    start = opening.start()
    if decoded := _DECODERS.get(opening.lastgroup):
        return NestingState.CLOSED, opening.end(), decoded(opening[0])
    if opening.lastgroup == "python":
        end = text.rfind(b"}") + 1
        content = quoting.python_content(text[start:end]) if formats.MARKERS.search(text, start) else None
        return NestingState.CLOSED, end, content
    if opening.lastgroup == "csv" and (cell := _CSV_CELL.match(text, start)):
        return NestingState.CLOSED, cell.end(), cell[0].replace(b'""', b'"')
    if opening.lastgroup == "escaped":
        progress = nesting.follow(text, start)
        end = nesting.end - 1 if progress is NestingState.CLOSED else len(text)
        return progress, end, quoting.string_content(b'"' + text[start:end] + b'"')
    end = text.rfind(b"}") + 1  # most often the object takes the rest of the text, which spares following it
    if text[start - 1 : start] == b"'" and text[end : end + 1] == b"'":
        is_bytes = text.endswith(b"b'", 0, start)
        return NestingState.CLOSED, end, quoting.single_quoted_content(text[start:end], is_bytes=is_bytes)
    if text.find(b"{") == start and (parsed := _parse(text[start:end])):
        return NestingState.CLOSED, end, parsed
    progress = nesting.follow(text, start)
    if progress is not NestingState.CLOSED:
        return progress, len(text), None
    return progress, nesting.end, _parse(text[start : nesting.end])


def _parse(text: bytes) -> Sighting | Record | None:
    try:
        parsed = None if may_be_too_deep(text) else formats.parse(text)
    except Malformed:
        return None
    return None if isinstance(parsed, bytes) else parsed


def _begins_anew(pieces: list[tuple[bytes, Place]], index: int) -> bool:
    """Whether a piece starts a trace or, where it is the last piece, any JSON."""
    text = pieces[index][0]
    return marks.starts_a_trace(text) or (index == len(pieces) - 1 and text.startswith(b"{"))


def _joined(pieces: list[tuple[bytes, Place]]) -> bytes:
    return b"".join(text for text, _ in pieces)
