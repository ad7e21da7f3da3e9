"""The DMN Technology Compatibility Kit's score may rise but not fall."""

import json
import subprocess
import sys

PASSED = {"all": 2180, "non-null": 1231}  # raise these, and the figures in docs/concepts/feel.md, with the score


def test_score(shared):
    scorer = [sys.executable, shared / "tck" / "score.py", "--failures", "--dialect=dmn"]
    *failures, summary = subprocess.run(scorer, capture_output=True, encoding="utf-8", check=True).stdout.splitlines()
    score = json.loads(summary)
    for group, floor in PASSED.items():
        assert score[group][0] >= floor, "\n".join(failures)
