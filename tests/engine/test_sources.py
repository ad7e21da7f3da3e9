"""Models share the trees of their texts, but only where a text means the same in both."""

import verdict_analytics as va
from tests.model.documents import decision, read
from tests.replay.recording import quietly
from verdict_analytics.engine.sources import Parsed


def result(text, inputs):
    with quietly():
        model = va.load_model(read(decision("d", text, inputs=list(inputs)), inputs=list(inputs)), dialect="dmn")
    return model.evaluate(inputs).outputs["d"]


def test_an_edited_model_does_not_parse_its_other_texts_again():
    before, after = (Parsed(read(decision("a", "x * 12"), decision("b", text))) for text in ("x > 1", "x > 2"))
    assert after.expression("x * 12") is before.expression("x * 12")


def test_one_text_is_read_by_the_names_of_its_own_model():
    for _ in range(2):
        assert result("Debt/Income", {"Debt": 1, "Income": 4}) == 0.25
        assert result("Debt/Income", {"Debt/Income": 7}) == 7


def test_a_text_that_one_model_may_use_is_still_refused_in_an_s_feel_model():
    logic = decision("d", "if x then 1 else 2")
    for _ in range(2):
        assert not Parsed(read(logic)).unparsable
        assert "declares S-FEEL" in str(Parsed(read(logic, conformance_level="s-feel")).unparsable[0])
