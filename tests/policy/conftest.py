import runpy
from types import SimpleNamespace

import polars as pl
import pytest

from tests import builders
from tests.policy import claims as claims_model
from tests.replay.recording import quietly, recorded


@pytest.fixture(scope="session")
def reference(shared):
    """The loan simulation, which shares no code with the product."""
    return SimpleNamespace(**runpy.run_path(str(shared / "loan/reference.py")))


@pytest.fixture(scope="session")
def lender(reference, tmp_path_factory):
    """400 loan cases in two parts. The label `bad` is known only for those that were not declined."""
    folder, live = tmp_path_factory.mktemp("lender"), reference.CURRENT
    cases = list(reference.cases(400, 7, live))
    (folder / "live.dmn").write_bytes(live.dmn())
    for part in (cases[:150], cases[150:]):
        archive = builders.archive_of(folder, *(reference.trace(live, c) for c in part), models=[folder / "live.dmn"])
    for case in cases:
        if reference.decide(live, case)["routing"][0] != "decline":
            case["bad"] = int(case["Applicant"]["age"] % 5 == 0)
    rows = [{"notes": case["Applicant"]["notes"], "bad": case["bad"]} for case in cases if "bad" in case]
    with quietly():
        archive.add_labels(pl.DataFrame(rows), key={"notes": "Applicant.notes"})
    return SimpleNamespace(archive=archive, cases=cases, live=folder / "live.dmn")


@pytest.fixture(scope="session")
def claims(tmp_path_factory):
    folder = tmp_path_factory.mktemp("claims")
    live = claims_model.saved_model(folder)
    return SimpleNamespace(archive=recorded(folder, live, claims_model.REQUESTS), live=live, folder=folder)
