"""The stored spelling of JSON, written out in Python. Ids are hashes of it, so it must never change.

msgspec writes the same bytes many times faster. This encoder takes over if a version of msgspec does not.
"""

import json
from collections.abc import Iterable
from decimal import Decimal
from functools import cache
from typing import Protocol

import msgspec


class Encoder(Protocol):
    def encode(self, value: object, /) -> bytes: ...

    def encode_lines(self, values: Iterable[object], /) -> bytes: ...

    def encode_into(self, value: object, buffer: bytearray, /) -> None: ...


class PlainEncoder:
    def encode(self, value: object, /) -> bytes:
        return _spelled(value).encode()

    def encode_lines(self, values: Iterable[object], /) -> bytes:
        return b"".join(self.encode(value) + b"\n" for value in values)

    def encode_into(self, value: object, buffer: bytearray, /) -> None:
        buffer[:] = self.encode(value)


class _Probe(msgspec.Struct, omit_defaults=True):
    z: object
    omitted: str | None = None
    a: bool = msgspec.field(default=False, name="$a")


def fastest_exact_encoder() -> Encoder:
    """msgspec's encoder, provided that it spells every kind of value as the plain one does."""
    numbers = [digits * 10.0**power for digits in (1, -1.25, 1 / 3) for power in (*range(-8, 24), -320, 300)]
    text = "".join(map(chr, range(160))) + "é\u2028\ufffd😀"
    probe = _Probe({"b": numbers, "😀": text, "\ufffd": (), "B": [None, True, {}, 10**20, -(2**63) - 1]}, a=True)
    try:
        fast = msgspec.json.Encoder(order="deterministic")
        spelled = PlainEncoder().encode(probe)
        fast.encode_into(probe, buffer := bytearray(2 * len(spelled)))
        if buffer == fast.encode(probe) == spelled and fast.encode_lines([probe, None]) == spelled + b"\nnull\n":
            return fast
    except (TypeError, ValueError, AttributeError):
        pass  # this version of msgspec no longer offers what we use
    return PlainEncoder()


def _spelled(value: object) -> str:
    if isinstance(value, float):
        return _float(value)
    if isinstance(value, list | tuple):
        return f"[{','.join([_spelled(item) for item in value])}]"
    if isinstance(value, dict):
        members = sorted(value.items())
    elif isinstance(value, msgspec.Struct):
        given = ((field, getattr(value, field.name)) for field in _fields(type(value)))
        members = [(field.encode_name, each) for field, each in given if each is not field.default]
    else:
        return json.dumps(value, ensure_ascii=False)
    return "{" + ",".join([f"{_spelled(key)}:{_spelled(each)}" for key, each in members]) + "}"


_fields = cache(msgspec.structs.fields)


def _float(value: float) -> str:
    """The shortest digits that read back the same, with an exponent below 1e-5 and from 1e16 on."""
    digits, _, exponent = repr(value).partition("e")
    if not exponent:
        return digits
    return f"{Decimal(repr(value)):f}" if int(exponent) == -5 else f"{digits}e{int(exponent)}"
