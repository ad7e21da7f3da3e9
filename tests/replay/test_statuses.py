"""What is recovered from traces, what is reused, and the status that each trace gets."""

import json

import pytest

import verdict_analytics as va
from tests import builders
from tests.model.documents import bkm, decision, document, function, invocation, table
from tests.replay.recording import outputs, recorded, redacting, saved, statuses, summary_mode, traces


def threshold(folder, cell, *more, policy="F", ids=(), **parts):
    return saved(folder, decision("d", table(policy, [cell, '"yes"'], *more, ids=ids)), **parts)


def test_each_status(tmp_path):
    old = threshold(tmp_path, "[1..5]", ["[5..9]", '"no"'], ["20", '"odd"'], ["20", '"odd"'], policy="U")
    new = threshold(tmp_path, "[1..2]", ["[2..9]", '"no"'], ["20", '"odd"'], ["20", '"odd"'], policy="U")
    result = recorded(tmp_path, old, [1, 2, 3, 5, 20]).replay(new)
    assert statuses(result) == ["unchanged", "failed", "changed", "changed", "unchanged"]
    assert "VERDICT_EVAL_002" in result.traces["error_after"][1]
    assert result.traces["cause", "rules_before", "rules_after"].row(2) == ("d", ["d_rule_1"], ["d_rule_2"])
    assert result.summary()["transitions"] == [
        {"decision_id": "d", "before": "yes", "after": "no", "traces": 1},
        {"decision_id": "d", "before": None, "after": "no", "traces": 1},
    ]


def test_failing_in_another_decision_is_not_failing_alike(tmp_path):
    overlap = table("U", ["-", "1"], ["-", "2"])
    old = saved(tmp_path, decision("a", overlap), decision("b", "1"))
    assert statuses(
        recorded(tmp_path, old, [1]).replay(saved(tmp_path, decision("a", "1"), decision("b", overlap)))
    ) == ["failed"]


def test_regenerated_ids_flip_nothing(tmp_path):
    old = saved(tmp_path, decision("d", table("F", ["> 1", "1"], ["-", "2"], ids=["a", "b"]), id="old"))
    new = saved(tmp_path, decision("d", table("F", [">  1", "1"], ["-", "2"], ids=["b", "q"]), id="new"))
    result = recorded(tmp_path, old, [1, 2, 3], mode=summary_mode, decision="old").replay(new)
    assert statuses(result) == ["unchanged"] * 3 and not result.diff()[0].logic_changed
    assert result.rule_hits()["rule_id", "hits_before", "hits_after", "change"].rows() == [
        ("b", 2, 2, None),
        ("q", 1, 1, None),
    ]


def test_a_change_of_hit_policy_alone_is_the_edit(tmp_path):
    old, new = (threshold(tmp_path, "> 1", ["-", '"no"'], policy=policy) for policy in "FC")
    result = recorded(tmp_path, old, [2]).replay(new)
    assert outputs(result) == [{"d": ["yes", "no"]}]
    assert result.traces["edit"][0] == "hit policy: FIRST -> COLLECT"
    assert [change.part for change in result.diff()[0]] == ["hit_policy"]


@pytest.mark.parametrize("text", ["string(today())", "string(date(now()))", "(for i in [1] return string(today()))[1]"])
def test_today_is_the_traces_day(tmp_path, text):
    old = saved(tmp_path, decision("d", "x"))
    archive = builders.archive_of(tmp_path, *traces(old, [1]), *traces(old, [1], first=86400), models=[old])
    assert outputs(archive.replay(saved(tmp_path, decision("d", text)))) == [{"d": "2026-03-05"}, {"d": "2026-03-06"}]


@pytest.mark.parametrize("text", ["string(today())", "string(date(now()))", "(for i in [1] return string(today()))[1]"])
def test_today_is_the_day_on_the_clock_that_recorded_the_trace(tmp_path, text):
    old = saved(tmp_path, decision("d", "x"))
    starts = ["2026-03-05T23:30:00-05:00", "2026-03-06T04:30:01Z", "2026-03-07T00:15:00+05:30"]
    runs = [va.load_model(old).evaluate({"x": 1}, at=start).trace for start in starts]
    result = builders.archive_of(tmp_path, *runs, models=[old]).replay(saved(tmp_path, decision("d", text)))
    assert outputs(result) == [{"d": start[:10]} for start in starts]


def test_an_input_keeps_its_binary_value_through_a_reused_decision(tmp_path):
    old, new = (saved(tmp_path, decision("a", "x"), decision("b", f"a >= {limit}", "a")) for limit in ("0.9", "0.95"))
    assert outputs(recorded(tmp_path, old, [0.95, 0.96]).replay(new)) == [{"b": False}, {"b": True}]


def test_a_reused_date_is_a_date_in_summary_mode_too(tmp_path):
    due = decision("due", 'date(x) + duration("P1M")')
    old, new = (
        saved(tmp_path, due, decision("late", f'due > date("{day}")', "due", inputs=()))
        for day in ("2026-01-01", "2026-03-01")
    )
    result = recorded(tmp_path, old, ["2026-01-31", "2026-02-15"], mode=summary_mode).replay(new)
    assert outputs(result) == [{"late": False}, {"late": True}]


def test_a_recorded_function_cannot_be_called_without_its_inputs(tmp_path):
    adder = decision("add", function(["n"], "n + x"))
    old, new = (saved(tmp_path, adder, decision("d", f"add({n})", "add", inputs=())) for n in (1, 2))
    archive = builders.archive_of(
        tmp_path, *traces(old, [5, 6]), summary_mode(*traces(old, [5], first=9)), models=[old]
    )
    result = archive.replay(new)
    assert (outputs(result), statuses(result)[2]) == ([{"d": 7}, {"d": 8}, None], "input_not_recorded")


def test_reuse_follows_undeclared_names_and_bkms(tmp_path):
    def model(first, rate):
        decisions = decision("a", first), decision("b", "0", "a"), decision("c", "a + 1", "b")
        fee = decision("fee", invocation("rate", ("n", "x")), knowledge=["rate"])
        return saved(tmp_path, *decisions, fee, bkms=[bkm("rate", ["n"], rate)])

    archive = recorded(tmp_path, model("x", "n * 2"), [1])
    assert outputs(archive.replay(model("x + 10", "n * 3"))) == [{"c": 12, "fee": 3}]


def test_redacted_text_is_never_data(tmp_path):
    old, new = (
        saved(tmp_path, decision("d", text), decision("e", "y", inputs=["y"]), inputs="xy")
        for text in ("x = null", "string length(x)")
    )
    archive = recorded(tmp_path, old, [{"x": "secret", "y": 1}], mode=redacting("x"))
    assert statuses(archive.replay(new)) == statuses(archive.replay(old, recompute=True)) == ["input_redacted"]
    assert statuses(
        archive.replay(saved(tmp_path, decision("d", "x = null"), decision("e", "y + 1", inputs=["y"]), inputs="xy"))
    ) == ["changed"]


def test_a_new_input_is_not_taken_for_null_and_a_new_field_is_reported(tmp_path):
    archive = recorded(tmp_path, saved(tmp_path, decision("d", "x.a")), [{"x": {"a": 1}}, {"x": {"a": 1, "b": 2}}])
    wider = saved(tmp_path, decision("d", "x.a + y", inputs="xy"), inputs="xy")
    assert archive.replay(wider).traces["detail"].to_list() == ["y was not recorded"] * 2
    assert archive.replay(saved(tmp_path, decision("d", "x.b"))).missing_fields().rows() == [("x.b", 2, 1, 0.5)]
    with pytest.warns(va.VerdictAnalyticsWarning, match="No trace has a value for x.typo"):
        archive.replay(saved(tmp_path, decision("d", "x.typo")))


@pytest.mark.filterwarnings("ignore:The archive lacks the model")
@pytest.mark.parametrize("with_model", [True, False])
def test_a_supplied_decision_stays_supplied(tmp_path, with_model):
    old, new = (saved(tmp_path, decision("a", f"x * {n}"), decision("b", f"a + {n}", "a")) for n in (1, 2))
    result = recorded(tmp_path, old, [{"x": 1, "a": 50}, {"x": 1}, {"x": 1, "b": 7}], with_model=with_model).replay(new)
    assert outputs(result) == [{"b": 52}, {"b": 4}, {"b": 7}]
    assert result.summary()["evaluations"]["supplied"] == 2


def test_a_supplied_value_that_summary_mode_hides_is_needed_only_by_changed_logic(tmp_path):
    def model(middle, last):
        return saved(tmp_path, decision("a", "x"), decision("b", middle, "a"), decision("c", last, "b"))

    archive = recorded(tmp_path, model("a + 1", "b"), [{"x": 1, "a": 50}], mode=summary_mode)
    assert outputs(archive.replay(model("a + 1", "b * 2"))) == [{"c": 102}]
    assert statuses(archive.replay(model("a + 2", "b"))) == ["input_not_recorded"]


def test_each_trace_runs_under_its_own_entry(tmp_path):
    service = {"name": "quote", "output_decisions": ["b"], "input_decisions": ["a"]}
    old = saved(
        tmp_path,
        decision("a", "x"),
        decision("b", "a + 1", "a"),
        decision("c", "b", "b"),
        decision("m", "7"),
        services=[service],
    )
    new = saved(
        tmp_path,
        decision("a", "x + 1"),
        decision("b", "a + 1", "a"),
        decision("m", "7"),
        decision("c2", "0", "b", "m"),
        services=[service],
    )
    entries = [{"decision": "a"}, {"decision": ["a", "b"]}, {"service": "quote"}, {"decision": "c"}, {"decision": "m"}]
    made = [trace for n, entry in enumerate(entries) for trace in traces(old, [1], first=n, **entry)]
    result = builders.archive_of(tmp_path, *made, models=[old]).replay(new)
    assert outputs(result) == [{"a": 2}, {"a": 2, "b": 3}, {"b": 3}, None, {"m": 7}]
    assert statuses(result)[3:] == ["entry_gone", "unchanged"]
    assert (result.share_at_risk(), result.share_at_risk(["unreplayable"])) == (4 / 5, 3 / 4)


def test_other_outputs_are_a_change(tmp_path):
    archive = recorded(tmp_path, saved(tmp_path, decision("a", "x")), [1])
    with pytest.warns(va.VerdictAnalyticsWarning, match="returns a, b in place of a"):
        result = archive.replay(saved(tmp_path, decision("a", "x"), decision("b", "2")))
    assert result.summary()["transitions"] == [{"decision_id": "b", "before": None, "after": 2, "traces": 1}]
    assert result.traces["cause"][0] == "b"


def test_a_trace_that_its_own_model_does_not_reproduce_is_no_flip(tmp_path):
    old, new = threshold(tmp_path, "> 1"), threshold(tmp_path, "> 5")
    tampered = [json.loads(json.dumps(t).replace('"x": 3', '"x": 0')) for t in traces(old, [2, 3])]
    assert statuses(builders.archive_of(tmp_path, *tampered, models=[old]).replay(new)) == ["changed", "not_reproduced"]


def test_strange_traces_get_a_status_and_stop_nothing(tmp_path):
    old, new = (saved(tmp_path, decision("d", f"if x = 0 then host.rate({n}) else count([x]) + {n}")) for n in (1, 2))
    good, deep, host, cancelled = traces(old, [1, 2, 3, 4])
    deep["root"]["children"][0]["inputs"]["x"] = json.loads("[" * 300 + "]" * 300)
    host["root"]["children"][0]["inputs"]["x"] = 0
    cancelled["root"] |= {"output": None, "error": "context canceled"}
    result = builders.archive_of(tmp_path, good, deep, host, cancelled, models=[old]).replay(new)
    assert statuses(result) == ["changed", "unsupported", "unsupported", "not_reproduced"]
    assert "host.rate" in result.traces["detail"][2]


def test_a_baseline_keeps_earlier_releases_off_the_candidates_bill(tmp_path):
    first, current, candidate = (threshold(tmp_path, f"> {n}", ["-", '"no"']) for n in (1, 3, 4))
    archive = builders.archive_of(
        tmp_path, *traces(first, [2, 4]), *traces(current, [2, 4], first=5), models=[first, current]
    )
    with pytest.warns(va.VerdictAnalyticsWarning, match="2 model versions.*baseline"):
        assert statuses(archive.replay(candidate)) == ["changed", "changed", "unchanged", "changed"]
    result = archive.replay(candidate, va.load_model(current).hash[:8])
    assert statuses(result) == ["unchanged", "changed", "unchanged", "changed"]
    assert result.causes()["edit", "traces"].rows() == [("rule 1 (d_rule_1) 'x': > 3 -> > 4", 2)]
    assert result.replayed(result.traces["trace_id"][0], baseline=True)["root"]["output"] == {"d": "no"}


def test_a_candidate_of_another_model_id_is_mapped_by_the_filter(tmp_path):
    archive, renamed = recorded(tmp_path, threshold(tmp_path, "> 1"), [2]), threshold(tmp_path, "> 5", id="m_v2")
    with pytest.raises(va.VerdictAnalyticsError, match=r"m_v2\. The traces are of: m\..*where\(model_id='m'\)"):
        archive.replay(renamed)
    result = archive.where(model_id="m").replay(renamed)
    assert statuses(result) == ["changed"] and "the candidate's is m_v2" in result.summary()["notes"][0]


def test_unparsable_cells_are_refused_before_any_work(tmp_path):
    archive, broken = recorded(tmp_path, threshold(tmp_path, "> 1"), [0]), threshold(tmp_path, ">> 1")
    with pytest.raises(va.VerdictAnalyticsError, match=r"rule 1 \(d_rule_1\).*MATCHES EVERYTHING"):
        archive.replay(broken, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()
    with pytest.warns(va.VerdictAnalyticsWarning, match="MATCHES EVERYTHING"):
        assert outputs(archive.replay(broken, allow_unparsable=True)) == [{"d": "yes"}]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"model": "deadbeef"}, "Unknown model hash"),
        ({"model": "nothing.dmn"}, "cannot be read"),
        ({"model": document()}, "given by its path"),
        ({"agents": "live"}, "is not known"),
        ({"inputs": 7}, "is a frame, or the path"),
    ],
)
def test_bad_arguments(scores, arguments, message):
    with pytest.raises(va.VerdictAnalyticsError, match=message):
        scores.archive.replay(**{"model": scores.new} | arguments)


def test_a_long_chain_of_tables_that_pass_a_value_on(tmp_path):
    def chain(step):
        rules = [[str(n), "@" if n else f"@ + {step}"] for n in range(6)]
        tables = [table("F", *([cell, out.replace("@", f"d{n}")] for cell, out in rules)) for n in range(20)]
        return saved(
            tmp_path, decision("d0", "x * 1.5"), *(decision(f"d{n + 1}", t, f"d{n}") for n, t in enumerate(tables))
        )

    result = recorded(tmp_path, chain(1), range(6)).replay(chain(2))
    assert [outcome["d20"] for outcome in outputs(result)] == [40, 1.5, 3, 4.5, 6, 7.5]
