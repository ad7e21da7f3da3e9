"""Telling from a file's name and first bytes whether it holds records, a model or something else."""

import re
from pathlib import PurePath
from typing import Literal

import msgspec

from verdict_analytics.ingest.files.streams import plain_name
from verdict_analytics.ingest.sources import spans
from verdict_analytics.ingest.sources.formats import MARKERS
from verdict_analytics.ingest.sources.marks import holds_part_of_a_trace
from verdict_analytics.ingest.values import decode

HEAD_BYTES = 2**16
MODEL_KEYS = re.compile(rb'"(?:vdj|decisions|business_knowledge_models|decision_services|input_data)"\s*:')

# In "json" every line must be JSON. A "json log" opens with JSON and may hold plain lines too. In "text", broken JSON
# is a fault only if it looks like ours.
Kind = Literal["json", "json log", "text", "xml", "other"]

_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson", ".treeship", ".vdj")
_PROSE_SUFFIXES = (".md", ".rst", ".html", ".ipynb", ".py", ".go", ".rs")  # a trace in one of these is an example
_LOG_NAME = re.compile(r"\.log\b")
_OPENS_JSON = re.compile(rb'(?:\xef\xbb\xbf)?[\s\x1e]*(?:\[\s*)?\{\s*"')
_OPENS_XML = re.compile(rb"(?:\xef\xbb\xbf)?\s*<")
_ZIP_OF_LOGS = re.compile(rb"PK\x03\x04.*?\.(?:jsonl?|ndjson|log)", re.DOTALL)
_DMN_ROOT = re.compile(rb"<(?:[\w.-]+:)?definitions\b")
_DMN_CONTENT = re.compile(rb"/DMN/|<(?:[\w.-]+:)?(?:decision|inputData|businessKnowledgeModel)\b")


def kind_of(path: str, head: bytes) -> Kind:
    """Content decides. A name matters only where content cannot: a broken `.jsonl` is ours, and a README is not."""
    name = PurePath(plain_name(path).lower())
    if name.suffix in _PROSE_SUFFIXES or name.name.startswith("._"):
        return "other"
    text = head.lstrip(b"\0")  # a log that logrotate truncates while it is open starts with a hole
    if _OPENS_JSON.match(text):
        return "json" if name.suffix in _JSON_SUFFIXES else "json log"
    if name.suffix == ".dmn" or (_OPENS_XML.match(head) and _DMN_ROOT.search(head) and _DMN_CONTENT.search(head)):
        return "xml"
    if name.suffix in _JSON_SUFFIXES:
        return "json"
    is_binary = b"\0" in text and not _LOG_NAME.search(name.name) and not holds_part_of_a_trace(text)
    return "other" if is_binary else "text"


def refusal(path: str, head: bytes) -> str | None:
    """Why a file that seems meant for us cannot be read at all, if that is so."""
    suffix, text = PurePath(plain_name(path).lower()).suffix, head.strip(b"\0")
    is_wide = b"\0" in text[:8] and b"\0\0\0\0" not in head[:8] and 3 * text.count(b"\0") >= len(text)
    if is_wide and (suffix in (*_JSON_SUFFIXES, ".dmn") or MARKERS.search(text.replace(b"\0", b""))):
        return "the file is not UTF-8 (PowerShell's > writes UTF-16). Save it as UTF-8"
    if suffix == ".zip" and _ZIP_OF_LOGS.match(head):
        return "the file is a zip archive, which is not read. Unpack it, and ingest its files"
    return spans.binary_refusal(plain_name(path), head)


def is_empty_log(path: str, head: bytes) -> bool:
    """Whether the file is a log to which nothing has been written since it was rotated."""
    name = PurePath(plain_name(path).lower())
    return not head.strip(b"\0 \t\r\n") and bool(name.suffix in (".jsonl", ".ndjson") or _LOG_NAME.search(name.name))


def is_vdj(data: bytes) -> bool:
    """VDJ requires no key, so a `.json` file must declare itself, or hold decisions that have logic."""
    try:
        document = decode(data.removeprefix(b"\xef\xbb\xbf"))
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return bool(re.match(rb'\W*"vdj"', data))
    if not isinstance(document, dict):
        return False
    decisions = document.get("decisions")
    has_logic = isinstance(decisions, list) and any(isinstance(each, dict) and "logic" in each for each in decisions)
    return has_logic or "vdj" in document
