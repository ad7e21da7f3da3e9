import csv
import json
from decimal import Decimal

import polars as pl
import pytest
from typer.testing import CliRunner

import verdict_analytics as va
from tests.analysis.evaluated import evaluated
from tests.builders import agent_node, archive_of, at, journal_event, node, table_node, trace
from tests.model.documents import agent, decision, document, table
from verdict_analytics.cli.commands import app
from verdict_analytics.records.case_table.column_types import typed_column
from verdict_analytics.records.decision_names import resolve_decision

ABOUT = ["trace_id", "started_at", "model_id", "model_hash", "entry", "mode", "request_id", "error"]


def cli(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def of_inputs(folder, *inputs):
    return archive_of(folder, *(trace(node("d", output=0, inputs=each), when=n) for n, each in enumerate(inputs)))


def own(frame):
    assert frame.columns[: len(ABOUT)] == ABOUT
    return frame.drop(ABOUT).to_dict(as_series=False)


def test_each_column_gets_the_type_that_holds_all_its_values(tmp_path):
    first = {"id": 107505301260286111, "ID": "a", "wide": 2**64, "ok": True, "tags": ["x", None], "rows": [{"k": 1}]}
    second = {"id": 1, "ID": 'é"\n', "wide": -1, "ok": False, "tags": [], "late": {"deep": {"a/b": 0.1}}, "none": None}
    cases = of_inputs(tmp_path, {"A": first}, {"A": second}, {"A": None}).cases()
    assert own(cases) == {
        "A.ID": ["a", 'é"\n', None],
        "A.id": [107505301260286111, 1, None],
        "A.late.deep.a/b": [None, 0.1, None],
        "A.none": [None, None, None],
        "A.ok": [True, False, None],
        "A.rows": ['[{"k":1}]', None, None],
        "A.tags": [["x", None], [], None],
        "A.wide": [Decimal(2**64), Decimal(-1), None],
        "d": [0, 0, 0],
    }
    assert cases.schema["A.id"] == pl.Int64


def test_a_fraction_after_25_000_whole_numbers_stays_a_fraction(tmp_path):
    template = json.dumps(trace(node("d", output=0, inputs={"x": "X"})))
    last = trace(node("d", output=0, inputs={"x": 1.5}), when=1)
    column = archive_of(tmp_path, *(template.replace('"X"', str(n)) for n in range(25_000)), last).cases()["x"]
    assert (column[-1], column.sum()) == (1.5, 24_999 * 25_000 / 2 + 1.5)


def test_mixed_types_keep_their_json(tmp_path):
    archive = of_inputs(tmp_path, {"x": 12, "n": 107505301260286111, "o": {"k": 1}}, {"x": "12", "n": 0.5, "o": 3})
    with pytest.warns(va.VerdictAnalyticsWarning, match="No one type") as caught:
        columns = own(archive.cases())
    assert len(caught) == 3
    assert columns["x"] == ["12", '"12"']
    assert columns["n"] == ["107505301260286111", "0.5"]
    assert (columns["o"], columns["o.k"]) == (['{"k":1}', "3"], [1, None])


def test_redacted_and_summary_traces_are_null_and_said(tmp_path):
    archive = archive_of(
        tmp_path,
        trace(node("d", output=1, inputs={"A": {"age": 30}})),
        trace(node("d", output=2, inputs={"A": "[redacted]"}), when=1),
        trace(table_node("d", "r1", output=3), when=2),
    )
    with pytest.warns(va.VerdictAnalyticsWarning) as caught:
        assert own(archive.cases()) == {"A.age": [30, None, None], "d": [1, 2, 3]}
    summary, redacted = (str(each.message) for each in caught)
    assert "1 of 3 traces are in summary mode" in summary
    assert "`A` in 1 of 3" in redacted


CHAINED = document(
    decision("Copy", "x"),
    decision("Band", table("F", ["< 5", '"low"'], ["-", '"high"']), variable={"name": "tier"}),
    decision("Terms", '{rate: if tier = "low" then 1 else 2.5, y: y}', "Band", "Copy", inputs=("x", "y")),
    inputs=("x", "y"),
)
EXPECTED = {"x": [1, 9], "y": ["a", "b"], "Band": ["low", "high"], "Copy": [1, 9]}
EXPECTED["Terms"] = [{"rate": 1.0, "y": "a"}, {"rate": 2.5, "y": "b"}]


def test_an_upstream_decision_is_no_input_unless_the_caller_supplied_it(tmp_path):
    archive = evaluated(tmp_path, CHAINED, [{"x": 1, "y": "a"}, {"x": 9, "y": "b"}])
    assert own(archive.cases("m")) == EXPECTED
    evaluated(tmp_path, CHAINED, [{"x": 9, "y": "c", "tier": "low"}], start=5)
    assert archive.cases().select("tier", "Band").rows() == [(None, "low"), (None, "high"), ("low", None)]


def test_without_the_model_a_decision_is_known_by_its_name_or_else_its_values(tmp_path):
    archive = evaluated(tmp_path, CHAINED, [{"x": 1, "y": "a"}, {"x": 9, "y": "b"}], with_model=False)
    with pytest.warns(va.VerdictAnalyticsWarning, match="`tier` always equals the output of the decision Band"):
        assert own(archive.cases()) == EXPECTED


def test_a_binding_is_a_column_only_where_no_other_has_its_values(tmp_path):
    def one(n):
        ask = agent_node(inputs={"years": n, "band": f"b{n}", "body": f"text {n}"})
        return trace(node("d", output=f"b{n}", inputs={"A": {"years": n}}), ask, when=n)

    assert list(own(archive_of(tmp_path, one(1), one(2)).cases())) == ["A.years", "ask.body", "d", "ask"]


def test_names_that_clash_and_several_models(tmp_path):
    clash = trace(node("d", output=1, inputs={"mode": "air", "d": 7}))
    archive = archive_of(tmp_path, clash, trace(node("e", output=2), model_id="other"))
    assert own(archive.cases("m")) == {"input.d": [7], "input.mode": ["air"], "d": [1]}
    assert own(archive.where(model_id="other").cases()) == {"e": [2]}
    assert archive.where(since="2030-01-01").cases().shape == (0, len(ABOUT))
    with pytest.raises(va.VerdictAnalyticsError, match=r"2 models.*m, other"):
        archive.cases()
    with pytest.raises(va.VerdictAnalyticsError, match="Did you mean: other"):
        archive.cases("othr")


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["1", "null", None, '"[redacted]"'], [1, None, None, None]),
        (["1", "0.5"], [1.0, 0.5]),
        (["100000000000000000001", "2"], [Decimal(10**20 + 1), Decimal(2)]),
        (['["a","[redacted]"]', "[]"], [["a", None], []]),
        (["1", '"1"'], ["1", '"1"']),
    ],
)
def test_json_from_elsewhere_is_typed_by_the_same_rule(texts, expected):
    assert repr(typed_column(pl.Series(texts)).to_list()) == repr(expected)


def test_a_decision_is_found_by_id_by_name_or_by_a_field():
    names = {"offer": "Loan Offer", "a.b": None, "os": "Offer Status", "x": "Twin", "y": "Twin"}
    texts = ("offer", "loan offer.terms.rate", "a.b.c", "offer.status", "Offer Status")
    assert [resolve_decision(text, names) for text in texts] == [
        ("offer", ()),
        ("offer", ("terms", "rate")),
        ("a.b", ("c",)),
        ("offer", ("status",)),
        ("os", ()),
    ]
    for text, message in (("Twin", "more than one decision: x, y"), ("ofer", "Did you mean: offer")):
        with pytest.raises(va.VerdictAnalyticsError, match=message):
            resolve_decision(text, names)


def test_flat_cases_have_no_nested_column_and_go_to_a_file(tmp_path):
    offer = {"status": "=yes", "terms": {"rate": 0.5}, "codes": ["a", "[redacted]"]}
    archive = archive_of(
        tmp_path,
        trace(node("offer", output=offer, inputs={"n": 2**70})),
        trace(node("offer", inputs={"n": None}), when=1),
    )
    flat = archive.cases(flat=True)
    assert own(flat) == {
        "n": [Decimal(2**70), None],
        "offer.codes": ['["a",null]', None],
        "offer.status": ["=yes", None],
        "offer.terms.rate": [0.5, None],
    }
    for name in ("out.csv", "out.parquet"):
        assert cli("cases", archive.path, "--out", tmp_path / name).exit_code == 0
    assert pl.read_parquet(tmp_path / "out.parquet").equals(archive.cases())
    row = next(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))
    assert [row[key] for key in ("started_at", "n", "offer.status")] == [at(0), "1180591620717411303424", "'=yes"]
    for out, message in (
        ("x.xlsx", "End its name"),
        ("lake/parts/x.parquet", "among the files of the archive"),
        ("no/x.csv", "Cannot write"),
    ):
        assert message in str(cli("cases", archive.path, "--out", tmp_path / out).exception)


def test_ids_as_keys_stay_one_column_in_one_part_or_over_many(tmp_path):
    def accounts(n):
        return {f"a{n}": {f"t{n}.{m}": m for m in range(40)}}

    def one(n):
        return trace(node("d", output=0, inputs={"A": {"age": n, "accounts": accounts(n)}}), when=n)

    whole = archive_of(tmp_path / "whole", *map(one, range(26)))
    for start, end in ((0, 2), (2, 26)):  # each of these parts is under the limit by itself
        nightly = archive_of(tmp_path / "nightly", *map(one, range(start, end)))
    for archive in (whole, nightly):
        columns = own(archive.cases())
        assert list(columns) == ["A.accounts", "A.age", "d"]
        assert list(map(json.loads, columns["A.accounts"])) == list(map(accounts, range(26)))


def test_a_view_has_the_columns_and_types_of_its_own_traces(tmp_path):
    inputs = [{"x": 1, "y": "a"}, {"x": 0.5, "y": 2, "z": True}, {"x": "many", "y": 3}, {"x": "more", "y": 4}]
    archive = of_inputs(tmp_path, *inputs)
    assert own(archive.where(until=at(1)).cases()) == {"x": [1], "y": ["a"], "d": [0]}
    assert own(archive.where(since=at(1), until=at(2)).cases()) == {"x": [0.5], "y": [2], "z": [True], "d": [0]}
    assert archive.where(until=at(1)).cases().schema["x"] == pl.Int64


def test_a_request_is_rebuilt_without_upstream_results_and_with_what_only_an_agent_read(tmp_path):
    requests = [{"x": {"k": [1, None]}, "y": "a"}, {"x": 9, "y": None, "tier": "low"}]
    archive = evaluated(tmp_path, CHAINED, requests)
    ids = archive.sql("select trace_id from traces order by started_at")["trace_id"]
    assert [archive.trace(each).request() for each in ids] == requests

    asking = agent("{{.body}}", [("body", "x.note"), ("twice", "x.n * 2")])
    (tmp_path / "agent").mkdir()
    asked = evaluated(
        tmp_path / "agent", document(decision("ask", asking)), [{"x": {"note": "hi", "n": 1}}], answers={"ask": "y"}
    )
    assert asked.trace(asked.cases()["trace_id"][0]).request() == {"x": {"note": "hi"}}


@pytest.fixture(scope="module")
def searched(tmp_path_factory):
    inputs = [
        {"A": {"id": 88123, "flag": True}},
        {"A": {"past loans": [{"ref": "88123"}]}},
        {"A": {"id": 881234, "88123": 1, "notes": "See Ref 88123.", "rate": 1e-7}},
        {"A": {"name": 'O\'Brien "100%" <é>\\_', "big": 107505301260286111}},
    ]
    traces = [trace(node("d", inputs=each), when=n, output=n) for n, each in enumerate(inputs)]
    seen_again = [journal_event("decision.completed", request_id=each, trace=traces[3]) for each in ("a-1", "z-9")]
    return archive_of(tmp_path_factory.mktemp("find"), *traces, *seen_again)


@pytest.mark.parametrize(
    ("value", "contains", "expected"),
    [
        ("88123", False, [("2", ["A.88123"]), ("1", ["A.past loans[0].ref"]), ("0", ["A.id"])]),
        (88123, False, [("2", ["A.88123"]), ("1", ["A.past loans[0].ref"]), ("0", ["A.id"])]),
        ("88123.0", False, [("0", ["A.id"])]),
        ("088123", False, []),
        ("0.0000001", False, [("2", ["A.rate"])]),
        (True, False, [("0", ["A.flag"])]),
        ("107505301260286111", False, [("3", ["A.big"])]),
        ("107505301260286112", False, []),
        ('O\'Brien "100%" <é>\\_', False, [("3", ["A.name"])]),
        ("z-9", False, [("3", ["request_id"])]),
        ("' or 1=1 --", False, []),
        ("ref 88123", True, [("2", ["A.notes"])]),
        ("%", True, [("3", ["A.name"])]),
        (".*", True, []),
        ("otes", True, []),
        ("Notes", True, [("2", ["A.notes"])]),
    ],
)
def test_find_matches_values_and_says_where(searched, value, contains, expected):
    assert searched.find(value, contains=contains).select("output", "matched_in").rows() == expected


def test_find_by_id_and_within_a_view(searched):
    trace_id, request_id = searched.find("z-9").select("trace_id", "request_id").row(0)
    assert request_id == "z-9"
    assert searched.find(trace_id[:10].upper()).select("trace_id", "matched_in").rows() == [(trace_id, ["trace_id"])]
    assert searched.where(until="2026-03-05T10:00:01Z").find(88123)["output"].to_list() == ["0"]
    with pytest.raises(va.VerdictAnalyticsError, match="Give one"):
        searched.find(" ")


def test_find_says_what_it_could_not_search(tmp_path):
    with pytest.warns(va.VerdictAnalyticsWarning, match="Not searched.* 1 trace"):
        assert archive_of(tmp_path, trace(table_node("d", "r1"))).find("x").is_empty()
