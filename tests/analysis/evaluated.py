"""Archives of traces that the evaluator wrote, for tests that need a model behind them."""

import json

import verdict_analytics as va
from tests.builders import archive_of, at


def evaluated(folder, document, requests, *, start=0, redact=(), answers=None, with_model=True):
    """A trace per request, a second apart. `redact` names top-level inputs, as Verdict's setting does."""
    path = folder / f"model{start}.vdj"
    path.write_text(json.dumps(document))
    model = va.load_model(path)
    traces = [model.evaluate(each, agent_answers=answers, at=at(start + n)).trace for n, each in enumerate(requests)]
    nodes = [trace["root"] for trace in traces]
    for node in nodes:
        nodes += node.get("children", ())
        node.get("inputs", {}).update({name: "[redacted]" for name in redact if name in node.get("inputs", ())})
    return archive_of(folder, *traces, models=[path] if with_model else [])
