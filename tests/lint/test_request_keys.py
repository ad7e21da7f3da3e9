import warnings

import pytest

import verdict_analytics as va
from tests.model.documents import decision, load


@pytest.fixture(scope="module")
def model():
    return load(decision("band", "x.kg > 30"), decision("price", "[band, y]", "band", inputs="y"), inputs="xy")


def test_a_flat_row_with_results_is_named_for_what_it_is(model):
    with pytest.warns(va.VerdictAnalyticsWarning) as caught:
        model.evaluate({"trace_id": "t1", "x.kg": 40, "y": 1, "band": False, "price": 3})
    [message] = [str(warning.message) for warning in caught]
    assert "reads the request's keys 'trace_id', 'x.kg'" in message
    assert "write {'x': {'kg': ...}}" in message
    assert "keys 'band', 'price' will stand in" in message
    assert "request()" in message


def test_supplying_the_decision_that_is_asked_for_warns(model):
    with pytest.warns(va.VerdictAnalyticsWarning, match="key 'price' will stand in"):
        assert model.evaluate({"x": {"kg": 40}, "y": 1, "price": 3}).outputs == {"price": 3}


def test_supplying_an_earlier_decision_or_an_input_of_another_entry_does_not(model):
    with warnings.catch_warnings(action="error"):
        assert model.evaluate({"y": 1, "band": True}).outputs == {"price": [True, 1]}
        assert model.evaluate({"x": {"kg": 1}, "y": 1}, "band").outputs == {"band": False}
