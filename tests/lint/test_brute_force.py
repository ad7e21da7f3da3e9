"""On random tables, lint agrees with trying every input. Each cell is made together with a Python test of its own."""

import datetime as dt
import operator
import random
from collections import Counter
from itertools import combinations, product

from tests.lint.linting import declaring, of_table
from tests.model.documents import table
from verdict_analytics.lint.tables import reach

ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
DAYS = [dt.date(2024, 2, 27) + dt.timedelta(n) for n in range(6)]

# For each type: the constants that cells use, and inputs on, between and beyond them.
TYPES = {
    "number": ([-1, 0, 1, 2], [n / 2 for n in range(-3, 6)]),
    "integer": ([0, 1, 1.5, 3], [-1, 0, 1, 2, 3, 4]),
    "string": (["a", "b", "c"], ["", "a", "ab", "b", "bb", "c", "z"]),
    "boolean": ([False, True], [False, True]),
    "date": ([DAYS[1], DAYS[2], DAYS[4]], DAYS),
}


def spelled(value):
    if isinstance(value, dt.date):
        return f'date("{value}")'
    return f'"{value}"' if isinstance(value, str) else str(value).lower()


def alternative(rng, constants):
    """A test's text, and its result in FEEL's three values."""
    low, high = sorted(rng.sample(constants, 2))
    shape = rng.choice(["equal", "equal", "null"] + ["order", "order", "range", "both"] * (len(constants) > 2))
    if shape == "null":
        return "null", lambda value: value is None
    if shape == "equal":
        wanted = rng.choice(constants)
        return spelled(wanted), lambda value: value == wanted
    if shape == "order":
        sign, bound = rng.choice(list(ORDERINGS)), rng.choice(constants)
        return f"{sign} {spelled(bound)}", lambda value: None if value is None else ORDERINGS[sign](value, bound)
    above, below = rng.choice([">", ">="]), rng.choice(["<", "<="])
    text = f"{'(' if above == '>' else '['}{spelled(low)}..{spelled(high)}{')' if below == '<' else ']'}"
    if shape == "both":
        text = f"? {above} {spelled(low)} and ? {below} {spelled(high)}"
    # A null result of `and` is compared with the input, and null equals null.
    on_null = True if shape == "both" else None
    return text, lambda v: on_null if v is None else ORDERINGS[above](v, low) and ORDERINGS[below](v, high)


def cell(rng, constants):
    if rng.random() < 0.25:
        return "-", lambda value: True
    texts, tests = zip(*(alternative(rng, constants) for _ in range(rng.choice([1, 1, 2]))), strict=True)
    if rng.random() < 0.2:
        return f"not({', '.join(texts)})", lambda value: all(test(value) is False for test in tests)
    return ", ".join(texts), lambda value: any(test(value) for test in tests)


def test_lint_equals_brute_force():
    seen = Counter()
    for seed in range(200):
        seen.update(check_random_table(random.Random(seed)))
    assert min(seen[key] for key in ("gap", "overlap", "warning", "note", "complete")) >= 20


def check_random_table(rng, rule_count=None):
    policy, types = rng.choice("UAFFPC"), rng.choices(list(TYPES), k=rng.randint(1, 3))
    rules = [[cell(rng, TYPES[name][0]) for name in types] for _ in range(rule_count or rng.randint(1, 8))]
    results = [rng.choice("12") for _ in rules]
    allowed = [rng.sample(TYPES[name][0], 2) if name != "integer" and rng.random() < 0.2 else [] for name in types]
    names = [f"x{n}" for n in range(len(types))]
    rows = [[*(text for text, _ in rule), result] for rule, result in zip(rules, results, strict=True)]
    columns = [{"type_ref": t, "values": ", ".join(map(spelled, a))} for t, a in zip(types, allowed, strict=True)]
    found = of_table(declaring(table(policy, *rows, inputs=names), *columns))

    def matching(values):
        return [n for n, rule in enumerate(rules, 1) if all(test(v) for (_, test), v in zip(rule, values, strict=True))]

    def example(finding):
        values = zip(types, map(finding.example.get, names), strict=True)
        return [dt.date.fromisoformat(value) if name == "date" and value else value for name, value in values]

    def used(inputs):
        return {n for values in inputs for n in matching(values)[: 1 if policy == "F" else None]}

    domains = [values or TYPES[name][1] for name, values in zip(types, allowed, strict=True)]
    matches = [matching(values) for values in product(*domains)]
    gaps, overlaps, unreachable = ([f for f in found if f.code == c] for c in ("gap", "overlap", "unreachable_rule"))

    assert bool(gaps) == (policy != "C" and [] in matches), rows
    assert all(None not in example(gap) and not matching(example(gap)) for gap in gaps), rows

    pairs = {pair for matched in matches for pair in combinations(matched, 2)}
    conflicts = [(a, b) for a, b in pairs if policy == "U" or (policy == "A" and results[a - 1] != results[b - 1])]
    reported = [(f.other_rule.position, f.place.rule.position) for f in overlaps]
    assert sorted(reported) == sorted(conflicts), rows
    assert all(set(pair) <= set(matching(example(f))) for pair, f in zip(reported, overlaps, strict=True)), rows

    unused = set(range(1, len(rules) + 1)) - used(product(*domains))
    used_with_null = used(product(*([*domain, None] for domain in domains)))
    expected = {n: "note" if n in used_with_null else "warning" for n in unused}
    assert {f.place.rule.position: f.severity for f in unreachable} == expected, rows
    for finding in (f for f in unreachable if f.example):
        assert finding.place.rule.position in matching(example(finding)), rows
        assert (finding.place.rule.position in used([example(finding)])) == (finding.severity == "note"), rows
    return {f.code for f in gaps + overlaps} | set(expected.values()) | ({"complete"} if [] not in matches else set())


def test_larger_tables_whose_boxes_are_divided_first(monkeypatch):
    monkeypatch.setattr(reach, "_FIRST_STEPS", 0)
    for seed in range(15):
        check_random_table(random.Random(seed), rule_count=30)
