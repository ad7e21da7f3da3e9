import json
import pickle

import polars as pl
import pytest
from typer.testing import CliRunner

import verdict_analytics as va
from tests.builders import agent_node, archive_of, at, node, table_node, trace
from tests.model.documents import decision
from tests.replay.recording import recorded, saved
from verdict_analytics.cli.commands import app


def application(age, **more):
    band = "young" if age < 25 else "old"
    inputs = {"Applicant": {"age": age} | more}
    routing = table_node("routing", band, output=band, inputs=inputs) | {"decision_name": "The Route"}
    return trace(routing, node("offer", output={"status": band}), agent_node(prompt=str(age)), when=age)


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("conditions")
    archive_of(folder, *map(application, range(18, 28)))
    return archive_of(folder, *(application(age, region="north") for age in range(28, 38)))


def ages(view):
    return view.cases().get_column("Applicant.age", default=pl.Series([])).to_list()


def test_sql_has_the_columns_of_the_frame(archive):
    assert archive.sql("from cases order by started_at").equals(archive.cases())
    counts = archive.sql(
        """select "Applicant.age" // 10, count(*) from cases where routing = 'old' group by all order by 1"""
    )
    assert counts.rows() == [(2, 5), (3, 8)]
    assert "cases" in archive.sql("show tables")["name"]


@pytest.mark.parametrize(
    "query",
    [
        "create temp table cases as select 7 as n; from cases",
        'create view "cases" as select 7 as n; from cases',
        "with cases as (select 7 as n) from cases",
    ],
)
def test_a_users_own_cases_wins(archive, query):
    assert archive.sql(query).rows() == archive.sql("from cases", cases=pl.DataFrame({"n": [7]})).rows() == [(7,)]


@pytest.mark.parametrize(
    "query",
    [
        "select c from cases as c",
        "select to_json(cases) from cases",
        "select columns('_id$') from cases",
        "select column_name from (describe cases) order by column_name <> 'request' || '_id'",
        "from cases",
    ],
)
def test_a_query_sees_request_id_without_naming_it(archive, query):
    assert "request_id" in archive.sql(query).head(1).write_json()


def test_what_one_query_creates_is_gone_by_the_next(archive):
    for _ in range(2):
        assert (
            archive.sql("""create table kept as select 1 as "it's; --"; select "it's; --" from kept, cases""").height
            == 20
        )
    with pytest.raises(va.VerdictAnalyticsError, match="kept does not exist"):
        archive.sql("from kept")


def test_a_condition_narrows_every_table_and_adds_to_other_filters(archive):
    view = archive.where(condition="""routing = 'old' and "Applicant.age" % 2 = 0""")
    assert ages(view) == [26, 28, 30, 32, 34, 36]
    counts = {"traces": 6, "cases": 6, "nodes": 24, "trace_refs": 6, "llm_calls": 6, "table_runs": 6}
    assert {table: view.sql(f"select count(*) from {table}").item() for table in counts} == counts
    assert ages(view.where(since=at(29), condition='"Applicant.age" < 34')) == [30, 32]
    assert ages(pickle.loads(pickle.dumps(view))) == ages(view)
    assert ages(archive.where(condition="\"offer.status\" = 'young' and offer.status = 'young'")) == [*range(18, 25)]
    assert archive.contrast(archive.where(condition="routing = 'young'"))["condition"][0] == "<= 24"
    assert "where routing = 'old'" in repr(view)
    result = CliRunner().invoke(
        app, ["query", str(archive.path), "token_cost", "--where", "routing = 'young'", "--format", "json"]
    )
    assert json.loads(result.stdout)[0]["calls"] == 7


def test_a_column_that_only_other_traces_have_is_null_and_not_an_error(archive):
    early = archive.where(until=at(20))
    assert "Applicant.region" not in early.cases().columns
    assert ages(early.where(condition='"Applicant.region" is null')) == [18, 19]
    assert archive.where(since="2030-01-01").sql('select avg("Applicant.age") from cases').item() is None


def test_a_replay_has_only_the_traces_that_meet_the_condition(tmp_path):
    old, new = (saved(tmp_path, decision("d", f"x > {limit}")) for limit in (2, 5))
    summary = recorded(tmp_path, old, range(10)).where(condition="d and x % 2 = 1").replay(new).summary()
    assert (summary["changed"], summary["unchanged"]) == (2, 2)  # 3 and 5; 7 and 9


def test_a_view_sees_later_traces_and_forget_honours_it(tmp_path):
    archive = archive_of(tmp_path, application(20), application(30))
    young = archive.where(condition="routing = 'young'")
    archive_of(tmp_path, application(21), application(31))
    assert ages(young) == [20, 21]
    assert young.forget() == 2
    assert (ages(young), ages(archive)) == ([], [30, 31])


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("rooting = 'old'", "Did you mean: routing"),
        ("age < 25", 'Did you mean: "Applicant.age"'),
        ("Applicant.age < 25", 'Did you mean: "Applicant.age".* "double quotes"'),
        ("\"The Route\" = 'old'", "Did you mean: routing"),
        ("routng = = 3", "(?i)syntax error.* Did you mean: routing"),
        ('routing = "old"', "text in 'single quotes'"),
        ("'routing' <> 'old'", "names no column. Did you mean: routing"),
        ("true); select (1", "cannot be used"),
        ("routing > 3", "cannot be used"),
        (" ", "Give one"),
    ],
)
def test_a_bad_condition_is_refused_at_once_with_near_matches(archive, condition, message):
    with pytest.raises(va.VerdictAnalyticsError, match=message):
        archive.where(condition=condition)


def test_a_bad_column_in_sql_has_near_matches(archive):
    with pytest.raises(va.VerdictAnalyticsError, match=r'Did you mean: "Applicant\.age"'):
        archive.sql("select age from cases")


def test_a_condition_says_when_it_could_not_see_a_value(tmp_path):
    inputs = [{"A": {"age": 20}, "n": 1}, {"A": "[redacted]", "n": 2}, None]
    archive = archive_of(tmp_path, *(trace(table_node("d", output=1, inputs=x), when=n) for n, x in enumerate(inputs)))
    with pytest.warns(va.VerdictAnalyticsWarning) as caught:
        view = archive.where(condition='"A.age" < 25')
    summary, redacted = (str(each.message) for each in caught)
    assert ("1 of 3 traces are in summary mode" in summary, "`A.age` in 1 of 3" in redacted) == (True, True)
    assert view.sql("select count(*) from traces").item() == archive.sql("select max(d) from cases").item() == 1


def test_inputs_may_be_named_like_the_stored_columns(tmp_path):
    inputs = {"whole0": "a", "whole1": 2, "section": 5, "filename": "f", "__part": 1, "": 3, 'q"': [1.5]}
    archive = archive_of(tmp_path, *(trace(node("d", inputs=inputs), model_hash=each) for each in ("ab", "cd")))
    chosen = archive.where(condition="section = 5 and filename = 'f' and model_hash = 'cd'").cases()
    assert [{name: row[name] for name in inputs} for row in chosen.to_dicts()] == [inputs]


def test_several_models_are_united_by_column_name(tmp_path):
    archive = archive_of(
        tmp_path,
        trace(node("d", output="yes", inputs={"n": 1, "D": 5, "only": True})),
        trace(node("d", output=[2], inputs={"n": 0.5}), when=1, model_id="other"),
    )
    with pytest.warns(va.VerdictAnalyticsWarning, match="`d` has different types in different models"):
        rows = archive.sql('select n, "only", "input.D", d from cases order by started_at').rows()
    assert rows == [(1.0, True, 5, "yes"), (0.5, None, None, "[2]")]
    assert archive.cases("m").columns[-4:] == ["D", "n", "only", "d"]
