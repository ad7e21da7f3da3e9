"""Chains and signatures."""

import base64
import json

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from typer.testing import CliRunner

import verdict_analytics as va
from tests.builders import archive_of, at, record, run_cli, statement
from verdict_analytics.analysis.audit import verify
from verdict_analytics.cli import app

M = 1_000_000


def other(kind, when=0, **fields):
    return {"type": f"treeship/{kind}/v1", "timestamp": at(when)} | fields


@pytest.fixture(scope="module")
def linked(tmp_path_factory):
    """open <- ask <- handoff <- (left, right <- receipt); orphan; and a <-> b <- tail."""
    made = {}

    def add(name, bare, parent=None):
        made[name] = record(bare, parent_id=parent)
        return made[name]["artifact_id"]

    first = add("open", other("action"))
    ask = add("ask", statement("own", (M, 0), when=1, parentId=first))
    handoff = add("handoff", other("handoff", 2, artifacts=[ask]), ask)
    add("left", statement("own", (2 * M, 0), when=3, parentId=handoff))
    right = add("right", statement("mystery", when=4, parentId=handoff))
    add("receipt", other("receipt", 5, subject={"artifactId": right}))  # as a bundle has it, with no record parent
    add("orphan", statement("own", (M, 0), when=6, parentId="art_gone"))
    b = add("b", other("endorsement", 8), record(other("endorsement", 7))["artifact_id"])
    add("a", other("endorsement", 7), b)
    add("tail", other("action", 9, parentId=b))
    folder = tmp_path_factory.mktemp("chains")
    (folder / "prices.csv").write_text("provider,model,input_per_mtok,output_per_mtok,valid_from\n,own,1,1,\n")
    ids = {name: each["artifact_id"] for name, each in made.items()}
    return archive_of(folder, *made.values(), prices=folder / "prices.csv"), ids


def named(frame, ids, *columns):
    names = {artifact_id: name for name, artifact_id in ids.items()}
    return [(names[first], *rest) for first, *rest in frame.select(columns).rows()]


def test_chains_have_their_cost_and_their_faults(linked):
    archive, ids = linked
    columns = ("root_id", "artifacts", "longest_line", "cost_usd", "unpriced_calls", "missing_parent_id", "cycle")
    assert named(archive.chains(), ids, *columns) == [
        ("open", 6, 5, 3, 1, None, False),
        ("orphan", 1, 1, 1, 0, "art_gone", False),
        ("a", 3, 3, 0, 0, None, True),
    ]
    assert archive.chains()["max_ancestors"].to_list() == [3, 0, None]
    assert archive.chains(signed_only=True)["max_ancestors"].max() == 1
    early = archive.where(until=at(3)).chains()
    assert named(early, ids, "root_id", "artifacts", "cost_usd", "outside_view") == [("open", 3, 1, 3)]


def test_one_statements_ancestors_and_descendants(linked):
    archive, ids = linked
    assert named(archive.chain(ids["handoff"][:12]), ids, "artifact_id", "relation", "distance", "link", "problem") == [
        ("open", "ancestor", -2, None, None),
        ("ask", "ancestor", -1, "signed", None),
        ("handoff", "self", 0, "record", None),
        ("left", "descendant", 1, "signed", None),
        ("right", "descendant", 1, "signed", None),
        ("receipt", "descendant", 2, "content", None),
    ]
    assert archive.chain(ids["orphan"])["problem"].to_list() == ["missing parent"]
    assert named(archive.chain(ids["a"]), ids, "artifact_id", "problem")[:2] == [("b", "cycle"), ("a", None)]
    assert named(archive.chain(ids["b"]), ids, "artifact_id", "distance") == [("a", -1), ("b", 0), ("tail", 1)]
    with pytest.raises(va.VerdictAnalyticsError, match=f"Did you mean: {ids['ask']}"):
        archive.chain(ids["ask"][:-1] + "z")


def b64(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def signed(bare, seed, keyid):
    envelope = record(bare)["envelope"]
    payload, kind = base64.urlsafe_b64decode(envelope["payload"] + "=="), envelope["payloadType"]
    message = f"DSSEv1 {len(kind)} {kind} {len(payload)} ".encode() + payload
    signature = Ed25519PrivateKey.from_private_bytes(bytes([seed]) * 32).sign(message)
    return envelope | {"signatures": [{"keyid": keyid, "sig": b64(signature)}]}


def key_file(path, seed, keyid):
    public = Ed25519PrivateKey.from_private_bytes(bytes([seed]) * 32).public_key().public_bytes_raw()
    path.write_text(json.dumps({"key_id": keyid, "public_key": f"ed25519:{b64(public)}"}), encoding="utf-8-sig")
    return path


def test_each_kind_of_signature(tmp_path, monkeypatch):
    planted = key_file(tmp_path / "theirs.json", 2, "theirs")  # a key that merely lies among the data
    archive = archive_of(
        tmp_path,
        signed(statement(when=0, summary="é"), 1, "ours"),
        signed(statement(when=1), 2, "ours"),
        signed(statement(when=2), 2, "theirs"),
        statement(when=3),
        record(statement(when=4), keyid="ours"),
        record(other("session-participant", 5), keyid="ours"),
        signed(other("action", 6), 2, "ours"),
        models=[planted],
    )
    keys = key_file(tmp_path / "ours.json", 1, "ours")
    checked = archive.verify(keys)
    assert set(checked.filter(kind="file")["status"]) == {"intact"}
    assert checked.filter(checked["kind"] != "file").select("kind", "status").rows() == [
        ("decision", "invalid"),
        ("decision", "invalid"),
        ("action", "invalid"),
        ("decision", "unknown_key"),
        ("decision", "unsigned"),
        ("session-participant", "unchecked"),
        ("decision", "valid"),
    ]
    with pytest.warns(va.VerdictAnalyticsWarning, match="No keys were given"):
        assert "valid" not in archive.verify()["status"]
    monkeypatch.setattr(verify, "_BATCH", 2)
    assert archive.verify([keys]).equals(checked)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("SECRET", "line 1: not one JSON document"),
        ('{"id": "k", "public_key": [1, 2], "enc_priv_key": "SECRET"}', "does not have `key_id`"),
        ('{"key_id": "k", "public_key": "ed25519:SECRET"}', "not an Ed25519 public key"),
        ('{"version": 1, "roots": []}', "lists no keys"),
    ],
)
def test_a_bad_key_file_is_named_and_never_quoted(linked, tmp_path, text, message):
    (tmp_path / "key.json").write_text(text)
    with pytest.raises(va.VerdictAnalyticsError, match=rf"key\.json.*{message}") as caught:
        linked[0].verify(tmp_path / "key.json")
    assert "SECRET" not in str(caught.value)


def test_the_command_fails_on_damage_and_if_asked_on_an_unknown_key(tmp_path):
    archive = archive_of(tmp_path, signed(statement(), 1, "ours"), signed(statement(when=1), 2, "theirs"))
    command = ("verify", archive.path, "--keys", key_file(tmp_path / "ours.json", 1, "ours"), "--format", "json")

    def outcome(*flags):
        run = CliRunner().invoke(app, [*map(str, command), *flags])
        counts = json.loads(run.stdout)
        return run.exit_code, counts["damaged_files"], counts["valid"], counts["unknown_key"]

    with pytest.warns(va.VerdictAnalyticsWarning, match=r"Not verified: 1 statement .*\(theirs\)"):
        assert outcome() == (0, 0, 1, 1)
    assert outcome("--strict") == (3, 0, 1, 1)
    [part] = archive.path.glob("parts/statement_copies/*")
    part.unlink()
    assert outcome("--strict") == (3, 1, 1, 1)
    [part] = archive.path.glob("parts/artifact_copies/*")
    part.write_bytes(part.read_bytes()[::-1])
    with pytest.warns(va.VerdictAnalyticsWarning, match="No signature was checked"):
        assert outcome() == (3, 2, None, None)


def test_the_command_fails_on_a_forged_signature(tmp_path):
    archive = archive_of(tmp_path, signed(statement(), 2, "ours"))
    run = run_cli("verify", archive.path, "--keys", key_file(tmp_path / "ours.json", 1, "ours"))
    assert run.returncode == 3
    assert record(statement())["artifact_id"] in run.stdout


def test_the_treeship_corpus(shared, tmp_path):
    corpus = shared / "treeship/corpus"
    expected = json.loads((corpus / "expected.json").read_text())["store"]
    archive = archive_of(tmp_path, models=[corpus / "store", corpus / "bundles"])

    def statuses(*keys):
        frame = archive.verify(corpus / "keys" / key for key in keys)
        return dict(frame.filter(kind="decision").group_by("status").len().rows())

    assert statuses("ship.json", "ship-rotated.json", "partner.json") == {"valid": 156}
    assert statuses("trust_roots.json") == {"valid": 150, "unknown_key": 6}
    chains = archive.chains()
    assert chains["max_ancestors"].max() == expected["max_ancestors_record_links"]
    assert archive.chains(signed_only=True)["max_ancestors"].max() == expected["max_ancestors_signed_links"]
    assert chains.drop_nulls("missing_parent_id")["root_id"].to_list() == [expected["decision_with_missing_parent"]]
    [tampered] = (corpus / "tampered").iterdir()
    archive_of(tmp_path, json.loads(tampered.read_text())["envelope"])
    assert statuses("trust_roots.json", "partner.json") == {"valid": 156, "invalid": 1}
