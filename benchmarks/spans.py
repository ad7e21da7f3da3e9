"""Synthetic OpenTelemetry spans in any number, and a `json` and pandas script that reads them.

A request is four spans: its root, a database query, and two LLM calls with a prompt and an answer. A line is one
export of 512 spans, as the SDKs' batch processor writes it.
"""

import json
import random
import time
from pathlib import Path

_BATCH = 512
_START_NS = 1_790_000_000 * 10**9
_LLMS = [("anthropic", "claude-sonnet-4-5-20250929"), ("openai", "gpt-4o-2024-08-06"), ("openai", "gpt-5-mini")]


def _attributes(values: dict[str, object]) -> str:
    typed = {key: {"intValue" if type(value) is int else "stringValue": str(value)} for key, value in values.items()}
    return json.dumps([{"key": key, "value": value} for key, value in typed.items()], separators=(",", ":"))


def _call(rng: random.Random) -> str:
    (provider, model), sent = rng.choice(_LLMS), rng.randrange(200, 8000)
    said = json.dumps([{"role": "user", "parts": [{"type": "text", "content": rng.randbytes(100).hex()}]}])
    return _attributes(
        {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": provider,
            "gen_ai.request.model": model,
            "gen_ai.request.max_tokens": 1024,
            "gen_ai.input.messages": said,
            "gen_ai.output.messages": said,
            "gen_ai.response.model": model,
            "gen_ai.response.id": rng.randbytes(12).hex(),
            "gen_ai.usage.input_tokens": sent,
            "gen_ai.usage.output_tokens": rng.randrange(10, 900),
            "gen_ai.usage.cache_read.input_tokens": rng.choice([0, sent // 2]),
            "team": rng.choice(["risk", "support", "sales"]),
        }
    )


def write_spans(path: Path, count: int) -> Path:
    rng = random.Random(3)
    calls = [_call(rng) for _ in range(5000)]
    root = _attributes({"http.request.method": "POST", "http.route": "/review", "http.response.status_code": 200})
    query = _attributes({"db.system.name": "postgresql", "db.query.text": "select * from applicants where id = $1"})
    resource = _attributes({"service.name": "reviews", "telemetry.sdk.language": "python", "service.version": "1.4"})
    with path.open("w", encoding="utf-8") as file:
        for first in range(0, count, _BATCH):
            spans = []
            for number in range(first, min(first + _BATCH, count), 4):
                trace_id, root_id, at = rng.randbytes(16).hex(), rng.randbytes(8).hex(), _START_NS + number * 2 * 10**9
                for attributes in (query, rng.choice(calls), rng.choice(calls), root):
                    ids = root_id if attributes is root else f'{rng.randbytes(8).hex()}","parentSpanId":"{root_id}'
                    spans.append(
                        f'{{"traceId":"{trace_id}","spanId":"{ids}","name":"step","kind":3,"startTimeUnixNano":"{at}",'
                        f'"endTimeUnixNano":"{at + 10**9}","attributes":{attributes},"status":{{"code":1}}}}'
                    )
            scope = f'{{"scope":{{"name":"app"}},"spans":[{",".join(spans)}]}}'
            file.write(f'{{"resourceSpans":[{{"resource":{{"attributes":{resource}}},"scopeSpans":[{scope}]}}]}}\n')
    return path


def pandas_spans(path: str, out: str) -> dict:
    """Keeps the same columns as we do, in the current names alone."""
    start = time.perf_counter()
    import pandas as pd

    kept = ["provider.name", "response.model", "usage.input_tokens", "usage.output_tokens"]
    kept = [f"gen_ai.{name}" for name in (*kept, "usage.cache_read.input_tokens")] + ["team", "service.name"]
    rows = []
    with Path(path).open(encoding="utf-8") as file:
        for line in file:
            for resource in json.loads(line)["resourceSpans"]:
                shared = _plain(resource["resource"]["attributes"])
                for span in (span for scope in resource["scopeSpans"] for span in scope["spans"]):
                    values = shared | _plain(span["attributes"])
                    ids = {name: span.get(name) for name in ("traceId", "spanId", "parentSpanId", "startTimeUnixNano")}
                    rows.append(ids | {name: values.get(name) for name in kept})
    frame = pd.DataFrame(rows).drop_duplicates(["traceId", "spanId"])
    for name in ["startTimeUnixNano", *kept[2:5]]:
        frame[name] = pd.to_numeric(frame[name])
    frame.to_parquet(out)
    return {"seconds": time.perf_counter() - start, "answer": len(frame)}


def _plain(attributes: list[dict]) -> dict:
    return {each["key"]: next(iter(each["value"].values())) for each in attributes}
