"""JSON in its one stored spelling: compact, keys sorted, whole numbers without a fraction."""

import hashlib
import math
from decimal import Decimal
from typing import Any

import msgspec

from verdict_analytics.ingest.spelling import fastest_exact_encoder
from verdict_analytics.times import EARLIEST, LATEST, parse_instant

MAX_TOKENS = 10**10  # in one call: far beyond any context window, and safe to sum in 64 bits
PROMPT_DIGEST_PREFIX = "sha256:"

JsonObject = dict[str, Any]


class BadRecord(Exception):
    """A record of ours that cannot be kept. The message must not quote it: it may hold secrets or personal data."""


def read_float(text: str) -> float | int:
    """`100.0` is `100`, whichever tool last saved it. From 1e21 on Go writes an exponent, and so do we."""
    value = float(text)
    if value % 1.0 > 0.0:  # false for infinity too, whose remainder is not a number
        return value
    if math.isinf(value):
        raise ValueError("number out of range")
    return round(Decimal(text)) if abs(value) < 1e21 else value


decode = msgspec.json.Decoder(float_hook=read_float).decode
ENCODER = fastest_exact_encoder()


def json_text(value: object) -> str | None:
    return None if value is None else ENCODER.encode(value).decode()


def content_id(*values: object) -> str:
    return hashlib.sha256(ENCODER.encode(values)).hexdigest()[:32]


def prompt_digest(prompt: str) -> str:
    return f"{PROMPT_DIGEST_PREFIX}{hashlib.sha256(prompt.encode()).hexdigest()}"


def instant(value: Any, field: str) -> int:
    if not isinstance(value, str):
        raise BadRecord(
            f"`{field}` is {'missing' if value is None else 'not text'}; give a time like 2026-03-05T10:00:00Z"
        )
    try:
        nanoseconds = parse_instant(value)
    except ValueError as error:
        raise BadRecord(f"`{field}` {error}") from None
    if not EARLIEST <= nanoseconds <= LATEST:
        raise BadRecord(f"`{field}` is outside the years 1678 to 2261")
    return nanoseconds


def is_token_count(value: object) -> bool:
    return type(value) is int and 0 <= value <= MAX_TOKENS


def text_or_none(value: object) -> str | None:
    """An optional label, such as a request id, that a producer may write as a number."""
    return str(value) if type(value) in (str, int) and value != "" else None
