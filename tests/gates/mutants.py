"""Changes of one threshold or output, made in the model's document, and a model of many kinds of logic to make them in.

It shares nothing with the way in which the export changes a model.
"""

import random
import re
from datetime import date, timedelta
from decimal import Decimal

import verdict_analytics as va
from tests import builders
from tests.model.documents import agent, bkm, context, decision, document, invocation, table
from verdict_analytics.engine.program import Program
from verdict_analytics.gates.regression.running import Runner
from verdict_analytics.model.edit import cells, replace
from verdict_analytics.model.walk import owners

_LITERAL = re.compile(r'"[^"]*"|(?<![\w"])\d+(?:\.\d+)?')


def claims_model():
    flags = table(
        "C",
        ("> 9000", "-", '"large"'),
        ("-", '"theft","fire"', '"suspect"'),
        ("[100..250]", '"glass"', '"petty"'),
        inputs=("Claim.amount", "Claim.kind"),
    )
    points = table("C+", ("< 90", "2"), ("< 400", "1.5"), (">= 2000", "-1"), inputs=("Age",))
    excess = table("U", ("< 21", "500"), ("[21..65]", "150"), ("> 65", "300"), inputs=("person.age",))
    priority = table(
        "P",
        ("> 2", "-", '"high"'),
        ("-", '< date("2024-06-15")', '"medium"'),
        ("-", "-", '"low"'),
        inputs=("Points", "date(Policy.start)"),
        outputs=({"values": '"high","medium","low"'},),
    )
    review = agent(
        "{{.story}} {{.flags}}",
        (("story", "Claim.story"), ("flags", "Flags")),
        {"type_ref": "number"},
        "value <= 95",
        on_failure="fallback",
        fallback_decision="Guess",
    )
    offer = context(
        ("due", "min(Claim.amount - Excess, 8000)"),
        ("late", 'date(Claim.filed) - date(Claim.happened) > duration("P30D")'),
        ("repeat", "count(Policy.history[paid > 1200]) >= 2"),
        (
            "status",
            'if late or repeat or Review > 70 then "refer" else if due <= Policy.cover * 0.15 then "pay" else "ask"',
        ),
    )
    both = ("Claim", "Policy")
    return document(
        decision("Flags", flags, inputs=both),
        decision("Age", "(date(Claim.happened) - date(Policy.start)).days", inputs=both),
        decision("Points", points, "Age", inputs=()),
        decision("Excess", invocation("excess of", ("person", "Policy.holder")), inputs=both, knowledge=["excess of"]),
        decision("Priority", priority, "Points", inputs=both),
        decision("Guess", "if Claim.amount > 5000 then 80 else 20", inputs=both),
        decision("Review", review, "Flags", inputs=both),
        decision("Offer", offer, "Excess", "Review", "Priority", inputs=both),
        inputs=both,
        bkms=[bkm("excess of", ["person"], excess)],
    )


def claims_traces(path, count):
    """Synthetic claims. One agent in ten gives no answer, so that its fallback stands in."""
    model, rng = va.load_model(path), random.Random(4)
    for number in range(count):
        start = date(2019, 1, 1) + timedelta(rng.randrange(2500))
        happened = start + timedelta(rng.randrange(2400))
        claim = {
            "id": f"claim-{number}",
            "amount": round(rng.lognormvariate(7.3, 1.3), 2),
            "kind": rng.choice(["theft", "fire", "glass", "water"]),
            "happened": str(happened),
            "filed": str(happened + timedelta(rng.randrange(45))),
            "story": "a private story",
        }
        history = [{"paid": rng.randrange(2500), "ref": "private-ref"} for _ in range(rng.randrange(4))]
        holder = {"age": rng.randrange(17, 90), "name": "a private name"}
        policy = {"start": str(start), "cover": rng.randrange(5, 90) * 1000, "holder": holder, "history": history}
        answers = {"Review": rng.randrange(100)} if rng.random() < 0.9 else {}
        yield model.evaluate({"Claim": claim, "Policy": policy}, "Offer", None, answers, at=builders.at(number)).trace


def mutants(model, factors):
    """Each model with one literal or operator changed, and each with a number changed throughout one decision."""
    for owner in owners(model):
        own = cells(owner)
        labels = sorted({text for cell in own if cell.role != "when" for text in re.findall(r'"[a-z-]+"', cell.text)})
        for cell in own:
            for text in _changed_texts(cell, labels, factors):
                yield f"{owner.title}: {cell.text} -> {text}", replace(model, cell, text)
        tests = [cell for cell in own if cell.role == "when"]
        numbers = [text for cell in tests for text in _LITERAL.findall(cell.text) if text[0] != '"']
        for old in sorted({number for number in numbers if numbers.count(number) > 1}):
            for new in _other_literals(old, (), factors):
                changed = model
                for cell in tests:
                    if (text := re.sub(rf"(?<![\d]){re.escape(old)}(?!\d|\.\d)", new, cell.text)) != cell.text:
                        changed = replace(changed, cell, text)
                yield f"{owner.title}: every {old} -> {new}", changed


def _changed_texts(cell, labels, factors):
    text = cell.text
    for found in _LITERAL.finditer(text):
        for new in _other_literals(found[0], labels if cell.role != "when" else (), factors):
            yield text[: found.start()] + new + text[found.end() :]
    for found in re.finditer("[<>]=?", text):
        yield text[: found.start()] + (found[0][0] if "=" in found[0] else found[0] + "=") + text[found.end() :]
    if cell.role == "when" and ".." in text:
        yield "(["[text[0] == "("] + text[1:]
        yield text[:-1] + ")]"[text[-1] == ")"]


def _other_literals(old, labels, factors):
    days = [sign * (1 + int(200 * Decimal(factor))) for factor in factors for sign in (1, -1)]
    if re.fullmatch(r'"\d{4}-\d\d-\d\d"', old):
        return [f'"{date.fromisoformat(old[1:-1]) + timedelta(n)}"' for n in sorted(set(days))]
    if re.fullmatch(r'"P\d+D"', old):
        return [f'"P{int(old[2:-2]) + n}D"' for n in sorted(set(days)) if int(old[2:-2]) + n > 0]
    if old[0] == '"':
        return [label for label in (*labels, '"other"') if label != old]
    return [format(Decimal(old) * (1 + sign * Decimal(factor)), "f") for factor in factors for sign in (1, -1)]


def survivors(changed_models, cases):
    """The mutants on which every case passes, and how many others there were."""
    passing, caught = [], 0
    for name, model in changed_models:
        runner = Runner(Program(model))
        if all(runner.run(case).status == "pass" for case in cases):
            passing.append((name, model))
        else:
            caught += 1
    return passing, caught


def alters_a_result(archive, model):
    """Whether any decision of any trace gets another result."""
    result = archive.replay(model)
    counts = result.summary()
    return counts["unchanged"] != counts["traces"] or result.decision_summary()["changed"].sum() > 0
