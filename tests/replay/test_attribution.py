"""Attribution against brute force: every mix of the edits is decided on its own, and every order is averaged."""

import importlib.util
import json
import random
import shutil
import sys
from collections import Counter, defaultdict
from dataclasses import replace
from fractions import Fraction
from itertools import combinations, permutations, product

import polars as pl
import pytest

import verdict_analytics as va
from tests import builders
from tests.model.documents import agent, decision, document, table
from tests.replay import generated
from tests.replay.recording import quietly, recorded, saved, summary_mode, traces
from verdict_analytics.policy.attribution import tables
from verdict_analytics.replay.compare import same_value
from verdict_analytics.replay.run import job

FAILS = "(fails)"


def brute_force(edits, cases, result_of):
    """(needed, alone, share) by (before, after, edit). `result_of(mix, case)` decides a case under a set of edits."""
    mixes = [frozenset(each) for size in range(len(edits) + 1) for each in combinations(edits, size)]
    found, orders, every = defaultdict(lambda: [0, 0, Fraction()]), list(permutations(edits)), frozenset(edits)
    for case in cases:
        results = {mix: result_of(mix, case) for mix in mixes}
        before, after = results[frozenset()], results[every]
        if same_value(before, after):
            continue
        moves = {mix: same_value(result, after) for mix, result in results.items()}
        for edit in edits:
            gains = (moves[frozenset(o[: o.index(edit) + 1])] - moves[frozenset(o[: o.index(edit)])] for o in orders)
            row = found[str(before), str(after), edit]
            row[0] += not moves[every - {edit}]
            row[1] += moves[frozenset([edit])]
            row[2] += Fraction(sum(gains), len(orders))
    return {key: (needed, alone, pytest.approx(float(share))) for key, (needed, alone, share) in found.items()}


def measures(frame):
    rows = frame.select("status", "before", "after", "edited_id", "needed", "alone", "share").rows()
    return {(str(a), FAILS if status == "failed" else str(b), edit): tuple(rest) for status, a, b, edit, *rest in rows}


def by_edit(frame):
    return {edit: tuple(rest) for edit, *rest in frame.select("edited_id", "needed", "alone", "share").rows()}


@pytest.fixture(scope="module")
def reference(shared):
    spec = importlib.util.spec_from_file_location("loan_reference", shared / "loan/reference.py")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    exec(compile(spec.loader.get_source(spec.name), spec.origin, "exec"), vars(module))  # leaves no bytecode there
    return module


@pytest.mark.parametrize("decision_id", ["routing", "risk_tier_heuristic"])
def test_four_edits_of_the_loan_model(loans, reference, tmp_path, decision_id):
    edits = {
        "credit_rating": {"excellent": 760, "good": 690},
        "affordability": {"comfortable": "0.28"},
        "repayment": {"rate": "0.085"},
        "routing": {"approve_medium": True},
    }

    def policy(mix):
        return replace(reference.CURRENT, **{key: value for edit in mix for key, value in edits[edit].items()})

    (path := tmp_path / "four.dmn").write_bytes(policy(edits).dmn())
    cases = reference.cases(800, 1, reference.CURRENT)
    expected = brute_force(list(edits), cases, lambda mix, case: reference.decide(policy(mix), case)[decision_id][0])
    assert measures(loans.traces.replay(path).attribution(decision_id)) == expected
    assert len(expected) >= 8


def test_generated_models_with_interacting_edits(tmp_path):
    seen = Counter()
    for seed in range(5):
        rng = random.Random(seed)
        writer, earlier, versions = generated.Writer(rng), [], {}
        for name in ("d0", "d1", "d2"):
            logics = writer.feel("n", 1), writer.feel("n", 2)
            versions[name] = [decision(name, logic, *earlier, inputs=("x", "r")) for logic in logics]
            earlier.append(name)
            writer.names["n"] += [name] * 3
        limits = rng.sample((0, 1, 3, 10), 2) if seed % 2 else (100, 0)  # a lower second limit makes an overlap
        rules = [([f"< {limits[0]}", '"low"'], [f">= {limit}", '"high"']) for limit in limits]
        versions["out"] = [decision("out", table("U", *each, inputs=["d1 + d2"]), *earlier) for each in rules]
        edits = [name for name, (old, new) in versions.items() if old != new]
        (folder := tmp_path / str(seed)).mkdir()
        paths, models = {}, {}
        with quietly():
            for mix in (frozenset(each) for size in range(5) for each in combinations(edits, size)):
                parts = (pair[name in mix] for name, pair in versions.items())
                paths[mix] = saved(folder, document(*parts, inputs=("x", "r")))
                models[mix] = va.load_model(paths[mix])

            def result_of(mix, request, models=models):
                run = models[mix].evaluate(request, at=builders.START)
                return FAILS if run.error else run.outputs["out"]

            requests = [r for _ in range(25) if result_of(frozenset(), r := generated.request(rng)) != FAILS]
            frame = recorded(folder, paths[frozenset()], requests).replay(paths[frozenset(edits)]).attribution()
        assert measures(frame) == brute_force(edits, requests, result_of), seed
        seen.update(frame["status"].to_list())
        seen.update(interacting=frame.filter(pl.col("needed") != pl.col("alone")).height)
        seen.update(negative=frame.filter(pl.col("share") < 0).height)
    assert all(seen[kind] for kind in ("changed", "failed", "interacting", "negative")), seen


def test_flips_of_several_parts_and_versions_are_attributed_together(tmp_path, monkeypatch):
    def model(bonus, limit):
        points = f'if string(x.kind) = "k7" or string(x.size) = "large" then 5 + {bonus} else x.size + {bonus}'
        out = decision("out", f'if points >= {limit} then "yes" else "no"', "points")
        return saved(tmp_path, decision("points", points), out)

    def result_of(mix, case):
        points = (5 if case.get("kind") == "k7" or case["size"] == "large" else case["size"]) + 2 * ("points" in mix)
        return "yes" if points >= (7 if "out" in mix else 8) else "no"

    # The parts hold the same fields as whole numbers, fractions, texts or not at all.
    parts = [
        [{"size": size} for size in range(9)],
        [{"size": size / 2, "kind": f"k{size}"} for size in range(16)],
        [{"size": "large", "kind": None}, {"size": 6, "kind": 3}, {"size": 1, "kind": "k7"}],
    ]
    versions = [model(0, 8), model(0, 8)]
    versions[1].write_text(versions[1].read_text() + "\n")
    for number, (old, cases) in enumerate(product(versions, parts)):
        archive = recorded(tmp_path, old, [{"x": case} for case in cases], first=100 * number)
    monkeypatch.setattr(job, "TASK_TRACES", 16)
    sizes, whole = [], tables.moves_in_batch
    monkeypatch.setattr(tables, "moves_in_batch", lambda *given: sizes.append(given[-1].size) or whole(*given))
    with pytest.warns(va.VerdictAnalyticsWarning, match="2 model versions"):
        result = archive.replay(model(2, 7))
    frame = result.attribution()
    assert measures(frame) == brute_force(["points", "out"], [case for cases in parts * 2 for case in cases], result_of)
    assert sizes == [13, 13]  # of each version, the traces with 5 to 7.5 points


def summing(folder, *terms, limit=10):
    """ "yes" where x and the terms reach the limit. Each term is a decision of its own."""
    names = [f"t{n}" for n in range(len(terms))]
    out = decision("out", f'if x + {" + ".join(names)} >= {limit} then "yes" else "no"', *names)
    return saved(folder, *(decision(name, str(term)) for name, term in zip(names, terms, strict=True)), out)


def test_an_edit_that_works_against_a_flip_has_a_negative_share(tmp_path):
    archive = recorded(tmp_path, summing(tmp_path, 0, 0, 0), [8, 0])
    # 8 reaches 10 with either +2, unless the -2 is made too. It then takes both.
    frame = archive.replay(summing(tmp_path, 2, 2, -2)).attribution()
    third = pytest.approx(2 / 3)
    assert by_edit(frame) == {"t0": (1, 1, third), "t1": (1, 1, third), "t2": (0, 0, pytest.approx(-1 / 3))}
    assert frame["decision_id", "before", "after", "traces"].unique().rows() == [("out", "no", "yes", 1)]


def test_beyond_eight_edits_shares_are_sampled_and_add_up(tmp_path):
    result = recorded(tmp_path, summing(tmp_path, *[0] * 9), [9, 1]).replay(summing(tmp_path, *[1] * 9))
    with pytest.warns(va.VerdictAnalyticsWarning, match="With 9 edits.*sampled"):
        frame = result.attribution()
    assert set(frame["needed", "alone"].rows()) == {(1, 1)}
    assert frame["share"].sum() == pytest.approx(2)
    assert frame["share"].to_list() == pytest.approx([2 / 9] * 9, abs=0.15)


def test_a_new_decision_and_its_reader_are_one_edit(tmp_path):
    archive = recorded(tmp_path, summing(tmp_path, 0), [7, 9])
    frame = archive.replay(summing(tmp_path, 1, 2)).attribution()
    assert by_edit(frame) == {"out": (1, 1, 1), "t0": (1, 1, 1)}
    assert frame.filter(edited_id="out")["edited_name"].item() == "out + t1"


def test_edits_are_relative_to_each_traces_version_or_the_baseline(tmp_path):
    first, second, candidate = summing(tmp_path, 0, 0), summing(tmp_path, 2, 0), summing(tmp_path, 2, 1)
    archive = builders.archive_of(tmp_path, *traces(first, [8]), *traces(second, [7], first=1), models=[first, second])
    with pytest.warns(va.VerdictAnalyticsWarning, match="2 model versions"):
        assert by_edit(archive.replay(candidate).attribution()) == {"t0": (1, 1, 1), "t1": (1, 1, 1)}
    assert by_edit(archive.replay(candidate, second).attribution()) == {"t1": (1, 1, 1)}


def test_overrides_the_dialect_and_agents_are_edits(tmp_path):
    asked = agent(bindings=[("v", "x")], output_type={"enumeration": ["a", "b"]}, on_failure="null")
    out = decision("out", 'if x > 5 then "big" else if said = "a" then "agreed" else "small"', "said")
    model = saved(tmp_path, decision("said", asked), out)
    archive = recorded(tmp_path, model, [None, 1, 5], answers=[{"said": answer} for answer in "baa"])
    frame = archive.replay(model, dialect="dmn", agents="fallback", overrides={"x": "x + 1"}).attribution()
    assert frame.filter(pl.col("needed") > 0)["before", "after", "edited_id", "share"].rows() == [
        ("agreed", "big", "overrides", 1),
        ("agreed", "small", "agents", 1),
        ("big", "small", "dialect", 1),
    ]


def test_a_mix_that_fails_or_cannot_be_replayed_is_counted(tmp_path):
    def model(a, b):
        return saved(tmp_path, decision("a", a), decision("b", b), decision("out", logic, "a", "b"))

    logic = table("U", ["1", "-", '"one"'], ["-", "2", '"two"'], inputs=["a", "b"])
    frame = recorded(tmp_path, model("1", "1"), [0]).replay(model("2", "2")).attribution()
    assert frame["edited_id", "needed", "mix_failed"].rows() == [("a", 1, 1), ("b", 1, 1)]

    # With the old `out`, which reads the unrecorded x, another `a` cannot be replayed.
    old, new = (saved(tmp_path, decision("a", a), decision("out", out, "a")) for a, out in (("1", "a + x"), ("2", "a")))
    (folder := tmp_path / "summary").mkdir()
    result = recorded(folder, old, [5], mode=summary_mode).replay(new)
    with pytest.warns(va.VerdictAnalyticsWarning, match="For 1 trace some mix of the edits cannot be replayed"):
        assert result.attribution()["mix_unreplayable"].to_list() == [1, 1]


def test_without_the_recorded_model_no_edit_is_named(tmp_path):
    archive = recorded(tmp_path, summing(tmp_path, 0, 0), [9], with_model=False)
    with quietly():
        assert by_edit(archive.replay(summing(tmp_path, 1, 0)).attribution()) == {"(unknown)": (1, 1, 1)}


def test_a_field_has_its_own_transitions(tmp_path):
    def model(rate, limit):
        offer = decision("offer", f'{{rate: rate * x, status: if x > {limit} then "yes" else "no"}}', "rate")
        return saved(tmp_path, decision("rate", str(rate)), offer)

    result = recorded(tmp_path, model(1, 0), [1, 2, 3]).replay(model(2, 2))
    assert measures(result.attribution("offer.status")) == {
        ("yes", "no", "offer"): (2, 2, 2),
        ("yes", "no", "rate"): (0, 0, 0),
    }
    assert [json.loads(each)["rate"] for each in result.attribution()["after"].unique().sort()] == [2, 4, 6]
    with pytest.raises(va.VerdictAnalyticsError, match=r"offer\.status"):
        result.attribution("offer.staus")


def test_a_saved_replay_needs_its_archive_and_leaves_later_traces_out(tmp_path):
    old = summing(tmp_path, 0, 0)
    archive = recorded(tmp_path, old, [9, 8, 0])
    expected = archive.replay(summing(tmp_path, 1, 1), out=tmp_path / "saved").attribution()
    assert by_edit(expected) == {"t0": (1, 1, 1), "t1": (1, 1, 1)}
    (later := tmp_path / "later.jsonl").write_text(json.dumps(traces(old, [9], first=9)[0]))
    archive.ingest(later)
    assert va.load_replay(tmp_path / "saved").attribution().equals(expected)

    archive.forget(archive.find(8)["trace_id"])
    with pytest.warns(va.VerdictAnalyticsWarning, match="1 changed or failing trace could not be attributed"):
        assert set(va.load_replay(tmp_path / "saved").attribution()["traces"]) == {1}
    shutil.rmtree(archive.path)
    with pytest.raises(va.VerdictAnalyticsError, match="so it needs their archive"):
        va.load_replay(tmp_path / "saved").attribution()
