"""Traces, statements and archives for tests, written as Verdict, Nexus and Treeship write them."""

import base64
import hashlib
import json
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from itertools import count

import verdict_analytics as va

START = datetime(2026, 3, 5, 10, tzinfo=UTC)
HASH = "ab" * 32

_files = count()


def at(seconds=0):
    """A time so many seconds after START. Text is taken as it is."""
    return seconds if isinstance(seconds, str) else (START + timedelta(seconds=seconds)).isoformat()[:-6] + "Z"


def node(decision_id, kind="literalExpression", output=None, *, inputs=None, children=(), error=None, **annotations):
    """A node whose times `trace` fills in. Other keywords are annotations."""
    optional = {"inputs": inputs, "children": list(children), "error": error, "annotations": annotations}
    known = {"decision_id": decision_id, "decision_name": decision_id, "node_kind": kind, "duration_ns": 1000}
    return (
        known
        | {key: value for key, value in optional.items() if value}
        | ({} if output is None else {"output": output})
    )


def table_node(decision_id, *matched, output=None, policy="F", rule_count=3, kind="decisionTable", **more):
    return node(
        decision_id, kind, output, hit_policy=policy, rule_count=rule_count, matched_rules=list(matched), **more
    )


def agent_node(model="claude-sonnet-4-5", tokens=(1000, 100), prompt="Why?", *, attempts=1, output="yes", **more):
    """With `tokens` or `prompt` None, they were not recorded. `absorbed` is a failure that the policy took."""
    notes = {"agent_attempts": attempts} | ({} if prompt is None else {"agent_prompt": prompt})
    if tokens:
        counts = {"input": tokens[0], "output": tokens[1], "total": sum(tokens), "model": model}
        notes["agent_tokens"] = {key: value for key, value in counts.items() if value}
    absorbed = more.pop("absorbed", None)
    built = node(more.pop("decision_id", "ask"), "agentDecision", output, **notes, **more)
    built["annotations"] |= {"error": absorbed} if absorbed else {}
    return built


def trace(*children, when=0, model_id="m", model_hash=HASH, output=None, error=None, **root_annotations):
    root = node(model_id, "evaluation", output, children=children, error=error, **root_annotations)
    whole = {"model_id": model_id, "model_hash": model_hash, "entry": model_id, "duration_ns": 2000}
    return {key: value for key, value in whole.items() if value} | {"started_at": at(when), "root": _timed(root, when)}


def _timed(built, when):
    children = {"children": [_timed(child, when) for child in built["children"]]} if "children" in built else {}
    return {"started_at": at(when)} | built | children


def statement(model="claude-sonnet-4-5", tokens=(1000, 100), *, when=0, prompt=None, **fields):
    """A bare decision statement. Other keywords are wire keys, such as `provider` and `parentId`."""
    digest = prompt and f"sha256:{hashlib.sha256(prompt.encode()).hexdigest()}"
    counts = dict(zip(("tokensIn", "tokensOut"), tokens or (), strict=False))
    known = {"type": "treeship/decision/v1", "timestamp": at(when), "actor": "agent://a", "model": model}
    return {k: v for k, v in (known | counts | {"promptDigest": digest} | fields).items() if v is not None}


def record(bare, *, keyid="key_1", parent_id=None):
    """A store record for a statement of any type, with a right id and a meaningless signature."""
    payload = json.dumps(bare, separators=(",", ":")).encode()
    kind = f"application/vnd.{bare['type'].replace('/', '.')}+json"
    digest = hashlib.sha256(f"DSSEv1 {len(kind)} {kind} {len(payload)} ".encode() + payload).hexdigest()
    sealed = {"payload": base64.urlsafe_b64encode(payload).decode().rstrip("="), "payloadType": kind}
    outer = {"artifact_id": f"art_{digest[:32]}", "digest": f"sha256:{digest}", "payload_type": kind}
    parent = {"parent_id": parent_id} if parent_id else {}
    return outer | parent | {"envelope": sealed | {"signatures": [{"keyid": keyid, "sig": "AAAA"}]}}


def session_event(event_id, *, when=0, **fields):
    known = {"session_id": "ssn_1", "event_id": event_id, "timestamp": at(when), "agent_id": "agent://a"}
    return known | {"type": "agent.decision"} | fields


def journal_event(kind, *, when=0, **payload):
    return {"seq": 1, "ts": at(when), "type": kind, "payload": payload}


def write_lines(path, records):
    """JSON Lines. A record that is already text is written as it is."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{r if isinstance(r, str) else json.dumps(r)}\n" for r in records), encoding="utf-8")
    return path


def archive_of(folder, *records, models=(), **options):
    """Ingest records and model files into `folder / "lake"`. Called again, it adds to the same archive."""
    archive = va.Archive(folder / "lake", **options)
    archive.ingest(*([write_lines(folder / f"in{next(_files)}.jsonl", records)] if records else []), *models)
    return archive


def command(*arguments):
    return [sys.executable, "-m", "verdict_analytics", *map(str, arguments)]


def run_cli(*arguments, **options):
    return subprocess.run(
        command(*arguments), capture_output=True, encoding="utf-8", timeout=120, check=False, **options
    )
