"""The results that Verdict's own tests assert for its published models."""

import json

import verdict_analytics as va


def fault(model, case):
    run = model.evaluate(case["inputs"], case.get("decision"), case.get("service"), case.get("agent_answers"))
    if "expected_error" in case:
        return None if case["expected_error"] in (run.error or "") and run.outputs == {} else run.error or "no error"
    outputs = run.outputs
    if case.get("partial"):
        outputs = {name: {key: outputs[name][key] for key in entries} for name, entries in case["expected"].items()}
    if run.error or json.dumps(outputs, sort_keys=True) != json.dumps(case["expected"], sort_keys=True):
        return run.error or outputs
    if missing := [code for code in case.get("expected_diagnostics", ()) if code not in " ".join(run.diagnostics)]:
        return missing
    notes = {node["decision_id"]: node.get("annotations", {}) for node in run.trace["root"]["children"]}
    if any(notes[name] | wanted != notes[name] for name, wanted in case.get("expected_annotations", {}).items()):
        return notes
    return None


def test_every_published_case_holds(shared):
    folder = shared / "verdict/models"
    cases = json.loads((folder / "cases.json").read_bytes())
    models = {name: va.load_model(folder / name) for name in {case["model"] for case in cases}}
    faults = {case["name"]: fault(models[case["model"]], case) for case in cases}
    assert len(faults) == 88
    assert {name: found for name, found in faults.items() if found is not None} == {}
