"""Times `model.lint()` on synthetic tables of 2,000 rules and 6 columns: python -m benchmarks.lint"""

import json
import random
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import verdict_analytics as va

RULES, COLUMNS, TARGET_SECONDS = 2_000, 6, 10


def partition(rng):
    """Rules that cover every input once, as a table made from a decision tree does."""
    boxes = [[(0, 1000)] * COLUMNS]
    while len(boxes) < RULES:
        number, axis = rng.randrange(len(boxes)), rng.randrange(COLUMNS)
        box, (low, high) = boxes[number], boxes[number][axis]
        if high - low > 1:
            cut = rng.randrange(low + 1, high)
            boxes[number : number + 1] = [[*box[:axis], part, *box[axis + 1 :]] for part in ((low, cut), (cut, high))]
    rng.shuffle(boxes)
    open_ended = {(True, True): "-", (True, False): "< {1}", (False, True): ">= {0}", (False, False): "[{0}..{1})"}
    return [[open_ended[low == 0, high == 1000].format(low, high) for low, high in box] for box in boxes]


def flawed(rng):
    """The same with two rules lost, twenty widened, and a last rule that matches everything."""
    rows = partition(rng)[2:]
    for row in rng.sample(rows, 20):
        row[rng.randrange(COLUMNS)] = "-"
    return [*rows, rows[0], ["-"] * COLUMNS]


def ranges(rng):
    """Random ranges, which overlap heavily."""

    def cell():
        return "-" if rng.random() < 0.2 else "[{}..{}]".format(*sorted(rng.sample(range(1000), 2)))

    return [[cell() for _ in range(COLUMNS)] for _ in range(RULES)]


def mixed(rng):
    """Thresholds, lists of strings, booleans and dates."""

    def threshold():
        return f"{rng.choice(['<', '>='])} {rng.randrange(1000)}"

    def names():
        return ", ".join(f'"s{n}"' for n in rng.sample(range(30), rng.randint(1, 4)))

    def day():
        return f'{rng.choice(["<", ">="])} date("2026-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}")'

    makers = (threshold, threshold, names, names, lambda: rng.choice(["true", "false"]), day)
    return [["-" if rng.random() < 0.1 else make() for make in makers] for _ in range(RULES)]


def document(policy, rows):
    names = [f"x{n}" for n in range(COLUMNS)]
    table = {
        "kind": "decisionTable",
        "hit_policy": policy,
        "inputs": [{"expression": name} for name in names],
        "outputs": [{"name": "result"}],
        "rules": [{"when": row, "then": [str(number)]} for number, row in enumerate(rows)],
    }
    decision = {"name": "d", "required_inputs": names, "logic": table}
    return json.dumps({"input_data": [{"name": name} for name in names], "decisions": [decision]})


def main():
    slowest = 0.0
    with tempfile.TemporaryDirectory() as folder:
        for make in (partition, flawed, ranges, mixed):
            for policy in ("UNIQUE", "FIRST"):
                path = Path(folder) / "table.vdj"
                path.write_text(document(policy, make(random.Random(1))))
                started = time.process_time()
                model = va.load_model(path)
                loaded = time.process_time()
                found = model.lint()
                seconds = time.process_time() - loaded
                slowest = max(slowest, seconds)
                print(f"{make.__name__:<10}{policy:<7} load {loaded - started:.1f} s, lint {seconds:.1f} s of CPU")
                print(f"    {dict(Counter(found['code']))}")
                for message in found.filter(code="not_analysed")["message"]:
                    print(f"    {message}")
    return 0 if slowest < TARGET_SECONDS else 1


if __name__ == "__main__":
    sys.exit(main())
