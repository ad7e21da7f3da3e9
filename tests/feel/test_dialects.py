"""Where the dialects differ. Verdict's results were worked out from its source, and DMN's from the specification."""

# ruff: noqa: E501 (a row of the table cannot be wrapped)

import json
import math
import pickle
import random
import subprocess
import sys
import warnings
from decimal import Decimal
from fractions import Fraction

import pytest

import verdict_analytics as va
from tests.feel.table import wire
from verdict_analytics.feel import interpreter
from verdict_analytics.feel.convert import from_python
from verdict_analytics.feel.dialects import DMN, VERDICT
from verdict_analytics.feel.errors import FeelError, FeelSyntaxError
from verdict_analytics.feel.parser import parse_cell
from verdict_analytics.feel.runtime import Runtime

VARIABLES = {"x": 0.95, "a": 5, "b": 2, "a-b": 9, "Amount in EUR": 7, "Line 2": 1, "years": True, "xs": [3, 4]}

# expression => Verdict's result | DMN's result
DIFFERENCES = r"""
1.1 + 2.2 = 3.3 => false | true
x >= 0.95 => false | true
1100 * 0.22 >= 242 => false | true
floor(16 / 12 * 6) => 8 | 7
[decimal(0.305, 2), floor(0.01, 2)] => [0.31, 0] | [0.3, 0.01]
string(x) => "0.9499999999999999555910790149937384" | "0.95"
string(2 ** 0.5) => "1.414213562373095145474621858738828" | "1.414213562373095048801688724209698"
10 ** 100000 => null | fails
@"P1Y" * (1 / 3) => "P3M" | "P4M"
if missing > 5 then 1 else 2 => 1 | 2
for c in [0, 3, "", "a", [], [0], {}] return if c then 1 else 0 => [0, 1, 0, 1, 0, 1, 0] | [0, 0, 0, 0, 0, 0, 0]
if some i in [null] satisfies i > 1 then 1 else 2 => 2 | 2
[[1] = ["a"], "a" in [1, 2], [1, 2] in [1, 2], [1..2] = ["a".."b"]] => [null, null, null, null] | [false, false, true, false]
[5 in [5..5), 5 in [5..1], 0 in [1.."a"]] => [true, true, false] | [false, false, null]
.5 => refused | 0.5
1e3 => refused | 1000
/* nothing */ => null | refused
1 // one => refused | 1
1 /* a */ + 2 /* b */ + 4 => 5 | 7
@"soon" => refused | null
a-b => 3 | 9
Amount in EUR => true | 7
Line 2 => refused | 1
years and a > 1 => null | true
{c-d: 1} => refused | {"c-d": 1}
{if: 1} => refused | {"if": 1}
[days between dates, a between b and 9] => [null, true] | refused
1 + 1 instance of number => null | true
[1..xs[1]].end => refused | 3
[1..(xs[1])].end => 3 | 3
4 in (? > 3) => refused | true
(< 5).end => refused | 5
"a", "b" => true | refused
max(1, 2,) => 2 | refused
(function(n) external {a: 1}) != null => refused | true
@"2026-09-20T10:00:00Z" >= @"2026-09-01" => true | null
@"2026-01-02T06:00:00" - @"2026-01-01" => "P1DT6H" | null
[@"10:00:00" < @"11:00:00Z", @"12:00:00" <= @"11:00:00Z", @"01:00:00" = @"23:00:00Z"] => [true, null, null] | [null, null, false]
@"10:00:00.0001" = @"10:00:00" => false | true
[date(@"2026-01-01"), time(@"2026-01-01")] => [null, null] | ["2026-01-01", "00:00:00Z"]
date and time("2026-01-01") => null | "2026-01-01T00:00:00"
[time("9:00:00"), time("24:00:00"), date("-0001-01-01")] => ["09:00:00", null, null] | [null, "00:00:00", "-0001-01-01"]
time("10:00:00@Europe/Paris") => null | "10:00:00@Europe/Paris"
time(@"2026-01-01T10:00:00@Asia/Tokyo") => "10:00:00+09:00" | "10:00:00@Asia/Tokyo"
@"2026-03-29T02:30:00@Europe/Paris".hour => 3 | 2
@"2026-10-25T02:30:00@Europe/Paris".time offset => "PT1H" | "PT2H"
time(1, 0, 0, @"-PT16H") => null | "01:00:00-16:00"
time("10:00:00@Mars/Olympus") => fails | null
duration("PT0.0000000001S") => fails | "PT0S"
(@"2400-01-01" - @"2000-01-01").days => fails | 146097
years and months duration(@"2020-01-01", @"2021-01-01T00:00:00") => null | "P1Y"
day of week(@"2026-12-27") = "Sunday" => null | true
[day of week(@"2026-12-27"), string(month of year(@"2026-12-27"))] => [0, "December"] | ["Sunday", "December"]
month of year(@"2026-12-27") = month of year(@"2026-12-01") => fails | true
[abs([-1]), substring("abcd", 1.5), sublist(xs, 1, 1.5)] => [null, null, null] | [1, "abcd", [3]]
[upper case("maß"), lower case("ΟΣ")] => ["MAß", "οσ"] | ["MASS", "ος"]
[count(1, 2), append([1]), concatenate(), sum(list: [[1, 2]])] => [2, [1], [], 3] | [null, null, null, null]
[not(from: true), before(a: 1, b: 2), union(lists: [[1], [1]])] => [false, true, [1]] | [null, null, null]
[not(negand: true), before(point1: 1, point2: 2)] => [null, null] | [false, true]
list contains(list: [null]) => null | true
list replace([1, 2], function(item, new) item > 1 or null, 0) => [1, 0] | null
[is(1, 1), range("[1..2]").end] => [null, null] | [true, 2]
[xs["a"], 5[-1]] => [null, null] | [[], 5]
[{n: 2}, {n: 1}][n] => null | {"n": 1}
{k: 1, k: 2} => {"k": 2} | null
get entries({z: 1, y: 2}).key => ["y", "z"] | ["z", "y"]
[get value({p: {q: 1}}, ["p", "q"]), context put({}, ["p", "q"], 1)] => [1, {"p": {"q": 1}}] | [null, null]
for i in [1..2] return 2 in i => [true] | [false, true]
for d in @"2026-01-01"..@"2026-01-02" return d.day => null | [1, 2]
for i in 1..2 return count(partial) => [null, null] | [0, 1]
[xs instance of list, @"P1D" instance of dayTimeDuration] => [null, null] | [true, true]
"""


def outcome(text, dialect):
    with warnings.catch_warnings(action="ignore", category=va.VerdictAnalyticsWarning):
        try:
            return wire(text, VARIABLES, dialect)
        except FeelError as error:
            return "refused" if isinstance(error, FeelSyntaxError) else "fails"


@pytest.mark.parametrize("line", DIFFERENCES.strip().splitlines())
def test_difference(line):
    text, results = line.split(" => ")
    expected = [r if r in ("refused", "fails") else json.dumps(json.loads(r)) for r in results.split(" | ")]
    assert [outcome(text, "verdict"), outcome(text, "dmn")] == expected


@pytest.mark.parametrize(
    ("cell", "in_verdict", "in_dmn"),
    [
        ("]1..3], [7..9]", [None, 0, 2, 8, "a"], [2, 8]),
        ("[1..3], ]7..9[", [2, 8], [2, 8]),
        ("not(]1..3[)", [None], [0, 8]),
        ("not([0, 2])", [None, 8], [None, 8, "a"]),
        ("> 1 and ? < 5", [], [None, 2]),
        ("? > 1 and ? < 5,", [None, 2], [None, 2]),
    ],
)
def test_cell(cell, in_verdict, in_dmn):
    def accepted(dialect):
        tree, runtime = parse_cell(cell, dialect=dialect), Runtime(dialect=dialect)
        return [v for v in (None, 0, 2, 8, "a") if interpreter.matches(tree, from_python(v), {}, runtime)]

    assert (accepted(VERDICT), accepted(DMN)) == (in_verdict, in_dmn)


@pytest.mark.parametrize(
    ("cell", "advice"),
    [("< .5", "as 0.5"), ("> 1 and < 5", "write a range"), ("<\u00a05", "U[+]00A0"), ("1 +, 2", "found ','")],
)
def test_a_cell_that_verdict_cannot_read_says_why(cell, advice):
    with pytest.raises(FeelSyntaxError, match=advice):
        parse_cell(cell)


def test_a_null_condition_warns_and_names_what_it_uses():
    with pytest.warns(va.VerdictAnalyticsWarning, match="uses Applicant.score was null, so `then` was taken"):
        assert va.feel.evaluate("if Applicant.score >= 700 then 1 else 2") == 1
    assert va.feel.evaluate("if (Applicant.score >= 700) = true then 1 else 2") == 2  # the remedy that it gives
    assert va.feel.evaluate("[1, 7][if item > 5 then true else false]") == [7]


def test_an_unknown_dialect_lists_the_two():
    with pytest.raises(va.VerdictAnalyticsError, match=r"'camunda'.*'verdict'.*'dmn'"):
        va.feel.evaluate("1", dialect="camunda")
    assert pickle.loads(pickle.dumps(DMN)) is DMN


def nearest(number):
    """The nearest number of 272 bits, ties to even, in plain fractions."""
    if not number:
        return number
    exponent = abs(number.numerator).bit_length() - number.denominator.bit_length()
    exponent += abs(number) >= Fraction(2) ** exponent
    unit = Fraction(2) ** (exponent - 272)
    return round(number / unit) * unit


def formula(rng, depth, floats):
    """Some arithmetic, and its value. Brackets around a part make the interpreter turn it into a Decimal."""
    if depth == 0:
        if rng.random() < 0.3:
            floats[name := f"f{len(floats)}"] = rng.choice((rng.random(), 0.1, 2.5, rng.random() * 1e-40, 1e90))
            return name, Fraction(floats[name])
        text = rng.choice(("3", "12", "0.1", "0.075", "1.1", str(rng.randint(1, 10**35)), f"0.{rng.getrandbits(260)}"))
        return text, nearest(Fraction(text))
    (left, a), (right, b) = formula(rng, depth - 1, floats), formula(rng, rng.randrange(depth), floats)
    sign = rng.choice("+-*/" if b else "+-*")
    value = a + b if sign == "+" else a - b if sign == "-" else a * b if sign == "*" else a / b
    return rng.choice(("({})", "[{}][1]")).format(f"{left} {sign} {right}"), nearest(value)


def test_arithmetic_is_binary_to_the_last_bit():
    rng = random.Random(1)
    for _ in range(300):
        text, value = formula(rng, 3, floats := {})
        result = va.feel.evaluate(text, floats)
        assert nearest(Fraction(result)) == value, text
        assert float(result) == float(value), text
        # Each binary number has one Decimal, however it was reached.
        spelled_out = Decimal(f"{value.numerator * 5 ** (places := value.denominator.bit_length() - 1)}e-{places}")
        assert va.feel.evaluate("n", {"n": spelled_out}) == result, text


def half_away(number):
    return math.floor(abs(number) + Fraction(1, 2)) * (1 if number > 0 else -1)


ROUNDINGS = {
    "decimal": round,
    "floor": math.floor,
    "ceiling": math.ceil,
    "round down": math.trunc,
    "round up": lambda n: math.ceil(n) if n > 0 else math.floor(n),
    "round half up": half_away,
    "round half down": lambda n: math.trunc(n) if n.denominator == 2 else half_away(n),
}


@pytest.mark.parametrize("name", ROUNDINGS)
def test_rounding_shifts_the_point_in_binary(name):
    rng = random.Random(2)
    for _ in range(150):
        places = rng.choice((-2, 0, 1, 2, 3))
        number = Decimal(5 * rng.randint(-4000, 4000)).scaleb(-places - 1)  # a tie, or a number with no more places
        shift = nearest(Fraction(10) ** places)
        units = ROUNDINGS[name](nearest(nearest(Fraction(number)) * shift))
        assert va.feel.evaluate(f"{name}({number:f}, {places})") == Decimal(units).scaleb(-places), (number, places)


@pytest.mark.parametrize("base", [0.5, 1.0079, 2, 37.5, -3])
def test_a_power_outside_the_whole_exponents_is_float64(base):
    for exponent in (-70_001, -12.25, -0.5, 0.3, 0.5, 1.75, 60.6):
        try:
            expected = math.pow(base, exponent)
        except (OverflowError, ValueError):
            expected = None
        result = va.feel.evaluate("b ** e", {"b": base, "e": exponent})
        assert result is None if expected is None else float(result) == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize(("cases", "allowed"), [("asserted", {"nofn(1)", "sumx([1])"}), ("derived", set())])
def test_verdicts_own_results(shared, cases, allowed):
    """The two that may fail call unknown functions, which are errors here because the host may provide them."""
    folder = shared / "verdict" / "feel"
    scorer = [sys.executable, folder / "score.py", folder / f"{cases}.jsonl", "--show"]
    *lines, summary = subprocess.run(scorer, capture_output=True, encoding="utf-8", check=True).stdout.splitlines()
    assert {json.loads(line)["expr"] for line in lines if line.startswith("{")} <= allowed
    score = json.loads(summary)
    assert score["passed"] >= 0.99 * score["of"] > 100
