"""Our traces against those of a simulation of the loan model that shares no code with the evaluator."""

import importlib.util
import json
import sys

import pytest

import verdict_analytics as va

TELEMETRY = {"agent_attempts", "agent_session_ref", "agent_tokens"}


@pytest.fixture(scope="module")
def reference(shared):
    spec = importlib.util.spec_from_file_location("loan_reference", shared / "loan/reference.py")
    module = sys.modules.setdefault(spec.name, importlib.util.module_from_spec(spec))
    spec.loader.exec_module(module)
    return module


def comparable(node):
    kept = {key: value for key, value in node.items() if key not in ("started_at", "duration_ns")}
    if "annotations" in kept:
        notes = {key: value for key, value in kept["annotations"].items() if key not in TELEMETRY}
        kept["annotations"] = notes | ({"error": "the agent failed"} if "error" in notes else {})
    if "root" in kept:
        kept["root"] = comparable(kept["root"])
    if "children" in kept:
        kept["children"] = [comparable(child) for child in kept["children"]]
    return kept


def in_verdicts_order(trace):
    """The simulation lists `repayment` first. Verdict takes the smallest ready id, which is `credit_rating`."""
    children = trace["root"]["children"]
    children[:2] = sorted(children[:2], key=lambda child: child["decision_id"])
    return trace


@pytest.mark.parametrize("version", ["CURRENT", "CANDIDATE"])
def test_same_trees_outputs_and_annotations(reference, tmp_path, version):
    policy = getattr(reference, version)
    (tmp_path / "loan.dmn").write_bytes(policy.dmn())
    model = va.load_model(tmp_path / "loan.dmn")
    for case in reference.cases(600, 1, policy):
        answers = {} if case["agent_failed"] else {"risk_tier": case["agent_answer"]}
        run = model.evaluate({"Applicant": case["Applicant"], "Loan": case["Loan"]}, agent_answers=answers)
        expected = in_verdicts_order(reference.trace(policy, case))
        ours, theirs = (json.dumps(comparable(trace), sort_keys=True) for trace in (run.trace, expected))
        assert ours == theirs
