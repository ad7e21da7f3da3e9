"""The parser and its tree."""

import itertools
import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import verdict_analytics as va
from tests.feel.table import wire
from verdict_analytics.feel import syntax as s
from verdict_analytics.feel.dialects import DMN, VERDICT
from verdict_analytics.feel.errors import FeelSyntaxError
from verdict_analytics.feel.parser import Names, parse, parse_cell
from verdict_analytics.feel.parser.texts import MAX_DEPTH
from verdict_analytics.feel.values import spell


def test_trees_are_equal_when_the_logic_is():
    tree = parse("Monthly Income * 12 >= 1.50")
    other = parse("( Monthly\n  Income*12 ) /* a year */ >=1.5 // enough", dialect=DMN)
    assert tree == other == pickle.loads(pickle.dumps(tree))
    assert hash(tree) == hash(other)
    assert parse_cell("<5,]1..2[") == parse_cell("? < 5, (1..2)")


def test_trees_differ_when_the_logic_does():
    texts = ["1", "true", '"1"', "0", "false", "null", "[1..2]", "[1..2)", "a - b", "b - a", '@"P1D"', '"P1D"']
    assert len({parse(text) for text in texts}) == len(texts)


@pytest.mark.parametrize(
    ("text", "variables", "expected"),
    [
        ("Pre-bureau risk + 1", {"Pre-bureau risk": 1}, "2"),
        ("[a-b, a - b]", {"a-b": 9, "a": 3, "b": 1}, "[9, 2]"),
        ("Loan.term in months in [1..12]", {"Loan": {"term in months": 6}}, "true"),
        ("terms and conditions and true", {"terms and conditions": True}, "true"),
        ("date and time", {"date": True, "time": False}, "false"),
        ("Student's  name", {"Student's name": "Ada"}, '"Ada"'),
        ("Rate (%) * 1st score", {"Rate (%)": 2, "1st score": 3}, "6"),
        ("a.b", {"a": {"b": 1}, "c": {"a.b": 2}}, "1"),
        ("[a/b, c.a/b, [c][a/b = 9] = [c]]", {"a": 1, "b": 2, "c": {"a/b": 9}}, "[0.5, 9, true]"),
        ("{a/b: a/b, c: a/b + 1}.c", {"a": 1, "b": 2}, "1.5"),
        ("18-25", {"bands": {"18-25": 1}}, "-7"),
        ("if applicable", {"if applicable": 1}, "1"),
        ("rows[in stock].n", {"rows": [{"in stock": True, "n": 1}, {"in stock": False}]}, "[1]"),
        ("größe * 2", {"größe": 2}, "4"),
    ],
)
def test_known_names(text, variables, expected):
    assert wire(text, variables) == expected


@pytest.mark.parametrize(
    ("text", "paths"),
    [
        ("Applicant.date of birth < Address Line 2", {"Applicant.date of birth", "Address Line 2"}),
        ("if reason for loan then true cost else Customer's age", {"reason for loan", "true cost", "Customer's age"}),
        ("for x in xs, y in x.ys return y + z.a + partial[1]", {"xs", "z.a"}),
        ("some x in x satisfies x", {"x"}),
        ("{a: a.b, c: a.z + d}", {"a.b", "d"}),
        ("{f: function(n) f(n) + k}", {"k"}),
        ("Order.lines[item.price > floor].price", {"Order.lines", "floor"}),
        ("rows[item]", {"rows", "item"}),
        ('today() > a["k"]', {"today", "a"}),
    ],
)
def test_free_paths(text, paths):
    tree = parse(text, dialect=DMN)
    assert {".".join(path) for path in s.free_paths(tree)} == paths
    assert s.free_names(tree) == {path.partition(".")[0] for path in paths}


def test_a_cells_input_is_not_free():
    assert s.free_names(parse_cell("< limit, ?.a = 1")) == {"limit"}


def test_walk_is_in_source_order():
    names = [node.name for node in s.walk(parse("f(a, [b..c], for i in d return e)")) if isinstance(node, s.Name)]
    assert names == list("fabcde")


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("1 + (if a then 1 else 2)", "if"),
        ("[every x in y satisfies x]", "every"),
        ("f({a: 1})", "a context literal"),
        ("max(a.b, 1) in [1..2]", None),
    ],
)
def test_sfeel(text, found):
    assert s.sfeel_violation(parse(text)) == found


@pytest.mark.parametrize(
    ("text", "position", "reason"),
    [
        ("1 +", 4, "expected a value"),
        ("1 + * 2", 5, "expected a value"),
        ("a == 1", 4, "comparisons are"),
        ("a <> 1", 4, "comparisons are"),
        ("if a then 1", 12, "expected 'else'"),
        ('a + "bc', 5, "never closed"),
        ("f(1, 2", 7, "expected ',' or"),
        ("1 2", 3, "expected an operator"),
        ("(1, 2)", 3, "expected '[)]'"),
        ("a = “b”", 5, "expected a value"),
    ],
)
@pytest.mark.parametrize("dialect", [VERDICT, DMN])
def test_a_syntax_error_gives_its_position(dialect, text, position, reason):
    with pytest.raises(FeelSyntaxError, match=f"position {position} of .*{reason}") as caught:
        parse(text, dialect=dialect)
    assert pickle.loads(pickle.dumps(caught.value)).position == position


def test_the_deepest_tree_can_be_used():
    text = " + ".join(["x"] * (MAX_DEPTH - 1))
    tree = parse(text)
    assert {tree} == {pickle.loads(pickle.dumps(tree))}
    assert s.free_names(tree) == {"x"}
    assert va.feel.evaluate(text, {"x": 1}) == MAX_DEPTH - 1


def test_long_chains_that_people_write_are_within_the_limits():
    assert va.feel.evaluate(" or ".join(f"x = {n}" for n in range(2000)), {"x": 1999}) is True
    assert va.feel.evaluate("".join(f"if x = {n} then {n} else " for n in range(150)) + "null", {"x": 149}) == 149


PIECES = (
    "( ) [ ] { } , : . .. - + * ** / % < <= = != > -> @ ? ' \" \\ /* // 1 .5 1e9999 a b a-b item partial null true "
    'if then else for in return some every satisfies and or not between instance of function external list "s" "P1D"'
)
SOUP = st.lists(st.sampled_from(PIECES.split()), max_size=12).flatmap(
    lambda pieces: st.sampled_from([" ".join(pieces), "".join(pieces)])
)


@settings(max_examples=1500)
@given(st.one_of(SOUP, SOUP, st.text(max_size=20)))
def test_any_text_gives_a_tree_or_a_syntax_error(text):
    for read, dialect in itertools.product((parse, parse_cell), (VERDICT, DMN)):
        try:
            assert isinstance(read(text, Names(["a-b", "a", text[:5]]), dialect), s.Tree)
        except FeelSyntaxError as error:
            assert 1 <= error.position <= len(text) + 1


ATOMS = (
    'null true 0 -1.5 (10**6144) "a" [] x (<1) @"2024-02-29" @"P1M" @"-PT1H" @"10:00:00Z" @"2026-03-29T02:30:00@CET"'
)
FORMS = [
    *(f"(A {operator} B)" for operator in ("+", "-", "*", "/", "**", "%", "=", "<", "and", "in")),
    *("[A, B]", "[A..B]", "{a: A, b: B}", "A[B]", "(-A).start", "(if A then B else 0)", "is defined(A[B].a)"),
    *("(for x in A return B)", "(some x in A..B satisfies x)", "(function(x: list<number>) A)(B)", "string(A)"),
]
EXPRESSIONS = st.recursive(
    st.sampled_from(ATOMS.split()),
    lambda inner: st.builds(
        lambda form, a, b: form.translate({ord("A"): a, ord("B"): b}), st.sampled_from(FORMS), inner, inner
    ),
    max_leaves=8,
)


@settings(max_examples=600)
@pytest.mark.filterwarnings("ignore:.*condition.*was null")
@given(EXPRESSIONS, st.sampled_from(["verdict", "dmn"]))
def test_any_expression_gives_a_value_or_a_limit(text, dialect):
    try:
        assert spell(va.feel.evaluate(text if dialect == "dmn" else text.replace("(<1)", "[0..1]"), dialect=dialect))
    except va.VerdictAnalyticsError as error:
        assert "limit" in str(error)
