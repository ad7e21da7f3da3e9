import json
from datetime import date

import pytest

import verdict_analytics as va
from tests.builders import agent_node, archive_of, at, node, table_node, trace
from tests.model.documents import bkm, context, decision, document, invocation, table

BANDS = table("FIRST", ("< 0", '"low"'), ("< 10", '"mid"'), ("> 100", '"high"'), ids=("b1", "b2", "b3"))


def saved(folder, *decisions, **parts):
    file = folder / f"model{len(list(folder.glob('*.vdj')))}.vdj"
    file.write_text(json.dumps(document(*decisions, **parts)))
    return file, va.load_model(file)


def run(folder, inputs, *decisions, **parts):
    file, model = saved(folder, *decisions, **parts)
    return archive_of(folder, *(model.evaluate({"x": x}).trace for x in inputs), models=[file])


def hits(archive):
    return archive.rule_hits().select("decision_id", "rule_id", "hits", "evaluations", "lower_bound", "dead").rows()


def test_rules_that_never_fired_have_rows_that_a_person_can_read(tmp_path):
    ids = [f"DecisionRule_0x{number}k9" for number in range(5)]
    rules = table("FIRST", *((f"< {number + 1}", str(number)) for number in range(5)), ids=ids)
    rules["rules"][3]["description"] = "Rare"
    found = run(tmp_path, [0, 0, 1, 4, 9], decision("d", rules)).rule_hits()
    assert found.select("rule_id", "position", "conditions", "annotation", "hits", "hit_rate", "dead").rows() == [
        (ids[0], 1, "x < 1", None, 2, 0.4, False),
        (ids[1], 2, "x < 2", None, 1, 0.2, False),
        (ids[2], 3, "x < 3", None, 0, 0.0, True),
        (ids[3], 4, "x < 4", "Rare", 0, 0.0, True),
        (ids[4], 5, "x < 5", None, 1, 0.2, False),
    ]


def test_a_model_that_comes_later_completes_the_answer_and_versions_never_merge(tmp_path):
    (old_file, old), (new_file, new) = (saved(tmp_path, decision("d", BANDS), version=v) for v in "12")
    archive = archive_of(tmp_path, old.evaluate({"x": 5}).trace, new.evaluate({"x": 5}).trace)
    with pytest.warns(va.VerdictAnalyticsWarning, match="never fired cannot be listed"):
        assert archive.rule_hits().select("rule_id", "position", "hits").rows() == [("b2", None, 1)] * 2
    archive.ingest(old_file, new_file)
    assert archive.rule_hits()["hits"].to_list() == [0, 1, 0] * 2
    assert archive.where(model_hash=new.hash[:6].upper()).rule_hits()["model_hash"].unique().item() == new.hash
    assert set(archive.sql("select source from models").to_series()) == {old_file.read_bytes(), new_file.read_bytes()}


def test_traces_with_no_hash_are_warned_of(tmp_path):
    archive = archive_of(tmp_path, trace(table_node("t", "r1"), model_hash=None))
    with pytest.warns(va.VerdictAnalyticsWarning, match="No model hash in 1 trace"):
        assert archive.rule_hits().select("model_hash", "hits", "evaluations").rows() == [(None, 1, 1)]


def test_a_boxed_call_counts_for_the_bkm_exactly(tmp_path):
    caller = decision("d", invocation("band", ("x", "x")), knowledge=["band"])
    archive = run(tmp_path, [-1, 5, 50], caller, bkms=[bkm("band", ["x"], BANDS)])
    assert hits(archive) == [
        ("band", "b1", 1, 3, False, False),
        ("band", "b2", 1, 3, False, False),
        ("band", "b3", 0, 3, False, True),
    ]
    assert archive.default_rates().select("decision_id", "unmatched").rows() == [("band", 1)]


def test_a_table_called_from_feel_gives_lower_bounds_and_no_dead_rule(tmp_path):
    caller = decision("m", "[band(500), band(x)]", knowledge=["band"])  # named like the root, too
    archive = run(tmp_path, [5, 50], caller, bkms=[bkm("band", ["x"], BANDS)])
    assert hits(archive) == [("band", rule, count, 2, True, False) for rule, count in (("b1", 0), ("b2", 1), ("b3", 0))]
    assert archive.default_rates().select("decision_id", "unmatched", "lower_bound").rows() == [("band", 1, True)]


def test_an_overwritten_nested_table_is_not_dead_and_its_default_does_not_linger(tmp_path):
    first = table("UNIQUE", ("< 0", "1"), outputs=({"default_value": "0"},), ids=["a1"])
    archive = run(tmp_path, [5], decision("d", context(("a", first), ("b", BANDS))))
    assert archive.sql("select defaulted from nodes where depth = 1").item()
    assert [row[1:] for row in hits(archive)][:3] == [
        ("a1", 0, 0, True, False),
        ("b1", 0, 1, True, False),
        ("b2", 1, 1, True, False),
    ]
    assert archive.default_rates().select("defaulted", "unmatched").row(0) == (0, 0)


def test_a_cached_call_makes_a_lower_bound(tmp_path):
    file, _ = saved(tmp_path, decision("d", invocation("band", ("x", "x"))), bkms=[bkm("band", ["x"], BANDS)])
    calls = [
        table_node("band", "b1", kind="invocation", invoked_bkm="band"),
        node("band", "invocation", invoked_bkm="band", cache_hit=True),
    ]
    digest = va.load_model(file).hash
    archive = archive_of(
        tmp_path, *(trace(node("d", "invocation", children=[c]), model_hash=digest) for c in calls), models=[file]
    )
    assert [row[2:] for row in hits(archive)] == [(1, 1, True, False), (0, 1, True, False), (0, 1, True, False)]


def test_counts_stay_exact_under_any_filter_and_after_duplicates_and_forgetting(tmp_path):
    traces = [trace(table_node("t", *["r1"] * (minute % 2)), when=60 * minute) for minute in range(40)]
    archive = archive_of(tmp_path, *traces[:30])
    archive_of(tmp_path, *traces[20:])

    def counts(**filters):
        return archive.where(**filters).default_rates().select("evaluations", "unmatched").row(0)

    assert counts() == (40, 20)
    assert counts(since=at(15 * 60), until=at(30 * 60)) == (15, 7)
    assert counts(since=at(16 * 60), until=at(19 * 60)) == (3, 2)
    assert counts(trace_ids=archive.sql("from traces order by started_at limit 5")) == (5, 3)
    archive.compact()
    archive.forget(until=at(3 * 60))
    assert counts() == (37, 18)


def test_defaults_and_no_matches_by_day_leave_out_reruns(tmp_path):
    defaulted = table_node("t", defaulted=True)
    archive = archive_of(
        tmp_path,
        trace(defaulted, agent_node(children=[defaulted], fallback_used=True)),
        trace(table_node("t", "r1"), when=1),
        trace(table_node("t"), when=86_400),
    )
    assert archive.default_rates(by="day").select("day", "evaluations", "default_rate", "unmatched_rate").rows() == [
        (date(2026, 3, 5), 2, 0.5, 0.0),
        (date(2026, 3, 6), 1, 0.0, 1.0),
    ]


@pytest.mark.parametrize(
    ("since", "until"), [(1, None), (None, 2000), (100, 800), (850, 950), (899, 2701), (900, 2700), (900, 2750)]
)
def test_a_period_that_cuts_a_quarter_hour_counts_each_run_once(tmp_path, since, until):
    seconds = range(0, 3600, 50)
    for some in (seconds[:20], seconds[20:34], seconds[34:]):
        archive = archive_of(tmp_path, *(trace(table_node("d", "r1"), when=when) for when in some))
    period = archive.where(**{name: at(end) for name, end in (("since", since), ("until", until)) if end})
    with pytest.warns(va.VerdictAnalyticsWarning):
        found = period.rule_hits()["hits"].to_list()
    assert found == [sum((since or 0) <= when < (until or 3600) for when in seconds)]
