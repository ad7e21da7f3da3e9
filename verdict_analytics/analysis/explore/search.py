"""The explorer's search box: `find`, tried with the ways in which people copy a value from a screen."""

import re
from dataclasses import dataclass

import pyarrow as pa

from verdict_analytics.analysis.explore.find import find
from verdict_analytics.store.source import Source

_QUOTED = re.compile(r"""["'“‘](.+)["'”’]""", re.DOTALL)
_GROUPED_NUMBER = re.compile(r"[$€£]?(-?\d{1,3}(?:[, \u00a0\u202f]\d{3})*(?:\.\d+)?)")


@dataclass(frozen=True)
class Found:
    ids: pa.Array
    text: str  # the spelling that was found
    contains: bool  # nothing equals it, and these traces only contain it


def spellings(typed: str) -> list[str]:
    """The text as typed, then without its quotes, then without a currency sign and thousands separators."""
    bare = quoted[1] if (quoted := _QUOTED.fullmatch(typed)) and quoted[1].strip() else typed
    digits = re.sub(r"[^-\d.]", "", number[1]) if (number := _GROUPED_NUMBER.fullmatch(bare)) else bare
    return list(dict.fromkeys((typed, bare, digits)))


def search(source: Source, typed: str) -> Found:
    for contains in (False, True):
        for text in spellings(typed):
            ids = find(source, text, contains=contains)["trace_id"]
            if len(ids):
                return Found(ids.to_arrow(), text, contains)
    return Found(pa.array([], pa.string()), typed, contains=False)
