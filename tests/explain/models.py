"""A model with COLLECT tables, BKMs, dates and a context output, and the same logic in plain Python."""

from datetime import date

from tests.model.documents import bkm, context, decision, invocation, table
from tests.replay.recording import saved

START = date(2026, 1, 1)


def insurer(folder):
    flags = table(
        "C",
        ["< 21", "-", '"young"'],
        ["-", "> 2", '"claims"'],
        ["> 70", "> 0", '"old"'],
        inputs=["x.age", "x.claims"],
        ids=["young", "claims", "old"],
    )
    loading = table(
        "C+", ['"van"', "-", "30"], ["-", ">= 1", "15"], inputs=["x.car", "x.claims"], ids=["van", "claimed"]
    )
    band = table("F", ["< 365", '"new"'], ["-", '"settled"'], inputs=["days"], ids=["new", "settled"])
    base = table("U", ['"new"', "200"], ['"settled"', "100"], inputs=["Tenure"], ids=["dear", "cheap"])
    status = table(
        "F",
        ["> 0", "-", '"decline"'],
        ["-", "> x.budget", '"refer"'],
        ["-", "-", '"accept"'],
        inputs=["count(Flags)", "premium"],
        ids=["flagged", "costly", "fine"],
    )
    days = '(date("2026-01-01") - date(x.licensed)).days'
    offer = context(
        ("premium", "Base(Tenure) + (if Loading = null then 0 else Loading)"),
        ("status", status),
        ("note", '"a fixed text"'),
    )
    return saved(
        folder,
        decision("Flags", flags),
        decision("Loading", loading),
        decision("Tenure", invocation("Band", ("days", days)), knowledge=["Band"]),
        decision("offer", offer, "Flags", "Loading", "Tenure", knowledge=["Base"]),
        bkms=[bkm("Band", ["days"], band), bkm("Base", ["Tenure"], base)],
    )


def flags_of(x):
    tests = {"young": x["age"] < 21, "claims": x["claims"] > 2, "old": x["age"] > 70 and x["claims"] > 0}
    return [name for name, holds in tests.items() if holds]


def is_new(x):
    return (START - date.fromisoformat(x["licensed"])).days < 365


def status_of(x):
    premium = (200 if is_new(x) else 100) + 30 * (x["car"] == "van") + 15 * (x["claims"] >= 1)
    return "decline" if flags_of(x) else "refer" if premium > x["budget"] else "accept"


APPLICANTS = [
    {"age": age, "claims": claims, "car": car, "licensed": licensed, "budget": budget}
    for age, claims in ((18, 0), (19, 3), (40, 0), (40, 1), (75, 1))
    for car in ("van", "coupe")
    for licensed, budget in (("2025-09-30", 150.5), ("2022-02-03", 120), ("2025-12-01", 260))
]
