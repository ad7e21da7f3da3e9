import hashlib
import json
import random

import pytest
from polars.testing import assert_frame_equal

import verdict_analytics as va
from tests.builders import archive_of, record, session_event, statement, write_lines

TOTALS = """count(*) count, coalesce(sum(tokens_in), 0) tokens_in, coalesce(sum(tokens_out), 0) tokens_out,
  count(*) - count(tokens_in) missing_tokens_in, count(*) - count(tokens_out) missing_tokens_out,
  count(confidence) with_confidence, round(avg(confidence), 9) mean_confidence"""
GROUPS = {
    "by_provider": "provider",
    "by_provider_model": "provider, model",
    "by_actor": "actor",
    "by_day": "timestamp::date::varchar as day",
}


@pytest.fixture(scope="module")
def corpus(shared):
    return shared / "treeship/corpus"


def assert_totals(archive, table, right, groups):
    assert archive.sql(f"select {TOTALS} from {table}").row(0, named=True) == right["total"]
    for name in groups:
        rows = archive.sql(f"select {GROUPS[name]}, {TOTALS} from {table} group by all").to_dicts()
        assert sorted(rows, key=str) == sorted(right[name], key=str)


def test_the_store_gives_its_statements(corpus, tmp_path):
    right, archive = json.loads((corpus / "expected.json").read_text())["store"], va.Archive(tmp_path)
    assert archive.ingest(corpus / "store").statements == 150
    assert_totals(archive, "statements", right, GROUPS)
    kinds = archive.sql("select split_part(type, '/', 2), count(*) from artifacts group by all")
    assert dict(kinds.iter_rows()) == right["records_by_type"]


def test_every_call_counts_once_in_any_order(corpus, tmp_path):
    right = json.loads((corpus / "expected.json").read_text())["everything_gaps_filled_from_mirror_events"]
    sources = [corpus / "store", *(corpus / "bundles").iterdir(), *(corpus / "sessions").glob("*/events.jsonl")]
    answers = []
    for seed in range(3):
        archive = va.Archive(tmp_path / str(seed))
        random.Random(seed).shuffle(sources)
        for source in sources:
            archive.ingest(source)
        tables = [archive.sql(f"from {name} order by all") for name in ("statements", "artifacts", "llm_calls")]
        answers.append([*tables, archive.token_cost(by=["provider", "day"]), archive.query("confidence")])
    for other in answers[1:]:
        for ours, theirs in zip(answers[0], other, strict=True):
            assert_frame_equal(ours, theirs, check_exact=True)
    recorded = (
        "(select * replace (if(provider_inferred or provider = 'unknown', null, provider) as provider) from llm_calls)"
    )
    assert_totals(archive, recorded, right, ["by_provider", "by_provider_model", "by_day"])


def test_the_tampered_record_is_rejected(corpus, tmp_path):
    archive = va.Archive(tmp_path)
    with pytest.warns(va.VerdictAnalyticsWarning, match="does not match its `artifact_id`"):
        report = archive.ingest(corpus)
    assert (report.statements, report.rejected) == (156, 1)
    assert "tampered" in archive.sql("select file from rejects").item()


def test_all_published_models_load(shared, tmp_path):
    report = va.Archive(tmp_path).ingest(shared / "verdict/models")
    assert (report.models, report.rejected) == (8, 0)


def test_one_statement_in_every_form_is_one_statement(tmp_path):
    bare = statement(parentId="art_1", confidence=0.5)
    signed = record(bare)
    rust = {"type_": bare["type"], "tokens_in": 1000, "tokens_out": 100, "parent_id": "art_1", "summary": None}
    rust |= {key: bare[key] for key in ("timestamp", "actor", "model", "confidence")}
    archive = archive_of(tmp_path, bare, rust)
    assert archive.sql("select count(*) from statements").item() == 1
    report = archive.ingest(
        write_lines(tmp_path / "more.jsonl", [signed, signed["envelope"], record(bare, keyid="k2")])
    )
    assert (report.statements, report.duplicates) == (0, 3)
    assert archive.sql("select statement_id, tokens_in from statements").rows() == [(signed["artifact_id"], 1000)]
    envelope = json.loads(archive.sql("select envelope from artifacts").item())
    assert envelope["payload"] == signed["envelope"]["payload"]
    assert [each["keyid"] for each in envelope["signatures"]] == ["k2", "key_1"]


def test_impossible_values_poison_no_sum_or_mean(tmp_path):
    odd = [statement(confidence=85, when=1), statement(tokens=(2**64 - 1, 5), confidence=0.6, when=2)]
    with pytest.warns(va.VerdictAnalyticsWarning, match="impossible"):
        archive = archive_of(tmp_path, statement(confidence=0.8), *map(record, odd))
    with pytest.warns(va.VerdictAnalyticsWarning, match="2 Treeship records"):
        cost, confidence = archive.token_cost(), archive.query("confidence")
    assert cost.select("calls", "tokens_in", "unpriced_calls").row(0) == (3, 2000, 1)
    assert confidence["mean_confidence"].item() == 0.7


def test_no_secret_of_a_treeship_home_reaches_the_archive(tmp_path):
    home, secret = tmp_path / "home", "TOP-SECRET-SEED"
    write_lines(home / "artifacts/art_1.json", [record(statement())])
    write_lines(home / "sessions/ssn_1/events.jsonl", [session_event("e1", model="gpt-5")])
    for name in ("machine_seed", "config.json", "keys/key_1.json", "keys/manifest.json", "keys/backup.txt"):
        write_lines(home / name, [f'{{"model_id": "{secret}", broken' if "backup" not in name else secret])
    archive = va.Archive(tmp_path / "lake")
    report = archive.ingest(home)
    assert (report.statements, report.events, report.rejected, report.skipped) == (1, 1, 0, 5)
    for table in archive.sql("show tables")["name"]:
        assert secret not in str(archive.sql(f"from {table}").to_dicts())


def test_a_participant_s_id_is_the_hash_of_its_envelope(tmp_path):
    joined = record({"type": "treeship/session-participant/v1", "timestamp": "2026-03-05T10:00:00Z"})
    digest = hashlib.sha256(json.dumps(joined["envelope"], separators=(",", ":")).encode()).hexdigest()
    joined |= {"artifact_id": f"art_{digest[:32]}", "digest": f"sha256:{digest}"}
    archive = archive_of(tmp_path, joined, joined["envelope"])
    assert archive.sql("select artifact_id from artifacts").item() == joined["artifact_id"]
    joined["envelope"]["signatures"][0]["sig"] = "BBBB"
    with pytest.warns(va.VerdictAnalyticsWarning, match="altered after signing"):
        archive_of(tmp_path, joined)


def test_a_package_s_keys_verify_its_artifacts(tmp_path, shared):
    package, archive = shared / "faults/package.treeship", va.Archive(tmp_path / "lake")
    assert archive.ingest(package, shared / "faults/participant-record.json", strict=True).artifacts == 3
    checked = archive.verify(keys=package / "keys.json")
    assert sorted(checked.filter(checked["status"] != "intact")["status"]) == ["unchecked", "valid", "valid"]
