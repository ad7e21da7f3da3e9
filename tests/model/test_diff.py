import re

import pytest

import verdict_analytics as va
from tests.model.documents import DMN, VDJ, agent, bkm, context, decision, invocation, load, read, table
from verdict_analytics.model.read import read_model

LOW, MID, HIGH = ["< 10", '"low"'], ["[10..20)", '"mid"'], [">= 20", '"high"']


def changes(old, new):
    """The differences between two versions of one decision's logic, as they read."""
    models = (load(decision("d", logic), decision("f", "1"), bkms=[bkm("k", ["a"], "a")]) for logic in (old, new))
    return [str(change).removeprefix("d: ") for change in va.diff_models(*models).changes]


def test_regenerating_every_id_is_no_logic_change():
    source = re.sub(rb'((?: id|fallbackDecision)="|href="#)', rb"\1Generated_0x", DMN.read_bytes())
    result = va.diff_models(DMN, read_model(source, "new.dmn"))
    assert result.old_hash != result.new_hash
    assert (result.changes, result.logic_changed) == ((), False)
    assert str(result).startswith("No logic change")


def test_a_change_of_hit_policy_alone_is_reported():
    old, new = (load(decision("d", table(policy, LOW, HIGH))) for policy in ("UNIQUE", "FIRST"))
    result = va.diff_models(old, new)
    assert result.logic_changed
    assert result.to_frame().select("decision_id", "part", "before", "after").rows() == [
        ("d", "hit_policy", "UNIQUE", "FIRST")
    ]


def test_xml_against_vdj():
    assert [(c.rule_id, c.column, c.before, c.after) for c in va.diff_models(DMN, str(VDJ)).changes] == [
        ("record_new", "Months trading", "<= 12", "< 12"),
        ("outcome_established", "Exposure", "<= 2", "<= 2.5"),
        ("outcome_rest", "Exposure", "(2..4]", "(2.5..4]"),
        ("rate_base", "percent", "8.5", "8.25"),
    ]


def test_spacing_comments_and_column_order_are_not_logic():
    old = table("F", ["-", "<5", "1+x"], inputs=("x", "x*2"))
    new = table("first", ["< 5.0", "", "(1 + x) /* why */"], inputs=("x * 2", "x"))
    assert changes(old, new) == []


def test_spacing_inside_a_string_is_logic():
    assert changes('"a b"', '"a  b"') == ['expression: "a b" -> "a  b"']


def test_an_inserted_row_shifts_generated_ids_but_is_one_change():
    added = 'rule 1 (d_rule_1) added: when x null then "none"'
    assert changes(table("F", LOW, MID, HIGH), table("F", ["null", '"none"'], LOW, MID, HIGH)) == [added]


def test_an_edit_below_an_inserted_row_is_not_confused_with_it():
    new = table("F", LOW, ["null", '"none"'], ["[10..25)", '"mid"'], HIGH)
    assert changes(table("F", LOW, MID, HIGH), new) == [
        'rule 2 (d_rule_2) added: when x null then "none"',
        "rule 3 (d_rule_3) 'x': [10..20) -> [10..25)",
    ]


def test_a_wholly_rewritten_rule_is_matched_by_its_id():
    assert changes(table("F", LOW, MID, ids="ab"), table("F", HIGH, ids="b")) == [
        "rule 1 (b) 'x': [10..20) -> >= 20",
        """rule 1 (b) 'output_1': "mid" -> "high\"""",
        'rule 1 (a) removed: when x < 10 then "low"',
    ]


@pytest.mark.parametrize(("policy", "logic"), [("F", True), ("C", True), ("U", False)])
def test_one_moved_rule_is_one_change(policy, logic):
    result = va.diff_models(*(load(decision("d", table(policy, *r))) for r in ([LOW, MID, HIGH], [HIGH, LOW, MID])))
    assert [(c.change, c.old_position, c.position) for c in result.changes] == [("reordered", 3, 1)]
    assert result.logic_changed is logic


def listing(*texts):
    return {"kind": "list", "elements": [{"kind": "literalExpression", "text": text} for text in texts]}


def relation(*rows):
    cells = [listing(*row)["elements"] for row in rows]
    return {"kind": "relation", "columns": [{"name": "a"}, {"name": "b"}], "rows": cells}


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (table("U", LOW), table("U", LOW, outputs=[{"default_value": "0"}]), ["default 'output_1': (none) -> 0"]),
        (table("U", LOW), table("U", LOW, inputs=["-x"]), ["input expression '-x': x -> -x"]),
        (table("U", LOW, outputs=[{"values": "1,2"}]), table("U", LOW, outputs=[{"values": "2,1"}]), []),
        (
            table("P", LOW, outputs=[{"values": "1,2"}]),
            table("P", LOW, outputs=[{"values": "2,1"}]),
            ["ranking: 1,2 -> 2,1"],
        ),
        (
            table("U", ["1", "1"], ["2", "2"]),
            table("U", ["-", "1", "1"], ["true", "2", "2"], inputs=("y", "x")),
            ["input column 'y' added: y", "rule 2 (d_rule_2) 'y': (none) -> true"],
        ),
        ("1", table("U", LOW), ["logic: 1 -> a UNIQUE table of 1 rules"]),
        (context(("a", "1")), context(("a", "2"), ("b", "3")), ["a expression: 1 -> 2", "entry 'b' added: 3"]),
        (context(("a", "1"), ("b", "a")), context(("b", "a"), ("a", "1")), ["entry reordered: a, b -> b, a"]),
        (invocation("k", ("a", "0.079")), invocation("k", ("a", "0.085")), ["a expression: 0.079 -> 0.085"]),
        (listing("1", "2"), listing("0", "1", "2"), ["item added: 0"]),
        (relation("12", "34"), relation("12", "35"), ["row 2 b expression: 4 -> 5"]),
        (agent("Be kind"), agent("Be strict"), ["prompt: Be kind -> Be strict"]),
        (agent(), agent(bindings=[("v", "-x")]), ["binding 'v': x -> -x"]),
        (agent(), agent(output_type={"enumeration": ["a"]}), ["output type: any -> one of a"]),
        (agent(), agent(validator="value > 0"), ["validator: (none) -> value > 0"]),
        (
            agent(),
            agent(max_retries=2, on_failure="fallback", fallback_decision="f"),
            [
                "policy 'max_retries': 0 -> 2",
                "policy 'on_failure': error -> fallback",
                "policy 'fallback_decision': (none) -> f",
            ],
        ),
    ],
)
@pytest.mark.filterwarnings("ignore:.* loads, but has faults")
def test_each_kind_of_edit(old, new, expected):
    assert changes(old, new) == expected


@pytest.mark.filterwarnings("ignore:.* loads, but has faults")
def test_elements_requirements_and_bkm_bodies():
    old = load(decision("a", "1"), decision("gone", "2"), bkms=[bkm("k", ["n"], "n")])
    new = load(decision("a", "1", "fresh"), decision("fresh", "y"), inputs="xy", bkms=[bkm("k", ["n", "m"], "n * m")])
    assert [str(change) for change in va.diff_models(old, new).changes] == [
        "y: input added",
        "k: parameters: n -> n, m",
        "k: expression: n -> n * m",
        "a: requirements: x -> fresh, x",
        "fresh: decision added: y",
        "gone: decision removed: 2",
    ]


def test_repricing_a_long_table_below_an_inserted_row_edits_only_its_outputs():
    old, new = ([[str(n), str(n * rate)] for n in range(1, 601)] for rate in (10, 7001))
    result = va.diff_models(load(decision("d", table("U", *old))), load(decision("d", table("U", ["0", "0"], *new))))
    assert [(c.change, c.column) for c in result.changes] == [("added", None)] + [("edited", "output_1")] * 600


def xml(column="", logic="", top="", type_ref="string"):
    table = f"""<decisionTable><input {column}><inputExpression typeRef="{type_ref}"><text>x</text></inputExpression>
        </input><output name="out"/></decisionTable>"""
    document = f"""<definitions id="m" xmlns="https://www.omg.org/spec/DMN/20191111/MODEL/"
        xmlns:camunda="http://camunda.org/schema/1.0/dmn" xmlns:biodi="http://bpmn.io/schema/dmn/biodi/2.0">{top}
        <inputData id="x" name="x"/><decision id="d" name="d">
        <informationRequirement><requiredInput href="#x"/></informationRequirement>{logic or table}</decision>
        </definitions>"""
    return read_model(document.encode(), "m.dmn")


@pytest.mark.filterwarnings("ignore:.*has faults")
@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (
            xml('camunda:inputVariable="a"'),
            xml('camunda:inputVariable="b"'),
            ("d", "edited", "camunda:inputVariable of x", "a", "b"),
        ),
        (xml(), xml(top='<import name="rates"/>'), ("m", "added", "import rates", None, 'name="rates"')),
        (
            xml(logic='<conditional id="a"><if>1</if></conditional>'),
            xml(logic='<conditional id="b"><if>2</if></conditional>'),
            ("d", "edited", "conditional", "if(1)", "if(2)"),
        ),
        (read(decision("d", "1", cache=60)), read(decision("d", "1")), ("d", "removed", "cache", "60", None)),
    ],
)
def test_changed_content_that_verdict_ignores_is_reported(old, new, expected):
    result = va.diff_models(old, new)
    assert result.to_frame().select("decision_id", "change", "column", "before", "after").rows() == [expected]
    assert not result.logic_changed
    assert "content that Verdict ignores has changed" in str(result)
    assert "cannot affect a result" not in str(result)


def test_a_column_width_is_layout_and_a_declared_type_is_mentioned():
    assert "cannot affect a result" in str(va.diff_models(xml('biodi:width="1"'), xml('biodi:width="2"')))
    assert "declared types or allowed values have changed" in str(va.diff_models(xml(), xml(type_ref="number")))
