"""In each dialect the compiled path gives the interpreter's value and null conditions, or leaves the row to it."""

import json
import random
from decimal import Decimal

import numpy as np
import polars as pl
import pytest

from tests import builders
from tests.model.documents import bkm, decision, read, table
from tests.replay import generated
from verdict_analytics.engine.columnar import boxed, operators
from verdict_analytics.engine.columnar.documents import Documents
from verdict_analytics.engine.columnar.vectors import Json, Unsupported
from verdict_analytics.engine.evaluation import Evaluation
from verdict_analytics.engine.program import Program
from verdict_analytics.feel.convert import from_python, to_wire
from verdict_analytics.feel.dialects import DMN, VERDICT

NOW = int(builders.START.timestamp()) * 10**9
NAMES = ("x", "r")
ROUNDINGS = ("decimal", "floor", "ceiling", "round up", "round down", "round half up", "round half down")


@pytest.fixture(autouse=True)
def no_shortcut_for_few_values(monkeypatch):
    monkeypatch.setattr(operators, "FEW_VALUES", 0)


def compiled(program, requests):
    """By row: the value as JSON text and whether a null condition took `then`. Rows in doubt are left out."""
    documents = Documents(pl.Series([json.dumps(request, separators=(",", ":")) for request in requests]))
    scope = {name: Json(documents, (name,), program.dialect.inputs_as_written) for name in NAMES}
    clock, rows = pl.Series([NOW] * len(requests)), np.ones(len(requests), bool)
    try:
        found = boxed.evaluate(program, program.plan(), program.decisions[-1].logic, scope, rows, clock)
    except Unsupported:
        return {}
    settled = np.flatnonzero(sum(found.doubts.values(), np.zeros(len(requests))) == 0).tolist()
    return {n: (canonical(json.loads(found.texts[n])), bool(found.null_conditions[n])) for n in settled}


def canonical(value):
    return json.dumps(to_wire(from_python(value)), sort_keys=True)


def interpreted(program, request):
    evaluation = Evaluation(program, now=NOW)
    (value,) = evaluation.results(program.plan(), from_python(request, as_written=program.dialect.inputs_as_written))
    return canonical(to_wire(value)), evaluation.runtime.null_conditions > 0


def agreed(logic, requests, dialect, bkms=()):
    """The rows that the compiled path settles, each checked against the interpreter."""
    knowledge = [each["name"] for each in bkms]
    program = Program(read(decision("d", logic, inputs=NAMES, knowledge=knowledge), inputs=NAMES, bkms=bkms), dialect)
    found = compiled(program, requests)
    for n, result in found.items():
        assert result == interpreted(program, requests[n]), (logic, requests[n])
    return found


def beside(rng, exact):
    """A number's nearest float, one of that float's neighbours, or something a cent away."""
    number = float(exact)
    return rng.choice((number, number, np.nextafter(number, 0), np.nextafter(number, 1e9), round(number + 0.01, 2)))


def boundary_case(rng):
    rate, sign = Decimal(rng.randint(1, 99)) / 100, rng.choice(("<", "<=", "=", ">=", ">"))
    form, exact = rng.choice(
        [
            (f"x * {rate}", lambda x: x * rate),
            (f"x + {rate} + 0.1", lambda x: x + rate + Decimal("0.1")),
            ("x / 12 * 12", lambda x: x),
            (f"x / 100 * {rate * 100:f}", lambda x: x * rate),
            (f"(x * x) ** 0.5 * {rate}", lambda x: x * rate),
            (f"(1 + {rate} / 100) ** (x / 1000 + 0.5)", lambda x: (1 + rate / 100) ** (x / 1000 + Decimal("0.5"))),
            (f"mean(x, {rate})", lambda x: (x + rate) / 2),
        ]
    )
    amounts = [Decimal(rng.randint(1, 90_000)) / rng.choice((1, 1, 100)) for _ in range(30)]
    requests = [{"x": float(x), "r": float(beside(rng, exact(x)))} for x in amounts]
    logic = rng.choice((f"{form} {sign} r", table("F", [f"{sign} r", "1"], ["[r..r + 1)", "2"], inputs=[form])))
    return logic, requests


def tie_case(rng):
    form = rng.choice(("x", "x / 100", "x / 1000", "x * 0.075", "x * 0.005", "x / 12 * 6", "x / 8", "-x * 0.1"))
    amounts = [5 * rng.randint(-4000, 4000) / rng.choice((1, 1, 5, 10, 1000)) for _ in range(30)]
    return f"{rng.choice(ROUNDINGS)}({form}, {rng.choice((0, 1, 2))})", [{"x": x, "r": 0} for x in amounts]


def generated_case(rng):
    writer, kind = generated.Writer(rng), rng.choice("nnnsbd")
    logic = writer.table(kind) if rng.random() < 0.5 else writer.feel(kind, 3)
    return logic, [generated.request(rng) for _ in range(30)]


@pytest.mark.parametrize("dialect", [VERDICT, DMN])
@pytest.mark.parametrize("case", [boundary_case, tie_case, generated_case])
def test_seeded_cases(case, dialect, seeds=range(40)):
    settled = sum(len(agreed(*case(random.Random(seed)), dialect)) for seed in seeds)
    assert settled > len(seeds) * 30 / 8  # or agreement would prove little


@pytest.mark.parametrize("case", [boundary_case, tie_case])
def test_the_cases_are_close_enough_for_the_dialects_to_differ(case):
    def differs(logic, requests):
        programs = [Program(read(decision("d", logic, inputs=NAMES), inputs=NAMES), each) for each in (VERDICT, DMN)]
        return any(interpreted(programs[0], request) != interpreted(programs[1], request) for request in requests)

    assert sum(differs(*case(random.Random(seed))) for seed in range(15)) >= 3


@pytest.mark.parametrize("dialect", [VERDICT, DMN])
@pytest.mark.parametrize(
    "logic",
    [
        "if x > 1 then 1 else if r then 2 else 3",
        "r or (if x > 1 then true else false)",
        "{high: x > 1, each: for k in [1] return if high then 1 else 2}",
        "{high: x > 1, any: if some k in [1] satisfies high then 1 else 2}",
        "[x in [r..r), x in [2..1], x in [2..2), x in [1..r], x between r and 1, x in [r, 5]]",
        "outer(x > 1)",
        table("F", ["2", "1"], ["if r then 1 else 0", "if null then 2 else 3"]),
    ],
)
def test_null_conditions_odd_ranges_and_bkm_scope(logic, dialect):
    requests = [{"x": x, "r": r} for x in (None, 0, 1, 2) for r in (None, True, False, 0, 2, "a")]
    bkms = [bkm("outer", ["n"], "if inner(n) then 1 else 2", ["inner"]), bkm("inner", ["n"], "n")]
    assert agreed(logic, requests, dialect, bkms)


def test_the_compiled_path_marks_null_conditions_itself():
    found = agreed("if x > 1 then 1 else 2", [{"x": x, "r": 0} for x in (0, None, 5)], VERDICT)
    assert found == {0: ("2", False), 1: ("1", True), 2: ("1", False)}
