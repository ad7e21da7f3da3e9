import pytest

import verdict_analytics as va
from tests.analysis.evaluated import evaluated
from tests.builders import agent_node, archive_of, at, node, statement, trace
from tests.costs.test_ledger import asked, attempt
from tests.model.documents import agent, decision, document

M = 1_000_000
PRICES = """provider,model,input_per_mtok,output_per_mtok,valid_from
,small,1,2,
,small,2,2,2026-03-09
,large,10,20,
"""


def priced(folder, *records):
    (folder / "prices.csv").write_text(PRICES)
    return archive_of(folder, *records, prices=folder / "prices.csv")


@pytest.fixture(scope="module")
def days(tmp_path_factory):
    """Each day of March differs from the 5th in one way, but the 10th in every way."""
    usual = ("small", (M, M))  # $3, and $4 from the 9th
    calls = {
        4: [usual] * 2,
        5: [usual] * 2,
        6: [usual] * 5,
        7: [usual, ("large", (M, M))],
        8: [("small", (M, 3 * M))] * 2,
        9: [usual] * 2,
        10: [("small", (2 * M, M))] * 3 + [("large", (M, 2 * M))],
        11: [usual, ("mystery", (M, M))],
        12: [("mystery", (M, M))],
    }
    records = [
        statement(*call, when=f"2026-03-{day:02}T10:00:{n:02}Z") for day in calls for n, call in enumerate(calls[day])
    ]
    return priced(tmp_path_factory.mktemp("bill"), *records)


@pytest.mark.parametrize(
    ("before", "after", "costs", "effects"),
    [
        (5, 4, (6, 6), [0, 0, 0, 0]),
        (5, 6, (6, 15), [9, 0, 0, 0]),
        (5, 7, (6, 33), [0, 27, 0, 0]),
        (7, 5, (33, 6), [0, -27, 0, 0]),
        (5, 8, (6, 14), [0, 0, 8, 0]),
        (5, 9, (6, 8), [0, 0, 0, 2]),
        # Twice the calls: 66. Three small and one large as before: 39. With the new tokens: 3 * 4 + 50.
        (7, 10, (33, 68), [33, 39 - 66, 62 - 39, 68 - 62]),
    ],
)
def test_each_cause_shows_in_its_own_effect(days, before, after, costs, effects):
    frame = days.cost_change(f"2026-03-{before:02}", f"2026-03-{after:02}")
    assert frame["effect"].to_list() == ["volume", "model_mix", "tokens_per_call", "price"]
    assert frame["change_usd"].to_list() == effects
    assert (frame["from_usd"][0], frame["to_usd"][-1]) == costs


def test_the_change_by_model_and_what_has_no_price(days):
    detail = days.cost_change("2026-03-07", "2026-03-10", detail=True)
    assert detail.select("model", "before_usd", "after_usd", "tokens_per_call_usd", "price_usd").rows() == [
        ("large", 30, 50, 20, 0),
        ("small", 3, 18, 3, 6),
    ]
    with pytest.warns(va.VerdictAnalyticsWarning, match="0 calls before, 1 after"):
        assert days.cost_change("2026-03-09", "2026-03-11")["change_usd"].sum() == -4
    for day, message in (("2026-03-12", "1 LLM call, none with a cost"), ("2026-03-13", "no LLM calls")):
        with pytest.raises(va.VerdictAnalyticsError, match=f"`after` .* has {message}"):
            days.cost_change("2026-03-05", day)


def test_repricing_keeps_each_calls_tokens_and_day(days):
    frame = days.where(since="2026-03-07").reprice("small")
    assert frame.select("model", "cost_usd", "repriced_usd", "change_usd", "unpriced_calls").rows() == [
        ("large", 80, 3 + 6, -71, 0),
        ("mystery", None, 8, None, 2),
        ("small", 47, 47, 0, 0),
    ]
    with pytest.raises(va.VerdictAnalyticsError, match='No price is known for "it\'s"'):
        days.reprice("it's")


@pytest.fixture(scope="module")
def traced(tmp_path_factory):
    """The agent `ask` beside its fallback `rules`. A small call costs $3 and a large one $30."""

    def one(n, said, rules, model="small", prompt=None, tokens=(M, M), **more):
        ask = agent_node(model, tokens, prompt or f"prompt {n}", output=said, **more)
        return trace(node("rules", output=rules), ask, node("route", output=f"route {said}"), when=n)

    stood_in = {"absorbed": "timeout", "fallback_used": True, "fallback_from": "rules"}
    return priced(
        tmp_path_factory.mktemp("traced"),
        one(0, "yes", "yes"),
        one(1, "yes", "yes", prompt="again"),
        one(2, "no", "yes", prompt="again"),
        one(3, "yes", "yes", prompt="again"),
        one(4, "no", "yes", "large", prompt="again"),
        one(5, "yes", "no", "large", attempts=3),
        one(6, "no", "no", prompt="retry", children=[node("rules", output="no")], **stood_in),
        one(7, "no", "no", prompt="retry"),
        one(8, "no", "no", tokens=None, attempts=2, children=[node("rules", output="no")], **stood_in),
    )


def test_cost_per_decision_and_outcome(traced):
    assert traced.cost_per_decision().rows() == [("m", "ask", 9, 9, 78, 1, 78 / 9)]
    assert traced.cost_per_outcome("route").drop("model_id", "decision_id").rows() == [
        ('"route no"', 5, 5, 39, 1, 7.8),
        ('"route yes"', 4, 4, 39, 0, 9.75),
    ]
    assert (
        traced.cost_per_outcome().select("decision_id", "cost_usd").group_by("decision_id").sum()["cost_usd"].to_list()
        == [78] * 3
    )
    with pytest.raises(va.VerdictAnalyticsError, match="Did you mean: route"):
        traced.cost_per_outcome("rout")


def test_waste(traced):
    assert traced.cost_waste().select("kind", "calls", "cost_usd", "unpriced_calls", "cost_share").rows() == [
        ("fallback", 2, 3, 1, 3 / 78),
        ("failed", 0, 0, 0, 0),
        ("repeated_prompts", 2, 6, 0, 6 / 78),  # not on another model, nor after a failure
        ("unrecorded_retries", 2, 2 * 30 + 2 * 30, 0, 120 / 78),  # with no tokens, as the dearest attempt
    ]
    repeated = traced.repeated_prompts().select("model", "calls", "repeats", "repeat_cost_usd", "distinct_answers")
    assert repeated.rows() == [("small", 3, 2, 6, 2)]
    assert traced.where(until=at(2)).cost_waste()["cost_usd"].to_list() == [0] * 4


def test_agreement_counts_only_the_agents_own_answers(traced):
    columns = ("model", "answers", "agreed", "differed", "cost_usd", "cost_per_difference_usd")
    assert traced.agent_worth().select(columns).rows() == [("large", 2, 0, 2, 60, 30), ("small", 5, 4, 1, 15, 15)]
    matrix = traced.agent_worth(detail=True).filter(model="small").select("agent_answer", "fallback_answer", "share")
    assert matrix.rows() == [('"no"', '"no"', 0.2), ('"no"', '"yes"', 0.2), ('"yes"', '"yes"', 0.6)]
    assert traced.where(until=at(2)).agent_worth().select(columns).rows() == [("small", 2, 2, 0, 6, None)]


def test_the_model_names_a_fallback_that_never_stood_in(tmp_path):
    ask = agent(on_failure="fallback", fallback_decision="rules")
    model = document(decision("rules", "x > 0"), decision("ask", ask, "rules"), decision("alone", agent()))
    archive = evaluated(tmp_path, model, [{"x": x} for x in range(3)], answers={"ask": True, "alone": 1})
    with pytest.warns(va.VerdictAnalyticsWarning, match=r"alone \(it has none\)"):
        frame = archive.agent_worth()
    assert frame.select("fallback_id", "agreed", "differed", "cost_per_difference_usd").rows() == [
        ("rules", 2, 1, None)
    ]


def test_a_new_llm_s_tokens_are_compared_with_the_earlier_mean(tmp_path):
    archive = priced(tmp_path, statement("small", (M, M)), statement("large", (2 * M, M), when=86_400))
    # The large model would have cost $30 with the earlier tokens, and its second million in costs $10.
    assert archive.cost_change(at="2026-03-06")["change_usd"].to_list() == [0, 27, 10, 0]


@pytest.mark.filterwarnings("ignore::verdict_analytics.VerdictAnalyticsWarning")
def test_the_note_on_retries_leaves_out_those_that_a_journal_has_whole(tmp_path):
    events = [attempt((5, 5), 5), attempt((1000, 100), 10)]
    archive = archive_of(tmp_path, asked((1000, 100), attempts=2), *events, asked((9, 9), when=900, attempts=2))
    assert archive.token_cost().select("retried_calls", "partly_recorded_calls").rows() == [(2, 1)]
    assert "1 call retried" in archive.chart("cost")._repr_html_()
