from tests.lint.linting import brief
from tests.model.documents import decision, read, table
from verdict_analytics.engine.program import Program
from verdict_analytics.lint import added_findings, all_findings
from verdict_analytics.lint.tables import check

# An unquoted word, an overlap of the first two rules, and gaps at (30..40) and above 50.
FAULTY = [["<= 10", "low"], ["[10..30]", "2"], ["[40..50]", "3"]]


def version(*rules, ids=(), id="d"):
    return Program(read(decision("Fee", table("U", *rules, ids=ids), id=id)))


def test_new_ids_and_moved_rows_add_nothing():
    candidate = version(*reversed(FAULTY), ids="xyz", id="Decision_0x1")
    assert {finding.code for finding in all_findings(candidate)} == {"unbound_name", "overlap", "gap"}
    assert added_findings(candidate, version(*FAULTY, ids="abc")) == []


def test_a_new_finding_has_the_position_of_its_cell():
    [finding] = added_findings(version(*FAULTY[:2], ["[40..50]", "decline"]), version(*FAULTY))
    place = finding.place
    assert (finding.code, place.rule.position, place.role, place.index) == ("unbound_name", 3, "then", 0)


def test_a_narrowed_gap_is_not_new_and_of_a_widened_one_only_the_new_part_is():
    assert added_findings(version(*FAULTY[:2], ["[35..50]", "3"]), version(*FAULTY)) == []
    [gap] = added_findings(version(*FAULTY[:2], ["[45..50]", "3"]), version(*FAULTY))
    assert (gap.example, gap.text.split(", so")[0]) == ({"x": 40}, "no rule matches when x is [40..45)")


def test_a_new_overlap_is_found_beyond_the_listed_ones(monkeypatch):
    monkeypatch.setattr(check, "MAX_OVERLAPS", 1)
    rules = [["< 5", "1"], ["< 6", "2"], ["< 7", "3"], [">= 7", "4"]]
    assert brief(added_findings(version(*rules, ["9", "5"]), version(*rules))) == [("error", "overlap", 5)]


def test_a_finding_that_any_baseline_has_is_not_new():
    clean, faulty = version(["-", "1"]), version(["-", "low"])
    candidate = version(["-", "low"], ids=["other"])
    assert brief(added_findings(candidate, clean)) == [("error", "unbound_name", 1)]
    assert added_findings(candidate, clean, faulty) == []
