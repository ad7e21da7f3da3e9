"""Expressions that would not end, or would fill the memory, stop at a stated limit."""

import sys

import pytest

import verdict_analytics as va
from verdict_analytics.feel import runtime
from verdict_analytics.feel.convert import to_wire
from verdict_analytics.feel.interpreter import dispatch


def doubling(seed, step):
    return f"{{f: function(P, n) if n = 0 then P else f({step}, n - 1), r: f({seed}, 200)}}"


RUNAWAYS = {
    "parentheses": ("(" * 5000 + "1" + ")" * 5000, "100 levels"),
    "minus signs": ("-" * 5000 + "1", "100 levels"),
    "contexts": ("{a:" * 5000, "100 levels"),
    "types": ("1 instance of " + "list<" * 5000, "100 levels"),
    "betweens": ("a between " * 5000 + "b", "100 levels"),
    "sums": ("1" + "+1" * 5000, "limit of 200"),
    "paths": ("a" + ".a" * 5000, "limit of 200"),
    "text": (" " * 1_000_001, "1,000,000 characters"),
    "range": ("for i in 1..10 ** 12 return i", "1000000 elements"),
    "inner range": ("some i in 1..10, j in 1..1000000 satisfies false", "1000000 elements"),
    "recursion": ("{f: function(n) f(n + 1), r: f(0)}", "500 calls"),
    "recursion through sort": ("{f: function(a, b) sort([1, 2], f), r: f(0, 0)}", "500 calls"),
    "nested recursion": ("{f: function(n) " + "[" * 80 + "f(n)" + "]" * 80 + ", r: f(0)}", "500 calls"),
    "power": ("10 ** 10 ** 10 ** 10 ** 10", "1e6145"),
    "power of a power": ("(10 ** 6000) ** 65536", "1e6145"),
    "digits": ("9" * 20_000, "1e6145"),
    "squaring": (doubling("2", "P * P"), "1e6145"),
    "string": (doubling('"ab"', "P + P"), "10,000,000 characters"),
    "string join": (doubling('"ab"', 'string join(["", "", "", ""], P)'), "10,000,000 characters"),
    "replace": (doubling('"ab"', 'replace(P, "(?s).+", "$0$0$0")'), "limit of"),
    "list": (doubling("[1]", "concatenate(P, P)"), "limit of"),
    "shared list": (doubling("[1]", "[P, P]"), "limit of"),
    "deep list": (doubling("[1]", "[P]"), "100 levels"),
}
DMN_RUNAWAYS = {
    "days": ('for d in @"0001-01-01"..@"9999-01-01" return d', "1000000 elements"),
    "exponent": ("9 ** 1e6000", "1e6145"),
    "literal": ("1e99999999999999999999", "1e6145"),
    "partial": ('for i in 1..200 return if i = 1 then "ab" else partial[-1] + partial[-1]', "10,000,000 characters"),
    **{name: RUNAWAYS[name] for name in ("parentheses", "contexts", "types", "power", "squaring", "digits")},
}


@pytest.mark.parametrize(
    ("dialect", "name"), [*(("verdict", name) for name in RUNAWAYS), *(("dmn", name) for name in DMN_RUNAWAYS)]
)
def test_runaway(dialect, name):
    text, limit = (DMN_RUNAWAYS if dialect == "dmn" else RUNAWAYS)[name]
    before = sys.getrecursionlimit()
    with pytest.raises(va.VerdictAnalyticsError, match=limit):
        va.feel.evaluate(text, dialect=dialect)
    assert sys.getrecursionlimit() == before


@pytest.mark.parametrize(
    ("module", "limit", "text"),
    [
        (runtime, "MAX_NESTED_CALLS", "{f: function(n) if n = 0 then 0 else f(n - 1) + f(n - 1), r: f(100)}"),
        (runtime, "MAX_WORK", "{all: for i in 1..100 return i, r: for i in all return sum(all)}"),
        (runtime, "MAX_WORK", "{all: for i in 1..100 return i, r: for i in all return all = all}"),
        (runtime, "MAX_WORK", "for i in 1..100 return i ** 0.5"),
        (dispatch, "MAX_STEPS", "for i in 1..1000 return i + i + i + i"),
    ],
)
def test_budgets_that_take_seconds_to_spend(monkeypatch, module, limit, text):
    monkeypatch.setattr(module, limit, 5000)
    with pytest.raises(va.VerdictAnalyticsError, match="limit of"):
        va.feel.evaluate(text)


def test_a_pattern_cannot_backtrack():
    assert va.feel.evaluate('matches(text, "^(a+)+$")', {"text": "a" * 100_000 + "!"}) is False


def test_a_value_that_contains_itself():
    loop = []
    loop += [loop, loop]
    with pytest.raises(va.VerdictAnalyticsError, match="100 levels"):
        va.feel.evaluate("x", {"x": loop})


def test_a_number_that_no_trace_can_hold():
    with pytest.raises(va.VerdictAnalyticsError, match="trace can hold"):
        to_wire(va.feel.evaluate("10 ** 400"))
