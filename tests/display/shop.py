"""A model small enough to count by hand: a parcel's carrier by weight, and an agent that reads the order's note."""

import json

import verdict_analytics as va
from tests.builders import archive_of, at
from tests.model.documents import agent, decision, document, table

CARRIERS = table(
    "UNIQUE",
    ["<= 2", '"post"'],
    ["(2..8]", '"van"'],
    ["> 100", '"freight"'],
    inputs=("Order.kg",),
    outputs=({"name": "carrier", "default_value": '"ask"'},),
    ids=("light", "medium", "DecisionRule_0x1k9"),
)
CARRIERS["rules"][2]["description"] = "Pallets only"
RISK = agent("Is this risky? {{.note}}", (("note", "Order.note"),), {"enumeration": ["low", "high"]})
SHOP = document(
    decision("Risk", RISK, inputs=("Order",), id="risk", variable={"name": "Risk"}),
    decision("Carrier", CARRIERS, inputs=("Order",), id="carrier", variable={"name": "Carrier"}),
    inputs=("Order",),
    id="shop",
    version="1",
)


def order(kg, *, day=0, note="fragile", **more):
    return {"kg": kg, "note": note, **more}, at(86400 * day)


def shop_archive(folder, orders, model=SHOP, *, held=True, extra=()):
    """Each agent call has 1,000 tokens in and 100 out on claude-sonnet-4-5: $0.0045 at $3 and $15 per million."""
    path = folder / "shop.vdj"
    path.write_text(json.dumps(model))
    loaded, traces = va.load_model(path), []
    for inputs, when in orders:
        traces.append(loaded.evaluate({"Order": inputs}, agent_answers={"risk": "low"}, at=when).trace)
        for node in traces[-1]["root"]["children"]:
            if node["node_kind"] == "agentDecision":
                node["annotations"]["agent_tokens"] = {"input": 1000, "output": 100, "model": "claude-sonnet-4-5"}
    return archive_of(folder, *traces, *extra, models=[path] if held else [])


def trace_of(archive, kg):
    return archive.trace(archive.find(kg)["trace_id"][0])
