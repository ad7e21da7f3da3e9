"""Each family of built-ins against values worked out by hand, and every built-in against every kind of argument."""

import contextlib
import itertools

import pytest

import verdict_analytics as va
from tests.feel.table import cases, wire
from verdict_analytics.feel.builtins import builtins_of
from verdict_analytics.feel.dialects import DMN, VERDICT
from verdict_analytics.feel.errors import FeelLimitError
from verdict_analytics.feel.runtime import Runtime
from verdict_analytics.feel.values import spell

CALLS = r"""
[abs(), abs(1, 2), abs(n: -1), abs(x: 1), abs(n: 1, n: 2), abs([-3]), abs(null)] => [null, null, 1, null, null, 3, null]
[not(from: true), not(negand: true), not(0)] => [null, false, null]
[decimal(2.5, 0), decimal(3.5, 0), decimal(1250, -2), decimal(1 / 3, 2.9), decimal(1, 7000)] => [2, 4, 1200, 0.33, null]
[floor(-1.51, 1), ceiling(-1.5), floor(1.5, null), ceiling(0.001, -2)] => [-1.6, -1, null, 100]
[round up(-1.21, 1), round down(-1.29, 1), round half up(-2.5, 0), round half down(2.5, 0)] => [-1.3, -1.2, -3, 2]
[modulo(-7, 3), modulo(7, -3), modulo(5.5, 2), modulo(1, 0), modulo(1e40, 7)] => [2, -2, 1.5, null, 4]
[sqrt(2.25), sqrt(-1), log(1), log(0), exp(0), exp(1e9)] => [1.5, null, 0, null, 1, null]
[odd(-3), even(0), even(1.5), odd(1e40)] => [true, true, null, false]
[sum([]), sum(1, 2), sum([1, null]), product(2, 3), mean([1, 2]), count([[], 1])] => [null, 3, null, 6, 1.5, 2]
[min("b", "a"), max([@"P1D", @"PT25H"]), min([1, "a"]), max([true]), min([])] => ["a", "P1DT1H", null, null, null]
[median(4, 1, 2), median(4, 1), stddev(1, 3, 5), stddev(1), mode(3, 1, 3, 1, 2)] => [2, 2.5, 2, null, [1, 3]]
[all([]), all(false, null), and([true, null]), or([null, true]), any([true, 1])] => [true, false, null, true, null]
[substring("a😀cd", 2, 2), substring("abc", -1), substring("abc", 0), substring("ab", 1, 3)] => ["😀c", "c", null, null]
[substring before("a-b-c", "-"), substring after("a-b-c", "-"), substring before("a", "x")] => ["a", "b-c", ""]
[upper case("é"), lower case("É"), string length("é😀"), starts with("ab", "a")] => ["É", "é", 2, true]
[ends with("ab", "a"), contains("ab", ""), contains(1, "1")] => [false, true, null]
[string join(["a", null, "b"], "-"), string join("a"), string join([1]), string join([])] => ["a-b", "a", null, ""]
[matches("AB", "a b", "ix"), matches("a\nb", "^b$", "m"), matches("a\nb", "a.b", "s")] => [true, true, true]
[matches("a", ".", "q"), matches("aa", "(a)\1"), matches("a", "a", "z"), matches("a", "(")] => [false, null, null, null]
[replace("é1é2", "é(\d)", "<$1\$>"), replace("a", "a*", "b"), replace("a", "a", "$")] => ["<1$><2$>", null, null]
[split("a, é,,c", ",\s*"), split("", ",")] => [["a", "é", "", "c"], [""]]
[string(1.50), string(1e3), string(true), string(null), string(@"PT90M")] => ["1.5", "1000", "true", null, "PT1H30M"]
string({b: [1, "x", null], "a+": (1..2]}) => "{\"a+\": (1..2], b: [1, \"x\", null]}"
[number("1.234,5", ".", ","), number("-.5"), number("1.5", null, ","), number("NaN")] => [1234.5, -0.5, null, null]
[range("(1..2]") = (1..2], range("[2..1]"), range("[1..1 + 1]"), range("[")] => [true, null, null, null]
[sublist([1, 2, 3], -2, 1), sublist([1], 2), remove([1, 2], -1), reverse([1, 2])] => [[2], null, [1], [2, 1]]
[append([1], [2], null), append(list: [1], item: 2)] => [[1, [2], null], [1, 2]]
append(list: [], item: 1) => [1]
[concatenate([1], 2, [[3]]), concatenate([1], null)] => [[1, 2, [3]], null]
[insert before([1, 3], 2, 2), list replace([1, 2], -1, 0), flatten([[1, [2]], 3])] => [[1, 2, 3], [1, 0], [1, 2, 3]]
list replace([1, 5], function(item, new) item < new, 3) => [3, 5]
[index of([1, true, 1.0], 1), list contains([null], null), list contains([1], true)] => [[1, 3], true, false]
[distinct values([1, true, 1, [1], [1]]), duplicate values([2, 1, 1, 2, 3])] => [[1, true, [1]], [2, 1]]
union([@"10:00:00Z"], [@"11:00:00+01:00", 1]) => ["10:00:00Z", 1]
sort(list: ["bb", "c", "aa"], precedes: function(a, b) string length(a) < string length(b)) => ["c", "bb", "aa"]
[get value({a: 1}, "a"), get entries({a: 1})] => [1, [{"key": "a", "value": 1}]]
[context([{key: "a", value: 1}]), context merge([{a: 1}, {a: 2}]), context([{key: "a"}])] => [{"a": 1}, {"a": 2}, null]
{c: {a: {b: 1}}, r: [context put(c, ["a", "b"], 2).a.b, c.a.b, context put(c, ["x", "y"], 2)]}.r => [2, 1, null]
[date(2024, 2, 29), date(2023, 2, 29), date("2024-2-1")] => ["2024-02-29", null, null]
date("-0044-03-15") => "-0044-03-15"
[time(1, 2, 3.5, @"-PT1H30M"), time(@"2026-01-01"), time("24:00:00")] => ["01:02:03.5-01:30", "00:00:00Z", "00:00:00"]
[time("10:00:00@Nowhere/Land"), time("10:00:00@Europe"), time("10:00:00+19:00")] => [null, null, null]
date and time(@"2026-01-01T01:00:00Z", @"10:00:00@Asia/Dhaka") => "2026-01-01T10:00:00@Asia/Dhaka"
[duration("PT36H"), duration("P14M"), duration("P1Y1D"), duration("PT")] => ["P1DT12H", "P1Y2M", null, null]
years and months duration(@"2026-03-15", @"2000-03-16") => "-P25Y11M"
[day of year(@"2024-12-31"), week of year(@"2021-01-03"), day of week(@"12026-12-25")] => [366, 53, "Friday"]
month of year(@"2026-09-01T00:00:00") => "September"
[is(1, 1.0), is(1, "1"), is(@"10:00:00Z", @"11:00:00+01:00"), is(null, null)] => [true, false, false, true]
{a: null, r: [is defined(a), is defined(b)]}.r => [true, false]
[is defined({k: null}.k), is defined({k: null}.z)] => [true, false]
[is defined([null][1]), is defined([null][2]), is defined(missing.key)] => [true, false, false]
[before(1, (1..2]), before([1..2], [2..3]), after([3..4], 2), before(1, "a")] => [true, false, true, null]
[meets([1..2], [2..3]), meets([1..2), (2..3]), met by([2..3], [1..2])] => [true, false, true]
[overlaps([1..2], [2..3]), overlaps([1..2), [2..3]), overlaps(< 3, > 2)] => [true, false, true]
[overlaps before([1..5], (1..5]), overlaps before([1..5], [1..5])] => [true, false]
overlaps after([3..8], [1..5]) => true
[finishes(2, [1..2)), finishes((1..2], [1..2]), finished by(range: [1..2], point: 2)] => [false, true, true]
[starts(1, [1..2]), starts([1..2], (1..3]), started by([1..3], [1..3))] => [true, false, true]
[during(1, (1..2]), includes([1..3], (1..3)), coincides([1..2], [1..2)), coincides(1, 1)] => [false, true, false, true]
"""


@cases(CALLS)
def test_call(text, expected):
    assert wire(text) == expected


ARGUMENTS = va.feel.evaluate(
    """[null, true, -1, 0, 2.5, 9e6144, "", "(a", [], [1e-6000, 9e6144], [["a"], null], {key: "a", value: 1}, [1..2],
    [null.."a"], (!= 1), @"-999999999-01-01", @"999999999-12-31T23:00:00@Asia/Dhaka", @"10:00:00", @"P1D", abs]""",
    dialect="dmn",
)


@pytest.mark.parametrize(("dialect", "name"), [(d, name) for d in (VERDICT, DMN) for name in sorted(builtins_of(d))])
def test_any_arguments_give_a_value_or_a_limit(dialect, name):
    function = builtins_of(dialect)[name]
    for count in filter(function.takes, range(4)):
        for arguments in itertools.product(ARGUMENTS[:: 1 + (count == 3 and function.takes(4))], repeat=count):
            with contextlib.suppress(FeelLimitError):
                assert spell(function.call(arguments, Runtime(dialect=dialect)))
