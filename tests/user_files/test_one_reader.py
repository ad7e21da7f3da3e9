"""Labels, supplied inputs and prices go through one reader, so each takes the same files."""

import datetime as dt

import polars as pl
import pytest
from typer.testing import CliRunner

import verdict_analytics as va
from tests import builders
from tests.model.documents import decision
from tests.replay.recording import outputs, quietly, recorded, saved, statuses, summary_mode
from verdict_analytics.cli import app
from verdict_analytics.user_files.read import read_table
from verdict_analytics.user_files.spellings import as_it_looks

PHONES = ["+44 20 7946 0000", "+442079460001", "2079460002", "'=1+1", "-"]


@pytest.fixture(scope="module")
def phones(tmp_path_factory):
    """A model that gives back its input, and its traces in summary mode."""
    folder = tmp_path_factory.mktemp("phones")
    model = saved(folder, decision("d", "x"))
    archive = recorded(folder, model, PHONES, mode=summary_mode)
    return archive, model, archive.sql("select trace_id from traces order by started_at")["trace_id"]


def test_our_own_csv_reads_back_as_the_same_values(phones, tmp_path):
    archive, model, _ = phones
    query = "select trace_id, output ->> 'd' as x from traces"
    printed = CliRunner().invoke(app, ["sql", str(archive.path), query, "--format", "csv"]).stdout
    assert "'+44 20" in printed
    (file := tmp_path / "cases.csv").write_text(printed)
    result = archive.replay(model, inputs=file, recompute=True)
    assert statuses(result) == ["unchanged"] * 5
    assert [row["d"] for row in outputs(result)] == PHONES


def test_labels_of_a_replay_may_be_json_lines(phones, tmp_path):
    archive, _, ids = phones
    rows = [{"trace_id": each, "region": "north" if n < 2 else "south", "loss": n} for n, each in enumerate(ids)]
    result = archive.replay(saved(tmp_path, decision("d", "1")), inputs={"trace_id": ids, "x": PHONES})
    moves = result.transitions(by="region", weight="loss", labels=builders.write_lines(tmp_path / "l.jsonl", rows))
    assert dict(moves.group_by("region").agg(pl.col("weight").sum()).rows()) == {"north": 1, "south": 9}


def test_prices_may_be_json(tmp_path):
    (file := tmp_path / "prices.json").write_text('[{"Model": "own", "input_per_mtok": 2, "output_per_mtok": 10.5}]')
    archive = builders.archive_of(tmp_path, builders.statement("own", (1_000_000, 1_000_000)), prices=file)
    assert archive.token_cost()["cost_usd"].to_list() == [12.5]


def test_a_very_long_cell_is_read(tmp_path):
    (file := tmp_path / "long.csv").write_text(f"trace_id,x\na,{'y' * 200_000}\n")
    assert read_table(file, ["trace_id"]).frame["x"].str.len_chars().to_list() == [200_000]


@pytest.mark.parametrize(
    ("declared", "cell", "message"),
    [("date", "46086", "is not a date"), ("boolean", "1", "is not a boolean"), ("number", "true", "is not a plain")],
)
def test_a_cell_that_is_not_of_its_declared_type_is_refused(phones, tmp_path, declared, cell, message):
    archive, _, ids = phones
    model = saved(tmp_path, decision("d", "x"), inputs=[{"name": "x", "variable": {"name": "x", "type_ref": declared}}])
    (file := tmp_path / "inputs.csv").write_text(f"trace_id,x\n{ids[0]},{cell}\n")
    with pytest.raises(va.VerdictAnalyticsError, match=f"line 2: x: '{cell}' {message}"):
        archive.replay(model, inputs=file)
    if declared == "date":
        with pytest.raises(va.VerdictAnalyticsError, match="row 1: x: '46086' is not a date"):
            archive.replay(model, inputs={"trace_id": ids[:1], "x": [46086]})


def column_of(folder, cells, separator=","):
    (file := folder / "t.csv").write_text(f"k{separator}v\n" + "".join(f'k{separator}"{cell}"\n' for cell in cells))
    return as_it_looks(read_table(file, ["k"]), "v")


@pytest.mark.parametrize(
    ("cells", "separator", "values"),
    [
        (["TRUE", "false", ""], ",", [True, False, None]),
        (["1", "-20"], ",", [1, -20]),
        (["1", "2.5e1"], ",", [1.0, 25.0]),
        (["1,250", "3"], ";", [1.25, 3.0]),
        (["1,250", "0,5"], ",", [1.25, 0.5]),
        (["01234", "99"], ",", ["01234", "99"]),
        (["100000000000000000001", "2"], ",", ["100000000000000000001", "2"]),
        (["1", "NA", "NaN"], ",", [1, None, None]),
        (["NA", "north\u00a0east"], ",", ["NA", "north east"]),
        (["1", "many"], ",", ["1", "many"]),
        (["1,200.5", "1,250"], ",", [1200.5, 1250.0]),
        (["1.200,5", "1.250"], ";", [1200.5, 1250.0]),
        (["1.250", "2"], ",", [1.25, 2.0]),
        (["13/03/2026", "01/04/2026"], ",", [dt.date(2026, 3, 13), dt.date(2026, 4, 1)]),
        (["5 Mar 2026", "2026-03-06 00:00:00", ""], ",", [dt.date(2026, 3, 5), dt.date(2026, 3, 6), None]),
    ],
)
def test_a_csv_column_gets_the_type_that_it_looks(tmp_path, cells, separator, values):
    with quietly():
        read = column_of(tmp_path, cells, separator).to_list()
    assert [(type(value), value) for value in read] == [(type(value), value) for value in values]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["2", "1,250"], "line 3: `v` '1,250' is not a plain number"),
        (["$5", "$6"], r"line 2: `v` '\$5' is not a plain number"),
        (["01/04/2026"], "line 2: `v` '01/04/2026' could have the day or the month first"),
    ],
)
def test_a_csv_column_that_could_mean_two_things_is_refused(tmp_path, cells, message):
    with pytest.raises(va.VerdictAnalyticsError, match=message):
        column_of(tmp_path, cells)
