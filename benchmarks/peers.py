"""What a user would run instead. Each gives its answer, so that it can be checked against ours."""

import json
import time
from itertools import cycle, islice
from pathlib import Path


def pandas_ingest(source: str, target: str) -> dict:
    """A node per row, with no validation and no check for duplicates."""
    import pandas as pd

    rows, traces = [], 0
    for path in sorted(Path(source).iterdir()) if Path(source).is_dir() else [Path(source)]:
        with path.open(encoding="utf-8") as file:
            for line in file:
                traces += 1
                pending = [(json.loads(line)["root"], None)]
                while pending:
                    node, parent = pending.pop()
                    pending += [(child, len(rows)) for child in node.pop("children", ())]
                    rules = node.get("annotations", {}).get("matched_rules")
                    free = {key: json.dumps(node.get(key)) for key in ("inputs", "output", "annotations")}
                    rows.append(node | free | {"trace": traces, "parent": parent, "matched_rules": rules})
    frame = pd.DataFrame(rows)
    frame.assign(started_at=pd.to_datetime(frame.started_at, format="ISO8601")).to_parquet(target, compression="zstd")
    return {"answer": traces}


def duckdb_rule_hits(source: str) -> dict:
    """The JSON read in place, with only the one field declared, which is DuckDB's fastest way."""
    shape = "STRUCT(children STRUCT(annotations STRUCT(matched_rules VARCHAR[]))[])"
    return _on_json(
        f"""with nodes as (select unnest(root.children) as node from read_json($1, columns = {{root: '{shape}'}})),
        matches as (select unnest(node.annotations.matched_rules) as rule_id from nodes)
        select rule_id, count(*) from matches group by all""",
        source,
    )


def duckdb_declines_by_sector(source: str) -> dict:
    shape = "STRUCT(output JSON, children STRUCT(inputs STRUCT(Business STRUCT(sector VARCHAR)))[])"
    return _on_json(
        f"""select root.children[1].inputs.Business.sector, count(*) from read_json($1, columns = {{root: '{shape}'}})
        where root.output ->> 'Outcome' = 'decline' group by all""",
        source,
    )


def _on_json(question: str, source: str) -> dict:
    import duckdb

    duckdb.execute("set enable_progress_bar = false")
    start = time.perf_counter()
    rows = duckdb.execute(question, [source]).fetchall()
    return {"seconds": time.perf_counter() - start, "answer": dict(rows)}


# The candidate model for ZEN, which has no PRIORITY policy: Outcome's rules stand in order of priority instead.
_TABLES = {
    "band": (
        ["business.sector"],
        ['"healthcare","professional services"', '"stable"'],
        ['"manufacturing","retail","e-commerce"', '"cyclical"'],
        ["", '"volatile"'],
    ),
    "record": (
        ["business.months_trading", "business.late_payments"],
        ["< 12", "", '"new"'],
        ["", "0", '"clean"'],
        ["", "[1..3]", '"patchy"'],
        ["", "> 3", '"poor"'],
    ),
    "screen": (
        ["request.purpose", "len(letter)"],
        ['"investment"', "", '"speculative"'],
        ["", "< 60", '"unclear"'],
        ['"equipment","inventory","payroll"', "", '"sound"'],
        ["", "", '"unclear"'],
    ),
    "outcome": (
        ["exposure", "record", "band", "answer ?? screen"],
        ["> 3.5", "", "", "", '"decline"'],
        ["", '"poor"', "", "", '"decline"'],
        ["", "", "", '"speculative"', '"decline"'],
        ["> 1", '"new"', '"volatile"', "", '"refer"'],
        ["", "", "", '"unclear"', '"refer"'],
        ["<= 2.5", '"clean"', "", '"sound"', '"approve"'],
        ["<= 1.5", '"new","patchy"', '"stable","cyclical"', '"sound"', '"approve"'],
        ["", "", "", "", '"refer"'],
    ),
}
_EXPOSURE = "round(1200 * (request.amount + business.other_debt) / business.annual_revenue) / 100"
_RATE = '8.25 + (band == "cyclical" ? 0.75 : band == "volatile" ? 2 : 0) + (record == "clean" ? 0 : 1.5)'


def _zen_graph() -> dict:
    def formula(key: str, value: str) -> tuple[str, dict]:
        return "expressionNode", {"expressions": [{"id": key, "key": key, "value": value}]}

    def table(key: str, fields: list[str], *rows: list[str]) -> tuple[str, dict]:
        columns = [{"id": f"c{n}", "name": field, "field": field} for n, field in enumerate([*fields, key])]
        rules = [{"_id": str(r)} | {f"c{n}": cell for n, cell in enumerate(row)} for r, row in enumerate(rows)]
        return "decisionTableNode", {
            "hitPolicy": "first",
            "inputs": columns[:-1],
            "outputs": columns[-1:],
            "rules": rules,
        }

    steps = [
        formula("exposure", _EXPOSURE),
        *(table(key, *rows) for key, rows in _TABLES.items()),
        formula("rate", _RATE),
    ]
    nodes = [{"type": kind, "content": content | {"passThrough": True}} for kind, content in steps]
    nodes = [{"type": "inputNode"}, *nodes, {"type": "outputNode"}]
    return {
        "nodes": [node | {"id": str(n), "name": str(n)} for n, node in enumerate(nodes)],
        "edges": [{"id": f"e{n}", "sourceId": str(n), "targetId": str(n + 1)} for n in range(len(nodes) - 1)],
    }


def zen_replay(requests: str, count: str) -> dict:
    """Batch evaluation alone is timed: the inputs are already in memory, and the comparison is not counted."""
    import zen

    engine = zen.ZenEngine({"loader": {"type": "static", "content": {"model": _zen_graph()}}})
    day = [json.loads(line) for line in Path(requests).read_text(encoding="utf-8").splitlines()]
    rows, seconds, changed = islice(cycle(day), int(count)), 0.0, 0
    while batch := list(islice(rows, 5000)):
        asked = [{"key": "model", "context": row["context"]} for row in batch]
        start = time.perf_counter()
        answers = engine.evaluate_batch(asked)
        seconds += time.perf_counter() - start
        for row, answer in zip(batch, answers, strict=True):
            result = answer["data"]["result"]
            changed += row["recorded"] != {"Outcome": result["outcome"], "Annual Rate": result["rate"]}
    return {"seconds": seconds, "answer": changed}
