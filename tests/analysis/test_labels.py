"""Labels stored in the archive, and joined on a business key."""

import json

import pandas as pd
import pyarrow.parquet as pq
import pytest
from typer.testing import CliRunner

import verdict_analytics as va
from tests import builders
from verdict_analytics.cli import app

BY_CUSTOMER = {"customer": "A.id"}


def application(customer, when, **more):
    decided = builders.node("routing", output="yes", inputs={"A": {"id": customer, "n": when}} | more)
    return builders.trace(decided, when=when, output={"routing": "yes"})


def three_customers(folder):
    return builders.archive_of(folder, *(application(customer, n) for n, customer in enumerate([88123, 7, 9])))


@pytest.fixture
def archive(tmp_path):
    return three_customers(tmp_path)


@pytest.fixture(scope="module")
def aged(tmp_path_factory):
    archive = three_customers(tmp_path_factory.mktemp("aged"))
    archive.add_labels({"customer": [7], "age": [30]}, key=BY_CUSTOMER)
    return archive


def labels(archive, name="bad"):
    return archive.sql(f'select "{name}" from cases order by started_at').to_series().to_list()


def saved(folder, text):
    (file := folder / "labels.csv").write_text(text)
    return file


def test_labels_join_on_an_input_and_reach_later_traces(archive, tmp_path):
    file = saved(tmp_path, "Repayments\n\nCustomer;bad;loss\n088123;TRUE;1200,50\n7.0;false;0\n55;true;3\n")
    with pytest.warns(va.VerdictAnalyticsWarning, match=r"1 of 3 rows .* such as A\.id 55.* 1 of 3 traces match no"):
        counts = archive.add_labels(file, key=BY_CUSTOMER)
    assert (counts["labelled_traces"], counts["unmatched_traces"], counts["unmatched_rows"]) == (2, 1, 1)
    builders.archive_of(tmp_path, application(55, 3))
    assert archive.cases().select("bad", "loss").rows() == [(True, 1200.5), (False, 0), (None, None), (True, 3)]
    assert archive.where(condition="bad and loss > 5").cases()["A.id"].to_list() == [88123]


def test_a_later_value_replaces_the_earlier_one(archive):
    archive.add_labels({"customer": [88123, 7], "bad": [0, 0]}, key=BY_CUSTOMER)
    counts = archive.add_labels(pd.DataFrame({"customer": [7.0, 9.0], "bad": [0.5, None]}), key=BY_CUSTOMER)
    assert (labels(archive), counts["replaced_values"]) == ([0, 0.5, None], 1)
    first = archive.cases()["trace_id"][0]
    archive.add_labels({"trace_id": [first], "bad": [1]})
    assert labels(archive) == [1, 0.5, None]
    with pytest.warns(va.VerdictAnalyticsWarning, match="Empty cells replaced 1 stored value"):
        archive.add_labels({"customer": [7], "bad": [None]}, key=BY_CUSTOMER)
    assert labels(archive) == [1, None, None]
    archive.add_labels({"customer": [9], "bad": ["late"]}, key=BY_CUSTOMER, replace=True)
    assert labels(archive) == [None, None, "late"]


def test_a_row_that_joins_several_traces_warns_and_a_second_field_parts_them(archive, tmp_path):
    builders.archive_of(tmp_path, application(7, 3))
    with pytest.warns(va.VerdictAnalyticsWarning, match=r"2 traces and 1 row, such as A\.id 7"):
        archive.add_labels({"customer": [7], "group": ["b"]}, key=BY_CUSTOMER)
    archive.add_labels({"n": [3], "customer": [7], "bad": [1]}, key={"n": "A.n"} | BY_CUSTOMER)
    assert (labels(archive, "group"), labels(archive)) == ([None, "b", None, "b"], [None, None, None, 1])


def test_a_key_of_mixed_types_and_a_request_id(tmp_path):
    traces = [application(customer, n) for n, customer in enumerate([7, "x'7", 1.5])]
    events = [builders.journal_event("decision.completed", request_id=f"r{n}", trace=t) for n, t in enumerate(traces)]
    archive = builders.archive_of(tmp_path, *events)
    archive.add_labels(saved(tmp_path, "customer,bad\n7,1\nx'7,2\n1.5,3\n"), key=BY_CUSTOMER)
    archive.add_labels(builders.write_lines(tmp_path / "l.jsonl", [{"request_id": "r1", "it's; --": "<b>"}]))
    assert (labels(archive), labels(archive, "it's; --")) == ([1, 2, 3], [None, "<b>", None])


@pytest.mark.parametrize(
    ("text", "key", "message"),
    [
        ("customer,bad\n7,1\n", {"customer": "A.idd"}, r"'A\.idd'\. Did you mean: A\.id"),
        ("client,bad\n7,1\n", BY_CUSTOMER, r"labels\.csv, line 1: the header has no column customer"),
        ("customer,bad\n7,1\n", None, "no column trace_id or request_id"),
        ("\ncustomer,Routing\n7,1\n", BY_CUSTOMER, r"labels\.csv, line 2: the column Routing clashes with routing"),
        ("customer,mode\n7,1\n", BY_CUSTOMER, "clashes with mode"),
        ("customer,bad\n7,1\n9,0\n7.0,0\n", BY_CUSTOMER, r"line 4: customer 7 is in an earlier row too \(line 2\)"),
        ("customer,age\n7,1\n9,old\n", BY_CUSTOMER, "line 3: the stored label age is of type BIGINT, which 'old'"),
        ("customer\n7\n", BY_CUSTOMER, "no column beside its key"),
    ],
)
@pytest.mark.filterwarnings("ignore:The column age")
def test_faulty_labels_are_refused_and_nothing_is_stored(aged, tmp_path, text, key, message):
    before = (aged.path / "manifest.json").read_bytes()
    with pytest.raises(va.VerdictAnalyticsError, match=message):
        aged.add_labels(saved(tmp_path, text), key=key)
    assert (aged.path / "manifest.json").read_bytes() == before


def test_an_input_that_later_takes_a_labels_name_gets_a_prefix(archive, tmp_path):
    archive.add_labels({"customer": [7], "bad": [1]}, key=BY_CUSTOMER)
    builders.archive_of(tmp_path, application(8, 3, bad="input"))
    assert archive.cases().select("bad", "input.bad").rows()[1::2] == [(1, None), (None, "input")]


@pytest.mark.filterwarnings("ignore::verdict_analytics.VerdictAnalyticsWarning")
def test_forget_erases_the_labels_that_only_those_traces_used(archive, tmp_path):
    builders.archive_of(tmp_path, application(7, 3))
    archive.add_labels({"customer": [88123, 7, 9, 55], "note": ["gone", "shared", "kept", "waits"]}, key=BY_CUSTOMER)

    def on_disk():
        files = (archive.path / "parts/label_values").glob("*.parquet")
        return {value for file in files for value in pq.read_table(file)["value"].to_pylist()}

    archive.forget(until=builders.at(2))
    assert (on_disk(), labels(archive, "note")) == ({"shared", "kept", "waits"}, ["kept", "shared"])


def test_the_command(archive, tmp_path):
    file = saved(tmp_path, "customer,bad\n7,1\n")
    run = CliRunner().invoke(
        app, ["labels", str(archive.path), str(file), "--key", "customer=A.id", "--format", "json"]
    )
    assert (json.loads(run.stdout)["unmatched_traces"], labels(archive)) == (2, [None, 1, None])
