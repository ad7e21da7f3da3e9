"""Joining a line that a log driver has split: Docker and Kubernetes cut at 16 KB, and others where they like."""

import re
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from msgspec import Raw

from verdict_analytics.ingest.files.split import MAX_NESTING, MAX_RECORD_BYTES

# Pieces are joined only within one channel: the same place in the wrapper, with the same stream labels.
Channel = tuple[str | int | bytes, ...]

_STRING_BODY = rb'(?:[^"\\\n]++|\\.)*+'
_TO_QUOTE = re.compile(_STRING_BODY)
_TO_BRACKET = re.compile(rb'(?:[\s\d,:.+\-Eaeflnrstu]++|"' + _STRING_BODY + rb'")*+')
_STANDARD_STREAM = re.compile(rb'"std(?:out|err)"')
_LABEL = re.compile(
    r"stream|source|container|kubernetes|pod|host|pid|priority|unit|file|channel|label|origin|^(?:fd|src|tag)$", re.I
)
_VARIES_BY_PIECE = re.compile(r"time|partial|offset|line|seq|size|length|index", re.I)
_LONGEST_LABEL = 4096
_ONE_WRITER = re.compile(rb"std(?:out|err)|container", re.I)
_TIMESTAMP = re.compile(rb" *\d+(?:[-/:.,T ]+\d+)+|\d{9,}")
_SYSLOG_OR_COMPOSE_HEADER = re.compile(rb".*?(?:\]: | \| )")


class Place(NamedTuple):
    line: int
    offset: int


class NestingState(Enum):
    OPEN = auto()
    CLOSED = auto()
    BROKEN = auto()


@dataclass(slots=True)
class Nesting:
    """Follows one JSON object, or the rest of one string, through text that may come in pieces."""

    in_string: bool = False
    depth: int = 0
    after_backslash: bool = False
    end: int = 0  # where it closed, in the last text

    def follow(self, text: bytes, at: int = 0) -> NestingState:
        if self.after_backslash and text:
            at, self.after_backslash = at + 1, False
        while True:
            passed = (_TO_QUOTE if self.in_string else _TO_BRACKET).match(text, at)
            assert passed  # both patterns match the empty string
            found, at = text[passed.end() : passed.end() + 1], passed.end() + 1
            if not found:
                return NestingState.OPEN
            if found == b'"':
                self.in_string = not self.in_string
            elif self.in_string:
                self.after_backslash = found == b"\\" and at == len(text)
                return NestingState.OPEN if self.after_backslash else NestingState.BROKEN
            elif found in b"{[" and self.depth < MAX_NESTING:
                self.depth += 1
            elif found in b"}]":
                self.depth -= 1
            else:
                return NestingState.BROKEN
            if not self.depth and not self.in_string:
                self.end = at
                return NestingState.CLOSED


@dataclass
class Fragment:
    """The start of some JSON, and the pieces that have followed it on its channel."""

    pieces: list[tuple[bytes, Place]]
    nesting: Nesting
    is_indented: bool  # only then can it go on past the end of a line
    has_one_writer: bool
    prefix: re.Pattern[bytes] | None  # what stands before each piece, where the pieces are lines of text
    size: int = field(default=0, init=False)

    def add(self, piece: bytes, place: Place) -> NestingState:
        was_in_string = self.nesting.in_string
        self.pieces.append((piece, place))
        self.size += len(piece)
        progress = self.nesting.follow(piece)
        if progress is not NestingState.OPEN:
            return progress
        ends_line = piece.endswith(b"\n") and not self.is_indented
        # A driver cuts at a fixed length, so a much shorter piece is another message. Inside a string it would
        # go unnoticed, and change the trace.
        intrudes = was_in_string and not self.has_one_writer and 2 * len(piece) < len(self.pieces[0][0])
        return NestingState.BROKEN if ends_line or intrudes or self.size > MAX_RECORD_BYTES else NestingState.OPEN

    def lost_a_character(self) -> bool:
        """Whether a cut fell inside a character, and the driver wrote U+FFFD for both halves."""
        mark, texts = "\ufffd".encode(), [text for text, _ in self.pieces]
        return any(texts[index].endswith(mark) and after.startswith(mark) for index, after in enumerate(texts[1:]))


def stream_labels(keys: dict[str, Raw]) -> dict[str, bytes]:
    """The fields of a log record that say who wrote it, such as `stream`, `_PID` or `kubernetes`."""
    labels = {}
    for key, value in keys.items():
        if len(value) > _LONGEST_LABEL:
            continue
        if _LABEL.search(key) and not _VARIES_BY_PIECE.search(key):
            labels[key] = key.encode() + bytes(value)
        elif stream := _STANDARD_STREAM.search(value):
            labels[key] = bytes(stream[0])
    return labels


def has_one_writer(channel: Channel) -> bool:
    """Whether the channel is one output of one container, in which the pieces of two lines cannot mingle."""
    return any(isinstance(label, bytes) and _ONE_WRITER.search(label) for label in channel)


def prefix_pattern(prefix: bytes) -> bytes:
    """A pattern for the text before the next piece of a line that began with `prefix`: the same, at any time."""
    header = _SYSLOG_OR_COMPOSE_HEADER.match(prefix)
    return rb" *\d(?:[-/:.,T ]*\d)*".join(map(re.escape, _TIMESTAMP.split(header[0] if header else prefix)))
