"""Telling from a file's name and first bytes whether it holds records, a model or something else."""

import re
from pathlib import PurePath
from typing import Literal

import msgspec

from verdict_analytics.ingest.files.streams import plain_name
from verdict_analytics.ingest.sources.formats import MARKERS
from verdict_analytics.ingest.values import decode

HEAD_BYTES = 2**16
MODEL_KEYS = re.compile(rb'"(?:vdj|decisions|business_knowledge_models|decision_services|input_data)"\s*:')

Kind = Literal["json", "xml", "not utf-8", "other"]

_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson", ".treeship", ".vdj")
_PROSE_SUFFIXES = (".md", ".rst", ".html", ".ipynb", ".py", ".go", ".rs")  # a trace in one of these is an example
_OPENS_JSON = re.compile(rb'(?:\xef\xbb\xbf)?[\s\x1e]*(?:\[\s*)?\{\s*"')
_OPENS_XML = re.compile(rb"(?:\xef\xbb\xbf)?\s*<")
_DMN_ROOT = re.compile(rb"<(?:[\w.-]+:)?definitions\b")
_DMN_CONTENT = re.compile(rb"/DMN/|<(?:[\w.-]+:)?(?:decision|inputData|businessKnowledgeModel)\b")


def kind_of(path: str, head: bytes) -> Kind:
    """Content decides. A name matters only where content cannot: a broken `.jsonl` is ours, and a README is not."""
    name = PurePath(plain_name(path).lower())
    named = name.suffix in (*_JSON_SUFFIXES, ".dmn")
    if name.suffix in _PROSE_SUFFIXES or name.name.startswith("._"):
        return "other"
    if b"\0" in head[:8] and head.strip(b"\0"):
        wide = head.replace(b"\0", b"")
        if b"\0\0\0\0" not in head[:8] and (named or MARKERS.search(wide)):
            return "not utf-8"
    if _OPENS_JSON.match(head):
        return "json"
    if name.suffix == ".dmn" or (_OPENS_XML.match(head) and _DMN_ROOT.search(head) and _DMN_CONTENT.search(head)):
        return "xml"
    return "json" if named or (b"\0" not in head and b"\n{" in head and MARKERS.search(head)) else "other"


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
