import hashlib
import json
import pickle
import subprocess
import sys

import pytest

from tests.model.documents import DMN, VDJ, bkm, context, decision, read, table
from verdict_analytics import VerdictAnalyticsError
from verdict_analytics.model.read import MAX_BYTES, read_model, read_model_file
from verdict_analytics.model.walk import tables

BOM = b"\xef\xbb\xbf"


def xml(body, attributes='id="m"'):
    return read_model(f"<definitions {attributes}>{body}</definitions>".encode(), "file.dmn")


def test_every_published_model_reads_without_problems(shared):
    models = [read_model_file(p) for p in (shared / "verdict/models").iterdir() if p.suffix in (".dmn", ".vdj")]
    assert [model.problems for model in models] == [()] * 8


def test_xml_is_hashed_with_its_byte_order_mark_and_vdj_without():
    dmn, vdj = DMN.read_bytes(), VDJ.read_bytes()
    assert read_model(BOM + dmn, "a.dmn").hash == hashlib.sha256(BOM + dmn).hexdigest()
    assert read_model(BOM + vdj, "a.vdj").hash == hashlib.sha256(vdj).hexdigest()
    assert read_model(BOM + vdj, "a.vdj").source == BOM + vdj


@pytest.mark.parametrize("path", [DMN, VDJ])
@pytest.mark.parametrize(
    "resave",
    [
        lambda data: BOM + data.replace(b"\n", b"\r\n"),
        lambda data: b"\n\n" + data,
        lambda data: data.replace(b'encoding="UTF-8"', b'encoding="UTF-16"'),
    ],
)
def test_a_resaved_file_gives_the_same_decisions(path, resave):
    assert read_model(resave(path.read_bytes()), "download").decisions == read_model_file(path).decisions


def test_the_model_id_falls_back_to_the_name_and_then_the_file():
    assert [xml("", attributes).id for attributes in ('id="a" name="b"', 'name="b"', "")] == ["a", "b", "file"]


@pytest.mark.parametrize(
    ("policy", "aggregation", "short"),
    [
        ("", "", "U"),
        (" rule order ", "", "R"),
        ("OUTPUT ORDER", "", "O"),
        ("collect count", "", "C#"),
        ("MIN", "", "C<"),
        ("C+", "max", "C>"),
        ("FIRST", "SUM", "F"),
        ("SOME", "SUM", "U"),
    ],
)
def test_hit_policies(policy, aggregation, short):
    model = read(decision("d", table(policy) | {"aggregation": aggregation}))
    assert model.decisions[0].logic.hit_policy == short
    assert bool(model.problems) == (policy == "SOME")


def test_xml_in_any_namespace_with_cells_as_text_or_character_data():
    model = xml(
        """<s:decision xmlns:s="urn:any" name="Fee"><s:informationRequirement><s:requiredInput href="other.dmn#kg"/>
        </s:informationRequirement><s:decisionTable outputLabel="Price"><s:input/><s:output/>
        <s:rule><s:inputEntry> &lt;<!-- note --> 5 </s:inputEntry><s:outputEntry><s:text><![CDATA["<a>"]]></s:text>
        </s:outputEntry></s:rule></s:decisionTable></s:decision>"""
    )
    (fee,) = model.decisions
    (rule,) = fee.logic.rules
    assert (fee.id, fee.required_inputs) == ("Fee", ("kg",))
    assert (fee.logic.inputs[0].key, fee.logic.outputs[0].key) == ("input_1", "Price")
    assert (rule.id, rule.when, rule.then) == ("Fee_rule_1", ("< 5",), ('"<a>"',))


def test_an_agent_in_extension_elements_yields_to_other_logic():
    agent = """<extensionElements><agentDecision><inputBinding name="a">x</inputBinding>
        <inputBinding name="a" feel="y"/><inputBinding name="b"/><policy maxRetries="-1" onFailure="null"/>
        </agentDecision></extensionElements>"""
    model = xml(f'<decision id="a">{agent}</decision><decision id="b">{agent}<literalExpression/></decision>')
    first, second = model.decisions
    assert (first.kind, second.kind) == ("agentDecision", "literalExpression")
    assert [(binding.name, binding.feel) for binding in first.logic.bindings] == [("a", "x")]
    assert (first.logic.policy.max_retries, first.logic.policy.on_failure, len(model.problems)) == (0, "null", 3)


def test_a_short_rule_is_padded_and_a_misspelt_field_is_named():
    model = read(decision("d", table("U", ["1"], inputs=("x", "y")) | {"hitPolicy": "FIRST"}))
    assert (model.decisions[0].logic.rules[0].when, model.decisions[0].logic.rules[0].then) == (("1", ""), ("",))
    assert "decisions[0].logic.hitPolicy is not a VDJ field and is ignored" in map(str, model.problems)


def test_tables_are_listed_with_their_owners():
    model = read(decision("a", table("U")), decision("b", context(("t", table("F")))), bkms=[bkm("k", [], table("C"))])
    found = [(found.owner.id, found.table.hit_policy, found.nested) for found in tables(model)]
    assert found == [("a", "U", False), ("b", "F", True), ("k", "C", False)]


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.dmn", b" \n", "a.dmn: the file is empty"),
        ("a.dmn", b"\n<definitions>\n<decision>\n</definitions>", "a.dmn, line 4: not well-formed XML"),
        ("a.xml", b"<html/>", "line 1: the root element is <html>"),
        ("a.dmn", b"{}", "Rename it to end in .vdj"),
        ("a.json", b"<definitions/>", "Rename it to end in .dmn"),
        ("a.dmn", "<definitions>\né</definitions>".encode("latin-1"), "line 2: not UTF-8"),
        ("a.vdj", "{}".encode("utf-16"), "Save the model as UTF-8"),
        ("a.vdj", b'{\n"id": "a"\n"name": "b"}', "a.vdj, line 3: not valid JSON"),
        ("a.vdj", b"[]", "the document is an array, but must be an object"),
        ("a.vdj", b"null", "the document is null, but must be an object"),
        ("a.vdj", b'{"decisions": [\n{},\n{"name": 7}]}', r"line 3: decisions\[1\].name is a whole number"),
        ("a.vdj", b'{"id": "\\ud800"}', "id holds half of a"),
        ("a.vdj", b"[" * 70 + b"]" * 70, "nested more than 64 levels"),
        ("a.vdj", b"[" * 10**6, "nested more than 64 levels"),
        ("a.dmn", b"<definitions>" + b"<a>" * 70 + b"</a>" * 70 + b"</definitions>", "nested more than 64 levels"),
        ("a.dmn", b"<definitions>" + b"<a>" * 10**5, "nested more than 64 levels"),
        ("a.dmn", b" " * (MAX_BYTES + 1), "larger than the 32 MB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_cause(name, data, message):
    with pytest.raises(VerdictAnalyticsError, match=message) as caught:
        read_model(data, name)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(VerdictAnalyticsError, match=r"gone\.dmn: cannot be read"):
        read_model_file(tmp_path / "gone.dmn")


def test_an_external_entity_is_never_read(tmp_path):
    (tmp_path / "private").write_text("private text")
    doctype = f'<!DOCTYPE definitions [<!ENTITY e SYSTEM "{(tmp_path / "private").as_uri()}">]>'
    with pytest.raises(VerdictAnalyticsError, match="entities are not read") as caught:
        read_model(f"{doctype}<definitions><description>&e;</description></definitions>".encode(), "a.dmn")
    assert "private text" not in str(caught.value)


def test_reading_loads_no_feel():
    code = "import json, sys, verdict_analytics.model.read; print(json.dumps([*sys.modules]))"
    loaded = json.loads(subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout)
    assert [name for name in loaded if name.startswith("verdict_analytics.feel")] == []


def test_a_vendors_element_does_not_hide_the_logic():
    model = xml('<decision id="a"><layout/><literalExpression><text>1</text></literalExpression><note/></decision>')
    assert (model.decisions[0].logic.text, model.problems) == ("1", ())
