"""A trace as Verdict writes it.

The fields' names, order and defaults are part of the stored format, because the id is a hash of their encoding.
An annotation that gains a column later must stay in `extra` here.
"""

from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct, field

from verdict_analytics.ingest.values import MAX_TOKENS, BadRecord, JsonObject, read_float

Count = Annotated[int, Meta(ge=0, le=2**63 - 1)]
TokenCount = Annotated[int, Meta(ge=0, le=MAX_TOKENS)]
Name = Annotated[str, Meta(min_length=1)]

EXTRA = "$unknown"  # where the keys that we do not know are gathered


class _Wire(Struct, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    pass


class Tokens(_Wire):
    input: TokenCount | None = None
    output: TokenCount | None = None
    total: TokenCount | None = None
    model: str | None = None


class Annotations(_Wire):
    hit_policy: str | None = None
    rule_count: Count | None = None
    matched_rules: tuple[str, ...] | None = None
    input_values: JsonObject | None = None
    aggregation: str | None = None
    defaulted: bool = False
    invoked_bkm: str | None = None
    cache_hit: bool = False
    agent_prompt: str | None = None
    agent_session_ref: str | None = None
    agent_attempts: TokenCount | None = None
    agent_tokens: Tokens | None = None
    fallback_used: bool = False
    fallback_from: str | None = None
    error: str | None = None
    nexus_session: str | None = None
    extra: JsonObject | None = field(default=None, name=EXTRA)


class WireNode(_Wire):
    decision_id: str
    node_kind: str
    started_at: str
    duration_ns: Count
    decision_name: str | None = None
    inputs: JsonObject | None = None
    output: Any = None
    error: str | None = None
    annotations: Annotations | None = None
    children: list["WireNode"] | None = None
    extra: JsonObject | None = field(default=None, name=EXTRA)


class Trace(_Wire):
    model_id: Name
    started_at: str
    duration_ns: Count
    root: WireNode
    model_hash: str | None = None
    entry: str | None = None
    extra: JsonObject | None = field(default=None, name=EXTRA)


decode_exact = msgspec.json.Decoder(Trace, float_hook=read_float).decode

FIELDS: dict[type, JsonObject] = {
    kind: {each.encode_name: each.type for each in msgspec.structs.fields(kind) if each.name != "extra"}
    for kind in (Trace, WireNode, Annotations, Tokens)
}
# If one of these cannot be read the trace is refused; keeping it would miscount rules or fallbacks.
_COUNTED = frozenset({"hit_policy", "matched_rules", "defaulted", "cache_hit", "fallback_used"})


def convert(document: JsonObject) -> Trace:
    """The same as `decode_exact`, for parsed JSON that may hold keys or annotations that we do not know."""
    _gather_unknown(document, Trace)
    pending = [document.get("root")]
    while pending:
        if not isinstance(node := pending.pop(), dict):
            continue
        _gather_unknown(node, WireNode)
        if isinstance(notes := node.get("annotations"), dict):
            _sort_annotations(notes)
        if isinstance(children := node.get("children"), list):
            pending += children
    try:
        return msgspec.convert(document, Trace)
    except msgspec.ValidationError as error:
        raise BadRecord(f"not a valid trace: {error}. Export it from Verdict again") from None


def _gather_unknown(document: JsonObject, kind: type) -> None:
    if unknown := document.keys() - FIELDS[kind].keys():
        document[EXTRA] = {key: document.pop(key) for key in unknown}


def _sort_annotations(notes: JsonObject) -> None:
    """Set aside what is unknown, and what has a known name but not its documented type."""
    _gather_unknown(notes, Annotations)
    if isinstance(tokens := notes.get("agent_tokens"), dict):
        known = FIELDS[Tokens]
        if odd := [key for key, value in tokens.items() if key not in known or not _fits(value, known[key])]:
            notes.setdefault(EXTRA, {})["agent_tokens"] = {key: tokens.pop(key) for key in odd}
    if not _fits(notes, Annotations):
        for key in notes.keys() - _COUNTED - {EXTRA}:
            if not _fits(notes[key], FIELDS[Annotations][key]):
                notes.setdefault(EXTRA, {})[key] = notes.pop(key)


def _fits(value: object, kind: Any) -> bool:
    try:
        msgspec.convert(value, kind)
    except msgspec.ValidationError:
        return False
    return True


def has_unusable_values(extra: JsonObject) -> bool:
    """Whether a documented annotation, or a token count, is among the annotations that were set aside."""
    if FIELDS[Annotations].keys().isdisjoint(extra):
        return False
    tokens = extra.get("agent_tokens")
    only_new_counts = isinstance(tokens, dict) and not tokens.keys() & FIELDS[Tokens].keys()
    return not only_new_counts or len(extra.keys() & FIELDS[Annotations].keys()) > 1
