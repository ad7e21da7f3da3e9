import json
import subprocess
import sys
from types import SimpleNamespace

import pytest

import verdict_analytics as va
from tests.model.documents import decision, table
from tests.replay.recording import recorded, saved


@pytest.fixture(scope="session")
def loans(shared, tmp_path_factory):
    """The loan simulation's traces, models and right answers."""
    folder = tmp_path_factory.mktemp("loans")
    subprocess.run([sys.executable, "-B", shared / "loan/reference.py", folder, "800"], check=True)
    archives = {name: va.Archive(folder / name) for name in ("traces", "masked")}
    for name, archive in archives.items():
        archive.ingest(folder / f"{name}.jsonl", folder / "current.dmn")
    return SimpleNamespace(folder=folder, expected=json.loads((folder / "expected.json").read_text()), **archives)


def scoring(folder, high=700, rate="0.1"):
    band = table("U", [f">= {high}", '"high"'], [f"< {high}", '"low"'], inputs=["x.score"], ids=["top", "rest"])
    offer = table("F", ['"high"', '"yes"'], ["-", '"no"'], inputs=["band"])
    return saved(
        folder, decision("band", band), decision("fee", f"x.amount * {rate}"), decision("offer", offer, "band", "fee")
    )


@pytest.fixture(scope="session")
def scores(tmp_path_factory):
    """Scores from 680 to 750, on a threshold of 700. The candidate's is 730, so 700, 710 and 720 lose the offer."""
    folder = tmp_path_factory.mktemp("scores")
    requests = [{"x": {"score": 680 + 10 * n, "amount": 100 * (n + 1), "region": "ew"[n % 2]}} for n in range(8)]
    old, new = scoring(folder), scoring(folder, 730, "0.11")
    archive = recorded(folder, old, requests)
    result = archive.replay(new)
    return SimpleNamespace(archive=archive, old=old, new=new, result=result, ids=result.traces["trace_id"].to_list())
