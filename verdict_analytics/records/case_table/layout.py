"""What a part of the case table says about itself in its Parquet footer. A change here needs a new VERSION.

A part's traces fall into sections, one for each model version and entry. Its columns have names such as `whole3`, and
each section's layout says which path or decision each of them holds in that section's rows.
"""

from enum import IntFlag

import msgspec

VERSION = 1
FOOTER_KEY = "verdict_analytics.sections"

SECTION = "section"  # the column that gives each row's section
TRACE_COLUMNS = ("trace_id", "started_at", "mode", "error")  # copies, so that SQL needs no join
REPEATED_TEXT = "word"  # how the names of dictionary-coded columns start

Numbers = str | int  # the name of a column, or the one number that every row has
Address = tuple[str, ...]  # ("input", name, key...), ("output", decision id, key...) or ("binding", decision id, ...)


class NodeFacts(IntFlag):
    IS_AGENT = 1
    ASKED = 2  # it asked an agent, so its inputs are the agent's bindings and not the decision's requirements
    HAS_INPUTS = 4
    FELL_BACK = 8


class _Stored(msgspec.Struct, frozen=True, omit_defaults=True):
    pass


class StoredValues(_Stored, frozen=True):
    kinds: Numbers
    seen: int  # a bit for each Kind that occurs
    typed: str | None = None
    overflow: str | None = None
    members: dict[str, "StoredValues"] = {}
    # For a top-level name, the earlier decisions whose output it equals. For a binding, the paths that it equals.
    equals: tuple[Address, ...] = ()
    not_compared: tuple[Address, ...] = ()  # those that never show a value in the same row as this does


class StoredDecision(_Stored, frozen=True):
    name: str
    position: int  # its highest node id, which puts upstream decisions first
    status: Numbers
    always_has_node: bool
    facts: Numbers
    is_agent: bool
    attempts: Numbers
    output: StoredValues
    bindings: StoredValues | None = None  # an object, in the rows where an agent was asked
    rules: str | None = None  # the ids as JSON strings, joined by commas
    error: str | None = None
    agent_error: str | None = None


class Layout(_Stored, frozen=True):
    inputs: dict[str, StoredValues]
    decisions: dict[str, StoredDecision]
    agent_calls: dict[str, Numbers]
    other_inputs: StoredValues | None = None  # the top-level names past the limit, as one object


class Section(_Stored, frozen=True):
    model_id: str
    model_hash: str | None
    entry: str | None
    rows: int
    layout: msgspec.Raw  # parts mostly share a layout, which is then decoded once
