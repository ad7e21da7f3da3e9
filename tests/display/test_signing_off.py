"""What the report, the card and the command say of a candidate that could mislead its signer."""

import json
import re
import subprocess
import sys
from types import SimpleNamespace

import polars as pl
import pytest
from typer.testing import CliRunner

import verdict_analytics as va
from tests import builders
from tests.display.reading import of_class, parsed, text, words
from tests.model.documents import agent, decision, table
from tests.replay.recording import quietly, recorded, saved, summary_mode
from verdict_analytics.cli import app
from verdict_analytics.display.attribution_view import overview_of
from verdict_analytics.display.replay_views import Matrix, screen_of
from verdict_analytics.display.report.first_page import first_page


def front(result, *, values=False):
    """The first page alone, which spares drawing the rest of the report."""
    screen = None if values else screen_of(result)
    return parsed(str(first_page(result, overview_of(result, screen), screen)))


def cli(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def lender(folder, *, top=">= 700", rest="< 700", rate="0.1", codes=('"A"', '"B"'), ceiling="> 0.45"):
    band = table("U", [top, '"high"'], [rest, '"low"'], inputs=["x.score"], ids=["top", "rest"])
    reason = table("F", ['"high"', codes[0]], ["-", codes[1]], inputs=["band"])
    status = table("F", [ceiling, "-", '"no"'], ["-", '"high"', '"yes"'], ["-", "-", '"no"'], inputs=["x.debt", "band"])
    offer = f'{{status: status, fee: x.amount * {rate}, amount: if status = "yes" then x.amount else null}}'
    return saved(
        folder,
        decision("band", band),
        decision("reason", reason, "band"),
        decision("status", status, "band", "reason"),
        decision("offer", offer, "status"),
    )


@pytest.fixture(scope="module")
def book(tmp_path_factory):
    """Scores from 600 to 790 with amounts from 100 to 2,000. The ten from 700 up, with 15,500 in all, get an offer."""
    folder = tmp_path_factory.mktemp("book")
    requests = [
        {"x": {"score": 600 + 10 * n, "amount": 100 * (n + 1), "debt": 0.42 if n == 19 else 0.1}} for n in range(20)
    ]
    return recorded(folder, lender(folder), requests)


@pytest.fixture(scope="module")
def loans_3000(shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("loans")
    subprocess.run([sys.executable, "-B", shared / "loan/reference.py", folder, "3000"], check=True)
    archive = va.Archive(folder / "lake")
    archive.ingest(folder / "traces.jsonl", folder / "current.dmn")
    return SimpleNamespace(folder=folder, archive=archive)


def test_the_loan_candidates_flips_are_split_between_its_edits(loans_3000):
    result = loans_3000.archive.replay(loans_3000.folder / "candidate.dmn")
    for shown in (words(result), text(front(result))):
        assert re.search(r"auto-approve → manual-review.*? 83 Affordability 55 67 61 Repayment 16 28 22", shown)
        assert re.search(r"manual-review → decline.*? 25 Repayment 25 25 25 Changed 108", shown)
    compared = parsed(result.compare(result.flips(after="manual-review")["trace_id"][0]))
    assert compared.xpath("//details[@open][@data-node='affordability']//*[contains(@class, 'matched')]")


def test_new_failures_lead_over_the_replays_own_total(loans_3000, tmp_path):
    result = loans_3000.archive.replay(loans_3000.folder / "candidate.dmn").edit(
        "Credit Rating", ">= 700", rule=1, column=1
    )
    page = parsed(
        loans_3000.archive.where(until="2026-09-02").report(tmp_path / "r.html", replay=result).read_text("utf-8")
    )
    assert of_class(page, "lead")[:2] == [
        "The candidate newly fails on 800 of 3,000 traces (26.7%).",
        "Lint finds 1 new error in the candidate.",
    ]
    first = of_class(page, "first-page")[0]
    for part in (
        "3,000 traces in all 800 newly failing (26.7%) 0 not replayable 67 changed",
        "Newly failing 800 Credit Rating 800 800 800",
        "several rules of a UNIQUE table matched, in Credit Rating",
        "New lint error overlap",
        "which is no saving",
    ):
        assert part in first
    assert "0 failed" not in text(page)


def test_where_nothing_can_be_replayed_it_says_so_first_and_last(tmp_path):
    archive = recorded(tmp_path, lender(tmp_path), [{"x": {"score": 1, "amount": 1}}] * 2, mode=summary_mode)
    result = archive.replay(lender(tmp_path, rate="0.2"))
    page = parsed(archive.report(tmp_path / "r.html", replay=result).read_text("utf-8"))
    assert of_class(page, "lead")[0].startswith("None of the 2 traces could be replayed")
    assert "The replay: 2 of 2 traces could not be replayed" in text(page).rpartition("What is left out")[2]
    assert not re.search("0 changed|0 newly failing|No gap", text(page) + words(result))


def test_every_note_of_a_replay_is_on_its_first_page_and_its_card(tmp_path):
    def model(out):
        asked = agent(bindings=[("v", "x")], output_type={"enumeration": ["a", "b"]}, on_failure="null")
        return saved(tmp_path, decision("said", asked), decision("out", out, "said"))

    archive = recorded(tmp_path, model("if x > 5 then 1 else said"), [None, 1], answers=[{"said": "a"}] * 2)
    candidate, ids = model("if x > 5 then one else said"), archive.sql("from traces")["trace_id"]
    with quietly():
        off = archive.replay(candidate, agents="fallback", dialect="dmn")
        stressed = archive.replay(candidate, overrides={"x": "2"}, inputs=pl.DataFrame({"trace_id": ids, "x": [4, 4]}))
    for result, parts in (
        (off, ["agents were off", "dmn dialect", "the condition of an `if` is null", "New lint error `unbound_name`"]),
        (stressed, ["x = 2", "`inputs` conflicts", "In 2 traces an agent would now be asked something else"]),
    ):
        notes = result.summary()["notes"]
        assert [part for part in parts if part not in " ".join(notes)] == []
        for shown in (text(front(result, values=True)), words(result)):
            assert [note for note in notes if re.sub("[` ]", "", note) not in re.sub("[` ]", "", shown)] == []
    assert "With the settings below, the candidate changes" in text(front(off))


def test_the_demos_changes_add_up_and_the_ceiling_has_every_new_decline(demo):
    page = front(demo.where(since="2026-10-01").replay(va.demo_data() / "candidates/working_capital-1.2.dmn"))
    counts = [int(text(row[1])) for row in page.find_class("group")]
    assert (counts[:2], sum(counts), of_class(page, "total")) == ([82, 57], 397, ["Changed 397"])
    assert re.search(r"refer → decline \(.*?\) 57 Outcome 57 57 57 Annual Rate", text(page))


def test_each_field_of_an_output_has_its_own_table(book, tmp_path):
    result = book.replay(lender(tmp_path, top=">= 750", rest="< 750", rate="0.11"))
    page = parsed(book.report(tmp_path / "r.html", replay=result).read_text("utf-8"))
    assert of_class(page, "group") == [
        "offer.status: yes → no (50% of the 10 answered that were yes) 5",
        "offer.fee goes up with no change in offer.status or offer.amount 15",
    ]
    assert "Results of offer.status before ↓ after → no yes no 10 · yes 5 5" in text(page)
    assert "offer.amount becomes null in 5." in text(page)


def test_an_amount_that_becomes_null_leaves_the_total(book, tmp_path):
    result = book.replay(lender(tmp_path, top=">= 750", rest="< 750"))
    [row] = result.deltas("offer.amount").to_dicts()
    expected = {"changed": 5, "to_null": 5, "from_null": 0, "sum_before": 15500, "sum_after": 9000, "sum_delta": -6500}
    assert {key: row[key] for key in expected} == expected
    assert "offer.amount 5 0 0 5 0 15,500 9,000 −41.9%" in words(result)


def test_a_number_keeps_the_cells_operator(book, tmp_path):
    result, cell = book.replay(model := lender(tmp_path)), {"rule": 1, "column": 1}
    edited = result.edit("status", 0.40, **cell)
    assert "> 0.45 -> > 0.4" in str(edited.diff()[0])
    assert edited.transitions("offer.status").rows() == [("offer.status", "yes", "no", 1)]
    with pytest.warns(va.VerdictAnalyticsWarning, match="matches exactly 0.40 and nothing else"):
        result.edit("status", "0.40", **cell)

    def sweep(values):
        return cli(
            "sweep", book.path, model, "status", values, "--rule=1", "--column=1", "--outcome=status", "--format=json"
        )

    offers = [(row["value"], row["traces"]) for row in json.loads(sweep("0.40,0.45").stdout) if row["outcome"] == "yes"]
    assert [(float(value), traces) for value, traces in offers] == [(0.4, 9), (0.45, 10)]
    assert sweep("0,45").exit_code == sweep("25,000").exit_code == 2


def test_an_edit_warns_of_the_lint_error_that_it_adds(book, tmp_path):
    with pytest.warns(va.VerdictAnalyticsWarning, match="adds the lint error `unbound_name`.*decline"):
        edited = book.replay(lender(tmp_path)).edit("status", "decline", rule=3, column=3)
    assert "`unbound_name`" in edited.summary()["notes"][0]


def test_inputs_that_conflict_with_the_recording_are_warned_of(book, tmp_path):
    cases, model = book.cases(), lender(tmp_path)
    same = cases.select("trace_id", "x.score", **{"x.extra": 1, "x.debt": None})
    assert not any("conflict" in note for note in book.replay(model, inputs=same).summary()["notes"])
    capped = pl.col("x.score").clip(upper_bound=760)
    for column, name in ((capped, "x.score"), (pl.struct(score=capped).alias("x"), "x")):
        with pytest.warns(
            va.VerdictAnalyticsWarning, match=rf"In 3 traces, `inputs` conflicts.*`overrides`.* in {name}\.$"
        ):
            book.replay(model, inputs=cases.select("trace_id", column))


def test_a_passed_gate_states_new_failures_and_inner_changes(book, tmp_path):
    failing = cli("replay", book.path, lender(tmp_path, top=">= 690"), "--fail-above", "0.1")
    assert failing.exit_code == 0
    assert re.search("Gate passed.*newly fails on 1 trace. Lint finds 1 new error", failing.stderr)
    assert re.search(r"Newly failing +1 +band +1 +1 +1", failing.stdout)
    swapped = lender(tmp_path, codes=('"B"', '"A"'))
    passed = cli("replay", book.path, swapped, "--fail-above", "0")
    assert passed.exit_code == 0
    assert re.search("Gate passed.*Inner decisions change.*reason in 20 traces", passed.stderr)
    assert "reason in 20 traces" in passed.stdout
    assert "reason in 20 traces" in of_class(front(book.replay(swapped)), "lead")[0]
    [row] = json.loads(cli("attribution", book.path, swapped, "--decision=reason", "--format=json").stdout)[:1]
    assert (row["before"], row["after"], row["edited_id"], row["share"]) == ("A", "B", "reason", 10)


def test_a_trace_that_stops_failing_is_not_one_whose_result_was_null(tmp_path):
    requests = [{"x": {"score": score, "amount": 1, "debt": 0}} for score in (685, 695, 600)]
    archive = recorded(tmp_path, lender(tmp_path, top=">= 680"), requests)
    shown = text(front(archive.replay(lender(tmp_path, top=">= 690"))))
    assert "No longer failing 1 band 1 1 1" in shown
    assert "1 trace failed before, and would again" in shown


def test_no_command_overwrites_a_model_an_input_or_a_file_of_the_archive(tmp_path):
    archive = recorded(tmp_path, model := lender(tmp_path), [{"x": {"score": 1, "amount": 1}}])
    (labels := tmp_path / "labels.csv").write_text(f"trace_id,x.extra\n{archive.cases()['trace_id'][0]},1\n")
    (disguised := tmp_path / "model.html").write_bytes(model.read_bytes())
    (link := tmp_path / "link.html").symlink_to(model)
    part, log = next(archive.path.glob("parts/**/*.parquet")), next(tmp_path.glob("*.jsonl"))
    (linked_log := tmp_path / "log.csv").symlink_to(log)
    files = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    commands = [
        ("report", "-o", target)
        for target in (model, disguised, link, labels, part, log, archive.path / "manifest.json")
    ]
    commands += [("cases", "--out", target) for target in (part, linked_log)]
    commands += [("replay", model, "--out", target) for target in (model, archive.path, archive.path / "parts/new")]
    for name, *arguments in commands:
        assert isinstance(cli(name, archive.path, *arguments).exception, va.VerdictAnalyticsError), arguments
    (as_json := tmp_path / "link.json").symlink_to(model)
    with pytest.raises(va.VerdictAnalyticsError, match="is a model"):
        archive.chart("latency").save(as_json)
    assert {path: path.read_bytes() for path in files} == files


def test_without_values_nothing_planted_shows(tmp_path):
    """Each is a value or a key of the requests, and reaches results whole, in part, computed and in an error."""

    def request(n):
        late = n >= 30
        planted = {"flag": late, "text": "Zebediah", "whole": 987654 + late, "real": 3.14159, "day": "1984-07-19"}
        planted |= {
            "list": ["Quillon", 555123],
            "accounts": {"NL91ABNA": 777001 + 50 * late, f"44221{n % 2}": "Wexford"},
        }
        return {"x": planted, "n": n}

    def model(limit):
        passed = ("flag", "text", "whole", "real", "day", "list", "accounts")
        logic = {name: f"if n > limit then x.{name} else null" for name in passed}
        logic |= {
            "negated": "if n > limit then not(x.flag) else x.flag",
            "mixed": '{kind: if n > limit then "a" else "b", who: "Dear " + x.text, all: x, twice: x.whole * 2}',
            "entries": "if n > limit then get entries(x.accounts) else []",
            "picked": table("F", ["> limit", "x.text"], ["-", "x.whole"], inputs=["n"]),
            "clash": table("A", ["-", "x.text"], ["50", "x.day"], inputs=["n - limit"]),
        }
        decisions = (decision(f"d_{name}", each, "limit", inputs=("x", "n")) for name, each in logic.items())
        return saved(tmp_path, decision("limit", str(limit)), *decisions, inputs=("x", "n"))

    old = model(1)
    with quietly():
        loaded = va.load_model(old)
        traces = [loaded.evaluate(request(n), at=builders.at(n * 7200)).trace for n in range(60)]
        archive = builders.archive_of(tmp_path, *traces, models=[old])
        conflict = archive.cases().select("trace_id", **{"x.accounts.NL91ABNA": 1})
        result = archive.replay(model(4), inputs=conflict)
    planted = [
        "Zebediah",
        "987654",
        "1975308",
        "3.14",
        "1984-07",
        "Quillon",
        "555123",
        "NL91ABNA",
        "777001",
        "44221",
        "Wexford",
    ]

    def shown(**options):
        html = archive.report(tmp_path / "r.html", replay=result, **options).read_text("utf-8")
        page = parsed(html)
        for unread in page.xpath("//details[@class='sql'] | //code[string-length() > 30]"):  # SQL, and hashes
            unread.drop_tree()
        told = " ".join([text(page), *page.xpath("//@title | //@aria-label")]).replace(",", "")
        return [each for each in (*planted, "true", "false") if re.search(rf"\b{re.escape(each)}", told)]

    assert shown() == []
    assert set(shown(values=True)) >= {*planted, "false"}


def test_a_field_that_is_dropped_or_never_given(tmp_path):
    old, new = (
        saved(tmp_path, decision("out", f"if x > 9 then {{rare: 1}} else {{a: 1{more}}}")) for more in (', b: "k"', "")
    )
    result = recorded(tmp_path, old, [1]).replay(new)
    assert of_class(front(result), "group") == ["out.b: k → null (100% of the 1 answered that were k) 1"]
    assert "No trace has this result" in Matrix.of(result, "out.rare").html()
