"""The columnar path, the interpreter, reuse and recomputing all give what `model.evaluate` gives, on every row."""

import json
import random
import re
from collections import Counter

import numpy as np
import polars as pl
import pytest

from tests import builders
from tests.model.documents import decision, load
from tests.replay import generated
from tests.replay.recording import interpreter_only, outputs, quietly, saved, traces
from verdict_analytics.engine.columnar import boxed, operators
from verdict_analytics.engine.columnar.documents import Documents
from verdict_analytics.engine.columnar.vectors import Json, Unsupported
from verdict_analytics.ingest.values import decode, json_text
from verdict_analytics.replay.compare import same_value


def columnar(model, requests):
    """The last decision's value and rules in each row, or None for a row that is left to the interpreter."""
    program = model._program
    documents = Documents(pl.Series([json_text(decode(json.dumps(r))) for r in requests]))
    scope = {name: Json(documents, (name,)) for name in ("x", "r")}
    clock = pl.repeat(int(builders.START.timestamp()) * 10**9, len(requests), dtype=pl.Int64, eager=True)
    try:
        found = boxed.evaluate(
            program, program.plan(), program.decisions[-1].logic, scope, np.ones(len(requests), bool), clock
        )
    except Unsupported:
        return [None] * len(requests)
    codes = [0] * len(requests) if found.rules.codes is None else found.rules.codes
    doubted = sum(found.doubts.values(), np.zeros(len(requests)))
    return [
        None if doubted[n] else (json.loads(found.texts[n]), found.rules.values[codes[n]]) for n in range(len(requests))
    ]


def check_logic(seed):
    rng = random.Random(seed)
    writer, requests = generated.Writer(rng), [generated.request(rng) for _ in range(40)]
    kind = rng.choice("nnnsbd")
    logic = writer.table(kind) if seed % 2 else writer.feel(kind, 3)
    with quietly():
        model = load(decision("d", logic, inputs=("x", "r")), inputs=("x", "r"))
    settled = 0
    for request, found in zip(requests, columnar(model, requests), strict=True):
        if found is not None:
            run = model.evaluate(request, at=builders.START)
            rules = run.trace["root"]["children"][0].get("annotations", {}).get("matched_rules")
            expected = run.error, json.dumps(run.outputs.get("d"), sort_keys=True), rules and tuple(rules)
            assert (None, json.dumps(found[0], sort_keys=True), found[1] or (rules and ())) == expected, (
                seed,
                found,
                expected,
                logic,
                request,
            )
            settled += 1
    return settled


@pytest.mark.parametrize("few_values", [0, operators.FEW_VALUES])
def test_compiled_logic_gives_the_interpreters_digits_and_rules(few_values, monkeypatch):
    monkeypatch.setattr(operators, "FEW_VALUES", few_values)  # at 0, nothing is done value by value that has a lane
    settled = sum(check_logic(seed + few_values) for seed in range(150))
    assert settled > 150 * 40 / 2


@pytest.mark.parametrize(
    "text",
    [
        "r.m * 1.1 - r.i / 3",
        "decimal(r.m * (0.005 + 0.005 / (exp(r.i * log(1.005)) - 1)), 2)",
        "if r.m >= 0.95 and not(r.b) then max(r.m, 7.5) else floor(r.m / 7)",
        'r.s in ("a", "b") or starts with(r.s, "Z") or r.m in [1..100)',
        'years and months duration(date(r.d), today()).years >= 18 and date(r.d) + duration("P1M") < today()',
        "{net: r.m / 1.2, tags: [r.s + r.d, string length(r.s)]}",
    ],
)
def test_everyday_expressions_seldom_need_the_interpreter(text):
    rng = random.Random(1)
    fields = [
        {"m": rng.randrange(101, 9000, 14) / 10, "i": rng.randint(1, 90), "b": rng.random() < 0.5} for _ in range(100)
    ]
    requests = [
        {"r": each | {"s": rng.choice(("a", "Zug")), "d": f"{rng.randint(1990, 2020)}-01-31"}} for each in fields
    ]
    model = load(decision("d", text, inputs=("x", "r")), inputs=("x", "r"))
    expected = [(model.evaluate(request, at=builders.START).outputs["d"], None) for request in requests]
    settled = [(found, wanted) for found, wanted in zip(columnar(model, requests), expected, strict=True) if found]
    assert len(settled) >= 85 and all(found == wanted for found, wanted in settled)  # the rest lie between two floats


def code(error):
    return error and re.findall(r"VERDICT_\w+|$", error)[0]


def expected_rows(before, after):
    """Status and outputs from two traces of one request."""

    def failure(trace):
        return {(n["decision_id"], code(n["error"])) for n in trace["root"].get("children", ()) if "error" in n}

    old, new = before["root"]["output"], after["root"]["output"]
    if new is None:
        return "unchanged" if failure(before) & failure(after) else "failed", None
    return "unchanged" if same_value(old, new) else "changed", new


def check_models(folder, seed, rows=40):
    rng = random.Random(seed)
    old, new = (saved(folder, each) for each in generated.model_pair(rng))
    requests = [generated.request(rng) for _ in range(rows)]
    answers = [{"d2": rng.choice(generated.ANSWERS)} if rng.random() < 0.8 else None for _ in requests]
    with quietly():
        before, after = (traces(model, requests, answers=answers) for model in (old, new))
        archive = builders.archive_of(folder, *before, models=[old])
        results = [archive.replay(new), archive.replay(new, recompute=True)]
        with interpreter_only():
            results.append(archive.replay(new))
        assert archive.replay(old, recompute=True).summary()["unchanged"] == rows, seed
        tried = generated.ANSWERS if results[0].summary()["agent_stale"] else ()
        options = [traces(new, requests, answers=[{"d2": answer}] * rows) for answer in tried]
    for result in results:
        for n, row in enumerate(result.traces.iter_rows(named=True)):
            if row["reason"] == "no_agent_answer" and before[n]["root"].get("error"):
                continue  # the recording failed before it reached the agent
            assert (row["status"], outputs(result)[n]) == expected_rows(before[n], after[n]), (seed, n, row)
            if row["agent_stale"]:
                varies = not all(same_value(each[n]["root"]["output"], after[n]["root"]["output"]) for each in options)
                assert row["depends_on_agent"] == varies, (seed, n)
        assert result.traces.equals(results[0].traces), seed
        assert result.decisions.drop("path").equals(results[0].decisions.drop("path")), seed
    return Counter(results[0].summary()["evaluations"]) + Counter(results[0].traces["status"])


def test_generated_models_replay_as_they_evaluate(tmp_path_factory):
    seen = sum((check_models(tmp_path_factory.mktemp("pair"), seed) for seed in (1, 7, 29, 37, 39)), Counter())
    assert all(seen[kind] for kind in ("reused", "columnar", "interpreter", "agent", "changed", "unchanged", "failed"))


def variations(value, rng):
    if isinstance(value, dict):
        return {key: variations(item, rng) for key, item in value.items() if rng.random() > 0.05}
    if rng.random() < 0.08:
        return rng.choice(generated.ODD)
    return (
        rng.choice((value, value + 1, value * 2, value / 3, value - 0.5, 0)) if type(value) in (int, float) else value
    )


def test_the_published_models_agree_on_both_paths(shared, tmp_path):
    folder, rng, made = shared / "verdict/models", random.Random(3), {}
    for number, case in enumerate(json.loads((folder / "cases.json").read_text())):
        requests = [case["inputs"], *(variations(case["inputs"], rng) for _ in range(3))]
        entry = {key: case[key] for key in ("decision", "service") if key in case}
        answers = [case.get("agent_answers")] * len(requests)
        made.setdefault(case["model"], []).extend(
            traces(folder / case["model"], requests, first=5 * number, answers=answers, **entry)
        )
    assert len(made) >= 7
    with quietly():
        archive = builders.archive_of(
            tmp_path, *(t for each in made.values() for t in each), models=[folder / name for name in made]
        )
        for name, each in made.items():
            quick = archive.replay(folder / name, recompute=True)
            with interpreter_only():
                exact = archive.replay(folder / name, recompute=True)
            assert quick.summary()["unchanged"] == len(each), name
            assert quick.decisions.drop("path").equals(exact.decisions.drop("path")), name
            assert quick.decisions["rules_after"].equals(quick.decisions["rules_before"], check_names=False), name
