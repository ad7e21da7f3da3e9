import pytest

from tests.lint.linting import brief, declaring, findings, of_table
from tests.model.documents import agent, bkm, context, decision, load, table
from verdict_analytics.lint.findings import tally
from verdict_analytics.lint.tables import check, layout, reach


def test_each_gap_is_described_and_its_example_gives_null():
    bands = table("U", ["[0..10)", "1"], ["(10..20]", "2"], ["[21..30]", "3"], ["> 30", "4"])
    found = of_table(bands)
    assert [gap.text.split(", so")[0] for gap in found] == [
        f"no rule matches when x is {values}" for values in ("< 0", "10", "(20..21)")
    ]
    assert [load(decision("d", bands)).evaluate(gap.example).outputs for gap in found] == [{"d": None}] * 3


def test_an_overlap_names_both_rules_and_its_example_fails():
    rules = table("U", ["<= 5", '"a", "b"', "1"], [">= 5", 'not("a")', "2"], inputs="xy", ids=["low", "high"])
    overlap = of_table(rules)[0]
    assert overlap.message.startswith("""decision 'd', rule 2 (high): it and rule 1 (low) both match when x is 5 and""")
    assert overlap.example == {"x": 5, "y": "b"}
    assert "VERDICT_EVAL_002" in load(decision("d", rules, inputs="xy"), inputs="xy").evaluate(overlap.example).error


def test_an_overlap_at_a_fraction_that_json_cannot_hit_says_so():
    [overlap] = [f for f in of_table(table("U", ["<= 0.3", "1"], [">= 0.3", "2"])) if f.code == "overlap"]
    assert "Only a computed value is exactly 0.3" in overlap.text


def test_columns_with_one_expression_hold_one_value():
    assert of_table(table("U", [">= 18", "< 65", "1"], ["< 18", "-", "2"], ["-", ">= 65", "3"], inputs="xx")) == []


def test_durations_and_a_table_inside_a_bkm():
    body = context(("fee", table("U", ['< duration("P1D")', "1"], ['> duration("P1D")', "2"], inputs=["wait"])))
    [gap] = findings(decision("d", "k(x)", knowledge=["k"]), bkms=[bkm("k", ["wait"], body)])
    assert (gap.place.decision_id, gap.place.path, gap.example) == ("k", ("fee",), {"wait": "P1D"})


@pytest.mark.parametrize(
    "source",
    [agent(output_type={"enumeration": ["a", "b"]}), table("F", ["-", '"a"'], outputs=[{"values": '"a", "b"'}])],
)
def test_allowed_values_come_from_the_decision_that_a_column_reads(source):
    reader = table("U", ['"a"', "1"], ['"c"', "2"], inputs=["up"])
    found = findings(decision("up", source), decision("d", reader, "up"))
    assert brief(found) == [
        ("warning", "value_not_allowed", 2),
        ("warning", "unreachable_rule", 2),
        ("warning", "gap", None),
    ]
    assert found[-1].example == {"up": "b"}


def test_allowed_values_come_from_the_type_of_a_field():
    types = [{"name": "T", "components": [{"name": "age", "type_ref": "number", "allowed_values": "[0..120]"}]}]
    rules = table("U", ["< 18", "1"], ["[18..120]", "2"], inputs=["x.age"])
    data = [{"name": "x", "variable": {"name": "x", "type_ref": "T"}}]
    assert findings(decision("d", rules), inputs=data, item_definitions=types) == []


def test_outputs_outside_the_declared_values():
    outputs = [{"values": '"ok", "no"', "default_value": '"maybe"'}]
    found = of_table(table("F", ["1", '"ok"'], ["2", '"OK"'], ["3", "null"], outputs=outputs))
    assert [(f.code, f.place.role, f.subject) for f in found] == [
        ("value_not_allowed", "then", '"OK"'),
        ("value_not_allowed", "default_value", '"maybe"'),
    ]


def test_a_cell_that_is_not_constant_is_reported_and_causes_no_guess():
    rules = table("U", ["< y", "1"], ["< 5", "2"])
    found = findings(decision("d", rules, inputs="xy"), inputs="xy")
    assert brief(found) == [("note", "not_analysed", 1)]
    assert "incomplete" in tally(found)


def test_a_column_of_times_is_not_analysed():
    rules = declaring(table("U", ['< time("10:00:00")', "1"], inputs=["time(x)"]), {"type_ref": "time"})
    assert brief(findings(decision("d", rules))) == [("note", "not_analysed", 1)]


def test_any_compares_outputs_by_value_and_does_not_guess_at_computed_ones():
    assert of_table(table("A", ["-", "2"], ["> 0", "1 + 1"])) == []
    assert brief(of_table(table("A", ["-", "2"], ["> 0", "x"]))) == [("note", "not_analysed", 2)]


STEPS = [[f"[{n}..{n + 1})", "1"] for n in range(6)]


@pytest.mark.parametrize(
    ("module", "limit", "rules", "severity", "says"),
    [
        (check, "GAP_STEPS", table("U", ["< 0", "1"], *STEPS), "warning", "check for gaps was cut short"),
        (reach, "REACH_STEPS", table("F", *STEPS, ["-", "1"]), "warning", "unreachable rules was cut short"),
        (check, "MAX_OVERLAPS", table("U", *[["-", "1"]] * 4), "error", "stops at 2 of 6 pairs"),
        (layout, "MAX_RULES", table("U", *STEPS), "error", "gaps, overlaps, unreachable rules and"),
        (layout, "MAX_CONSTANTS", table("C", *STEPS), "warning", "checks for unreachable rules and"),
    ],
)
def test_past_the_budget_a_table_never_reads_as_clean(monkeypatch, module, limit, rules, severity, says):
    monkeypatch.setattr(module, limit, 2)
    found = of_table(rules)
    [cut_short] = [finding for finding in found if finding.code == "not_analysed"]
    assert cut_short.severity == severity
    assert says in cut_short.text
    assert "incomplete" in tally(found)


def test_a_long_list_of_gaps_says_where_it_stops():
    found = of_table(table("U", *([str(n), "1"] for n in range(30))))
    assert [finding.code for finding in found] == ["gap"] * 20
    assert found[-1].text.endswith("stops at 20, and there may be more.")


def test_a_wrong_declared_type_does_not_hide_an_overlap_in_silence():
    found = of_table(declaring(table("U", ["< 5", "1"], ["< 6", "2"]), {"type_ref": "string"}))
    assert (found[0].code, found[0].place.role) == ("not_analysed", "input")
    assert "declared as string, but its cells test number values" in found[0].text
