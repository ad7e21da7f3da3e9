import random

import polars as pl
import pytest

import verdict_analytics as va
from tests.builders import archive_of, at, journal_event, node, trace

X = pl.col


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    rng = random.Random(2)

    def one(n):
        inputs = {"score": n * 7 % 1000, "sector": rng.choice("abcde"), "age": rng.randint(18, 80), "constant": 1}
        inputs |= {
            "income": rng.choice([None, *range(9)]),
            "ref": f"ref {n}",
            "day": f"2026-01-{rng.randint(1, 28):02}",
        }
        whole = trace(node("d", output=inputs["age"] > 60, inputs=inputs), when=n)
        return journal_event("decision.completed", request_id=str(n), trace=whole)

    return archive_of(tmp_path_factory.mktemp("contrast"), *map(one, range(1000)))


@pytest.fixture(scope="module")
def cases(archive):
    return archive.cases()


@pytest.mark.parametrize(
    ("chosen", "name", "conditions"),
    [
        (X("score").is_between(600, 649), "score", ["[600..649]"]),
        (X("score") >= 900, "score", [">= 900"]),
        (X("age") <= 25, "age", ["<= 25"]),
        (X("sector").is_in(["b", "d"]), "sector", ['"b", "d"', '"d", "b"']),
        (X("income").is_null(), "income", ["null"]),
        (X("day") > "2026-01-20", "day", ['>= "2026-01-21"']),
    ],
)
def test_the_planted_condition_is_the_only_one_ranked(archive, cases, chosen, name, conditions):
    selected = cases.filter(chosen)
    [top] = archive.contrast(selected).drop_nulls("rank").to_dicts()
    assert top["condition"] in conditions
    assert (top["name"], top["separation"], top["selected_share"], top["rest_share"]) == (name, 1, 1, 0)
    assert (top["selected_count"], top["rest_count"]) == (len(selected), 1000 - len(selected))


def test_a_partial_effect_has_its_own_shares(archive, cases):
    # Half of the top 200 scores, and one in 20 of the others.
    selected = cases.filter(X("score") % pl.when(X("score") >= 800).then(2).otherwise(20) == 0)
    top = archive.contrast(selected["trace_id"]).row(0, named=True)
    assert (top["condition"], top["separation"]) == (">= 800", pytest.approx(100 / 140 - 100 / 860))


@pytest.mark.parametrize("size", [8, 100, 500])
def test_a_random_selection_ranks_nothing(archive, cases, size):
    frame = archive.contrast(cases.sample(size, seed=size))
    assert frame["rank"].null_count() == len(frame) == 7
    notes = dict(frame.select("name", "note").rows())
    assert (notes["constant"], notes["ref"]) == ("constant", "nearly every value differs")


def test_a_selection_by_request_id_or_view_and_outputs_on_request(archive, cases):
    labels = cases.filter(X("age") > 60).select(X("request_id").cast(int))
    assert archive.contrast(labels, outputs=True).drop_nulls("rank")["name"].to_list() == ["age", "d"]
    assert set(archive.where(since=at(100)).contrast(archive.where(until=at(150)))["rest_count"]) == {850}
    with pytest.warns(va.VerdictAnalyticsWarning, match="100 of the given traces are outside"):
        archive.where(since=at(100)).contrast(cases.head(150))


def test_everything_nothing_or_next_to_nothing_is_refused(archive, cases):
    for chosen, message in [
        (archive, "1,000 of 1,000 traces are selected"),
        ([], "No trace"),
        (cases.head(2), "2 of 1,000"),
        (cases.select("age"), "no `trace_id`"),
    ]:
        with pytest.raises(va.VerdictAnalyticsError, match=message):
            archive.contrast(chosen)
