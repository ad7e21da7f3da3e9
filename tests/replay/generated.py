"""Seeded models and requests, thick with boundaries, rounding ties, nulls and values of the wrong type."""

from tests.model.documents import agent, bkm, context, decision, document, invocation, table

POLICIES = ("U", "A", "P", "F", "R", "O", "C", "C+", "C<", "C>", "C#")
NUMBERS = (0, 1, 2, 3, 10, -1, -7, 100, 0.1, 0.3, 0.5, 0.95, 1.005, 2.5, -2.5, 2.675, 12.125, 740, 1e-9, 123456789.123)
LITERALS = ("0", "1", "2", "3", "10", "-1", "0.1", "0.3", "0.5", "0.95", "1.1", "2.5", "100", "740", "0.079")
TEXTS = ("a", "b", "ab", "", "Zürich", "A b", 'q"\\', "10", "x\n", "\x1f", "ß")
DAYS = ("2026-01-31", "2024-02-29", "2026-03-05", "1990-03-05", "2025-12-31", "2026-02-30", "0001-01-01")
ODD = (None, None, "7", True, 7, [1, 2], {"n": 1}, 1e300, 2**60, "2026-03-05", [])
ANSWERS = ("a", "b", "ab")


def request(rng):
    def one(usual):
        return rng.choice(ODD) if rng.random() < 0.06 else rng.choice(usual)

    fields = {
        "n": one(NUMBERS),
        "m": one((round(rng.uniform(-50, 900), rng.choice((1, 2, 3))),)),
        "i": one((rng.randint(-3, 12),)),
        "s": one(TEXTS),
        "d": one(DAYS),
        "b": one((True, False)),
    }
    present = {key: value for key, value in fields.items() if rng.random() > 0.03}
    return {"x": one(NUMBERS), "r": rng.choice((None, [present], "text")) if rng.random() < 0.04 else present}


class Writer:
    """FEEL text of a given kind, now and then of another. `names` has the names in scope, by kind."""

    def __init__(self, rng):
        self.rng = rng
        self.names = {"n": ["x", "r.n", "r.m", "r.i", "r.i"], "s": ["r.s"], "b": ["r.b"], "d": ["date(r.d)"], "any": []}
        self.functions = []

    def feel(self, kind, depth=2):
        rng = self.rng
        if kind == "any" or rng.random() < 0.03:
            if self.names["any"] and rng.random() < 0.3:
                return rng.choice(self.names["any"])
            kind = rng.choice("nnsbd")
        if depth == 0 or rng.random() < 0.15:
            return rng.choice(self.names[kind]) if rng.random() < 0.7 else self.literal(kind)
        forms = _FORMS[kind] + [f"if $b then ${kind} else ${kind}"] * 2 + (self.functions * 3 if kind == "n" else [])
        head, *rest = rng.choice(forms).split("$")
        return "(" + head + "".join(self.feel(part[0], depth - 1) + part[1:] for part in rest) + ")"

    def literal(self, kind):
        choices = {"n": LITERALS, "s": ('"a"', '"b"', '"ab"', '""'), "b": ("true", "false", "null")}
        return self.rng.choice(choices.get(kind, ('date("2026-03-05")', '@"2024-02-29"', "today()")))

    def cell(self, kind):
        forms = ["-", "-", "@", "@, @", "not(@)", "not(@, @)", "null", "$", "? = $", "not($)"]
        forms += ["< @", ">= @", "<= $", "[@..@]", "(@..$)", "not(> @)", "< @, > @", "[@, @]"] * 2 * (kind != "b")
        return "".join(
            self.literal(kind) if c == "@" else self.feel(kind, 0) if c == "$" else c for c in self.rng.choice(forms)
        )

    def table(self, kind):
        rng = self.rng
        kinds, policy, width = (
            rng.choices("nnnsbd", k=rng.randint(1, 2)),
            rng.choice(POLICIES),
            rng.choice((1, 1, 1, 2)),
        )
        fixed = rng.random() < 0.5

        def output():
            return self.literal(kind) if fixed or rng.random() < 0.4 else self.feel(kind, 1)

        rules = [[*map(self.cell, kinds), *(output() for _ in range(width))] for _ in range(rng.randint(1, 4))]
        outputs = [{"name": name if width > 1 else ""} for name in ("u", "v")[:width]]
        outputs[0] |= {"values": ", ".join(self.literal(kind) for _ in range(3))} if rng.random() < 0.7 else {}
        outputs[-1] |= {"default_value": output()} if rng.random() < 0.4 else {}
        return table(policy, *rules, inputs=[self.feel(k, 1) for k in kinds], outputs=outputs)

    def logic(self, kind):
        draw = self.rng.random()
        if draw < 0.45:
            return self.table(kind)
        if draw < 0.55:
            return context(("u", self.table("n")), ("v", f"u + {self.feel('n', 1)}"), *[("", "v * 2")][: draw < 0.5])
        if draw < 0.65:
            return invocation(self.rng.choice(("fee", "band")), ("p", self.feel("n", 1)), ("q", self.feel("n", 0)))
        return self.feel(kind, self.rng.randint(1, 3))


_FORMS = {
    "n": [
        *(f"$n {sign} $n" for sign in ("+", "-", "*", "/", "+", "-", "*", "/", "%")),
        *(f"{name}($n, {scale})" for name in ("decimal", "round half up", "round up", "floor") for scale in (0, 2)),
        *(f"{name}($n)" for name in ("abs", "floor", "ceiling", "sqrt", "log", "-")),
        *(f"{name}($n, $n)" for name in ("min", "max", "sum", "modulo")),
        *("round down($n, 1)", "round half down($n, 1)", "decimal(exp($n / 100), 3)", "decimal(abs($n) ** 0.5, 2)"),
        *("$n ** 2", "$n ** -3", "$n ** 0", "mean([$n, $n, 3])", "string length($s)", "{a: $n, b: a + 1}.b"),
        *("$d.year", "$d.weekday", "($d - $d).days", "years and months duration($d, $d).years", "day of year($d)"),
        *("week of year($d)", "sum(for k in 1..2 return k * $n)", "[$n, 5][1]", "number($s)"),
    ],
    "s": [
        *("$s + $s", "upper case($s)", "lower case($s)", "substring($s, 2)", "substring($s, 1, 2)", "string($n)"),
        *("day of week($d)", "month of year($d)", "string($d)", 'replace($s, "a", "b")', "substring before($s, $s)"),
    ],
    "b": [
        *(f"$n {sign} $n" for sign in ("<", "<=", ">", ">=", "=", "!=")),
        *("$s = $s", "$s < $s", "$s != $n", "$d >= $d", "$d = $d", "$n = null", "$b = $b", "$n < $s"),
        *("$b and $b", "$b or $b or $b", "not($b)", "$n between $n and $n", "$n in [1..10)", "$n in (< 1, 10, $n)"),
        *("$n in [$n, 2, [3..5]]", '$s in ("a", "b")', "$n in ($n..$n]", "$n in (? > 1, 0)", "$d in > $d"),
        *("contains($s, $s)", "starts with($s, $s)", 'ends with($s, "b")', 'matches($s, "^a")', "is defined(r.n)"),
        *("list contains([$n, 1], $n)", "odd($n)", '$d - $d > duration("P30D")', "$n instance of number"),
    ],
    "d": ['$d + duration("P1M")', '$d - duration("P1Y1M")', '$d + duration("P30D")', "$d + ($d - $d)", "max($d, $d)"],
}


def model_pair(rng):
    """Two versions of a model. The second has one or two decisions or BKMs written afresh."""
    writer, inner = Writer(rng), Writer(rng)
    inner.names = {"n": ["p", "q"], "s": ['"a"'], "b": ["(p > 1)"], "d": ['date("2026-03-05")'], "any": []}
    pairs = [
        [bkm("fee", ("p", "q"), inner.feel("n")) for _ in "ab"],
        [bkm("band", ("p", "q"), inner.table("n")) for _ in "ab"],
    ]
    writer.functions, earlier = ["fee($n, $n)", "band(q: $n, p: $n)"], []
    for number in range(5):
        kind, name = rng.choice("nnnsbd"), f"d{number}"
        if number == 2 and rng.random() < 0.5:
            policy = {"on_failure": rng.choice(("error", "null", "fallback", "fallback")), "fallback_decision": "d1"}
            kind, answer = "s", {"enumeration": ANSWERS}
            both = [agent(bindings=[("v", writer.feel("any", 1))], output_type=answer, **policy) for _ in "ab"]
        else:
            both = [writer.logic(kind) for _ in "ab"]
        pairs.append([decision(name, logic, *earlier, inputs=("x", "r"), knowledge=("fee", "band")) for logic in both])
        earlier.append(name)
        writer.names[kind] += [name] * 3
        writer.names["any"] += [name, f"{name}.u"]
    last = decision("out", "{" + ", ".join(f"o{n}: {name}" for n, name in enumerate(earlier[2:])) + "}", *earlier)
    edited = rng.sample(range(len(pairs)), rng.randint(1, 2))
    old, new = ([pair[side and n in edited] for n, pair in enumerate(pairs)] for side in (0, 1))
    return [document(*parts[2:], last, inputs=("x", "r"), bkms=parts[:2]) for parts in (old, new)]
