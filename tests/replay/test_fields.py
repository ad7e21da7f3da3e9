"""Fields of results, exact and banded segments, and inputs that only an agent's bindings show."""

import pytest

import verdict_analytics as va
from tests import builders
from tests.model.documents import agent, decision
from tests.replay.recording import outputs, recorded, saved, statuses, traces


@pytest.fixture(scope="module")
def offers(tmp_path_factory):
    """x from 0 to 39. The candidate's threshold is 30 in place of 20, and every rate changes."""
    folder = tmp_path_factory.mktemp("offers")
    old, new = (
        saved(folder, decision("offer", f'{{status: if x.n >= {limit} then "yes" else "no", rate: x.n + {limit}}}'))
        for limit in (20, 30)
    )
    archive = recorded(folder, old, [{"x": {"n": n}} for n in range(40)])
    return archive, old, archive.replay(new)


def test_a_field_of_a_result_stands_wherever_a_decision_does(offers):
    archive, old, result = offers
    assert result.transitions("offer.status").rows() == [("offer.status", "yes", "no", 10)]
    assert len(result.flips("offer.status")) == len(result.flips("offer.status", before="yes", after="yes")) == 10
    assert result.transitions("offer.status", by="offer.rate")["offer.rate"].to_list() == list(range(40, 50))
    assert result.deltas("offer.rate")["field", "mean_delta"].rows() == [("rate", 10)]
    swept = archive.sweep(old, "offer", [10], literal=20, outcome="offer.status")
    assert swept.outcomes["decision_id", "outcome", "traces"].rows() == [
        ("offer.status", "no", 10),
        ("offer.status", "yes", 30),
    ]
    for mistyped in (result.transitions, lambda name: archive.sweep(old, "offer", [10], literal=20, outcome=name)):
        with pytest.raises(va.VerdictAnalyticsError, match=r"Did you mean: offer\.status"):
            mistyped("offer.statsu")


def test_segments_come_in_bands_on_request(offers):
    moves = offers[2].transitions("offer.status", by="x.n", bands=True, weight="x.n")
    assert moves["x.n", "traces", "weight"].rows() == [("(19..23]", 4, 86), ("(23..27]", 4, 102), ("(27..31]", 2, 57)]


def test_a_segment_past_64_bits_is_exact(tmp_path):
    old, new = (saved(tmp_path, decision("d", text)) for text in ("1", "2"))
    made = traces(old, [1, 2])
    for n, trace in enumerate(made, 1):
        trace["root"]["children"][0]["inputs"]["x"] = 10**20 + n
    result = builders.archive_of(tmp_path, *made, models=[old]).replay(new)
    assert result.transitions(by="x")["x"].to_list() == [10**20 + 1, 10**20 + 2]


def test_an_input_is_known_from_the_agent_that_was_given_it(tmp_path):
    def model(text):
        asks = agent(bindings=[("all", "x"), ("one", "y.a"), ("sum", "y.b + 1")], output_type={"type_ref": "string"})
        return saved(tmp_path, decision("tone", asks, inputs="xy"), decision("d", text, "tone", inputs=()), inputs="xy")

    archive = recorded(tmp_path, model("0"), [{"x": {"n": 5}, "y": {"a": 1, "b": 2}}], answers=[{"tone": "calm"}])
    assert outputs(archive.replay(model("x.n + y.a"))) == [{"d": 6}]
    assert statuses(archive.replay(model("y.b"))) == ["input_not_recorded"]


def test_a_null_output_with_no_duration_is_a_result(tmp_path):
    old, new = (saved(tmp_path, decision("a", text), decision("b", "a", "a")) for text in ("null", "1"))
    [trace] = traces(old, [1])
    trace["root"]["children"][0]["duration_ns"] = 0
    archive = builders.archive_of(tmp_path, trace, models=[old])
    assert archive.replay(new).transitions("a").rows() == [("a", None, 1, 1)]
    assert archive.replay(old).summary()["evaluations"] == {"reused": 2}


def test_a_saved_replay_keeps_its_condition(scores, tmp_path):
    scores.archive.where(condition='"x.score" < 715').replay(scores.new, out=tmp_path / "out")
    assert va.load_replay(tmp_path / "out").edit("fee", "0").summary()["traces"] == 4
