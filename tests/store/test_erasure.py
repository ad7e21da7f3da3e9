import json
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from typer.testing import CliRunner

import verdict_analytics as va
from tests.builders import agent_node, archive_of, node, record, session_event, statement, trace, write_lines
from tests.costs.otel import call, export
from tests.model.documents import DATA
from verdict_analytics.cli import app

ID = "cust-88123"


def application(customer, when):
    asking = agent_node(prompt=f"About {customer}")
    return trace(node("d", inputs={"Applicant": {"id": customer}}), asking, when=when)


def signed(customer, when):
    return statement(prompt=f"About {customer}", when=when, summary=f"Reviewed {customer}.")


def untraced(request_id):
    return {"trace_id": request_id, "outputs_json": "{}"}


def on_disk(archive):
    return "".join(str(pq.read_table(path).to_pydict()) for path in archive.path.rglob("*.parquet"))


def count(archive, table):
    return archive.sql(f"select count(*) from {table}").item()


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """Two customers, each with a trace in a file named after them, a statement and a request with no trace."""
    folder, customers = tmp_path_factory.mktemp("erasure"), {ID: 0, "cust-881234": 600}
    for customer, when in customers.items():
        write_lines(folder / "logs" / customer / "trace.jsonl", [application(customer, when)])
        bare = signed(customer, when)
        mirror = session_event(f"e{when}", when=when, artifact_ref=record(bare)["artifact_id"], summary=bare["summary"])
        write_lines(folder / "logs" / f"other-{when}.jsonl", [bare, record(bare), mirror, untraced(customer)])
    va.Archive(folder / "lake").ingest(folder / "logs", folder / "logs" / ID)
    return folder


@pytest.fixture
def archive(original, tmp_path):
    return va.Archive(shutil.copytree(original / "lake", tmp_path / "lake"))


def holds_the_id(archive):
    return ID in on_disk(archive).replace("cust-881234", "")


def test_a_value_leaves_every_file_and_no_later_ingest_brings_it_back(archive, original, tmp_path, capsys):
    erased = archive.forget(value=ID, statements=True)
    assert (erased, type(erased)) == (1, int)
    assert "Erased 1 trace, 1 untraced request, 1 statement, 2 source file names." in capsys.readouterr().err
    assert not holds_the_id(archive)
    assert archive.ingest(original / "logs", original / "logs" / ID / "*.jsonl").unchanged_files == 4
    with pytest.warns(va.VerdictAnalyticsWarning, match="Left out 1 trace"):
        again = archive.ingest(shutil.copytree(original / "logs", tmp_path / "restored"))
    assert (again.traces, again.statements, again.events, again.untraced) == (0, 0, 0, 0)
    assert not holds_the_id(archive)
    assert [count(archive, table) for table in ("traces", "statements", "session_events", "untraced")] == [1] * 4


def test_what_remains_is_named_and_can_be_erased_afterwards(archive):
    with pytest.warns(va.VerdictAnalyticsWarning, match="without a trace"):
        found = archive.find(ID)
    with pytest.warns(va.VerdictAnalyticsWarning, match=r"(?s)1 Treeship statement paired.*1 untraced request"):
        assert archive.forget(found) == 1
    assert ID not in archive.sql("from ingests")["paths"].item().str.join().item()
    places = r"appears in artifacts.statement \(2 rows\), session_events.summary \(1 row\)\.$"
    with pytest.warns(va.VerdictAnalyticsWarning, match=places):
        assert archive.forget(value=ID) == 0
    assert archive.forget(statements=True) == 0
    assert not holds_the_id(archive)
    assert (count(archive, "traces"), count(archive, "statements")) == (1, 1)


def test_the_command_erases_by_value_within_its_filters(archive):
    def forget(*flags):
        result = CliRunner().invoke(app, ["forget", str(archive.path), "--value", ID, "--format", "json", *flags])
        return json.loads(result.stdout)

    with pytest.warns(va.VerdictAnalyticsWarning, match=r"still appears in .*nodes.inputs \(1 row\)"):
        assert forget("--since", "2026-03-06") == {"forgotten": 0}
    assert forget("--statements") == {"forgotten": 1}


def test_a_shared_file_name_and_traces_that_could_not_be_searched_are_named(tmp_path):
    records = [application(ID, 0), trace(node("d", inputs={"Applicant": "[redacted]"}), when=1)]
    archive = va.Archive(tmp_path / "lake")
    archive.ingest(write_lines(tmp_path / f"{ID}.jsonl", records))
    with pytest.warns(va.VerdictAnalyticsWarning, match=r"(?s)trace_refs.file \(1 row\).*1 trace whose inputs are"):
        assert archive.forget(value=ID) == 1


def test_a_hidden_file_that_grows_is_read_again_with_its_rejects_counted_once(tmp_path):
    archive, file = va.Archive(tmp_path / "lake"), tmp_path / "log.jsonl"
    with pytest.warns(va.VerdictAnalyticsWarning):
        archive.ingest(write_lines(file, [application(ID, 0), '{"root": ,}']))
        archive.forget(value=ID)
        assert "log.jsonl" not in on_disk(archive)
        assert archive.ingest(write_lines(file, [application(ID, 0), '{"root": ,}', application("b", 1)])).traces == 1
        assert archive.sql("select file, line from rejects").rows() == [(str(file), 2)]


def test_a_span_loses_the_label_that_names_the_value_and_stays_in_the_bill(tmp_path):
    spans = export(call(1, **{"user.id": ID, "team": "risk"}), call(2, **{"user.id": "other"}))
    archive = archive_of(tmp_path, spans)
    assert holds_the_id(archive)
    assert archive.forget(value=ID) == 0
    archive_of(tmp_path, spans)
    assert not holds_the_id(archive)
    metas = archive.sql("select meta ->> 'team', meta ->> '$.\"user.id\"' from llm_calls order by span_id")
    assert metas.rows() == [("risk", None), (None, "other")]


@pytest.mark.filterwarnings("ignore:.*(Left out|Not searched)")
def test_a_request_id_leaves_the_journal_events_of_its_calls(tmp_path):
    lines = pa.input_stream(DATA / "traces/nexus/journal/events-001.jsonl.zst").read().decode().splitlines()
    archive = archive_of(tmp_path, *lines[:40])
    events = archive.sql("select event_id, tokens_in from agent_events order by all")
    request_id = archive.sql(
        "select min(request_id) from trace_refs, agent_events where contains(call_id, request_id)"
    ).item()
    with pytest.warns(va.VerdictAnalyticsWarning, match="2 journal events in `agent_events`"):
        assert archive.forget(archive.find(request_id)) == 1
    assert archive.forget(value=request_id) == 0
    assert request_id not in on_disk(archive)
    assert archive.sql("select event_id, tokens_in from agent_events order by all").equals(events)


def test_an_id_that_is_a_key_is_found(tmp_path):
    accounts = [{"88123": {"limit": 5}}, {"alice": {"limit": 5}}, {"bob": {"limit": [1, 2]}, "881234": None}]
    archive = archive_of(tmp_path, *(trace(node("d", inputs={"Accounts": a}), when=n) for n, a in enumerate(accounts)))
    assert archive.find(88123)["matched_in"].to_list() == [["Accounts.88123"]]
    assert archive.find("alice")["matched_in"].to_list() == [["Accounts.alice"]]
    assert archive.find("8812", contains=True).height == 2
    assert [archive.find(name).height for name in ("Accounts", "0")] == [0, 0]
    assert archive.forget(value=88123) == 1


def test_a_key_of_every_trace_is_found_and_is_erased_only_if_it_cannot_be_a_field_name(tmp_path):
    traces = [trace(node("d", inputs={"Accounts": {"alice": 1}}), when=n) for n in range(12)]
    archive = archive_of(tmp_path, *traces)
    assert archive.find("alice").height == archive.find("Alice", contains=True).height == 12
    with pytest.raises(va.VerdictAnalyticsError, match="a key in 12 of the 12 traces"):
        archive.forget(value="alice")
    assert archive_of(tmp_path / "few", *traces[:2]).forget(value="alice") == 2
