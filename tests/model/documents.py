"""Small models for tests, written as VDJ."""

import json
from pathlib import Path

import verdict_analytics as va
from verdict_analytics.model.read import read_model

DATA = Path(__file__).resolve().parents[2] / "data"
DMN = DATA / "models/working_capital-1.0.dmn"
VDJ = DATA / "models/working_capital-1.1.vdj"


def boxed(logic):
    return {"kind": "literalExpression", "text": logic} if isinstance(logic, str) else logic


def table(policy, *rules, inputs=("x",), outputs=({},), ids=()):
    """Each rule is its input cells followed by its output cells."""
    rows = [{"when": rule[: len(inputs)], "then": rule[len(inputs) :]} for rule in rules]
    for row, rule_id in zip(rows, ids, strict=False):
        row["id"] = rule_id
    columns = [{"expression": text} for text in inputs]
    return {"kind": "decisionTable", "hit_policy": policy, "inputs": columns, "outputs": outputs, "rules": rows}


def context(*entries):
    return {"kind": "context", "entries": [{"variable": {"name": n}, "value": boxed(v)} for n, v in entries]}


def invocation(called, *bindings):
    arguments = [{"parameter": {"name": name}, "value": boxed(value)} for name, value in bindings]
    return {"kind": "invocation", "called": called, "bindings": arguments}


def function(parameters, body):
    return {"kind": "functionDefinition", "parameters": [{"name": name} for name in parameters], "body": boxed(body)}


def agent(prompt="{{.v}}", bindings=(("v", "x"),), output_type=None, validator="", **policy):
    inputs = [{"name": name, "feel": feel} for name, feel in bindings]
    spec = {"prompt_template": prompt, "input_bindings": inputs, "output_type": output_type, "validator": validator}
    return {"kind": "agentDecision", "id": "the_agent", "agent": spec | {"policy": policy}}


def decision(name, logic, *requires, inputs=("x",), knowledge=(), **fields):
    needs = {"required_inputs": list(inputs), "required_decisions": requires, "required_knowledge": knowledge}
    return {"name": name, "logic": boxed(logic)} | needs | fields


def bkm(name, parameters, body, knowledge=()):
    return {"name": name, "encapsulated_logic": function(parameters, body), "required_knowledge": knowledge}


def document(*decisions, inputs=("x",), bkms=(), services=(), **fields):
    data = [{"name": item} if isinstance(item, str) else item for item in inputs]
    parts = {"decisions": decisions, "business_knowledge_models": bkms, "decision_services": services}
    return {"id": "m", "input_data": data} | parts | fields


def read(*decisions, **parts):
    return read_model(json.dumps(document(*decisions, **parts), indent=1).encode(), "m.vdj")


def load(*decisions, **parts):
    return va.load_model(read(*decisions, **parts))
