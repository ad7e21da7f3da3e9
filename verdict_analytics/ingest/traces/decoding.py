"""Decoding a trace in one pass, also when it has keys that this release does not know.

An unknown key sends the first trace that has it the slow way. The key then becomes a field of a new decoder, and its
values are moved to `extra` after decoding, so both ways give the same trace.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import UNSET, Raw

from verdict_analytics.ingest.traces import wire
from verdict_analytics.ingest.traces.wire import EXTRA, Annotations, Tokens, Trace, WireNode
from verdict_analytics.ingest.values import JsonObject, decode, read_float

MAX_LEARNED_KEYS = 32  # traces with further unknown keys are read too, the slow way
_FIELD_NAME = re.compile(r"[\w .:/@-]{1,100}")

_Key = tuple[type, str]  # where an unknown key stands, and its name


class _Decoder:
    def __init__(self, keys: frozenset[_Key]) -> None:
        self.keys = keys
        self._fields: dict[type, list[tuple[str, str]]] = {Trace: [], WireNode: [], Annotations: [], Tokens: []}
        for number, (kind, key) in enumerate(keys):
            self._fields[kind].append((f"learned{number}", key))
        notes = self._extended(Annotations, agent_tokens=self._extended(Tokens) | None)
        node = self._extended(WireNode, annotations=notes | None, children=None)
        node.__annotations__["children"] = list[node] | None  # type: ignore[valid-type]
        self._decode = msgspec.json.Decoder(self._extended(Trace, root=node), float_hook=read_float).decode

    def _extended(self, kind: type, **retyped: Any) -> Any:
        fields: list[Any] = [(name, Any, msgspec.field(default=UNSET, name=key)) for name, key in self._fields[kind]]
        fields += [(name, each) if name == "root" else (name, each, None) for name, each in retyped.items()]
        if kind is not Tokens:
            fields.append(("extra", None, msgspec.field(default=None, name=EXTRA)))
        return msgspec.defstruct(kind.__name__, fields, bases=(kind,))

    def decode(self, text: bytes | Raw) -> Trace:
        trace: Trace = self._decode(text)
        of_traces, of_nodes, of_notes, of_tokens = self._fields.values()
        if of_traces:
            trace.extra = _taken(trace, of_traces)
        nodes = [trace.root]
        for node in nodes:
            if node.children:
                nodes += node.children
            if of_nodes:
                node.extra = _taken(node, of_nodes)
            if (notes := node.annotations) is not None:
                notes.extra = _taken(notes, of_notes)
                if of_tokens and notes.agent_tokens and (counts := _taken(notes.agent_tokens, of_tokens)):
                    notes.extra = (notes.extra or {}) | {"agent_tokens": counts}
        return trace


_learned: _Decoder | None = None  # replaced whole, so that threads can share it


def decode_trace(text: bytes | Raw) -> Trace:
    """Raises msgspec.ValidationError for anything but a valid trace whose keys are known or learned."""
    return wire.decode_exact(text) if _learned is None else _learned.decode(text)


def convert_trace(text: bytes | Raw) -> Trace:
    """The slow way, for a trace that `decode_trace` has refused. Raises BadRecord."""
    global _learned
    learned = _learned
    if learned is not None:
        with suppress(msgspec.ValidationError):
            return wire.decode_exact(text)  # it may have a key named as `extra` is, which only this decoder takes
    trace = wire.convert(decode(text))
    known = learned.keys if learned else frozenset()
    if len(known) < MAX_LEARNED_KEYS and (new := set(_unknown_keys(trace)) - known):
        # If a later msgspec cannot make such a decoder, these traces go on being read the slow way.
        with suppress(TypeError, AttributeError, KeyError):
            _learned = _Decoder(known | set(list(new)[: MAX_LEARNED_KEYS - len(known)]))
    return trace


def _taken(struct: object, fields: list[tuple[str, str]]) -> JsonObject | None:
    """The learned fields that a struct has, which are removed from it."""
    found = None
    for name, key in fields:
        if (value := getattr(struct, name)) is not UNSET:
            found = found or {}
            found[key] = value
            setattr(struct, name, UNSET)
    return found


def _unknown_keys(trace: Trace) -> Iterator[_Key]:
    def learnable(kind: type, keys: Iterable[str] | None) -> list[_Key]:
        return [(kind, key) for key in keys or () if key not in wire.FIELDS[kind] and _FIELD_NAME.fullmatch(key)]

    yield from learnable(Trace, trace.extra)
    nodes = [trace.root]
    for node in nodes:
        nodes += node.children or ()
        yield from learnable(WireNode, node.extra)
        if node.annotations and (extra := node.annotations.extra):
            yield from learnable(Annotations, extra)
            if isinstance(extra.get("agent_tokens"), dict):
                yield from learnable(Tokens, extra["agent_tokens"])
