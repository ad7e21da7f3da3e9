"""Expressions and their values, worked out by hand from the specification. `test_dialects.py` has Verdict's."""

import datetime as dt
import decimal
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pytest

import verdict_analytics as va
from tests.feel.table import cases, wire
from verdict_analytics.feel import interpreter
from verdict_analytics.feel.convert import from_python, to_wire
from verdict_analytics.feel.dialects import DMN
from verdict_analytics.feel.errors import HostFunctionError
from verdict_analytics.feel.parser import parse, parse_cell, parse_type
from verdict_analytics.feel.runtime import Function, Runtime

EXPRESSIONS = r"""
1 + 2 * 3 ** 2 => 19
-2 ** 2 => 4
2 ** 3 ** 2 => 64
2 ** -2 => 0.25
0 ** -1 => null
(-8) ** 0.5 => null
1 / 0 => null
0 / 0 => null
0.1 + 0.2 = 0.3 => true
string(2 / 3) => "0.6666666666666666666666666666666667"
[7 % 3, -7 % 3, 7.9 % 3.9, 7 % 0] => [1, 2, 1, null]
["a" + "b", "a" + 1, null + 1, -"a"] => ["ab", null, null, null]
[1 = "1", 1 = null, null = null, true = 1, [true] = [1], {a: 1} = {a: 1.0}] => [null, false, true, null, false, true]
[1 < "a", null < 1, true < false, "B" < "a"] => [null, null, null, true]
[true and null, false and null, true or null, false or 1, not(null)] => [null, false, true, null, null]
true or false and false => true
[5 between 1 and 5, null between 1 and 5] => [true, null]
[5 in [1..5), 1 in ]1..5], 3 in ]1..5[, 5 in (1, >= 5), 5 in != 5] => [false, false, true, true, false]
[2 in [1, 2], 2 in [[5..6], [1..3]], null in [1..2], 3 in (1 + 2) * 1] => [true, true, null, true]
4 in (? > 5, even(?)) => true
[]1..2[, [3..4[][1].start included => false
if null then 1 else 2 => 2
for c in [0, 3, "", "a", [], [0], {}] return if c then 1 else 0 => [0, 0, 0, 0, 0, 0, 0]
if false then 1 else if false then 2 else 3 + 1 => 4
for i in 3..1, j in [i, 0] return j => [3, 0, 2, 0, 1, 0]
for i in 1..5 return if i < 3 then 1 else partial[-1] + partial[-2] => [1, 1, 2, 3, 5]
for d in @"2024-02-28"..@"2024-03-01" return d.day => [28, 29, 1]
[for i in [1..3) return i, for i in [2..1] return i, for i in 1.5..3 return i] => [[1, 2], null, null]
[some x in null satisfies x = 1, some x in [1, null] satisfies x > 1] => [false, null]
[every x in [] satisfies false, every x in [1, 2], y in [3] satisfies x < y] => [true, true]
(for t in [1, 2] return function(x) x + t)[1](10) => 11
[[1, 2][-1], [1, 2][0], [1, 2][3], [1, 2][1.5], [][1], 7[1], null[1]] => [2, null, null, null, null, 7, null]
[1, 2, 3][odd(item)] => [1, 3]
[][odd(item)] => []
[{unit price: 1}, {unit price: 5}][unit price > 2].unit price => [5]
{n: 2, r: [{n: 1}, {n: 9}][n].n}.r => 9
[{a: 1}["a"], {a: 1}["b"], {a: 1}.b.c, [{a: 1}, 2].a] => [1, null, null, [1, null]]
{a-b: 1, c: a-b + 1, "d e": c} => {"a-b": 1, "c": 2, "d e": 2}
{a: 1, a: 2} => null
{f: function(n) if n = 0 then 0 else n + f(n - 1), r: f(400)}.r => 80200
{f: function(a, b c) a - b c, r: [f(b c: 1, a: 3), f(1), f(a: 1, z: 2)]}.r => [2, null, null]
{f: function(a: number) a, r: [f(1), f("1")]}.r => [1, null]
[1 instance of number, null instance of Any, [1, "a"] instance of list<number>] => [true, false, false]
{a: {b: 1}, z: 0} instance of context<a: context<b: number>> => true
[@"P1D" instance of days and time duration, abs instance of function<number> -> number] => [true, true]
"\u00e9\n\"\\\d\uD83D\uDE00\U01F40E" => "é\n\"\\\\d😀🐎"
1 /* one */ + 1 // two => 2
nobody bound this => null
@"2024-01-31" + @"P1M" => "2024-02-29"
@"2021-01-02" - @"PT1H" => "2021-01-01"
@"23:30:00+02:00" + @"PT1H" => "00:30:00+02:00"
@"2024-03-01" - @"2023-03-01" => "P366D"
@"-0001-01-01" - @"0001-01-01" => "-P731D"
@"999999999-12-31" + @"P1D" => null
@"2026-03-28T12:00:00@Europe/Paris" + @"P1D" => "2026-03-29T13:00:00@Europe/Paris"
(@"2026-10-25T02:30:00@Europe/Paris" + @"PT1H").time offset => "PT1H"
@"2026-01-01T00:00:00Z" - @"2026-01-01T00:00:00" => null
@"2026-07-01T12:00:00@Europe/Paris" = @"2026-07-01T10:00:00Z" => true
[@"2026-01-01T01:00:00Z" > @"2026-01-01T00:00:00", @"2026-01-02T00:00:00Z" > @"2026-01-01T00:00:00"] => [null, true]
[@"P1Y" * (1 / 3), @"P1Y11M" * -2.5, @"P1D" / 16, @"P1D" / @"PT8H", @"P1Y" / 0] => ["P4M", "-P4Y9M", "PT1H30M", 3, null]
[@"-P1DT2H".hours, @"-P14M".months, @"10:00:01.5".second, @"2026-12-25".weekday] => [-2, -2, 1.5, 5]
[(< 5).end, (< 5).start, (1..2].start included, (1..2].end included] => [5, null, false, true]
"""


@cases(EXPRESSIONS)
def test_expression(text, expected):
    assert wire(text) == expected


@pytest.mark.parametrize(
    ("cell", "accepted", "refused"),
    [
        ("-", [None, 1], []),
        (" — ", [None, "a"], []),
        ("", [None], []),
        ("not()", [], [None, 1]),
        ("-1", [-1], [1]),
        ('"a", "b,c",', ["a", "b,c"], ["b", None, 1]),
        ('not("a")', ["b", None], ["a", 5]),
        ("< 5", [4], [5, None, "a"]),
        ("not(< 5)", [5], [4, None, "a"]),
        ("< limit", [9], [10, None]),
        ("not(< limit)", [10], [9, None]),
        ("]1..2], [5..limit[", [2, 5], [1, 10, None, "a"]),
        ("not([1..2])", [3], [1, None, "a"]),
        ("not([missing..2])", [], [1, 3]),
        ("false", [False], [True, None, 0]),
        ("limit > 1", [None, False], []),
        ("null", [None], [0, ""]),
        ("not(null)", [0], [None]),
        ("[1, 2]", [1, [1, 2]], [3, True, None]),
        ("> 1 and < 5", [2, None], [1, 5]),
        ("not(? = 1) and not(? = 2)", [3], [1, 2]),
        ("not(? between 1 and 2)", [3], [1, None]),
        ('list contains(?, "a")', [["a"]], [["b"]]),
        (">= 0.95", [Decimal("0.95")], [0.95]),
    ],
)
def test_cell(cell, accepted, refused):
    tree, scope = parse_cell(cell, dialect=DMN), {"limit": Decimal(10)}
    outcomes = [
        interpreter.matches(tree, from_python(value), scope, Runtime(dialect=DMN)) for value in accepted + refused
    ]
    assert outcomes == [True] * len(accepted) + [False] * len(refused)


def test_a_float_keeps_its_binary_value_and_a_decimal_is_as_written():
    assert va.feel.evaluate("[x = 0.1, y = 0.1]", {"x": 0.1, "y": Decimal("0.1")}) == [False, True]
    assert from_python(0.1, as_written=True) == Decimal("0.1")
    assert from_python(2**53 + 1) == 2**53


@pytest.mark.parametrize("x", [0.1, 0.95, 1234.56])
def test_arithmetic_keeps_a_float_whole(x):
    assert va.feel.evaluate("x + 0 = x and x * 2 / 2 = x and sum(x, x) - x = x", {"x": x}) is True


def test_the_callers_decimal_context_has_no_effect():
    with decimal.localcontext(prec=2, rounding=decimal.ROUND_UP, traps=[decimal.Inexact, decimal.FloatOperation]):
        assert wire("[-x * 3, abs(-x), mean(x, 1), decimal(x / 7, 2)]", {"x": 1001.0}) == "[-3003, 1001, 501, 143]"


@pytest.mark.parametrize(
    ("value", "written"),
    [
        (dt.date(2026, 1, 2), "2026-01-02"),
        (dt.datetime(2026, 1, 2, 3, 4, 5, 600, dt.UTC), "2026-01-02T03:04:05.0006Z"),
        (dt.datetime(2026, 1, 2, tzinfo=ZoneInfo("Asia/Kolkata")), "2026-01-02T00:00:00@Asia/Kolkata"),
        (dt.time(3, 4), "03:04:00"),
        (dt.timedelta(hours=-25), "-P1DT1H"),
        ((np.int64(1), np.float64(0.5), np.bool_(True), float("nan")), [1, 0.5, True, None]),
        (np.datetime64("2026-01-02T03:00:00", "ns"), "2026-01-02T03:00:00"),
        (Decimal("100.0"), 100),
        (Decimal(107505301260286111), 107505301260286110),
        (Decimal("1e21"), 1e21),
    ],
)
def test_python_values_reach_the_trace(value, written):
    assert repr(to_wire(from_python(value))) == repr(written)


@pytest.mark.parametrize("arguments", [(1,), ("x", [1]), ("x", {"x": object()}), ("x", {"x": float("inf")})])
def test_bad_arguments_are_our_error(arguments):
    with pytest.raises(va.VerdictAnalyticsError):
        va.feel.evaluate(*arguments)


def test_a_result_can_be_a_variable():
    variables = {"day": va.feel.evaluate('date("2026-01-31")'), "twice": va.feel.evaluate("function(x) 2 * x")}
    assert va.feel.evaluate("twice(day.day)", variables) == 62
    assert dir(va.feel) == ["evaluate"]


def test_the_request_pins_the_clock():
    runtime = Runtime(now=1_772_704_800_123_456_789)
    result = interpreter.evaluate(parse("[now(), today()]"), {}, runtime)
    assert to_wire(result) == ["2026-03-05T10:00:00.123456789Z", "2026-03-05"]


def test_instance_of_knows_the_requests_types():
    types = {"tScores": parse_type("list<tScore>"), "tScore": parse_type("number"), "tLoop": parse_type("tLoop")}
    tree = parse('[[1] instance of tScores, ["a"] instance of tScores, 1 instance of tLoop]')
    assert interpreter.evaluate(tree, {}, Runtime(types=types, dialect=DMN)) == [True, False, None]


@pytest.mark.parametrize("name", ["risk.score", "uper case"])
def test_an_undefined_function_is_an_error(name):
    with pytest.raises(HostFunctionError, match=name):
        va.feel.evaluate(f"1 + {name}(1)")


def test_calling_a_value_is_null_with_a_warning():
    with pytest.warns(va.VerdictAnalyticsWarning, match="'count' was called"):
        assert va.feel.evaluate("count([1])", {"count": 3}) is None


def test_an_error_in_a_supplied_function_passes_through():
    def fail(arguments, runtime):
        raise ValueError("from the engine")

    with pytest.raises(ValueError, match="from the engine"):
        va.feel.evaluate("sort([1, 2], f)", {"f": Function(("a", "b"), fail)})
