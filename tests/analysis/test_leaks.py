import pytest

import verdict_analytics as va
from tests.analysis.evaluated import evaluated
from tests.builders import archive_of, node, trace
from tests.model.documents import agent, bkm, decision, document, invocation, table

REQUESTS = [{"A": {"age": 30 + n, "notes": f'SECRET "{n}"'}, "pin": f"SECRET-{n}"} for n in range(3)]
REQUESTS.append({"A": {"age": 40, "notes": None}, "pin": None})
BINDINGS = (("notes", "A.notes"), ("code", "pin"))


def leaks(folder, *decisions, redact, bkms=(), **options):
    model = document(*decisions, inputs=("A", "pin"), bkms=bkms)
    frame = evaluated(folder, model, REQUESTS, redact=redact, answers={"ask": 1}, **options).redaction_leaks()
    assert "SECRET" not in frame.write_csv()
    return set(frame.select("decision_id", "location", "field", "evidence", "traces").rows())


def reads(name, logic, **more):
    return decision(name, logic, inputs=("A", "pin"), **more)


AGENT = (reads("age", "A.age"), reads("ask", agent("Notes: {{ .notes }}", BINDINGS)))


def test_a_redacted_binding_shows_in_the_prompt_and_in_other_nodes(tmp_path):
    assert leaks(tmp_path, *AGENT, redact=["notes"]) == {
        ("age", "inputs", "A.notes", "copied", 3),
        ("ask", "prompt", None, "same text", 3),
    }


def test_without_the_model_the_name_leads_to_the_value(tmp_path):
    with pytest.warns(va.VerdictAnalyticsWarning, match="sought by name"):
        found = leaks(tmp_path, *AGENT, redact=["notes"], with_model=False)
    assert found == {("age", "inputs", "A.notes", "same name", 3), ("ask", "prompt", None, "same text", 3)}


def test_without_the_model_or_the_value_an_agent_may_have_it(tmp_path):
    with pytest.warns(va.VerdictAnalyticsWarning, match="sought by name"):
        found = leaks(tmp_path, *AGENT, redact=["A"], with_model=False)
    assert found >= {("ask", "inputs", "notes", "possible", 3), ("ask", "prompt", None, "possible", 4)}


def test_a_value_that_shows_nowhere_else_is_traced_through_the_model(tmp_path):
    columns = table("F", ["-", "-", "-", "1"], inputs=("A.age", "A.age * 2", "pin"))
    call = reads("call", invocation("band", ("who", "A")), knowledge=["band"])
    band = bkm("band", ["who"], table("F", ["-", "1"], inputs=("who.age",)))
    assert leaks(tmp_path, reads("t", columns), call, *AGENT, bkms=[band], redact=["A", "who", "notes"]) >= {
        ("t", "input_values", "A.age", "copied", 4),
        ("t", "input_values", "A.age * 2", "derived", 4),
        ("band", "input_values", "who.age", "copied", 4),
        ("age", "output", None, "copied", 4),
        ("ask", "prompt", None, "copied", 4),
    }


def test_redaction_that_holds_has_no_leak(tmp_path):
    quiet = reads("ask", agent("{{ if .code }}Has a code.{{ end }} {{ .notes }}", BINDINGS))
    other = reads("t", table("F", ["-", "1"], inputs=("A.age",)))
    assert leaks(tmp_path, quiet, other, reads("long", "string length(pin) > 3"), redact=["pin", "code"]) == set()


def test_an_error_that_quotes_the_value(tmp_path):
    first = node("a", output=1, inputs={"A": {"iban": "SECRET-1"}})
    failed = node("b", inputs={"iban": "[redacted]"}, error="cannot parse SECRET-1")
    archive = archive_of(tmp_path, trace(first, failed), trace(first, when=60))
    with pytest.warns(va.VerdictAnalyticsWarning, match="sought by name"):
        found = archive.redaction_leaks().select("redacted", "decision_id", "location", "traces")
    assert found.rows() == [("iban", "a", "inputs", 1), ("iban", "b", "error", 1)]
    assert archive.where(since="2026-03-05T10:01:00Z").redaction_leaks().is_empty()
