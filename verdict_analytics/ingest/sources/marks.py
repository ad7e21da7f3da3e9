"""Telling, without parsing it, whether text may hold a record of ours, under any amount of quoting."""

import re

from msgspec import Raw

from verdict_analytics.ingest.sources.formats import MARKERS

_QUOTE = rb"""(?:\\*+["']++|\\++(?:u0022|x22)|&quot;|&#34;|%22)"""
_IS = _QUOTE + rb"(?:\s|%20|\+)*+(?::|=>|%3[Aa])(?:\s|%20|\+)*+"
_MODEL_ID = re.compile(rb"model_id" + _IS + _QUOTE)
_ROOT = re.compile(rb"root" + _IS + rb"(?:\{|%7[Bb])")
_NODE_KIND = re.compile(rb"node_kind" + _IS + _QUOTE)
_STARTED_AT = re.compile(rb"started_at" + _IS + _QUOTE + rb"\d")

# The start of gzip in base64, and `model_id` in base64 at each of its three alignments and in hex.
_ENCODED = rb"H4sI|bW9kZWxfa|1vZGVsX2lk|tb2RlbF9pZ|6[dD]6[fF]64656[cC]5[fF]6964|"
# Besides a format's markers: a brace that opens escaped JSON or ends a string, and `{"` in base64 or as byte values.
HINTS = re.compile(rb'\{\\|\{"\s*(?:[,}\]]|\Z)|eyJ|123,\s*34,|' + _ENCODED + MARKERS.pattern)
HINTS_IN_TEXT = re.compile(rb"\{|eyJ|" + _ENCODED + MARKERS.pattern)


def starts_a_trace(text: bytes | Raw) -> bool:
    return bool(_ROOT.search(text) and _MODEL_ID.search(text))


def holds_part_of_a_trace(text: bytes) -> bool:
    """True of a trace's head and of its tail, but not of a log line that only names a model or a decision."""
    return starts_a_trace(text) or bool(_NODE_KIND.search(text) and _STARTED_AT.search(text))
