"""`export-tests` and `test`. benchmarks/regression.py has the mutation test of a model of many kinds of logic."""

import json
from xml.etree import ElementTree

import pytest
from typer.testing import CliRunner

import verdict_analytics as va
from tests import builders
from tests.gates import mutants
from tests.model.documents import agent, bkm, decision, table
from tests.replay.recording import quietly, recorded, redacting, saved, summary_mode, traces
from verdict_analytics.cli import app
from verdict_analytics.gates.regression.case_file import read_cases
from verdict_analytics.model.read import read_model_file
from verdict_analytics.replay.run import job


def run(model, tests, *flags):
    with quietly():
        result = CliRunner().invoke(app, ["test", str(model), str(tests), *flags], catch_exceptions=False)
    return result.exit_code, " ".join(result.stdout.split())


def exported(archive, folder, **options):
    archive.export_tests(folder / "tests.jsonl", **options)
    return folder / "tests.jsonl"


def lines(file):
    return [json.loads(line) for line in file.read_text().splitlines()]


def limit(folder, text='if x >= 50 then "yes" else "no"'):
    return saved(folder, decision("d", text))


@pytest.mark.slow
def test_the_loan_cases_catch_every_change_that_alters_a_result(loan, tmp_path):
    first = (loan / "traces.jsonl").read_text(encoding="utf-8").splitlines()[:120]
    archive = builders.archive_of(tmp_path, *first, models=[loan / "current.dmn"])
    file = exported(archive, tmp_path)
    cases, changes = read_cases(file).values(), mutants.mutants(read_model_file(loan / "current.dmn"), ["0.01"])
    passing, caught = mutants.survivors(changes, cases)
    with quietly():
        assert [name for name, changed in passing if mutants.alters_a_result(archive, changed)] == []
    assert caught > 50 and len(cases) < 100
    assert run(loan / "current.dmn", file)[0] == 0
    assert run(loan / "routing_only.dmn", file)[0] == 3
    for case in lines(file):
        assert case["inputs"]["Applicant"].keys() <= {"credit_score", "existing_debt", "monthly_income"}
    assert not any(trace_id in file.read_text() for trace_id in archive.sql("from traces")["trace_id"])


def test_a_date_in_a_bkm_that_is_given_a_whole_object(tmp_path):
    def model(cell='< date("2026-03-10")', read="date(order.day)"):
        flags = bkm("flags", ["order"], table("C", (cell, '"early"'), inputs=(read,)))
        return saved(tmp_path, decision("d", "{flags: flags(x)}", knowledge=["flags"]), bkms=[flags])

    requests = [{"x": {"day": f"2026-03-{day:02}", "name": "private"}} for day in (1, 7, 12, 30)]
    file = exported(recorded(tmp_path, model(), requests), tmp_path)
    assert [case["inputs"] for case in lines(file)] == [{"x": {"day": "2026-03-07"}}, {"x": {"day": "2026-03-12"}}]
    assert run(model('< date("2026-03-12")'), file) == (0, "2 cases passed. Rule coverage: 1 of 1 rule.")
    assert run(model('< date("2026-03-13")'), file)[0] == 3
    assert "reads name, which the export left out" in run(model('"private"', "order.name"), file)[1]
    assert lines(exported(va.Archive(tmp_path / "lake"), tmp_path, keep="x"))[0]["inputs"] == requests[1]


def test_an_output_of_a_table_that_runs_only_inside_a_service(tmp_path):
    def model(last):
        inner = decision("band", table("F", ("< x", "1"), ("-", last), inputs=("x * x",)))
        services = [{"name": "banding", "output_decisions": ["band"], "input_data": ["x"]}]
        return saved(tmp_path, inner, decision("d", "banding(x) < x + x + x"), services=services)

    file = exported(recorded(tmp_path, model("2"), [0.5, 9, 1, 8], decision="d"), tmp_path)
    assert (run(model("2"), file)[0], run(model("3"), file)[0]) == (0, 3)


def test_the_nearest_case_is_one_in_which_the_threshold_decides(tmp_path, monkeypatch):
    """49 is nearer than 45, but it is refused for its other field. Each pair of traces is a batch of its own."""
    monkeypatch.setattr(job, "TASK_TRACES", 2)
    rules = table("F", (">= 50", "true", "1"), ("-", "-", "0"), inputs=("x.score", "x.ok"))
    model = saved(tmp_path, decision("d", rules))
    for first, pair in enumerate([[(10, True), (90, True)], [(49, False), (45, True)], [(52, True), (30, True)]]):
        requests = [{"x": {"score": score, "ok": ok}} for score, ok in pair]
        archive = builders.archive_of(tmp_path, *traces(model, requests, first=2 * first), models=[model])
    nearest = {case["why"].split()[3]: case["inputs"]["x"]["score"] for case in lines(exported(archive, tmp_path))}
    assert (nearest["lowering"], nearest["raising"]) == (45, 52)


def test_a_threshold_in_a_product_is_tested_by_the_ratio(tmp_path):
    model = limit(tmp_path, "x.income * 0.3 >= x.rent")
    requests = [{"x": {"income": income, "rent": rent}} for income, rent in [(10, 4), (10_000, 3100), (10, 1)]]
    file = exported(recorded(tmp_path, model, requests), tmp_path)
    assert run(limit(tmp_path, "x.income * 0.32 >= x.rent"), file)[0] == 3


@pytest.fixture(scope="module")
def simple(tmp_path_factory):
    folder = tmp_path_factory.mktemp("simple")
    model = limit(folder)
    archive = recorded(folder, model, [10, 49, 50, 90])
    return archive, model, exported(archive, folder)


def test_a_difference_is_shown_in_each_format_and_can_be_accepted(simple, tmp_path):
    (file := tmp_path / "tests.jsonl").write_bytes(b"\xef\xbb\xbf" + simple[2].read_bytes().replace(b"\n", b"\r\n\r\n"))
    stricter = limit(tmp_path, 'if x > 50 then "yes" else "no"')
    code, text = run(stricter, file)
    assert code == 3 and 'd: expected "yes", got "no". 2 cases: 1 failed, 1 passed. Rule coverage' in text
    assert run(stricter, file, "--format", "markdown")[1].startswith("### ❌ 2 cases: 1 failed, 1 passed")
    assert ElementTree.fromstring(run(stricter, file, "--format", "junit")[1]).get("failures") == "1"
    assert [row["status"] for row in json.loads(run(stricter, file, "--format", "json")[1])] == ["pass", "fail"]
    assert [run(stricter, file, "--accept")[0], run(stricter, file)[0], run(simple[1], file)[0]] == [0, 0, 3]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n", "has no test cases"),
        ('{"inputs": {"x": 1}}', "line 1: The case expects nothing"),
        ('\n{"inputs": {}, "result": {"d": 1}}', "line 2: Unknown key 'result'. Did you mean: results"),
        ('{"inputs": {"x": 1}, "results": {"d": "n', "line 1: this is not valid JSON"),
        ('{"inputs": [], "results": {"d": 1}}', "line 1: This is not a test case"),
        ('{"inputs": {}, "results": {"d": Infinity}}', "line 1: This is not a test case"),
        ("[]", "line 1: This is not a test case"),
    ],
)
def test_a_faulty_file_is_refused(simple, tmp_path, text, message):
    (file := tmp_path / "tests.jsonl").write_text(text)
    with pytest.raises(va.VerdictAnalyticsError, match=message):
        run(simple[1], file)


@pytest.mark.parametrize(
    ("case", "code", "message"),
    [
        ({"inputs": {"x": 1}, "results": {"d": "no"}}, 0, "1 case passed"),
        ({"inputs": {"x": 1}, "results": {"e": None}}, 3, "the model has no such decision"),
        ({"inputs": {"y": 1}, "results": {"d": "yes"}}, 3, "Unknown input 'y'"),
        ({"inputs": {"x": 1}, "errors": {"d": "VERDICT_EVAL_002"}}, 3, 'the failure VERDICT_EVAL_002, got "no"'),
        ({"inputs": {"x": 1}, "outputs": {"e": "no"}}, 3, "The caller expected"),
        ({"inputs": {"x": 1}, "service": "s", "results": {"d": "no"}}, 3, "Unknown decision service"),
    ],
)
def test_a_case_written_by_hand(simple, tmp_path, case, code, message):
    found, text = run(simple[1], builders.write_lines(tmp_path / "tests.jsonl", [case]))
    assert found == code and message in text


def test_the_command_says_that_values_are_real_and_overwrites_no_model(simple, tmp_path):
    archive, model, _ = simple
    said = CliRunner().invoke(app, ["export-tests", str(archive.path), "-o", str(tmp_path / "t.jsonl")]).stdout
    assert "Wrote 2 cases, chosen from 4 traces" in said and "holds real values" in said
    with pytest.raises(va.VerdictAnalyticsError, match="is a model"):
        archive.export_tests(model)
    with pytest.raises(va.VerdictAnalyticsError, match="no traces"):
        archive.where(since="2030-01-01").export_tests(tmp_path / "none.jsonl")


def test_a_model_that_reads_a_dropped_field_does_not_pass(tmp_path):
    requests = [{"x": {"a": a, "age": 30}} for a in (1, 9)]
    archive = recorded(tmp_path, limit(tmp_path, "x.a > 5"), requests)
    candidate = limit(tmp_path, "x.a > 5 and x.age != 30")
    code, text = run(candidate, exported(archive, tmp_path))
    assert code == 3 and "reads x.age, which the export left out" in text
    assert "expected true, got false" in run(candidate, exported(archive, tmp_path, keep="x.age"))[1]
    with pytest.raises(va.VerdictAnalyticsError, match=r"No trace records x\.agee"):
        exported(archive, tmp_path, keep="x.agee")


def test_the_cases_are_of_the_newest_version(tmp_path):
    old, new = limit(tmp_path), limit(tmp_path, 'if x >= 20 then "yes" else "no"')
    recorded(tmp_path, old, [10, 30, 60])
    archive = recorded(tmp_path, new, [10, 30], first=10, with_model=False)
    with pytest.raises(va.VerdictAnalyticsError, match="Ingest that model file"):
        exported(archive, tmp_path)
    archive.ingest(new)
    with pytest.warns(va.VerdictAnalyticsWarning, match="leaves out 3 traces of other versions"):
        file = exported(archive, tmp_path)
    assert (run(new, file)[0], run(old, file)[0]) == (0, 3)
    assert run(old, exported(archive.where(model_hash=va.load_model(old).hash), tmp_path))[0] == 0


def test_traces_that_cannot_be_cases_are_counted(tmp_path):
    model = limit(tmp_path)
    full, hidden, bare, wrong = traces(model, [10, 49, 50, 48])
    wrong["root"]["children"][0]["output"] = "maybe"
    archive = builders.archive_of(tmp_path, redacting("x")(hidden), summary_mode(bare), wrong, models=[model])
    with pytest.raises(va.VerdictAnalyticsError, match="nothing was written"):
        exported(archive, tmp_path)
    builders.archive_of(tmp_path, full)
    with pytest.warns(va.VerdictAnalyticsWarning, match="3 of 4 traces") as caught:
        assert [case["inputs"] for case in lines(exported(archive, tmp_path))] == [{"x": 10}]
    assert all(cause in str(caught[0].message) for cause in ("redacted", "summary mode", "does not give"))


def test_a_recorded_failure_is_expected_and_uncovered_rules_are_named(tmp_path):
    def overlapping(end):
        return saved(tmp_path, decision("d", table("U", (end, "1"), ("[5..9]", "2"), ("> 99", "3"), ids="abc")))

    with quietly():
        file = exported(recorded(tmp_path, overlapping("<= 5"), [1, 5, 7]), tmp_path)
    assert run(overlapping("<= 5"), file) == (
        0,
        "3 cases passed. Rule coverage: 2 of 3 rules. No case hits d rule 3 (c).",
    )
    assert "expected the failure VERDICT_EVAL_002, got 2" in run(overlapping("< 5"), file)[1]


def test_agents_answers_are_replayed_and_a_new_question_is_pointed_out(tmp_path):
    def asking(prompt="{{.v}}", validator="value < 80"):
        return saved(tmp_path, decision("d", agent(prompt, validator=validator, on_failure="null")))

    archive = recorded(tmp_path, asking(), [1, 2, 3, 4], answers=[{"d": 5}, {"d": 70}, {"d": 30}, {}])
    file = exported(archive, tmp_path)
    assert run(asking(validator="value < 70"), file)[0] == 3
    assert "Not tested" not in run(asking(), file)[1]
    assert "Not tested: the prompt or the bindings of the agent 'd'" in run(asking("Now {{.v}}"), file)[1]


def test_the_clock_the_entry_and_a_supplied_decision_are_kept(tmp_path):
    year = builders.at()[:4]
    parts = (
        decision("a", "x + 1"),
        decision("b", f"if today().year = {year} then a else 0", "a"),
        decision("c", "b", "b"),
    )
    model = saved(tmp_path, *parts)
    file = exported(recorded(tmp_path, model, [{"x": 1}, {"a": 7}], decision="b"), tmp_path)
    assert sorted((case["results"]["b"], case["decisions"]) for case in lines(file)) == [(2, ["b"]), (7, ["b"])]
    assert run(model, file)[0] == 0
