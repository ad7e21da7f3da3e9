import pytest

from tests.model.documents import decision, load, table

RULES = ["> 0", "2"], ["> 10", "9"], ["> 20", "4"], ["> 30", "2"]


def result(logic, x):
    run = load(decision("d", logic)).evaluate({"x": x})
    return run.outputs["d"], run.trace["root"]["children"][0]["annotations"]


@pytest.mark.parametrize(
    ("policy", "matched", "unmatched"),
    [
        ("F", 2, None),
        ("P", 4, None),
        ("R", [2, 9, 4, 2], []),
        ("C", [2, 9, 4, 2], []),
        ("O", [4, 2, 2, 9], []),
        ("C+", 17, None),
        ("C<", 2, None),
        ("C>", 9, None),
        ("C#", 4, None),
    ],
)
def test_hit_policies(policy, matched, unmatched):
    logic = table(policy, *RULES, outputs=[{"values": "4, 2"}])
    assert [result(logic, x)[0] for x in (35, 0)] == [matched, unmatched]
    assert len(result(logic, 35)[1]["matched_rules"]) == (1 if policy == "F" else 4)


@pytest.mark.parametrize("policy", ["U", "A", "P", "F", "R", "O", "C", "C+", "C<", "C>", "C#"])
def test_a_default_is_never_wrapped_in_a_list(policy):
    outputs = [{"name": "a", "default_value": "x - 1", "values": "1"}, {"label": "B"}, {}]
    value, notes = result(table(policy, ["> 0", "1", "1", "1"], outputs=outputs), 0)
    assert value == {"a": -1, "B": None, "output_3": None}
    assert notes == {"input_values": {"x": 0}, "hit_policy": policy, "rule_count": 1} | {
        "matched_rules": [],
        "defaulted": True,
    }


def test_any_compares_values_as_feel_does():
    assert result(table("A", ["-", "1"], ["-", "1.0"]), 0)[0] == 1
    assert "VERDICT_EVAL_003" in load(decision("d", table("A", ["-", "1"], ["-", "true"]))).evaluate({"x": 0}).error


def test_ranking_uses_only_the_first_column_that_lists_values():
    outputs = [{"name": "n"}, {"name": "a", "values": "2, 1"}, {"name": "b", "values": "2, 1"}]
    logic = table("O", ["-", "1", "1", "2"], ["-", "2", "2", "1"], ["-", "3", "2", "2"], outputs=outputs)
    assert [row["n"] for row in result(logic, 0)[0]] == [2, 3, 1]
