"""Whatever a file holds, reading, loading, comparing and evaluating it gives a result or our own error."""

import copy
import json
import random
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree

import verdict_analytics as va
from tests.model.documents import DMN, VDJ
from verdict_analytics.model.read import read_model

pytestmark = pytest.mark.filterwarnings("ignore::verdict_analytics.VerdictAnalyticsWarning")

INPUTS = {
    "Business": {"sector": "retail", "months_trading": 30, "annual_revenue": 9e4, "other_debt": 0, "late_payments": 0},
    "Request": {"amount": 5000, "purpose": "payroll"},
    "Cover Letter": "For wages.",
}
KINDS = ["context", "list", "relation", "functionDefinition", "invocation", "agentDecision", "decisionTable", "for"]
TEXTS = ["", "-", "(", "1/0", "f(1)", "{{", "{{range .band}}", "#outcome", "outcome", "purpose_review", "C#", *KINDS]


def exercise(data, filename):
    """Whether the document got as far as being evaluated."""
    with suppress(va.VerdictAnalyticsError):
        model = va.load_model(read_model(data, filename))
        assert not va.diff_models(model, model).changes
        run = model.evaluate(INPUTS)
        assert json.loads(json.dumps(run.trace))["root"].get("error") == run.error
        return True
    return False


@settings(max_examples=150)
@given(
    st.sampled_from([b"", b"{", b"<definitions>", b'{"decisions":[']),
    st.binary(),
    st.sampled_from(["a.dmn", "a.vdj", "a"]),
)
def test_arbitrary_bytes(start, rest, filename):
    with suppress(va.VerdictAnalyticsError):
        assert read_model(start + rest, filename).source == start + rest


@pytest.mark.parametrize("path", [DMN, VDJ])
def test_damaged_bytes(path):
    rng, survived = random.Random(1), 0
    for _ in range(100):
        data = bytearray(path.read_bytes())
        start = rng.randrange(len(data))
        data[start : start + rng.choice([0, 1, 1, 30])] = rng.choice([b"", b"x", b'"', b"<", b"}", b"\x00", b"\xff"])
        survived += exercise(bytes(data), path.name)
    assert 0 < survived < 100


def slots(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(item, dict | list):
            yield from slots(item)


def test_rearranged_vdj():
    rng, survived = random.Random(2), 0
    for _ in range(150):
        document = json.loads(VDJ.read_bytes())
        places = list(slots(document))
        for holder, key in rng.sample(places, 8):
            alike = [other[k] for other, k in places if type(other[k]) is type(holder[key])]
            odd = rng.random() < 0.05
            choices = [None, 7, 1.5, True, [], {}, [None]] if odd else TEXTS if isinstance(holder[key], str) else alike
            holder[key] = copy.deepcopy(rng.choice(choices))
        survived += exercise(json.dumps(document).encode(), "a.vdj")
    assert 50 < survived < 150


def test_rearranged_xml():
    rng, survived = random.Random(3), 0
    for _ in range(150):
        root = etree.fromstring(DMN.read_bytes())
        elements = list(root.iterdescendants())
        for element in rng.sample(elements, 8):
            match rng.randrange(4):
                case 0:
                    element.tag = rng.choice([*KINDS, rng.choice(elements).tag])
                case 1:
                    element.append(copy.deepcopy(rng.choice(elements)))
                case 2:
                    element.text = rng.choice(TEXTS)
                case 3:
                    element.set(rng.choice([*element.keys(), "id"]), rng.choice(TEXTS))
        survived += exercise(etree.tostring(root), "a.dmn")
    assert survived > 50


def test_an_edit_that_changes_a_result_is_always_a_logic_change():
    rng, original, changed = random.Random(4), va.load_model(VDJ), 0
    expected = original.evaluate(INPUTS).outputs
    for _ in range(200):
        document = json.loads(VDJ.read_bytes())
        places = [(holder, key) for holder, key in slots(document) if isinstance(holder[key], str)]
        (holder, key), (other, other_key) = rng.sample(places, 2)
        holder[key] = rng.choice([other[other_key], "", "0"])
        with suppress(va.VerdictAnalyticsError):
            edited = va.load_model(read_model(json.dumps(document).encode(), "a.vdj"))
            if edited.evaluate(INPUTS).outputs != expected:
                changed += 1
                assert va.diff_models(original, edited).logic_changed, (holder, key)
    assert changed > 10
