import runpy
from types import SimpleNamespace

import polars as pl
import pytest

import verdict_analytics as va
from tests.explain.models import APPLICANTS, insurer
from tests.replay.recording import recorded


@pytest.fixture(scope="session")
def lender(shared, loan, tmp_path_factory):
    """The loan simulation's archives. `cases` and `hidden` have each trace's application, by the trace's id."""
    reference = SimpleNamespace(**runpy.run_path(shared / "loan/reference.py"))
    folder, found = tmp_path_factory.mktemp("lender"), {}
    simulated = {
        "traces": reference.cases(2000, 1, reference.CURRENT),
        "masked": reference.cases(500, 2, reference.CURRENT, summary=0.5, redacted=0.5),
    }
    for name, cases in simulated.items():
        archive = va.Archive(folder / name)
        archive.ingest(loan / f"{name}.jsonl", loan / "current.dmn")
        ids = archive.sql("select trace_id from traces order by started_at")["trace_id"]
        found[name] = archive, dict(zip(ids, cases, strict=True))
    (archive, cases), (masked, hidden) = found.values()
    groups = {key: region(case) for key, case in cases.items()}
    archive.add_labels(pl.DataFrame({"trace_id": list(groups), "group": list(groups.values())}))
    return SimpleNamespace(
        reference=reference, folder=loan, archive=archive, cases=cases, groups=groups, masked=masked, hidden=hidden
    )


def region(case):
    """Two large groups that differ in income, and some applicants with no group."""
    applicant = case["Applicant"]
    if applicant["age"] % 11 == 0:
        return None
    return "north" if applicant["monthly_income"] + 40 * applicant["age"] > 9000 else "south"


@pytest.fixture(scope="session")
def insured(tmp_path_factory):
    """An archive of the insurer's model, and each trace's applicant by the trace's id."""
    folder = tmp_path_factory.mktemp("insurer")
    archive = recorded(folder, insurer(folder), [{"x": each} for each in APPLICANTS])
    ids = archive.sql("select trace_id from traces order by started_at")["trace_id"]
    return SimpleNamespace(archive=archive, applicants=dict(zip(ids, APPLICANTS, strict=True)))
