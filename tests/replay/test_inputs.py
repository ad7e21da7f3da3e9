"""`inputs=`: what traces lack, from the user's own table."""

import polars as pl
import pytest

import verdict_analytics as va
from tests import builders
from tests.model.documents import decision
from tests.replay.recording import outputs, recorded, redacting, saved, statuses, summary_mode, traces

REQUESTS = [{"x": {"n": 1.5, "zip": "01234"}}, {"x": {"n": 20, "zip": "99"}}]
TYPES = [{"name": "t", "components": [{"name": "n", "type_ref": "number"}, {"name": "zip", "type_ref": "string"}]}]
WANTED = [{"d": [3, "01234"]}, {"d": [40, "99"]}]


def model(folder, text):
    return saved(
        folder,
        decision("d", text),
        inputs=[{"name": "x", "variable": {"name": "x", "type_ref": "t"}}],
        item_definitions=TYPES,
    )


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    """Summary-mode traces with request ids, and a candidate that needs their inputs."""
    folder = tmp_path_factory.mktemp("bare")
    old = model(folder, "[x.n, x.zip]")
    events = [
        builders.journal_event("decision.completed", request_id=str(n), model_id="m", trace=summary_mode(trace))
        for n, trace in enumerate(traces(old, REQUESTS), 101)
    ]
    return builders.archive_of(folder, *events, models=[old]), model(folder, "[x.n * 2, x.zip]")


@pytest.mark.parametrize(
    "columns",
    [
        {"x": [request["x"] | {"n": float(request["x"]["n"])} for request in REQUESTS]},
        {"x": ['{"n": 1.5, "zip": "01234"}', '{"zip": "99", "n": 20.0}']},
        {"x.n": [1.5, 20.0], "x.zip": ["01234", "99"]},
    ],
)
def test_a_frame_makes_summary_mode_traces_replayable(bare, columns):
    archive, new = bare
    assert outputs(archive.replay(new, inputs=pl.DataFrame({"request_id": [101, 102]} | columns))) == WANTED


def test_json_lines_of_requests(bare, tmp_path):
    requests = [{"request_id": n, "model_id": "m", "inputs": request} for n, request in enumerate(REQUESTS, 101)]
    assert (
        outputs(bare[0].replay(bare[1], inputs=builders.write_lines(tmp_path / "in.jsonl", ["", *requests]))) == WANTED
    )
    with pytest.raises(va.VerdictAnalyticsError, match="line 2: it is not an object"):
        bare[0].replay(bare[1], inputs=builders.write_lines(tmp_path / "in.jsonl", [requests[0], "7"]))


def test_a_csv_as_a_spreadsheet_saves_it(bare, tmp_path):
    (file := tmp_path / "inputs.csv").write_bytes(
        "\ufeffExport\r\n\r\nRequest ID;X.N;x.zip\r\n101;1.5;01234\r\n102;20;99\r\n".encode()
    )
    result = bare[0].replay(bare[1], inputs=file, out=tmp_path / "out")
    assert outputs(result) == WANTED
    assert outputs(va.load_replay(tmp_path / "out").edit("d", "x.n")) == [{"d": 1.5}, {"d": 20}]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('request_id,x.n\n101,"1,5"\n', "line 2: x.n: '1,5' is not a plain number"),
        ("request_id,x.n\n101,1\n101,2\n", "line 3: request_id 101 is in an earlier row"),
        ('request_id,x\n101,"{""n"": 1"\n', "line 2: x: it is not valid JSON"),
        ("request_id,amount\n101,1\n", "No column of `inputs` names an input"),
        ("id,x.n\n101,1\n", "no column trace_id or request_id"),
    ],
)
def test_a_file_that_could_mean_two_things_is_refused(bare, tmp_path, text, message):
    (file := tmp_path / "inputs.csv").write_text(text)
    with pytest.raises(va.VerdictAnalyticsError, match=message):
        bare[0].replay(bare[1], inputs=file)


@pytest.mark.parametrize(
    "cell", ["2026/03/10", "10 Mar 2026", '"March 10, 2026"', "10.03.2026", '"1 234,5"', '"1,234"']
)
def test_a_date_or_number_of_no_declared_type_is_not_taken_for_text(bare, tmp_path, cell):
    (file := tmp_path / "inputs.csv").write_text(f"request_id,x.other\n101,{cell}\n")
    with pytest.raises(va.VerdictAnalyticsError, match=r"line 2: x\.other: .* is not a"):
        bare[0].replay(bare[1], inputs=file)


def test_a_field_of_no_declared_type_is_found_in_any_letter_case(bare, tmp_path):
    (file := tmp_path / "inputs.csv").write_text("request_id,X.OTHER\n101,5\n102,n/a\n")
    with pytest.warns(va.VerdictAnalyticsWarning, match="has numbers, and text such as 'n/a'"):
        assert outputs(bare[0].replay(model(tmp_path, "x.other"), inputs=file)) == [{"d": 5}, {"d": "n/a"}]


def test_what_the_table_lacks_is_not_taken_for_null(bare):
    with pytest.warns(
        va.VerdictAnalyticsWarning, match="1 row of `inputs` matching no replayed trace, such as request_id 7"
    ):
        result = bare[0].replay(bare[1], inputs={"request_id": [101, 7], "x.n": [1.5, 2.0]})
    assert result.traces["detail"].to_list() == ["x.zip was neither recorded nor supplied", "x was not recorded"]


def test_wrong_inputs_fail_the_self_check(bare):
    result = bare[0].replay(bare[1], inputs={"request_id": [101, 102], "x.n": [1.5, 21.0], "x.zip": ["01234", "99"]})
    assert statuses(result) == ["changed", "not_reproduced"]


def test_it_adds_to_a_recording_and_never_overrides_one(tmp_path):
    old = model(tmp_path, "[x.n, x.new]")
    archive = builders.archive_of(
        tmp_path, *traces(old, REQUESTS[:1]), redacting("x")(*traces(old, REQUESTS[1:], first=1)), models=[old]
    )
    ids = archive.sql("select trace_id from traces order by started_at")["trace_id"]
    with pytest.warns(va.VerdictAnalyticsWarning, match="In 1 trace, `inputs` conflicts"):
        result = archive.replay(old, inputs={"trace_id": ids, "x.n": [9, 20], "x.new": ["a", None]}, recompute=True)
    assert outputs(result) == [{"d": [1.5, "a"]}, {"d": [20, None]}]
    assert statuses(archive.replay(old, inputs={"trace_id": ids, "x.new": ["a", None]})) == ["changed", "unchanged"]


def test_a_new_input_comes_from_the_table(tmp_path):
    archive = recorded(tmp_path, saved(tmp_path, decision("d", "x")), [1])
    new = saved(tmp_path, decision("d", "x + y", inputs="xy"), inputs="xy")
    assert outputs(archive.replay(new, inputs=archive.sql("select trace_id, 0.5 as y from traces"))) == [{"d": 1.5}]
