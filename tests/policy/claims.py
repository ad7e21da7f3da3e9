"""An insurer's model, with COLLECT tables, a BKM, dates and a context output, and the same logic in plain Python."""

from datetime import date, timedelta

from tests.model.documents import bkm, context, decision, invocation, table
from tests.replay.recording import saved

REQUESTS = [
    {"x": {"amount": 150 * n + 25, "filed": str(date(2026, 1, 1) + timedelta(n * 7 % 90)), "prior": n % 4}}
    for n in range(60)
]
RULES = ["large", "late", "repeat", "for_large", "for_repeat", "high_band", "low_band"]


def saved_model(folder, large=5000, limit=40):
    columns = ["x.amount", "date(x.filed)", "x.prior"]
    flags = table(
        "C",
        [f"> {large}", "-", "-", '"large"'],
        ["-", '> date("2026-03-01")', "-", '"late"'],
        ["-", "-", ">= 3", '"repeat"'],
        inputs=columns,
        ids=RULES[:3],
    )
    points = table("C+", [f"> {large}", "-", "-", "30"], ["-", "-", ">= 2", "20"], inputs=columns, ids=RULES[3:5])
    excess = table("F", [">= 3000", "250"], ["-", "100"], inputs=["claimed"], ids=RULES[5:])
    status = f'if points != null and points >= {limit} then "review" else "pay"'
    return saved(
        folder,
        decision("flags", flags),
        decision("points", points),
        decision("excess", invocation("Excess Of", ("claimed", "x.amount")), knowledge=["Excess Of"]),
        decision(
            "offer",
            context(("status", status), ("paid", "x.amount * 0.9 - excess"), ("flags", "flags")),
            "flags",
            "points",
            "excess",
        ),
        bkms=[bkm("Excess Of", ["claimed"], excess)],
    )


def decide(request, large=5000, limit=40, without=None):
    """The offer, and the rules that match."""
    amount, filed, prior = request["x"].values()
    tests = [amount > large, filed > "2026-03-01", prior >= 3, amount > large, prior >= 2, amount >= 3000, True]
    hits = [rule for rule, holds in zip(RULES, tests, strict=True) if holds and rule != without]
    if "high_band" in hits and "low_band" in hits:
        hits.remove("low_band")
    points = 30 * ("for_large" in hits) + 20 * ("for_repeat" in hits)
    excess = 250 if "high_band" in hits else 100 if "low_band" in hits else None
    paid = None if excess is None else amount * 9 / 10 - excess
    flags = [rule for rule in hits if rule in RULES[:3]]
    return {"status": "review" if points >= limit else "pay", "paid": paid, "flags": flags}, hits
