"""Treeship's records, envelopes, bare statements and session events, as rows."""

import base64
import hashlib
from collections.abc import Container
from typing import Any

import msgspec

from verdict_analytics.ingest.sources.record import Found, Record, Row
from verdict_analytics.ingest.values import (
    ENCODER,
    BadRecord,
    JsonObject,
    content_id,
    decode,
    instant,
    is_token_count,
    json_text,
)

MARKERS: tuple[str, ...] = (
    "artifact_id",
    "payloadType",
    "payload_type",
    "envelope",
    "actor",
    r"agent\.decision",
    r"treeship[/-][\w/\\-]+",
)

DECISION = "treeship/decision/v1"
_RECEIPT = "treeship/session-receipt/"  # it only sums events, so adding it would count them twice
_WIRE_NAMES = {
    "type_": "type",
    "parent_id": "parentId",
    "model_version": "modelVersion",
    "tokens_in": "tokensIn",
    "tokens_out": "tokensOut",
    "prompt_digest": "promptDigest",
}
_ACTOR_KEYS = ("actor", "approver", "from", "endorser", "system")
_URL_SAFE = str.maketrans("-_", "+/")


class _Signature(msgspec.Struct):
    sig: str
    keyid: str = ""


class _Envelope(msgspec.Struct):
    payload: str
    payload_type: str = msgspec.field(name="payloadType")
    signatures: list[_Signature] = []


def read(record: Record) -> Found | None:
    keys, kind = record.keys.keys(), record.value("type", "type_")
    if isinstance(kind, str) and kind.startswith("treeship/"):
        return () if kind.startswith(_RECEIPT) else bare_statement(record.parsed())
    if kind == "agent.decision" and "payload" not in keys:
        return [event(record.parsed())]
    if "envelope" in keys and keys & {"artifact_id", "digest", "payload_type"}:
        return store_record(record.parsed())
    if "payload" in keys and "treeship" in str(record.value("payloadType", "payload_type")):
        return envelope(record.parsed())
    if "artifacts" in keys and str(record.value("version")).startswith("treeship-export/"):
        return bundle(record.parsed())
    # Inside other JSON, these few common keys are too weak a sign of a statement that lacks its type.
    is_untyped = not record.is_wrapped and not keys & {"type", "type_"}
    if is_untyped and {"actor", "timestamp"} <= keys and keys & {"tokensIn", "tokens_in", "model"}:
        return bare_statement(record.parsed())
    return None


def store_record(record: JsonObject) -> list[Row]:
    rows = envelope(record.get("envelope"), _text(record, "parent_id"), {str(record.get("artifact_id"))})
    artifact = rows[0].values
    digests = _digests(_sealed(record.get("envelope")), artifact["statement"].encode())
    digest = next(each for each in digests if artifact["artifact_id"] == f"art_{each[:32]}")
    claims = {"artifact_id": artifact["artifact_id"], "digest": f"sha256:{digest}"}
    for key, right in claims.items():
        if record.get(key, right) != right:
            raise BadRecord(
                f"its content does not match its `{key}`, so it was altered after signing. Restore the original"
            )
    return rows


def bundle(document: JsonObject) -> list[Row | BadRecord]:
    """A bundle's members. One that its bundle statement does not list was altered or added after export."""
    found: list[Row | BadRecord] = []
    listed = None
    try:
        found += (rows := envelope(document.get("bundle")))
        if isinstance(entries := decode(rows[0].values["statement"]).get("artifacts"), list):
            listed = {str(entry.get("id")) for entry in entries if isinstance(entry, dict)}
    except BadRecord as error:
        found.append(BadRecord(f"the bundle's own statement: {error}"))
    if not isinstance(members := document.get("artifacts"), list):
        return [*found, BadRecord("the bundle's `artifacts` is not a list. Export the bundle again")]
    for number, member in enumerate(members, 1):
        try:
            rows = envelope(member, claimed_ids=listed or ())
            if listed and rows[0].values["artifact_id"] not in listed:
                raise BadRecord("its content matches no id that the bundle lists. Export the bundle again")
            found += rows
        except BadRecord as error:
            found.append(BadRecord(f"artifact {number} of the bundle: {error}"))
    return found


def _sealed(document: object) -> _Envelope:
    if isinstance(document, dict) and "payload_type" in document:
        document = {"payloadType": document["payload_type"]} | document
    try:
        return msgspec.convert(document, _Envelope)
    except msgspec.ValidationError as error:
        raise BadRecord(f"not a valid envelope: {error}. Export it from Treeship again") from None


def envelope(document: object, record_parent: str | None = None, claimed_ids: Container[str] = ()) -> list[Row]:
    """The artifact, and its statement too if that is a decision. Of the ids that fit it, a claimed one is taken."""
    sealed = _sealed(document)
    try:
        text = sealed.payload.translate(_URL_SAFE).rstrip("=")
        payload = base64.b64decode(text + "=" * (-len(text) % 4), validate=True)
        statement = decode(payload)
    except (ValueError, msgspec.DecodeError, RecursionError):
        statement = None
    if not isinstance(statement, dict):
        raise BadRecord("the envelope's payload is not a JSON object in base64. Export it from Treeship again")
    if ("treeship.decision.v1" in sealed.payload_type) != (statement.get("type") == DECISION):
        raise BadRecord("the envelope's `payloadType` and its statement's `type` disagree. Restore the original")
    ids = [f"art_{digest[:32]}" for digest in _digests(sealed, payload)]
    artifact_id = next((each for each in ids if each in claimed_ids), ids[0])
    signatures = sorted({(each.keyid, each.sig) for each in sealed.signatures})
    rows = _rows(statement, artifact_id)
    rows[0].values.update(
        copy_id=content_id(artifact_id, signatures, record_parent),
        record_parent_id=record_parent,
        payload_type=sealed.payload_type,
        statement=payload.decode(),
        signatures=[{"keyid": keyid, "sig": sig} for keyid, sig in signatures],
    )
    return rows


def bare_statement(document: JsonObject) -> list[Row]:
    statement: JsonObject = {}
    for key, value in document.items():
        name = _WIRE_NAMES.get(key, key)
        if value is not None and statement.setdefault(name, value) != value:
            raise BadRecord(f"`{name}` is given under two spellings, with different values. Keep one")
    if "type" not in statement:
        raise BadRecord(f'the statement has no `type`. For a decision, add "type": "{DECISION}"')
    return _rows(statement, None)


def event(document: JsonObject) -> Row:
    """An `agent.decision` event of a session log."""
    values: JsonObject = {
        "event_id": _text(document, "event_id", required=True),
        "timestamp": instant(document.get("timestamp"), "timestamp"),
        "actor": _text(document, "agent_id"),
        **{key: _text(document, key) for key in ("session_id", "artifact_ref", "model", "provider", "summary")},
        **_measures(document, "tokens_in", "tokens_out"),
        "meta": json_text(document.get("meta")),
    }
    return Row("event_copies", values | {"copy_id": content_id(values)})


def _digests(sealed: _Envelope, payload: bytes) -> list[str]:
    """The hashes from which an artifact's id may be made, the usual one first."""
    kind = sealed.payload_type.encode()
    hashed = [b"DSSEv1 %d %b %d %b" % (len(kind), kind, len(payload), payload)]
    if b"treeship.session-participant." in kind:  # Treeship hashes the whole envelope of this one type
        signatures = [{"keyid": each.keyid, "sig": each.sig} for each in sealed.signatures]
        whole = {"payload": sealed.payload, "payloadType": sealed.payload_type, "signatures": signatures}
        hashed.insert(0, ENCODER.encode(whole))
    return [hashlib.sha256(each).hexdigest() for each in hashed]


def _rows(statement: JsonObject, signed_id: str | None) -> list[Row]:
    is_decision = statement.get("type") == DECISION
    # Types that we do not know need not have a time.
    dated = is_decision or "timestamp" in statement
    timestamp = instant(statement.get("timestamp"), "timestamp") if dated else None
    fields = {
        key: value for key, value in statement.items() if value is not None and (key, value) != ("alternatives", [])
    }
    content = content_id(fields | {"timestamp": timestamp})
    identity = signed_id or f"bare_{content}"
    parent = statement.get("parentId")
    artifact: JsonObject = {
        "copy_id": identity,
        "artifact_id": identity,
        "type": _text(statement, "type"),
        "timestamp": timestamp,
        "actor": next((statement[key] for key in _ACTOR_KEYS if isinstance(statement.get(key), str)), None),
        "signed_parent_id": parent if isinstance(parent, str) and parent else None,
        "statement": json_text(fields),
        "signatures": [],
        "content_id": content,
    }
    if not is_decision:
        return [Row("artifact_copies", artifact)]
    alternatives = statement.get("alternatives")
    if not (alternatives is None or (isinstance(alternatives, list) and all(isinstance(a, str) for a in alternatives))):
        raise BadRecord("`alternatives` is not a list of texts. Correct it")
    texts = ("parent_id", "model", "model_version", "provider", "prompt_digest", "summary")
    decision = {
        "statement_id": identity,
        "type_": DECISION,
        "timestamp": timestamp,
        "actor": _text(statement, "actor", required=True),
        **{name: _text(statement, _WIRE_NAMES.get(name, name)) for name in texts},
        **_measures(statement, "tokensIn", "tokensOut"),
        "alternatives": alternatives or None,
        "meta": json_text(statement.get("meta")),
        "enveloped": signed_id is not None,
        "content_id": content,
    }
    return [Row("artifact_copies", artifact), Row("statement_copies", decision)]


def _measures(document: JsonObject, tokens_in: str, tokens_out: str) -> JsonObject:
    """Treeship signs any number. An impossible one becomes null, and is named in `flags`."""
    given = {
        "tokens_in": document.get(tokens_in),
        "tokens_out": document.get(tokens_out),
        "confidence": document.get("confidence"),
    }
    values, flags = dict.fromkeys(given), []
    for name, value in given.items():
        if value is None:
            continue
        if type(value) not in (int, float):
            raise BadRecord(f"`{name}` is not a number. Write it without quotes or separators")
        if 0 <= value <= 1 if name == "confidence" else is_token_count(value):
            values[name] = value
        else:
            flags.append(f"{name} {value} is out of range")
    return values | {"flags": "; ".join(flags) or None}


def _text(document: JsonObject, key: str, *, required: bool = False) -> str | None:
    value: Any = document.get(key)
    if isinstance(value, str) or (value is None and not required):
        return value
    raise BadRecord(f"`{key}` is {'missing' if value is None else 'not text'}. Correct it")
