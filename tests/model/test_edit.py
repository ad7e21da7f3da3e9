import pytest

from tests.model.documents import DMN, VDJ, context, decision, read, table
from verdict_analytics import VerdictAnalyticsError
from verdict_analytics.model.edit import cells, find_cell, replace
from verdict_analytics.model.read import read_model, read_model_file
from verdict_analytics.model.walk import owners


def all_cells(model):
    return [cell for owner in owners(model) for cell in cells(owner)]


@pytest.mark.parametrize(("path", "old", "new"), [(DMN, b">&gt; 4<", b">&lt; 9<"), (VDJ, b'"> 4"', b'"< 9"')])
def test_only_the_cell_changes_in_the_document(path, old, new):
    source = b"\xef\xbb\xbf\r\n" + path.read_bytes().replace(b"\n", b"\r\n").replace(b"Why", "Pourquoi é".encode())
    model = read_model(source, path.name)
    edited = replace(model, find_cell(model, "Outcome", "outcome_overextended", "Exposure"), "< 9")
    assert source.count(old) == 1
    assert edited.source == source.replace(old, new)


SPARSE_XML = b"""<d:definitions xmlns:d="urn:d"><!-- note --><d:decision id="t"><d:decisionTable><d:input/><d:input/>
<d:output name="a>b"/><d:rule/><d:rule><d:inputEntry>1</d:inputEntry><d:inputEntry><d:text/></d:inputEntry>
<d:outputEntry><d:description>note</d:description></d:outputEntry></d:rule></d:decisionTable></d:decision>
<d:decision id="l"><d:literalExpression/></d:decision></d:definitions>"""
SPARSE_VDJ = b"""{"decisions": [{"id": "t", "logic": {"kind": "decisionTable", "inputs": [{}, {}], "outputs": [{}],
"rules": [{}, {"When": ["1"], "then": null}, null]}}, {"id": "l", "logic": {"kind": "literalExpression"}}]}"""


@pytest.mark.parametrize("source", [DMN.read_bytes(), VDJ.read_bytes(), SPARSE_XML, SPARSE_VDJ], ids=len)
def test_any_cell_can_be_replaced_and_no_other_moves(source):
    model, text = read_model(source, "model"), '"<é> & \\"q\\""'
    before = [cell.text for cell in all_cells(model)]
    for n, cell in enumerate(all_cells(model)):
        assert [cell.text for cell in all_cells(replace(model, cell, text))] == [*before[:n], text, *before[n + 1 :]]


@pytest.mark.parametrize(
    ("address", "text"),
    [
        (("sector_band", 4), '"mining"'),
        (("sector_band", 4, "band"), '"volatile"'),
        (("sector_band", "sector_services", 2), '"stable"'),
        (("sector_band", "default"), '"volatile"'),
        (("track_record", "4", "Business.late_payments"), "> 3"),
        (("exposure", None, None, "revenue"), "Business.annual_revenue"),
        (("Months Of Revenue",), "decimal(12 * debt / revenue, 2)"),
    ],
)
def test_ways_to_name_a_cell(address, text):
    assert find_cell(read_model_file(VDJ), *address).text == text


@pytest.mark.parametrize(
    ("address", "message"),
    [
        (("outcom",), "Did you mean: outcome"),
        (("outcome", "outcome_smal"), "Did you mean: outcome_small"),
        (("outcome", 1), "Give the column too, one of: Exposure, Track record"),
        (("sector_band", None, "Sector"), "Give the rule too"),
        (("exposure",), "Give the entry too, one of: debt, revenue"),
        (("purpose_review",), "no table cell or literal"),
    ],
)
def test_an_unclear_address_says_what_is_missing(address, message):
    with pytest.raises(VerdictAnalyticsError, match=message):
        find_cell(read_model_file(VDJ), *address)


def test_a_lone_condition_is_not_guessed_among_other_entries():
    model = read(decision("d", context(("limit", "5"), ("band", table("U", ["< limit", "1"])))))
    with pytest.raises(VerdictAnalyticsError, match="Give the entry too"):
        find_cell(model, "d")
